//! What each ServiceAccount may do, as far as that lets a program use an object whose name it knows.

use kubectl_cleanup_sdk::prelude::*;
use kubectl_cleanup_sdk::serde_json;
use rustc_hash::FxHashMap;

use crate::evidence::Witness;
use crate::kind::{Kind, Kinds};
use crate::wire::{Binding, Role, Rule, Subject};

pub const GROUP: &str = "rbac.authorization.k8s.io";

/// The roles and bindings that have been read.
#[derive(Default)]
pub struct Rbac {
    /// By namespace, which is empty for a ClusterRole, and name.
    roles: FxHashMap<(String, String), Kinds>,
    cluster_roles: Vec<(String, Role)>,
    bindings: Vec<(String, Binding)>,
}

/// What accounts may use, by their namespace and name. An empty one stands for all.
#[derive(Default)]
pub struct Access(FxHashMap<String, FxHashMap<String, Vec<Reach>>>);

pub struct Reach {
    /// Empty for the whole cluster.
    pub namespace: String,
    pub kinds: Kinds,
}

impl Rbac {
    pub fn add(&mut self, witness: &Witness) -> serde_json::Result<()> {
        let (namespace, name) = (witness.namespace().to_owned(), witness.name.clone());
        if witness.source.served.kind.ends_with("Binding") {
            self.bindings.push((namespace, serde_json::from_str(&witness.json)?));
            return Ok(());
        }
        let role: Role = serde_json::from_str(&witness.json)?;
        let kinds = Kinds::such_that(|kind| role.rules.iter().any(|rule| lets_use(rule, kind)));
        if namespace.is_empty() {
            self.cluster_roles.push((name.clone(), role));
        }
        self.roles.insert((namespace, name), kinds);
        Ok(())
    }

    /// The ClusterRole that takes in the rules of one with these labels.
    pub fn aggregator_of(&self, metadata: &Metadata) -> Option<&str> {
        let found = self.cluster_roles.iter().find(|(_, role)| role.aggregates(metadata));
        found.map(|(name, _)| name.as_str())
    }

    /// If some of the roles were not read, they may allow anything.
    pub fn access(&self, is_whole: bool) -> Access {
        let roles = self.aggregated_roles();
        let mut access = Access::default();
        for (namespace, Binding { role_ref, subjects }) in &self.bindings {
            let home = if role_ref.kind == "Role" { namespace } else { "" };
            let kinds = roles.get(&(home.to_owned(), role_ref.name.clone())).copied();
            let kinds = kinds.unwrap_or(Kinds::such_that(|_| !is_whole));
            for (home, name) in subjects.iter().filter_map(|it| accounts_of(it, namespace)) {
                if !kinds.is_empty() {
                    let of_home = access.0.entry(home.to_owned()).or_default();
                    let reach = Reach { namespace: namespace.clone(), kinds };
                    of_home.entry(name.to_owned()).or_default().push(reach);
                }
            }
        }
        access
    }

    /// Follows aggregation, which the controller may not have written out yet.
    fn aggregated_roles(&self) -> FxHashMap<(String, String), Kinds> {
        let mut roles = self.roles.clone();
        let wholes = self.cluster_roles.iter().filter(|(_, role)| role.aggregation_rule.is_some());
        // Three rounds take a role through `view` and `edit` to `admin`.
        for (name, whole) in wholes.clone().chain(wholes.clone()).chain(wholes) {
            let key = |name: &String| (String::new(), name.clone());
            let parts = self.cluster_roles.iter().filter(|(_, it)| whole.aggregates(&it.metadata));
            let kinds = parts.map(|(part, _)| roles[&key(part)]).fold(roles[&key(name)], Kinds::or);
            roles.insert(key(name), kinds);
        }
        roles
    }
}

impl Access {
    pub fn has_any_in(&self, namespace: &str) -> bool {
        self.0.contains_key(namespace) || self.0.contains_key("")
    }

    pub fn of(&self, namespace: &str, account: &str) -> impl Iterator<Item = &Reach> {
        let holders = [(namespace, account), (namespace, ""), ("", "")];
        holders.into_iter().filter_map(|(home, name)| self.0.get(home)?.get(name)).flatten()
    }
}

/// A rule that lists names gives no more than those, and the search finds them.
fn lets_use(rule: &Rule, kind: Kind) -> bool {
    let has = |listed: &[String], wanted: &str| listed.iter().any(|it| it == "*" || it == wanted);
    let (verbs, resources) = kind.used_through();
    let covers = |resource: &&str| {
        let (plural, group) = resource.split_once('.').unwrap_or((resource, ""));
        has(&rule.resources, plural) && has(&rule.api_groups, group)
    };
    rule.resource_names.is_empty()
        && verbs.iter().any(|verb| has(&rule.verbs, verb))
        && resources.iter().any(covers)
}

fn accounts_of<'a>(subject: &'a Subject, bound_in: &'a str) -> Option<(&'a str, &'a str)> {
    let Subject { kind, name, namespace } = subject;
    match (kind.as_str(), name.as_str()) {
        ("ServiceAccount", _) if namespace.is_empty() => Some((bound_in, name)),
        ("ServiceAccount", _) => Some((namespace, name)),
        ("Group", "system:authenticated" | "system:serviceaccounts") => Some(("", "")),
        ("Group", _) => Some((name.strip_prefix("system:serviceaccounts:")?, "")),
        _ => name.strip_prefix("system:serviceaccount:")?.split_once(':'),
    }
}
