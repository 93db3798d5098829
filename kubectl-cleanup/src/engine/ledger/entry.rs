//! What the ledger knows of one step.

use std::sync::Arc;

use tokio::time::Instant;

use crate::engine::StepReport;
use crate::engine::parts::PartId;
use crate::gate::backup::Receipt;
use crate::gate::guard::Guarded;
use crate::model::{Outcome, StepId, Tick};
use crate::support::failure::Failure;
use crate::view::Collection;

pub struct Entry {
    /// As last judged.
    pub step: Arc<Guarded>,
    /// The part whose judgement it is sent on.
    pub part: PartId,
    /// The parts of other policies that propose it too, one of which takes it over if need be.
    pub duplicates: Vec<(PartId, Arc<Guarded>)>,
    pub state: State,
    /// The beginning of the latest evaluation that proposed it.
    pub proposed_in: Tick,
    /// Since when it has been proposed without a break.
    pub qualified_since: Instant,
    /// The user has seen it, and it has the approval that it needs.
    pub admitted: bool,
    pub receipt: Option<Receipt>,
    /// Its backup is under way, and no outcome has been journalled since that began.
    pub awaits_receipt: bool,
    /// Earlier steps that are no longer proposed, but were not done when that happened.
    pub still_after: Vec<StepId>,
    /// It has waited for other objects to go first.
    pub was_delayed: bool,
    pub setbacks: Setbacks,
    /// The version of the target that evidence may be fetched for without a pause.
    pub steady_version: Tick,
    /// Failures in a row, in a run that tries a failed step again.
    pub failures: u32,
    /// It waits for an evaluation that begins after this.
    pub distrusted_at: Tick,
    /// An attempt may have taken effect without our hearing of it.
    pub unanswered: bool,
    pub finalizers_cleared: bool,
}

/// What has gone wrong since the step last failed.
#[derive(Default)]
pub struct Setbacks {
    pub conflicts: u8,
    /// Attempts that were throttled or went unanswered.
    pub retries: u8,
    pub backups: u32,
    /// New versions of the target that were newer than the evidence.
    pub outruns: u8,
    /// Evidence has been fetched for the latest of those, and no write has been tried with it.
    pub is_chased: bool,
    pub not_before: Option<Instant>,
}

pub enum State {
    Pending,
    /// Proposed, and not approved.
    Withheld,
    /// Its policy was stopped before it was sent.
    Abandoned,
    Sending,
    Leaving(AwaitedDeletion),
    Done,
    Skipped(Box<Failure>),
    Failed(Box<Failure>),
}

/// An object that was deleted or is awaited, until a list shows it gone.
pub struct AwaitedDeletion {
    pub list: Arc<Collection>,
    pub doubt: Option<Box<UnansweredDelete>>,
}

/// A delete got no answer, and was then withdrawn. It may not be leaving at all.
pub struct UnansweredDelete {
    /// A list that began after this can tell.
    pub since: Tick,
    pub withdrawn_because: String,
}

impl Entry {
    pub(super) fn new(step: Arc<Guarded>, part: PartId, proposed_in: Tick) -> Self {
        Self {
            steady_version: step.target.object.seen,
            step,
            part,
            duplicates: Vec::new(),
            state: State::Pending,
            proposed_in,
            qualified_since: Instant::now(),
            admitted: false,
            receipt: None,
            awaits_receipt: false,
            still_after: Vec::new(),
            was_delayed: false,
            setbacks: Setbacks::default(),
            failures: 0,
            distrusted_at: Tick::default(),
            unanswered: false,
            finalizers_cleared: false,
        }
    }

    pub fn is_pending(&self) -> bool {
        matches!(self.state, State::Pending)
    }

    pub fn is_finished(&self) -> bool {
        matches!(self.state, State::Done | State::Skipped(_) | State::Failed(_))
    }

    /// Whether it will not be carried out, as things stand.
    pub fn is_given_up(&self) -> bool {
        use State::*;
        matches!(self.state, Withheld | Abandoned | Skipped(_) | Failed(_))
    }

    /// The step as each part has proposed it.
    pub fn proposals(&self) -> impl Iterator<Item = (PartId, &Arc<Guarded>)> {
        let duplicates = self.duplicates.iter().map(|(part, step)| (*part, step));
        std::iter::once((self.part, &self.step)).chain(duplicates)
    }

    pub fn is_of(&self, policy: usize) -> bool {
        self.proposals().any(|(part, _)| part.policy == policy)
    }

    pub fn report(&self, outcome: Outcome, detail: Option<Failure>) -> StepReport {
        StepReport {
            step: self.step.clone(),
            duplicates: self.duplicates.iter().map(|(_, step)| step.clone()).collect(),
            outcome,
            detail: detail.map(Box::new),
            finalizers: Box::default(),
            is_withheld: matches!(self.state, State::Withheld),
            finalizers_cleared: self.finalizers_cleared && !outcome.is_carried_out(),
        }
    }

    pub fn awaits_judgement(&self) -> bool {
        self.proposed_in < self.distrusted_at
    }

    pub fn earlier_steps(&self) -> impl Iterator<Item = &StepId> {
        self.step.after.iter().chain(&self.still_after)
    }

    pub fn outcome(&self) -> Outcome {
        match self.state {
            State::Pending if self.failures > 0 => Outcome::Failed,
            State::Pending | State::Withheld | State::Abandoned | State::Sending => {
                Outcome::Planned
            }
            State::Leaving(_) if self.step.is_delete() => Outcome::Terminating,
            State::Leaving(_) => Outcome::Planned,
            State::Done => Outcome::Done,
            State::Skipped(_) => Outcome::Skipped,
            State::Failed(_) => Outcome::Failed,
        }
    }
}
