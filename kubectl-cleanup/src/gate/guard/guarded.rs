//! A step that the guard has passed.

use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use crate::gate::cascade::Cascade;
use crate::model::{ApiType, Outcome, Step, Target, Verb};
use crate::record::{Member, StepRecord};

/// Nothing but the guard can build one.
#[derive(Debug)]
pub struct Guarded {
    step: Step,
    group: usize,
    cascade: Option<Box<Cascade>>,
    member: OnceLock<Arc<Member>>,
}

impl Guarded {
    pub(super) fn new(step: Step, group: usize, cascade: Option<Box<Cascade>>) -> Self {
        Self { step, group, cascade, member: OnceLock::new() }
    }

    /// Says which run of a group proposed it. That is for reports, and decides nothing.
    pub fn sign(&self, member: &Arc<Member>) {
        self.member.get_or_init(|| member.clone());
    }

    pub fn member(&self) -> &Member {
        self.member.get().map_or(Member::NONE, Arc::as_ref)
    }

    /// The same for the steps of one verdict that are tied by `after`.
    pub fn group(&self) -> usize {
        self.group
    }

    /// `None` if nothing goes with it.
    pub fn cascade(&self) -> Option<&Cascade> {
        self.cascade.as_deref()
    }

    /// Every object that goes with it.
    pub fn contents(&self) -> &[Target] {
        self.cascade().map_or(&[], |cascade| &cascade.objects)
    }

    pub fn record(&self, outcome: Outcome) -> StepRecord {
        let mut record = StepRecord::of(self, outcome);
        record.member = self.member().clone();
        if let Some(Cascade { counts, volumes, .. }) = self.cascade() {
            record.contents =
                counts.iter().map(|(kind, (_, count))| (kind.clone(), *count)).collect();
            record.destroys.clone_from(volumes);
        }
        record
    }

    /// Whether a whole backup would write a Secret's data to disk.
    pub fn touches_secrets(&self) -> bool {
        self.needs_secrets() || self.contents().iter().any(is_secret)
    }

    /// Whether it may not go without that: it is a Secret, or a Namespace that holds one. A Secret
    /// that only goes with its owner can be left out.
    pub fn needs_secrets(&self) -> bool {
        let is_backed_up = self.action.verb() != Verb::Create && !self.only_waits();
        let is_inside = |it: &Target| {
            self.target.api_type().is(ApiType::NAMESPACES)
                && it.namespace() == Some(&self.target.object.name)
        };
        is_backed_up
            && (is_secret(&self.target)
                || self.contents().iter().any(|it| is_secret(it) && is_inside(it)))
    }
}

fn is_secret(target: &Target) -> bool {
    target.api_type().is(ApiType::SECRETS)
}

impl Deref for Guarded {
    type Target = Step;

    fn deref(&self) -> &Step {
        &self.step
    }
}
