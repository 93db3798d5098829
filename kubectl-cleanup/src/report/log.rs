//! A step as an entry in the log of `--watch`.

use jiff::{Timestamp, Unit};
use serde::Serialize;

use super::document::{Format, json_line, yaml};
use super::terminal::safe;
use super::{lines, markdown};
use crate::model::Outcome;
use crate::record::{FORMAT_VERSION, RunRecord, StepRecord};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct LogLine<'a> {
    format_version: u32,
    time: Timestamp,
    run: &'a str,
    /// Unless the step says it.
    #[serde(skip_serializing_if = "Option::is_none")]
    policy: Option<&'a str>,
    #[serde(flatten)]
    step: &'a StepRecord,
}

pub fn entry(run: &RunRecord, step: &StepRecord, format: Format) -> String {
    let time = Timestamp::now().round(Unit::Millisecond).unwrap_or_default();
    let line = LogLine {
        format_version: FORMAT_VERSION,
        time,
        run: &run.run,
        policy: step.member.policy.is_none().then_some(&*run.policy.name),
        step,
    };
    let is_planned = run.dry_run.is_some() && step.outcome == Outcome::Planned;
    let account = || {
        let owner = step.owner.as_ref().map(|owner| format!(", owner {owner}"));
        format!("{} ({}){}", lines::outcome(step), step.reason, owner.unwrap_or_default())
    };
    match format {
        Format::Table => format!("{time:.3} {}\n", safe(&account())),
        Format::Markdown => markdown::item(&format!("{time:.3}"), &account()),
        Format::Name if is_planned || step.outcome.is_carried_out() => {
            format!("{}\n", safe(&lines::name(step)))
        }
        Format::Name => String::new(),
        Format::Json => json_line(&line),
        Format::Yaml => format!("---\n{}", yaml(&line)),
    }
}
