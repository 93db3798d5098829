//! What of a journal is to be restored.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, bail};
use serde_json::Value;
use serde_json::value::RawValue;

use super::present::Place;
use crate::model::{ApiType, Outcome, ServedType, Target, Verb};
use crate::record::ObjectRecord;
use crate::support::failure::Failure;
use crate::undo::history::{PastRun, PastStep};

/// Owners deeper than this, or in a circle, are restored in any order.
const MAX_DEPTH: usize = 8;

pub struct Item {
    pub target: Target,
    pub old_uid: String,
    /// As it was judged.
    pub object: Value,
    pub reason: String,
    pub undo: Undo,
    /// How many restored owners are above it.
    pub depth: usize,
    /// The old UID of the Namespace or CRD that it went with.
    container: Option<String>,
}

pub enum Undo {
    Recreate,
    /// Takes back this patch, if the object is still at the version that it made.
    Revert {
        patch: Value,
        version: String,
    },
    Nothing(&'static str),
}

pub fn select(run: PastRun, names: &[String]) -> Result<Vec<Item>> {
    let id = run.heading.run.run;
    let mut items = Vec::new();
    let mut lacks_backups = false;
    for step in run.steps {
        lacks_backups |= step.object.is_none() && step.may_have_deleted();
        add_items(step, &mut items)
            .with_context(|| format!("the journal of run {id} is damaged"))?;
    }
    if items.is_empty() && lacks_backups && run.damage.is_none() {
        bail!(
            "run {id} kept no backups: it had `--no-backup`, or its objects were already terminating"
        );
    }
    // A name that was deleted several times comes back as it last was.
    let mut seen = HashSet::new();
    items.reverse();
    items.retain(|item| {
        !matches!(item.undo, Undo::Recreate) || seen.insert(Place::of(&item.target))
    });
    items.reverse();

    let named = named(&items, names, &id)?;
    let containers: HashSet<_> = items
        .iter()
        .filter(|item| named.contains(&item.old_uid))
        .flat_map(|item| item.container.clone())
        .collect();
    items.retain(|item| {
        let is_wanted =
            std::iter::once(&item.old_uid).chain(&item.container).any(|uid| named.contains(uid));
        names.is_empty() || is_wanted || containers.contains(&item.old_uid)
    });
    for item in items
        .iter_mut()
        .filter(|item| matches!(item.undo, Undo::Recreate) && !named.contains(&item.old_uid))
    {
        if item.has_finished() {
            item.undo =
                Undo::Nothing("it had finished, and would run again; name it to restore it");
        } else if item.container.is_some()
            && item.object["metadata"]["deletionTimestamp"].is_string()
        {
            item.undo = Undo::Nothing("it was already being deleted");
        }
    }
    measure_depths(&mut items);
    Ok(items)
}

fn add_items(step: PastStep, items: &mut Vec<Item>) -> Result<()> {
    let undo = match (step.record.action, &step.record.body, &step.version_after) {
        (Verb::Delete, ..) if step.may_have_deleted() => Undo::Recreate,
        (Verb::Patch, Some(patch), Some(version)) => {
            Undo::Revert { patch: patch.clone(), version: version.clone() }
        }
        (Verb::Patch, ..) if step.uncertain || step.record.outcome == Outcome::Done => {
            Undo::Nothing("what its patch did was never recorded")
        }
        _ => return Ok(()),
    };
    let Some(object) = &step.object else { return Ok(()) };
    let whole = &step.record.object;
    items.push(Item::new(whole, object, step.record.reason.clone(), undo)?);
    for content in &step.contents {
        let item = Item::new(
            &content.of,
            &content.object,
            format!("it was in {} {}", whole.kind, whole.name),
            Undo::Recreate,
        )?;
        items.push(Item { container: Some(whole.uid.clone()), ..item });
    }
    Ok(())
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

fn measure_depths(items: &mut [Item]) {
    for _ in 0..MAX_DEPTH {
        let depths: HashMap<_, _> =
            items.iter().map(|item| (item.old_uid.clone(), item.depth)).collect();
        for item in items.iter_mut() {
            let above = item.owners().filter_map(|owner| depths.get(owner["uid"].as_str()?)).max();
            item.depth = above.map_or(0, |depth| depth + 1);
        }
    }
}

impl Item {
    fn new(of: &ObjectRecord, json: &RawValue, reason: String, undo: Undo) -> Result<Self> {
        let mut object: serde_json::Map<_, _> = serde_json::from_str(json.get())?;
        // The items of a list of a built-in type do not say what they are.
        object.insert("apiVersion".into(), of.api_version.as_str().into());
        object.insert("kind".into(), of.kind.as_str().into());
        let object = object.into();
        let target = Target::to_create(&of.cluster(), &of.api_type(), &object)?;
        Ok(Self {
            target,
            old_uid: of.uid.clone(),
            object,
            reason,
            undo,
            depth: 0,
            container: None,
        })
    }

    pub fn is(&self, resource: &str) -> bool {
        self.target.api_type().is(resource)
    }

    pub fn owners(&self) -> impl Iterator<Item = &Value> {
        self.object["metadata"]["ownerReferences"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(|owner| owner.is_object())
    }

    /// What must exist before it can be created: its Namespace, its CRD, a Pod's service account.
    pub fn needs(&self) -> impl Iterator<Item = Place> {
        let (cluster, namespace) = (self.target.cluster(), self.target.namespace());
        let account =
            self.object["spec"]["serviceAccountName"].as_str().filter(|_| self.is("pods"));
        let places = [
            namespace.map(|name| Place::new(cluster, ApiType::NAMESPACES, None, name)),
            Some(Place::new(
                cluster,
                ApiType::DEFINITIONS,
                None,
                &self.target.api_type().to_string(),
            )),
            account.map(|name| Place::new(cluster, "serviceaccounts", namespace, name)),
        ];
        places.into_iter().flatten()
    }

    fn has_finished(&self) -> bool {
        let status = &self.object["status"];
        let mut conditions = status["conditions"].as_array().into_iter().flatten();
        let is_end = |it: &Value| {
            (it["type"] == "Complete" || it["type"] == "Failed") && it["status"] == "True"
        };
        (self.is("pods") && (status["phase"] == "Succeeded" || status["phase"] == "Failed"))
            || (self.is("jobs.batch") && conditions.any(is_end))
    }
}
