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
use crate::gate::cascade::{Cascade, key};
use crate::gate::guard::Guarded;
use crate::model::Propagation;
use crate::policy::Kept;
use crate::record::ObjectRecord;
use crate::support::duration;

/// A longer plan does not fit a screen, and gets a count.
const MOST_STEPS_UNCOUNTED: usize = 40;
const MOST_COUNTS: usize = 20;

pub fn steps(steps: &[Arc<Guarded>], now: Timestamp) -> Table {
    let rows = steps.iter().map(|step| {
        let age = step.aged_from().map(|since| duration::rough(duration::between(since, now)));
        let owner = step.owner().unwrap_or_default().to_owned();
        Row { owner, age: age.unwrap_or_default(), ..row(step, explain(step)) }
    });
    Row::table("ACTION", rows)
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
    text
}

pub fn kept<'a>(kept: impl Iterator<Item = &'a Kept>) -> Table {
    Row::table("KEPT", kept.map(Row::from))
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
    if step.action.clears_finalizers() && !finalizers.is_empty() {
        add(format!("clears the finalizers {}", finalizers.join(", ")));
    }
    if let Some(propagation) = step.action.propagation().filter(|it| *it != Propagation::Background)
    {
        add(format!("propagation {propagation:?}"));
    }
    match step.cascade() {
        Some(Cascade { counts, volumes, .. }) => {
            let counts = counts.iter().map(|(kind, (plural, count))| {
                format!("{count} {}", if *count == 1 { kind } else { plural })
            });
            let counts: Vec<_> = counts.collect();
            if !counts.is_empty() {
                add(format!("with {}", counts.join(", ")));
            }
            if !volumes.is_empty() {
                let volumes = volumes.iter().map(|it| format!("{} ({})", it.name, it.storage));
                add(format!(
                    "its data will be destroyed: volume {}",
                    Vec::from_iter(volumes).join(", ")
                ));
            }
        }
        None if step.may_take_others() && step.target.api_type().is_container() => {
            add("holds nothing".to_owned())
        }
        None => {}
    }
    if let Some(notice) = step.notice() {
        notice.delete_after.into_iter().for_each(|date| add(format!("to go after {date}")));
    } else if let Some(body) = step.action.body() {
        add(body.to_string());
    }
    text
}
