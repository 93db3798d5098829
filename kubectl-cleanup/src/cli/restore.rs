//! `kubectl cleanup restore`.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow};

use super::flags::{ActionFlags, ClusterFlags, OutputFlags, WatchFlags};
use super::launch::launch;
use super::site;
use crate::record::new_run_id;
use crate::run::Run;
use crate::undo::history::History;
use crate::undo::restore::{Options, Restore};

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// A run's id, or `last` for the last run that deleted something
    run: String,
    /// Restore only these; a Namespace or a CRD brings what it held
    #[arg(value_name = "TYPE/NAME")]
    names: Vec<String>,
    /// Bring the objects back with the keep mark, so that no policy deletes them again
    #[arg(long)]
    keep: bool,
    /// Also bring back Jobs and Pods that had finished
    #[arg(long)]
    include_finished: bool,
    /// Restore into a cluster that was built anew since the run
    #[arg(long)]
    rebuilt_cluster: bool,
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
    let (recorded, failed) = (&past.heading.run.clusters, || format!("cannot restore run {id}"));
    if let Some(damage) = past.damage.as_ref().filter(|_| recorded.is_empty()) {
        return Err(anyhow!("{damage}").context(failed()));
    }
    let site = site::reopen(&new_run_id(), &args.clusters, recorded, args.rebuilt_cluster).await;
    let mut site = site.with_context(failed)?;

    let options = Options { names: args.names, keep: args.keep, finished: args.include_finished };
    let restore = Restore::new(past, options, site.source.clone())?;
    if let Some((_, traffic)) = &mut site.live {
        traffic.concurrency = traffic.concurrency.min(restore.concurrency());
    }
    let mut run = Run::native(Restore::NAME, Arc::new(restore), &site);
    run.record.arguments.insert("run".to_owned(), id.into());
    // What is not brought back matters as much as what is.
    let output = OutputFlags { show_kept: true, ..args.output };
    launch(run, None, &args.action, &WatchFlags::default(), &output).await
}
