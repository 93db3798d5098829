//! One-line accounts of a step and of a run.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use super::terminal::counted;
use crate::engine::Report;
use crate::gate::guard::Guarded;
use crate::model::{MAIN, Outcome, Verb};
use crate::record::{Endpoint, NoticeRecord, RunRecord, StepRecord};

const MAX_LISTS_NAMED: usize = 4;

/// `persistentvolume/pv-1`, for `-o name`.
pub fn name(step: &StepRecord) -> String {
    step.object.short_name()
}

/// What happened, and why or until when.
pub fn outcome(step: &StepRecord) -> String {
    let date = step.notice.as_ref().and_then(|notice| notice.delete_after);
    match (what_happened(step), &step.detail, date) {
        (what, Some(detail), _) => format!("{what}: {detail}"),
        (what, None, Some(date)) => format!("{what}, to go after {date}"),
        (what, None, None) => what,
    }
}

/// `configmap "a" deleted from web namespace`, much as kubectl says it.
pub fn what_happened(step: &StepRecord) -> String {
    let object = &step.object;
    let happened = StepKind::from(step).happened(step.outcome);
    let preposition = if happened == "deleted" { "from" } else { "in" };
    let namespace = object
        .namespace
        .as_ref()
        .map(|name| format!(" {preposition} {name} namespace"))
        .unwrap_or_default();
    format!(
        "{}{} \"{}\" {happened}{namespace}{}",
        step.member.prefix(),
        object.type_name(),
        object.name,
        object.cluster().mention()
    )
}

/// What a step does, as people hear of it. To scripts, both kinds of notice are patches.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum StepKind {
    Plain(Verb),
    Notify,
    Reprieve,
}

impl StepKind {
    fn new(verb: Verb, notice: Option<&NoticeRecord>) -> Self {
        match notice.map(|notice| notice.delete_after) {
            Some(Some(_)) => Self::Notify,
            Some(None) => Self::Reprieve,
            None => Self::Plain(verb),
        }
    }

    pub fn happened(self, outcome: Outcome) -> &'static str {
        let [planned, done, failed] = match self {
            Self::Plain(Verb::Delete) => ["to delete", "deleted", "failed to delete"],
            Self::Plain(Verb::Patch) => ["to patch", "patched", "failed to patch"],
            Self::Plain(Verb::Create) => ["to create", "created", "failed to create"],
            Self::Plain(Verb::Await) => ["to await", "gone", "not gone"],
            Self::Notify => ["to notify", "notified", "failed to notify"],
            Self::Reprieve => ["to reprieve", "reprieved", "failed to reprieve"],
        };
        match outcome {
            Outcome::Planned => planned,
            Outcome::Done => done,
            Outcome::Failed => failed,
            Outcome::Terminating => "terminating",
            Outcome::Skipped => "skipped",
        }
    }
}

impl From<&Guarded> for StepKind {
    fn from(step: &Guarded) -> Self {
        Self::new(step.action.verb(), step.notice())
    }
}

impl From<&StepRecord> for StepKind {
    fn from(step: &StepRecord) -> Self {
        Self::new(step.action, step.notice.as_ref())
    }
}

impl fmt::Display for StepKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.happened(Outcome::Planned).trim_start_matches("to "))
    }
}

/// `3 deleted, 1 skipped`.
#[derive(Default)]
pub struct Tally(Vec<(&'static str, usize)>);

impl Tally {
    pub fn add(&mut self, kind: StepKind, outcome: Outcome) {
        let word = kind.happened(outcome);
        match self.0.iter_mut().find(|(known, _)| *known == word) {
            Some((_, count)) => *count += 1,
            None => self.0.push((word, 1)),
        }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counts = self.0.iter().map(|(word, count)| format!("{count} {word}"));
        f.write_str(&Vec::from_iter(counts).join(", "))
    }
}

pub fn tally(steps: impl IntoIterator<Item = (StepKind, Outcome)>) -> String {
    let mut tally = Tally::default();
    steps.into_iter().for_each(|(kind, outcome)| tally.add(kind, outcome));
    tally.to_string()
}

/// Explains an empty result by the largest lists that were read.
pub fn looked_at(Report { looked_at, .. }: &Report) -> String {
    let mut named = Vec::from_iter(looked_at.iter().map(|(list, count)| format!("{count} {list}")));
    if named.len() > MAX_LISTS_NAMED {
        let objects = counted(looked_at.values().sum(), "object");
        named = vec![format!("{objects} in {} lists", named.len())];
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
