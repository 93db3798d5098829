//! Carries out a run, a saved plan or a restore at the console, and ends in its exit code.

use std::collections::HashSet;

use anyhow::{Result, bail};

use super::flags::{ActionFlags, DryRun, OutputFlags, WatchFlags};
use super::{NAME, signals};
use crate::engine::{Mode, Report};
use crate::gate::approval::Consent;
use crate::model::Outcome;
use crate::record::{RunRecord, StepRecord};
use crate::report::{Console, Metrics, Presentation, Webhook, terminal};
use crate::run::{BackupScope, Run, RunOptions};
use crate::support::failure::Failure;
use crate::undo::restore::Restore;

/// With a saved plan, only its steps may be approved.
pub async fn launch(
    run: Run<'_>,
    saved_plan: Option<Vec<StepRecord>>,
    action: &ActionFlags,
    unattended: &WatchFlags,
    output: &OutputFlags,
) -> Result<u8> {
    let watch = unattended.watch;
    let options = RunOptions { saved_plan, ..options(&run, action, watch)? };
    let record = RunRecord { dry_run: options.consent.dry_run(), ..run.record.clone() };

    let webhook = action
        .webhook()
        .map(|url| Webhook::start(&url, action.webhook_format, record.clone(), watch));
    let webhook = webhook.transpose()?.filter(|_| record.dry_run.is_none());
    let interrupt = signals::listen(watch)?;
    let metrics = match &unattended.metrics_addr {
        Some(address) => Some(Metrics::serve(address, &record.policy.name).await?),
        None => None,
    };
    let presentation = Presentation {
        format: output.format.output,
        show_kept: output.show_kept,
        tree: output.tree,
        restores: record.policy.name == Restore::NAME,
        consent: options.consent,
        watch,
        keys: options.journal.as_ref().map(|(it, _)| it.keys.clone()).unwrap_or_default(),
        undo: (options.copies != BackupScope::None).then(|| undo_command(&record.run, action)),
    };
    let mut console = Console::new(record, presentation, metrics, interrupt.clone());
    console.webhook = webhook;
    let report = run.execute(&options, &mut console, interrupt.subscribe()).await;
    let webhook = console.webhook.take();
    let code = console.finish(&report, &lapsed(options.saved_plan.unwrap_or_default(), &report));
    // The process is about to end, and freeing a large plan takes a while.
    std::mem::forget(report);
    Ok(match webhook {
        Some(webhook) => webhook.finish(code).await,
        None => code,
    })
}

fn options(run: &Run, action: &ActionFlags, watch: bool) -> Result<RunOptions> {
    let consent = match action.dry_run() {
        _ if !run.is_live() => Consent::DryRun,
        Some(DryRun::Server) => Consent::ServerDryRun,
        Some(_) => Consent::DryRun,
        None if watch => Consent::Standing,
        None if action.yes => Consent::Given,
        None if terminal::can_ask() => Consent::Asked,
        None => Consent::Missing,
    };
    if action.journal.is_standard_input() && run.record.policy.name != Restore::NAME {
        bail!(Failure::new("only `restore` and `history` take `--backup-dir -`").usage());
    }
    let journal = || {
        anyhow::Ok((action.journal.for_writing(&action.recipients())?, action.journal.retention()?))
    };
    let (journal, copies) = match action {
        _ if consent.dry_run().is_some() => (None, BackupScope::None),
        ActionFlags { no_backup: true, .. } => (journal().ok(), BackupScope::None),
        ActionFlags { backup_secrets: true, .. } => (Some(journal()?), BackupScope::WithSecrets),
        _ => (Some(journal()?), BackupScope::Usual),
    };
    let timeout = Some(action.timeout).filter(|timeout| !timeout.is_zero());
    let mode = if watch { Mode::Watch } else { Mode::Once { wait: action.wait, timeout } };
    Ok(RunOptions { consent, mode, saved_plan: None, journal, copies, events: action.events })
}

fn undo_command(run: &str, action: &ActionFlags) -> String {
    let folder = action.journal.place().map(|folder| folder.display().to_string());
    let flag = folder
        .map(|folder| format!(" --backup-dir {}", shlex::try_quote(&folder).unwrap_or_default()));
    format!("{NAME} restore {run}{}", flag.unwrap_or_default())
}

/// The steps of a saved plan that were not proposed again.
fn lapsed(mut saved: Vec<StepRecord>, report: &Report) -> Vec<StepRecord> {
    if saved.is_empty() {
        return saved;
    }
    let proposed: HashSet<_> = report.steps.iter().map(|it| it.step.id).collect();
    saved.retain(|step| !proposed.contains(&step.identity()));
    let reasons = report.held.reasons();
    let was_judged = report.errors().next().is_none() && report.interrupted.is_none();
    let otherwise =
        if was_judged { "the policy no longer proposes it" } else { "it was not proposed again" };
    for step in &mut saved {
        step.outcome = Outcome::Skipped;
        step.detail = Some(reasons.get(&*step.object.uid).copied().unwrap_or(otherwise).to_owned());
    }
    saved
}
