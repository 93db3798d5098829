//! Finds the logical clusters that may hold copies.
//!
//! kcp's wildcard `/clusters/*` cannot be written through, and serves only kcp's built-in types.
//! Pods, and even SyncTargets, are not among them: each workspace binds those for itself.

use std::collections::BTreeSet;

use kubectl_cleanup_sdk::Discovery;
use kubectl_cleanup_sdk::prelude::*;

use crate::downstream;
use crate::target::SyncTarget;
use crate::wire::{API_BINDINGS, ApiBinding, InWorkspace};

pub const WILDCARD: &str = "/clusters/*";

pub fn wildcard() -> Cluster {
    Cluster::main().under(WILDCARD)
}

pub fn logical_cluster(name: &str) -> Cluster {
    Cluster::main().under(format!("/clusters/{name}"))
}

pub fn wildcard_types(run: &Run) -> Result<Discovery> {
    run.discover(&wildcard()).context(
        "--all-workspaces needs a member of system:masters, and a server URL without /clusters/",
    )
}

/// Those to look in for the type that a user calls `name`.
pub fn to_visit(run: &Run, target: &SyncTarget, name: &str) -> Result<BTreeSet<String>> {
    if let Some(served) = wildcard_types(run)?.find(name) {
        let copies = served.api_type.clone().on(&wildcard()).labelled(&target.label(), "Upsync");
        let copies = run.list::<InWorkspace>(copies)?;
        return Ok(copies.iter().map(|copy| target.workspace_of(copy).to_owned()).collect());
    }

    let types = run.discover(&downstream())?;
    let wanted =
        types.find(name).context("downstream does not serve this type: check --resource")?;
    let (group, resource) = (wanted.api_type.group(), &wanted.api_type.resource);
    let mut workspaces = BTreeSet::new();
    for binding in run.list::<ApiBinding>(API_BINDINGS.on(&wildcard()))? {
        let mut bound = binding.status.bound_resources.iter();
        if bound.any(|it| it.group == group && it.resource == *resource) {
            workspaces.extend(binding.metadata.workspace().map(str::to_owned));
        }
    }
    if workspaces.is_empty() {
        run.note(format!("no workspace binds {}, so there are no copies of them", wanted.api_type));
    }
    Ok(workspaces)
}
