//! Puts steps in order: what each waits for, and its stage, which is how many rounds of waiting
//! come before it, plus one.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use crate::model::{Key, Step, Target, key};
use crate::record::{Effect, EffectKind};
use crate::relations::effect;
use crate::relations::precedence::{Precedence, Prerequisite, Until};

/// A step's place in the order.
#[derive(Debug, Default)]
pub struct Turn {
    /// From 1. It is 0 throughout a plan in which no step waits for another.
    pub stage: usize,
    pub prerequisites: Vec<Arc<Prerequisite>>,
    /// The target of one step that it waits for, and how many more it waits for with that one.
    pub after: Option<(Target, usize)>,
    pub circles: Vec<Effect>,
}

/// A step that has passed, and what goes with it.
pub type Passed<'a> = (&'a Step, &'a [Target]);

/// Steps that wait for other steps, by their positions.
struct Wait {
    /// `None` for a policy's own order, which never gives way.
    prerequisite: Option<Arc<Prerequisite>>,
    first: BTreeSet<usize>,
    then: BTreeSet<usize>,
}

/// One for each step, or none at all if there is nothing to order.
pub fn turns(steps: &[Passed], precedences: Vec<Precedence>) -> Vec<Turn> {
    if precedences.is_empty() {
        return Vec::new();
    }
    let mut turns = Vec::from_iter(steps.iter().map(|_| Turn::default()));
    let mut waits = waits(steps, precedences);
    let is_ordered = waits.iter().any(|it| !it.first.is_empty() && !it.then.is_empty());
    waits.extend(policys_own(steps));
    let stages = loop {
        match stages(steps.len(), &waits) {
            Ok(stages) => break stages,
            Err(Circle { wait, step, first }) => {
                waits[wait].then.remove(&step);
                let first = &steps[first].0.target;
                let text = format!("does not wait for {}, which waits for it", first.short_name());
                turns[step].circles.push(effect(EffectKind::Circle, first, text));
            }
        }
    };
    turns.iter_mut().zip(stages).filter(|_| is_ordered).for_each(|(it, stage)| it.stage = stage);
    // Each step names the last of what it waits for.
    waits.sort_by_cached_key(|it| it.first.iter().map(|at| turns[*at].stage).max());
    for Wait { prerequisite, first, then } in &waits {
        for (prerequisite, at) in
            prerequisite.iter().flat_map(|it| then.iter().map(move |at| (it, *at)))
        {
            turns[at].prerequisites.push(prerequisite.clone());
            if let Some(one) = first.first() {
                turns[at].after = Some((steps[*one].0.target.clone(), first.len() - 1));
            }
        }
    }
    turns
}

fn waits(steps: &[Passed], precedences: Vec<Precedence>) -> Vec<Wait> {
    // For each object the steps that remove it, its own first and then those that take least.
    let mut takers = HashMap::<Key, Vec<usize>>::new();
    let mut deletes: Vec<_> =
        (0..steps.len()).filter(|at| steps[*at].0.may_delete() || steps[*at].0.pauses()).collect();
    deletes.sort_by_key(|at| steps[*at].1.len());
    deletes.iter().for_each(|at| takers.entry(key(&steps[*at].0.target)).or_default().push(*at));
    for at in deletes {
        steps[at].1.iter().for_each(|it| takers.entry(key(it)).or_default().push(at));
    }
    let takers_of = |object: &Target| takers.get(&key(object)).cloned().unwrap_or_default();
    let first_taker = |object: &Target| takers.get(&key(object)).map(|all| all[0]);
    let wait = |prerequisite: Prerequisite, then| {
        let first = prerequisite.objects.iter().filter_map(first_taker).collect();
        Wait { prerequisite: Some(prerequisite.into()), first, then }
    };
    let mut waits = Vec::new();
    for Precedence { first, then } in precedences {
        let mut then: BTreeSet<_> = then.into_iter().flat_map(takers_of).collect();
        then.retain(|at| !steps[*at].0.only_waits());
        if first.until == Until::Deleted {
            // A step that takes one of them along need not wait for it.
            first.objects.iter().flat_map(takers_of).for_each(|at| _ = then.remove(&at));
        }
        // A step that itself removes some of them, as a Namespace may, still waits for the rest.
        let takers = first.objects.iter().filter_map(first_taker);
        let both: BTreeSet<_> = takers.filter(|at| then.remove(at)).collect();
        if !both.is_empty() {
            let is_anothers = |it: &&Target| first_taker(it).is_none_or(|at| !both.contains(&at));
            let objects = first.objects.iter().filter(is_anothers).cloned().collect();
            waits.push(wait(Prerequisite { objects, until: first.until }, both));
        }
        waits.push(wait(first, then));
    }
    waits
}

fn policys_own(steps: &[Passed]) -> Vec<Wait> {
    let places: HashMap<_, _> = steps.iter().map(|(step, _)| step.id).zip(0..).collect();
    let followers = steps.iter().zip(0..).filter(|((step, _), _)| !step.after.is_empty());
    let waits = followers.map(|((step, _), at)| {
        let first = step.after.iter().filter_map(|id| places.get(id).copied()).collect();
        Wait { prerequisite: None, first, then: BTreeSet::from([at]) }
    });
    waits.collect()
}

/// The weakest link of a circle: because of this wait, one step waits for another.
#[derive(Clone, Copy)]
struct Circle {
    wait: usize,
    step: usize,
    first: usize,
}

fn stages(count: usize, waits: &[Wait]) -> Result<Vec<usize>, Circle> {
    let (mut awaited_by, mut waiting_in) = (vec![Vec::new(); count], vec![Vec::new(); count]);
    for (at, wait) in waits.iter().enumerate().filter(|(_, it)| !it.first.is_empty()) {
        wait.first.iter().for_each(|step| awaited_by[*step].push(at));
        wait.then.iter().for_each(|step| waiting_in[*step].push(at));
    }
    let mut open_steps: Vec<_> = waits.iter().map(|it| it.first.len()).collect();
    let mut open_waits: Vec<_> = waiting_in.iter().map(Vec::len).collect();
    let mut stages = vec![0; count];
    let mut round: Vec<_> = (0..count).filter(|at| open_waits[*at] == 0).collect();
    for stage in 1.. {
        round.iter().for_each(|step| stages[*step] = stage);
        let ended = round.iter().flat_map(|step| &awaited_by[*step]);
        let ended = ended.filter(|wait| count_down(&mut open_steps[**wait]));
        let freed = ended.flat_map(|wait| &waits[*wait].then).copied();
        round = freed.filter(|step| count_down(&mut open_waits[*step])).collect();
        if round.is_empty() {
            break;
        }
    }
    // From a step that never got its turn, following what it waits for must lead round.
    let link = |step: usize| {
        let unstaged = |wait: &usize| waits[*wait].first.iter().find(|it| stages[**it] == 0);
        waiting_in[step]
            .iter()
            .find_map(|wait| Some(Circle { wait: *wait, step, first: *unstaged(wait)? }))
    };
    let start = stages.iter().position(|stage| *stage == 0).and_then(link);
    let path = std::iter::successors(start, |it| link(it.first));
    let strength = |it: &Circle| waits[it.wait].prerequisite.as_ref().map(|it| it.until).ok_or(());
    match path.skip(count).take(count).min_by_key(strength) {
        Some(weakest) => Err(weakest),
        None => Ok(stages),
    }
}

/// True when it reaches 0.
fn count_down(count: &mut usize) -> bool {
    *count -= 1;
    *count == 0
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wait(until: Option<Until>, first: &[usize], then: &[usize]) -> Wait {
        let prerequisite = until.map(|until| Prerequisite { objects: Vec::new(), until }.into());
        let set = |steps: &[usize]| steps.iter().copied().collect();
        Wait { prerequisite, first: set(first), then: set(then) }
    }

    #[test]
    fn a_stage_comes_after_all_that_its_steps_wait_for() {
        let gone = Some(Until::Gone);
        let waits = [wait(gone, &[3], &[0, 1]), wait(gone, &[1, 3], &[2]), wait(gone, &[], &[4])];
        assert_eq!(stages(5, &waits).ok(), Some(vec![2, 2, 3, 1, 1]));
    }

    #[test]
    fn a_circle_gives_way_at_its_weakest_link() {
        let (deleted, gone) = (Some(Until::Deleted), Some(Until::Gone));
        for (strengths, weakest) in [([gone, deleted, None], 1), ([None, None, gone], 2)] {
            let mut waits = Vec::from_iter(
                (0..3).map(|at| wait(strengths[at], &[at + 1], &[(at + 1) % 3 + 1])),
            );
            waits.push(wait(deleted, &[1], &[0]));
            assert_eq!(stages(4, &waits).err().map(|it| it.wait), Some(weakest));
        }
    }
}
