//! Every change of a step's state. Each starts from a handle that only a step in the right state
//! has, and uses it up, so an illegal one cannot be written.
//!
//! ```text
//! Pending ──send──▶ InFlight ──land──▶ Pending
//! Pending ──await_gone──▶ Leaving ──gone──▶ done
//!                         Leaving ──recall──▶ Pending
//! Pending ──done, skip, fail, withhold, abandon──▶ an end; a skipped step that holds again is Pending
//! ```

use std::collections::{BTreeSet, HashSet};
use std::mem::take;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::entry::Setbacks;
use super::{Announcement, AwaitedDeletion, Entry, Ledger, News, Queue, Seq, State};
use crate::engine::parts::PartId;
use crate::engine::timers::keep_earliest;
use crate::gate::guard::Guarded;
use crate::gate::order::{Setback, WriteError};
use crate::model::{Outcome, Tick};
use crate::support::backoff;
use crate::support::failure::Failure;

const MAX_CONFLICTS: u8 = 5;
const MAX_RETRIES: u8 = 5;
/// When the server says when to come back; kubectl is as patient.
const MAX_INVITED_RETRIES: u8 = 11;
const MAX_BACKUPS: u32 = 20;
/// A target that changes this often while its evidence is awaited is not worth more lists.
const MAX_OUTRUNS: u8 = 5;
/// Evidence for a target that has changed is fetched only once it has stood still for this long.
const STANDSTILL: Duration = Duration::from_secs(1);

/// What follows when a target is newer than its evidence.
pub enum NewerTarget {
    /// Newer evidence can be fetched now.
    Steady,
    /// The step waits, to see whether the target has come to rest.
    Changed,
    /// It has changed too often, or again while evidence was fetched for its last change.
    KeepsChanging,
}

/// A step that may still be sent. Dropping the handle leaves it so.
pub struct Pending<'a>(&'a mut Ledger, Seq);

/// A write that has been sent. It travels with the request, and comes back with the answer.
#[must_use]
pub struct InFlight(Seq);

pub struct Leaving<'a>(&'a mut Ledger, Seq);

impl Ledger {
    pub fn pending(&mut self, seq: Seq) -> Option<Pending<'_>> {
        self.entries.get(&seq)?.is_pending().then_some(Pending(self, seq))
    }

    pub fn leaving_step(&mut self, seq: Seq) -> Option<Leaving<'_>> {
        self.leaving.contains(&seq).then_some(Leaving(self, seq))
    }

    pub fn land(&mut self, InFlight(seq): InFlight, error: Option<&WriteError>) -> Pending<'_> {
        let entry = self.entry(seq);
        entry.unanswered |= error.is_some_and(|error| error.setback == Setback::Unanswered);
        entry.finalizers_cleared |= error.is_some_and(|error| error.finalizers_cleared);
        self.enter(seq, State::Pending);
        Pending(self, seq)
    }

    pub(super) fn add(&mut self, part: PartId, step: Arc<Guarded>) {
        self.last.0 += 1;
        let seq = self.last;
        self.by_id.insert(step.id, seq);
        self.entries.insert(seq, Box::new(Entry::new(step, part, self[part].judged_in)));
        self.adopt(seq, part);
    }

    pub(super) fn confirm(&mut self, seq: Seq, part: PartId, step: Arc<Guarded>) {
        let owner = self[seq].part;
        if matches!(self[seq].state, State::Skipped(_) | State::Abandoned) {
            self.adopt(seq, part);
        } else if part.policy < owner.policy && self[seq].is_pending() {
            // The later policy may have to wait for this one, and then so would the step.
            self.add_duplicate(seq, owner, self[seq].step.clone());
            self.adopt(seq, part);
        } else if part.policy != owner.policy {
            return self.add_duplicate(seq, part, step);
        } else if part != owner {
            return;
        }
        let proposed: HashSet<_> = step.after.iter().collect();
        let unfinished = self[seq].earlier_steps().filter(|earlier| {
            let state = self.by_id(earlier).map(|it| &it.state);
            matches!(state, Some(State::Sending | State::Leaving(_) | State::Failed(_)))
        });
        let still_after = unfinished.filter(|it| !proposed.contains(it)).copied().collect();
        let (began, entry) = (self[part].judged_in, self.entry(seq));
        (entry.proposed_in, entry.still_after) = (began, still_after);
        // What was done is reported as it was judged then.
        if matches!(entry.state, State::Pending | State::Withheld) || entry.step.only_waits() {
            entry.step = step;
        } else if matches!(entry.state, State::Sending) {
            entry.distrusted_at = Tick::next();
        }
    }

    fn add_duplicate(&mut self, seq: Seq, part: PartId, step: Arc<Guarded>) {
        self.entry(seq).duplicates.push((part, step));
        self.in_queue(part, |queue| queue.duplicates.insert(seq));
    }

    /// Gives the steps that a part proposed along with another policy, and forgets that it did.
    pub(super) fn remove_duplicates(&mut self, part: PartId) -> BTreeSet<Seq> {
        let steps = self.queues.get_mut(&part).map(|queue| take(&mut queue.duplicates));
        let steps = steps.unwrap_or_default();
        steps.iter().for_each(|seq| self.entry(*seq).duplicates.retain(|it| it.0 != part));
        steps
    }

    /// Gives up the pending steps of a part whose policy has been stopped.
    pub fn abandon(&mut self, part: PartId) {
        self.remove_duplicates(part);
        for seq in self[part].open.clone() {
            if self.pending(seq).and_then(Pending::unless_handed_over).is_some() {
                self.enter(seq, State::Abandoned);
            }
        }
    }

    /// For a step that is new, that holds again, or that passes to another part. Its time to settle
    /// starts now.
    fn adopt(&mut self, seq: Seq, part: PartId) {
        let entry = self.entry(seq);
        let (before, admitted) = (std::mem::replace(&mut entry.part, part), entry.admitted);
        entry.qualified_since = Instant::now();
        self.in_queue(before, |queue| queue.steps.remove(&seq));
        if self.queues.get_mut(&before).is_some_and(|queue| queue.open.remove(&seq)) {
            self.unready(before);
        }
        self.in_queue(part, |queue| queue.steps.insert(seq));
        self.unreviewed.iter_mut().filter(|_| !admitted).for_each(|new| new.push(seq));
        self.enter(seq, State::Pending);
    }

    /// The one place where a state changes, and with it all that is derived from states.
    fn enter(&mut self, seq: Seq, state: State) {
        let before = std::mem::replace(&mut self.entry(seq).state, state);
        let entry = &self.entries[&seq];
        self.outcomes.write().insert(entry.step.id, entry.outcome());
        match entry.state {
            State::Leaving(_) => self.leaving.insert(seq),
            _ => self.leaving.remove(&seq),
        };
        let Some(queue) = self.queues.get_mut(&entry.part) else { return };
        queue.sending += usize::from(matches!(entry.state, State::Sending));
        queue.sending -= usize::from(matches!(before, State::Sending));
        if matches!(entry.state, State::Pending | State::Sending) {
            queue.open.insert(seq);
            return;
        }
        queue.open.remove(&seq);
        if queue.open.is_empty() {
            (queue.blocked, queue.settles_at) = (0, None);
        } else if queue.blocked > 0 {
            keep_earliest(&mut queue.sort_at, Instant::now());
        }
        if matches!(entry.state, State::Leaving(_) | State::Done | State::Failed(_)) {
            self.news.extend(entry.proposals().map(|(part, _)| News::Progress(part)));
        }
    }

    /// An outcome is the journal's last word on a step, so any later attempt needs a new backup.
    fn announce(
        &mut self,
        seq: Seq,
        outcome: Outcome,
        why: Option<Failure>,
        version: Option<String>,
    ) {
        let entry = self.entry(seq);
        (entry.receipt, entry.awaits_receipt) = (None, false);
        let (report, uncertain) = (entry.report(outcome, why), entry.unanswered);
        self.news.push(News::Outcome(Announcement { report, version, uncertain }));
    }

    fn finish(&mut self, seq: Seq, version: Option<String>) {
        self.enter(seq, State::Done);
        self.announce(seq, Outcome::Done, None, version);
    }
}

/// Moving on.
impl Pending<'_> {
    pub fn send(mut self) -> InFlight {
        self.entry().setbacks.is_chased = false;
        let target = self.0.target_key(self.1);
        self.0.last_writes.extend(target.map(|target| (target, self.1)));
        self.0.enter(self.1, State::Sending);
        InFlight(self.1)
    }

    /// For a step that its part gives up. `None` if another policy proposes it too, and now has it.
    pub fn unless_handed_over(mut self) -> Option<Self> {
        let Some(first) = (0..self.duplicates.len()).min_by_key(|at| self.duplicates[*at].0) else {
            return Some(self);
        };
        let ((part, step), seq) = (self.entry().duplicates.remove(first), self.1);
        self.0.in_queue(part, |queue| queue.duplicates.remove(&seq));
        self.0.adopt(seq, part);
        let judged_in = self.0[part].judged_in;
        let entry = self.entry();
        (entry.step, entry.proposed_in) = (step, judged_in);
        self.judge_again();
        None
    }

    pub fn await_gone(self, deletion: AwaitedDeletion) {
        self.0.enter(self.1, State::Leaving(deletion));
    }

    /// `version` is what a patch or a create made.
    pub fn done(self, version: Option<String>) {
        self.0.finish(self.1, version);
    }

    pub fn withhold(self) {
        let (part, step) = (self.part, self.step.clone());
        self.0.spared.extend(step.may_delete().then(|| step.target.object.uid.clone()));
        self.0.enter(self.1, State::Withheld);
        self.0.in_queue(part, |queue| queue.has_withheld = true);
        self.0.unready(part);
    }

    pub fn skip(self, reason: &str) {
        let doubt = "; an earlier attempt got no answer, and may have taken effect";
        let doubt = if self.unanswered { doubt } else { "" };
        let why = Failure::new(format!("{reason}{doubt}{}", self.side_effect()));
        self.0.enter(self.1, State::Skipped(why.clone().into()));
        self.0.announce(self.1, Outcome::Skipped, Some(why), None);
    }

    /// For good or, in a run that never gives up, until a pause has passed.
    pub fn fail(mut self, mut why: Failure) {
        if self.unanswered {
            why = why.during("it is not known whether it took effect");
        }
        why.message += self.side_effect();
        let is_first = self.failures == 0;
        match self.0.mode.retries_step(self.failures + 1) {
            None => self.0.enter(self.1, State::Failed(why.clone().into())),
            Some(pause) => {
                let entry = self.entry();
                (entry.setbacks, entry.failures) = (Setbacks::default(), entry.failures + 1);
                self.0.enter(self.1, State::Pending);
                self.pause(pause);
                self.ask_for_judgement();
            }
        }
        if is_first {
            self.0.announce(self.1, Outcome::Failed, Some(why), None);
        }
    }
}

/// Setbacks, each of which ends the step if it happens too often.
impl Pending<'_> {
    /// The policy judges the new version; the host never just takes its number.
    pub fn conflict(mut self, why: Failure) {
        self.entry().setbacks.conflicts += 1;
        self.judge_again();
        if self.setbacks.conflicts >= MAX_CONFLICTS {
            self.fail(why.during(format!("{MAX_CONFLICTS} conflicts in a row")));
        }
    }

    pub fn retry(self, why: Failure) {
        self.retry_up_to(MAX_RETRIES, why);
    }

    pub fn retry_as_invited(self, why: Failure) {
        self.retry_up_to(MAX_INVITED_RETRIES, why);
    }

    fn retry_up_to(mut self, most: u8, why: Failure) {
        self.entry().setbacks.retries += 1;
        let retries = self.setbacks.retries;
        if retries >= most {
            return self.fail(why);
        }
        self.pause(backoff::pause(
            retries.into(),
            Duration::from_millis(200),
            Duration::from_secs(5),
        ));
        self.check_again();
    }

    /// For a write that did not leave.
    pub fn check_again(mut self) {
        self.sort_by(Instant::now());
        if self.awaits_judgement() {
            self.ask_for_judgement();
        }
    }

    pub fn backed_up(self) {
        if self.setbacks.backups > MAX_BACKUPS {
            self.fail(Failure::new("it keeps changing faster than it can be backed up"));
        }
    }

    /// `has_moved_on` if the view already holds a later version than the one that was judged.
    pub fn outran_evidence(&mut self, has_moved_on: bool) -> NewerTarget {
        let (seen, entry) = (self.step.target.object.seen, self.entry());
        let is_new = std::mem::replace(&mut entry.steady_version, seen) != seen;
        let Setbacks { outruns, is_chased, .. } = &mut entry.setbacks;
        *outruns += u8::from(is_new);
        if is_new && (*is_chased || *outruns >= MAX_OUTRUNS) {
            (*outruns, *is_chased) = (0, false);
            self.judge_again();
            NewerTarget::KeepsChanging
        } else if is_new {
            self.pause(STANDSTILL);
            NewerTarget::Changed
        } else if has_moved_on {
            self.judge_again();
            NewerTarget::Changed
        } else {
            *is_chased = *outruns > 0;
            NewerTarget::Steady
        }
    }
}

/// Staying pending.
impl Pending<'_> {
    pub fn admit(mut self) {
        self.entry().admitted = true;
    }

    pub fn expect_receipt(mut self) {
        self.entry().awaits_receipt = true;
    }

    pub fn queue_up(mut self) {
        let seq = self.1;
        self.in_queue(|queue| queue.ready.push_back(seq));
    }

    pub fn wait_for_earlier(mut self, is_delayed: bool) {
        self.entry().was_delayed |= is_delayed;
        self.in_queue(|queue| queue.blocked += 1);
    }

    pub fn settle_until(mut self, time: Instant) {
        self.in_queue(|queue| keep_earliest(&mut queue.settles_at, time));
        // Steps that settle one after the other are sorted in groups.
        self.sort_by(time.max(Instant::now() + Duration::from_millis(10)));
    }

    /// Nothing more is done with the step as it was last judged.
    pub fn judge_again(&mut self) {
        self.entry().distrusted_at = Tick::next();
        self.ask_for_judgement();
    }

    pub fn ask_for_judgement(&mut self) {
        let part = self.part;
        self.0.news.push(News::Unsettled(part));
    }

    pub fn sort_by(&mut self, time: Instant) {
        self.in_queue(|queue| keep_earliest(&mut queue.sort_at, time));
    }

    pub fn pause(&mut self, pause: Duration) {
        self.entry().setbacks.not_before = Some(Instant::now() + pause);
        self.sort_by(Instant::now());
    }

    /// Words to add when the step ends short of its goal, if it has changed something anyway.
    fn side_effect(&self) -> &'static str {
        if self.finalizers_cleared { "; its finalizers were cleared all the same" } else { "" }
    }

    fn entry(&mut self) -> &mut Entry {
        self.0.entry(self.1)
    }

    fn in_queue(&mut self, change: impl FnOnce(&mut Queue)) {
        let part = self.part;
        self.0.in_queue(part, change);
    }
}

impl<'a> Leaving<'a> {
    pub fn gone(self) {
        self.0.finish(self.1, None);
    }

    /// The object turned out not to be leaving.
    pub fn recall(self) -> Pending<'a> {
        self.0.enter(self.1, State::Pending);
        Pending(self.0, self.1)
    }
}

impl InFlight {
    pub fn seq(&self) -> Seq {
        self.0
    }
}

impl Deref for Pending<'_> {
    type Target = Entry;

    fn deref(&self) -> &Entry {
        &self.0[self.1]
    }
}
