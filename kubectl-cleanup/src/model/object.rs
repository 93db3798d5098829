//! What the host remembers of an object.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use jiff::Timestamp;
use serde::Deserialize;

use super::{ApiType, Cluster, Link, Query, Volume};
use crate::support::text::Text;

/// A logical time that orders events within this process, with no ties.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tick(u64);

impl Tick {
    pub fn next() -> Self {
        static CLOCK: AtomicU64 = AtomicU64::new(1);
        Self(CLOCK.fetch_add(1, Ordering::SeqCst))
    }
}

/// One version of an object.
#[derive(Debug, Clone, Default)]
pub struct Object {
    pub name: Box<str>,
    pub namespace: Option<Box<str>>,
    /// For a PersistentVolume.
    pub volume: Option<Arc<Volume>>,
    pub uid: Box<str>,
    pub version: Box<str>,
    pub created: Option<Timestamp>,
    pub terminating: bool,
    pub finalizers: Box<[String]>,
    pub owners: Box<[Owner]>,
    /// Empty unless its list asked for them.
    pub links: Box<[Link]>,
    /// Only the labels and annotations that the guard looks at.
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    /// The JSON that the policy asked for.
    pub fields: Text,
    /// When this version was first seen.
    pub seen: Tick,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Owner {
    pub api_version: Box<str>,
    pub kind: Box<str>,
    pub uid: Box<str>,
}

impl Object {
    /// For a volume, the namespace of the claim that it is or was bound to.
    pub fn claimed_in(&self) -> Option<&str> {
        self.volume.as_ref()?.claim.namespace.as_deref()
    }

    /// The same, unless that claim is known to be gone.
    pub fn bound_in(&self) -> Option<&str> {
        self.claimed_in().filter(|_| self.volume.as_ref().is_some_and(|it| !it.is_released))
    }

    /// Whether the policy and the guard would see no difference.
    pub fn looks_like(&self, other: &Self) -> bool {
        self.fields == other.fields
            && self.volume == other.volume
            && self.terminating == other.terminating
            && self.owners == other.owners
            && self.links == other.links
            && self.labels == other.labels
            && self.annotations == other.annotations
    }
}

/// The list that an object came from.
#[derive(Debug)]
pub struct Origin {
    pub query: Query,
    pub kind: String,
}

/// An object, and where it is. The target of a create has a name but no UID.
#[derive(Debug, Clone)]
pub struct Target {
    pub origin: Arc<Origin>,
    pub object: Arc<Object>,
}

/// One object, under whichever type it is served.
pub type Key<'a> = (&'a Cluster, &'a str);

pub fn key(target: &Target) -> Key<'_> {
    (target.cluster(), &target.object.uid)
}

impl Target {
    /// Takes a type as `deployments.apps`.
    pub fn is(&self, resource: &str) -> bool {
        self.api_type().is(resource)
    }

    /// `deployment.apps/web`, as kubectl names it.
    pub fn short_name(&self) -> String {
        let of = ApiType::new(&self.api_type().api_version, &self.origin.kind.to_lowercase());
        format!("{of}/{}", self.object.name)
    }
    pub fn cluster(&self) -> &Cluster {
        &self.origin.query.cluster
    }

    pub fn api_type(&self) -> &ApiType {
        &self.origin.query.api_type
    }

    pub fn namespace(&self) -> Option<&str> {
        self.object.namespace.as_deref()
    }
}

/// `ConfigMap web/settings`.
impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let namespace = self.namespace().map(|name| format!("{name}/")).unwrap_or_default();
        write!(
            f,
            "{} {namespace}{}{}",
            self.origin.kind,
            self.object.name,
            self.cluster().mention()
        )
    }
}
