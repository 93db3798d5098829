//! The last lines of a run: what it did, and what the user may do next.

use super::terminal::{self, counted};
use super::{Presentation, lines};
use crate::engine::{Report, StepReport};
use crate::gate::approval::Consent;
use crate::record::StepRecord;

pub fn summarise(how: &Presentation, report: &Report, lapsed: &[StepRecord]) {
    // With nothing unapproved, what is withheld was struck out in the editor.
    let (struck, steps): (Vec<_>, Vec<_>) =
        report.steps.iter().partition(|it| it.is_withheld && !report.unapproved);
    let steps = steps.iter().map(|it| (lines::StepKind::from(&*it.step), it.outcome));
    let mut summary =
        lines::tally(steps.chain(lapsed.iter().map(|step| (step.into(), step.outcome))));
    if !struck.is_empty() {
        let comma = if summary.is_empty() { "" } else { ", " };
        summary += &format!("{comma}{} left out", struck.len());
    }
    if summary.is_empty() && !report.held.findings.is_empty() {
        summary = format!("{} found, nothing changed", report.held.findings.len());
    }
    if summary.is_empty() && how.restores && !report.held.by_policy.is_empty() {
        summary = "nothing restored: all is held back, for the reasons shown".to_owned();
    }
    if summary.is_empty() {
        if report.exit_code() != 0 {
            return;
        }
        summary = format!("nothing to do{}", lines::looked_at(report));
    }
    let unshown = report.held.filtered.len() + report.held.by_policy.len();
    if unshown > 0 && !how.show_kept {
        summary += &format!("; {} kept (`--show-kept` says why)", counted(unshown, "other object"));
    }
    let prefix = if report.interrupted.is_some() { "interrupted: " } else { "" };
    let suffix = match how.consent {
        Consent::DryRun => " (dry run)",
        Consent::ServerDryRun => " (server dry run)",
        _ => "",
    };
    terminal::inform(format!("{prefix}{summary}{suffix}"));

    if report.unapproved && report.interrupted.is_none() {
        terminal::inform(match how.consent {
            Consent::Missing => {
                "not approved: there is no terminal to ask on; pass `--yes` to go on without asking"
            }
            Consent::Given => {
                "not approved: some steps are not in the saved plan, or go only with one that is not"
            }
            _ => "not approved",
        });
    }
    let is_undoable = |it: &StepReport| {
        !it.step.only_waits() && it.step.may_delete() && it.outcome.is_carried_out()
    };
    if let Some(undo) = how.undo.as_ref().filter(|_| report.steps.iter().any(is_undoable)) {
        terminal::suggest("to undo", undo);
    }
}
