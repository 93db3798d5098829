//! What an eviction cannot move, and what it must not touch.

use std::collections::{BTreeMap, BTreeSet};

use kubectl_cleanup_sdk::Discovery;
use kubectl_cleanup_sdk::prelude::*;

use crate::cordon;
use crate::wire::{Binding, Member, NAMESPACED_BINDINGS, PLACEMENTS, Placement, Toleration};

/// Why a placement gets no eviction.
pub enum Obstacle {
    /// It leaves by itself, and Fleet's webhook would refuse the eviction.
    Leaving,
    Stays(String),
}

pub struct Obstacles<'a> {
    member: &'a Object<Member>,
    placements: BTreeMap<String, Object<Placement>>,
    /// The namespaces in which the member has namespaced placements.
    occupied: BTreeSet<String>,
}

impl<'a> Obstacles<'a> {
    /// Looks at these placements, and reports the member's namespaced ones, which no eviction can
    /// name.
    pub fn find(run: &Run, member: &'a Object<Member>, names: &BTreeSet<&str>) -> Result<Self> {
        let discovery = run.discover(&Cluster::main())?;
        let mut placements = BTreeMap::new();
        if !names.is_empty() && can_list(run, &discovery, &PLACEMENTS, "ClusterResourcePlacement")?
        {
            let all = run.list::<Placement>(PLACEMENTS)?.into_iter();
            let wanted = all.filter(|placement| names.contains(placement.name.as_str()));
            placements.extend(wanted.map(|placement| (placement.name.clone(), placement)));
        }

        let mut occupied = BTreeSet::new();
        if can_list(run, &discovery, &NAMESPACED_BINDINGS, "ResourceBinding")? {
            let bindings = run.list::<Binding>(NAMESPACED_BINDINGS);
            for binding in bindings.context("cannot look for namespaced placements")? {
                if binding.spec.target_cluster == member.name && !binding.terminating {
                    let namespace = binding.namespace.clone().unwrap_or_default();
                    let name = binding.placement().unwrap_or(&binding.name);
                    run.problem(format!(
                        "the ResourcePlacement {namespace}/{name} stays on {member}, as Fleet \
                         cannot evict a namespaced placement: change its policy, or delete it"
                    ));
                    occupied.insert(namespace);
                }
            }
        }
        Ok(Self { member, placements, occupied })
    }

    pub fn to_evicting(&self, name: &str) -> Option<Obstacle> {
        let Some(placement) = self.placements.get(name) else {
            let namespace = self.occupied.first()?;
            return Some(Obstacle::Stays(format!(
                "it was not found, so it may carry the namespace {namespace}, \
                 whose ResourcePlacements would be destroyed"
            )));
        };
        if placement.terminating {
            return Some(Obstacle::Leaving);
        }
        let (member, policy) = (self.member, &placement.spec.policy);
        let why = if let Some(namespace) = self.occupied.iter().find(|it| carries(placement, it)) {
            format!(
                "it carries the namespace {namespace}, whose ResourcePlacements would be destroyed"
            )
        } else if policy.placement_type == "PickFixed" {
            format!(
                "it is PickFixed, which Fleet cannot evict: take {member} out of its clusterNames"
            )
        } else if tolerates_cordoned(member, &policy.tolerations) {
            format!(
                "it tolerates the cordon and every other taint of {member}, so Fleet could place \
                 it there again: exclude {member} in its affinity, or delete it"
            )
        } else {
            return None;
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

fn tolerates_cordoned(member: &Member, tolerations: &[Toleration]) -> bool {
    let is_tolerated = |taint: &Value| tolerations.iter().any(|it| tolerates(it, taint));
    is_tolerated(&cordon::taint()) && member.spec.taints.iter().all(is_tolerated)
}

fn tolerates(toleration: &Toleration, taint: &Value) -> bool {
    let Toleration { key, operator, value, effect } = toleration;
    let is = |field: &str, wanted: &str| taint[field].as_str().unwrap_or_default() == wanted;
    let matches = match operator.as_str() {
        "Exists" => key.is_empty() || is("key", key),
        _ => is("key", key) && is("value", value),
    };
    matches && (effect.is_empty() || is("effect", effect))
}
