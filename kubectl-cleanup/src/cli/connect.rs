//! From the flags to the clusters or the files that a run takes place on.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use futures::{StreamExt, stream};

use super::flags::{ClusterFlags, FileFlags};
use crate::cluster::{Clusters, ConnectionFlags};
use crate::files::{Files, documents};
use crate::model::{Cluster, MAIN};
use crate::record::Endpoint;
use crate::run::{ClusterAccess, ClusterSet, Opening};
use crate::support::failure::Failure;
use crate::undo::identity::{Choice, check_same, cluster_id};

/// For a new run.
pub async fn open(run: &str, clusters: &ClusterFlags, files: &FileFlags) -> Result<ClusterAccess> {
    if files.filename.is_empty() {
        return connect(run, clusters, &clusters.connection, &clusters.bindings()?).await;
    }
    let mut source = Files::new(files.assume_empty.clone(), None);
    source.add(&Cluster::default(), Vec::new())?;
    for (role, path) in files.by_role() {
        let added = source.add(&Cluster::role(role), documents::read_objects(path)?);
        added.with_context(|| format!("cannot use {}", path.display()))?;
    }
    Ok(ClusterAccess::offline(run.to_owned(), Arc::new(source), files.roles()))
}

/// The clusters that a plan or a journal recorded, and no others. Their keys are their contexts,
/// if the run had `--contexts`.
pub async fn reopen<'a>(
    run: &'a str,
    flags: &'a ClusterFlags,
    mut recorded: BTreeMap<Option<String>, Vec<Endpoint>>,
    is_rebuilt: bool,
) -> Result<ClusterSet<'a, ClusterAccess>> {
    if let Some(only) = recorded.remove(&None) {
        return reopen_one(run, flags, &only, is_rebuilt).await.map(ClusterSet::One);
    }
    let openings = recorded.into_iter().map(|(context, endpoints)| {
        let attempt = async move { reopen_one(run, flags, &endpoints, is_rebuilt).await };
        Opening {
            context: context.unwrap_or_default(),
            attempts: stream::once(attempt).boxed_local(),
        }
    });
    Ok(ClusterSet::Several(openings.collect()))
}

async fn reopen_one(
    run: &str,
    flags: &ClusterFlags,
    recorded: &[Endpoint],
    is_rebuilt: bool,
) -> Result<ClusterAccess> {
    let named = flags.bindings()?;
    let mut bindings = named.clone();
    let (main, bound): (Vec<_>, Vec<_>) =
        recorded.iter().partition(|endpoint| endpoint.role == MAIN);
    for Endpoint { role, context, .. } in bound {
        bindings.entry(role.clone()).or_insert_with(|| context.clone().unwrap_or_default());
    }
    let connection =
        flags.connection.clone().preferring(main.first().and_then(|main| main.context.as_ref()));
    let access = connect(run, flags, &connection, &bindings).await?;
    for now @ Endpoint { role, .. } in &access.endpoints {
        let Some(then) = recorded.iter().find(|endpoint| endpoint.role == *role) else {
            bail!(Failure::new(format!("the recorded run had no role `{role}`")).usage());
        };
        let id = match then.id {
            Some(_) => cluster_id(&*access.source, role).await.map_err(|error| error.failure)?,
            None => None,
        };
        let is_named =
            named.contains_key(role) || role == MAIN && flags.connection.names_a_cluster();
        check_same(then, &Endpoint { id, ..now.clone() }, Choice { is_named, is_rebuilt })?;
    }
    Ok(access)
}

pub async fn connect(
    run: &str,
    flags: &ClusterFlags,
    main: &ConnectionFlags,
    bindings: &BTreeMap<String, String>,
) -> Result<ClusterAccess> {
    let traffic = flags.traffic(run);
    Ok(ClusterAccess::of_clusters(Clusters::connect(main, bindings, &traffic).await?, traffic))
}
