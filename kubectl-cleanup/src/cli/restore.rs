//! `kubectl cleanup restore`.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};

use super::flags::{ActionFlags, ClusterFlags, ContextsFlag, OutputFlags, WatchFlags};
use super::launch::launch;
use super::{connect, contexts};
use crate::engine::Job;
use crate::gate::guard::Guard;
use crate::record::{RunRecord, new_run_id};
use crate::run::{ClusterAccess, ClusterRun, Run};
use crate::support::failure::Failure;
use crate::undo::history::{ObjectName, PastRun};
use crate::undo::restore::{Options, Restore};

#[derive(clap::Args)]
#[group(skip)]
#[command(mut_arg("events", |flag| flag.hide(true)))]
pub struct Args {
    /// A run's id, or `last` for the last run that deleted something
    run: String,
    /// Restore only these; a Namespace or a CRD brings what it held
    #[arg(value_name = "TYPE/NAME")]
    names: Vec<String>,
    /// Only objects in this namespace; TYPE/NAMESPACE/NAME says it for one
    #[arg(long, short, value_parser = super::values::namespace)]
    namespace: Option<String>,
    /// Of several objects that had one name, bring back the last instead of the first
    #[arg(long)]
    latest: bool,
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
    let names = args.names.iter().map(|it| ObjectName::parse(it, args.namespace.as_deref()));
    let names: Vec<_> = names.collect::<Result<_, _>>()?;
    let past = args.action.journal.for_reading().await?.find(&args.run).await?;
    let (id, new_id) = (past.heading.run.run.clone(), new_run_id());
    let failed = || format!("cannot restore run {id}");
    if let Some(damage) = past.damage.as_ref().filter(|_| past.heading.run.clusters.is_empty()) {
        return Err(anyhow!("{damage}").context(failed()));
    }
    let pasts = choose_clusters(past, &names, &args)?;
    let recorded =
        pasts.iter().map(|(context, it)| (context.clone(), it.heading.run.clusters.clone()));
    let clusters =
        connect::reopen(&new_id, &args.clusters, recorded.collect(), args.rebuilt_cluster);

    let mut record = RunRecord::begun(new_id.clone());
    record.policy.name = Restore::NAME.to_owned();
    record.arguments.insert("run".to_owned(), id.clone().into());
    let pasts = RefCell::new(pasts);
    let prepare = async |access: ClusterAccess| {
        let past = pasts.borrow_mut().remove(&access.context).with_context(failed)?;
        prepare(past, access, &record, &names, &args)
    };
    let clusters = clusters.await.with_context(failed)?.prepare(&prepare).await?;
    launch(
        Run::new(record.clone(), clusters),
        None,
        &args.action,
        &WatchFlags::default(),
        &args.output,
    )
    .await
}

/// What the run did on each cluster that the flags and the names leave.
fn choose_clusters(
    past: PastRun,
    names: &[ObjectName],
    args: &Args,
) -> Result<BTreeMap<Option<String>, PastRun>> {
    let chosen = contexts::narrow(past.contexts(), &args.contexts, &args.clusters.connection)?;
    if args.rebuilt_cluster && chosen.len() > 1 {
        let failure =
            Failure::new("`--rebuilt-cluster` is for one cluster, and the run had several");
        bail!(failure.hint("choose it with `--contexts`").usage());
    }
    let (id, mut pasts) = (past.heading.run.run.clone(), past.by_context());
    pasts.retain(|context, _| context.iter().all(|it| chosen.contains(it)));
    if let Some(name) = names.iter().find(|name| !pasts.values().any(|it| mentions(it, name))) {
        let failure = Failure::new(format!("run {id} has no backup of {name}"));
        bail!(failure.hint(format!("`kubectl cleanup history {id}` lists what it did")));
    }
    pasts.retain(|_, past| names.is_empty() || names.iter().any(|it| mentions(past, it)));
    Ok(pasts)
}

fn mentions(run: &PastRun, name: &ObjectName) -> bool {
    !run.sightings(name).is_empty()
}

fn prepare(
    past: PastRun,
    mut access: ClusterAccess,
    whole: &RunRecord,
    names: &[ObjectName],
    args: &Args,
) -> Result<ClusterRun> {
    let options = Options {
        names: names.iter().filter(|name| mentions(&past, name)).cloned().collect(),
        namespace: args.namespace.clone(),
        latest: args.latest,
        keep: args.keep,
        finished: args.include_finished,
    };
    let restore = Restore::new(past, options, access.source.clone())?;
    if let Some((_, traffic)) = &mut access.live {
        traffic.concurrency = traffic.concurrency.min(restore.concurrency());
    }
    let guard = Guard { member: Arc::new(access.member()), ..Guard::default() };
    let record = access.record(whole.policy.clone(), &guard.member);
    let record = RunRecord { arguments: whole.arguments.clone(), ..record };
    let job = Job { roles: access.roles.clone(), ..Job::new(Arc::new(restore), guard, record) };
    Ok(ClusterRun::of_job(access, job))
}
