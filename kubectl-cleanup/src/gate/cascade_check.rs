//! The host's own reads for the guard: the marks of Namespaces and claims, whatever a delete could
//! take with it, and who needs that. They count as evidence, and are kept as fresh.

mod controllers;
mod lists;
mod one_cluster;
mod wishes;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering};

use futures::future::join_all;
use jiff::Timestamp;

use super::guard::Guard;
use super::surroundings::{Gap, Surroundings, Unseen};
use super::whole_types::Count;
use crate::model::source::ReadError;
use crate::model::{Cluster, Step, Target};
use crate::record::CascadeCheck;
use crate::view::{Read, View};
use lists::{Lists, Refusals};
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
            findings.add(found);
        }
        if matches!(guard.cascade_check, CascadeCheck::Known | CascadeCheck::Warn)
            && let Some(warning) = warning_of(&findings.around.gaps)
            && !self.has_warned.swap(true, Ordering::Relaxed)
        {
            findings.warnings.push(warning);
        }
        findings
    }

    /// Reads all that bears on one delete, whether or not the guard would pass it.
    pub async fn explain(&self, view: &View, step: &Step) -> CascadeFindings {
        let lists = Lists { view, cluster: step.target.cluster(), refusals: &self.refusals };
        let check = ClusterCheck::new(lists, CascadeCheck::Known).with_holders();
        let mut findings = CascadeFindings::default();
        findings.add(check.explore(vec![(step, &step.target)]).await);
        findings
    }
}

impl CascadeFindings {
    fn add(&mut self, found: ClusterCheck) {
        self.around.namespaces.insert(found.cluster.clone(), found.namespaces);
        self.around.objects.extend(found.objects);
        self.around.twins.extend(found.twins);
        self.around.gaps.extend(found.gaps);
        self.around.unread.extend(found.unread);
        self.warnings.extend(found.warnings);
        self.readings.insert(found.cluster.clone(), found.reading);
    }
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

fn warning_of(gaps: &[Gap]) -> Option<String> {
    const NAMED: usize = 3;
    let unseen: BTreeSet<_> =
        gaps.iter().filter(|gap| !gap.is_outage()).map(|gap| &gap.of).collect();
    let names: Vec<_> = unseen.into_iter().filter_map(Unseen::name).collect();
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
