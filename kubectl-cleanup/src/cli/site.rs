//! From the flags to the clusters or the files that a run takes place on.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::flags::{ClusterFlags, FileFlags};
use crate::cluster::{Clusters, ConnectionFlags};
use crate::files::{Files, documents};
use crate::model::{Cluster, MAIN};
use crate::record::{Endpoint, new_run_id};
use crate::run::Site;
use crate::support::failure::Failure;

/// For a new run.
pub async fn open(clusters: &ClusterFlags, files: &FileFlags) -> Result<Site> {
    if files.filename.is_empty() {
        return connect(&new_run_id(), clusters, &clusters.connection, &clusters.bindings()?).await;
    }
    let mut source = Files::new(files.assume_empty.clone(), None);
    source.add(&Cluster::default(), Vec::new())?;
    for (role, path) in files.by_role() {
        let added = source.add(&Cluster::role(role), documents::read_objects(path)?);
        added.with_context(|| format!("cannot use {}", path.display()))?;
    }
    Ok(Site::offline(new_run_id(), Arc::new(source), files.roles()))
}

/// The clusters that a plan or a journal recorded, and no others.
pub async fn reopen(run: &str, flags: &ClusterFlags, recorded: &[Endpoint]) -> Result<Site> {
    let mut bindings = flags.bindings()?;
    let (main, bound): (Vec<_>, Vec<_>) =
        recorded.iter().partition(|endpoint| endpoint.role == MAIN);
    for Endpoint { role, context, .. } in bound {
        bindings.entry(role.clone()).or_insert_with(|| context.clone().unwrap_or_default());
    }
    let connection =
        flags.connection.clone().preferring(main.first().and_then(|main| main.context.as_ref()));
    let site = connect(run, flags, &connection, &bindings).await?;
    for Endpoint { role, server, .. } in &site.endpoints {
        let Some(expected) = recorded.iter().find(|endpoint| endpoint.role == *role) else {
            bail!(Failure::new(format!("the recorded run had no role `{role}`")).usage());
        };
        if expected.server != *server {
            let flag = if role == MAIN {
                "--context".to_owned()
            } else {
                format!("--bind {role}=CONTEXT")
            };
            let failure = Failure::new(format!(
                "it was recorded for the server {}, and this is {server}",
                expected.server
            ));
            bail!(failure.hint(format!("choose that cluster with `{flag}`")));
        }
    }
    Ok(site)
}

async fn connect(
    run: &str,
    flags: &ClusterFlags,
    main: &ConnectionFlags,
    bindings: &BTreeMap<String, String>,
) -> Result<Site> {
    let traffic = flags.traffic(run);
    Ok(Site::of_clusters(Clusters::connect(main, bindings, &traffic).await?, traffic))
}
