//! When each part is evaluated.

use std::time::Duration;

use tokio::time::Instant;

use super::{Judged, Part, PartId, Parts};
use crate::engine::ledger::{Ledger, Queue};

const MAX_CONCURRENT_EVALUATIONS: usize = 16;
/// Lets a burst of changes be judged as one.
const COALESCING: Duration = Duration::from_millis(20);
/// Half of the time for which a change may go unjudged.
const LONGEST_DELAY: Duration = Duration::from_secs(1);

#[derive(Default, PartialEq, Eq)]
pub(super) enum Activity {
    #[default]
    Idle,
    Evaluating,
    /// The policy has answered, and the guard has not.
    Guarding,
}

impl Parts {
    /// Gives the parts to evaluate now, and when the next one is due. Unless the run `follows` its
    /// clusters, a part is evaluated only once.
    pub fn take_due(&mut self, ledger: &Ledger, follows: bool) -> (Vec<PartId>, Option<Instant>) {
        let now = Instant::now();
        let running =
            self.all.values().filter(|part| part.activity == Activity::Evaluating).count();
        let idle =
            self.needed(ledger).into_iter().filter(|id| self[*id].activity == Activity::Idle);
        let times = idle.filter_map(|id| match &self[id].judged {
            None => Some((now, id)),
            Some(_) if !follows => None,
            Some(judged) => Some((next_evaluation(&self[id], &ledger[id], judged, now)?, id)),
        });
        let (mut due, later): (Vec<_>, Vec<_>) = times.partition(|(time, _)| *time <= now);
        due.sort();
        due.truncate(MAX_CONCURRENT_EVALUATIONS.saturating_sub(running));
        for (_, id) in &due {
            let part = &mut self[*id];
            if must_look_again(part, &ledger[*id]) {
                part.list_again_after(part.written_at);
            }
            (part.activity, part.due) = (Activity::Evaluating, None);
        }
        (due.into_iter().map(|(_, id)| id).collect(), later.into_iter().min().map(|(time, _)| time))
    }

    /// Whether a policy's first plan can be guarded as a whole.
    pub fn have_proposed(&self, policy: usize) -> bool {
        self.of(policy).all(|(_, it)| it.judged.is_some() || it.activity == Activity::Guarding)
    }

    /// A part that may still add steps learns what has become of its earlier ones.
    pub fn tell_of_progress(&mut self, id: PartId) {
        let ends = self.mode.ends();
        let wants_to_know = |part: &&mut Part| !part.closed && (ends || part.waits_for().is_some());
        if let Some(part) = self.get_mut(id).filter(wants_to_know) {
            part.evaluate_by(Instant::now());
        }
    }
}

impl Part {
    pub fn await_guard(&mut self) {
        self.activity = Activity::Guarding;
    }

    pub fn end_evaluation(&mut self) {
        self.activity = Activity::Idle;
    }

    pub fn has_more_to_say(&self) -> bool {
        let is_busy = self.activity != Activity::Idle || self.due.is_some();
        !self.closed && (is_busy || !self.has_seen_its_writes())
    }
}

fn next_evaluation(part: &Part, queue: &Queue, judged: &Judged, now: Instant) -> Option<Instant> {
    let is_writing = queue.sending > 0 || !queue.ready.is_empty();
    let changes = judged.evidence.iter().filter_map(|evidence| {
        // Most changes to such a list are this run's deletes, which are in no hurry.
        let unhurried = evidence.is_in_flux && is_writing;
        let delay = if unhurried {
            (judged.cost * 32).clamp(COALESCING * 5, LONGEST_DELAY)
        } else {
            COALESCING
        };
        Some(evidence.read.freshness().ended? + delay)
    });
    let wanted =
        changes.chain(part.due).chain(must_look_again(part, queue).then_some(now)).min()?;
    // On a cluster that never rests, evaluations must leave time for everything else.
    let rest = (judged.cost * if is_writing { 1 } else { 2 }).min(LONGEST_DELAY);
    Some(wanted.max(judged.ended + rest))
}

/// A watch may lag, so after a part's patches and creates its lists are fetched again.
fn must_look_again(part: &Part, queue: &Queue) -> bool {
    queue.sending == 0
        && queue.ready.is_empty()
        && part.judged.is_some()
        && !part.has_seen_its_writes()
}
