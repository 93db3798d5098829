//! The sync target: which physical cluster the copies came from.

use std::fmt;

use kubectl_cleanup_sdk::prelude::*;
use num_bigint::BigUint;
use sha2::{Digest, Sha224};

use crate::wire::{InWorkspace, SYNC_TARGETS};
use crate::workspaces::{logical_cluster, wildcard, wildcard_types};
use crate::{UpsyncOrphans, locator};

const BASE_62: &[u8; 62] = b"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
const OR_PASS_BOTH: &str = "pass both --sync-target-cluster and --sync-target-uid";

pub struct SyncTarget {
    pub cluster: String,
    pub name: String,
    pub uid: String,
}

impl SyncTarget {
    /// From the flags, and from the SyncTarget object for those that were left out.
    pub fn resolve(run: &Run, flags: &UpsyncOrphans) -> Result<Self> {
        let name = flags.sync_target.clone();
        let (cluster, uid) = (flags.sync_target_cluster.clone(), flags.sync_target_uid.clone());
        if let (Some(cluster), Some(uid)) = (cluster.clone(), uid.clone()) {
            return Self { cluster, name, uid }.checked(run);
        }

        let in_one_list =
            !flags.all_workspaces || wildcard_types(run)?.find(&SYNC_TARGETS.to_string()).is_some();
        let found = if in_one_list { listed(run, flags) } else { located(run, flags) };
        let found = found.with_context(|| {
            format!("cannot read kcp's SyncTargets (to do without, {OR_PASS_BOTH})")
        })?;
        let target = match found.as_slice() {
            [target] => target,
            [] => bail!(
                "found no SyncTarget {name}: check its name and cluster or, if it is in another \
                 workspace, {OR_PASS_BOTH}"
            ),
            _ => bail!("several workspaces have a SyncTarget {name}: pass --sync-target-cluster"),
        };
        let cluster = target.metadata.workspace().map(str::to_owned).or(cluster);
        let cluster = cluster.with_context(|| {
            format!(
                "SyncTarget {name} has no annotation kcp.io/cluster: pass --sync-target-cluster"
            )
        })?;
        Ok(Self { cluster, name, uid: uid.unwrap_or_else(|| target.uid.clone()) })
    }

    /// A workspace's path in place of its logical cluster gives another label, and so no copies.
    fn checked(self, run: &Run) -> Result<Self> {
        let homes = locator::homes(run, &self.name, Some(&self.uid))?;
        match homes.first() {
            Some(home) if !homes.contains(&self.cluster) => bail!(
                "downstream knows the sync target {self} by the logical cluster {home}: \
                 pass --sync-target-cluster {home}"
            ),
            _ => Ok(self),
        }
    }

    /// The key of the label that marks this target's copies.
    pub fn label(&self) -> String {
        let hash = Sha224::digest(format!("{}:{}", self.cluster, self.name));
        let digits = BigUint::from_bytes_be(&hash).to_radix_be(62).into_iter();
        let key: String = digits.map(|digit| char::from(BASE_62[usize::from(digit)])).collect();
        format!("state.workload.kcp.io/{key}")
    }

    pub fn workspace_of<'a>(&'a self, copy: &'a InWorkspace) -> &'a str {
        copy.metadata.workspace().unwrap_or(&self.cluster)
    }
}

/// The SyncTargets that the flags may mean, where one list has them all.
fn listed(run: &Run, flags: &UpsyncOrphans) -> Result<Vec<Object<InWorkspace>>> {
    let kcp = if flags.all_workspaces { wildcard() } else { Cluster::main() };
    let mut found = run.list::<InWorkspace>(SYNC_TARGETS.on(&kcp))?;
    found.retain(|target| {
        let clusters = flags.sync_target_cluster.as_deref().zip(target.metadata.workspace());
        target.name == flags.sync_target && clusters.is_none_or(|(ours, its)| ours == its)
    });
    Ok(found)
}

/// The same, from the workspace that a flag or the downstream locators name. Those only say where
/// to look: kcp gives the UID, so a wrong downstream cluster is still noticed.
fn located(run: &Run, flags: &UpsyncOrphans) -> Result<Vec<Object<InWorkspace>>> {
    let name = &flags.sync_target;
    let homes = match &flags.sync_target_cluster {
        Some(cluster) => [cluster.clone()].into(),
        None => locator::homes(run, name, flags.sync_target_uid.as_deref())?,
    };
    let get = |home: &String| run.get(SYNC_TARGETS.on(&logical_cluster(home)), name).transpose();
    homes.iter().filter_map(get).collect()
}

impl fmt::Display for SyncTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {} (UID {})", self.name, self.cluster, self.uid)
    }
}
