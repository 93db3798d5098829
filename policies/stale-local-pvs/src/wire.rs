//! The fields that the policy reads.

use kubectl_cleanup_sdk::prelude::*;

pub const VOLUMES: Type = Type::new("v1", "persistentvolumes");
pub const CLAIMS: Type = Type::new("v1", "persistentvolumeclaims");
pub const NODES: Type = Type::new("v1", "nodes");
pub const PODS: Type = Type::new("v1", "pods");

fields! {
    pub struct Volume { metadata: VolumeMetadata, spec: VolumeSpec, status: VolumeStatus }
    pub struct VolumeMetadata { creation_timestamp: Option<Timestamp> }
    pub struct VolumeSpec {
        local: Option<Nothing>,
        storage_class_name: String,
        persistent_volume_reclaim_policy: String,
        claim_ref: ClaimRef,
        node_affinity: Affinity,
    }
    pub struct VolumeStatus { phase: String }
    pub struct ClaimRef { uid: String }
    pub struct Affinity { required: Selector }
    pub struct Selector { node_selector_terms: Vec<Term> }
    pub struct Term { match_expressions: Vec<Expression> }
    pub struct Expression { key: String, operator: String, values: Vec<String> }

    pub struct Node { metadata: NodeMetadata, status: NodeStatus }
    pub struct NodeMetadata { labels: NodeLabels, creation_timestamp: Option<Timestamp> }
    pub struct NodeLabels { #[serde(rename = "kubernetes.io/hostname")] hostname: Option<String> }
    pub struct NodeStatus { conditions: Vec<NodeCondition> }
    /// Without its times, so that a heartbeat causes no evaluation.
    pub struct NodeCondition { r#type: String, status: String }

    pub struct Claim { spec: ClaimSpec }
    pub struct ClaimSpec { volume_name: String }

    pub struct Pod { spec: PodSpec }
    pub struct PodSpec { node_name: Option<String>, volumes: Vec<PodVolume> }
    pub struct PodVolume {
        name: String,
        persistent_volume_claim: Option<ClaimSource>,
        ephemeral: Option<Nothing>,
    }
    pub struct ClaimSource { claim_name: String }
}

impl Volume {
    /// As when a new machine has taken the name of a dead one.
    pub fn is_older_than(&self, node: &Node) -> bool {
        let created = self.metadata.creation_timestamp;
        created.zip(node.metadata.creation_timestamp).is_some_and(|(volume, node)| volume < node)
    }
    pub fn reclaim_policy(&self) -> &str {
        &self.spec.persistent_volume_reclaim_policy
    }
}

impl Node {
    pub fn is_ready(&self) -> bool {
        self.status.conditions.iter().any(|it| it.r#type == "Ready" && it.status == "True")
    }
}
