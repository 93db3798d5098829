//! What the engine tells the outside, as it goes and at the end.

use std::collections::{BTreeMap, HashMap};
use std::num::NonZero;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use lru::LruCache;
use serde::Serialize;
use tokio::time::Instant;

use super::{Interruption, Mode};
use crate::gate::approval::{Question, Reply};
use crate::gate::guard::Guarded;
use crate::model::Outcome;
use crate::policy::Kept;
use crate::record::{RunRecord, StepRecord};
use crate::support::failure::Failure;

/// How many distinct notes and warnings are remembered, so as not to repeat them.
const REMEMBERED_REMARKS: NonZero<usize> = NonZero::new(20_000).unwrap();

#[async_trait(?Send)]
pub trait Observer {
    fn event(&mut self, event: Event<'_>);

    /// Asks whether to go on with the plan that was last shown.
    async fn confirm(&mut self, question: Question<'_>) -> Reply;
}

pub enum Event<'a> {
    /// Steps that are new to the plan and, with the first ones, what is held back.
    Plan {
        steps: &'a [Arc<Guarded>],
        held: &'a KeptObjects,
    },
    Finished(&'a StepReport),
    Remark(&'a Remark),
    /// A policy's output for its author.
    Printed(&'a str),
    Evaluated {
        took: Duration,
        succeeded: bool,
    },
    /// The run was interrupted, and waits for its writes in flight.
    Stopping,
    /// Ends each turn of the loop.
    Status(&'a Status<'a>),
}

pub struct Status<'a> {
    pub planned: bool,
    pub stopping: bool,
    pub objects_listed: usize,
    pub steps: usize,
    pub pending: usize,
    pub awaited: usize,
    pub waiting_for: Option<&'a str>,
    /// When the next step will have settled.
    pub settling: Option<Instant>,
    /// A required part cannot be judged at present.
    pub blind: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Remark {
    Note(String),
    Warning(String),
    Error(Problem),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize)]
pub struct Problem {
    #[serde(flatten)]
    pub failure: Failure,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub part: Option<String>,
}

#[derive(Debug, Clone)]
pub struct StepReport {
    pub step: Arc<Guarded>,
    pub outcome: Outcome,
    pub detail: Option<Box<Failure>>,
    /// What holds a terminating object.
    pub finalizers: Box<[String]>,
}

/// The objects that stay, by who said so.
#[derive(Debug, Clone, Default)]
pub struct KeptObjects {
    pub protected: Vec<Kept>,
    pub filtered: Vec<Kept>,
    pub by_policy: Vec<Kept>,
}

#[derive(Debug, Default)]
pub struct Report {
    pub steps: Vec<StepReport>,
    pub held: KeptObjects,
    pub remarks: Vec<Remark>,
    /// How many objects each list gave at first.
    pub looked_at: BTreeMap<String, usize>,
    pub unapproved: bool,
    pub interrupted: Option<u8>,
    /// For a group, the runs that started.
    pub members: Option<Vec<RunRecord>>,
}

/// The engine's line to its user: what it says, and whether it was told to stop.
pub(super) struct Reporter<'a> {
    pub observer: &'a mut dyn Observer,
    pub interruption: Interruption,
    pub report: Report,
    said: LruCache<Remark, ()>,
    mode: Mode,
    /// No new work starts.
    stopped: bool,
}

impl<'a> Reporter<'a> {
    pub fn new(observer: &'a mut dyn Observer, interruption: Interruption, mode: Mode) -> Self {
        let (report, said) = (Report::default(), LruCache::new(REMEMBERED_REMARKS));
        Self { observer, interruption, report, said, mode, stopped: false }
    }

    pub fn event(&mut self, event: Event<'_>) {
        self.observer.event(event);
    }

    /// Tells the user something, unless it has been said.
    pub fn remark(&mut self, remark: Remark) {
        if self.said.put(remark.clone(), ()).is_none() {
            self.event(Event::Remark(&remark));
            self.report.remarks.extend(self.mode.remembers().then_some(remark));
        }
    }

    pub fn stop(&mut self) {
        self.stopped = true;
    }

    /// Reports an error that ends a run, unless it is one that never gives up.
    pub fn give_up(&mut self, failure: Failure) {
        self.remark(Remark::error(failure));
        self.stopped |= self.mode.gives_up();
    }

    pub fn has_stopped(&self) -> bool {
        self.stopped
    }

    /// Also takes notice of an interruption.
    pub fn is_stopping(&mut self, has_writes_in_flight: bool) -> bool {
        let before = std::mem::replace(&mut self.report.interrupted, *self.interruption.borrow());
        if self.report.interrupted.is_some() && before.is_none() && has_writes_in_flight {
            self.event(Event::Stopping);
        }
        self.stopped |= self.report.interrupted.is_some();
        self.stopped
    }
}

impl Report {
    pub fn errors(&self) -> impl Iterator<Item = &Problem> {
        self.remarks.iter().filter_map(|remark| match remark {
            Remark::Error(problem) => Some(problem),
            _ => None,
        })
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
}

impl KeptObjects {
    pub fn append(&mut self, other: Self) {
        self.protected.extend(other.protected);
        self.filtered.extend(other.filtered);
        self.by_policy.extend(other.by_policy);
    }

    /// Why each object stays, by UID.
    pub fn reasons(&self) -> HashMap<&str, &str> {
        let all = self.by_policy.iter().chain(&self.filtered).chain(&self.protected);
        all.filter(|kept| !kept.target.object.uid.is_empty())
            .map(|kept| (&*kept.target.object.uid, &*kept.reason))
            .collect()
    }
}

impl Remark {
    pub fn error(failure: Failure) -> Self {
        Self::Error(Problem { failure, part: None })
    }
}

impl StepReport {
    pub(super) const WITHHELD: &str = "it was not approved";

    pub fn new(step: &Arc<Guarded>, outcome: Outcome, detail: Option<Failure>) -> Self {
        Self {
            step: step.clone(),
            outcome,
            detail: detail.map(Box::new),
            finalizers: Box::default(),
        }
    }

    pub fn is_withheld(&self) -> bool {
        self.detail.as_ref().is_some_and(|detail| detail.message == Self::WITHHELD)
    }

    pub fn record(&self) -> StepRecord {
        StepRecord {
            detail: self.detail.as_ref().map(|detail| detail.message.clone()),
            finalizers: self.finalizers.to_vec(),
            ..self.step.record(self.outcome)
        }
    }
}
