//! Past runs.

use jiff::Timestamp;
use std::collections::BTreeSet;

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::json;

use super::lines::StepKind;
use super::row::Row;
use super::table::Table;
use super::terminal::{self, safe};
use super::{Format, lines};
use crate::model::{Outcome, Verb};
use crate::record::journal::Heading;
use crate::record::{FORMAT_VERSION, ObjectRecord, RunRecord, StepRecord};
use crate::undo::history::{PastRun, Sighting};
use crate::undo::stored::{merged, outline};

/// A run without its objects, which can be large.
#[derive(Serialize)]
pub struct Summary {
    #[serde(flatten)]
    heading: Heading,
    deleted: usize,
    #[serde(skip)]
    tally: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    steps: Option<Vec<StepRecord>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Runs<'a> {
    format_version: u32,
    runs: &'a [Summary],
}

impl From<&PastRun> for Summary {
    fn from(run: &PastRun) -> Self {
        let outcomes = || run.steps.iter().map(|step| ((&step.record).into(), step.record.outcome));
        let deleted =
            outcomes().filter(|it| *it == (StepKind::Plain(Verb::Delete), Outcome::Done)).count();
        Self { heading: run.heading.clone(), deleted, tally: lines::tally(outcomes()), steps: None }
    }
}

pub fn print_runs(runs: &[Summary], format: Format) -> Result<()> {
    match format {
        Format::Json | Format::Yaml => format.print(&Runs { format_version: FORMAT_VERSION, runs }),
        Format::Name => terminal::print(
            &runs.iter().map(|it| format!("{}\n", safe(&it.heading.run.run))).collect::<String>(),
        ),
        Format::Table | Format::Markdown => {
            if runs.is_empty() {
                terminal::inform("no run has a journal here; each run that writes keeps one");
            }
            terminal::print(&runs_table(runs, format))
        }
    }
}

pub fn print_run(run: &PastRun, format: Format) -> Result<()> {
    let steps = run.steps.iter().map(|step| {
        let unended = (step.uncertain && step.record.outcome == Outcome::Planned)
            .then(|| "no end was recorded; it may have taken effect".to_owned());
        StepRecord { detail: step.record.detail.clone().or(unended), ..step.record.clone() }
    });
    match format {
        Format::Json | Format::Yaml => {
            format.print(&Summary { steps: Some(steps.collect()), ..run.into() })
        }
        Format::Name => terminal::print(
            &steps.map(|step| format!("{}\n", safe(&lines::name(&step)))).collect::<String>(),
        ),
        Format::Table | Format::Markdown => {
            let rows =
                steps.map(|step| Row { outcome: step.outcome.to_string(), ..Row::from(&step) });
            let steps = Row::table("ACTION", rows).in_format(format);
            terminal::print(&format!("{}\n{steps}", runs_table(&[run.into()], format)))
        }
    }
}

/// What each run did to one object.
pub fn print_sightings(sightings: &[Sighting], format: Format) -> Result<()> {
    let records = sightings.iter().map(|Sighting { heading, step, object, .. }| SightingRecord {
        run: &heading.run.run,
        time: heading.run.time,
        user: heading.actor(),
        policy: step.member.policy.as_deref().unwrap_or(&heading.run.policy.name),
        object,
        step,
    });
    let row = |SightingRecord { run, time, user, policy, object, step }| {
        let along = (step.object.uid != object.uid).then(|| step.object.short_name());
        [
            run.to_owned(),
            format!("{time:.0}"),
            user.to_owned(),
            step.member.context.clone().unwrap_or_default(),
            object.namespace.clone().unwrap_or_default(),
            StepKind::from(step).happened(step.outcome).to_owned(),
            policy.to_owned(),
            along.map(|it| format!("it went with {it}: ")).unwrap_or_default() + &step.reason,
        ]
    };
    match format {
        Format::Json | Format::Yaml => format
            .print(&json!({"formatVersion": FORMAT_VERSION, "found": Vec::from_iter(records)})),
        Format::Name => {
            terminal::print(&String::from_iter(records.map(|it| format!("{}\n", safe(it.run)))))
        }
        Format::Table | Format::Markdown => {
            let header =
                ["RUN", "TIME", "USER", "CONTEXT", "NAMESPACE", "OUTCOME", "POLICY", "REASON"];
            terminal::print(&Table::new(header, records.map(row)).in_format(format))
        }
    }
}

/// As YAML, unless JSON is asked for.
pub fn print_saved(
    Sighting { heading, object: of, saved, .. }: &Sighting,
    format: Format,
) -> Result<()> {
    let saved =
        saved.as_ref().with_context(|| format!("run {} kept no backups", heading.run.run))?;
    // The items of a list of a built-in type do not say what they are.
    let object =
        merged(Some(&saved.load()?), &json!({"apiVersion": of.api_version, "kind": of.kind}));
    match format {
        Format::Json => format.print(&object),
        _ => Format::Yaml.print(&outline(&object)),
    }
}

#[derive(Serialize)]
struct SightingRecord<'a> {
    run: &'a str,
    time: Timestamp,
    user: &'a str,
    policy: &'a str,
    object: &'a ObjectRecord,
    step: &'a StepRecord,
}

fn runs_table(runs: &[Summary], format: Format) -> String {
    let rows = runs.iter().map(|Summary { heading, tally, .. }| {
        let Heading { run, user, members, .. } = heading;
        let members = if members.is_empty() { std::slice::from_ref(run) } else { members };
        let each = |name: fn(&RunRecord) -> Option<&str>| {
            let names = BTreeSet::from_iter(members.iter().filter_map(name));
            Vec::from_iter(names).join(",")
        };
        [
            run.run.clone(),
            format!("{:.0}", run.time),
            heading.actor().to_owned(),
            if heading.actor() == user { String::new() } else { user.clone() },
            each(|run| run.clusters.first().map(|it| it.context.as_deref().unwrap_or(&it.server))),
            each(|run| Some(&run.policy.name)),
            run.policy.path.clone().unwrap_or_default(),
            tally.clone(),
        ]
    });
    Table::new(["RUN", "TIME", "USER", "LOGIN", "CLUSTER", "POLICY", "FILE", "STEPS"], rows)
        .in_format(format)
}
