//! What the engine tells the outside, as it goes and at the end.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tokio::time::Instant;

use super::{Level, Remark};
use crate::gate::approval::{Question, Reply};
use crate::gate::guard::Guarded;
use crate::model::Outcome;
use crate::policy::Kept;
use crate::record::{RunRecord, StepRecord};
use crate::support::failure::Failure;

#[async_trait(?Send)]
pub trait Observer {
    fn event(&mut self, event: Event);

    /// Asks whether to go on with the plan that was last shown.
    async fn confirm(&mut self, question: Question) -> Reply;
}

/// For callers that want only the report.
pub struct Unobserved;

#[async_trait(?Send)]
impl Observer for Unobserved {
    fn event(&mut self, _: Event) {}

    async fn confirm(&mut self, _: Question) -> Reply {
        Reply::No
    }
}

pub enum Event {
    /// Steps that are new to the plan and, with a policy's first ones, what it keeps.
    Plan(Vec<Arc<Guarded>>, KeptObjects),
    Finished(StepReport),
    Remark(Remark),
    /// A policy's output for its author.
    Printed(String),
    Evaluated {
        took: Duration,
        succeeded: bool,
    },
    /// The run was interrupted, and waits for its writes in flight.
    Stopping,
    /// Ends each turn of the loop.
    Status(Status),
}

#[derive(Clone, Default)]
pub struct Status {
    pub planned: bool,
    pub stopping: bool,
    pub objects_listed: usize,
    pub steps: usize,
    pub pending: usize,
    pub awaited: usize,
    pub waiting_for: Option<String>,
    /// When the next step will have settled.
    pub settling: Option<Instant>,
    /// A required part cannot be judged at present.
    pub blind: bool,
}

#[derive(Debug, Clone)]
pub struct StepReport {
    pub step: Arc<Guarded>,
    /// The same step, as other policies proposed it.
    pub duplicates: Box<[Arc<Guarded>]>,
    pub outcome: Outcome,
    pub detail: Option<Box<Failure>>,
    /// What holds a terminating object.
    pub finalizers: Box<[String]>,
    /// It was not approved.
    pub is_withheld: bool,
    /// It has not reached its goal, but has taken its target's finalizers off.
    pub finalizers_cleared: bool,
}

/// The objects that stay, by who said so.
#[derive(Debug, Clone, Default)]
pub struct KeptObjects {
    pub protected: Vec<Kept>,
    pub filtered: Vec<Kept>,
    pub by_policy: Vec<Kept>,
    /// Kept by a policy whose purpose is to point objects out. These are always shown.
    pub findings: Vec<Kept>,
}

#[derive(Debug, Default)]
pub struct Report {
    /// Each policy that started, on each cluster.
    pub members: Vec<RunRecord>,
    pub steps: Vec<StepReport>,
    pub held: KeptObjects,
    pub remarks: Vec<Remark>,
    /// How many objects each list gave at first.
    pub looked_at: BTreeMap<String, usize>,
    pub unapproved: bool,
    pub interrupted: Option<u8>,
}

impl Report {
    pub fn remarks_of(&self, level: Level) -> impl Iterator<Item = &Remark> {
        self.remarks.iter().filter(move |remark| remark.level == level)
    }

    pub fn errors(&self) -> impl Iterator<Item = &Remark> {
        self.remarks_of(Level::Error)
    }

    pub fn exit_code(&self) -> u8 {
        let failed = self.errors().next().is_some()
            || self.steps.iter().any(|it| it.outcome == Outcome::Failed);
        match self.interrupted {
            Some(code) => code,
            None if failed => 1,
            None if self.unapproved => 3,
            None => 0,
        }
    }

    /// Adds the report of another cluster.
    pub fn and(mut self, other: Self) -> Self {
        self.members.extend(other.members);
        self.steps.extend(other.steps);
        self.held.append(other.held);
        self.remarks.extend(other.remarks);
        for (list, count) in other.looked_at {
            *self.looked_at.entry(list).or_default() += count;
        }
        self.unapproved |= other.unapproved;
        self.interrupted = self.interrupted.or(other.interrupted);
        self
    }
}

impl KeptObjects {
    pub fn append(&mut self, other: Self) {
        self.protected.extend(other.protected);
        self.filtered.extend(other.filtered);
        self.by_policy.extend(other.by_policy);
        self.findings.extend(other.findings);
    }

    pub fn matching(&self, is_wanted: impl Fn(&Kept) -> bool) -> Self {
        let [protected, filtered, by_policy, findings] =
            [&self.protected, &self.filtered, &self.by_policy, &self.findings]
                .map(|all| all.iter().filter(|kept| is_wanted(kept)).cloned().collect());
        Self { protected, filtered, by_policy, findings }
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Kept> {
        self.protected.iter().chain(&self.filtered).chain(&self.by_policy).chain(&self.findings)
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Kept> {
        self.protected
            .iter_mut()
            .chain(&mut self.filtered)
            .chain(&mut self.by_policy)
            .chain(&mut self.findings)
    }

    /// Why each object stays, by UID.
    pub fn reasons(&self) -> HashMap<&str, &str> {
        let known = self.iter().rev().filter(|kept| !kept.target.object.uid.is_empty());
        known.map(|kept| (&*kept.target.object.uid, &*kept.reason)).collect()
    }
}

impl StepReport {
    /// With the names of what goes with it.
    pub fn full_record(&self) -> StepRecord {
        StepRecord { takes: self.step.taken(), ..self.record() }
    }
    pub fn record(&self) -> StepRecord {
        StepRecord {
            detail: self.detail.as_ref().map(|detail| detail.message.clone()),
            finalizers: self.finalizers.to_vec(),
            finalizers_cleared: self.finalizers_cleared,
            ..self.step.record(self.outcome)
        }
    }
}
