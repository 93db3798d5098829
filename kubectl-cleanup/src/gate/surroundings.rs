//! What the cascade check has found around the targets, and what it could not see.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use crate::model::source::{Cause, ReadError};
use crate::model::{ApiType, Cluster, Object, Target};
use crate::relations::kinds::Kind;
use crate::relations::reading::bound_kinds;

/// For so long, a list that was refused or given up is not asked for again.
pub const REFUSAL_STANDS: Duration = Duration::from_secs(60);

/// What the guard needs to know beyond the targets themselves.
#[derive(Default)]
pub struct Surroundings {
    /// The Namespaces that could be read.
    pub namespaces: HashMap<Cluster, HashMap<Box<str>, Arc<Object>>>,
    pub objects: Vec<Target>,
    /// The Namespaces that some targets are, under another type.
    pub twins: Vec<Target>,
    pub gaps: Vec<Gap>,
    /// The lists that could not be read, and would only have told who needs something.
    pub unread: Vec<Gap>,
    pub peers: Peers,
}

/// A place that could not be searched.
#[derive(Debug)]
pub struct Gap {
    pub cluster: Cluster,
    pub of: Unseen,
    /// `None` is every namespace but those in `except`.
    pub namespace: Option<String>,
    pub except: BTreeSet<String>,
    pub why: String,
    /// Asking again may well help.
    pub is_passing: bool,
    /// The server does not know the type.
    pub is_unserved: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unseen {
    Namespaced(ApiType),
    ClusterScoped(ApiType),
    /// An API group that does not answer, or all of them.
    Group(String),
    /// What the Namespace or the CRD of this name holds.
    ContentsOf(String),
}

/// How many objects of each type are in a run's scope.
#[derive(Default)]
pub struct Peers(HashMap<(Cluster, ApiType), usize>);

impl Surroundings {
    /// A Namespace on the cluster of an object.
    pub fn namespace(&self, near: &Target, name: Option<&str>) -> Option<&Object> {
        Some(self.namespaces.get(near.cluster())?.get(name?)?)
    }
}

impl Peers {
    pub fn insert(&mut self, of: (Cluster, ApiType), objects: usize) {
        self.0.insert(of, objects);
    }

    pub fn of(&self, target: &Target) -> usize {
        let is_its = |(cluster, of): &(Cluster, ApiType)| {
            cluster == target.cluster() && of == target.api_type()
        };
        self.0.iter().find(|(of, _)| is_its(of)).map_or(0, |(_, objects)| *objects)
    }
}

impl Gap {
    pub(super) fn new(cluster: &Cluster, of: Unseen, why: String) -> Self {
        Self {
            cluster: cluster.clone(),
            of,
            namespace: None,
            except: BTreeSet::new(),
            why,
            is_passing: false,
            is_unserved: false,
        }
    }

    pub(super) fn after(cluster: &Cluster, of: Unseen, error: ReadError) -> Self {
        let is_passing = !matches!(error.cause, Cause::Forbidden | Cause::NotServed);
        Self {
            is_passing,
            is_unserved: error.cause == Cause::NotServed,
            ..Self::new(cluster, of, error.failure.message)
        }
    }

    /// Whether the server itself is failing, which is no reason to go on without looking. One
    /// extension can be broken for months, and must not stop every cleanup.
    pub fn is_outage(&self) -> bool {
        self.is_passing
            && !matches!(&self.of, Unseen::Namespaced(of) | Unseen::ClusterScoped(of) if of.is_extension())
    }

    /// Whether some of what a Namespace or a CRD holds may be in here.
    pub fn hides_contents_of(&self, container: &Target) -> bool {
        let name = &*container.object.name;
        let is_namespace = container.api_type().is(ApiType::NAMESPACES);
        self.cluster == *container.cluster()
            && match &self.of {
                Unseen::ContentsOf(container) => container == name,
                Unseen::Group(group) => is_namespace || group.is_empty(),
                Unseen::Namespaced(_) if is_namespace => self.covers(name),
                Unseen::Namespaced(of) | Unseen::ClusterScoped(of) => !is_namespace && of.is(name),
            }
    }

    /// Whether something that goes with this object may be in here.
    pub fn hides_dependents_of(&self, owner: &Target) -> bool {
        self.cluster == *owner.cluster()
            && match (&self.of, owner.namespace()) {
                (Unseen::ContentsOf(_), _) => false,
                (Unseen::Namespaced(_), Some(namespace)) => self.covers(namespace),
                (Unseen::ClusterScoped(of), Some(_)) => {
                    bound_kinds(owner.api_type()).any(|(kind, _)| kind.is(of))
                }
                _ => true,
            }
    }

    /// Whether objects of a kind may be in here, in one namespace or else in any.
    pub fn hides(&self, kind: Kind, cluster: &Cluster, namespace: Option<&str>) -> bool {
        self.cluster == *cluster
            && match &self.of {
                Unseen::Namespaced(of) => kind.is(of) && namespace.is_none_or(|it| self.covers(it)),
                Unseen::ClusterScoped(of) => kind.is(of),
                Unseen::Group(group) => {
                    group.is_empty() || group == ApiType::named(kind.resource).group()
                }
                Unseen::ContentsOf(_) => false,
            }
    }

    fn covers(&self, namespace: &str) -> bool {
        self.namespace.as_deref().map_or(!self.except.contains(namespace), |it| it == namespace)
    }
}

impl Unseen {
    /// `None` if it is no type or group.
    pub fn name(&self) -> Option<String> {
        match self {
            Self::Namespaced(of) | Self::ClusterScoped(of) => Some(of.to_string()),
            Self::Group(group) if group.is_empty() => Some("every type".to_owned()),
            Self::Group(group) => Some(format!("the API group {group}")),
            Self::ContentsOf(_) => None,
        }
    }
}
