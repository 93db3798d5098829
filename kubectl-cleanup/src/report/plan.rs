//! A plan as tables.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use bytesize::ByteSize;
use jiff::Timestamp;

use super::editor::BEFORE_REASON;
use super::lines::StepKind;
use super::row::Row;
use super::scan::quantity;
use super::table::Table;
use super::terminal::counted;
use super::terminal::some_of;
use super::tree;
use crate::gate::guard::Guarded;
use crate::model::Propagation;
use crate::model::key;
use crate::policy::Kept;
use crate::record::{ObjectRecord, listed};
use crate::relations::Impact;
use crate::support::duration;

/// A longer plan does not fit a screen, and gets a count.
const MOST_STEPS_UNCOUNTED: usize = 40;
const MOST_COUNTS: usize = 20;

/// Up to these many objects under one step, and under all, are named unasked.
const MOST_TAKEN_BY_ONE: usize = 12;
const MOST_TAKEN_BY_ALL: usize = 30;
const MOST_USERS_NAMED: usize = 2;
const MOST_EFFECTS: usize = 3;

pub fn steps(steps: &[Arc<Guarded>], whole_tree: bool, now: Timestamp) -> Table {
    let is_short = |step: &Guarded| step.contents().len() <= MOST_TAKEN_BY_ONE;
    let in_short_trees = steps.iter().filter(|it| is_short(it)).map(|it| it.contents().len());
    let has_room = in_short_trees.sum::<usize>() <= MOST_TAKEN_BY_ALL;
    let mut steps = Vec::from_iter(steps);
    steps.sort_by_key(|step| step.stage());
    let rows = steps.into_iter().flat_map(|step| {
        let stage = step.stage().map(|it| it.to_string()).unwrap_or_default();
        let age = step.aged_from().map(|since| duration::rough(duration::between(since, now)));
        let owner = step.owner().unwrap_or_default().to_owned();
        let own = Row { stage, owner, age: age.unwrap_or_default(), ..row(step, explain(step)) };
        let has_tree = whole_tree || (has_room && is_short(step));
        std::iter::once(own).chain(if has_tree { taken(step) } else { Vec::new() })
    });
    Row::table("ACTION", rows)
}

/// What goes with a step, as a tree in the column of the objects.
fn taken(step: &Guarded) -> Vec<Row> {
    let records = step.taken();
    let (depths, objects): (Vec<_>, Vec<_>) =
        tree::in_reading_order(&step.target.object.uid, &records).into_iter().unzip();
    let rows = tree::branches(&depths).into_iter().zip(objects).map(|(branch, taken)| {
        let namespace = taken.object.namespace.as_deref();
        let namespace = namespace.filter(|it| Some(*it) != step.target.namespace());
        let object = branch + &taken.object.short_name();
        Row { object, namespace: namespace.unwrap_or_default().to_owned(), ..Row::default() }
    });
    rows.collect()
}

fn row(step: &Guarded, reason: String) -> Row {
    Row::new(StepKind::from(step), &ObjectRecord::of(&step.target), step.member(), reason)
}

/// The steps of a long plan by namespace and kind; past a screenful, the rest by kind alone.
pub fn counts(steps: &[Arc<Guarded>]) -> Table {
    let mut counts = BTreeMap::<_, usize>::new();
    for step in steps.iter().filter(|_| steps.len() > MOST_STEPS_UNCOUNTED) {
        let (namespace, kind) =
            (step.target.namespace().unwrap_or_default(), &step.target.origin.kind);
        *counts.entry((namespace, kind, StepKind::from(&**step))).or_default() += 1;
    }
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|(_, count)| Reverse(*count));
    let rest = counts.split_off(counts.len().min(MOST_COUNTS));
    counts.sort();

    let mut others = BTreeMap::<_, (usize, usize)>::new();
    for ((_, kind, verb), count) in rest {
        let (namespaces, total) = others.entry((kind, verb)).or_default();
        (*namespaces, *total) = (*namespaces + 1, *total + count);
    }
    let named =
        counts.into_iter().map(|((place, kind, verb), count)| (verb, place.into(), kind, count));
    let others = others.into_iter().map(|((kind, verb), (namespaces, count))| {
        (verb, format!("({namespaces} more)"), kind, count)
    });
    let rows = named.chain(others).map(|(verb, namespace, kind, count)| {
        [format!("to {verb}"), namespace, kind.clone(), count.to_string()]
    });
    Table::new(["IN ALL", "NAMESPACE", "KIND", "COUNT"], rows)
}

/// A line for each step, with no header.
pub fn to_edit(steps: &[Arc<Guarded>]) -> String {
    let rows = steps
        .iter()
        .map(|step| row(step, format!("{}{}", BEFORE_REASON.trim_start(), explain(step))));
    Row::table("", rows).without_header().text(None)
}

/// What the prompt repeats of all that goes with these steps.
pub fn consequences(steps: &[Arc<Guarded>]) -> String {
    let mut taken: HashSet<_> = steps.iter().flat_map(|step| step.contents()).map(key).collect();
    steps.iter().for_each(|step| _ = taken.remove(&key(&step.target)));
    let volumes = steps.iter().filter_map(|step| {
        Some(((&step.member().context, step.target.cluster()), step.cascade()?))
    });
    let volumes: HashSet<_> =
        volumes.flat_map(|(cluster, it)| it.volumes.iter().map(move |it| (cluster, it))).collect();
    let bytes =
        volumes.iter().filter_map(|(_, it)| quantity(&it.storage)).fold(0, u64::saturating_add);
    let mut text = String::new();
    if !taken.is_empty() {
        text += &format!(", with {}", counted(taken.len(), "other object"));
    }
    if !volumes.is_empty() {
        let volumes = counted(volumes.len(), "volume");
        text += &format!(", destroying the data of {volumes} ({})", ByteSize(bytes));
    }
    let users = steps.iter().filter_map(|step| step.impact()).flat_map(|it| &it.needed_by);
    let users: HashSet<_> = users.map(|(user, _)| key(user)).collect();
    if !users.is_empty() {
        text += &format!(", still needed by {}", counted(users.len(), "object"));
    }
    text
}

pub fn kept<'a>(kept: impl Iterator<Item = &'a Kept>) -> Table {
    Row::table("KEPT", kept.map(Row::from))
}

/// What a policy that only reports has found.
pub fn findings<'a>(found: impl Iterator<Item = &'a Kept>) -> Table {
    Row::table("", found.map(|it| Row { action: String::new(), ..Row::from(it) }))
}

/// The policy's reason, and what the host knows that it might not say.
pub fn explain(step: &Guarded) -> String {
    let mut text = step.reason.clone();
    let mut add = |remark: String| text.push_str(&format!(" [{remark}]"));
    let finalizers = &step.target.object.finalizers;
    if step.is_delete() && step.only_waits() {
        add("already terminating".to_owned());
    } else if !step.settle.is_zero() && !step.only_waits() {
        add(format!("after settling for {}", duration::exact(step.settle)));
    }
    step.grace_seconds.into_iter().for_each(|seconds| add(format!("grace period {seconds}s")));
    match step.predecessor() {
        None => {}
        Some((only, 0)) => add(format!("after {}", only.short_name())),
        Some((one, more)) => add(format!("after {} and {more} more", one.short_name())),
    }
    if step.action.clears_finalizers() && !finalizers.is_empty() {
        add(format!("clears the finalizers {}", finalizers.join(", ")));
    }
    if let Some(propagation) = step.action.propagation().filter(|it| *it != Propagation::Background)
    {
        add(format!("propagation {propagation:?}"));
    }
    match step.cascade() {
        Some(cascade) => {
            if !cascade.counts.is_empty() {
                add(format!("with {}", cascade.counted()));
            }
            if !cascade.volumes.is_empty() {
                add(format!("its data will be destroyed: volume {}", listed(&cascade.volumes)));
            }
            if !cascade.held.is_empty() {
                add(format!("its data is held: volume {}", listed(&cascade.held)));
            }
        }
        None if step.may_take_others() && step.target.api_type().is_container() => {
            add("holds nothing".to_owned())
        }
        None => {}
    }
    if let Some(Impact { needed_by, effects }) = step.impact() {
        let here = step.target.namespace();
        let users = needed_by.iter().map(|(it, _)| ObjectRecord::of(it).seen_from(here));
        if !needed_by.is_empty() {
            add(format!("needed by {}", some_of(users, MOST_USERS_NAMED, ", ")));
        }
        if !effects.is_empty() {
            add(some_of(effects.iter().map(|it| it.message.clone()), MOST_EFFECTS, "; "));
        }
    }
    if let Some(notice) = step.notice() {
        notice.delete_after.into_iter().for_each(|date| add(format!("to go after {date}")));
    } else if let Some(body) = step.action.body().filter(|_| step.held_until().is_none()) {
        add(body.to_string());
    }
    text
}
