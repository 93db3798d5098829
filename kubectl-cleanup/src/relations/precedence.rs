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

/// Objects that go, indexed for the controllers that depend on them.
pub struct Doomed<'a> {
    keys: HashSet<Key<'a>>,
    /// By each object that needs them.
    needed_by: HashMap<Key<'a>, Vec<&'a Target>>,
    definitions: Vec<&'a Target>,
}

impl<'a> Doomed<'a> {
    /// Whether its workload, its account or some of its rights are among them.
    pub fn disables(&self, controller: &Controller<'a>) -> bool {
        let mut own = controller.rights.iter().chain([&controller.workload]);
        own.any(|it| self.keys.contains(&key(it)))
            || self.needed_by(controller).any(|it| ACCOUNT.is(it.api_type()))
    }

    fn needed_by(&self, controller: &Controller<'a>) -> impl Iterator<Item = &'a Target> {
        self.needed_by.get(&key(controller.workload)).into_iter().flatten().copied()
    }
}

impl<'a> Graph<'a> {
    pub fn doomed(&self, objects: &[&'a Target]) -> Doomed<'a> {
        let mut needed_by = HashMap::<_, Vec<_>>::new();
        for object in objects {
            for (user, _) in self.referrers(object, Relation::Needs) {
                needed_by.entry(key(user)).or_default().push(*object);
            }
        }
        Doomed {
            keys: objects.iter().map(|it| key(it)).collect(),
            needed_by,
            definitions: objects
                .iter()
                .copied()
                .filter(|it| DEFINITION.is(it.api_type()))
                .collect(),
        }
    }
    /// `doomed` is what these steps delete or take along, and `going` what the whole run does.
    pub fn departures<'g>(
        &self,
        doomed: &[&'a Target],
        going: impl Fn() -> &'g Going<'a>,
    ) -> Vec<Departure<'a>>
    where
        'a: 'g,
    {
        let mut held = Vec::new();
        if doomed.iter().any(|it| is_essential(it)) {
            held.extend(self.all().filter(|it| awaits_a_controller(it)));
        }
        if held.is_empty() {
            return Vec::new();
        }
        let (controllers, doomed) = (self.controllers(), self.doomed(doomed));
        held.sort_by_cached_key(|it| it.to_string());
        let mut departures = Vec::from_iter(controllers.iter().map(|it| Departure {
            workload: it.workload,
            held: Vec::new(),
            stranded: Vec::new(),
            support: if doomed.disables(it) { self.support(it, &doomed) } else { Vec::new() },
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

    fn support(&self, controller: &Controller<'a>, doomed: &Doomed<'a>) -> Vec<&'a Target> {
        let workload = controller.workload;
        let services = self.services_of(workload).to_vec();
        let callers = services.iter().flat_map(|it| self.callers_of(it)).collect();
        // A controller stops if any type that it watches is missing.
        let watched =
            doomed.definitions.iter().filter(|it| controller.updates_resource(&it.object.name));
        let needed = doomed.needed_by(controller).chain(watched.copied());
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
        let (mut built_ins, mut namespaces) = (HashMap::<_, Vec<_>>::new(), HashMap::new());
        for target in targets.iter().copied().filter(|_| !departures.is_empty()) {
            if target.is(ApiType::NAMESPACES) {
                namespaces.insert((target.cluster(), &*target.object.name), target);
            } else if !target.api_type().is_extension() {
                built_ins.entry((target.cluster(), target.namespace())).or_default().push(target);
            }
        }
        for Departure { workload, held, support, .. } in departures {
            // An operator may also need its neighbours, such as a cache, or settings that it looks up.
            let resources =
                Vec::from_iter(held.iter().copied().filter(|it| it.api_type().is_extension()));
            let beside = built_ins.get(&(workload.cluster(), workload.namespace()));
            all.extend(before(&resources, Until::Gone, beside.cloned().unwrap_or_default()));
            let places = held
                .iter()
                .filter_map(|it| namespaces.get(&(it.cluster(), it.namespace()?)).copied());
            all.extend(before(held, Until::Gone, places.chain(support.iter().copied()).collect()));
        }
        // Kubernetes makes a role again if one that it aggregates goes at the same moment.
        let roles = targets.iter().copied().filter(|it| CLUSTER_ROLE.is(it.api_type()));
        let (wholes, parts): (Vec<_>, _) =
            roles.partition(|it| self.facts(it)["aggregationRule"].is_object());
        all.extend(before(&wholes, Until::Deleted, parts).filter(|it| !it.then.is_empty()));
        for object in targets.iter().chain(taken) {
            if SERVICE.is(object.api_type()) {
                let behind = [self.servers_of(object), &[object]].concat();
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
