//! Shows the steps that are new, and gets them approved.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::ledger::{Entry, Seq};
use super::parts::PartId;
use super::{Engine, Event, KeptObjects};
use crate::gate::approval::{Consent, Decision, Question, Reply};
use crate::gate::guard::Guarded;

impl Engine<'_> {
    /// A plan is whole, and its limit can be checked, only once every part has answered. Under
    /// `--watch`, no policy waits for another.
    pub(super) fn has_plan_to_review(&self) -> bool {
        let has_more = self.ledger.has_unreviewed();
        match self.mode.ends() {
            true => has_more && self.parts.all_answered(),
            false => (has_more && self.ledger.is_planned()) || !self.newly_planned().is_empty(),
        }
    }

    /// The policies whose first plans are whole, and have not been shown.
    fn newly_planned(&self) -> Vec<usize> {
        let is_whole = |policy| self.parts.of(policy).all(|(_, part)| part.judged().is_some());
        (0..self.policies.len())
            .filter(|at| !self.policies[*at].is_shown && is_whole(*at))
            .collect()
    }

    pub(super) async fn review(&mut self) {
        let is_first = !self.ledger.is_planned();
        let new = self.ledger.take_unreviewed();
        self.show(&new);
        if self.should_stop() {
            return;
        }
        self.refuse_policies(&new);
        if self.reporter.has_stopped() {
            return;
        }
        let steps: Vec<_> = self.proposals(&new).map(|(_, step)| step.clone()).collect();

        let (observer, mut interruption) =
            (&mut *self.reporter.observer, self.reporter.interruption.clone());
        let mut asked = false;
        let ask = async |question: Question| {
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
                self.try_containers_first(&new).await;
                if asked {
                    self.catch_up();
                }
                new.into_iter().for_each(|seq| self.admit(seq));
                self.ledger.withhold_all_ties();
            }
        }
    }

    fn show(&mut self, new: &[Seq]) {
        let policies = self.newly_planned();
        policies.iter().for_each(|at| self.policies[*at].is_shown = true);
        if self.policies.iter().all(|policy| policy.is_shown) {
            self.view.share_whole_lists(None);
        }
        let steps = new.iter().map(|seq| self.ledger[*seq].step.clone()).collect();
        let kept =
            if policies.is_empty() { KeptObjects::default() } else { self.kept_by(policies) };
        self.reporter.event(Event::Plan(steps, kept));
    }

    /// The pending steps among these, once for each policy that proposes them.
    fn proposals(&self, new: &[Seq]) -> impl Iterator<Item = (PartId, &Arc<Guarded>)> {
        let entries = new.iter().map(|seq| &self.ledger[*seq]);
        entries.filter(|entry| entry.is_pending()).flat_map(Entry::proposals)
    }

    /// Stops each policy whose new steps could not be approved, as when they pass its limit.
    fn refuse_policies(&mut self, new: &[Seq]) {
        let mut by_policy = BTreeMap::<_, Vec<_>>::new();
        for (part, step) in self.proposals(new) {
            by_policy.entry(part.policy).or_default().push(step.clone());
        }
        for (policy, steps) in by_policy {
            if let Some(why) = self.write_path.approvals.refusal(&steps) {
                self.stop_policy(policy, why);
            }
        }
        // What has passed to another policy is among these steps already.
        self.ledger.take_unreviewed();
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
}
