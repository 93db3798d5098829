//! `kubectl cleanup POLICY`.

use anyhow::{Result, bail};

use super::flags::{DryRun, RunFlags};
use super::group::{self, Candidate};
use super::launch::launch;
use super::{Invocation, connect, found};
use crate::run::{Run, typos};
use crate::support::failure::Failure;

type Example = fn(&str) -> String;

pub async fn run(name: &str, words: &[String]) -> Result<u8> {
    let (mut invocation, flags) = Invocation::parse(found::find(name).await?, words)?;
    check(&flags)?;
    let RunFlags { action, unattended, output, files, clusters, .. } = &flags;
    clusters.start_logging();
    let (roles, example) = given_roles(&flags)?;
    invocation.check_roles(&roles, example)?;
    if !flags.contexts.contexts.is_empty() {
        invocation.wish().rule()?;
        let policy = invocation.policy.entry.record();
        let group = group::assemble(policy, vec![Candidate::new(None, invocation)], &flags).await?;
        return launch(group, None, action, unattended, output).await;
    }

    let further_types = std::mem::take(&mut invocation.further_types);
    let (scope, filters) = (invocation.scope.clone(), invocation.filters.clone());
    let mut warnings = Vec::new();
    let open = async {
        let access = connect::open(clusters, files).await?;
        typos::refuse_names_among_types(&further_types, &access).await?;
        warnings = typos::unmatched_names(&scope, &filters, &access).await;
        Ok(access)
    };
    let (spec, access) = invocation.compile_while(open).await?;
    let mut run = Run::new(spec, &access, None).await?;
    run.warnings = warnings;
    launch(run, None, action, unattended, output).await
}

/// The roles other than the main one, and how one more would be given.
pub fn given_roles(flags: &RunFlags) -> Result<(Vec<String>, Example)> {
    if flags.files.filename.is_empty() {
        let roles = flags.clusters.bindings()?.into_keys().collect();
        return Ok((roles, |role| format!("--bind {role}=CONTEXT")));
    }
    Ok((flags.files.roles(), |role| format!("-f {role}=PATH")))
}

pub fn check(RunFlags { action, unattended, files, .. }: &RunFlags) -> Result<()> {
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
