//! What an eviction cannot move, and what it must not touch.

use std::collections::{BTreeMap, BTreeSet};

use kubectl_cleanup_sdk::Discovery;
use kubectl_cleanup_sdk::prelude::*;

use crate::scheduling;
use crate::wire::{Binding, MEMBERS, Member, NAMESPACED_BINDINGS, PLACEMENTS, Placement};

pub const REMOVING: &str = "Fleet is removing its work, which needs the member's agent to run";
const UNSCHEDULED: &str =
    "Fleet has unscheduled it, and removes it when its rollout strategy allows";

/// The member is empty only once every binding to it is gone.
pub fn await_binding(run: &Run, binding: &Object<Binding>, why: &str) {
    let (placement, member) =
        (binding.placement().unwrap_or(&binding.name), &binding.spec.target_cluster);
    run.propose(Step::await_gone(binding, format!("{placement} is still on {member}: {why}")));
}

/// Why a placement gets no eviction.
pub enum Obstacle {
    /// It leaves by itself, and Fleet's webhook would refuse the eviction.
    Leaving(&'static str),
    /// It can be evicted once the ResourcePlacements of this namespace have left.
    Later(String),
    Stays(String),
}

pub struct Obstacles<'a> {
    member: &'a Object<Member>,
    placements: BTreeMap<String, Object<Placement>>,
    /// The namespaces in which the member has namespaced placements.
    occupied: BTreeSet<String>,
    /// Those that such placements are leaving.
    being_left: BTreeSet<String>,
}

impl<'a> Obstacles<'a> {
    /// Looks at these placements, and at the member's namespaced ones, which no eviction can name.
    /// Those are awaited if they are leaving, and are reported otherwise.
    pub fn find(run: &Run, member: &'a Object<Member>, names: &BTreeSet<&str>) -> Result<Self> {
        let discovery = run.discover(&Cluster::main())?;
        let mut placements = BTreeMap::new();
        if !names.is_empty() && can_list(run, &discovery, &PLACEMENTS, "ClusterResourcePlacement")?
        {
            let all = run.list::<Placement>(PLACEMENTS)?.into_iter();
            let wanted = all.filter(|placement| names.contains(placement.name.as_str()));
            placements.extend(wanted.map(|placement| (placement.name.clone(), placement)));
        }

        let (mut occupied, mut being_left) = (BTreeSet::new(), BTreeSet::new());
        if can_list(run, &discovery, &NAMESPACED_BINDINGS, "ResourceBinding")? {
            let bindings = run.list::<Binding>(NAMESPACED_BINDINGS);
            for binding in bindings.context("cannot look for namespaced placements")? {
                let namespace = binding.namespace.clone().unwrap_or_default();
                if binding.spec.target_cluster != member.name {
                    continue;
                } else if binding.terminating {
                    await_binding(run, &binding, REMOVING);
                } else if binding.is_unscheduled() {
                    await_binding(run, &binding, UNSCHEDULED);
                    being_left.insert(namespace);
                } else {
                    let name = binding.placement().unwrap_or(&binding.name);
                    run.problem(format!(
                        "the ResourcePlacement {namespace}/{name} stays on {member}, as Fleet \
                         cannot evict a namespaced placement: change its policy, or delete it"
                    ));
                    occupied.insert(namespace);
                }
            }
        }
        Ok(Self { member, placements, occupied, being_left })
    }

    /// Of these placements, which run on no other member, those that none could take either.
    pub fn with_nowhere_to_go<'n>(&self, run: &Run, names: Vec<&'n str>) -> Vec<&'n str> {
        let placements = names.into_iter().filter_map(|it| Some((it, self.placements.get(it)?)));
        let placements = Vec::from_iter(placements);
        let members =
            (!placements.is_empty()).then(|| run.list::<Member>(Query::from(MEMBERS).optional()));
        let others = members.and_then(Result::ok).map(|mut all| {
            all.retain(|it| it.name != self.member.name && !it.terminating);
            all
        });
        let has_nowhere = |placement: &Placement| {
            // It would already run on every member that fits.
            matches!(&*placement.spec.policy.placement_type, "" | "PickAll")
                || others
                    .as_ref()
                    .is_some_and(|all| !all.iter().any(|it| scheduling::fits(placement, it)))
        };
        placements.into_iter().filter(|(_, it)| has_nowhere(it)).map(|(name, _)| name).collect()
    }

    /// `bindings` are the placement's live ones on the member.
    pub fn to_evicting(&self, name: &str, bindings: &[&Object<Binding>]) -> Option<Obstacle> {
        let Some(placement) = self.placements.get(name) else {
            let namespace = self.occupied.first().or(self.being_left.first())?;
            return Some(Obstacle::Stays(format!(
                "it was not found, so it may carry the namespace {namespace}, \
                 whose ResourcePlacements would be destroyed"
            )));
        };
        if placement.terminating {
            return Some(Obstacle::Leaving("it is being deleted"));
        }
        let is_unscheduled = bindings.iter().all(|binding| binding.is_unscheduled());
        let (member, policy) = (self.member, &placement.spec.policy);
        let why = if let Some(namespace) = self.occupied.iter().find(|it| carries(placement, it)) {
            format!(
                "it carries the namespace {namespace}, whose ResourcePlacements would be destroyed"
            )
        } else if policy.placement_type == "PickFixed" && is_unscheduled {
            return Some(Obstacle::Leaving(UNSCHEDULED));
        } else if policy.placement_type == "PickFixed" {
            format!(
                "it is PickFixed, which Fleet cannot evict: take {member} out of its clusterNames"
            )
        } else if !is_unscheduled && scheduling::ignores_the_cordon(placement, member) {
            format!(
                "it tolerates the cordon and every other taint of {member}, so Fleet could place \
                 it there again: exclude {member} in its affinity, or delete it"
            )
        } else {
            let namespace = self.being_left.iter().find(|it| carries(placement, it));
            return namespace.cloned().map(Obstacle::Later);
        };
        Some(Obstacle::Stays(why))
    }
}

/// A Fleet from before namespaced placements lacks their type, and files may lack any.
fn can_list(run: &Run, discovery: &Discovery, of: &Type, kind: &str) -> Result<bool> {
    match discovery.lookup_kind(&of.api_version, kind) {
        Err(unknown) if discovery.partial => {
            run.warn(unknown);
            Ok(false)
        }
        served => Ok(served?.is_some()),
    }
}

/// Until Fleet has said what a placement selects, a selector without a name may match anything.
fn carries(placement: &Placement, namespace: &str) -> bool {
    let selected = &placement.status.selected_resources;
    let mut resources = selected.iter().chain(&placement.spec.resource_selectors);
    resources.any(|it| {
        it.is_namespace() && (it.name == namespace || it.name.is_empty() && selected.is_empty())
    })
}
