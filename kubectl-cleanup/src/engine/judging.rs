//! Starts evaluations, and takes their results in: new steps, confirmed ones, and those that no
//! longer hold.

use std::collections::HashSet;
use std::convert::identity;
use std::mem::take;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

use super::evaluation::{Evaluation, Judgement, PartInput, Unguarded};
use super::ledger::Seq;
use super::parts::{Conclusion, Judged, MAX_PARTS, PartId};
use super::{Engine, Event, Finished, KeptObjects, Level, Remark, guarding};
use crate::gate::guard::Guarded;
use crate::model::Tick;
use crate::policy::{PolicyOutput, Split};
use crate::support::duration;
use crate::support::failure::Failure;
use crate::support::timing::Timing;

/// A policy that asks to be woken in the past is not woken more often than this.
const OVERDUE_WAKE: Duration = Duration::from_secs(1);

impl Engine<'_> {
    pub(super) fn start_evaluations(&mut self) {
        // In a Namespace that keeps filling, each evaluation would outdate the backup again. No
        // step is sent on a judgement that this pause has made too old.
        let follows = self.follows() && !self.tasks.is_catching_up;
        let (due, next) = self.parts.take_due(&self.ledger, follows);
        next.into_iter().for_each(|time| self.timers.wake_by(time));
        for id in due {
            let evaluation = self.evaluate(id);
            self.tasks.spawn(async move { Finished::Evaluation(id, Box::new(evaluation.await)) });
        }
        // The cascade check comes last, so that it fetches no list that a policy reads too.
        let mut proposed = (0..self.policies.len()).map(|policy| self.parts.have_proposed(policy));
        let is_time =
            if self.mode.ends() { proposed.all(identity) } else { proposed.any(identity) };
        if self.ledger.is_planned() || is_time {
            self.tasks.guard(|unguarded| {
                let parts: Vec<_> = unguarded.iter().map(|(id, _)| *id).collect();
                guarding::guard(self.view.clone(), unguarded, self.ledger.doomed_elsewhere(&parts))
            });
        }
    }

    pub(super) fn evaluate(&self, id: PartId) -> impl Future<Output = Unguarded> + use<> {
        let (policy, view) = (self.policies[id.policy].policy.clone(), self.view.clone());
        let part = PartInput {
            name: self.parts[id].name.clone(),
            outcomes: self.ledger.outcomes(),
            has_planned: self.ledger[id].has_steps(),
        };
        async move { policy.evaluate(&view, part).await }
    }

    pub(super) fn evaluated(&mut self, id: PartId, unguarded: Unguarded) {
        match (unguarded.unless_it_has_steps(), self.parts.get_mut(id)) {
            (Ok(evaluation), _) => self.absorb(id, evaluation),
            (Err(unguarded), Some(part)) => {
                part.await_guard();
                self.tasks.unguarded.push((id, *unguarded));
            }
            (Err(_), None) => {}
        }
    }

    pub(super) fn absorb(&mut self, id: PartId, evaluation: Evaluation) {
        let Evaluation { began, took, cost, evidence, printed, mut result } = evaluation;
        printed.into_iter().for_each(|line| self.reporter.event(Event::Printed(line)));
        self.reporter.event(Event::Evaluated { took, succeeded: result.is_ok() });
        let still_needed = self.parts.needed(&self.ledger).contains(&id);
        let Some(part) = self.parts.get_mut(id) else { return };
        part.end_evaluation();
        let policy = &self.policies[id.policy];
        if !still_needed || policy.is_stopped || self.reporter.has_stopped() {
            return;
        }

        let (conclusion, held) = match &mut result {
            Ok(Judgement { waits_for, verdict, said, guard, .. }) => {
                self.unstable.hold_back(verdict, self.view.source().now());
                let (protected, filtered) =
                    (take(&mut verdict.protected), take(&mut verdict.filtered));
                said.kept.retain(|kept| guard.filters.shows(&kept.target));
                let mut held = KeptObjects { protected, filtered, ..KeptObjects::default() };
                match guard.filters.narrow_findings {
                    true => held.findings = take(&mut said.kept),
                    false => held.by_policy = take(&mut said.kept),
                }
                held.iter_mut().for_each(|kept| kept.member = Some(policy.policy.member.clone()));
                (waits_for.clone().map_or(Conclusion::Done, Conclusion::Waiting), held)
            }
            Err(error) => (Conclusion::Failed(error.clone()), KeptObjects::default()),
        };
        let took = part.judged().map_or(Timing::of(cost), |before| before.took).then(took);
        let judged =
            Judged { conclusion, held, evidence, began, ended: Instant::now(), took, cost };
        // The old lists are let go only at the end, once withdrawn steps have been looked up there.
        let before = part.replace(judged);
        let before = before.as_ref().map(|before| &before.conclusion);
        match result {
            Ok(judgement) => self.take_judgement(id, began, judgement, before),
            Err(error) => self.take_failure(id, began, &error, before),
        }
        self.parts.below(id, &[]).into_iter().chain([id]).for_each(|it| self.ledger.unready(it));
    }

    fn take_judgement(
        &mut self,
        id: PartId,
        began: Tick,
        Judgement { waits_for, verdict, mut said, .. }: Judgement,
        before: Option<&Conclusion>,
    ) {
        said.problems.extend(verdict.problems);
        self.pass_on(id, &mut said, before.is_none());
        self.take_splits(id, &said.splits);
        self.wake_at(id, said.wake_at.into_iter().chain(verdict.wake_at).min());
        // Only a part that waits asks what has become of its steps.
        let held_steps = if waits_for.is_some() { verdict.held_steps } else { Vec::new() };
        if self.ledger.hold_back(id, held_steps) {
            self.parts[id].evaluate_by(Instant::now());
        }

        // A part that is closed, or waits its turn, cannot add a step. So what is now tied to a new
        // one cannot go either.
        let is_waiting = self.policies[id.policy].is_waiting;
        let is_closed = self.parts[id].is_closed() || (is_waiting && before.is_some());
        let is_new = |step: &&Arc<Guarded>| is_closed && self.ledger.seq_of(&step.id).is_none();
        let new = verdict.passed.iter().filter(is_new).filter(|it| !it.is_early());
        let unplanned: HashSet<_> = new.map(|it| it.group()).collect();
        let mut steps = verdict.passed;
        steps.retain(|step| !unplanned.contains(&step.group()) && !is_new(&step));
        let unproposed = self.ledger.judge(id, began, steps);
        self.retire(id, unproposed, None);

        let part = &mut self.parts[id];
        let may_have_missed_a_write =
            before.is_some() && (self.ledger[id].sending > 0 || !part.has_seen_its_writes());
        if self.mode.ends() && waits_for.is_none() && !may_have_missed_a_write && !is_waiting {
            part.close();
        }
        if matches!(before, Some(Conclusion::Failed(_))) && !part.optional && !self.parts.is_blind()
        {
            let note = Remark::note("everything can be judged again").by(self.member(id.policy));
            self.reporter.event(Event::Remark(note));
        }
    }

    fn wake_at(&mut self, id: PartId, time: Option<Timestamp>) {
        if let Some(time) = time.filter(|_| !self.mode.ends()) {
            let delay = duration::between(self.view.source().now(), time).min(duration::LONGEST);
            let delay = if delay.is_zero() { OVERDUE_WAKE } else { delay };
            self.parts[id].evaluate_by(Instant::now() + delay);
        }
    }

    fn pass_on(&mut self, id: PartId, said: &mut PolicyOutput, is_first: bool) {
        // What a closed part notes would be about a plan that is already under way.
        let notes = if self.parts[id].is_closed() { &[] } else { &said.notes[..] };
        let lines = [
            (Level::Note, notes),
            (Level::Warning, &said.warnings),
            (Level::Error, &said.problems),
        ];
        for (level, texts) in lines {
            for text in texts {
                let part = self.parts[id].name.clone().filter(|_| level == Level::Error);
                self.remark(id.policy, Remark { part, ..Remark::of_policy(level, text) });
            }
        }
        if is_first && !self.ledger.is_planned() {
            for (_, (list, count)) in said.looked_at.drain() {
                let most = self.reporter.report.looked_at.entry(list).or_default();
                *most = count.max(*most);
            }
        }
    }

    fn take_splits(&mut self, id: PartId, splits: &[Split]) {
        self.remove_parts_below(id, splits, "its part of the policy no longer applies");
        if !self.parts[id].is_closed() && !self.parts.add(id, splits) {
            let why = Failure::new(format!("the policy splits into more than {MAX_PARTS} parts"));
            match self.mode.gives_up() {
                true => self.stop_policy(id.policy, why),
                false => self.remark(id.policy, Remark::error(why)),
            }
        }
    }

    pub(super) fn remove_parts_below(&mut self, id: PartId, except: &[Split], why: &str) {
        for below in self.parts.below(id, except) {
            // Its lists are still needed to look its steps up in.
            let steps = self.ledger.remove_part(below);
            self.retire(below, steps.into_iter().collect(), Some(why));
            self.parts.remove(below);
        }
    }

    /// For steps that are no longer proposed. One that is under way goes on to its end.
    pub(super) fn retire(&mut self, id: PartId, steps: Vec<Seq>, otherwise: Option<&str>) {
        let judged = self.parts[id].judged().filter(|_| !steps.is_empty());
        let kept = judged.map(|judged| judged.held.reasons()).unwrap_or_default();
        let reason_for = |seq: Seq| {
            let own = kept.get(&*self.ledger[seq].step.target.object.uid).copied();
            own.or(otherwise).map(str::to_owned)
        };
        for (seq, why) in steps.into_iter().map(|seq| (seq, reason_for(seq))).collect::<Vec<_>>() {
            self.withdraw(seq, why.as_deref());
        }
    }
}
