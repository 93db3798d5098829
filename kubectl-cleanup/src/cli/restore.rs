//! `kubectl cleanup restore`.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::flags::{ActionFlags, ClusterFlags, OutputFlags, WatchFlags};
use super::launch::launch;
use super::site;
use crate::record::new_run_id;
use crate::run::Run;
use crate::undo::history::History;
use crate::undo::restore::Restore;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// A run's id, or `last` for the last run that deleted something
    run: String,
    /// Restore only these; a Namespace or a CRD brings what it held
    #[arg(value_name = "TYPE/NAME")]
    names: Vec<String>,
    #[command(flatten)]
    action: ActionFlags,
    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    clusters: ClusterFlags,
}

pub async fn run(args: Args) -> Result<u8> {
    args.clusters.start_logging();
    let past = History::new(args.action.journal.folder()?).find(&args.run)?;
    let id = past.heading.run.run.clone();
    let site = site::reopen(&new_run_id(), &args.clusters, &past.heading.run.clusters).await;
    let site = site.with_context(|| format!("cannot restore run {id}"))?;

    let restore = Restore::new(past, &args.names, site.source.clone())?;
    let mut run = Run::native("restore", Arc::new(restore), &site);
    run.record.arguments.insert("run".to_owned(), id.into());
    // What is not brought back matters as much as what is.
    let output = OutputFlags { show_kept: true, ..args.output };
    launch(run, None, &args.action, &WatchFlags::default(), &output).await
}
