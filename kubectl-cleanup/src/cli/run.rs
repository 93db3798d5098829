//! `kubectl cleanup POLICY`.

use anyhow::{Result, bail};

use super::flags::{DryRun, RunFlags};
use super::launch::launch;
use super::{Invocation, found, site};
use crate::run::{Run, slips};
use crate::support::failure::Failure;

pub async fn run(name: &str, words: &[String]) -> Result<u8> {
    let (mut invocation, flags) = Invocation::parse(found::find(name).await?, words)?;
    check(&flags)?;
    let RunFlags { action, unattended, output, files, clusters, .. } = &flags;
    clusters.start_logging();
    if files.filename.is_empty() {
        let roles: Vec<_> = clusters.bindings()?.into_keys().collect();
        invocation.check_roles(&roles, |role| format!("--bind {role}=CONTEXT"))?;
    } else {
        invocation.check_roles(&files.roles(), |role| format!("-f {role}=PATH"))?;
    }

    let further_types = std::mem::take(&mut invocation.further_types);
    let (scope, filters) = (invocation.scope.clone(), invocation.filters.clone());
    let mut warnings = Vec::new();
    let open = async {
        let site = site::open(clusters, files).await?;
        slips::refuse_names_among_types(&further_types, &site).await?;
        warnings = slips::unmatched_names(&scope, &filters, &site).await;
        Ok(site)
    };
    let (spec, site) = invocation.compile_while(open).await?;
    let mut run = Run::new(spec, &site, None).await?;
    run.warnings = warnings;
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
