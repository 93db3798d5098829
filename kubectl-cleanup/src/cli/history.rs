//! `kubectl cleanup history`.

use crate::undo::history::Sighting;
use std::pin::pin;
use std::time::Duration;

use anyhow::{Result, bail};
use futures::StreamExt;

use super::flags::FormatFlag;
use super::journal_flags::JournalFlags;
use super::values::namespace;
use crate::report::history::{Summary, print_run, print_runs, print_saved, print_sightings};
use crate::report::terminal::{self, counted};
use crate::support::duration;
use crate::support::failure::Failure;
use crate::undo::history::{History, ObjectName, PastRun};

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// A run's id, or `last` for the last run that deleted something; an object to find; or both
    #[arg(value_name = "RUN | TYPE/NAME", num_args = 0..=2)]
    subjects: Vec<String>,
    /// Only objects in this namespace
    #[arg(long, short, value_parser = namespace)]
    namespace: Option<String>,
    /// Print the object as it was last saved
    #[arg(long)]
    saved: bool,
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    journal: JournalFlags,
    #[command(flatten)]
    format: FormatFlag,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Remove old journals, and with them the means to undo their runs
    Prune {
        /// Remove those last written at least this long ago; 0 removes all [default: --backup-retention]
        #[arg(long, value_name = "DURATION", value_parser = duration::parse)]
        older_than: Option<Duration>,
    },
    /// Print all journals, for `--backup-dir -` to read on another machine
    Export,
}

pub async fn run(args: Args) -> Result<u8> {
    let history = args.journal.for_reading().await?;
    let (objects, runs): (Vec<_>, Vec<_>) = args.subjects.iter().partition(|it| it.contains('/'));
    match (&args.command, &runs[..], &objects[..]) {
        (Some(Command::Prune { older_than }), ..) => {
            let age = older_than.map_or_else(|| args.journal.retention(), Ok)?;
            terminal::inform(format!("removed {}", counted(history.prune(age).await?, "journal")));
        }
        (Some(Command::Export), ..) => history.export(&mut std::io::stdout().lock()).await?,
        (None, [] | [_], [object]) => find(&history, runs.first(), object, &args).await?,
        (None, [], []) if !args.saved && args.namespace.is_none() => list(&history, &args).await?,
        (None, [id], []) if !args.saved => {
            let mut run = warned_of_damage(history.find(id).await?);
            if let Some(only) = &args.namespace {
                run.steps.retain(|step| step.record.object.namespace.as_ref() == Some(only));
            }
            print_run(&run, args.format.output)?;
        }
        _ => bail!(Failure::new("expected one object, as TYPE/NAME, and at most one run").usage()),
    }
    Ok(0)
}

async fn list(history: &History, args: &Args) -> Result<()> {
    let (mut runs, mut summaries) = (pin!(history.runs().await?), Vec::new());
    while let Some(run) = runs.next().await {
        match run {
            Ok(run) => summaries.push(Summary::from(&warned_of_damage(run))),
            Err(error) => terminal::warn(format!("{error:#}")),
        }
    }
    print_runs(&summaries, args.format.output)
}

async fn find(history: &History, run: Option<&&String>, object: &str, args: &Args) -> Result<()> {
    let wanted = ObjectName::parse(object, args.namespace.as_deref())?;
    let sightings = match run {
        Some(id) => history.find(id).await?.sightings(&wanted),
        None => history.sightings(&wanted).await?,
    };
    let Some(last) = sightings.first() else {
        bail!("no run in {} has deleted or changed {wanted}", history.store);
    };
    if !args.saved {
        return print_sightings(&sightings, args.format.output);
    }
    if sightings.iter().any(|it| it.object.namespace != last.object.namespace) {
        let failure = Failure::new(format!("{wanted} was in several namespaces"));
        bail!(failure.hint("choose one with `-n`").usage());
    }
    print_saved(
        run.and_then(|_| Sighting::first_made(&sightings)).unwrap_or(last),
        args.format.output,
    )
}

fn warned_of_damage(run: PastRun) -> PastRun {
    run.damage.iter().for_each(terminal::warn);
    run
}
