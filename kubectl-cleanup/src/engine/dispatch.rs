//! Works out which steps are ready, has them backed up, and sends them.

use std::time::Duration;

use tokio::time::Instant;

use super::ledger::{Entry, NewerTarget, Seq, State};
use super::parts::PartId;
use super::prerequisites::Delay;
use super::results::conflict;
use super::{Engine, Finished};
use crate::gate::backup;
use crate::gate::order::{Order, Readiness};
use crate::support::failure::Failure;

/// How long a step waits before it looks again whether another's write to its target has ended.
const OTHER_WRITE: Duration = Duration::from_millis(50);

/// What stands between a pending step and its write.
enum Obstacle {
    /// An evaluation is on its way.
    Judgement,
    Settling(Instant),
    Pause(Instant),
    EarlierStep,
    /// Another part owned an earlier step, and has dropped it.
    DroppedStep,
    FailedStep(String),
    OldEvidence,
    Backup,
}

impl Engine<'_> {
    pub(super) fn dispatch(&mut self) {
        self.relay_news();
        if self.ledger.has_unreviewed() {
            return;
        }
        let now = Instant::now();
        let busy = self.ledger.queues().filter(|(_, queue)| queue.open.len() > queue.sending);
        let mut to_save = Vec::new();
        for id in busy.map(|(id, _)| id).collect::<Vec<_>>() {
            if self.policies[id.policy].is_stopped {
                self.ledger.abandon(id);
                continue;
            }
            // Sorting looks at every open step, so it waits until the ready ones have gone.
            let queue = &self.ledger[id];
            let is_due = queue.ready.is_empty() && queue.sort_at.is_some_and(|time| time <= now);
            let sorts =
                is_due && !self.parts.is_fetching_evidence(id) && self.parts.is_current(id, now);
            if sorts {
                self.sort_steps(id, now, &mut to_save);
            }
            if !self.ledger[id].ready.is_empty() && self.parts.is_current(id, Instant::now()) {
                self.send_ready(id);
            }
            // A sort that is held up is woken by the list or the evaluation that it waits for.
            let queue = &self.ledger[id];
            if let Some(time) = queue.sort_at.filter(|_| queue.ready.is_empty() && sorts == is_due)
            {
                self.timers.wake_by(time);
            }
        }
        // An outcome must be in the journal before a backup that supersedes it.
        self.relay_news();
        self.start_backup(to_save);
    }

    fn sort_steps(&mut self, id: PartId, now: Instant, to_save: &mut Vec<Seq>) {
        let has_seen_its_writes = self.parts[id].has_seen_its_writes();
        let (saves_before, mut followers, mut too_new) = (to_save.len(), Vec::new(), Vec::new());
        let open = self.ledger.begin_sorting(id);
        let first_wave = open.iter().map(|seq| self.ledger[*seq].step.wave).min();
        let delays = self.delays(open.iter().copied());
        for seq in open {
            let entry = &self.ledger[seq];
            let obstacle = match Some(entry.step.wave) > first_wave {
                true => Some(Obstacle::EarlierStep),
                false => self.obstacle(entry, delays.get(&seq), now, has_seen_its_writes),
            };
            let Some(mut pending) = self.ledger.pending(seq) else { continue };
            match obstacle {
                None if pending.step.only_waits() => self.await_gone(seq, None),
                None => pending.queue_up(),
                Some(Obstacle::Judgement) => {}
                Some(Obstacle::DroppedStep) => pending.ask_for_judgement(),
                Some(Obstacle::Settling(until)) => pending.settle_until(until),
                Some(Obstacle::Pause(until)) => pending.sort_by(until),
                Some(Obstacle::EarlierStep) => {
                    followers.extend(pending.receipt.is_none().then_some(seq));
                    pending.wait_for_earlier(delays.contains_key(&seq));
                }
                Some(Obstacle::FailedStep(earlier)) => {
                    pending.fail(Failure::new(format!("it comes after {earlier}, which failed")))
                }
                Some(Obstacle::OldEvidence) => too_new.push(seq),
                Some(Obstacle::Backup) => to_save.push(seq),
            }
        }
        // Evidence that came in during the sort would let the last steps overtake the first, and
        // cost the first a backup of their own.
        too_new.into_iter().for_each(|seq| self.catch_up_with(seq, now));
        // Saving these along spares a list for each later wave.
        if to_save.len() > saves_before {
            to_save.append(&mut followers);
        }
    }

    /// Has evidence fetched for a target that is newer than it, unless that would be in vain.
    fn catch_up_with(&mut self, seq: Seq, now: Instant) {
        let Some(mut pending) = self.ledger.pending(seq) else { return };
        let (id, step) = (pending.part, pending.step.clone());
        match pending.outran_evidence(self.parts.has_moved_on(id, &step.target)) {
            NewerTarget::Steady if self.parts.renew_evidence(id, &step.target) => {
                pending.sort_by(now)
            }
            NewerTarget::Steady | NewerTarget::Changed => {}
            NewerTarget::KeepsChanging => {
                self.unstable.keep(step.id, self.view.source().now(), self.mode.retries_unstable());
            }
        }
    }

    fn obstacle(
        &self,
        entry: &Entry,
        delay: Option<&Delay>,
        now: Instant,
        has_seen_its_writes: bool,
    ) -> Option<Obstacle> {
        let step = &entry.step;
        if entry.awaits_judgement() {
            return Some(Obstacle::Judgement);
        }
        if self.policies[entry.part.policy].is_waiting && !step.only_waits() {
            return Some(Obstacle::EarlierStep);
        }
        let earlier = || entry.earlier_steps().filter_map(|id| self.ledger.by_id(id));
        if let Some(Entry { step, .. }) = earlier().find(|it| matches!(it.state, State::Failed(_)))
        {
            return Some(Obstacle::FailedStep(format!(
                "the {} of {}",
                step.action.verb(),
                step.target
            )));
        }
        if let Some(Delay::Failed(object)) = delay {
            return Some(Obstacle::FailedStep(format!("the delete of {object}")));
        }
        let is_dropped =
            |id| self.ledger.by_id(id).is_none_or(|it| matches!(it.state, State::Skipped(_)));
        if step.after.iter().any(is_dropped) {
            return Some(Obstacle::DroppedStep);
        }
        let settled_at = entry.qualified_since + step.settle;
        if !step.only_waits() && now < settled_at {
            return Some(Obstacle::Settling(settled_at));
        }
        if delay.is_some() || !earlier().all(Entry::is_finished) {
            return Some(Obstacle::EarlierStep);
        }
        if step.only_waits() {
            return None;
        }
        // A follower is judged on a world that shows the patches and creates before it.
        let follows = entry.earlier_steps().next().is_some();
        let pause =
            entry.setbacks.not_before.max(self.write_path.throttle.recreation.hold_until(step));
        if follows && !has_seen_its_writes {
            Some(Obstacle::Judgement)
        } else if let Some(until) = pause.filter(|until| now < *until) {
            Some(Obstacle::Pause(until))
        } else if self.parts.older_evidence(entry.part, &step.target).next().is_some() {
            Some(Obstacle::OldEvidence)
        } else if !entry.receipt.as_ref().is_some_and(|receipt| receipt.covers(step)) {
            Some(Obstacle::Backup)
        } else {
            None
        }
    }

    fn start_backup(&mut self, seqs: Vec<Seq>) {
        // The backup under way has every part sorted again when it ends.
        if seqs.is_empty() || self.tasks.is_saving() {
            return;
        }
        let requests = seqs.into_iter().filter_map(|seq| {
            let pending = self.ledger.pending(seq)?;
            let approved = self.write_path.approvals.release(&pending.step)?;
            let request = backup::Request::new(approved, pending.receipt.as_ref());
            pending.expect_receipt();
            Some(request)
        });
        let requests: Vec<_> = requests.collect();
        self.tasks.is_catching_up = requests.iter().all(backup::Request::continues);
        self.tasks.save(self.write_path.backup.save(requests));
    }

    /// No two steps write to one object at once, and a delete is not followed by a second one.
    fn yields_to_another_write(&mut self, seq: Seq) -> bool {
        let Some(other) = self.ledger.last_write_to_target_of(seq) else { return false };
        let step = &self.ledger[seq].step;
        let is_in_flight = matches!(other.state, State::Sending);
        let is_deleted = other.step.is_delete()
            && other.outcome().is_carried_out()
            && other.step.target.object.version == step.target.object.version;
        match self.ledger.pending(seq) {
            Some(mut pending) if is_in_flight => pending.pause(OTHER_WRITE),
            Some(pending) if is_deleted => {
                conflict(&self.parts, pending, Failure::new("another step has deleted it"));
            }
            _ => return false,
        }
        true
    }

    /// Follows the last check at once. Whatever is not free now is waited for before another check.
    fn send_ready(&mut self, id: PartId) {
        let Some(sink) = self.write_path.sink.clone() else { return };
        while let Some(&seq) = self.ledger[id].ready.front() {
            if !self.yields_to_another_write(seq)
                && let Some(mut pending) = self.ledger.pending(seq)
                && let Some(approved) = self.write_path.approvals.release(&pending.step)
            {
                let Some(order) = pending.receipt.as_ref().and_then(|it| Order::new(approved, it))
                else {
                    // Its backup is gone, and sorting has it saved again.
                    pending.sort_by(Instant::now());
                    self.ledger.pop_ready(id);
                    continue;
                };
                let cluster = order.step().target.cluster();
                let slot = match sink.slot(cluster) {
                    Readiness::Now(slot) => slot,
                    Readiness::Later(ready) => {
                        return self.tasks.await_slot(cluster.clone(), ready);
                    }
                };
                if let Err(wait) = self.write_path.throttle.admit(&pending) {
                    return wait.into_iter().for_each(|until| self.timers.wake_by(until));
                }
                let flight = pending.send();
                self.tasks.spawn(async move { Finished::Write(flight, slot.write(&order).await) });
            }
            self.ledger.pop_ready(id);
        }
    }
}
