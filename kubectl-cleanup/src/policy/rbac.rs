//! The smallest roles that a run needs: its policy's grants, and the host's own reads.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};
use serde_json::{Value, json};

use crate::model::{ApiType, Discovery};
use crate::policy::manifest::{ANY, Grant, NamespaceUse, Right};
use crate::policy::{Grants, Manifest, Resolved};
use crate::record::{CascadeCheck, FilterRecord};
use crate::relations::kinds::{GROUP_SNAPSHOT_CONTENT, Kind, SNAPSHOT_CONTENT, VOLUME};
use crate::relations::reading::all_taken_kinds;
use crate::support::failure::Failure;

mod tenant;

pub use tenant::confine;

const GROUP: &str = "rbac.authorization.k8s.io";
const READ: [&str; 2] = ["list", "watch"];

pub struct Needs<'a> {
    /// Of the roles and their bindings.
    pub name: &'a str,
    pub manifest: &'a Manifest,
    pub arguments: &'a Resolved,
    pub namespace: Option<&'a str>,
    /// The cluster that the roles are for.
    pub role: &'a str,
    pub read_only: bool,
    pub filters: &'a FilterRecord,
    pub events: bool,
    /// Tells which types are namespaced, and what the user's names for them mean.
    pub types: &'a Discovery,
}

/// Verbs by `resource.group`, and by the names that they are limited to, if any.
#[derive(Default)]
struct Rules(BTreeMap<(String, Vec<String>), BTreeSet<&'static str>>);

impl Needs<'_> {
    /// A ClusterRole, a Role where `-n` narrows some of it, and their bindings to an account.
    pub fn objects(&self, account: Option<(&str, &str)>) -> Result<Vec<Value>> {
        let (mut everywhere, mut local) = (Rules::default(), Rules::default());
        let holds_disks = !self.read_only && self.manifest.hold_disks(self.filters)?.is_some();
        for grant in Grants::new(&self.manifest.grants, self.arguments)
            .iter()
            .filter(|grant| grant.is_for(self.role))
        {
            if let Some(proxy) = grant.prefix.as_deref().and_then(proxy_subresource) {
                // The server that is proxied to has rules of its own.
                let verbs = self.verbs(grant).chain(self.records_events(grant).then_some("create"));
                let verbs = verbs.map(|verb| if READ.contains(&verb) { "get" } else { verb });
                everywhere.allow(&proxy, &self.names(grant), verbs);
                continue;
            }
            for resource in self.resources(grant)? {
                self.allow(grant, &resource, &mut everywhere, &mut local);
                if holds_disks && grant.deletes() && may_destroy_disks(&resource) {
                    everywhere.allow(ApiType::VOLUMES, &[], ["patch"]);
                }
            }
        }

        let name = self.name;
        let mut roles = vec![("ClusterRole", json!({"name": name}), everywhere)];
        roles.extend(
            (!local.0.is_empty())
                .then(|| ("Role", json!({"name": name, "namespace": self.namespace}), local)),
        );
        let objects = roles.into_iter().flat_map(|(kind, metadata, rules)| {
            let api_version = format!("{GROUP}/v1");
            let binding = account.map(|(namespace, account)| {
                let subject =
                    json!({"kind": "ServiceAccount", "namespace": namespace, "name": account});
                json!({
                    "apiVersion": api_version,
                    "kind": format!("{kind}Binding"),
                    "metadata": metadata,
                    "roleRef": {"apiGroup": GROUP, "kind": kind, "name": name},
                    "subjects": [subject],
                })
            });
            let role = json!({
                "apiVersion": api_version,
                "kind": kind,
                "metadata": metadata,
                "rules": rules.to_json(),
            });
            std::iter::once(role).chain(binding)
        });
        Ok(objects.collect())
    }

    fn allow(&self, grant: &Grant, resource: &str, everywhere: &mut Rules, local: &mut Rules) {
        // `None` for a type that is not known, which must be allowed everywhere to be sure.
        let known = self.types.types.iter().find(|it| it.api_type.is(resource));
        let namespaced = known.map(|it| it.namespaced).or(grant.cluster_scoped.then_some(false));
        let only_namespace =
            self.namespace.filter(|_| self.manifest.namespace == NamespaceUse::Targets);
        let is_local = self.namespace.is_some()
            && !grant.cluster_wide
            && (resource == ANY || namespaced == Some(true));
        let is_out_of_scope = only_namespace.is_some() && namespaced == Some(false);
        let verbs = self.verbs(grant).filter(|verb| !is_out_of_scope || READ.contains(verb));
        let beside_targets = if is_local { local } else { &mut *everywhere };
        beside_targets.allow(resource, &self.names(grant), verbs);
        if self.records_events(grant) && !is_out_of_scope {
            beside_targets.allow("events", &[], ["create"]);
        }
        let check = self.filters.cascade_check.unwrap_or_default();
        // A patch of a volume's reclaim policy is guarded as a delete.
        let writes = grant.verbs.iter().any(|right| *right != Right::Read);
        let writes_volumes = writes && resource == ApiType::VOLUMES && !is_out_of_scope;
        let mut wide_reads = Vec::from_iter(writes_volumes.then_some(ApiType::CLAIMS));
        if grant.deletes() && !is_out_of_scope && check != CascadeCheck::Off {
            let taken = match resource {
                ANY => vec![VOLUME, SNAPSHOT_CONTENT, GROUP_SNAPSHOT_CONTENT],
                _ => all_taken_kinds(&ApiType::named(resource)),
            };
            let (near, far): (Vec<Kind>, _) = taken.into_iter().partition(|it| it.namespaced);
            near.iter().for_each(|kind| beside_targets.allow(kind.resource, &[], READ));
            wide_reads.extend(far.iter().map(|kind| kind.resource));
            if check == CascadeCheck::Strict {
                beside_targets.allow(ANY, &[], READ);
                wide_reads.push(ApiType::VOLUMES);
            }
        }
        wide_reads.into_iter().for_each(|resource| everywhere.allow(resource, &[], READ));

        if writes_volumes || (writes && namespaced != Some(false)) {
            // For the keep marks and the owners on Namespaces.
            let only = only_namespace.filter(|_| !writes_volumes);
            everywhere.allow(ApiType::NAMESPACES, only.as_slice(), READ);
        }
        if grant.verbs.contains(&Right::Delete)
            && !is_out_of_scope
            && [ApiType::NAMESPACES, ApiType::DEFINITIONS].contains(&resource)
        {
            // For what they hold.
            everywhere.allow(ANY, &[], READ);
        }
    }

    fn verbs(&self, grant: &Grant) -> impl Iterator<Item = &'static str> {
        let rights = grant.verbs.iter().filter(|right| !self.read_only || **right == Right::Read);
        rights
            .flat_map(|right| match right {
                Right::Read => &READ[..],
                Right::Delete if self.filters.notice.is_some() => &["delete", "patch"],
                Right::Delete => &["delete"],
                Right::Patch | Right::ClearFinalizers => &["patch"],
                Right::Create => &["create"],
            })
            .copied()
    }

    fn records_events(&self, grant: &Grant) -> bool {
        self.events && !self.read_only && grant.deletes()
    }

    /// Empty for all.
    fn names(&self, grant: &Grant) -> Vec<&str> {
        match grant.named_by.as_ref().and_then(|parameter| self.arguments.get(parameter)) {
            Some(Value::Array(names)) => names.iter().filter_map(Value::as_str).collect(),
            name => Vec::from_iter(name.and_then(Value::as_str)),
        }
    }

    fn resources(&self, grant: &Grant) -> Result<Vec<String>> {
        let named = grant
            .narrowed_by
            .as_ref()
            .and_then(|parameter| self.arguments.get(parameter)?.as_array());
        let Some(named) = named.filter(|named| !named.is_empty()) else {
            return Ok(grant.resources.clone());
        };
        let mut resources = Vec::new();
        for name in named.iter().filter_map(|it| it.as_str()?.split('/').next()) {
            resources.push(match self.types.called(name).next() {
                Some(served) => served.api_type.to_string(),
                None if name.contains('.') => name.to_owned(),
                None => bail!(
                    Failure::new(format!("no type is called `{name}`"))
                        .hint("write it in full, as in `deployments.apps`")
                        .usage()
                ),
            });
        }
        resources.retain(|resource| {
            grant.resources.iter().any(|granted| granted == ANY || granted == resource)
        });
        Ok(resources)
    }
}

fn may_destroy_disks(resource: &str) -> bool {
    let of = ApiType::named(resource);
    resource == ANY
        || of.is_container()
        || all_taken_kinds(&of).iter().any(|kind| kind.resource == VOLUME.resource)
}

/// For a prefix like `/apis/GROUP/VERSION/gateways/*/proxy`, the rule's `gateways/proxy.GROUP`.
fn proxy_subresource(prefix: &str) -> Option<String> {
    match prefix.split('/').collect::<Vec<_>>()[..] {
        ["", "apis", group, _, resource, _, subresource] => {
            Some(format!("{resource}/{subresource}.{group}"))
        }
        _ => None,
    }
}

impl Rules {
    fn allow(
        &mut self,
        resource: &str,
        names: &[&str],
        verbs: impl IntoIterator<Item = &'static str>,
    ) {
        let names = Vec::from_iter(names.iter().map(|name| name.to_string()));
        for verb in verbs {
            self.0.entry((resource.to_owned(), names.clone())).or_default().insert(verb);
        }
    }

    fn to_json(&self) -> Vec<Value> {
        let on_everything = self.0.get(&(ANY.to_owned(), Vec::new()));
        let mut merged: BTreeMap<_, Vec<&str>> = BTreeMap::new();
        for ((resource, names), verbs) in &self.0 {
            let (plural, group) = resource
                .split_once('.')
                .unwrap_or((resource, if resource == ANY { ANY } else { "" }));
            if resource == ANY || on_everything.is_none_or(|all| !verbs.is_subset(all)) {
                merged.entry((group, verbs, names)).or_default().push(plural);
            }
        }
        let rules = merged.into_iter().map(|((group, verbs, names), resources)| {
            let mut rule = json!({"apiGroups": [group], "resources": resources, "verbs": verbs});
            if !names.is_empty() {
                rule["resourceNames"] = json!(names);
            }
            rule
        });
        rules.collect()
    }
}
