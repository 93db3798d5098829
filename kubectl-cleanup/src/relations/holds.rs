//! What holds an object that is being deleted: its finalizers, and the workloads that may take
//! them off. Kubernetes does not record whose a finalizer is, so this goes by rights.

use serde::Deserialize;

use super::Graph;
use super::kinds::*;
use crate::model::{ApiType, Relation, Target, key};

/// Kubernetes' own controllers take these off.
const BUILT_IN_FINALIZERS: [&str; 11] = [
    "batch.kubernetes.io/job-tracking",
    "customresourcecleanup.apiextensions.k8s.io",
    "foregroundDeletion",
    "kubernetes",
    "kubernetes.io/pv-controller",
    "kubernetes.io/pv-protection",
    "kubernetes.io/pvc-protection",
    "kubernetes.io/vac-protection",
    "networking.k8s.io/service-cidr-finalizer",
    "orphan",
    "resource.kubernetes.io/delete-protection",
];

/// A workload whose account may update objects.
pub struct Controller<'a> {
    pub workload: &'a Target,
    /// Its account's bindings, and their roles.
    pub rights: Vec<&'a Target>,
    /// Each with the one namespace in which it holds.
    rules: Vec<(Option<&'a str>, Rule)>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Rule {
    verbs: Vec<String>,
    api_groups: Vec<String>,
    resources: Vec<String>,
    resource_names: Vec<String>,
}

pub fn is_built_in(finalizer: &str) -> bool {
    BUILT_IN_FINALIZERS.contains(&finalizer)
}

/// Whether it has a finalizer that some workload must take off.
pub fn awaits_a_controller(target: &Target) -> bool {
    target.object.finalizers.iter().any(|it| !is_built_in(it))
}

/// Those that may take off an object's finalizers. A role that names its group is a better sign
/// than a role for everything, so the latter counts only if there is no other.
pub fn holders<'c, 'a>(all: &'c [Controller<'a>], object: &Target) -> Vec<&'c Controller<'a>> {
    let others = || all.iter().filter(|it| key(it.workload) != key(object));
    let (named, general): (Vec<_>, Vec<_>) = others()
        .filter(|it| it.rules_for(object).next().is_some())
        .partition(|it| it.rules_for(object).any(|rule| rule.names_the_group(object.api_type())));
    if named.is_empty() { general } else { named }
}

impl<'a> Graph<'a> {
    /// The described workloads that may update anything.
    pub fn controllers(&self) -> Vec<Controller<'a>> {
        let workloads = self.all_described().filter(|it| is_among(&SERVERS, it.api_type()));
        let mut all: Vec<_> = workloads.map(|it| self.controller(it)).collect();
        all.retain(|it| !it.rules.is_empty());
        all.sort_by_cached_key(|it| it.workload.to_string());
        all
    }

    pub fn has_a_workload_with_rights(&self) -> bool {
        let mut workloads = self.all_described().filter(|it| is_among(&SERVERS, it.api_type()));
        workloads.any(|it| self.bindings_of(it).next().is_some())
    }

    /// The bindings that name a workload's account.
    pub fn bindings_of(&self, workload: &'a Target) -> impl Iterator<Item = &'a Target> {
        let described = self.described(workload);
        let links = described.into_iter().flat_map(|it| &it.object.links);
        let accounts = links.filter(|link| link.resource == ACCOUNT.resource);
        let users = accounts.flat_map(move |account| self.also_referring(workload, account));
        users.filter(|it| is_among(&BINDINGS, it.api_type()))
    }

    /// The attachments that keep a volume from going.
    pub fn attachments_of(&self, volume: &'a Target) -> impl Iterator<Item = &'a Target> {
        let users = self.referrers(volume, Relation::Needs).map(|(it, _)| it);
        users.filter(|it| ATTACHMENT.is(it.api_type()))
    }

    fn controller(&self, workload: &'a Target) -> Controller<'a> {
        let mut controller = Controller { workload, rights: Vec::new(), rules: Vec::new() };
        for binding in self.bindings_of(workload) {
            let links = binding.object.links.iter().filter(|it| it.resource != ACCOUNT.resource);
            for role in links.filter_map(|link| self.follow(binding, link)) {
                let rules = Vec::<Rule>::deserialize(&self.facts(role)["rules"]);
                let rules = rules.unwrap_or_default().into_iter().filter(Rule::updates);
                controller.rules.extend(rules.map(|rule| (binding.namespace(), rule)));
                controller.rights.extend([binding, role]);
            }
        }
        controller
    }
}

impl Controller<'_> {
    /// Where it may update objects of a type. `None` is everywhere.
    pub fn places_for(&self, of: &ApiType) -> impl Iterator<Item = Option<&str>> {
        self.rules.iter().filter(|(_, rule)| rule.covers(of)).map(|(place, _)| *place)
    }

    /// Takes a type as `buckets.example.com`.
    pub(super) fn updates_resource(&self, resource: &str) -> bool {
        self.places_for(&ApiType::named(resource)).next().is_some()
    }

    fn rules_for(&self, object: &Target) -> impl Iterator<Item = &Rule> {
        let applying = self.rules.iter().filter(|(place, rule)| {
            place.is_none_or(|it| object.namespace() == Some(it))
                && rule.covers(object.api_type())
                && (rule.resource_names.is_empty()
                    || has(&rule.resource_names, &object.object.name))
        });
        applying.map(|(_, rule)| rule)
    }
}

impl Rule {
    fn updates(&self) -> bool {
        has(&self.verbs, "update") || has(&self.verbs, "patch")
    }

    fn covers(&self, of: &ApiType) -> bool {
        has(&self.api_groups, of.group()) && has(&self.resources, &of.resource)
    }

    fn names_the_group(&self, of: &ApiType) -> bool {
        self.api_groups.iter().any(|it| it == of.group())
    }
}

fn has(listed: &[String], wanted: &str) -> bool {
    listed.iter().any(|it| it == "*" || it == wanted)
}
