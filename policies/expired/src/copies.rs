//! Marks that a controller has copied from another object, whose own mark decides.
//!
//! A copy ignores a keep mark on the original. Acting on it would take the Pods of a live
//! Deployment, the backends of a Service, or the data of a StatefulSet.

use std::cell::OnceCell;
use std::collections::HashMap;

use kubectl_cleanup_sdk::prelude::*;
use kubectl_cleanup_sdk::{Fields, Owners};

use crate::wire::Marked;

pub const SERVICES: Type = Type::new("v1", "services");
pub const STATEFUL_SETS: Type = Type::new("apps/v1", "statefulsets");

/// Their controllers copy marks onto them, and leave the copy when the original is taken off.
const ALWAYS_COPIES: [&str; 3] =
    ["replicasets.apps", "controllerrevisions.apps", "endpointslices.discovery.k8s.io"];

/// People put marks in the templates of these on purpose, and their controllers replace them.
const FROM_TEMPLATES: [&str; 2] = ["pods", "jobs.batch"];

fields! {
    struct StatefulSet { metadata: Metadata, spec: SetSpec }
    struct SetSpec { selector: LabelSelector }
}

/// For the objects of one type.
pub struct Copies<'a> {
    run: &'a Run<'a>,
    resource: String,
    owners: Owners<'a>,
    services: OnceCell<Result<HashMap<String, Object<Marked>>>>,
    sets: OnceCell<Result<HashMap<String, Object<StatefulSet>>>>,
}

impl<'a> Copies<'a> {
    pub fn new(run: &'a Run<'a>, of: &Type) -> Self {
        let owners = Owners::new(run, |_| true);
        Self {
            run,
            resource: of.to_string(),
            owners,
            services: OnceCell::new(),
            sets: OnceCell::new(),
        }
    }

    /// Why the object stays, if `mark`, which is `key=value`, is a copy or may be.
    pub fn why_it_stays(&mut self, object: &Object<Marked>, mark: &str) -> Option<String> {
        // A copy keeps its old value when the original is extended, so the key is what counts.
        let key = mark.split_once('=').map_or(mark, |(key, _)| key);
        let is_label = object.metadata.label(key).is_some();
        let source = match self.resource.as_str() {
            "endpoints" if is_label => self.service_of(object, key),
            "persistentvolumeclaims" if is_label => self.set_of(object, key),
            _ => Ok(None),
        };
        match source
            .transpose()
            .or_else(|| self.controller_of(&object.metadata, key, mark).transpose())?
        {
            Ok(source) => Some(format!("{mark} is a copy from its {source}, which decides")),
            Err(why) => Some(format!("{mark} may be a copy that a controller has made: {why}")),
        }
    }

    fn controller_of(
        &mut self,
        metadata: &Metadata,
        key: &str,
        mark: &str,
    ) -> Result<Option<String>> {
        let controller =
            |of: &Metadata| of.owner_references.iter().find(|it| it.controller).cloned();
        let Some(mut owner) = controller(metadata) else { return Ok(None) };
        let has_the_mark = if ALWAYS_COPIES.contains(&&*self.resource) {
            true
        } else if FROM_TEMPLATES.contains(&&*self.resource) {
            // A ReplicaSet has all the labels of its template, so only its own owner can tell.
            if owner.kind == "ReplicaSet" {
                owner = self.owners.find(&owner)?.and_then(controller).unwrap_or(owner);
            }
            // Another value in a template is meant, as for the Jobs of a CronJob.
            match self.owners.find(&owner) {
                Err(_) if !owner.is_a_workload() => false,
                found => found?.is_some_and(|it| it.has(mark)),
            }
        } else {
            self.owners.find(&owner)?.is_some_and(|it| it.has(key))
        };
        Ok(has_the_mark.then(|| format!("{} {}", owner.kind, owner.name)))
    }

    /// Endpoints have the name and the labels of their Service, and no owner.
    fn service_of(&self, endpoints: &Object<Marked>, key: &str) -> Result<Option<String>> {
        let services = self.services.get_or_init(|| self.by_name(SERVICES));
        let service =
            services.as_ref().map_err(|why| anyhow!("{why}"))?.get(&endpoints.to_string());
        Ok(service.filter(|it| it.metadata.has(key)).map(|it| format!("Service {}", it.name)))
    }

    /// The claim `<template>-<set>-<ordinal>` has the labels that its StatefulSet selects by.
    fn set_of(&self, claim: &Object<Marked>, key: &str) -> Result<Option<String>> {
        let numbered =
            claim.name.rsplit_once('-').filter(|(_, ordinal)| ordinal.parse::<u32>().is_ok());
        let Some((stem, _)) = numbered.filter(|(stem, _)| stem.contains('-')) else {
            return Ok(None);
        };
        let sets = self.sets.get_or_init(|| self.by_name(STATEFUL_SETS));
        let sets = sets.as_ref().map_err(|why| anyhow!("{why}"))?;
        let namespace = claim.namespace.as_deref().unwrap_or_default();
        let mut its_own = stem
            .match_indices('-')
            .filter_map(|(dash, _)| sets.get(&format!("{namespace}/{}", &stem[dash + 1..])));
        let has_the_mark = |set: &&Object<StatefulSet>| {
            set.metadata.has(key) || set.spec.selector.match_labels.contains_key(key)
        };
        Ok(its_own.find(has_the_mark).map(|set| format!("StatefulSet {}", set.name)))
    }

    /// By `namespace/name`.
    fn by_name<T: Fields>(&self, of: Type) -> Result<HashMap<String, Object<T>>> {
        let all = self.run.open::<T>(of.in_namespace(self.run.namespace()).optional());
        all.map(|object| object.map(|it| (it.to_string(), it))).collect()
    }
}
