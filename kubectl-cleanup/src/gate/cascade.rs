//! What goes with a deleted object: its dependents, what a Namespace or a CRD holds, a claim's
//! volume, and what its policy has declared. This is pure; the [cascade check](super::cascade_check) does the
//! reading.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use crate::model::{ApiType, Cluster, Propagation, Step, Target};
use crate::record::VolumeRecord;

/// On a token's Secret, which a controller deletes with that service account.
pub const TOKEN_ACCOUNT_UID: &str = "kubernetes.io/service-account.uid";

/// One object, under whichever type it is served.
pub type Key<'a> = (&'a Cluster, &'a str);

/// All that goes with one step's target.
#[derive(Debug, Default)]
pub struct Cascade {
    pub objects: Vec<Target>,
    /// By kind, with its plural. An object that several steps take is counted under one of them,
    /// and one that has a step of its own under none, unless it is inside a Namespace or a CRD.
    pub counts: BTreeMap<String, (String, usize)>,
    /// The volumes whose data is destroyed.
    pub volumes: Vec<VolumeRecord>,
}

/// The objects that were listed, by how they depend on each other.
#[derive(Default)]
pub struct Graph<'a> {
    /// One UID under two types is one object.
    by_uid: HashMap<Key<'a>, Vec<&'a Target>>,
    dependents: HashMap<Key<'a>, Vec<&'a Target>>,
    /// By the name of the Namespace or the CRD, which never look alike: only one has a dot.
    held: HashMap<(&'a Cluster, String), Vec<&'a Target>>,
    /// By the UID of their service account.
    tokens: HashMap<Key<'a>, Vec<&'a Target>>,
    /// By the UID of its claim, a volume that is destroyed with it, and its size.
    volumes: HashMap<Key<'a>, (&'a Target, &'a str)>,
}

pub fn key(target: &Target) -> Key<'_> {
    (target.cluster(), &target.object.uid)
}

impl Step {
    /// Whether other objects may go because of it.
    pub fn may_take_others(&self) -> bool {
        self.may_delete() && !self.only_waits()
    }

    pub fn orphans(&self) -> bool {
        self.action.propagation() == Some(Propagation::Orphan)
    }
}

impl<'a> Graph<'a> {
    /// `others` are known to exist, and may be listed objects under another type.
    pub fn new(listed: &'a [Target], others: impl Iterator<Item = &'a Target>) -> Self {
        let mut graph = Self::default();
        listed.iter().for_each(|it| graph.add(it));
        others.for_each(|target| graph.name(target));
        let containers = graph.by_uid.values().flatten().filter(|it| it.api_type().is_container());
        let containers =
            containers.map(|it| ((it.cluster(), it.object.name.to_string()), Vec::new()));
        graph.held = containers.collect();
        for run in listed
            .chunk_by(|a, b| Arc::ptr_eq(&a.origin, &b.origin) && a.namespace() == b.namespace())
        {
            let (cluster, api_type) = (run[0].cluster(), run[0].api_type());
            let definition = (!api_type.group().is_empty()).then(|| api_type.to_string());
            for name in run[0].namespace().map(str::to_owned).into_iter().chain(definition) {
                graph.held.entry((cluster, name)).and_modify(|held| held.extend(run));
            }
        }
        graph
    }

    fn add(&mut self, target: &'a Target) {
        let (cluster, object) = (target.cluster(), &target.object);
        let is_linked = |known: &&Target| known.object.owners == object.owners;
        let is_known = self.by_uid.get(&key(target)).is_some_and(|it| it.iter().any(is_linked));
        self.name(target);
        if let Some(account) = object.annotations.get(TOKEN_ACCOUNT_UID)
            && target.api_type().is(ApiType::SECRETS)
        {
            self.tokens.entry((cluster, account)).or_default().push(target);
        }
        if let Some(volume) = object.volume.as_ref().filter(|it| it.destroys_disk) {
            self.volumes.insert((cluster, &volume.claim.uid), (target, &volume.size));
        }
        for owner in object.owners.iter().filter(|_| !is_known) {
            self.dependents.entry((cluster, &owner.uid)).or_default().push(target);
        }
    }

    fn name(&mut self, target: &'a Target) {
        let known = self.by_uid.entry(key(target)).or_default();
        let is_new = known.iter().all(|it| it.api_type() != target.api_type());
        known.extend(is_new.then_some(target));
    }

    /// The object under each type that serves it, this one first.
    pub fn twins(&self, target: &'a Target) -> impl Iterator<Item = &'a Target> {
        let all = self.by_uid.get(&key(target)).into_iter().flatten().copied();
        std::iter::once(target).chain(all.filter(|it| it.api_type() != target.api_type()))
    }

    /// What goes with each step, if all of them are carried out and `elsewhere` goes too.
    pub fn cascades(&self, steps: &[&'a Step], elsewhere: &'a [Target]) -> Vec<Cascade> {
        let own_step: HashSet<_> =
            steps.iter().map(|it| &it.target).chain(elsewhere).map(key).collect();
        let going = self.all_that_goes(steps, elsewhere, own_step.clone());
        let by_id: HashMap<_, _> = match steps.iter().any(|step| !step.after.is_empty()) {
            true => steps.iter().map(|step| (step.id, key(&step.target))).collect(),
            false => HashMap::new(),
        };
        let reaches = steps.iter().map(|step| {
            let earlier = step.after.iter().filter_map(|id| by_id.get(id).copied());
            self.reach(step, earlier.collect(), &going)
        });
        let reaches: Vec<_> = reaches.collect();

        // The step that takes least is the nearest.
        let mut order: Vec<_> = (0..steps.len()).filter(|at| !reaches[*at].is_empty()).collect();
        order.sort_by_key(|at| reaches[*at].len());
        let (mut counted, mut cascades) =
            (own_step, Vec::from_iter(steps.iter().map(|_| Cascade::default())));
        for at in order {
            let (step, reach, cascade) = (steps[at], &reaches[at], &mut cascades[at]);
            let is_container = self.twins(&step.target).any(|it| it.api_type().is_container());
            for taken in reach.iter().filter(|it| counted.insert(key(it)) || is_container) {
                let kind = &taken.origin.kind;
                let count =
                    cascade.counts.entry(kind.clone()).or_insert_with(|| (plural(taken), 0));
                count.1 += 1;
            }
            let claims = reach.iter().copied().chain([&step.target]);
            for (volume, size) in claims.filter_map(|claim| self.volume_of(claim)) {
                let name = volume.object.name.to_string();
                cascade.volumes.push(VolumeRecord { name, storage: size.to_string() });
            }
            cascade.objects = reach.iter().copied().cloned().collect();
        }
        cascades
    }

    /// These objects and all that they could take along, were every other owner to go too.
    pub fn widest_reach(&self, roots: impl Iterator<Item = &'a Target>) -> Vec<&'a Target> {
        let mut seen = HashSet::new();
        let roots = roots.filter(|it| seen.insert(key(it))).collect();
        self.spread(roots, |_| false, |it| seen.insert(key(it)))
    }

    /// The garbage collector takes an object when the last of its owners has gone.
    fn all_that_goes(
        &self,
        steps: &[&'a Step],
        elsewhere: &'a [Target],
        mut going: HashSet<Key<'a>>,
    ) -> HashSet<Key<'a>> {
        let roots = steps.iter().map(|step| (&step.target, step.orphans()));
        let mut unvisited: Vec<_> = roots.chain(elsewhere.iter().map(|it| (it, false))).collect();
        for declared in steps.iter().flat_map(|step| &step.takes) {
            unvisited.extend(going.insert(key(declared)).then(|| (declared, orphans(declared))));
        }
        while let Some((target, leaves_dependents)) = unvisited.pop() {
            let collected = self.dependents_of(target).filter(|_| !leaves_dependents);
            let collected = Vec::from_iter(collected.filter(|it| !self.keeps_an_owner(it, &going)));
            for taken in self.bound_to(target).chain(collected) {
                unvisited.extend(going.insert(key(taken)).then(|| (taken, orphans(taken))));
            }
        }
        going
    }

    /// An owner that was not seen counts as gone, so that no more goes than was shown.
    fn keeps_an_owner(&self, dependent: &'a Target, going: &HashSet<Key<'a>>) -> bool {
        dependent.object.owners.iter().any(|owner| {
            let owner = (dependent.cluster(), &*owner.uid);
            self.by_uid.get(&owner).map(|twins| twins[0]).is_some_and(|it| match it.namespace() {
                // The collector cannot resolve such a reference, and leaves the object alone.
                Some(_) if dependent.namespace().is_none() => true,
                Some(namespace) if dependent.namespace() != Some(namespace) => false,
                _ => !going.contains(&owner) && !it.object.terminating,
            })
        })
    }

    /// `seen` is what goes before the step, and so is no longer there to be taken.
    fn reach(
        &self,
        step: &'a Step,
        mut seen: HashSet<Key<'a>>,
        going: &HashSet<Key<'a>>,
    ) -> Vec<&'a Target> {
        let Step { target, takes, .. } = step;
        let mut admit =
            |it| key(it) != key(target) && going.contains(&key(it)) && seen.insert(key(it));
        let collected = self.dependents_of(target).filter(|_| !step.orphans());
        let first =
            takes.iter().chain(self.bound_to(target)).chain(collected).filter(|it| admit(it));
        self.spread(first.collect(), orphans, admit)
    }

    /// Adds what goes with the objects, level by level, if it is admitted.
    fn spread(
        &self,
        mut reach: Vec<&'a Target>,
        orphans: fn(&Target) -> bool,
        mut admit: impl FnMut(&'a Target) -> bool,
    ) -> Vec<&'a Target> {
        let mut visited = 0;
        while let Some(&target) = reach.get(visited) {
            let collected = self.dependents_of(target).filter(|_| !orphans(target));
            reach.extend(self.bound_to(target).chain(collected).filter(|it| admit(it)));
            visited += 1;
        }
        reach
    }

    /// Without those that are going anyway.
    fn dependents_of(&self, owner: &'a Target) -> impl Iterator<Item = &'a Target> {
        let all = self.dependents.get(&key(owner)).into_iter().flatten().copied();
        all.filter(|it| !it.object.terminating)
            .filter(move |it| owner.namespace().is_none() || owner.namespace() == it.namespace())
    }

    /// What goes with it however it is deleted, and whoever else owns that.
    fn bound_to(&self, target: &'a Target) -> impl Iterator<Item = &'a Target> {
        let containers = self.twins(target).filter(|it| it.api_type().is_container());
        let held =
            containers.filter_map(|it| self.held.get(&(it.cluster(), it.object.name.to_string())));
        held.chain(self.tokens.get(&key(target)))
            .flatten()
            .copied()
            .chain(self.volume_of(target).map(|(volume, _)| *volume))
    }

    fn volume_of(&self, claim: &'a Target) -> Option<&(&'a Target, &'a str)> {
        claim.api_type().is(ApiType::CLAIMS).then_some(())?;
        self.volumes.get(&key(claim))
    }
}

/// The collector deletes an object in the way that its finalizers ask for.
fn orphans(target: &Target) -> bool {
    target.object.finalizers.iter().any(|finalizer| finalizer == "orphan")
}

/// `NetworkPolicies`: the resource, with the capitals of the kind.
fn plural(target: &Target) -> String {
    let (kind, resource) = (&target.origin.kind, &target.api_type().resource);
    let mut capitals = kind.chars();
    let spell = |letter: char| {
        capitals.next().filter(|it| it.eq_ignore_ascii_case(&letter)).unwrap_or(letter)
    };
    resource.chars().map(spell).collect()
}
