//! The parts of a policy, each judged on its own.

mod freshness;
mod schedule;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::{Index, IndexMut};
use std::time::Duration;

use tokio::time::Instant;

use super::evaluation::{EvaluationFailure, Evidence};
use super::ledger::Ledger;
use super::timers::keep_earliest;
use super::{KeptObjects, Mode, Problem, Remark};
use crate::model::Tick;
use crate::model::source::Cause;
use crate::policy::Split;
use crate::support::failure::Failure;
use crate::support::timing::Timing;
use schedule::Activity;

pub const MAX_PARTS: usize = 10_000;

/// Never reused, so a late result cannot be taken for a newer namesake's.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PartId(u64);

pub struct Parts {
    mode: Mode,
    /// A parent comes before its children.
    all: BTreeMap<PartId, Part>,
    by_name: HashMap<String, PartId>,
    last: PartId,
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
    /// EvaluationFailure evaluations in a row.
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

    /// An error under the part's name or, if it is excused, a warning.
    pub fn remark_on(&self, failure: &Failure) -> Remark {
        let failure = match &self.name {
            Some(name) => failure.clone().during(name),
            None => failure.clone(),
        };
        if self.is_excused() {
            Remark::Warning(failure.message)
        } else {
            Remark::Error(Problem { failure, part: self.name.clone() })
        }
    }
}

impl Parts {
    pub fn new(mode: Mode) -> Self {
        let root = PartId::default();
        Self { mode, all: [(root, Part::default())].into(), by_name: HashMap::new(), last: root }
    }

    /// What stays, by the latest evaluations.
    pub fn held(&self) -> KeptObjects {
        let mut all = KeptObjects::default();
        for Judged { held, .. } in self.all.values().filter_map(Part::judged) {
            all.protected.extend_from_slice(&held.protected);
            all.filtered.extend_from_slice(&held.filtered);
            all.by_policy.extend_from_slice(&held.by_policy);
        }
        all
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
        self.all.values().any(|part| !part.is_excused() && part.failure().is_some())
            || self.has_lost_every_option()
    }

    /// Each of these failures is only a warning, but together they leave nothing to show.
    pub fn has_lost_every_option(&self) -> bool {
        let optional = || self.all.values().filter(|part| part.optional);
        optional().count() > 1
            && optional().all(|part| matches!(part.failure(), Some(EvaluationFailure::Unread(_))))
    }

    /// A part and those that split it off. Their reads are all its evidence.
    pub fn lineage(&self, id: PartId) -> impl Iterator<Item = &Part> {
        std::iter::successors(self.get(id), |part| self.get(part.parent?))
    }

    /// Adds the parts that are new. `false` if there would be too many.
    pub fn add(&mut self, parent: PartId, splits: &[Split]) -> bool {
        for Split { name, optional } in splits {
            if !self.by_name.contains_key(name) {
                if self.all.len() > MAX_PARTS {
                    return false;
                }
                self.last.0 += 1;
                let part = Part {
                    name: Some(name.clone()),
                    parent: Some(parent),
                    optional: *optional,
                    ..Part::default()
                };
                self.all.insert(self.last, part);
                self.by_name.insert(name.clone(), self.last);
            }
        }
        true
    }

    /// The parts below this one, but for the named children and what is below those.
    pub fn below(&self, parent: PartId, except: &[Split]) -> Vec<PartId> {
        let spared: HashSet<_> =
            except.iter().filter_map(|split| self.by_name.get(&split.name)).collect();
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
            self.by_name.remove(&name);
        }
    }

    /// The parts whose evaluation can still matter.
    pub fn needed(&self, ledger: &Ledger) -> BTreeSet<PartId> {
        let mut needed = BTreeSet::new();
        for (id, part) in self.all.iter().rev() {
            if !part.closed || !ledger[*id].open.is_empty() || needed.contains(id) {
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
