//! One-line accounts of a step and of a run.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::terminal::counted;
use crate::engine::Report;
use crate::gate::guard::Guarded;
use crate::model::{MAIN, Outcome, Verb};
use crate::record::{Endpoint, RunRecord, StepRecord};

const MAX_LISTS_NAMED: usize = 4;

/// `persistentvolume/pv-1`, for `-o name`.
pub fn name(step: &StepRecord) -> String {
    format!("{}/{}", step.object.type_name(), step.object.name)
}

/// `configmap "a" deleted from web namespace`, much as kubectl says it.
pub fn outcome(step: &StepRecord) -> String {
    let object = &step.object;
    let happened = happened(step.action, step.outcome);
    let preposition = if happened == "deleted" { "from" } else { "in" };
    let namespace = object
        .namespace
        .as_ref()
        .map(|name| format!(" {preposition} {name} namespace"))
        .unwrap_or_default();
    let detail = step.detail.as_ref().map(|detail| format!(": {detail}")).unwrap_or_default();
    format!(
        "{}{} \"{}\" {happened}{namespace}{}{detail}",
        step.member.prefix(),
        object.type_name(),
        object.name,
        object.cluster().mention()
    )
}

fn happened(verb: Verb, outcome: Outcome) -> &'static str {
    match (outcome, verb) {
        (Outcome::Done, Verb::Delete) => "deleted",
        (Outcome::Done, Verb::Patch) => "patched",
        (Outcome::Done, Verb::Create) => "created",
        (Outcome::Done, Verb::Await) => "gone",
        (Outcome::Planned, Verb::Delete) => "to delete",
        (Outcome::Planned, Verb::Patch) => "to patch",
        (Outcome::Planned, Verb::Create) => "to create",
        (Outcome::Planned, Verb::Await) => "to await",
        (Outcome::Failed, Verb::Delete) => "failed to delete",
        (Outcome::Failed, Verb::Patch) => "failed to patch",
        (Outcome::Failed, Verb::Create) => "failed to create",
        (Outcome::Failed, Verb::Await) => "not gone",
        (Outcome::Terminating, _) => "terminating",
        (Outcome::Skipped, _) => "skipped",
    }
}

/// `3 deleted, 1 skipped`.
pub fn tally(steps: impl IntoIterator<Item = (Verb, Outcome)>) -> String {
    let mut counts: Vec<(&str, usize)> = Vec::new();
    for word in steps.into_iter().map(|(verb, outcome)| happened(verb, outcome)) {
        match counts.iter_mut().find(|(known, _)| *known == word) {
            Some((_, count)) => *count += 1,
            None => counts.push((word, 1)),
        }
    }
    counts.iter().map(|(word, count)| format!("{count} {word}")).collect::<Vec<_>>().join(", ")
}

/// Explains an empty result by the largest lists that were read.
pub fn looked_at(Report { looked_at, .. }: &Report) -> String {
    let mut by_size: Vec<_> = looked_at.iter().collect();
    by_size.sort_by_key(|(_, count)| Reverse(**count));
    let mut named: Vec<_> = by_size
        .iter()
        .take(MAX_LISTS_NAMED)
        .map(|(list, count)| format!("{count} {list}"))
        .collect();
    if looked_at.len() > MAX_LISTS_NAMED {
        named.push(counted(looked_at.len() - MAX_LISTS_NAMED, "more list"));
    }
    if named.is_empty() { String::new() } else { format!("; looked at {}", named.join(", ")) }
}

/// Where these steps would be carried out: `context prod (https://…)`, or `2 contexts: a (3), b (1)`.
pub fn whereabouts(run: &RunRecord, steps: &[Arc<Guarded>]) -> String {
    let mut counts = BTreeMap::<_, usize>::new();
    for context in steps.iter().filter_map(|step| step.member().context.as_ref()) {
        *counts.entry(context).or_default() += 1;
    }
    if counts.is_empty() {
        return Vec::from_iter(run.clusters.iter().map(endpoint)).join(" and ");
    }
    let each = Vec::from_iter(counts.iter().map(|(context, count)| format!("{context} ({count})")));
    format!("{}: {}", counted(each.len(), "context"), each.join(", "))
}

/// `context prod (https://…)`.
pub fn endpoint(Endpoint { role, context, server, .. }: &Endpoint) -> String {
    let role = if role == MAIN { String::new() } else { format!("{role}: ") };
    match context {
        Some(context) => format!("{role}context {context} ({server})"),
        None => format!("{role}{server}"),
    }
}
