//! What the engine does with a policy as a whole: it makes it wait for others, or stops it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::parts::Part;
use super::{Engine, KeptObjects, PolicyInRun, Remark};
use crate::model::Outcome;
use crate::model::key;
use crate::policy::Kept;
use crate::record::Member;
use crate::support::failure::Failure;

pub(super) struct PolicyState {
    pub policy: Arc<PolicyInRun>,
    /// Its first plan has been shown.
    pub is_shown: bool,
    /// A policy that it comes after has not finished.
    pub is_waiting: bool,
    /// It sends no more steps, while the other policies go on.
    pub is_stopped: bool,
}

impl PolicyState {
    pub fn new(policy: PolicyInRun, acts: bool) -> Self {
        let is_waiting = acts && !policy.after.is_empty();
        Self { policy: Arc::new(policy), is_shown: false, is_waiting, is_stopped: false }
    }
}

impl Engine<'_> {
    pub(super) fn member(&self, policy: usize) -> &Arc<Member> {
        &self.policies[policy].policy.member
    }

    /// Tells the user something about one policy.
    pub(super) fn remark(&mut self, policy: usize, remark: Remark) {
        let remark = remark.by(self.member(policy));
        self.reporter.remark(remark);
    }

    pub(super) fn stop_policy(&mut self, policy: usize, why: Failure) {
        self.remark(policy, Remark::error(why));
        self.policies[policy].is_stopped = true;
        if self.policies.iter().all(|it| it.is_stopped) {
            return self.reporter.stop();
        }
        for id in self.parts.ids_of(policy) {
            self.parts[id].close();
            self.ledger.abandon(id);
        }
    }

    /// A policy whose turn has come is judged on what the earlier ones have left.
    pub(super) fn keep_policies_in_order(&mut self) {
        for at in 0..self.policies.len() {
            let PolicyState { policy, is_waiting, is_stopped, .. } = &self.policies[at];
            let must_wait = policy.after.iter().any(|earlier| self.is_unfinished(*earlier));
            if *is_stopped || must_wait == *is_waiting {
                continue;
            }
            let failed =
                policy.after.iter().find(|it| self.mode.gives_up() && self.has_failed(**it));
            if let Some(failed) = failed {
                let name = self.member(*failed).policy.as_deref().unwrap_or_default();
                self.stop_policy(at, Failure::new(format!("it comes after {name}, which failed")));
                continue;
            }
            self.policies[at].is_waiting = must_wait;
            for id in self.parts.ids_of(at) {
                self.ledger.unready(id);
                if !must_wait {
                    self.parts[id].wrote();
                    self.parts[id].distrust();
                }
            }
        }
    }

    fn is_unfinished(&self, policy: usize) -> bool {
        let has_more = |part: &Part| match self.mode.ends() {
            true => !part.is_closed(),
            false => part.judged().is_none() || part.waits_for().is_some() || part.is_blind(),
        };
        let state = &self.policies[policy];
        (state.is_waiting && !state.is_stopped)
            || self.parts.of(policy).any(|(id, it)| has_more(it) || self.ledger.has_open(id))
            || self.ledger.awaited_deletions().any(|(entry, _)| entry.is_of(policy))
    }

    fn has_failed(&self, policy: usize) -> bool {
        let mut steps = self.ledger.entries().filter(|entry| entry.is_of(policy));
        self.reporter.report.errors().any(|it| it.member.as_ref() == Some(self.member(policy)))
            || steps.any(|entry| entry.outcome() == Outcome::Failed)
    }

    /// What these policies keep, but for what the run takes all the same.
    pub(super) fn kept_by(&self, policies: impl IntoIterator<Item = usize>) -> KeptObjects {
        let (mut taken, mut targets) = (HashSet::new(), HashMap::new());
        let deletes = self.ledger.entries().filter(|it| it.step.may_take_others());
        for entry in deletes.filter(|it| !it.is_given_up()) {
            taken.extend(entry.step.contents().iter().map(key));
            // A policy may keep what it is in the middle of deleting, and says why.
            targets
                .extend((self.policies.len() > 1).then(|| (key(&entry.step.target), entry.part)));
        }
        let mut all = KeptObjects::default();
        for policy in policies {
            let stays = |Kept { target, .. }: &Kept| {
                target.object.uid.is_empty()
                    || (!taken.contains(&key(target))
                        && targets.get(&key(target)).is_none_or(|it| it.policy == policy))
            };
            let judged = self.parts.of(policy).filter_map(|(_, part)| part.judged());
            judged.for_each(|judged| all.append(judged.held.matching(stays)));
        }
        all
    }
}
