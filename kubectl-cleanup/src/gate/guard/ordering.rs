//! Gives the steps that have passed their turns, and adds those that an order needs.

use std::collections::HashSet;

use super::stages::{self, Passed, Turn};
use super::{Consequences, Ruling};
use crate::model::{Action, Propagation, Step, Target, key};
use crate::relations::precedence::Departure;
use crate::relations::{Going, Graph};

/// A step for an object that would go with a Namespace or a CRD, too late for its controller.
pub(super) struct EarlyDelete {
    /// The position of the step that would take it.
    pub container: usize,
    pub step: Step,
    pub consequences: Box<Consequences>,
}

pub(super) fn order<'a>(
    steps: &'a [Step],
    rulings: &mut [Ruling],
    graph: &Graph<'a>,
    elsewhere: &'a [Target],
) -> Vec<EarlyDelete> {
    let places: Vec<_> = (0..steps.len()).filter(|at| rulings[*at].is_ok()).collect();
    let taken = |at: usize| rulings[at].iter().flatten().next().map(|it| &it.cascade.objects[..]);
    let mut passed: Vec<Passed> =
        places.iter().map(|at| (&steps[*at], taken(*at).unwrap_or_default())).collect();
    let deletes: Vec<_> = passed.iter().map(|it| it.0).filter(|it| it.may_delete()).collect();
    let mut targets: Vec<_> = deletes.iter().map(|step| &step.target).collect();
    let mut seen: HashSet<_> = HashSet::new();
    let taken: Vec<_> =
        passed.iter().flat_map(|it| it.1).filter(|it| seen.insert(key(it))).collect();

    let doomed = [&targets[..], &taken].concat();
    let going = std::cell::LazyCell::new(|| graph.going(&deletes, elsewhere));
    let departures = graph.departures(&doomed, || &*going);
    let mut early = match departures.is_empty() {
        true => Vec::new(),
        false => early_deletes(&passed, &places, graph, &departures, &going),
    };
    targets.extend(early.iter().map(|it| &it.step.target));
    passed.extend(early.iter().map(|it| (&it.step, &it.consequences.cascade.objects[..])));
    let paused = passed.iter().map(|it| it.0).filter(|it| it.pauses()).map(|it| &it.target);
    let paused: Vec<_> = paused.collect();
    let mut turns =
        stages::turns(&passed, graph.precedences(&targets, &taken, &paused, &departures));

    let effects = departures.iter().filter_map(|it| {
        let effect = it.effect()?;
        let is_it = |object: &Target| key(object) == key(it.workload);
        let takes_it = |(step, taken): &Passed| is_it(&step.target) || taken.iter().any(is_it);
        Some((*places.get(passed.iter().position(takes_it)?)?, effect))
    });
    for (at, effect) in Vec::from_iter(effects) {
        if let Ok(consequences) = &mut rulings[at] {
            consequences.get_or_insert_default().impact.effects.insert(0, effect);
        }
    }
    let of_early = turns.split_off(places.len().min(turns.len()));
    early.iter_mut().zip(of_early).for_each(|(it, turn)| it.consequences.take(turn));
    for (at, turn) in places.into_iter().zip(turns) {
        if let Ok(consequences) = &mut rulings[at] {
            consequences.get_or_insert_default().take(turn);
        }
    }
    early
}

fn early_deletes<'a>(
    passed: &[Passed<'a>],
    places: &[usize],
    graph: &Graph<'a>,
    departures: &[Departure<'a>],
    going: &Going<'a>,
) -> Vec<EarlyDelete> {
    let deletes = passed.iter().filter(|(step, _)| step.may_delete());
    let mut have_steps: HashSet<_> = deletes.map(|(step, _)| key(&step.target)).collect();
    let (mut containers, mut steps, held_roots) =
        (Vec::new(), Vec::new(), graph.held_roots(departures));
    let all = passed.iter().zip(places).filter(|(it, _)| it.0.target.api_type().is_container());
    for ((container, contents), at) in all {
        let reason =
            format!("it goes with {}, while its controller runs", container.target.short_name());
        let roots = held_roots(contents).into_iter();
        for object in roots.filter(|it| have_steps.insert(key(it))) {
            // It must take no more than was guarded and shown for its container.
            let propagation =
                if going.orphans(object) { Propagation::Orphan } else { Propagation::Background };
            let action = Action::Delete { propagation, clear_finalizers: false };
            let step = Step::new(object.clone(), action, reason.clone());
            steps.push(Step { is_sensitive: container.is_sensitive, ..step });
            containers.push(*at);
        }
    }
    let cascades = graph.cascades(&Vec::from_iter(&steps), &[], going);
    let all = containers.into_iter().zip(steps).zip(cascades);
    let early = all.map(|((container, step), cascade)| {
        let consequences = Consequences { cascade, is_early: true, ..Consequences::default() };
        EarlyDelete { container, step, consequences: consequences.into() }
    });
    early.collect()
}

impl Consequences {
    fn take(&mut self, mut turn: Turn) {
        self.impact.effects.append(&mut turn.circles);
        self.turn = turn;
    }
}
