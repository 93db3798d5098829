//! Empties a KubeFleet member cluster: cordons it, then evicts each placement from it.

mod cordon;
mod eviction;
mod obstacle;
mod scheduling;
#[cfg(test)]
mod tests;
mod wire;

use std::collections::{BTreeMap, BTreeSet};

use kubectl_cleanup_sdk::prelude::*;

use eviction::Verdict;
use obstacle::{Obstacle, Obstacles, REMOVING, await_binding};
use wire::{
    BINDINGS, Binding, EVICTIONS, Eviction, MEMBERS, Member, NAMESPACED_BINDINGS, PLACEMENTS,
    Placement,
};

const HELP: &str = "\
Run it against the fleet's hub. It taints the member so that nothing new is placed there, creates \
an eviction for each placement that is, and waits until Fleet has carried them out. An eviction \
that Fleet refuses, for a disruption budget say, fails alone. Work that no eviction can move is \
named, and the drain then fails. The cordon stays until --uncordon.

Examples:
  kubectl cleanup fleet-drain member-1 --context hub
  kubectl cleanup fleet-drain member-1 --context hub --uncordon";

/// Starts the name of a part that reports on one placement.
const REPORT: &str = "placement ";

parameters! {
    pub struct FleetDrain {
        /// The member cluster to empty
        member: String [positional(), value_name("MEMBER")],
        /// Remove the cordon, and do nothing else
        uncordon: bool,
    }
}

impl Policy for FleetDrain {
    fn manifest() -> Manifest {
        Manifest::new("fleet-drain", "1.0.0", "Cordon a KubeFleet member and evict its placements")
            .help(HELP)
            .grant(Grant::on([MEMBERS]).cluster_scoped().named_by("member").read().patch())
            .grant(
                Grant::on([BINDINGS, NAMESPACED_BINDINGS, PLACEMENTS])
                    .read()
                    .when("uncordon", false),
            )
            .grant(Grant::on([EVICTIONS]).cluster_scoped().read().create().when("uncordon", false))
    }

    fn evaluate(&self, run: &Run) -> Result<Answer> {
        if let Some(placement) = run.part().and_then(|part| part.strip_prefix(REPORT)) {
            return report(run, placement);
        }
        let member = run
            .get::<Member>(MEMBERS, &self.member)
            .context("cannot read the members of a KubeFleet hub")?
            .with_context(|| {
                format!("the fleet has no member {}: see `kubectl get memberclusters`", self.member)
            })?;
        if self.uncordon { Ok(uncordon(run, &member)) } else { drain(run, &member) }
    }
}

fn uncordon(run: &Run, member: &Object<Member>) -> Answer {
    let Some(step) = cordon::remove(member) else { return Answer::Done };
    // Waiting lets the patch be made anew if someone changes the other taints first.
    match Attempt::propose(run, step) {
        Attempt::Open(_) => Answer::Waiting(format!("the cordon of {member} to be lifted")),
        Attempt::Refused => Answer::Done,
    }
}

fn drain(run: &Run, member: &Object<Member>) -> Result<Answer> {
    let (bindings, evictions) = (run.open::<Binding>(BINDINGS), run.open::<Eviction>(EVICTIONS));
    let (bindings, evictions) = (bindings.all()?, evictions.all()?);
    let (bindings, elsewhere): (Vec<_>, Vec<_>) =
        bindings.into_iter().partition(|binding| binding.spec.target_cluster == member.name);
    let evictions = eviction::of_this_run(run, member, &evictions);

    let mut awaited = Vec::new();
    let cordon = match cordon::add(member).map(|step| Attempt::propose(run, step)) {
        None => None,
        Some(Attempt::Open(cordon)) => {
            awaited.push(format!("the cordon of {member}"));
            Some(cordon)
        }
        Some(Attempt::Refused) => {
            run.problem(format!("{member} could not be cordoned, so nothing is evicted"));
            return Ok(Answer::Done);
        }
    };

    let mut placements = placements_to_evict(run, &bindings);
    placements.retain(|placement, _| !evictions.contains_key(placement));
    let obstacles = Obstacles::find(run, member, &placements.keys().copied().collect())?;
    let mut evicted = Vec::new();
    for (placement, bindings) in placements {
        match obstacles.to_evicting(placement, &bindings) {
            Some(Obstacle::Leaving(why)) => {
                run.note(format!("{placement} needed no eviction: {why}"));
                bindings.iter().for_each(|binding| await_binding(run, binding, why));
            }
            Some(Obstacle::Later(namespace)) => {
                awaited.push(format!("the placements in {namespace} to leave before {placement}"));
            }
            Some(Obstacle::Stays(why)) => run.problem(format!("{placement} is not evicted: {why}")),
            None => {
                let step = eviction::create(run, member, placement).after(cordon);
                if let Attempt::Open(_) = Attempt::propose(run, step) {
                    awaited.push(format!("the eviction of {placement} to be created"));
                }
                match bindings.iter().find(|binding| binding.awaits_rollout()) {
                    Some(binding) => run.warn(never_rolled_out(placement, binding)),
                    None => evicted.push(placement),
                }
            }
        }
    }
    let live = elsewhere.iter().filter(|it| !it.terminating && !it.is_unscheduled());
    let runs_elsewhere: BTreeSet<_> = live.filter_map(|binding| binding.placement()).collect();
    evicted.retain(|placement| !runs_elsewhere.contains(placement));
    for placement in obstacles.with_nowhere_to_go(run, evicted) {
        run.warn(format!("{placement} has nowhere else to run: no other member fits it"));
    }

    let is_followed = |it: &Binding| it.placement().is_some_and(|it| evictions.contains_key(it));
    for binding in bindings.iter().filter(|it| it.terminating && !is_followed(it)) {
        await_binding(run, binding, REMOVING);
    }
    awaited.extend(follow(run, &evictions, &bindings));

    Ok(if awaited.is_empty() { Answer::Done } else { Answer::Waiting(awaited.join(", ")) })
}

fn never_rolled_out(placement: &str, binding: &Object<Binding>) -> String {
    format!(
        "{placement} was never rolled out to {}, and Fleet refuses to evict it until it is: let \
         its rollout go on, or run `kubectl cleanup where clusterresourcebindings/{binding}`",
        binding.spec.target_cluster
    )
}

type ByPlacement<'a> = BTreeMap<&'a str, Vec<&'a Object<Binding>>>;

/// The live bindings of each placement; none if one of those does not name its placement.
fn placements_to_evict<'a>(run: &Run, bindings: &'a [Object<Binding>]) -> ByPlacement<'a> {
    let live = bindings.iter().filter(|binding| !binding.terminating);
    for binding in live.clone().filter(|binding| binding.placement().is_none()) {
        run.problem(format!(
            "the binding {binding} has no label kubernetes-fleet.io/parent-CRP, \
             so nothing is evicted; the cordon stands"
        ));
    }
    let mut placements = ByPlacement::new();
    for binding in live {
        let Some(placement) = binding.placement() else { return ByPlacement::new() };
        placements.entry(placement).or_default().push(binding);
    }
    placements
}

/// Reports what Fleet has made of each eviction, and returns what is still to come.
fn follow(
    run: &Run,
    evictions: &BTreeMap<&str, &Object<Eviction>>,
    bindings: &[Object<Binding>],
) -> Vec<String> {
    let mut bound = BTreeMap::<_, Vec<_>>::new();
    bindings.iter().for_each(|it| bound.entry(it.placement()).or_default().push(it));
    let mut awaited = Vec::new();
    for (placement, eviction) in evictions {
        let member = &eviction.spec.cluster_name;
        match eviction::verdict(eviction) {
            Verdict::Pending => {
                awaited.push(format!("Fleet to answer {eviction}"));
                continue;
            }
            Verdict::Refused(why) => {
                run.problem(format!("{placement} was not evicted: {why}"));
                continue;
            }
            Verdict::Needless(why) => run.note(format!("{placement} needed no eviction: {why}")),
            Verdict::Executed => {
                run.note(format!("{placement} was evicted from {member}"));
                run.split_optional(&format!("{REPORT}{placement}"));
            }
        }
        match bound.get(&Some(*placement)) {
            Some(left) if left.iter().any(|binding| is_placed_again(binding, eviction)) => {
                run.problem(format!("Fleet has placed {placement} on {member} again"));
            }
            Some(_) => awaited.push(format!("the binding of {placement} to go")),
            None => {}
        }
    }
    awaited
}

fn is_placed_again(binding: &Object<Binding>, eviction: &Eviction) -> bool {
    !binding.terminating
        && binding.metadata.creation_timestamp > eviction.metadata.creation_timestamp
}

/// Says which cluster-scoped resources an evicted placement takes with it, and whether Fleet has
/// found it another member.
fn report(run: &Run, name: &str) -> Result<Answer> {
    let placement = run.get::<Placement>(PLACEMENTS, name)?;
    let placement = placement.context("it no longer exists, so its resources are unknown")?;
    for resource in &placement.status.selected_resources {
        if resource.namespace.is_empty() {
            run.note(format!("evicted with {name}: {resource}"));
        }
    }
    let mut conditions = placement.status.conditions.iter();
    if let Some(unmet) = conditions.find(|it| it.is("ClusterResourcePlacementScheduled", "False")) {
        run.warn(format!("{name} has nowhere else to run: {}", unmet.message));
    }
    Ok(Answer::Done)
}

/// A proposed step, and whether there is any use in waiting for its effect.
enum Attempt {
    Open(StepId),
    Refused,
}

impl Attempt {
    fn propose(run: &Run, step: Step) -> Self {
        let refused = matches!(run.outcome(&step), Some(Outcome::Failed | Outcome::Skipped));
        let step = run.propose(step);
        if refused { Self::Refused } else { Self::Open(step) }
    }
}

export!(FleetDrain);
