//! The fields that the policy reads.

use std::collections::BTreeMap;
use std::fmt;

use kubectl_cleanup_sdk::prelude::*;

const PLACEMENT_API: &str = "placement.kubernetes-fleet.io/v1beta1";

pub const MEMBERS: Type = Type::new("cluster.kubernetes-fleet.io/v1beta1", "memberclusters");
pub const BINDINGS: Type = Type::new(PLACEMENT_API, "clusterresourcebindings");
pub const NAMESPACED_BINDINGS: Type = Type::new(PLACEMENT_API, "resourcebindings");
pub const PLACEMENTS: Type = Type::new(PLACEMENT_API, "clusterresourceplacements");
pub const EVICTIONS: Type = Type::new(PLACEMENT_API, "clusterresourceplacementevictions");

fields! {
    pub struct Member { metadata: MemberMetadata, spec: MemberSpec }
    pub struct MemberMetadata { labels: BTreeMap<String, String> }
    /// The taints are read whole, since a patch writes them all back.
    pub struct MemberSpec { taints: Vec<Value> }

    pub struct Binding { metadata: BindingMetadata, spec: BindingSpec }
    pub struct BindingMetadata { labels: BindingLabels, creation_timestamp: Option<Timestamp> }
    pub struct BindingLabels { #[serde(rename = "kubernetes-fleet.io/parent-CRP")] parent: String }
    pub struct BindingSpec { target_cluster: String, state: String }

    pub struct Eviction { metadata: EvictionMetadata, spec: EvictionSpec, status: EvictionStatus }
    pub struct EvictionMetadata { generation: i64, creation_timestamp: Option<Timestamp> }
    pub struct EvictionSpec { placement_name: String, cluster_name: String }
    pub struct EvictionStatus { conditions: Vec<Condition> }

    pub struct Placement { spec: PlacementSpec, status: PlacementStatus }
    pub struct PlacementSpec { resource_selectors: Vec<Resource>, policy: PlacementPolicy }
    pub struct PlacementPolicy {
        placement_type: String,
        tolerations: Vec<Toleration>,
        affinity: Affinity,
    }
    pub struct Affinity { cluster_affinity: ClusterAffinity }
    pub struct ClusterAffinity { required_during_scheduling_ignored_during_execution: Terms }
    pub struct Terms { cluster_selector_terms: Vec<Term> }
    pub struct Term { label_selector: LabelSelector }
    pub struct Toleration { key: String, operator: String, value: String, effect: String }
    pub struct PlacementStatus { selected_resources: Vec<Resource>, conditions: Vec<Condition> }
    pub struct Resource {
        group: String,
        version: String,
        kind: String,
        namespace: String,
        name: String,
    }
}

impl Binding {
    pub fn placement(&self) -> Option<&str> {
        Some(self.metadata.labels.parent.as_str()).filter(|name| !name.is_empty())
    }

    /// Whether Fleet's scheduler has decided against the member, and the rollout has yet to follow.
    pub fn is_unscheduled(&self) -> bool {
        self.spec.state == "Unscheduled"
    }

    /// Whether the member was picked, and has been sent nothing yet.
    pub fn awaits_rollout(&self) -> bool {
        self.spec.state == "Scheduled"
    }
}

impl Resource {
    pub fn is_namespace(&self) -> bool {
        self.group.is_empty() && self.kind == "Namespace"
    }
}

/// As Fleet writes it: `''/v1/Namespace/''/work`.
impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [&self.group, &self.version, &self.kind, &self.namespace, &self.name];
        f.write_str(&parts.map(|part| if part.is_empty() { "''" } else { part }).join("/"))
    }
}
