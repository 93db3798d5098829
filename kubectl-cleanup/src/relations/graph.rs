//! The objects that were listed, indexed by how they bear on each other.

use std::sync::Arc;

use foldhash::HashMap;
use serde_json::Value;

use super::selections::Selections;
use crate::model::{ApiType, Cluster, Key, Link, Relation, Target, key};

/// On a token's Secret, which a controller deletes with that service account.
pub const TOKEN_ACCOUNT_UID: &str = "kubernetes.io/service-account.uid";

/// An object may be in several of the lists, each of which tells something else about it.
#[derive(Default)]
pub struct Graph<'a> {
    /// Each object, under the first type that it was seen as.
    by_uid: HashMap<Key<'a>, &'a Target>,
    /// One UID under two types is one object. These are the further types.
    under_other_types: HashMap<Key<'a>, Vec<&'a Target>>,
    pub(super) dependents: HashMap<Key<'a>, Vec<&'a Target>>,
    /// By the name of the Namespace or the CRD, which never look alike: only one has a dot.
    pub(super) contents: HashMap<(&'a Cluster, String), Vec<&'a Target>>,
    /// By the UID of their service account.
    pub(super) tokens: HashMap<Key<'a>, Vec<&'a Target>>,
    /// By the UID of their claim.
    pub(super) volumes: HashMap<Key<'a>, &'a Target>,
    /// By the object that they refer to.
    referrers: HashMap<Address<'a>, Vec<(&'a Target, &'a Link)>>,
    /// The objects that were listed with their links and facts.
    described: HashMap<Address<'a>, &'a Target>,
    pub(super) selections: Selections<'a>,
}

/// The plural and the group.
type Resource<'a> = (&'a str, &'a str);

#[derive(PartialEq, Eq, Hash)]
pub(super) struct Address<'a> {
    cluster: &'a Cluster,
    resource: Resource<'a>,
    namespace: Option<&'a str>,
    name: &'a str,
}

impl<'a> Address<'a> {
    pub fn of(target: &'a Target) -> Self {
        let (cluster, of) = (target.cluster(), target.api_type());
        let resource = (&*of.resource, of.group());
        Self { cluster, resource, namespace: target.namespace(), name: &target.object.name }
    }

    fn in_link(from: &'a Target, link: &'a Link) -> Self {
        let (resource, namespace) = (split(link.resource), link.namespace.as_deref());
        Self { cluster: from.cluster(), resource, namespace, name: &link.name }
    }
}

fn split(resource: &str) -> Resource<'_> {
    resource.split_once('.').unwrap_or((resource, ""))
}

impl<'a> Graph<'a> {
    /// `others` are known to exist, and may be listed objects under another type.
    pub fn new(listed: &'a [Target], others: impl Iterator<Item = &'a Target>) -> Self {
        let mut graph = Self::default();
        graph.by_uid.reserve(listed.len());
        listed.iter().for_each(|it| graph.add(it));
        others.for_each(|target| graph.name(target));
        graph.selections = graph.find_selections();
        if graph.contents.is_empty() {
            return graph;
        }
        for run in listed
            .chunk_by(|a, b| Arc::ptr_eq(&a.origin, &b.origin) && a.namespace() == b.namespace())
        {
            let (cluster, api_type) = (run[0].cluster(), run[0].api_type());
            let definition = (!api_type.group().is_empty()).then(|| api_type.to_string());
            for name in run[0].namespace().map(str::to_owned).into_iter().chain(definition) {
                graph.contents.entry((cluster, name)).and_modify(|contents| contents.extend(run));
            }
        }
        graph
    }

    fn add(&mut self, target: &'a Target) {
        let (cluster, object) = (target.cluster(), &target.object);
        let is_known = !object.owners.is_empty()
            && self.with_uid(key(target)).any(|known| known.object.owners == object.owners);
        self.name(target);
        if let Some(account) = object.annotations.get(TOKEN_ACCOUNT_UID)
            && target.is(ApiType::SECRETS)
        {
            self.tokens.entry((cluster, account)).or_default().push(target);
        }
        if let Some(volume) = object.volume.as_ref().filter(|it| !it.claim.uid.is_empty()) {
            // Two volumes may name one claim, and the one that loses its data matters most.
            let known = self.volumes.entry((cluster, &volume.claim.uid)).or_insert(target);
            *known = if volume.destroys_disk { target } else { known };
        }
        for owner in object.owners.iter().filter(|_| !is_known) {
            self.dependents.entry((cluster, &owner.uid)).or_default().push(target);
        }
        if target.origin.query.links && self.described.insert(Address::of(target), target).is_none()
        {
            for link in &object.links {
                let to = Address::in_link(target, link);
                self.referrers.entry(to).or_default().push((target, link));
            }
        }
    }

    fn name(&mut self, target: &'a Target) {
        let is_another = |known: &Target| known.api_type() != target.api_type();
        let first = *self.by_uid.entry(key(target)).or_insert(target);
        if is_another(first) && self.with_uid(key(target)).all(is_another) {
            self.under_other_types.entry(key(target)).or_default().push(target);
        }
        if target.api_type().is_container() {
            self.contents.entry((target.cluster(), target.object.name.to_string())).or_default();
        }
    }

    /// An object under each type that serves it.
    pub(super) fn with_uid(&self, key: Key<'a>) -> impl Iterator<Item = &'a Target> {
        let others = self.under_other_types.get(&key).into_iter().flatten();
        self.by_uid.get(&key).into_iter().chain(others).copied()
    }

    /// The same, this one first.
    pub fn twins(&self, target: &'a Target) -> impl Iterator<Item = &'a Target> {
        let all = self.with_uid(key(target));
        std::iter::once(target).chain(all.filter(|it| it.api_type() != target.api_type()))
    }

    /// Those that were listed.
    pub fn owners(&self, target: &'a Target) -> impl Iterator<Item = &'a Target> {
        let owners = target.object.owners.iter();
        owners.filter_map(|owner| self.by_uid.get(&(target.cluster(), &*owner.uid)).copied())
    }

    pub(super) fn referrers(
        &self,
        target: &'a Target,
        relation: Relation,
    ) -> impl Iterator<Item = (&'a Target, &'a Link)> {
        let all = self.referrers.get(&Address::of(target)).into_iter().flatten().copied();
        all.filter(move |(_, link)| {
            link.relation == relation && link.uid.as_ref().is_none_or(|it| *it == target.object.uid)
        })
    }

    /// The objects that refer to the same one as a link does, whether or not that was listed.
    pub(super) fn also_referring(
        &self,
        from: &'a Target,
        link: &'a Link,
    ) -> impl Iterator<Item = &'a Target> {
        self.referrers.get(&Address::in_link(from, link)).into_iter().flatten().map(|(it, _)| *it)
    }

    /// The object with its links and facts, if it was listed so.
    pub fn described(&self, target: &'a Target) -> Option<&'a Target> {
        self.described.get(&Address::of(target)).copied()
    }

    /// What a link leads to, if that was listed with its links and facts.
    pub(super) fn follow(&self, from: &'a Target, link: &'a Link) -> Option<&'a Target> {
        self.described.get(&Address::in_link(from, link)).copied()
    }

    /// Whether one object refers to another that it needs.
    pub(super) fn needs(&self, user: &'a Target, needed: &'a Target) -> bool {
        self.referrers(needed, Relation::Needs).any(|(it, _)| key(it) == key(user))
    }

    /// Each object once.
    pub(super) fn all(&self) -> impl Iterator<Item = &'a Target> {
        self.by_uid.values().copied()
    }

    pub(super) fn all_described(&self) -> impl Iterator<Item = &'a Target> {
        self.described.values().copied()
    }

    /// The fields of an object that [`reading`](super::reading) asks for. Null if they are unknown.
    pub(super) fn facts(&self, target: &'a Target) -> Value {
        let json = self.described(target).and_then(|it| it.object.fields.read().ok());
        json.and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default()
    }
}
