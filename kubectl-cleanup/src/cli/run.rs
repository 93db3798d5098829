//! `kubectl cleanup POLICY`.

use anyhow::{Result, bail};

use super::flags::{DryRun, RunFlags};
use super::launch::launch;
use super::{contexts, load, request};
use crate::record::{PolicyRecord, RunRecord, new_run_id};
use crate::run::{ClusterRun, PolicyRequest, Run};
use crate::support::failure::Failure;

pub async fn run(name: &str, words: &[String]) -> Result<u8> {
    let (request, flags) = request::parse(load::find(name).await?, words)?;
    start(request.policy.record(), &[request], &flags).await
}

/// Runs the policies wherever the flags say. `whole` is what the report names as the run's policy.
pub async fn start(
    whole: PolicyRecord,
    requests: &[PolicyRequest],
    flags: &RunFlags,
) -> Result<u8> {
    let RunFlags { action, unattended, output, files, contexts, clusters, .. } = flags;
    check(flags)?;
    let is_unasked = action.yes && action.dry_run().is_none() && files.filename.is_empty();
    let names_the_cluster = clusters.connection.names_a_cluster() || !contexts.contexts.is_empty();
    if is_unasked && !names_the_cluster && requests.iter().any(PolicyRequest::empties_a_cluster) {
        let failure =
            Failure::new("`--yes` does not empty whichever cluster happens to be current");
        bail!(failure.hint("name it with `--context`").usage());
    }
    clusters.start_logging();
    if files.filename.is_empty() {
        let roles = Vec::from_iter(clusters.bindings()?.into_keys());
        request::check_roles(requests, &roles, |role| format!("--bind {role}=CONTEXT"))?;
    } else {
        request::check_roles(requests, &files.roles(), |role| format!("-f {role}=PATH"))?;
    }
    requests.iter().try_for_each(|request| request.rule().map(drop))?;

    let record = RunRecord { policy: whole, ..RunRecord::begun(new_run_id()) };
    let prepare = async |access| ClusterRun::prepare(access, requests).await;
    let opening = contexts::open(&record.run, contexts, clusters, files);
    let ((), opened) = tokio::try_join!(biased; load::compile(requests), opening)?;
    let run = Run::new(record, opened.prepare(&prepare).await?);
    launch(run, None, action, unattended, output).await
}

fn check(RunFlags { action, unattended, files, .. }: &RunFlags) -> Result<()> {
    let (has_files, on_server) =
        (!files.filename.is_empty(), action.dry_run() == Some(DryRun::Server));
    let conflict = match unattended.watch {
        true if has_files => "`--watch` needs a cluster, not files",
        true if on_server => {
            "`--dry-run=server` is one pass, and cannot be combined with `--watch`"
        }
        true if !action.yes && action.dry_run().is_none() => {
            "`--watch` cannot ask, so it needs `--yes` or `--dry-run`"
        }
        _ if has_files && on_server => "`--dry-run=server` needs a cluster, not files",
        _ => return Ok(()),
    };
    bail!(Failure::new(conflict).usage())
}
