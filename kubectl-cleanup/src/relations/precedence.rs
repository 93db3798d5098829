//! Which objects must go before which.

use std::collections::{HashMap, HashSet};

use super::effects::effect;
use super::graph::Graph;
use super::holds::{Controller, awaits_a_controller, holders};
use super::kinds::*;
use super::takes::Going;
use crate::model::{Action, ApiType, Key, Relation, Step, Target, key};
use crate::record::{Effect, EffectKind};

/// The weaker comes first, and gives way in a circle.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Until {
    /// Their deletes have been sent, so they put nothing back.
    Deleted,
    Gone,
}

/// Objects that a step waits for, as far as the run deletes them.
#[derive(Debug)]
pub struct Prerequisite {
    pub objects: Vec<Target>,
    pub until: Until,
}

/// None of `then` may go before `first`.
pub struct Precedence<'a> {
    pub first: Prerequisite,
    pub then: Vec<&'a Target>,
}

/// A workload that may take finalizers off, of which something goes.
pub struct Departure<'a> {
    pub workload: &'a Target,
    /// The objects that have such a finalizer.
    pub held: Vec<&'a Target>,
    /// Those of them that stay, and that no workload which stays could let go.
    stranded: Vec<&'a Target>,
    /// The workload, and all that it cannot work without.
    support: Vec<&'a Target>,
}

impl<'a> Graph<'a> {
    /// `doomed` is what these steps delete or take along, and `going` what the whole run does.
    pub fn departures<'g>(
        &self,
        doomed: &[&'a Target],
        going: impl Fn() -> &'g Going<'a>,
    ) -> Vec<Departure<'a>>
    where
        'a: 'g,
    {
        let essentials: Vec<_> = doomed.iter().copied().filter(|it| is_essential(it)).collect();
        let mut held = Vec::new();
        if !essentials.is_empty() {
            held.extend(self.all().filter(|it| awaits_a_controller(it)));
        }
        let controllers = if held.is_empty() { Vec::new() } else { self.controllers() };
        let leaves = |it: &Controller<'a>| self.loses_any(it, &essentials);
        held.sort_by_cached_key(|it| it.to_string());
        let mut departures = Vec::from_iter(controllers.iter().map(|it| Departure {
            workload: it.workload,
            held: Vec::new(),
            stranded: Vec::new(),
            support: if leaves(it) { self.support(it, doomed) } else { Vec::new() },
        }));
        let places: HashMap<_, _> =
            controllers.iter().map(|it| key(it.workload)).zip(0..).collect();
        for object in held {
            let holders = holders(&controllers, object);
            // Many workloads may update a Service, and its finalizer is seldom theirs.
            let is_stranded = object.api_type().is_extension()
                && !going().has(object)
                && holders.iter().all(|it| going().has(it.workload));
            // A claim that a workload mounts cannot go before it.
            for holder in holders.into_iter().filter(|it| !self.needs(it.workload, object)) {
                let departure: &mut Departure = &mut departures[places[&key(holder.workload)]];
                departure.held.push(object);
                departure.stranded.extend(is_stranded.then_some(object));
            }
        }
        departures.retain(|it| !it.held.is_empty() && !it.support.is_empty());
        departures
    }

    /// Whether its workload, its account or some of its rights are among these.
    pub fn loses_any(&self, controller: &Controller<'a>, doomed: &[&'a Target]) -> bool {
        let own: HashSet<_> =
            controller.rights.iter().chain([&controller.workload]).map(|it| key(it)).collect();
        let is_its_account =
            |it| ACCOUNT.is(Target::api_type(it)) && self.needs(controller.workload, it);
        doomed.iter().any(|it| own.contains(&key(it)) || is_its_account(*it))
    }

    fn support(&self, controller: &Controller<'a>, doomed: &[&'a Target]) -> Vec<&'a Target> {
        let workload = controller.workload;
        let services = self.services_of(workload);
        let callers = services.iter().flat_map(|it| self.callers_of(it)).collect();
        // A controller stops if any type that it watches is missing.
        let is_watched = |it: &Target| {
            DEFINITION.is(it.api_type()) && controller.updates_resource(&it.object.name)
        };
        let needed = doomed.iter().copied().filter(|it| self.needs(workload, it) || is_watched(it));
        [vec![workload], controller.rights.clone(), services, callers, needed.collect()].concat()
    }

    /// The webhooks, APIs and conversions that the API server calls at a Service.
    fn callers_of(&self, service: &'a Target) -> Vec<&'a Target> {
        let kinds = [MUTATING_WEBHOOK, VALIDATING_WEBHOOK, API_SERVICE, DEFINITION];
        let users = self.referrers(service, Relation::Needs).map(|(it, _)| it);
        users.filter(|it| is_among(&kinds, it.api_type())).collect()
    }

    /// `targets` have steps of their own, and `taken` go with those. See [`Step::pauses`] for `paused`.
    pub fn precedences(
        &self,
        targets: &[&'a Target],
        taken: &[&'a Target],
        paused: &[&'a Target],
        departures: &[Departure<'a>],
    ) -> Vec<Precedence<'a>> {
        let mut all = recreators_first(targets, paused);
        for Departure { workload, held, support, .. } in departures {
            // An operator may also need its neighbours, such as a cache, or settings that it looks up.
            let resources =
                Vec::from_iter(held.iter().copied().filter(|it| it.api_type().is_extension()));
            let is_beside = |it: &&Target| {
                it.namespace() == workload.namespace() && !it.api_type().is_extension()
            };
            all.extend(before(
                &resources,
                Until::Gone,
                targets.iter().copied().filter(is_beside).collect(),
            ));
            let names: HashSet<_> = held.iter().filter_map(|it| it.namespace()).collect();
            let places = targets
                .iter()
                .copied()
                .filter(|it| it.is(ApiType::NAMESPACES) && names.contains(&*it.object.name));
            all.extend(before(held, Until::Gone, places.chain(support.iter().copied()).collect()));
        }
        // Kubernetes makes a role again if one that it aggregates goes at the same moment.
        let roles = targets.iter().copied().filter(|it| CLUSTER_ROLE.is(it.api_type()));
        let (wholes, parts): (Vec<_>, _) =
            roles.partition(|it| self.facts(it)["aggregationRule"].is_object());
        all.extend(before(&wholes, Until::Deleted, parts).filter(|it| !it.then.is_empty()));
        for object in targets.iter().chain(taken) {
            if SERVICE.is(object.api_type()) {
                let behind = [self.servers_of(object), vec![object]].concat();
                all.extend(before(&self.callers_of(object), Until::Gone, behind));
            } else if API_SERVICE.is(object.api_type()) {
                let served = targets.iter().copied().filter(|it| is_served_by(it, object));
                all.extend(before(&Vec::from_iter(served), Until::Gone, vec![object]));
            }
        }
        all
    }

    /// For the contents of a Namespace or a CRD, gives the topmost owners in there of the objects
    /// that are held. Deleted any lower, they would be made again.
    pub fn held_roots(
        &self,
        departures: &[Departure<'a>],
    ) -> impl Fn(&'a [Target]) -> Vec<&'a Target> {
        let support: HashSet<_> =
            departures.iter().flat_map(|it| &it.support).map(|it| key(it)).collect();
        let held: HashSet<_> =
            departures.iter().flat_map(|it| &it.held).map(|it| key(it)).collect();
        move |contents| {
            let inside: HashSet<_> = contents.iter().map(key).collect();
            let may_go_early =
                |it: &&Target| inside.contains(&key(it)) && !support.contains(&key(it));
            let root = |held: &'a Target| {
                let owners =
                    std::iter::successors(Some(held), |it| self.owners(it).find(may_go_early));
                // Owners can form a circle.
                owners.take(inside.len()).last()
            };
            // Storage would wait for the Pods that only the Namespace takes.
            let is_storage = |it: &Target| is_among(&[CLAIM, VOLUME], it.api_type());
            let held = contents.iter().filter(|it| held.contains(&key(it)) && !is_storage(it));
            held.filter(may_go_early).filter_map(root).collect()
        }
    }
}

impl Step {
    /// Whether it patches an object of a GitOps tool, which is taken for a pause.
    pub fn pauses(&self) -> bool {
        matches!(self.action, Action::Patch(_)) && is_among(&GITOPS, self.target.api_type())
    }
}

impl Departure<'_> {
    pub fn effect(&self) -> Option<Effect> {
        let first = self.stranded.first()?;
        let objects = match self.stranded.len() - 1 {
            0 => first.short_name(),
            more => format!("{} and {more} more", first.short_name()),
        };
        let text = format!("leaves {objects} with no controller to take off a finalizer");
        Some(effect(EffectKind::Stranded, first, text))
    }
}

/// Whether a controller could be, or stop for want of, an object of this kind.
pub fn is_essential(object: &Target) -> bool {
    [&SERVERS[..], &BINDINGS, &ROLES, &[ACCOUNT]].iter().any(|it| is_among(it, object.api_type()))
}

/// What would put things back goes first: a GitOps tool's objects, and owners.
fn recreators_first<'a>(targets: &[&'a Target], paused: &[&'a Target]) -> Vec<Precedence<'a>> {
    let (appliers, others): (Vec<_>, Vec<_>) =
        targets.iter().chain(paused).partition(|it| is_among(&GITOPS, it.api_type()));
    let mut dependents = HashMap::<Key, Vec<_>>::new();
    for target in targets {
        for owner in &target.object.owners {
            dependents.entry((target.cluster(), &owner.uid)).or_default().push(*target);
        }
    }
    let owners = targets.iter().filter(|_| !dependents.is_empty());
    let owners =
        owners.filter_map(|it| before(&[it], Until::Deleted, dependents.get(&key(it))?.clone()));
    owners.chain(before(&appliers, Until::Deleted, others)).collect()
}

fn before<'a>(first: &[&Target], until: Until, then: Vec<&'a Target>) -> Option<Precedence<'a>> {
    let objects = first.iter().copied().cloned().collect();
    (!first.is_empty()).then_some(Precedence { first: Prerequisite { objects, until }, then })
}

/// An APIService is named `VERSION.GROUP`.
fn is_served_by(object: &Target, api: &Target) -> bool {
    let group = api.object.name.split_once('.').map(|(_, group)| group);
    object.api_type().is_extension() && group == Some(object.api_type().group())
}
