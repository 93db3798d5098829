//! ReplicaSets that run nothing.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use kubectl_cleanup_sdk::prelude::*;

use crate::Revisions;

pub const TYPE: Type = Type::new("apps/v1", "replicasets");

/// A Deployment that was deleted with `--cascade=orphan` may be about to return and adopt it.
const SETTLE: Duration = Duration::from_secs(30);

fields! {
    struct ReplicaSet { metadata: Metadata, spec: Replicas, status: Replicas }
    struct Replicas { replicas: Option<i64> }
}

pub fn judge(run: &Run, policy: &Revisions, keep: usize) -> Result<()> {
    let mut deployments = BTreeMap::<_, Vec<_>>::new();
    for set in run.open::<ReplicaSet>(TYPE.in_namespace(run.namespace())) {
        let set = set?;
        match &set.metadata.owner_references[..] {
            [] if policy.wants("replicasets") && set.is_empty() => {
                let step = Step::delete(&set, "it has no replicas and no owner");
                let step = step.settle(SETTLE).tag("replicasets");
                policy.propose_unless_managed(run, &set, &set.metadata, step);
            }
            [owner] if policy.wants("deployments") && is_deployment(owner) => {
                deployments.entry((owner.uid.clone(), owner.name.clone())).or_default().push(set);
            }
            _ => {}
        }
    }
    for ((_, deployment), sets) in &deployments {
        let mut history: Vec<_> = sets.iter().filter_map(|it| Some((it.revision()?, it))).collect();
        history.sort_by_key(|(revision, _)| Reverse(*revision));
        // As with `revisionHistoryLimit`, the current one does not count, even with no replicas.
        let old = history.iter().skip(1).filter(|(_, set)| set.is_empty());
        for (revision, set) in old.skip(keep) {
            let reason = format!("old revision {revision} of the Deployment {deployment}");
            let step = Step::delete(set, reason).tag("deployments");
            policy.propose_unless_managed(run, set, &set.metadata, step);
        }
    }
    Ok(())
}

fn is_deployment(owner: &OwnerReference) -> bool {
    owner.kind == "Deployment" && owner.api_version.starts_with("apps/")
}

impl ReplicaSet {
    /// A spec that does not say means one replica.
    fn is_empty(&self) -> bool {
        self.spec.replicas == Some(0) && self.status.replicas.unwrap_or(0) == 0
    }

    fn revision(&self) -> Option<u64> {
        self.metadata.annotation("deployment.kubernetes.io/revision")?.parse().ok()
    }
}
