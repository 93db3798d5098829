//! Whether the objects that must go before a step have gone. The guard names them, and only the
//! ledger knows which of them the run deletes, by any of its policies.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::sync::Arc;

use super::Engine;
use super::ledger::{Entry, Seq, State};
use crate::model::{Key, Target, key};
use crate::relations::precedence::{Prerequisite, Until};

#[derive(Clone)]
pub enum Delay {
    For(Target),
    /// The step that was to remove this object has failed.
    Failed(Target),
}

/// The steps that remove each object.
#[derive(Default)]
struct Removers<'a> {
    own: HashMap<Key<'a>, &'a Entry>,
    along: HashMap<Key<'a>, Vec<&'a Entry>>,
}

impl Engine<'_> {
    /// For those of the steps that cannot be sent yet.
    pub(super) fn delays(&self, seqs: impl IntoIterator<Item = Seq>) -> HashMap<Seq, Delay> {
        let removers = LazyCell::new(|| self.removers());
        // Thousands of steps may share one.
        let mut known = HashMap::<_, Vec<_>>::new();
        let mut delay = |entry: &Entry, prerequisite: &Arc<Prerequisite>| {
            let may_have_forgotten = entry.was_delayed && !self.mode.remembers();
            let open = known
                .entry((Arc::as_ptr(prerequisite), may_have_forgotten))
                .or_insert_with(|| removers.unmet(prerequisite, may_have_forgotten));
            let is_its_own = |by: &[&Entry]| by.iter().any(|it| it.step.id == entry.step.id);
            open.iter().find(|(_, by)| !is_its_own(by)).map(|(delay, _)| Delay::clone(delay))
        };
        let delays = seqs.into_iter().filter_map(|seq| {
            let entry = &self.ledger[seq];
            Some((seq, entry.step.prerequisites().iter().find_map(|it| delay(entry, it))?))
        });
        delays.collect()
    }

    fn removers(&self) -> Removers<'_> {
        let mut removers = Removers::default();
        // A policy that waits its turn may be waiting for this very step.
        let counts = |it: &&Entry| {
            let is_dropped = it.is_given_up() && !matches!(it.state, State::Failed(_));
            (it.step.may_delete() || it.step.pauses())
                && !is_dropped
                && !self.policies[it.part.policy].is_waiting
        };
        for entry in self.ledger.entries().filter(counts) {
            removers.own.insert(key(&entry.step.target), entry);
            for taken in entry.step.contents() {
                removers.along.entry(key(taken)).or_default().push(entry);
            }
        }
        removers
    }
}

impl<'a> Removers<'a> {
    /// Each with the steps that would end it.
    fn unmet(
        &self,
        first: &Prerequisite,
        may_have_forgotten: bool,
    ) -> Vec<(Delay, Vec<&'a Entry>)> {
        let unmet = first.objects.iter().filter_map(|object| {
            let own = self.own.get(&key(object)).copied();
            let by = own.map(|it| vec![it]).or_else(|| self.along.get(&key(object)).cloned());
            let by = by.unwrap_or_default();
            let is_open = match (own.map(|it| &it.state), first.until) {
                (Some(State::Done), _) | (Some(State::Leaving(_)), Until::Deleted) => false,
                (Some(_), _) => true,
                (None, Until::Deleted) => false,
                // Under `--watch`, a step that is done is forgotten while what it took still goes.
                (None, Until::Gone) => {
                    !by.is_empty() || (may_have_forgotten && object.object.terminating)
                }
            };
            let has_failed = by.iter().any(|it| matches!(it.state, State::Failed(_)));
            let delay = if has_failed { Delay::Failed } else { Delay::For };
            is_open.then(|| (delay(object.clone()), by))
        });
        unmet.collect()
    }
}
