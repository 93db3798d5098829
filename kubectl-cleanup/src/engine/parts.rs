//! The parts of a run, each judged on its own. Each policy is a part, and may split off others.

mod freshness;
mod schedule;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::{Index, IndexMut};
use std::time::Duration;

use tokio::time::Instant;

use super::evaluation::{EvaluationFailure, Evidence};
use super::ledger::Ledger;
use super::timers::keep_earliest;
use super::{KeptObjects, Level, Mode, Remark};
use crate::model::Tick;
use crate::model::source::Cause;
use crate::policy::Split;
use crate::support::failure::Failure;
use crate::support::timing::Timing;
use schedule::Activity;

pub const MAX_PARTS: usize = 10_000;

/// Never reused, so a late result cannot be taken for a newer namesake's.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PartId {
    /// The policy's place in the run.
    pub policy: usize,
    /// 0 for the policy itself.
    number: u64,
}

pub struct Parts {
    mode: Mode,
    /// A parent comes before its children.
    all: BTreeMap<PartId, Part>,
    /// For each policy.
    by_name: Vec<HashMap<String, PartId>>,
    last_number: u64,
}

#[derive(Default)]
pub struct Part {
    pub name: Option<String>,
    pub optional: bool,
    parent: Option<PartId>,
    /// Its latest evaluation.
    judged: Option<Judged>,
    activity: Activity,
    /// It may only confirm or drop steps, so that a run cannot chase a controller.
    closed: bool,
    /// When to evaluate it, even if nothing that it read changes.
    due: Option<Instant>,
    /// Its steps wait for an evaluation that begins after this.
    distrusted_at: Tick,
    /// When its latest patch or create ended.
    written_at: Tick,
    /// Failed evaluations in a row.
    failures: u32,
}

pub struct Judged {
    pub conclusion: Conclusion,
    pub held: KeptObjects,
    pub evidence: Vec<Evidence>,
    pub began: Tick,
    pub ended: Instant,
    pub took: Timing,
    pub cost: Duration,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Conclusion {
    Done,
    Waiting(String),
    Failed(EvaluationFailure),
}

impl Part {
    pub fn judged(&self) -> Option<&Judged> {
        self.judged.as_ref()
    }

    pub fn is_closed(&self) -> bool {
        self.closed
    }

    pub fn failures(&self) -> u32 {
        self.failures
    }

    pub fn failure(&self) -> Option<&EvaluationFailure> {
        match &self.judged.as_ref()?.conclusion {
            Conclusion::Failed(error) => Some(error),
            _ => None,
        }
    }

    pub fn waits_for(&self) -> Option<&str> {
        match &self.judged.as_ref().filter(|_| !self.closed)?.conclusion {
            Conclusion::Waiting(reason) => Some(reason),
            _ => None,
        }
    }

    /// The lists that its latest evaluation got an answer to.
    pub fn evidence(&self) -> impl Iterator<Item = &Evidence> {
        self.judged.iter().flat_map(|judged| &judged.evidence).filter(|it| it.read.result.is_ok())
    }

    /// Takes a new evaluation, and gives the one before it.
    pub fn replace(&mut self, judged: Judged) -> Option<Judged> {
        let has_failed = matches!(judged.conclusion, Conclusion::Failed(_));
        self.failures = if has_failed { self.failures + 1 } else { 0 };
        self.judged.replace(judged)
    }

    pub fn close(&mut self) {
        self.closed = true;
    }

    pub fn evaluate_by(&mut self, time: Instant) {
        keep_earliest(&mut self.due, time);
    }

    /// An optional part may lack a right or a type. A read that could work the next time is no
    /// such excuse, or the run would report success for what it never looked at.
    fn is_excused(&self) -> bool {
        let is_passing = |cause| !matches!(cause, Cause::Forbidden | Cause::NotServed);
        self.optional
            && !matches!(self.failure(), Some(EvaluationFailure::Unread(error)) if is_passing(error.cause))
    }

    /// Whether it cannot be judged, and has no excuse.
    pub fn is_blind(&self) -> bool {
        self.failure().is_some() && !self.is_excused()
    }

    /// An error under the part's name or, if it is excused, a warning.
    pub fn remark_on(&self, failure: &Failure) -> Remark {
        let level = if self.is_excused() { Level::Warning } else { Level::Error };
        let (part, subject) = (self.name.clone(), self.name.clone().unwrap_or_default());
        Remark { part, subject, ..Remark::new(level, failure.clone()) }
    }
}

impl Parts {
    pub fn new(mode: Mode, policies: usize) -> Self {
        let roots = (0..policies).map(|policy| (PartId { policy, number: 0 }, Part::default()));
        Self { mode, all: roots.collect(), by_name: vec![HashMap::new(); policies], last_number: 0 }
    }

    pub fn of(&self, policy: usize) -> impl Iterator<Item = (PartId, &Part)> + Clone {
        let [first, end] = [policy, policy + 1].map(|policy| PartId { policy, number: 0 });
        self.all.range(first..end).map(|(id, part)| (*id, part))
    }

    pub fn ids_of(&self, policy: usize) -> Vec<PartId> {
        self.of(policy).map(|(id, _)| id).collect()
    }

    pub fn iter(&self) -> impl Iterator<Item = (PartId, &Part)> {
        self.all.iter().map(|(id, part)| (*id, part))
    }

    pub fn get(&self, id: PartId) -> Option<&Part> {
        self.all.get(&id)
    }

    pub fn get_mut(&mut self, id: PartId) -> Option<&mut Part> {
        self.all.get_mut(&id)
    }

    pub fn all_answered(&self) -> bool {
        self.all.values().all(|part| part.judged.is_some())
    }

    /// Whether a part cannot be judged and has no excuse, or none of the optional ones.
    pub fn is_blind(&self) -> bool {
        self.all.values().any(Part::is_blind)
            || (0..self.by_name.len()).any(|policy| self.has_lost_every_option(policy))
    }

    /// Each of these failures is only a warning, but together they leave nothing to show.
    pub fn has_lost_every_option(&self, policy: usize) -> bool {
        let optional = || self.of(policy).map(|(_, part)| part).filter(|part| part.optional);
        optional().count() > 1
            && optional().all(|part| matches!(part.failure(), Some(EvaluationFailure::Unread(_))))
    }

    /// A part and those that split it off. Their reads are all its evidence.
    pub fn lineage(&self, id: PartId) -> impl Iterator<Item = &Part> {
        std::iter::successors(self.get(id), |part| self.get(part.parent?))
    }

    /// Adds the parts that are new. `false` if there would be too many.
    pub fn add(&mut self, parent: PartId, splits: &[Split]) -> bool {
        let by_name = &mut self.by_name[parent.policy];
        for Split { name, optional } in splits {
            if !by_name.contains_key(name) {
                if by_name.len() >= MAX_PARTS {
                    return false;
                }
                self.last_number += 1;
                let id = PartId { number: self.last_number, ..parent };
                let part = Part {
                    name: Some(name.clone()),
                    parent: Some(parent),
                    optional: *optional,
                    ..Part::default()
                };
                self.all.insert(id, part);
                by_name.insert(name.clone(), id);
            }
        }
        true
    }

    /// The parts below this one, but for the named children and what is below those.
    pub fn below(&self, parent: PartId, except: &[Split]) -> Vec<PartId> {
        let spared: HashSet<_> = except
            .iter()
            .filter_map(|split| self.by_name[parent.policy].get(&split.name))
            .collect();
        let mut below = BTreeSet::new();
        for (id, part) in self.all.range(parent..) {
            if part
                .parent
                .is_some_and(|its| (its == parent && !spared.contains(id)) || below.contains(&its))
            {
                below.insert(*id);
            }
        }
        below.into_iter().collect()
    }

    pub fn remove(&mut self, id: PartId) {
        let name = self.all.remove(&id).and_then(|part| part.name);
        if let Some(name) = name {
            self.by_name[id.policy].remove(&name);
        }
    }

    /// The parts whose evaluation can still matter.
    pub fn needed(&self, ledger: &Ledger) -> BTreeSet<PartId> {
        let mut needed = BTreeSet::new();
        for (id, part) in self.all.iter().rev() {
            if !part.closed || ledger.has_open(*id) || needed.contains(id) {
                needed.insert(*id);
                needed.extend(part.parent);
            }
        }
        needed
    }

    /// Lets go of the lists of the other parts, which ends their watches.
    pub fn release_idle(&mut self, ledger: &Ledger) {
        let needed = self.needed(ledger);
        let idle = self.all.iter_mut().filter(|(id, _)| !needed.contains(id));
        idle.filter_map(|(_, part)| part.judged.as_mut())
            .for_each(|judged| judged.evidence.clear());
    }
}

impl Index<PartId> for Parts {
    type Output = Part;

    fn index(&self, id: PartId) -> &Part {
        &self.all[&id]
    }
}

impl IndexMut<PartId> for Parts {
    fn index_mut(&mut self, id: PartId) -> &mut Part {
        self.all.get_mut(&id).expect("the part exists")
    }
}
