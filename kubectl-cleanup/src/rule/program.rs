//! What the interpreter is given: a rule, with the lists that it reads spelled out. The other side
//! of this JSON is `policies/interpreter/src/program.rs`.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use kube::core::Selector;
use serde_json::{Value, json};

use super::analysis::{self, Mention, Root};
use super::check::{self, Subject};
use super::expression::Expression;
use super::resolve::Reach;
use super::schema::Schemas;
use super::selection;
use super::{KeepNewest, Read, Rule};
use crate::model::{ApiType, Cluster, ServedType};
use crate::policy::manifest::ParameterKind;
use crate::support::failure::Failure;

pub struct Compiler<'a> {
    pub rule: &'a Rule,
    pub reach: &'a Reach,
    /// The user's `-l`.
    pub selector: &'a Selector,
    /// By API version.
    pub schemas: &'a BTreeMap<String, Schemas>,
}

impl Compiler<'_> {
    /// Refuses a field that the schemas rule out, and gives warnings of those that they doubt.
    pub fn verify(&self) -> Result<Vec<String>> {
        let mut warnings = Vec::new();
        let evidence = self.reach.evidence.iter().map(|(root, ..)| *root);
        for root in std::iter::once(Root::Target).chain(evidence) {
            let subjects: Vec<_> = self.reach.types_at(root).map(|it| self.subject(it)).collect();
            check::verify(self.mentions(root), &subjects, &mut warnings).map_err(Failure::usage)?;
        }
        Ok(warnings)
    }

    pub fn program(&self) -> Result<Value> {
        let (parts, reach) = (&self.rule.parts, self.reach);
        // What the targets' own conditions need of `namespaceObject`.
        let mut more = Vec::new();
        let mut targets = Vec::new();
        for (served, terms) in &reach.targets {
            let selector = parts.selector.clone().into_iter().chain(self.selector.clone());
            let namespace = reach.namespace.as_deref().filter(|_| served.namespaced);
            let list = List { root: Root::Target, served, namespace, selector: selector.collect() };
            targets.push(self.source(list, terms, &mut more)?);
        }
        let (mut reads, mut lookups, mut namespaces) = (Vec::new(), Vec::new(), None);
        for (root, served, namespace) in &reach.evidence {
            let selector = match root {
                Root::Read(number) => parts.reads[*number].selector.clone(),
                _ => Selector::default(),
            };
            let list = List { root: *root, served, namespace: namespace.as_deref(), selector };
            let source = self.source(list, &[], &mut more)?;
            let ApiType { api_version, resource } = &served.api_type;
            match root {
                Root::Read(number) => {
                    let read = &parts.reads[*number];
                    let Read { name, by, optional, selector, .. } = read;
                    let selector = (!selector.selects_all()).then(|| selector.to_string());
                    reads.push(json!({"name": name, "source": source, "selector": selector,
                        "by": by, "optional": optional}));
                }
                Root::Lookup(_) => {
                    let (called, home) = ([api_version, resource], self.home_of(served)?);
                    lookups.push(json!({"called": called, "home": home, "source": source}));
                }
                Root::Namespace | Root::Target => namespaces = Some(source),
            }
        }
        let durations = parts.parameters.iter().filter(|it| it.kind == ParameterKind::Duration);
        let keep_newest = parts.keep_newest.as_ref();
        Ok(json!({
            "targets": targets,
            "reads": reads,
            "lookups": lookups,
            "namespaces": namespaces,
            "durations": durations.map(|it| &it.name).collect::<Vec<_>>(),
            "variables": parts.variables,
            "when": parts.when,
            "unless": parts.unless,
            "reason": parts.reason,
            "since": parts.since,
            "keepNewest": keep_newest.map(|KeepNewest { count, by }| json!({"count": count, "by": by})),
            "propagation": parts.propagation,
        }))
    }

    /// The namespace in which a namespaced Kyverno policy looks for objects of this type.
    fn home_of(&self, served: &ServedType) -> Result<Option<&str>> {
        if !self.rule.parts.is_namespaced_kyverno() {
            return Ok(None);
        }
        if !served.namespaced {
            let message = format!("a namespaced policy cannot read {}", served.api_type);
            bail!(Failure::new(message).usage());
        }
        let unknown = || Failure::new("the policy names no namespace").hint("pass `-n`").usage();
        Ok(Some(self.reach.namespace.as_deref().ok_or_else(unknown)?))
    }

    fn source(&self, list: List, terms: &[String], more: &mut Vec<Mention>) -> Result<Value> {
        let List { root, served, namespace, selector } = list;
        let (labels, mut conditions) = selection::split(selector);
        conditions.extend_from_slice(terms);
        let scope = (!conditions.is_empty()).then(|| conditions.join(" && "));
        let scope = scope.map(|source| Expression::generated("selector", &source)).transpose()?;
        if let Some(scope) = &scope {
            more.extend(analysis::of_generated(scope, root)?.mentions);
        }
        let subject = self.subject(served);
        let more = more.iter().filter(|mention| mention.path.root == root);
        let mut fields = subject.fields(self.mentions(root).chain(more));

        // The host gives no policy these two, and to ask for them would rule out a metadata list.
        let identity = [("apiVersion", &served.api_type.api_version), ("kind", &served.kind)];
        let identity = identity.into_iter().filter(|(key, _)| {
            fields.as_object_mut().is_none_or(|fields| fields.remove(*key).is_some())
        });
        let identity: BTreeMap<_, _> = identity.collect();
        let resource = served.api_type.to_string();
        let unchecked = subject.unchecked(self.mentions(root)).into_iter().map(|(field, path)| {
            let of = if root == Root::Target { String::new() } else { format!(" (of {resource})") };
            (format!("`{field}`{of}"), path)
        });
        let (namespace, name) =
            if root == Root::Namespace { (None, namespace) } else { (namespace, None) };
        Ok(json!({
            "query": {
                "cluster": Cluster::default(),
                "type": served.api_type,
                "namespace": namespace,
                "name": name,
                "labels": labels,
                "fields": fields,
            },
            "resource": resource,
            "identity": identity,
            "isOfNamespaces": self.rule.is_own_namespace_object(served),
            "scope": scope,
            "unchecked": unchecked.collect::<BTreeMap<_, _>>(),
        }))
    }

    fn mentions(&self, root: Root) -> impl Iterator<Item = &Mention> {
        self.rule.uses.mentions.iter().filter(move |mention| mention.path.root == root)
    }

    fn subject<'s>(&'s self, served: &'s ServedType) -> Subject<'s> {
        let schemas = self.schemas.get(&served.api_type.api_version);
        Subject { served, schema: schemas.and_then(|schemas| schemas.of(served)) }
    }
}

struct List<'a> {
    root: Root,
    served: &'a ServedType,
    /// For Namespaces themselves, the name of the one that is wanted.
    namespace: Option<&'a str>,
    selector: Selector,
}
