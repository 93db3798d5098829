//! `kubectl cleanup restore`.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use futures::{StreamExt, stream};

use super::flags::{ActionFlags, ClusterFlags, ContextsFlag, OutputFlags, WatchFlags};
use super::launch::launch;
use super::{connect, contexts};
use crate::record::{RunRecord, new_run_id};
use crate::run::group::{Entrant, Group, Venue};
use crate::run::{Run, Work};
use crate::support::failure::Failure;
use crate::undo::history::{History, PastRun};
use crate::undo::restore::{Options, Restore, mentions};

#[derive(clap::Args)]
#[group(skip)]
#[command(mut_arg("events", |flag| flag.hide(true)))]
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
    contexts: ContextsFlag,
    #[command(flatten)]
    clusters: ClusterFlags,
}

pub async fn run(mut args: Args) -> Result<u8> {
    args.clusters.start_logging();
    if args.action.events {
        bail!(
            Failure::new("`--events` records notices and deletions, and a restore has none")
                .usage()
        );
    }
    // What is not brought back matters as much as what is.
    args.output.show_kept = true;
    let past = History::new(args.action.journal.folder()?).find(&args.run)?;
    let chosen = contexts::narrow(past.contexts(), &args.contexts, &args.clusters.connection)?;
    let work: Work = match chosen.is_empty() {
        true => prepare(&new_run_id(), past, args.names.clone(), &args).await?.into(),
        false => on_each_cluster(past, &chosen, &args)?.into(),
    };
    launch(work, None, &args.action, &WatchFlags::default(), &args.output).await
}

async fn prepare(run: &str, past: PastRun, names: Vec<String>, args: &Args) -> Result<Run> {
    let id = past.heading.run.run.clone();
    let (recorded, failed) = (&past.heading.run.clusters, || format!("cannot restore run {id}"));
    if let Some(damage) = past.damage.as_ref().filter(|_| recorded.is_empty()) {
        return Err(anyhow!("{damage}").context(failed()));
    }
    let access = connect::reopen(run, &args.clusters, recorded, args.rebuilt_cluster).await;
    let mut access = access.with_context(failed)?;

    let options = Options { names, keep: args.keep, finished: args.include_finished };
    let restore = Restore::new(past, options, access.source.clone())?;
    if let Some((_, traffic)) = &mut access.live {
        traffic.concurrency = traffic.concurrency.min(restore.concurrency());
    }
    let mut run = Run::native(Restore::NAME, Arc::new(restore), &access);
    run.record.arguments.insert("run".to_owned(), id.into());
    Ok(run)
}

fn on_each_cluster<'a>(past: PastRun, chosen: &[String], args: &'a Args) -> Result<Group<'a>> {
    if args.rebuilt_cluster && chosen.len() > 1 {
        let failure =
            Failure::new("`--rebuilt-cluster` is for one cluster, and the run had several");
        bail!(failure.hint("choose it with `--contexts`").usage());
    }
    let (id, mut record) = (past.heading.run.run.clone(), RunRecord::begun(new_run_id()));
    record.policy.name = Restore::NAME.to_owned();
    record.arguments.insert("run".to_owned(), id.clone().into());
    let mut pasts = past.by_context();
    pasts.retain(|context, _| chosen.contains(context));
    if let Some(name) = args.names.iter().find(|name| !pasts.values().any(|it| mentions(it, name)))
    {
        let failure = Failure::new(format!("run {id} has no backup of {name}"));
        bail!(failure.hint(format!("`kubectl cleanup history {id}` lists what it did")));
    }
    let venues = pasts.into_iter().filter_map(|(context, past)| {
        let names = Vec::from_iter(args.names.iter().filter(|it| mentions(&past, it)).cloned());
        let (run, is_wanted) = (record.run.clone(), args.names.is_empty() || !names.is_empty());
        let run = stream::once(async move { prepare(&run, past, names, args).await });
        let opening = stream::iter([Ok(vec![Entrant { policy: None, run: run.boxed_local() }])]);
        is_wanted.then(|| Venue { context: Some(context), opening: opening.boxed_local() })
    });
    let venues = venues.collect();
    Ok(Group { record, venues, is_live: true, diagnoses: false })
}
