//! Kyverno's `DeletingPolicy`, read as a rule.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};
use kube::core::{Expression as Term, Selector};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_saphyr::Spanned;

use super::expression::{Expression, Template};
use super::{RuleBody, Targets, file, selection};
use crate::files::yaml::YamlFile;
use crate::model::{ApiType, Propagation, ServedType, check_name};
use crate::policy::manifest::{ANY, Manifest, NamespaceUse, Scan};
use crate::support::failure::Failure;

const GROUP: &str = "policies.kyverno.io";
const VERSIONS: [&str; 3] = ["v1alpha1", "v1beta1", "v1"];
const NAMESPACED: &str = "NamespacedDeletingPolicy";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Policy {
    #[serde(rename = "apiVersion")]
    _api_version: IgnoredAny,
    #[serde(rename = "kind")]
    _kind: IgnoredAny,
    metadata: Metadata,
    spec: Spec,
    #[serde(rename = "status")]
    _status: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Metadata {
    name: String,
    namespace: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Spec {
    schedule: Option<String>,
    match_constraints: Spanned<Matching>,
    conditions: Option<Vec<Condition>>,
    variables: Option<Vec<file::Variable>>,
    deletion_propagation_policy: Option<Propagation>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Condition {
    name: Option<String>,
    expression: Spanned<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Matching {
    resource_rules: Vec<ResourceRule>,
    #[serde(default)]
    exclude_resource_rules: Vec<ResourceRule>,
    namespace_selector: Option<LabelSelector>,
    object_selector: Option<LabelSelector>,
    match_policy: Option<MatchPolicy>,
}

#[derive(PartialEq, Deserialize)]
enum MatchPolicy {
    Exact,
    Equivalent,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct ResourceRule {
    api_groups: Vec<String>,
    api_versions: Vec<String>,
    resources: Vec<String>,
    #[serde(default)]
    resource_names: Vec<String>,
    scope: Option<RuleScope>,
    /// They are about admission, of which there is none here.
    #[serde(rename = "operations")]
    _operations: Option<IgnoredAny>,
}

#[derive(Deserialize)]
enum RuleScope {
    Cluster,
    Namespaced,
    #[serde(rename = "*")]
    Any,
}

/// Not k8s-openapi's, to which a misspelt `matchLabels` is a selector of everything.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct LabelSelector {
    match_labels: BTreeMap<String, String>,
    match_expressions: Vec<Requirement>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Requirement {
    key: String,
    operator: Operator,
    #[serde(default)]
    values: BTreeSet<String>,
}

#[derive(Deserialize)]
enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

/// Which objects a policy is about.
pub struct Constraints {
    matching: Matching,
    namespace_selector: Selector,
    pub home: Home,
}

pub enum Home {
    Cluster,
    /// With no name, it is that of the run, as if kubectl had applied the file.
    Namespace(Option<String>),
}

pub fn read(document: &YamlFile, api_version: &str, kind: &str) -> Result<(Manifest, RuleBody)> {
    check_kind(api_version, kind).map_err(|failure| failure.during(document.name()))?;
    let Policy { metadata, spec, .. } = document.parse()?;
    let Metadata { name, namespace } = metadata;
    namespace.iter().try_for_each(|namespace| check_name(namespace))?;
    let place = document.word_at(&spec.match_constraints, "");
    let mut matching = spec.match_constraints.value;
    if matching.resource_rules.is_empty() {
        bail!(place.failure("`resourceRules` is empty"));
    }
    if let Some(wildcard) = matching.resource_rules.iter().find_map(ResourceRule::wildcard) {
        let message = format!("Kyverno deletes nothing by a resource rule with `{wildcard}`");
        bail!(place.failure(message).hint("name each group, version and resource"));
    }
    let selector = |written: Option<LabelSelector>| {
        written.unwrap_or_default().into_selector().map_err(|error| place.failure(error))
    };
    let objects = selector(matching.object_selector.take())?;
    let namespace_selector = selector(matching.namespace_selector.take())?;
    let home = if kind == NAMESPACED { Home::Namespace(namespace) } else { Home::Cluster };

    let conditions = spec.conditions.unwrap_or_default();
    let when = conditions.iter().map(|it| Expression::parse(document.word(&it.expression)?));
    let named: Vec<_> = conditions.iter().filter_map(|it| it.name.as_deref()).collect();
    let met = if named.is_empty() { String::new() } else { format!(": {}", named.join(", ")) };
    let note = spec.schedule.map(|schedule| {
        format!("the schedule `{schedule}` is ignored; use a CronJob or `--watch`")
    });
    let parts = RuleBody {
        targets: Targets::Matched(Constraints { matching, namespace_selector, home }),
        selector: objects,
        variables: file::variables(document, &spec.variables.unwrap_or_default())?,
        when: when.collect::<Result<_>>()?,
        reason: Template::plain(format!("it matches {name}{met}")),
        propagation: spec.deletion_propagation_policy.unwrap_or_default(),
        notes: note.into_iter().collect(),
        ..RuleBody::default()
    };
    let manifest = Manifest {
        name: command_name(&name),
        version: "0".to_owned(),
        summary: format!("The Kyverno {kind} {name}"),
        namespace: NamespaceUse::Targets,
        scan: Some(Scan::default()),
        ..Manifest::default()
    };
    Ok((manifest, parts))
}

fn check_kind(api_version: &str, kind: &str) -> Result<(), Failure> {
    let (group, version) = api_version.split_once('/').unwrap_or_default();
    match (group, kind) {
        (GROUP, "DeletingPolicy" | NAMESPACED) if VERSIONS.contains(&version) => Ok(()),
        (GROUP, "DeletingPolicy" | NAMESPACED) => {
            Err(Failure::new(format!("{api_version} is not one of {}", VERSIONS.join(", "))))
        }
        (_, "CleanupPolicy" | "ClusterCleanupPolicy") => {
            Err(Failure::new(format!("a {kind} is written in JMESPath, which is not supported"))
                .hint("write it as a DeletingPolicy, or as a rule"))
        }
        _ => Err(Failure::new(format!("it is a {kind}, not a rule or a Kyverno DeletingPolicy"))
            .hint("to judge the objects in a file, pass it with `-f`")),
    }
}

/// An object's name may be longer than a policy's, hold dots, and begin with a digit.
fn command_name(name: &str) -> String {
    let prefix = if name.starts_with(|c: char| c.is_ascii_digit()) { "kyverno-" } else { "" };
    let name: String = prefix.chars().chain(name.replace('.', "-").chars()).take(63).collect();
    name.trim_end_matches('-').to_owned()
}

impl LabelSelector {
    fn into_selector(self) -> Result<Selector> {
        let labels = self.match_labels.into_iter().map(|(key, value)| Ok(Term::Equal(key, value)));
        let requirements = self.match_expressions.into_iter().map(|it| {
            Ok(match (it.operator, it.values.is_empty()) {
                (Operator::In, false) => Term::In(it.key, it.values),
                (Operator::NotIn, false) => Term::NotIn(it.key, it.values),
                (Operator::Exists, true) => Term::Exists(it.key),
                (Operator::DoesNotExist, true) => Term::DoesNotExist(it.key),
                _ => bail!("`{}`: In and NotIn need `values`, and the others take none", it.key),
            })
        });
        labels.chain(requirements).collect()
    }
}

impl Constraints {
    /// The types that the rules spell out, at the first version that each gives.
    pub fn named_types(&self) -> Vec<ApiType> {
        let mut types = Vec::new();
        for rule in &self.matching.resource_rules {
            let version = rule.api_versions.first().map_or("v1", String::as_str);
            for group in &rule.api_groups {
                let resources = rule.resources.iter().filter(|it| !it.contains('/'));
                types.extend(resources.map(|it| ApiType::new(&api_version(group, version), it)));
            }
        }
        types
    }

    pub fn selects_namespaces(&self) -> bool {
        !self.namespace_selector.selects_all()
    }

    /// The type at the version to read it in, with the CEL that its objects must meet; or `None`
    /// if the policy is not about it.
    pub fn narrow(&self, served: &ServedType) -> Option<(ServedType, Vec<String>)> {
        let Matching { resource_rules, exclude_resource_rules, match_policy, .. } = &self.matching;
        let rules: Vec<_> = resource_rules.iter().filter(|rule| rule.covers(served)).collect();
        let preferred = served.api_type.api_version.rsplit('/').next().unwrap_or_default();
        let version = if rules.iter().any(|rule| covers(&rule.api_versions, preferred)) {
            preferred
        } else {
            rules.iter().find_map(|rule| rule.api_versions.first())?
        };
        let is_exact = *match_policy == Some(MatchPolicy::Exact);
        let applies = |rule: &&ResourceRule| !is_exact || covers(&rule.api_versions, version);
        let exclusions = exclude_resource_rules.iter().filter(|rule| rule.covers(served));

        let mut terms = Vec::new();
        let excluded = names(exclusions.filter(applies))?;
        if !excluded.is_empty() {
            terms.push(format!("!({})", selection::is_one_of(&excluded)));
        }
        terms.extend(names(rules.into_iter().filter(applies)).map(|it| selection::is_one_of(&it)));
        if served.namespaced {
            terms.extend(selection::labels_of("namespaceObject", self.namespace_selector.clone()));
        } else if served.api_type.is(ApiType::NAMESPACES) {
            terms.extend(selection::labels_of("object", self.namespace_selector.clone()));
        }
        let ApiType { resource, .. } = &served.api_type;
        let api_type = ApiType::new(&api_version(served.api_type.group(), version), resource);
        Some((ServedType { api_type, ..served.clone() }, terms))
    }

    pub fn describe_scope(&self) -> String {
        match &self.home {
            Home::Cluster => "It deletes in the whole cluster, unless `-n` is given.".to_owned(),
            Home::Namespace(Some(name)) => format!("It deletes only in namespace {name}."),
            Home::Namespace(None) => "It deletes only in the namespace of the run.".to_owned(),
        }
    }
}

impl ResourceRule {
    /// Kyverno's controller takes one for a name, and lists a type that does not exist. It
    /// understands one only in an exclusion.
    fn wildcard(&self) -> Option<&String> {
        let names = [&self.api_groups, &self.api_versions, &self.resources];
        names.into_iter().flatten().find(|name| name.contains(ANY))
    }

    /// Whether the rule is about a type, at whatever version.
    fn covers(&self, served: &ServedType) -> bool {
        let resource = &served.api_type.resource;
        let names_it = |written: &String| {
            // `pods/*` is Pods and their subresources.
            let name = written.strip_suffix("/*").unwrap_or(written);
            name == ANY || name == resource
        };
        let is_in_scope = match self.scope {
            Some(RuleScope::Cluster) => !served.namespaced,
            Some(RuleScope::Namespaced) => served.namespaced,
            Some(RuleScope::Any) | None => true,
        };
        is_in_scope
            && covers(&self.api_groups, served.api_type.group())
            && self.resources.iter().any(names_it)
    }
}

/// The names that these rules are limited to; `None` if one of them is not.
fn names<'a>(rules: impl Iterator<Item = &'a ResourceRule>) -> Option<Vec<&'a String>> {
    let limits = rules.map(|rule| Some(&rule.resource_names).filter(|names| !names.is_empty()));
    Some(limits.collect::<Option<Vec<_>>>()?.into_iter().flatten().collect())
}

fn covers(written: &[String], value: &str) -> bool {
    written.iter().any(|it| it == ANY || it == value)
}

pub fn api_version(group: &str, version: &str) -> String {
    if group.is_empty() { version.to_owned() } else { format!("{group}/{version}") }
}
