//! What of a journal is to be restored.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::facts::{Facts, items};
use super::present::Location;
use crate::model::{ApiType, Outcome, ServedType, Target, Verb};
use crate::record::{ObjectRecord, StepRecord};
use crate::support::failure::Failure;
use crate::undo::history::{ObjectName, PastRun, PastStep};
use crate::undo::stored::{Stored, outline};

#[derive(Debug)]
pub struct Item {
    pub target: Target,
    pub place: Location,
    pub old_uid: String,
    /// As it was judged.
    pub stored: Stored,
    pub facts: Facts,
    pub reason: String,
    /// Whether the run may have deleted it, or had it deleted.
    pub was_deleted: bool,
    pub change: Option<Change>,
    /// The user has asked for this very object.
    pub is_named: bool,
    /// The old UIDs of the targets that it went with. One with a step of its own has none.
    pub taken_by: Vec<String>,
    /// The fields whose values have turned out to be taken.
    pub conceded: Mutex<Vec<String>>,
}

/// What the run did to an object short of deleting it.
#[derive(Debug)]
pub enum Change {
    /// `version` is what the patch made, if that was recorded.
    Patch {
        body: Value,
        version: Option<String>,
    },
    ClearedFinalizers(Value),
}

pub fn select(run: PastRun, names: &[String]) -> Result<Vec<Item>> {
    let id = run.heading.run.run;
    let lacks_backups = run.steps.iter().any(|it| it.backups.is_empty() && it.may_have_deleted());
    let (mut items, mut contents) = (Vec::new(), Vec::new());
    for step in run.steps {
        let added = add_items(step, &mut items, &mut contents);
        added.with_context(|| format!("the journal of run {id} is damaged"))?;
    }
    if items.is_empty() && lacks_backups && run.damage.is_none() {
        bail!(
            "run {id} kept no backups: it had `--no-backup`, or its objects were already terminating"
        );
    }
    items = latest(items, contents);

    let named = named(&items, names, &id)?;
    items.iter_mut().for_each(|item| item.is_named = named.contains(&item.old_uid));
    if !names.is_empty() {
        let wanted = with_relatives(&items, named);
        items.retain(|item| wanted.contains(&item.old_uid));
    }
    Ok(items)
}

fn add_items(step: PastStep, own: &mut Vec<Item>, contents: &mut Vec<Item>) -> Result<()> {
    let Some(stored) = step.backups.last() else { return Ok(()) };
    let (was_deleted, change) = (step.may_have_deleted(), change(&step)?);
    let StepRecord { object: whole, reason, .. } = step.record;
    if was_deleted || change.is_some() {
        own.push(Item { was_deleted, change, ..Item::new(&whole, stored.clone(), reason)? });
    }
    for content in step.contents.into_iter().filter(|_| was_deleted) {
        let reason = format!("it went with {} {}", whole.kind, whole.name);
        let item = Item::new(&content.of, content.object, reason)?;
        contents.push(Item { taken_by: vec![whole.uid.clone()], ..item });
    }
    Ok(())
}

fn change(step: &PastStep) -> Result<Option<Change>> {
    let StepRecord { action, body, outcome, clear_finalizers, .. } = &step.record;
    // To put back a notice that was taken off would cut the next one short.
    if step.record.notice.is_some() {
        return Ok(None);
    }
    if let (Verb::Patch, Some(body)) = (action, body) {
        let patch = Change::Patch { body: body.clone(), version: step.version_after.clone() };
        return Ok((step.uncertain || *outcome == Outcome::Done).then_some(patch));
    }
    if *clear_finalizers && (step.record.finalizers_cleared || step.may_have_deleted()) {
        // An attempt after the one that cleared them is backed up without them.
        for backup in step.backups.iter().rev() {
            let finalizers = outline(&backup.load()?)["metadata"]["finalizers"].take();
            if items(&finalizers).next().is_some() {
                return Ok(Some(Change::ClearedFinalizers(finalizers)));
            }
        }
    }
    Ok(None)
}

/// Each object once, by its own step if it had one. A name that was deleted several times comes
/// back as it last was.
fn latest(mut own: Vec<Item>, contents: Vec<Item>) -> Vec<Item> {
    let deleted = own.iter().zip(0..).filter(|(item, _)| item.was_deleted);
    let mut positions: HashMap<_, _> =
        deleted.map(|(item, at)| (item.old_uid.clone(), at)).collect();
    for item in contents {
        match positions.get(&item.old_uid) {
            Some(at) if own[*at].taken_by.is_empty() => {}
            Some(at) => own[*at].taken_by.extend(item.taken_by),
            None => {
                positions.insert(item.old_uid.clone(), own.len());
                own.push(item);
            }
        }
    }
    let mut newest = HashMap::<_, (Option<Timestamp>, usize)>::new();
    for (at, item) in own.iter().enumerate().filter(|(_, item)| item.was_deleted) {
        let known = newest.entry(item.place.clone()).or_default();
        *known = (item.facts.created, at).max(*known);
    }
    let is_latest = |(at, item): &(usize, Item)| !item.was_deleted || newest[&item.place].1 == *at;
    own.into_iter().enumerate().filter(is_latest).map(|(_, item)| item).collect()
}

/// The named objects, all that is below or inside them, and the Namespaces and CRDs that they need.
fn with_relatives(items: &[Item], mut wanted: HashSet<String>) -> HashSet<String> {
    let containers = items.iter().filter(|item| item.target.api_type().is_container());
    let containers: HashMap<_, _> = containers.map(|item| (&item.place, &item.old_uid)).collect();
    let containers_of = |item: &Item| {
        Vec::from_iter(item.facts.needs.iter().filter_map(|it| containers.get(it).copied()))
    };
    loop {
        let goes_with_wanted = |item: &&Item| {
            let owners = item.facts.owners.iter().filter_map(|owner| owner["uid"].as_str());
            let above = item.taken_by.iter().chain(containers_of(item)).map(String::as_str);
            !wanted.contains(&item.old_uid) && owners.chain(above).any(|uid| wanted.contains(uid))
        };
        let more: Vec<_> =
            items.iter().filter(goes_with_wanted).map(|it| it.old_uid.clone()).collect();
        if more.is_empty() {
            break;
        }
        wanted.extend(more);
    }
    let needed: Vec<_> =
        items.iter().filter(|it| wanted.contains(&it.old_uid)).flat_map(containers_of).collect();
    wanted.extend(needed.into_iter().cloned());
    wanted
}

/// Whether a run did anything to an object called `TYPE/NAME`, or took it along.
pub fn mentions(run: &PastRun, wanted: &str) -> bool {
    let (type_name, name) = wanted.split_once('/').unwrap_or_default();
    !run.sightings(&ObjectName { type_name, name, namespace: None }).is_empty()
}

/// The old UIDs of the items that the user has named.
fn named(items: &[Item], names: &[String], run: &str) -> Result<HashSet<String>> {
    let mut named = HashSet::new();
    for wanted in names {
        let Some((type_name, name)) = wanted.split_once('/') else {
            bail!(Failure::new(format!("expected TYPE/NAME, not `{wanted}`")).usage());
        };
        let is_called = |target: &Target| {
            ServedType::assumed(target.api_type().clone(), &target.origin.kind, false)
                .is_called(type_name)
        };
        let mut matches = items
            .iter()
            .filter(|item| *item.target.object.name == *name && is_called(&item.target))
            .peekable();
        if matches.peek().is_none() {
            let failure = Failure::new(format!("run {run} has no backup of {wanted}"));
            bail!(failure.hint(format!("`kubectl cleanup history {run}` lists what it did")));
        }
        named.extend(matches.map(|item| item.old_uid.clone()));
    }
    Ok(named)
}

impl Item {
    fn new(of: &ObjectRecord, stored: Stored, reason: String) -> Result<Self> {
        let metadata = json!({"name": of.name, "namespace": of.namespace});
        let object = json!({"kind": of.kind, "metadata": metadata});
        let target = Target::to_create(&of.cluster(), &of.api_type(), &object)?;
        Ok(Self {
            place: Location::of(&target),
            old_uid: of.uid.clone(),
            facts: Facts::of(&target, &outline(&stored.load()?)),
            target,
            stored,
            reason,
            was_deleted: true,
            change: None,
            is_named: false,
            taken_by: Vec::new(),
            conceded: Mutex::default(),
        })
    }

    pub fn is(&self, resource: &str) -> bool {
        self.target.api_type().is(resource)
    }

    pub fn outline(&self) -> Result<Value> {
        Ok(outline(&self.stored.load()?))
    }

    /// Where a claim's volume is.
    pub fn volume(&self) -> Option<Location> {
        let name = self.facts.bound_to.as_ref().filter(|_| self.is(ApiType::CLAIMS))?;
        Some(Location::new(self.target.cluster(), ApiType::VOLUMES, None, name))
    }
}
