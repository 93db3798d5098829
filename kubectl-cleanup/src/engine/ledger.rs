//! Every step of the run, and how far it has got. Others may read all of it, and change it only
//! through the methods here and the [transitions].

mod entry;
#[cfg(test)]
mod tests;
mod transitions;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::hash::BuildHasher;
use std::ops::Index;
use std::sync::{Arc, LazyLock};

use tokio::time::Instant;

use super::parts::PartId;
use super::timers::keep_earliest;
use super::{Mode, StepReport};
use crate::gate::backup::Receipt;
use crate::gate::guard::Guarded;
use crate::model::key;
use crate::model::{Outcome, StepId, Target, Tick};
use crate::policy::Outcomes;
pub use entry::{AwaitedDeletion, Entry, State, UnansweredDelete};
pub use transitions::{InFlight, NewerTarget, Pending};

/// A step's place in the order of proposal.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Seq(u64);

#[derive(Default)]
pub struct Ledger {
    mode: Mode,
    /// By a hash of its UID, the step that was last sent for an object.
    last_writes: HashMap<u64, Seq>,
    entries: BTreeMap<Seq, Box<Entry>>,
    by_id: HashMap<StepId, Seq>,
    last: Seq,
    queues: BTreeMap<PartId, Queue>,
    leaving: BTreeSet<Seq>,
    /// The UIDs of the objects whose deletion was not approved.
    spared: HashSet<Box<str>>,
    /// Steps that the user has not been shown yet. `None` before the first plan, when it is all.
    unreviewed: Option<Vec<Seq>>,
    outcomes: Outcomes,
    news: Vec<News>,
}

/// The steps of one part.
#[derive(Default)]
pub struct Queue {
    /// The beginning of the part's latest evaluation.
    judged_in: Tick,
    steps: BTreeSet<Seq>,
    /// The steps of other policies that it proposes too.
    duplicates: BTreeSet<Seq>,
    /// Its own that are still to be sent, or whose answer is not in.
    pub open: BTreeSet<Seq>,
    /// Those that may be sent as soon as there is room.
    pub ready: VecDeque<Seq>,
    pub sending: usize,
    /// How many open steps wait only for earlier steps.
    pub blocked: usize,
    pub has_withheld: bool,
    /// When to work out again which open steps are ready.
    pub sort_at: Option<Instant>,
    pub settles_at: Option<Instant>,
    /// What the guard held back, as policies were last told.
    held: Vec<StepId>,
}

impl Queue {
    pub fn has_steps(&self) -> bool {
        !self.steps.is_empty() || !self.duplicates.is_empty()
    }
}

/// What a transition means to the rest of the run.
pub enum News {
    Outcome(Announcement),
    /// A step of this part has been carried out, or has failed.
    Progress(PartId),
    /// A step of this part cannot go on until it has been judged again.
    Unsettled(PartId),
}

/// For the user and the journal.
pub struct Announcement {
    pub report: StepReport,
    /// What a patch or a create made.
    pub version: Option<String>,
    /// An attempt got no answer.
    pub uncertain: bool,
}

/// Reading.
impl Ledger {
    pub fn new(mode: Mode) -> Self {
        Self { mode, ..Self::default() }
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn open(&self) -> usize {
        self.queues.values().map(|queue| queue.open.len()).sum()
    }

    /// Whether a step that a part proposes is still to be sent, or has not been answered.
    pub fn has_open(&self, part: PartId) -> bool {
        let is_open = |seq: &Seq| matches!(self[*seq].state, State::Pending | State::Sending);
        !self[part].open.is_empty() || self[part].duplicates.iter().rev().any(is_open)
    }

    /// The other step that was last sent for the same object.
    pub fn last_write_to_target_of(&self, seq: Seq) -> Option<&Entry> {
        let other = self.last_writes.get(&self.target_key(seq)?).filter(|other| **other != seq)?;
        self.entries.get(other).map(Box::as_ref)
    }

    /// `None` for a create.
    fn target_key(&self, seq: Seq) -> Option<u64> {
        let target = &self.entries.get(&seq)?.step.target;
        (!target.object.uid.is_empty()).then(|| self.last_writes.hasher().hash_one(key(target)))
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.entries.values().map(Box::as_ref)
    }

    pub fn seq_of(&self, id: &StepId) -> Option<Seq> {
        self.by_id.get(id).copied()
    }

    pub fn by_id(&self, id: &StepId) -> Option<&Entry> {
        Some(&self[self.seq_of(id)?])
    }

    pub fn queues(&self) -> impl Iterator<Item = (PartId, &Queue)> {
        self.queues.iter().map(|(id, queue)| (*id, queue))
    }

    pub fn leaving(&self) -> &BTreeSet<Seq> {
        &self.leaving
    }

    /// The steps that are leaving, each with what will tell that it has gone.
    pub fn awaited_deletions(&self) -> impl Iterator<Item = (&Entry, &AwaitedDeletion)> {
        self.leaving.iter().map(|seq| &self[*seq]).filter_map(|entry| match &entry.state {
            State::Leaving(deletion) => Some((entry, deletion)),
            _ => None,
        })
    }

    /// What policies are told.
    pub fn outcomes(&self) -> Outcomes {
        self.outcomes.clone()
    }

    /// Whether every part has answered once, and that plan has been put up for review.
    pub fn is_planned(&self) -> bool {
        self.unreviewed.is_some()
    }

    pub fn has_unreviewed(&self) -> bool {
        self.unreviewed.as_ref().is_none_or(|new| !new.is_empty())
    }

    /// Whether its part's latest evaluation proposed it.
    pub fn is_proposed(&self, seq: Seq) -> bool {
        self[self[seq].part].judged_in == self[seq].proposed_in
    }

    /// What other parts than these are deleting, or have deleted.
    pub fn doomed_elsewhere(&self, parts: &[PartId]) -> Vec<Target> {
        let others = self.queues.iter().filter(|(id, _)| !parts.contains(id));
        let entries = others.flat_map(|(_, queue)| &queue.steps).map(|seq| &self[*seq]);
        let doomed = entries.filter(|it| it.step.may_delete() && !it.is_given_up());
        doomed.map(|it| it.step.target.clone()).collect()
    }
}

/// Taking in a judgement.
impl Ledger {
    /// Enters the steps that are new, and confirms the others. Gives those that the part proposed
    /// before and no longer does.
    pub fn judge(
        &mut self,
        part: PartId,
        began: Tick,
        steps: impl IntoIterator<Item = Arc<Guarded>>,
    ) -> Vec<Seq> {
        self.queues.entry(part).or_default().judged_in = began;
        let duplicates = self.remove_duplicates(part);
        for step in steps {
            match self.seq_of(&step.id) {
                Some(seq) => self.confirm(seq, part, step),
                None => self.add(part, step),
            }
        }
        let queue = &self[part];
        let candidates = if self.mode.remembers() { &queue.open } else { &queue.steps };
        let finished = duplicates.iter().filter(|seq| self[**seq].is_finished());
        let candidates = candidates.iter().chain(finished).copied();
        candidates.filter(|seq| !self.is_proposed(*seq)).collect()
    }

    /// Gives the steps of a part that no longer applies.
    pub fn remove_part(&mut self, part: PartId) -> BTreeSet<Seq> {
        self.remove_duplicates(part);
        self.queues.remove(&part).unwrap_or_default().steps
    }

    /// Tells policies that the steps which the guard holds back are `skipped`, so that none waits
    /// for what will never happen. True if there are more than before.
    pub fn hold_back(&mut self, part: PartId, mut held: Vec<StepId>) -> bool {
        held.retain(|step| !self.by_id.contains_key(step));
        let before = std::mem::replace(&mut self.queues.entry(part).or_default().held, held);
        let (mut outcomes, held) = (self.outcomes.write(), &self[part].held);
        before
            .iter()
            .filter(|it| !self.by_id.contains_key(it))
            .for_each(|it| _ = outcomes.remove(it));
        outcomes.extend(held.iter().map(|step| (*step, Outcome::Skipped)));
        held.len() > before.len()
    }

    /// Gives an awaited step its latest reason.
    pub fn rephrase(&mut self, step: Arc<Guarded>) {
        if let Some(seq) = self.seq_of(&step.id).filter(|_| step.only_waits()) {
            self.entry(seq).step = step;
        }
    }

    /// Keeps memory flat in a run with no last report: a finished step is remembered only while it
    /// could be proposed again, which it can while `is_still_listed`.
    pub fn forget_if_over(&mut self, seq: Seq, is_still_listed: impl FnOnce(&Target) -> bool) {
        let Some(entry) = self.entries.get(&seq).filter(|_| !self.mode.remembers()) else { return };
        let was_deleted = entry.step.is_delete() && matches!(entry.state, State::Done);
        let view_lags = || {
            was_deleted
                && self.queues.contains_key(&entry.part)
                && is_still_listed(&entry.step.target)
        };
        let is_proposed = self.is_proposed(seq) || !entry.duplicates.is_empty();
        if entry.is_finished() && !is_proposed && !view_lags() {
            let (id, part) = (entry.step.id, entry.part);
            if let Some(target) =
                self.target_key(seq).filter(|it| self.last_writes.get(it) == Some(&seq))
            {
                self.last_writes.remove(&target);
            }
            self.in_queue(part, |queue| queue.steps.remove(&seq));
            self.outcomes.write().remove(&id);
            self.by_id.remove(&id);
            self.entries.remove(&seq);
        }
    }
}

/// Getting steps ready.
impl Ledger {
    /// The pending steps that are new, in an order that does not depend on which part was first.
    pub fn take_unreviewed(&mut self) -> Vec<Seq> {
        let new = self.unreviewed.replace(Vec::new());
        let mut new = new.unwrap_or_else(|| self.entries.keys().copied().collect());
        new.retain(|seq| self.entries.get(seq).is_some_and(|entry| entry.is_pending()));
        new.sort_by_key(|seq| (self[*seq].part, *seq));
        new.dedup();
        new
    }

    pub fn restart_settling(&mut self) {
        let now = Instant::now();
        self.entries.values_mut().for_each(|entry| entry.qualified_since = now);
    }

    /// What was ready may no longer be.
    pub fn unready(&mut self, part: PartId) {
        self.in_queue(part, |queue| queue.ready.clear());
        self.sort_by(part, Instant::now());
    }

    pub fn sort_by(&mut self, part: PartId, time: Instant) {
        self.in_queue(part, |queue| keep_earliest(&mut queue.sort_at, time));
    }

    pub fn sort_all_soon(&mut self) {
        let now = Instant::now();
        self.queues.values_mut().for_each(|queue| keep_earliest(&mut queue.sort_at, now));
    }

    /// A step may wait for one of another part.
    pub fn sort_blocked_soon(&mut self) {
        let (now, queues) = (Instant::now(), self.queues.values_mut());
        queues.filter(|it| it.blocked > 0).for_each(|it| keep_earliest(&mut it.sort_at, now));
    }

    /// Gives a part's open steps, for each to be queued up or made to wait.
    pub fn begin_sorting(&mut self, part: PartId) -> Vec<Seq> {
        self.withhold_ties(part);
        let queue = self.queues.entry(part).or_default();
        (queue.sort_at, queue.settles_at, queue.blocked) = (None, None, 0);
        queue.open.iter().copied().collect()
    }

    /// Takes the first ready step off its queue.
    pub fn pop_ready(&mut self, part: PartId) {
        self.in_queue(part, |queue| queue.ready.pop_front());
    }

    /// Takes the result of a backup, and gives the step if it is still pending. A backup does not
    /// count if an outcome was journalled since it began, since that may be the journal's last word.
    pub fn saved(&mut self, id: &StepId, receipt: Option<Receipt>) -> Option<Pending<'_>> {
        let seq = self.seq_of(id)?;
        let entry = self.entry(seq);
        std::mem::take(&mut entry.awaits_receipt).then_some(())?;
        if receipt.is_some() {
            entry.receipt = receipt;
            entry.setbacks.backups += 1;
        }
        self.pending(seq)
    }

    pub fn take_news(&mut self) -> Vec<News> {
        std::mem::take(&mut self.news)
    }

    pub fn withhold_all_ties(&mut self) {
        Vec::from_iter(self.queues.keys().copied())
            .into_iter()
            .for_each(|it| self.withhold_ties(it));
    }

    /// A step stays with those that it is tied to, and with any that it would take along.
    fn withhold_ties(&mut self, part: PartId) {
        if !self[part].has_withheld && self.spared.is_empty() {
            return;
        }
        let proposed = || self[part].steps.iter().filter(|seq| self.is_proposed(**seq));
        let stays = |entry: &&Entry| {
            let takes_spared = |it: &Target| self.spared.contains(&it.object.uid);
            matches!(entry.state, State::Withheld) || entry.step.contents().iter().any(takes_spared)
        };
        let entries = proposed().chain(&self[part].duplicates).map(|seq| &self[*seq]);
        let own = entries.filter(stays).flat_map(Entry::proposals).filter(|it| it.0 == part);
        let groups: HashSet<_> = own.map(|(_, step)| step.group()).collect();
        let tied = proposed().filter(|seq| groups.contains(&self[**seq].step.group()));
        for seq in tied.copied().collect::<Vec<_>>() {
            if let Some(step) = self.pending(seq) {
                step.withhold();
            }
        }
    }

    /// A step that is under way may outlive its part.
    fn in_queue<T>(&mut self, part: PartId, change: impl FnOnce(&mut Queue) -> T) {
        self.queues.get_mut(&part).map(change);
    }

    fn entry(&mut self, seq: Seq) -> &mut Entry {
        self.entries.get_mut(&seq).expect("the step is in the ledger")
    }
}

impl Index<Seq> for Ledger {
    type Output = Entry;

    fn index(&self, seq: Seq) -> &Entry {
        &self.entries[&seq]
    }
}

/// A part that has not answered yet, or is gone, has an empty queue.
impl Index<PartId> for Ledger {
    type Output = Queue;

    fn index(&self, part: PartId) -> &Queue {
        static EMPTY: LazyLock<Queue> = LazyLock::new(Queue::default);
        self.queues.get(&part).unwrap_or(&EMPTY)
    }
}
