//! The objects that a modern tracker manages, and what Vela does with each when the tracker goes.

use std::collections::{BTreeMap, HashMap, HashSet};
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

/// What exists of a tracker's objects, without those that one of its `heirs` lists too.
pub fn only_by(
    finder: &Finder,
    tracker: &Object<Managing>,
    heirs: &[Object<Managing>],
) -> Result<Vec<Managed>> {
    let inherited = heirs.iter().map(listed_by).collect::<Result<Vec<_>>>()?;
    let mut namespaces_of = HashMap::<_, HashSet<_>>::new();
    for reference in inherited.iter().flatten() {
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

fn listed_by(tracker: &Object<Managing>) -> Result<Vec<Reference>> {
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
