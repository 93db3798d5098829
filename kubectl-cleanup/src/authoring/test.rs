//! Runs test cases as dry runs, and prints how each went.

use std::sync::Arc;

use anyhow::Result;
use console::style;

use super::case::Case;
use super::expectation::Findings;
use crate::engine::{Level, Report};
use crate::record::{ObjectRecord, RunRecord};
use crate::report::{Silent, terminal};
use crate::run::{ClusterAccess, ClusterRun, ClusterSet, PolicyRequest, Run};
use crate::support::failure::Failure;

/// Fixed, since a policy may write it into a body.
const RUN_ID: &str = "0123abcd";

/// Gives the exit code. `request_of` reads a case's arguments, and checks its roles.
pub async fn run(
    cases: Vec<Case>,
    request_of: impl Fn(&[String], &[String]) -> Result<PolicyRequest>,
) -> Result<u8> {
    let (mut passed, mut failed) = (0, 0);
    for Case { title, folder, words, roles, world, expect } in cases {
        // For `@FILE`. Nothing else is running that could mind.
        std::env::set_current_dir(folder)?;
        let access = ClusterAccess {
            default_namespace: Some("default".to_owned()),
            ..ClusterAccess::offline(RUN_ID.to_owned(), Arc::new(world), roles)
        };
        let run = async {
            let request = request_of(&words, &access.roles)?;
            let job = request.prepare(&access).await?;
            ClusterRun::new(access, vec![(request, Ok(job))])
        };
        let findings = match run.await {
            Ok(run) => findings(
                Run::new(RunRecord::default(), ClusterSet::One(run)).plan(&mut Silent).await,
            )?,
            Err(error) => Findings { errors: vec![refusal(error)], ..Findings::default() },
        };
        let title = terminal::safe(&title);
        terminal::print(&match expect.difference(findings) {
            None => {
                passed += 1;
                format!("{}    {title}\n", style("ok").green())
            }
            Some(diff) => {
                failed += 1;
                format!("{}  {title}\n{}\n", style("FAIL").red().bold(), indented(&diff))
            }
        })?;
    }
    terminal::print(&format!("{passed} passed, {failed} failed\n"))?;
    Ok(u8::from(failed > 0))
}

fn findings(report: Report) -> Result<Findings> {
    let mut found = Findings::default();
    for step in &report.steps {
        found.steps.push(serde_json::from_value(serde_json::to_value(step.record())?)?);
    }
    for kept in report.held.iter() {
        let mut record = serde_json::to_value(ObjectRecord::of(&kept.target))?;
        record["reason"] = kept.reason.as_str().into();
        found.kept.push(serde_json::from_value(record)?);
    }
    for remark in report.remarks {
        let text = remark.to_string();
        match remark.level {
            Level::Note => found.notes.push(text),
            Level::Warning => found.warnings.push(text),
            Level::Error => {
                found.errors.push(with_hint(Failure { message: text, ..remark.failure }))
            }
        }
    }
    Ok(found)
}

/// Why the run did not start, in one line: clap goes on to the usage.
fn refusal(error: anyhow::Error) -> String {
    let text = with_hint(error.into());
    let complaint = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
    complaint.lines().map(str::trim).collect::<Vec<_>>().join(" ")
}

fn with_hint(Failure { message, hint }: Failure) -> String {
    hint.map_or(message.clone(), |hint| format!("{message} (hint: {hint})"))
}

fn indented(diff: &str) -> String {
    let lines = diff.lines().filter(|line| !line.starts_with("@@")).map(|line| {
        let text = style(terminal::safe(line));
        let text = match line.chars().next() {
            Some('-') => text.red(),
            Some('+') => text.green(),
            _ => text,
        };
        format!("      {text}\n")
    });
    lines.collect()
}
