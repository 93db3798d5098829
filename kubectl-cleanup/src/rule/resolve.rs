//! From the names in a rule to the types of a cluster, and the namespaces to read them in.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use anyhow::{Result, bail};

use super::analysis::{Root, Within};
use super::kyverno::{self, Constraints, Home};
use super::{Rule, Targets, check};
use crate::files::yaml::Word;
use crate::model::{ApiType, Discovery, MAIN, ServedType};
use crate::policy::manifest::{Grant, Right};
use crate::support::failure::Failure;
use crate::support::suggestion::suggestion;

/// What `-n`, `-A` and the context say.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub namespace: Option<&'a str>,
    pub all_namespaces: bool,
    /// Files have none.
    pub default: Option<&'a str>,
}

/// The rule has no targets in the namespace that `-n` names.
#[derive(Debug)]
pub struct OutOfScope;

/// All that a run of a rule reads and may delete.
#[derive(Default)]
pub struct Reach {
    /// `None` is all of them, or that no target has one.
    pub namespace: Option<String>,
    pub warnings: Vec<String>,
    /// Each with the CEL that its objects must meet.
    pub(super) targets: Vec<(ServedType, Vec<String>)>,
    /// The resource of each type that the rule names, by that name.
    pub(super) resources: BTreeMap<String, String>,
    /// Each with the one namespace in which it is needed.
    pub(super) evidence: Vec<(Root, ServedType, Option<String>)>,
}

impl Rule {
    /// If the discovery is partial, a type that it lacks is taken on trust.
    pub fn resolve(&self, types: &Discovery, scope: Scope) -> Result<Reach> {
        let mut reach = match &self.parts.targets {
            Targets::Named(named) => Reach::of_named(named, types, scope)?,
            Targets::Matched(constraints) => Reach::of_matched(constraints, types, scope)?,
        };
        let own = reach.namespace.clone().filter(|_| !reach.has_cluster_scoped_targets());
        let place = |served: &ServedType, within: Option<&Within>| match within {
            _ if !served.namespaced => None,
            Some(Within::Own) => own.clone(),
            Some(Within::Namespace(name)) => Some(name.clone()),
            Some(Within::Anywhere) | None => None,
        };
        for (number, (read, within)) in self.parts.reads.iter().zip(&self.uses.reads).enumerate() {
            let served = match find(&read.of, types) {
                // With no group, it is more likely to be misspelt than not installed.
                Err(_) if read.optional && read.of.text.contains('.') => {
                    find(&read.of, &Discovery::well_known())?
                }
                found => found?,
            };
            let namespace = place(&served, within.as_ref());
            reach.evidence.push((Root::Read(number), served, namespace));
        }
        for (number, (api_type, within)) in self.uses.lookups.iter().enumerate() {
            let served = find(&Word::alone("`resource`", &api_type.to_string()), types)?;
            let served = ServedType { api_type: api_type.clone(), ..served };
            let namespace = place(&served, Some(within));
            reach.evidence.push((Root::Lookup(number), served, namespace));
        }
        let has_namespace = |it: &ServedType| it.namespaced || self.is_own_namespace_object(it);
        if self.needs_namespaces() && reach.types_at(Root::Target).any(has_namespace) {
            let served = find(&Word::alone("", ApiType::NAMESPACES), &Discovery::well_known())?;
            reach.evidence.push((Root::Namespace, served, reach.namespace.clone()));
        }
        for mention in &self.uses.mentions {
            let mut types = reach.types_at(mention.path.root).filter(|_| mention.origin.is_some());
            types.try_for_each(|it| check::refuse_hidden(mention, it)).map_err(Failure::usage)?;
        }
        Ok(reach)
    }

    /// The most that any run may be granted.
    pub(super) fn declared_grants(&self, types: &Discovery) -> Result<Vec<Grant>> {
        let everywhere = Scope { namespace: None, all_namespaces: false, default: None };
        Ok(self.resolve(types, everywhere)?.grants())
    }

    /// To Kyverno, that is what a Namespace is.
    pub(super) fn is_own_namespace_object(&self, served: &ServedType) -> bool {
        self.parts.is_kyverno() && served.api_type.is(ApiType::NAMESPACES)
    }

    fn needs_namespaces(&self) -> bool {
        self.uses.namespace_object
            || matches!(&self.parts.targets, Targets::Matched(it) if it.selects_namespaces())
    }
}

impl Reach {
    fn new(namespace: Option<&str>) -> Self {
        Self { namespace: namespace.map(str::to_owned), ..Self::default() }
    }

    fn of_named(named: &[Word], types: &Discovery, scope: Scope) -> Result<Self> {
        let mut reach =
            Self::new(scope.namespace.or(scope.default).filter(|_| !scope.all_namespaces));
        let mut found = BTreeSet::new();
        for word in named {
            let served = find(word, types)?;
            let resource = served.api_type.to_string();
            if !served.supports("list") || !served.supports("delete") {
                bail!(refusal(word, format!("{resource} cannot be listed and deleted")).usage());
            }
            reach.resources.insert(word.text.clone(), resource.clone());
            if found.insert(resource) {
                reach.targets.push((served, Vec::new()));
            }
        }
        let outside = reach.targets.iter().filter(|(served, _)| !served.namespaced);
        let outside: Vec<_> = outside.map(|(served, _)| served.api_type.to_string()).collect();
        let is_all_outside = outside.len() == reach.targets.len();
        if let Some(namespace) = scope.namespace.filter(|_| !outside.is_empty()) {
            let message = format!(
                "`-n {namespace}` cannot limit {}, which no namespace holds",
                outside.join(", ")
            );
            if is_all_outside {
                return Err(out_of_scope(Failure::new(message).hint("leave it out")));
            }
            reach.warnings.push(message);
        }
        reach.namespace = reach.namespace.filter(|_| !is_all_outside);
        Ok(reach)
    }

    fn of_matched(constraints: &Constraints, types: &Discovery, scope: Scope) -> Result<Self> {
        let mut reach = Self::new(match (&constraints.home, scope.namespace) {
            (Home::Namespace(Some(own)), Some(given)) if own != given => {
                let message = format!("the policy is for namespace {own}, not {given}");
                return Err(out_of_scope(Failure::new(message)));
            }
            (Home::Namespace(Some(own)), _) => Some(own),
            (Home::Namespace(None), _) if scope.all_namespaces && scope.default.is_some() => {
                let failure = Failure::new("the policy is for one namespace, and names none");
                return Err(out_of_scope(failure.hint("pass `-n`, not `-A`")));
            }
            (Home::Namespace(None), given) => given.or(scope.default),
            (Home::Cluster, given) => given,
        });
        let is_named = |group: &str| constraints.named_types().iter().any(|it| it.group() == group);
        if let Some(down) = types.unavailable.iter().find(|down| is_named(&down.group)) {
            bail!("cannot look for targets in {}: {}", down.group, down.reason);
        }

        let mut served = types.types.clone();
        for named in constraints.named_types() {
            if served.iter().all(|it| !it.api_type.is(&named.to_string())) {
                served.extend(types.partial.then(|| ServedType::assumed(named, "", true)));
            }
        }
        served.retain(|it| it.supports("list") && it.supports("delete"));
        reach.targets = served.iter().filter_map(|it| constraints.narrow(it)).collect();
        // A rule's groups and resources multiply, so only a resource that no group has is amiss.
        let is_served = |it: &ApiType| served.iter().any(|of| of.api_type.resource == it.resource);
        let missing = constraints.named_types().into_iter().filter(|it| !is_served(it));
        reach.warnings.extend(missing.map(|it| format!("the cluster has no type {it}")));
        if reach.targets.is_empty() && !types.partial {
            bail!(
                Failure::new("the policy's `resourceRules` match no type of the cluster").usage()
            );
        }
        if reach.namespace.is_some() || matches!(constraints.home, Home::Namespace(_)) {
            reach.targets.retain(|(served, _)| served.namespaced);
            if reach.targets.is_empty() && !types.partial {
                return Err(out_of_scope(Failure::new("no namespace holds the policy's types")));
            }
        }
        Ok(reach)
    }

    pub fn has_cluster_scoped_targets(&self) -> bool {
        self.targets.iter().any(|(served, _)| !served.namespaced)
    }

    /// The first is for the targets.
    pub fn grants(&self) -> Vec<Grant> {
        let grant = |resources: BTreeSet<String>, verbs: &[Right], cluster_wide| Grant {
            role: MAIN.to_owned(),
            prefix: None,
            resources: resources.into_iter().collect(),
            verbs: verbs.to_vec(),
            when: None,
            narrowed_by: None,
            cluster_wide,
            named_by: None,
            cluster_scoped: false,
        };
        let targets = self.types_at(Root::Target).map(|served| served.api_type.to_string());
        let mut grants = vec![grant(targets.collect(), &[Right::Read, Right::Delete], false)];
        for cluster_wide in [false, true] {
            let is_wide =
                |namespace: &Option<String>| namespace.is_none() || *namespace != self.namespace;
            let evidence =
                self.evidence.iter().filter(|(.., namespace)| is_wide(namespace) == cluster_wide);
            let resources: BTreeSet<_> =
                evidence.map(|(_, it, _)| it.api_type.to_string()).collect();
            grants.extend(
                (!resources.is_empty()).then(|| grant(resources, &[Right::Read], cluster_wide)),
            );
        }
        grants
    }

    /// A type that was taken on trust, and of which not even the group is known.
    pub fn unplaced(&self) -> Option<&ApiType> {
        let types = self.types_at(Root::Target).chain(self.evidence.iter().map(|it| &it.1));
        let guesses = types.filter(|served| served.kind.is_empty()).map(|served| &served.api_type);
        guesses.into_iter().find(|api_type| api_type.group().is_empty())
    }

    pub(super) fn types_at(&self, root: Root) -> impl Iterator<Item = &ServedType> {
        let targets = self.targets.iter().filter(move |_| root == Root::Target).map(|it| &it.0);
        targets.chain(self.evidence.iter().filter(move |it| it.0 == root).map(|it| &it.1))
    }
}

/// The type that kubectl would take a word on the command line for.
pub fn find_type(name: &str, types: &Discovery) -> Result<ServedType> {
    find(&Word::alone("", name), types)
}

/// The type that kubectl would take a name for.
fn find(word: &Word, types: &Discovery) -> Result<ServedType> {
    let name = word.text.to_lowercase();
    let well_known = types.partial.then(Discovery::well_known).unwrap_or_default();
    let called = |name: &str| types.called(name).chain(well_known.called(name)).next().cloned();
    if let Some(served) = called(&name) {
        return Ok(served);
    }
    // Discovery has only the preferred version of each type.
    let (resource, qualifier) = name.split_once('.').unwrap_or((&name, ""));
    let (version, group) = match qualifier.split_once('.') {
        Some((version, group)) if is_version(version) => (version, group),
        _ => ("v1", qualifier),
    };
    let api_version = kyverno::api_version(group, version);
    if let Some(served) = called(&format!("{resource}.{group}")) {
        return Ok(ServedType {
            api_type: ApiType { api_version, ..served.api_type.clone() },
            ..served
        });
    }
    let guess = ApiType::new(&api_version, resource);
    if types.partial && guess.check().is_ok() {
        return Ok(ServedType::assumed(guess, "", true));
    }
    if let Some(down) = types.unavailable.iter().find(|down| down.group == group) {
        bail!("cannot look for {name}, as {group} does not answer: {}", down.reason);
    }
    let names = types.types.iter().flat_map(|served| &served.names).map(String::as_str);
    let hint =
        suggestion(resource, names).unwrap_or("`kubectl api-resources` lists the types".into());
    bail!(refusal(word, format!("no type is called `{}`", word.text)).hint(hint).usage())
}

fn is_version(text: &str) -> bool {
    text.strip_prefix('v').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
}

/// With its place, unless the word stands alone.
fn refusal(word: &Word, message: String) -> Failure {
    if word.is_alone() { Failure::new(message) } else { word.failure(message) }
}

fn out_of_scope(failure: Failure) -> anyhow::Error {
    anyhow::Error::new(failure.usage()).context(OutOfScope)
}

impl fmt::Display for OutOfScope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the rule does not apply there")
    }
}
