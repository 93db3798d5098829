//! A step that the guard has passed.

use std::ops::Deref;
use std::sync::Arc;

use jiff::Timestamp;

use super::Consequences;
use crate::model::{ApiType, Outcome, Step, Target, Verb};
use crate::record::{DeleteLimit, Member, NoticeRecord, StepRecord, TakenRecord, UserRecord};
use crate::relations::precedence::Prerequisite;
use crate::relations::{Cascade, Impact};

/// Nothing but the guard can build one.
#[derive(Debug)]
pub struct Guarded {
    step: Step,
    group: usize,
    consequences: Option<Box<Consequences>>,
    member: Arc<Member>,
    pub(super) max_deletes: Option<DeleteLimit>,
    notice: Option<Box<NoticeRecord>>,
    held_until: Option<Timestamp>,
    pub(super) owner: Option<Box<str>>,
    pub(super) peers: usize,
    /// Whether it takes back what an earlier run did.
    pub(super) restores: bool,
    /// Whether a yes is not enough, and the user must type the context's name.
    pub empties_a_cluster: bool,
}

impl Guarded {
    pub(super) fn new(
        step: Step,
        member: &Arc<Member>,
        group: usize,
        consequences: Option<Box<Consequences>>,
    ) -> Self {
        Self {
            step,
            group,
            consequences,
            member: member.clone(),
            max_deletes: None,
            notice: None,
            held_until: None,
            owner: None,
            peers: 0,
            restores: false,
            empties_a_cluster: false,
        }
    }

    /// The policy that proposed it, and its cluster.
    pub fn member(&self) -> &Arc<Member> {
        &self.member
    }

    /// The limit that it counts against.
    pub fn max_deletes(&self) -> Option<DeleteLimit> {
        self.max_deletes.filter(|_| self.may_delete())
    }

    pub(super) fn of_notice(
        step: Step,
        member: &Arc<Member>,
        group: usize,
        notice: NoticeRecord,
    ) -> Self {
        Self { notice: Some(notice.into()), ..Self::new(step, member, group, None) }.identified()
    }

    /// The host's own patch that holds a volume for this delete, which then comes after it.
    pub(super) fn hold_first(&mut self, patch: Step, until: Timestamp) -> Self {
        let hold =
            Self { held_until: Some(until), ..Self::new(patch, &self.member, self.group, None) };
        let hold = hold.identified();
        self.step.after.push(hold.id);
        hold
    }

    /// A date in the host's own patch is no part of what is approved.
    fn identified(mut self) -> Self {
        self.step.id = self.record(Outcome::Planned).identity();
        self
    }

    /// For the host's own patch that holds a disk.
    pub fn held_until(&self) -> Option<Timestamp> {
        self.held_until
    }

    /// Takes the volumes out of what goes with it.
    pub(super) fn spare_volumes(&mut self) -> Vec<Target> {
        self.consequences.as_mut().map(|it| it.cascade.spare_volumes()).unwrap_or_default()
    }

    /// For the host's own patch that gives notice, or takes it back.
    pub fn notice(&self) -> Option<&NoticeRecord> {
        self.notice.as_deref()
    }

    pub fn owner(&self) -> Option<&str> {
        self.owner.as_deref()
    }

    /// How many objects of its target's type are in scope, if they were counted.
    pub fn peers(&self) -> usize {
        self.peers
    }

    /// Whether it changes something that `restore` would put back.
    pub fn is_backed_up(&self) -> bool {
        self.action.verb() != Verb::Create && !self.only_waits() && self.notice.is_none()
    }

    /// Whether something would be lost if it went ahead with no journal. What a restore's patch
    /// replaces is in the journal that is being restored.
    pub fn needs_its_backup(&self) -> bool {
        self.is_backed_up() && (!self.restores || self.may_delete())
    }

    /// The same for the steps of one verdict that are tied by `after`.
    pub fn group(&self) -> usize {
        self.group
    }

    /// `None` if nothing goes with it.
    pub fn cascade(&self) -> Option<&Cascade> {
        self.consequences.as_ref().map(|it| &it.cascade).filter(|it| !it.is_empty())
    }

    /// `None` if it does nothing to the objects that stay.
    pub fn impact(&self) -> Option<&Impact> {
        self.consequences.as_ref().map(|it| &it.impact).filter(|it| !it.is_empty())
    }

    /// `None` in a plan that needs no order.
    pub fn stage(&self) -> Option<usize> {
        self.consequences.as_ref().map(|it| it.turn.stage).filter(|stage| *stage > 0)
    }

    pub fn prerequisites(&self) -> &[Arc<Prerequisite>] {
        self.consequences.as_ref().map_or(&[], |it| &it.turn.prerequisites)
    }

    /// One object that it waits for, and how many more it waits for with that one.
    pub fn predecessor(&self) -> Option<&(Target, usize)> {
        self.consequences.as_ref()?.turn.after.as_ref()
    }

    /// Whether the host has added it, for an object that a step of its group would take too late.
    pub fn is_early(&self) -> bool {
        self.consequences.as_ref().is_some_and(|it| it.is_early)
    }

    /// Every object that goes with it.
    pub fn contents(&self) -> &[Target] {
        self.cascade().map_or(&[], |cascade| &cascade.objects)
    }

    pub fn record(&self, outcome: Outcome) -> StepRecord {
        let mut record = StepRecord::of(self, outcome);
        record.member = Member::clone(&self.member);
        (record.notice, record.owner) = (self.notice().cloned(), self.owner().map(str::to_owned));
        (record.held_until, record.stage) = (self.held_until, self.stage());
        if let Some(Cascade { counts, volumes, held, .. }) = self.cascade() {
            record.holds.clone_from(held);
            record.contents =
                counts.iter().map(|(kind, (_, count))| (kind.clone(), *count)).collect();
            record.destroys.clone_from(volumes);
        }
        if let Some(Impact { needed_by, effects }) = self.impact() {
            record.needed_by = needed_by.iter().map(UserRecord::of).collect();
            record.effects.clone_from(effects);
        }
        record
    }

    /// What goes with it, by name.
    pub fn taken(&self) -> Vec<TakenRecord> {
        self.cascade().map(|it| it.records(&self.target)).unwrap_or_default()
    }

    /// An object of its backup that is known to hold a Secret's data.
    pub fn secret(&self) -> Option<&Target> {
        let mut all = std::iter::once(&self.target).chain(self.contents());
        let own = self.is_sensitive.then_some(&self.target);
        own.or_else(|| all.find(|it| it.is(ApiType::SECRETS))).filter(|_| self.is_backed_up())
    }
}

impl Deref for Guarded {
    type Target = Step;

    fn deref(&self) -> &Step {
        &self.step
    }
}
