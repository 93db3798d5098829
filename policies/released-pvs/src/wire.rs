//! What is read of volumes and claims.

use std::collections::BTreeMap;

use kubectl_cleanup_sdk::LabelRequirement;
use kubectl_cleanup_sdk::prelude::*;

pub const VOLUMES: Type = Type::new("v1", "persistentvolumes");
pub const CLAIMS: Type = Type::new("v1", "persistentvolumeclaims");
pub const NODES: Type = Type::new("v1", "nodes");

fields! {
    pub struct Volume { metadata: Metadata, spec: VolumeSpec, status: VolumeStatus }
    pub struct VolumeSpec {
        capacity: Capacity,
        claim_ref: ClaimRef,
        persistent_volume_reclaim_policy: String,
        node_affinity: Affinity,
        csi: Option<Disk>,
        aws_elastic_block_store: Option<Disk>,
        azure_disk: Option<Disk>,
        azure_file: Option<Disk>,
        cinder: Option<Disk>,
        gce_persistent_disk: Option<Disk>,
        host_path: Option<Disk>,
        iscsi: Option<Disk>,
        local: Option<Disk>,
        nfs: Option<Disk>,
        portworx_volume: Option<Disk>,
        rbd: Option<Disk>,
        vsphere_volume: Option<Disk>,
    }
    pub struct Capacity { storage: Option<String> }
    pub struct ClaimRef { namespace: String, name: String, uid: String }
    /// Each kind of volume has one of these to tell its disk by.
    pub struct Disk {
        #[serde(
            alias = "volumeID", alias = "diskURI", alias = "shareName", alias = "pdName",
            alias = "path", alias = "iqn", alias = "image", alias = "volumePath"
        )]
        volume_handle: String,
        #[serde(alias = "server", alias = "pool", alias = "targetPortal")]
        driver: Option<String>,
    }
    pub struct VolumeStatus { phase: String, last_phase_transition_time: Option<Timestamp> }

    pub struct Affinity { required: NodeSelector }
    pub struct NodeSelector { node_selector_terms: Vec<Term> }
    pub struct Term { match_expressions: Vec<LabelRequirement> }

    pub struct Node { metadata: NodeMetadata }
    pub struct NodeMetadata { labels: BTreeMap<String, String> }

    pub struct Claim { spec: ClaimSpec }
    pub struct ClaimSpec { volume_name: String }
}

impl Volume {
    pub fn provisioner(&self) -> Option<&str> {
        self.metadata.annotation("pv.kubernetes.io/provisioned-by")
    }

    /// A Node's name counts as its hostname too, since the two differ on some clouds.
    pub fn may_be_on(&self, node: &Object<Node>) -> bool {
        let admits = |it: &LabelRequirement| {
            it.admits(node.metadata.labels.get(&it.key))
                || (it.key == "kubernetes.io/hostname" && it.admits(Some(&node.name)))
        };
        let terms = &self.spec.node_affinity.required.node_selector_terms;
        terms.is_empty() || terms.iter().any(|term| term.match_expressions.iter().all(admits))
    }
}

impl VolumeSpec {
    /// What to look for at the provider: `the disk vol-0abc (ebs.csi.aws.com)`.
    pub fn disk(&self) -> String {
        let sources = [
            &self.csi,
            &self.aws_elastic_block_store,
            &self.azure_disk,
            &self.azure_file,
            &self.cinder,
            &self.gce_persistent_disk,
            &self.host_path,
            &self.iscsi,
            &self.local,
            &self.nfs,
            &self.portworx_volume,
            &self.rbd,
            &self.vsphere_volume,
        ];
        match sources.into_iter().flatten().next() {
            Some(Disk { volume_handle, driver: Some(at) }) => {
                format!("the disk {volume_handle} ({at})")
            }
            Some(Disk { volume_handle, .. }) => format!("the disk {volume_handle}"),
            None => "its disk".to_owned(),
        }
    }
}
