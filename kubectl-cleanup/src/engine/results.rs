//! What becomes of a step after its backup and after its write, and who is told.

use tokio::time::Instant;

use super::ledger::{Announcement, InFlight, News, Pending};
use super::parts::Parts;
use super::{Engine, Event, Level, Remark};
use crate::gate::backup::{Batch, Batches, SaveError};
use crate::gate::guard::Guarded;
use crate::gate::order::{Setback, WriteError, Written};
use crate::model::{Action, Outcome, Verb};
use crate::record::journal::Ending;
use crate::support::failure::Failure;

impl Engine<'_> {
    pub(super) fn saved(&mut self, batch: Option<(Batch, Batches)>) {
        self.ledger.sort_all_soon();
        let Some((batch, rest)) = batch else { return };
        self.tasks.save(rest);
        for (approved, result) in batch {
            let error = result.as_ref().err().cloned();
            let Some(pending) = self.ledger.saved(&approved.step().id, result.ok()) else {
                continue;
            };
            match error {
                None => pending.backed_up(),
                Some(SaveError::Changed) => conflict(
                    &self.parts,
                    pending,
                    Failure::new("it changed before it could be backed up"),
                ),
                // Such a plan would have been refused whole, had this been known sooner.
                Some(SaveError::Sensitive(failure)) if self.mode.gives_up() => {
                    let policy = pending.part.policy;
                    if !self.policies[policy].is_stopped {
                        self.stop_policy(policy, failure);
                    }
                }
                Some(SaveError::Sensitive(failure) | SaveError::Failed(failure)) => {
                    pending.fail(failure)
                }
            }
        }
    }

    pub(super) fn written(&mut self, flight: InFlight, result: Result<Written, WriteError>) {
        let throttled = match &result {
            Err(WriteError { setback: Setback::Throttled(retry_after), .. }) => Some(*retry_after),
            _ => None,
        };
        if !self.write_path.throttle.release(throttled) && self.mode.gives_up() {
            let why = "the server keeps answering that it is too busy (429 Too Many Requests)";
            let hint = "try again later, or with a lower `--concurrency`";
            self.reporter.remark(Remark::error(Failure::new(why).hint(hint)));
            self.reporter.stop();
        }
        let seq = flight.seq();
        let was_unanswered = self.ledger[seq].unanswered;
        let pending = self.ledger.land(flight, result.as_ref().err());
        let verb = pending.step.action.verb();
        let may_have_written = verb != Verb::Delete && (result.is_ok() || pending.unanswered);
        if let Some(part) = self.parts.get_mut(pending.part).filter(|_| may_have_written) {
            part.wrote();
        }

        match result {
            Ok(Written::Gone) if verb == Verb::Delete => pending.done(None),
            Ok(Written::Gone) => {
                conflict(&self.parts, pending, Failure::new("it no longer exists"))
            }
            Ok(Written::Accepted) => self.await_gone(seq, None),
            Ok(Written::Stored { version }) => pending.done(Some(version)),
            Err(WriteError { setback, failure, .. }) => match setback {
                // The name was taken by the attempt whose answer was lost.
                Setback::Conflict if verb == Verb::Create && was_unanswered => pending.done(None),
                Setback::Conflict => conflict(&self.parts, pending, failure),
                Setback::Unsent => pending.check_again(),
                Setback::Throttled(Some(_)) => pending.retry_as_invited(failure),
                Setback::Throttled(None) | Setback::NotYet | Setback::Unanswered => {
                    pending.retry(failure)
                }
                Setback::Refused => pending.fail(failure),
            },
        }
        if !self.ledger.is_proposed(seq) {
            self.withdraw(seq, None);
        }
    }

    /// Passes on what the ledger's transitions mean to the user, the journal and the parts.
    pub(super) fn relay_news(&mut self) {
        let (now, mut outcomes) = (Instant::now(), Vec::new());
        let all = self.ledger.take_news();
        if !all.is_empty() {
            self.ledger.sort_blocked_soon();
        }
        for news in all {
            match news {
                News::Progress(id) => self.parts.tell_of_progress(id),
                News::Unsettled(id) => {
                    self.parts.get_mut(id).into_iter().for_each(|it| it.evaluate_by(now))
                }
                News::Outcome(outcome) => outcomes.push(outcome),
            }
        }
        let reports = outcomes.iter().map(|it| &it.report);
        reports.filter(|it| it.outcome == Outcome::Done).for_each(|it| self.remark_on(&it.step));
        self.announce(outcomes);
    }

    fn remark_on(&mut self, done: &Guarded) {
        if self.mode.minds_recreation()
            && let Some(warning) = self.write_path.throttle.recreation.record(done)
        {
            self.reporter.remark(Remark::warning(warning).by(done.member()));
        }
        let Action::Recreate(restoration) = &done.action else { return };
        for (message, was_chosen) in restoration.concessions() {
            let level = if was_chosen { Level::Error } else { Level::Note };
            self.reporter.remark(Remark::of_policy(level, &message));
        }
    }

    pub(super) fn announce(&mut self, outcomes: Vec<Announcement>) {
        if outcomes.is_empty() {
            return;
        }
        let endings = outcomes.iter().map(|it| Ending {
            step: it.report.record(),
            resource_version: it.version.clone(),
            uncertain: it.uncertain,
        });
        if let Err(failure) = self.write_path.backup.record(endings) {
            self.reporter.remark(Remark::warning(failure));
        }
        outcomes.into_iter().for_each(|it| self.reporter.event(Event::Finished(it.report)));
    }
}

pub(super) fn conflict(parts: &Parts, pending: Pending, why: Failure) {
    parts.get(pending.part).inspect(|part| part.look_again_at(&pending.step.target));
    pending.conflict(why);
}
