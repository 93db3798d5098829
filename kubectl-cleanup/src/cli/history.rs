//! `kubectl cleanup history`.

use std::time::Duration;

use anyhow::Result;

use super::flags::{FormatFlag, JournalFlags};
use crate::report::history::{Summary, print_run, print_runs};
use crate::report::terminal::{self, counted};
use crate::support::duration;
use crate::undo::history::{History, RETENTION};

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// A run's id, or `last` for the last run that deleted something
    run: Option<String>,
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
        /// Remove those last written at least this long ago; 0 removes all [default: 30d]
        #[arg(long, value_name = "DURATION", value_parser = duration::parse)]
        older_than: Option<Duration>,
    },
}

pub fn run(args: Args) -> Result<u8> {
    let (history, format) = (History::new(args.journal.folder()?), args.format.output);
    match (args.command, args.run) {
        (Some(Command::Prune { older_than }), _) => {
            terminal::inform(format!(
                "removed {}",
                counted(history.prune(older_than.unwrap_or(RETENTION))?, "journal")
            ));
        }
        (None, Some(id)) => {
            let run = history.find(&id)?;
            run.damage.iter().for_each(terminal::warn);
            print_run(&run, format)?;
        }
        (None, None) => {
            let mut runs = Vec::new();
            for id in history.ids()? {
                match history.load(&id) {
                    Ok(run) => {
                        run.iter().flat_map(|run| &run.damage).for_each(terminal::warn);
                        runs.extend(run.as_ref().map(Summary::from));
                    }
                    Err(error) => terminal::warn(format!("{error:#}")),
                }
            }
            print_runs(&runs, format)?;
        }
    }
    Ok(0)
}
