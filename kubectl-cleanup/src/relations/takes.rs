//! What goes with a deleted object: its dependents, what a Namespace or a CRD holds, what a
//! controller removes with it, and what its policy has declared.

use std::collections::{BTreeMap, HashMap, HashSet};

use std::mem::take;

use super::Graph;
use super::kinds::{CLAIM, VOLUME};
use crate::model::{ApiType, Key, Propagation, Relation, Step, Target, disk_hold, key};
use crate::record::{ObjectRecord, TakenRecord, VolumeRecord};

/// All that goes with one step's target.
#[derive(Debug, Default)]
pub struct Cascade {
    pub objects: Vec<Target>,
    /// For each object, the place of the one that takes it. `None` is the target.
    pub takers: Vec<Option<usize>>,
    /// By kind, with its plural. An object that several steps take is counted under one of them,
    /// and one that has a step of its own under none, unless it is inside a Namespace or a CRD.
    pub counts: BTreeMap<String, (String, usize)>,
    /// The volumes whose data is destroyed.
    pub volumes: Vec<VolumeRecord>,
    /// Those that would be, and are held instead.
    pub held: Vec<VolumeRecord>,
}

/// Every object that goes, with the most far-reaching way in which it may be deleted.
#[derive(Default)]
pub struct Going<'a>(HashMap<Key<'a>, Propagation>);

/// Objects, each with the place of the one that takes it.
type Reach<'a> = Vec<(&'a Target, Option<usize>)>;

impl Step {
    /// Whether other objects may go because of it.
    pub fn may_take_others(&self) -> bool {
        self.may_delete() && !self.only_waits()
    }

    pub fn orphans(&self) -> bool {
        self.action.propagation() == Some(Propagation::Orphan)
    }
}

impl<'a> Going<'a> {
    pub fn has(&self, target: &Target) -> bool {
        self.0.contains_key(&key(target))
    }

    pub fn orphans(&self, target: &Target) -> bool {
        self.0.get(&key(target)) == Some(&Propagation::Orphan)
    }

    /// False if it is known to go that way already, or in one that takes more.
    fn add(&mut self, target: &'a Target, how: Propagation) -> bool {
        let rank = |how| match how {
            Propagation::Orphan => 0,
            Propagation::Background => 1,
            Propagation::Foreground => 2,
        };
        let is_news = self.0.get(&key(target)).is_none_or(|known| rank(*known) < rank(how));
        self.0.extend(is_news.then_some((key(target), how)));
        is_news
    }
}

impl<'a> Graph<'a> {
    /// All that goes if these steps are carried out and `elsewhere` goes too. The garbage
    /// collector takes an object when the last of its owners has gone.
    pub fn going(&self, steps: &[&'a Step], elsewhere: &'a [Target]) -> Going<'a> {
        let own = steps.iter().map(|it| (&it.target, it.action.propagation().unwrap_or_default()));
        let declared = steps.iter().flat_map(|step| &step.takes).map(|it| (it, own_way(it)));
        let roots = own.chain(elsewhere.iter().map(|it| (it, Propagation::Background)));
        let mut going = Going::default();
        let mut unvisited: Vec<_> =
            roots.chain(declared).filter(|(it, how)| going.add(it, *how)).collect();
        while let Some((target, how)) = unvisited.pop() {
            let collected = self.dependents_of(target).filter(|_| how != Propagation::Orphan);
            let collected = collected.filter(|it| !self.keeps_an_owner(it, &going));
            // The collector passes a foreground delete on, even over an `orphan` finalizer.
            let way = |it| if how == Propagation::Foreground { how } else { own_way(it) };
            let taken = self.bound_to(target).map(|it| (it, own_way(it)));
            let taken = Vec::from_iter(taken.chain(collected.map(|it| (it, way(it)))));
            unvisited.extend(taken.into_iter().filter(|(it, how)| going.add(it, *how)));
        }
        going
    }

    /// Each step's share of what is going.
    pub fn cascades(
        &self,
        steps: &[&'a Step],
        elsewhere: &'a [Target],
        going: &Going<'a>,
    ) -> Vec<Cascade> {
        let by_id: HashMap<_, _> = match steps.iter().any(|step| !step.after.is_empty()) {
            true => steps.iter().map(|step| (step.id, key(&step.target))).collect(),
            false => HashMap::new(),
        };
        let reaches = steps.iter().map(|step| {
            let earlier = step.after.iter().filter_map(|id| by_id.get(id).copied());
            self.reach(step, earlier.collect(), going)
        });
        let reaches: Vec<_> = reaches.collect();
        let mut cascades = Vec::from_iter(steps.iter().map(|_| Cascade::default()));

        // The step that takes least is the nearest.
        let mut order: Vec<_> = (0..steps.len()).filter(|at| !reaches[*at].is_empty()).collect();
        order.sort_by_key(|at| reaches[*at].len());
        let own_step = steps.iter().map(|it| &it.target).chain(elsewhere);
        let mut counted: HashSet<_> = own_step.filter(|_| !order.is_empty()).map(key).collect();
        for at in order {
            let (step, cascade) = (steps[at], &mut cascades[at]);
            let taken = || reaches[at].iter().map(|(it, _)| *it);
            let is_container = self.twins(&step.target).any(|it| it.api_type().is_container());
            for taken in taken().filter(|it| counted.insert(key(it)) || is_container) {
                let kind = taken.origin.kind.clone();
                cascade.counts.entry(kind).or_insert_with(|| (plural(taken), 0)).1 += 1;
            }
            let volumes = taken().chain([&step.target]).filter_map(|it| self.destroyed_with(it));
            cascade.volumes = volumes.map(VolumeRecord::of).collect();
            (cascade.objects, cascade.takers) =
                reaches[at].iter().map(|(it, taker)| ((*it).clone(), *taker)).unzip();
        }
        cascades
    }

    /// These objects and all that they could take along, were every other owner to go too.
    pub fn widest_reach(&self, roots: impl Iterator<Item = &'a Target>) -> Vec<&'a Target> {
        let mut seen = HashSet::new();
        let roots = roots.filter(|it| seen.insert(key(it))).map(|it| (it, None)).collect();
        let reach = self.spread(roots, |_| false, |it| seen.insert(key(it)));
        reach.into_iter().map(|(it, _)| it).collect()
    }

    /// False only if the claim is known to have no volume.
    pub fn may_have_a_volume(&self, claim: &'a Target) -> bool {
        let names_one =
            |it: &Target| it.object.links.iter().any(|it| it.resource == VOLUME.resource);
        self.described(claim).is_none_or(names_one)
    }

    /// The claims that a volume is bound to, by either one's word.
    pub fn claims_of(&self, volume: &'a Target) -> impl Iterator<Item = &'a Target> {
        let claim = volume.object.volume.as_ref().map(|it| (volume.cluster(), &*it.claim.uid));
        let named = claim.into_iter().flat_map(|it| self.with_uid(it));
        let naming = claim.into_iter().flat_map(|_| self.referrers(volume, Relation::Needs));
        named.chain(naming.map(|(it, _)| it)).filter(|it| CLAIM.is(it.api_type()))
    }

    pub(super) fn volume_of(&self, claim: &'a Target) -> Option<&'a Target> {
        claim.is(ApiType::CLAIMS).then(|| self.volumes.get(&key(claim)).copied())?
    }

    /// The volume whose data goes with a claim, at once or when its hold ends.
    fn destroyed_with(&self, claim: &'a Target) -> Option<&'a Target> {
        let is_destroyed = |it: &&Target| {
            let is_held = disk_hold::end(&it.object).is_some();
            is_held || it.object.volume.iter().any(|it| it.destroys_disk)
        };
        self.volume_of(claim).filter(is_destroyed)
    }

    /// An owner that was not seen counts as gone, so that no more goes than was shown.
    fn keeps_an_owner(&self, dependent: &'a Target, going: &Going<'a>) -> bool {
        self.owners(dependent).any(|owner| match owner.namespace() {
            // The collector cannot resolve such a reference, and leaves the object alone.
            Some(_) if dependent.namespace().is_none() => true,
            Some(namespace) if dependent.namespace() != Some(namespace) => false,
            _ => !going.has(owner) && !owner.object.terminating,
        })
    }

    /// `seen` is what goes before the step, and so is no longer there to be taken.
    fn reach(&self, step: &'a Step, mut seen: HashSet<Key<'a>>, going: &Going<'a>) -> Reach<'a> {
        let Step { target, takes, .. } = step;
        let mut admit = |it| key(it) != key(target) && going.has(it) && seen.insert(key(it));
        let collected = self.dependents_of(target).filter(|_| !step.orphans());
        let first = takes.iter().chain(self.bound_to(target)).chain(collected);
        let first = first.filter(|it| admit(it)).map(|it| (it, None)).collect();
        self.spread(first, |it| going.orphans(it), admit)
    }

    /// Adds what goes with the objects, level by level, if it is admitted.
    fn spread(
        &self,
        mut reach: Reach<'a>,
        orphans: impl Fn(&Target) -> bool,
        mut admit: impl FnMut(&'a Target) -> bool,
    ) -> Reach<'a> {
        let mut visited = 0;
        while let Some(&(target, _)) = reach.get(visited) {
            let collected = self.dependents_of(target).filter(|_| !orphans(target));
            let taken = self.bound_to(target).chain(collected).filter(|it| admit(it));
            reach.extend(taken.map(|it| (it, Some(visited))));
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
        let contents = containers
            .filter_map(|it| self.contents.get(&(it.cluster(), it.object.name.to_string())));
        let linked = self.referrers(target, Relation::GoesWith).map(|(it, _)| it);
        (contents.chain(self.tokens.get(&key(target))).flatten().copied())
            .chain(linked.filter(|it| !it.object.terminating))
            .chain(self.destroyed_with(target))
    }
}

/// A controller deletes an object in the way that its finalizers ask for.
fn own_way(target: &Target) -> Propagation {
    target.object.finalizers.iter().find_map(|it| Propagation::asked_for_by(it)).unwrap_or_default()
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

impl Cascade {
    /// Each object comes after the one that takes it.
    pub fn records(&self, target: &Target) -> Vec<TakenRecord> {
        let records = self.objects.iter().zip(&self.takers).map(|(object, taker)| TakenRecord {
            object: ObjectRecord::of(object),
            taken_by: taker.map_or(target, |at| &self.objects[at]).object.uid.to_string(),
        });
        records.collect()
    }

    /// `2 Pods, 1 ReplicaSet`.
    pub fn counted(&self) -> String {
        let counts = self.counts.iter().map(|(kind, (plural, count))| {
            format!("{count} {}", if *count == 1 { kind } else { plural })
        });
        Vec::from_iter(counts).join(", ")
    }

    pub fn is_empty(&self) -> bool {
        self.objects.is_empty() && self.held.is_empty()
    }

    /// Takes out the volumes that go only because their claims do, and gives them.
    pub fn spare_volumes(&mut self) -> Vec<Target> {
        let destroyed: HashSet<_> = self.volumes.iter().map(|it| it.name.clone()).collect();
        let all = take(&mut self.objects).into_iter().zip(take(&mut self.takers));
        // For each earlier place, the new one of that object or else of what took it.
        let (mut spared, mut places) = (Vec::new(), Vec::new());
        for (target, taker) in all {
            let (object, taker) = (&target.object, taker.and_then(|at| places[at]));
            if target.is(ApiType::VOLUMES)
                && destroyed.contains(&*object.name)
                && object.owners.is_empty()
            {
                places.push(taker);
                spared.push(target);
            } else {
                places.push(Some(self.objects.len()));
                self.objects.push(target);
                self.takers.push(taker);
            }
        }
        self.held = spared.iter().map(VolumeRecord::of).collect();
        let held: HashSet<_> = self.held.iter().collect();
        self.volumes.retain(|it| !held.contains(it));
        if let Some((_, count)) = self.counts.get_mut(VOLUME.name) {
            *count = count.saturating_sub(spared.len());
        }
        self.counts.retain(|_, (_, count)| *count > 0);
        spared
    }
}
