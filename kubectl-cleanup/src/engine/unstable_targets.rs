//! Targets that change faster than their evidence can be read. They are kept, not chased.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use jiff::Timestamp;

use crate::gate::guard::Verdict;
use crate::model::StepId;
use crate::policy::Kept;

const REASON: &str = "it keeps changing";

/// The steps on such targets, and when each gets another chance.
#[derive(Default)]
pub struct UnstableTargets(HashMap<StepId, Option<Timestamp>>);

impl UnstableTargets {
    pub fn keep(&mut self, step: StepId, now: Timestamp, lasting: Option<Duration>) {
        self.0.insert(step, lasting.and_then(|lasting| now.checked_add(lasting).ok()));
    }

    /// Takes those steps out of a verdict, with the ones that are tied to them.
    pub fn hold_back(&mut self, verdict: &mut Verdict, now: Timestamp) {
        self.0.retain(|_, until| until.is_none_or(|until| now < until));
        if self.0.is_empty() {
            return;
        }
        let unstable = verdict.passed.iter().filter(|step| self.0.contains_key(&step.id));
        let groups: HashSet<_> = unstable.map(|step| step.group()).collect();
        for step in verdict.passed.extract_if(.., |step| groups.contains(&step.group())) {
            let reason = match self.0.get(&step.id) {
                Some(until) => {
                    verdict.wake_at = verdict.wake_at.into_iter().chain(*until).min();
                    REASON
                }
                None => "it goes only together with an object that keeps changing",
            };
            verdict.held_steps.push(step.id);
            verdict.protected.push(Kept::new(step.target.clone(), reason.into()));
        }
    }
}
