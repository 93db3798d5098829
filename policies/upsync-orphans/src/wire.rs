//! The fields that the policy reads.

use kubectl_cleanup_sdk::prelude::*;

pub const SYNC_TARGETS: Type = Type::new("workload.kcp.io/v1alpha1", "synctargets");
pub const API_BINDINGS: Type = Type::new("apis.kcp.io/v1alpha1", "apibindings");
pub const NAMESPACES: Type = Type::new("v1", "namespaces");

fields! {
    /// Any object in kcp.
    pub struct InWorkspace { metadata: KcpMetadata }
    pub struct KcpMetadata { annotations: KcpAnnotations }
    pub struct KcpAnnotations { #[serde(rename = "kcp.io/cluster")] cluster: String }

    pub struct ApiBinding { metadata: KcpMetadata, status: BindingStatus }
    pub struct BindingStatus { bound_resources: Vec<BoundResource> }
    pub struct BoundResource { group: String, resource: String }

    pub struct Namespace { metadata: NamespaceMetadata }
    pub struct NamespaceMetadata { annotations: NamespaceAnnotations }
    pub struct NamespaceAnnotations {
        #[serde(rename = "kcp.io/namespace-locator")]
        locator: Option<String>,
    }

    /// The JSON in that annotation.
    pub struct Locator { sync_target: LocatorTarget, cluster: String, namespace: String }
    pub struct LocatorTarget { cluster: String, path: String, name: String, uid: String }
}

impl KcpMetadata {
    /// Its logical cluster, if it says.
    pub fn workspace(&self) -> Option<&str> {
        Some(self.annotations.cluster.as_str()).filter(|name| !name.is_empty())
    }
}
