//! The host's own reads for the guard: the marks of Namespaces, and whatever a delete could take
//! with it. They count as evidence, and are kept as fresh.

mod lists;
mod one_cluster;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures::future::join_all;
use jiff::Timestamp;

use super::guard::Guard;
use super::whole_types::{Count, Peers};
use crate::model::source::{Cause, ReadError};
use crate::model::{ApiType, Cluster, Object, Step, Target};
use crate::record::CascadeCheck;
use crate::view::{Read, View};
pub use lists::REFUSAL_STANDS;
use lists::{Lists, Refusals, is_extension};
use one_cluster::ClusterCheck;

/// What one run remembers from one cascade check to the next.
#[derive(Default)]
pub struct CascadeChecker {
    refusals: Refusals,
    has_warned: AtomicBool,
}

#[derive(Default)]
pub struct CascadeFindings {
    pub around: Surroundings,
    pub warnings: Vec<String>,
    readings: BTreeMap<Cluster, CascadeReads>,
}

/// What the guard needs to know beyond the targets themselves.
#[derive(Default)]
pub struct Surroundings {
    /// The Namespaces that could be read.
    pub namespaces: HashMap<Cluster, HashMap<Box<str>, Arc<Object>>>,
    pub objects: Vec<Target>,
    /// The Namespaces that some targets are, under another type.
    pub twins: Vec<Target>,
    pub gaps: Vec<Gap>,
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

/// The reads that concern some steps.
#[derive(Default, Clone)]
pub struct CascadeReads {
    pub marks: Vec<Read>,
    pub dependents: Vec<Read>,
    /// A keep mark on a Namespace is unknown, and so is not absent.
    pub failure: Option<ReadError>,
}

impl CascadeChecker {
    pub async fn check(
        &self,
        view: &View,
        guard: &Guard,
        plans: &[Vec<Step>],
        now: Timestamp,
    ) -> CascadeFindings {
        let mut by_cluster: BTreeMap<&Cluster, Vec<_>> = BTreeMap::new();
        let writes =
            plans.iter().flatten().filter(|step| guard.protection.is_some() && !step.only_waits());
        for step in writes.filter(|step| !guard.rules_out(step, now)) {
            for target in step.takes.iter().chain([&step.target]) {
                by_cluster.entry(target.cluster()).or_default().push((step, target));
            }
        }
        let explorers = by_cluster.into_iter().map(|(cluster, starts)| {
            ClusterCheck::new(
                Lists { view, cluster, refusals: &self.refusals },
                guard.cascade_check,
            )
            .explore(starts)
        });
        let mut findings = CascadeFindings::default();
        for found in join_all(explorers).await {
            findings.around.namespaces.insert(found.cluster.clone(), found.namespaces);
            findings.around.objects.extend(found.objects);
            findings.around.twins.extend(found.twins);
            findings.around.gaps.extend(found.gaps);
            findings.warnings.extend(found.warnings);
            findings.readings.insert(found.cluster.clone(), found.reading);
        }
        if guard.cascade_check == CascadeCheck::Warn
            && let Some(warning) = warning_of(&findings.around.gaps)
            && !self.has_warned.swap(true, Ordering::Relaxed)
        {
            findings.warnings.push(warning);
        }
        findings
    }
}

impl CascadeFindings {
    /// Takes in the count of a type's objects, which is evidence like the rest.
    pub fn count(&mut self, Count { of, objects, read }: Count) {
        let reading = self.readings.entry(of.0.clone()).or_default();
        reading.dependents.push(read);
        match objects {
            Ok(objects) => self.around.peers.insert(of, objects),
            Err(error) => reading.failure = Some(error),
        }
    }

    pub fn reading_for(&self, steps: &[Step]) -> CascadeReads {
        let writes = steps.iter().filter(|step| !step.only_waits());
        let targets = writes.flat_map(|step| step.takes.iter().chain([&step.target]));
        let clusters: BTreeSet<_> = targets.map(Target::cluster).collect();
        let mut all = CascadeReads::default();
        for reading in clusters.into_iter().filter_map(|it| self.readings.get(it)).cloned() {
            all.marks.extend(reading.marks);
            all.dependents.extend(reading.dependents);
            all.failure = all.failure.or(reading.failure);
        }
        all
    }
}

impl Gap {
    fn new(cluster: &Cluster, of: Unseen, why: String) -> Self {
        let (namespace, except, is_passing) = Default::default();
        Self { cluster: cluster.clone(), of, namespace, except, why, is_passing }
    }

    fn after(cluster: &Cluster, of: Unseen, error: ReadError) -> Self {
        let is_passing = !matches!(error.cause, Cause::Forbidden | Cause::NotServed);
        Self { is_passing, ..Self::new(cluster, of, error.failure.message) }
    }

    /// Whether the server itself is failing, which is no reason to go on without looking. One
    /// extension can be broken for months, and must not stop every cleanup.
    pub fn is_outage(&self) -> bool {
        self.is_passing
            && !matches!(&self.of, Unseen::Namespaced(of) | Unseen::ClusterScoped(of) if is_extension(of))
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
                    of.is(ApiType::VOLUMES) && owner.api_type().is(ApiType::CLAIMS)
                }
                _ => true,
            }
    }

    fn covers(&self, namespace: &str) -> bool {
        self.namespace.as_deref().map_or(!self.except.contains(namespace), |it| it == namespace)
    }
}

fn warning_of(gaps: &[Gap]) -> Option<String> {
    const NAMED: usize = 3;
    let unseen: BTreeSet<_> =
        gaps.iter().filter(|gap| !gap.is_outage()).map(|gap| &gap.of).collect();
    let names = unseen.into_iter().filter_map(|of| match of {
        Unseen::Namespaced(of) | Unseen::ClusterScoped(of) => Some(of.to_string()),
        Unseen::Group(group) if group.is_empty() => Some("every type".to_owned()),
        Unseen::Group(group) => Some(format!("the API group {group}")),
        Unseen::ContentsOf(_) => None,
    });
    let names: Vec<_> = names.collect();
    let what = match names.len() {
        0 => return None,
        1..=NAMED => names.join(", "),
        count => format!("{count} types, such as {}", names[..NAMED].join(", ")),
    };
    Some(format!(
        "cannot look for dependents among {what}: what a delete takes with it there is not shown, \
         guarded or backed up (`--cascade-check=strict` refuses that, and `off` does not look)"
    ))
}
