//! What of a journal is to be restored.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, bail, ensure};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::Options;
use super::concessions::Concessions;
use super::facts::{Facts, items};
use super::present::Location;
use crate::model::{ApiType, Outcome, Target, Verb};
use crate::policy::Kept;
use crate::record::{ObjectRecord, StepRecord};
use crate::relations::kinds::{CLAIM, CONFIG_MAP, SECRET, VOLUME, is_among};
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
    /// Why its policy wants it back only by name.
    pub not_restored: Option<String>,
    pub concessions: Mutex<Concessions>,
}

/// What the run did to an object short of deleting it.
#[derive(Debug)]
pub enum Change {
    Patch(Value),
    ClearedFinalizers(Value),
}

pub struct Selection {
    pub items: Vec<Item>,
    /// Their namesakes.
    pub passed_over: Vec<Kept>,
    /// The objects whose backups cannot be read.
    pub problems: Vec<String>,
}

/// For each name, the UID of its first object if that one's backup is lost.
type LostFirsts = HashMap<Location, Option<String>>;

pub fn select(run: PastRun, options: &Options) -> Result<Selection> {
    let id = run.heading.run.run;
    let lacks_backups = run.steps.iter().any(|it| it.backups.is_empty() && it.may_have_deleted());
    let (mut items, mut contents, mut unreadable) = (Vec::new(), Vec::new(), Vec::new());
    let mut lost = LostFirsts::new();
    let mut note = |object: &ObjectRecord, is_lost: bool| {
        lost.entry(Location::of_record(object)).or_insert(is_lost.then(|| object.uid.clone()));
    };
    for step in run.steps {
        if run.damage.is_some() && step.backups.is_empty() && step.may_have_deleted() {
            note(&step.record.object, true);
        }
        for (object, item) in items_of(step) {
            note(&object, item.is_err());
            match item {
                Ok(item) if item.taken_by.is_empty() => items.push(item),
                Ok(item) => contents.push(item),
                Err(error) => unreadable.push((object, error)),
            }
        }
    }
    // If nothing can be read, the key is wrong or the journal is lost. What is named must be there.
    let is_all = items.is_empty() && contents.is_empty();
    unreadable.retain(|(object, _)| is_all || options.asks_for(object));
    if let Some((_, error)) = unreadable.pop_if(|_| is_all || !options.names.is_empty()) {
        return Err(match error.is::<Failure>() {
            true => error,
            false => error.context(format!("the journal of run {id} is damaged")),
        });
    }
    if items.is_empty() && lacks_backups && run.damage.is_none() {
        bail!(
            "run {id} kept no backups: it had `--no-backup`, or its objects were already terminating"
        );
    }
    items = each_once(items, contents);
    let named = named(&items, &options.names, &id)?;
    items.iter_mut().for_each(|item| item.is_named = named.contains(&item.old_uid));
    if !options.names.is_empty() {
        let wanted = with_relatives(&items, named);
        items.retain(|item| wanted.contains(&item.old_uid));
    } else if let Some(namespace) = &options.namespace {
        let inside = items.iter().filter(|it| it.target.namespace() == Some(namespace));
        let wanted = with_relatives(&items, inside.map(|it| it.old_uid.clone()).collect());
        ensure!(!wanted.is_empty(), "run {id} has no backup of anything in namespace {namespace}");
        items.retain(|item| wanted.contains(&item.old_uid));
    }
    let (items, passed_over) = one_for_each_name(items, &lost, options.latest);
    let problems = unreadable.into_iter().map(|(ObjectRecord { kind, name, .. }, error)| {
        format!("the backup of {kind} {name} is damaged, so it cannot be restored: {error:#}")
    });
    Ok(Selection { items, passed_over, problems: problems.collect() })
}

/// A step's target, if the step changed it, and what went with that.
fn items_of(step: PastStep) -> Vec<(ObjectRecord, Result<Item>)> {
    let Some(stored) = step.backups.last() else { return Vec::new() };
    let (was_deleted, change) = (step.may_have_deleted(), change(&step));
    let StepRecord { object: whole, reason, not_restored, .. } = step.record;
    let is_changed = was_deleted || !matches!(change, Ok(None));
    let own = is_changed.then(|| {
        let item = Item::new(&whole, stored.clone(), reason)?;
        Ok(Item { was_deleted, change: change?, not_restored, ..item })
    });
    let contents = step.contents.into_iter().filter(|_| was_deleted).map(|content| {
        let reason = format!("it went with {} {}", whole.kind, whole.name);
        let item = Item::new(&content.of, content.object, reason);
        (content.of, item.map(|item| Item { taken_by: vec![whole.uid.clone()], ..item }))
    });
    own.map(|item| (whole.clone(), item)).into_iter().chain(contents).collect()
}

fn change(step: &PastStep) -> Result<Option<Change>> {
    let StepRecord { action, body, outcome, clear_finalizers, .. } = &step.record;
    // To put back a notice that was taken off would cut the next one short.
    if step.record.notice.is_some() {
        return Ok(None);
    }
    if let (Verb::Patch, Some(body)) = (action, body) {
        let patch = Change::Patch(body.clone());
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

/// Each object once, by its own step if it had one.
fn each_once(mut own: Vec<Item>, contents: Vec<Item>) -> Vec<Item> {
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
    own
}

/// What was deleted after the first of a name is most often a controller's blank replacement. So it
/// does not stand in for a first one that is `lost`.
fn one_for_each_name(items: Vec<Item>, lost: &LostFirsts, latest: bool) -> (Vec<Item>, Vec<Kept>) {
    let mut chosen = HashMap::new();
    let may_be_chosen = |it: &Item| {
        latest || lost.get(&it.place).and_then(Option::as_ref).is_none_or(|uid| *uid == it.old_uid)
    };
    for (at, item) in items.iter().enumerate().filter(|(_, it)| it.was_deleted && may_be_chosen(it))
    {
        let own = (item.facts.created, at);
        let known = chosen.entry(item.place.clone()).or_insert(own);
        *known = if latest { own.max(*known) } else { own.min(*known) };
    }
    let is_chosen = |(at, item): &(usize, Item)| {
        !item.was_deleted || chosen.get(&item.place).is_some_and(|it| it.1 == *at)
    };
    let (chosen, others): (Vec<_>, Vec<_>) = items.into_iter().enumerate().partition(is_chosen);
    let passed_over: HashSet<_> = others.iter().map(|(_, it)| &it.old_uid).collect();
    let has_a_taker = |it: &Item| {
        it.taken_by.is_empty() || !it.taken_by.iter().all(|uid| passed_over.contains(uid))
    };
    let items = chosen.into_iter().map(|(_, item)| item).filter(has_a_taker).collect();
    let kept = others.iter().map(|(_, Item { target, facts, .. })| {
        let made = facts.created.map(|time| format!(", made at {time},")).unwrap_or_default();
        let reason = match latest {
            true => format!("an earlier object of this name{made} was deleted too"),
            false => format!(
                "a later object of this name{made} was deleted too; `--latest` restores the last"
            ),
        };
        Kept::new(target.clone(), reason)
    });
    (items, kept.collect())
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
            // A volume that was held for a claim.
            let claim = item.facts.bound_to.iter().filter(|_| item.is(ApiType::VOLUMES));
            let above =
                item.taken_by.iter().chain(containers_of(item)).chain(claim).map(String::as_str);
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

/// The old UIDs of the items that the user has named.
fn named(items: &[Item], names: &[ObjectName], run: &str) -> Result<HashSet<String>> {
    let mut named = HashSet::new();
    for wanted in names {
        let namesakes = items.iter().filter(|item| item.place.name == wanted.name);
        let matches: Vec<_> =
            namesakes.filter(|it| wanted.means(&ObjectRecord::of(&it.target))).collect();
        if matches.is_empty() {
            let failure = Failure::new(format!("run {run} has no backup of {wanted}"));
            bail!(failure.hint(format!("`kubectl cleanup history {run}` lists what it did")));
        }
        named.extend(matches.into_iter().map(|item| item.old_uid.clone()));
    }
    Ok(named)
}

impl Options {
    fn asks_for(&self, object: &ObjectRecord) -> bool {
        match &self.names[..] {
            [] => self.namespace.is_none() || self.namespace == object.namespace,
            names => names.iter().any(|name| name.means(object)),
        }
    }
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
            not_restored: None,
            concessions: Mutex::default(),
        })
    }

    pub fn is(&self, resource: &str) -> bool {
        self.target.api_type().is(resource)
    }

    /// Whether a blank copy of it would be a loss. A token is made anew, and a cluster's own
    /// certificate is always the right one.
    pub fn holds_data(&self) -> bool {
        let of = self.target.api_type();
        is_among(&[CLAIM, VOLUME, SECRET, CONFIG_MAP], of)
            && self.facts.account.is_none()
            && self.place.name != "kube-root-ca.crt"
    }

    pub fn outline(&self) -> Result<Value> {
        Ok(outline(&self.stored.load()?))
    }

    /// `TYPE/NAMESPACE/NAME`, as the commands take it.
    pub fn full_name(&self) -> String {
        let of = ObjectRecord::of(&self.target);
        let words = [Some(of.type_name()), of.namespace, Some(of.name)];
        Vec::from_iter(words.into_iter().flatten()).join("/")
    }

    /// Where a claim's volume is.
    pub fn volume(&self) -> Option<Location> {
        let name = self.facts.bound_to.as_ref().filter(|_| self.is(ApiType::CLAIMS))?;
        Some(Location::new(self.target.cluster(), ApiType::VOLUMES, None, name))
    }
}
