//! Shows the steps that are new, and gets them approved.

use futures::StreamExt;

use super::ledger::Seq;
use super::{Engine, Event, KeptObjects, Remark};
use crate::gate::approval::{Consent, Decision, Question, Reply};
use crate::gate::order::{Order, Readiness, Setback, Sink, WriteError};

impl Engine<'_> {
    /// A plan is whole, and its limit can be checked, only once every part has answered.
    pub(super) fn has_plan_to_review(&self) -> bool {
        let is_whole = self.parts.all_answered() || (self.ledger.is_planned() && !self.mode.ends());
        is_whole && self.ledger.has_unreviewed()
    }

    pub(super) async fn review(&mut self) {
        let is_first = !self.ledger.is_planned();
        let new = self.ledger.take_unreviewed();
        let steps: Vec<_> = new.iter().map(|seq| self.ledger[*seq].step.clone()).collect();
        let held = if is_first { self.parts.held() } else { KeptObjects::default() };
        self.reporter.event(Event::Plan { steps: &steps, held: &held });
        drop(held);
        if self.should_stop() {
            return;
        }
        if let Some(warning) = self.write_path.approvals.warning_for(&steps) {
            self.reporter.remark(Remark::Warning(warning));
        }

        let (observer, mut interruption) =
            (&mut *self.reporter.observer, self.reporter.interruption.clone());
        let mut asked = false;
        let ask = async |question: Question<'_>| {
            asked = true;
            tokio::select! {
                biased;
                reply = observer.confirm(question) => reply,
                Ok(_) = interruption.wait_for(Option::is_some) => Reply::No,
            }
        };
        match (
            self.write_path.approvals.decide(&steps, ask).await,
            self.write_path.approvals.consent(),
        ) {
            (Decision::Refused(failure), _) => {
                self.reporter.remark(Remark::error(failure));
                self.reporter.stop();
            }
            (_, Consent::DryRun) => self.drop_ineligible(&new),
            (_, Consent::ServerDryRun) => {
                self.drop_ineligible(&new);
                self.try_on_server(&new).await;
            }
            (Decision::NotApproved, _) if is_first => {
                self.reporter.report.unapproved = true;
                self.reporter.stop();
            }
            (Decision::Approved | Decision::NotApproved, _) => {
                if asked {
                    self.catch_up();
                }
                new.into_iter().for_each(|seq| self.admit(seq));
                self.ledger.withhold_all_ties();
            }
        }
    }

    fn admit(&mut self, seq: Seq) {
        let Some(pending) = self.ledger.pending(seq) else { return };
        let step = &pending.step;
        if step.only_waits() && step.after.is_empty() {
            self.await_gone(seq, None);
        } else if step.only_waits() || self.write_path.approvals.release(step).is_some() {
            pending.admit();
        } else {
            self.reporter.report.unapproved |= !self.write_path.approvals.was_struck(step);
            pending.withhold();
        }
    }

    /// So that the dry run of a saved plan is no wider a plan than that one.
    fn drop_ineligible(&mut self, new: &[Seq]) {
        for seq in new {
            match self.ledger.pending(*seq) {
                Some(it) if !self.write_path.approvals.is_eligible(&it.step) => {
                    it.skip("it is not in the saved plan")
                }
                _ => {}
            }
        }
    }

    /// `--dry-run=server`: one pass, without the steps whose turn would depend on others.
    async fn try_on_server(&mut self, new: &[Seq]) {
        let Some(sink) = self.write_path.sink.clone() else { return };
        let independent =
            new.iter().map(|seq| &self.ledger[*seq].step).filter(|it| it.after.is_empty());
        let approved = independent.filter_map(|step| self.write_path.approvals.release(step));
        let saved = self.write_path.backup.save(approved.collect()).concat().await;
        let orders = saved.into_iter().filter_map(|(step, receipt)| {
            Some((self.ledger.seq_of(&step.step().id)?, Order::new(step, &receipt.ok()?)?))
        });
        let (concurrency, rate) = self.write_path.throttle.limits();
        let mut interruption = self.reporter.interruption.clone();
        let answers = futures::stream::iter(orders)
            .take_until(async move { drop(interruption.wait_for(Option::is_some).await) })
            .map(async |(seq, order)| {
                rate.take().await;
                Some((seq, refusal_of(&*sink, &order).await?))
            })
            .buffer_unordered(concurrency);
        for (seq, error) in answers.collect::<Vec<_>>().await.into_iter().flatten() {
            match (self.ledger.pending(seq), error.setback) {
                (Some(step), Setback::Conflict) => step.skip("it has changed since it was judged"),
                (Some(step), _) => step.fail(error.failure),
                (None, _) => {}
            }
        }
    }
}

/// A server_dry_run changes nothing, so it may wait for its wire.
async fn refusal_of(sink: &dyn Sink, order: &Order) -> Option<WriteError> {
    loop {
        match sink.wire(order.step().target.cluster()) {
            Readiness::Later(ready) => ready.await,
            Readiness::Now(wire) => match wire.write(order).await {
                Err(error) if error.setback == Setback::Unsent => {}
                answer => return answer.err(),
            },
        }
    }
}
