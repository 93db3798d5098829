//! The objects that a modern tracker manages, and what Vela does with each when the tracker goes.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fmt;

use kubectl_cleanup_sdk::prelude::*;

use crate::references::{Finder, Found};
use crate::wire::{Managing, Reference};
use crate::{clusters, compression};

/// An object that a tracker lists, and that still exists.
pub struct Managed {
    pub found: Found,
    /// Why Vela would leave it alone; `None` if Vela would delete it.
    pub let_go: Option<String>,
}

impl fmt::Display for Managed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} in cluster {}", self.found, clusters::canonical(&self.found.listed.cluster))
    }
}

/// What exists of a tracker's objects, without those that are `spared`.
pub fn only_by(
    finder: &Finder,
    tracker: &Object<Managing>,
    spared: &[Reference],
) -> Result<Vec<Managed>> {
    let mut namespaces_of = HashMap::<_, HashSet<_>>::new();
    for reference in spared {
        namespaces_of.entry(identity(reference)).or_default().insert(&reference.namespace);
    }

    let listed = listed_by(tracker)?;
    let mut by_cluster = BTreeMap::<_, Vec<&Reference>>::new();
    for reference in &listed {
        let namespaces = namespaces_of.get(&identity(reference));
        if !namespaces.is_some_and(|it| it.contains(&reference.namespace)) {
            by_cluster.entry(clusters::canonical(&reference.cluster)).or_default().push(reference);
        }
    }

    let app = tracker.metadata.labels.application().unwrap_or_default();
    let mut managed = Vec::new();
    for (name, references) in by_cluster {
        let found = finder
            .find(&clusters::reach(finder.run, name), references)
            .with_context(|| format!("cannot tell what is left in cluster {name}"))?;
        for found in found {
            // Vela may list a cluster-scoped object with any namespace.
            if found.object.namespace.is_some()
                || !namespaces_of.contains_key(&identity(&found.listed))
            {
                managed.push(Managed { let_go: why_let_go(&app, &found), found });
            }
        }
    }
    Ok(managed)
}

/// Keeps what a tracker lists from going with something that is `taken`, such as its Namespace.
/// The hub is always looked at, since a tracker can own objects there.
pub fn protect(finder: &Finder, tracker: &Object<Managing>, taken: &[Managed]) -> Result<()> {
    let reached = taken.iter().map(|it| clusters::canonical(&it.found.listed.cluster));
    let listed = listed_by(tracker)?;
    for name in BTreeSet::from_iter(reached.chain([clusters::HUB])) {
        let here = listed.iter().filter(|it| clusters::canonical(&it.cluster) == name);
        let found = finder
            .find(&clusters::reach(finder.run, name), here)
            .with_context(|| format!("cannot tell what {tracker} has in cluster {name}"))?;
        found.iter().for_each(|it| finder.run.protect(&it.object, format!("{tracker} lists it")));
    }
    Ok(())
}

/// What a tracker lists with `skipGC`.
pub fn skipped_by(tracker: &Object<Managing>) -> Result<Vec<Reference>> {
    Ok(listed_by(tracker)?.into_iter().filter(|reference| reference.skip_gc).collect())
}

/// Namespaces are not compared, since Vela may list a cluster-scoped object with any.
pub fn lists_any_of(tracker: &Object<Managing>, references: &[Reference]) -> Result<bool> {
    let wanted: HashSet<_> = references.iter().map(identity).collect();
    Ok(listed_by(tracker)?.iter().any(|reference| wanted.contains(&identity(reference))))
}

pub fn listed_by(tracker: &Object<Managing>) -> Result<Vec<Reference>> {
    let mut listed = compression::unpack(&tracker.spec.compression)
        .with_context(|| format!("cannot tell what {tracker} manages from its spec.compression"))?;
    listed.extend_from_slice(&tracker.spec.managed_resources);
    Ok(listed)
}

/// All that tells objects apart but their namespace. The API version does not.
fn identity(reference: &Reference) -> [&str; 4] {
    let group = reference.api_version.split_once('/').map_or("", |(group, _)| group);
    [clusters::canonical(&reference.cluster), group, &reference.kind, &reference.name]
}

/// An object that names no application counts as this one's, since early Velas delete it.
fn why_let_go(app: &str, found: &Found) -> Option<String> {
    let metadata = &found.object.metadata;
    let sharers = || metadata.annotations.shared_by.split(',').filter(|it| !it.is_empty());
    if found.listed.skip_gc {
        Some("it is marked skipGC".into())
    } else if let Some(other) = sharers().find(|sharer| *sharer != app) {
        Some(format!("it is shared with {other}"))
    } else {
        let owner = metadata.labels.application().filter(|it| it != app && sharers().count() == 0);
        owner.map(|owner| format!("it belongs to {owner}"))
    }
}
