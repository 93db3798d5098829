//! Decides which proposed steps may become writes. It is pure: all it knows is in its arguments.

#[cfg(test)]
mod cascade_tests;
mod disk_hold;
mod filters;
mod guarded;
mod marks;
mod name_lists;
mod notice;
mod ordering;
mod stages;
mod ties;
mod unseen;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::surroundings::{Gap, REFUSAL_STANDS, Surroundings};
use crate::model::{Notices, Step, StepId, Target, Verb};
use crate::policy::{Kept, shortened};
use crate::record::{CascadeCheck, DeleteLimit, Member};
use crate::relations::reading::needing_kinds;
use crate::relations::{Cascade, DisksInUse, Graph, Impact, TOKEN_ACCOUNT_UID};
pub use filters::Filters;
pub use guarded::Guarded;
pub use marks::{KEEP_MARK, Protection, foreign_marks};
pub use name_lists::NameLists;
pub use notice::{EarlierNotices, Notice};

#[derive(Debug, Clone, Default)]
pub struct Guard {
    /// The policy whose steps it judges, and its cluster.
    pub member: Arc<Member>,
    /// `None` for a restore, which only takes back what this tool did.
    pub protection: Option<Protection>,
    pub filters: Filters,
    /// Replaces each step's own time to settle.
    pub settle: Option<Duration>,
    pub cascade_check: CascadeCheck,
    pub notice: Option<Notice>,
    /// For how long a disk is kept that a step would destroy.
    pub hold_disks: Option<Duration>,
    /// The label or annotation that names an object's owner.
    pub owner_key: Option<String>,
    pub max_deletes: Option<DeleteLimit>,
    /// The user has named each target, so that it is a failure if one is protected.
    pub insists: bool,
    pub empties_a_cluster: bool,
}

#[derive(Default)]
pub struct Verdict {
    pub passed: Vec<Arc<Guarded>>,
    pub protected: Vec<Kept>,
    pub filtered: Vec<Kept>,
    pub held_steps: Vec<StepId>,
    /// Why some steps could not be judged, which is a failure of the run.
    pub problems: Vec<String>,
    /// When a step that is held back may no longer be.
    pub wake_at: Option<Timestamp>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum HeldBack {
    /// Perhaps only until a time.
    Protected(String, Option<Timestamp>),
    Filtered(String),
    TooYoung(String, Timestamp),
    /// What it takes with it cannot be seen, for this cause, which may be a failure of the run.
    Unseen {
        reason: String,
        problem: Option<String>,
    },
}

impl Guard {
    pub fn is_for_a_restore(&self) -> bool {
        self.protection.is_none()
    }

    /// The labels and annotations that it looks at.
    pub fn keys(&self) -> BTreeSet<String> {
        let own = marks::keys().chain(Notices::ANNOTATIONS).chain([TOKEN_ACCOUNT_UID]);
        own.map(str::to_owned).chain(self.owner_key.clone()).chain(self.filters.keys()).collect()
    }

    /// Judges the plans of several parts as one, since what a delete takes with it depends on what
    /// else goes. `elsewhere` is what the run's other parts delete.
    pub fn judge(
        &self,
        plans: Vec<Vec<Step>>,
        around: &Surroundings,
        elsewhere: &[Target],
        now: Timestamp,
    ) -> Vec<Verdict> {
        let sizes: Vec<_> = plans.iter().map(Vec::len).collect();
        let steps = plans
            .into_iter()
            .reduce(|mut all, plan| {
                all.extend(plan);
                all
            })
            .unwrap_or_default();
        let groups = ties::groups(&steps);
        let targets = steps.iter().map(|step| &step.target).filter(|it| !it.object.uid.is_empty());
        let graph = Graph::new(&around.objects, targets.chain(&around.twins));
        let mut rulings = self.rule(&steps, &groups, around, &graph, elsewhere, now);
        let mut early = HashMap::<_, Vec<_>>::new();
        if !self.is_for_a_restore() {
            let all = ordering::order(&steps, &mut rulings, &graph, elsewhere);
            all.into_iter().for_each(|it| early.entry(it.container).or_default().push(it));
        }
        let mut settling: HashMap<usize, Duration> = HashMap::new();
        for (step, group) in steps.iter().zip(&groups).filter(|(step, _)| !step.settle.is_zero()) {
            let longest = settling.entry(*group).or_default();
            *longest = step.settle.max(*longest);
        }

        let mut ruled = steps.into_iter().zip(groups).zip(rulings).enumerate();
        let verdicts = sizes.into_iter().map(|size| {
            let mut verdict = Verdict::default();
            for (at, ((step, group), ruling)) in ruled.by_ref().take(size) {
                let settle = self.settle.or(settling.get(&group).copied()).unwrap_or_default();
                let early = early.remove(&at).into_iter().flatten();
                let early = early.map(|it| (it.step, Ok(Some(it.consequences))));
                for (step, ruling) in early.chain([(step, ruling)]) {
                    match ruling {
                        Ok(consequences) => {
                            let step = Guarded::new(
                                Step { settle, ..step },
                                &self.member,
                                group,
                                consequences,
                            );
                            verdict.passed.extend(self.complete(step, around, now));
                        }
                        Err(hold) => {
                            if self.insists
                                && let HeldBack::Protected(reason, _)
                                | HeldBack::Unseen { reason, problem: None } = &*hold
                            {
                                verdict
                                    .problems
                                    .push(format!("{} is not deleted: {reason}", step.target));
                            }
                            let is_named = self.filters.names.includes(&step.target);
                            verdict.hold(step, *hold, is_named, now)
                        }
                    }
                }
            }
            verdict
        });
        verdicts.collect()
    }

    /// Gives a step that has passed, after the patches that hold its disks.
    fn complete(
        &self,
        mut step: Guarded,
        around: &Surroundings,
        now: Timestamp,
    ) -> impl Iterator<Item = Arc<Guarded>> {
        step.max_deletes = self.max_deletes.filter(|_| !step.is_early());
        step.owner = self.owner_of(&step.target, around);
        step.peers = around.peers.of(&step.target);
        (step.restores, step.empties_a_cluster) = (self.is_for_a_restore(), self.empties_a_cluster);
        let holds = self.hold_disks.map(|it| disk_hold::hold(&mut step, it, now));
        holds.into_iter().flatten().chain([step]).map(Arc::new)
    }

    /// Under `--notice`, no verdict is final before this.
    pub fn give_notice(
        &self,
        verdict: &mut Verdict,
        earlier_notices: EarlierNotices,
        around: &Surroundings,
        now: Timestamp,
    ) {
        if let Some(notice) = &self.notice {
            notice.serve(
                verdict,
                earlier_notices,
                &self.member,
                |target| self.owner_of(target, around),
                now,
            );
        }
    }

    /// Whether a step is held back whatever its surroundings, so that they need not be read.
    pub fn rules_out(&self, step: &Step, now: Timestamp) -> bool {
        self.own_hold(step, &Surroundings::default(), &Graph::default(), now).is_some()
    }

    fn rule<'a>(
        &self,
        steps: &'a [Step],
        groups: &[usize],
        around: &Surroundings,
        graph: &Graph<'a>,
        elsewhere: &'a [Target],
        now: Timestamp,
    ) -> Vec<Ruling> {
        let own =
            |step| self.own_hold(step, around, graph, now).map_or(Ok(None), |it| Err(it.into()));
        let mut rulings: Vec<Ruling> = steps.iter().map(own).collect();
        for at in self.filters.names.unnamed(steps) {
            rulings[at] = Err(HeldBack::Filtered("`--include` does not name it".to_owned()).into());
        }

        // An owner that is held back keeps what it shares with others, so those are judged again.
        loop {
            spread_holds(steps, groups, &mut rulings);
            let takes_others = |at: &usize| rulings[*at].is_ok() && steps[*at].may_take_others();
            let roots: Vec<_> = (0..steps.len())
                .filter(|_| self.protection.is_some())
                .filter(takes_others)
                .collect();
            let takers = Vec::from_iter(roots.iter().map(|at| &steps[*at]));
            let going = graph.going(&takers, elsewhere);
            let cascades = graph.cascades(&takers, elsewhere, &going);
            let disks = DisksInUse::after(takers.iter().copied().zip(&cascades), &around.objects);
            let mut is_settled = true;
            for (at, cascade) in roots.into_iter().zip(cascades) {
                let step = &steps[at];
                let impact = graph.impact(step, &cascade.objects, &going);
                let objection = || {
                    disks.objection(step, &cascade).or_else(|| self.need_of(step, &impact, around))
                };
                let hold = self.cascade_hold(step, &cascade, around, graph, now);
                rulings[at] = match hold.or_else(|| Some(HeldBack::Protected(objection()?, None))) {
                    Some(hold) => Err(hold.into()),
                    None => {
                        let has_any = !cascade.objects.is_empty() || !impact.is_empty();
                        Ok(has_any.then(|| {
                            Consequences { cascade, impact, ..Consequences::default() }.into()
                        }))
                    }
                };
                is_settled &= rulings[at].is_ok();
            }
            if is_settled {
                return rulings;
            }
        }
    }

    /// Of an object that is served under several types, the strictest hold on any.
    fn own_hold<'a>(
        &self,
        step: &'a Step,
        around: &Surroundings,
        graph: &Graph<'a>,
        now: Timestamp,
    ) -> Option<HeldBack> {
        let Step { target, action, .. } = step;
        let unconditional = target.object.uid.is_empty() || target.object.version.is_empty();
        let excluded = || {
            graph
                .twins(target)
                .skip(1)
                .filter(|_| step.may_delete())
                .find_map(|it| self.filters.excludes(it))
        };
        let by_policy =
            || Some((step.protects(target).filter(|_| step.may_delete())?.into(), None));
        let protected = || {
            graph
                .twins(target)
                .find_map(|it| self.protects(it, around, graph, now))
                .or_else(by_policy)
        };
        match action.verb() {
            Verb::Await => None,
            Verb::Delete | Verb::Patch if unconditional => Some(HeldBack::Protected(
                "it has no UID or no version to make the write conditional on".into(),
                None,
            )),
            _ if self.hold_disks.is_some() && step.destroys_own_disk() => {
                Some(HeldBack::Protected(
                    "`--hold-disks` cannot hold a disk whose volume is itself to go".into(),
                    None,
                ))
            }
            _ => (self.filters.hold(step, now))
                .or_else(|| excluded().map(HeldBack::Filtered))
                .or_else(|| protected().map(|(reason, until)| HeldBack::Protected(reason, until))),
        }
    }

    fn cascade_hold<'a>(
        &self,
        step: &'a Step,
        cascade: &'a Cascade,
        around: &Surroundings,
        graph: &Graph<'a>,
        now: Timestamp,
    ) -> Option<HeldBack> {
        let taken = || cascade.objects.iter().flat_map(|it| graph.twins(it));
        let is_container = graph.twins(&step.target).any(|it| it.api_type().is_container());
        let verb = if is_container { "holds" } else { "would take along" };
        for taken in taken() {
            let by_policy = || step.protects(taken).map(str::to_owned);
            let spared = || Some((self.filters.excludes(taken).or_else(by_policy)?, None));
            if let Some((reason, until)) = self.protects(taken, around, graph, now).or_else(spared)
            {
                let reason = format!("it {verb} {taken}, which stays: {reason}");
                return Some(HeldBack::Protected(reason, until));
            }
        }

        if around.gaps.is_empty() {
            return None;
        }
        let going: Vec<_> = graph.twins(&step.target).chain(taken()).collect();
        unseen::hold(self.cascade_check, step, &going, &around.gaps, graph)
    }

    /// Why a step stays that its policy wants only if nothing needs its target.
    fn need_of(&self, step: &Step, impact: &Impact, around: &Surroundings) -> Option<String> {
        let target = Some(&step.target).filter(|_| step.unless_needed)?;
        // No tenant may see the cluster-scoped objects, and few of those point into a namespace.
        let hides_users = |gap: &&Gap| {
            needing_kinds(target.api_type())
                .filter(|kind| kind.namespaced || gap.is_passing || target.namespace().is_none())
                .any(|kind| gap.hides(kind, target.cluster(), target.namespace()))
        };
        match (impact.needed_by.first(), around.unread.iter().chain(&around.gaps).find(hides_users))
        {
            (Some((user, _)), _) => Some(format!("{user} needs it")),
            (_, Some(gap)) => Some(format!("what needs it is not known: {}", gap.why)),
            _ => (self.cascade_check == CascadeCheck::Off)
                .then(|| "`--cascade-check=off` does not look for what needs it".to_owned()),
        }
    }

    fn protects<'a>(
        &self,
        target: &'a Target,
        around: &Surroundings,
        graph: &Graph<'a>,
        now: Timestamp,
    ) -> Option<(String, Option<Timestamp>)> {
        let claims: Vec<_> = graph.claims_of(target).collect();
        let namespace = target.namespace().or(target.object.claimed_in());
        self.protection.as_ref()?.reason(target, &claims, around.namespace(target, namespace), now)
    }

    fn owner_of(&self, target: &Target, around: &Surroundings) -> Option<Box<str>> {
        let key = self.owner_key.as_ref()?;
        let objects =
            std::iter::once(&*target.object).chain(around.namespace(target, target.namespace()));
        let places = objects.flat_map(|object| [&object.labels, &object.annotations]);
        let owner = places.filter_map(|it| it.get(key)).find(|owner| !owner.trim().is_empty())?;
        Some(shortened(owner.clone()).into())
    }
}

/// What follows from a step that passes.
#[derive(Debug, Default)]
struct Consequences {
    cascade: Cascade,
    impact: Impact,
    turn: stages::Turn,
    /// The host has added it, for an object that another step would take too late.
    is_early: bool,
}

/// The consequences of a step that passes, if it has any, or why it does not pass.
type Ruling = Result<Option<Box<Consequences>>, Box<HeldBack>>;

/// Steps that are tied together are held back together.
fn spread_holds(steps: &[Step], groups: &[usize], rulings: &mut [Ruling]) {
    let mut first_held = HashMap::new();
    for at in (0..steps.len()).filter(|at| rulings[*at].is_err()) {
        first_held.entry(groups[at]).or_insert(at);
    }
    for (at, held) in (0..steps.len()).filter_map(|at| Some((at, *first_held.get(&groups[at])?))) {
        if let (Ok(_), Err(hold)) = (&rulings[at], &rulings[held]) {
            rulings[at] = Err(hold.spread_from(&steps[held].target).into());
        }
    }
}

impl HeldBack {
    /// The hold on the steps that are tied to a held one.
    fn spread_from(&self, held: &Target) -> Self {
        let spread = |reason| format!("it goes only together with {held}, which stays: {reason}");
        match self {
            Self::Protected(reason, _) | Self::Unseen { reason, .. } => {
                Self::Protected(spread(reason), None)
            }
            Self::Filtered(reason) | Self::TooYoung(reason, _) => Self::Filtered(spread(reason)),
        }
    }
}

impl Verdict {
    fn hold(
        &mut self,
        Step { id, target, .. }: Step,
        hold: HeldBack,
        is_named: bool,
        now: Timestamp,
    ) {
        self.held_steps.push(id);
        let (list, reason, until) = match hold {
            HeldBack::Protected(reason, until) => (&mut self.protected, reason, until),
            HeldBack::Filtered(reason) => (&mut self.filtered, reason, None),
            HeldBack::TooYoung(reason, until) => (&mut self.filtered, reason, Some(until)),
            HeldBack::Unseen { reason, problem } => {
                self.problems.extend(problem.filter(|_| self.problems.is_empty()));
                (&mut self.protected, reason, now.checked_add(REFUSAL_STANDS).ok())
            }
        };
        list.extend(is_named.then(|| Kept::new(target, reason)));
        self.wake_at = self.wake_at.into_iter().chain(until).min();
    }
}

#[cfg(test)]
mod tests;
