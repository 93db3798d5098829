//! Past runs.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::Serialize;

use super::lines::StepKind;
use super::row::Row;
use super::table::Table;
use super::terminal::{self, safe};
use super::{Format, lines};
use crate::model::{Outcome, Verb};
use crate::record::journal::Heading;
use crate::record::{FORMAT_VERSION, RunRecord, StepRecord};
use crate::undo::history::PastRun;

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
                terminal::inform(
                    "no run has a journal here; one is kept for 30 days by each run that writes",
                );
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

fn runs_table(runs: &[Summary], format: Format) -> String {
    let rows =
        runs.iter().map(|Summary { heading: Heading { run, user, members }, tally, .. }| {
            let members = if members.is_empty() { std::slice::from_ref(run) } else { members };
            let each = |name: fn(&RunRecord) -> Option<&str>| {
                let names = BTreeSet::from_iter(members.iter().filter_map(name));
                Vec::from_iter(names).join(",")
            };
            [
                run.run.clone(),
                format!("{:.0}", run.time),
                user.clone(),
                each(|run| {
                    run.clusters.first().map(|it| it.context.as_deref().unwrap_or(&it.server))
                }),
                each(|run| Some(&run.policy.name)),
                tally.clone(),
            ]
        });
    Table::new(["RUN", "TIME", "USER", "CLUSTER", "POLICY", "STEPS"], rows).in_format(format)
}
