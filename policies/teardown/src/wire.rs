//! What is read of each kind.

use kubectl_cleanup_sdk::prelude::*;

pub const SERVICES: Type = Type::new("v1", "services");
pub const INGRESSES: Type = Type::new("networking.k8s.io/v1", "ingresses");
pub const GATEWAYS: Type = Type::new("gateway.networking.k8s.io/v1", "gateways");
pub const CLAIMS: Type = Type::new("v1", "persistentvolumeclaims");
pub const VOLUMES: Type = Type::new("v1", "persistentvolumes");
pub const SNAPSHOTS: Type = Type::new("snapshot.storage.k8s.io/v1", "volumesnapshots");
pub const CONTENTS: Type = Type::new("snapshot.storage.k8s.io/v1", "volumesnapshotcontents");

fields! {
    pub struct Plain { metadata: Ties }
    pub struct Ties { owner_references: Vec<OwnerReference>, finalizers: Vec<String> }

    /// A Service, an Ingress or a Gateway.
    pub struct Entrance { metadata: Ties, spec: EntranceSpec, status: EntranceStatus }
    pub struct EntranceSpec { r#type: String }
    pub struct EntranceStatus { load_balancer: LoadBalancer, addresses: Vec<Address> }
    pub struct LoadBalancer { ingress: Vec<Address> }
    pub struct Address { ip: Option<String>, hostname: Option<String>, value: Option<String> }

    /// A Pod, or what makes one.
    pub struct Mounter { metadata: Ties, spec: MounterSpec }
    pub struct MounterSpec {
        service_account_name: String,
        volumes: Vec<Mount>,
        template: Option<Template>,
        job_template: Option<JobTemplate>,
        volume_claim_templates: Vec<ClaimTemplate>,
    }
    pub struct JobTemplate { spec: JobSpec }
    pub struct JobSpec { template: Template }
    pub struct Template { spec: PodSpec }
    pub struct PodSpec { service_account_name: String, volumes: Vec<Mount> }
    pub struct Mount { persistent_volume_claim: Option<ClaimName>, ephemeral: Option<Nothing> }
    pub struct ClaimName { claim_name: String }
    pub struct ClaimTemplate { metadata: Named }
    pub struct Named { name: String }

    /// A volume, or the content of a snapshot.
    pub struct Store { spec: StoreSpec, status: StoreStatus }
    pub struct StoreSpec {
        claim_ref: Option<Reference>,
        volume_snapshot_ref: Option<Reference>,
        persistent_volume_reclaim_policy: String,
        deletion_policy: String,
        capacity: Capacity,
        csi: Option<Disk>,
        aws_elastic_block_store: Option<EbsDisk>,
        azure_disk: Option<AzureDisk>,
        gce_persistent_disk: Option<GceDisk>,
    }
    pub struct StoreStatus { snapshot_handle: Option<String> }
    pub struct Reference { namespace: String, name: String, uid: String }
    pub struct Capacity { storage: Option<String> }
    pub struct Disk { volume_handle: String }
    pub struct EbsDisk { #[serde(rename = "volumeID")] id: String }
    pub struct AzureDisk { #[serde(rename = "diskURI")] uri: String }
    pub struct GceDisk { pd_name: String }
}

impl Entrance {
    pub fn address(&self) -> Option<&str> {
        let first =
            self.status.load_balancer.ingress.iter().chain(&self.status.addresses).next()?;
        first.ip.as_deref().or(first.hostname.as_deref()).or(first.value.as_deref())
    }
}

impl Mounter {
    fn pod(&self) -> (&str, &[Mount]) {
        let of_jobs = self.spec.job_template.as_ref().map(|it| &it.spec.template);
        match of_jobs.or(self.spec.template.as_ref()) {
            Some(Template { spec }) => (&spec.service_account_name, &spec.volumes),
            None => (&self.spec.service_account_name, &self.spec.volumes),
        }
    }

    pub fn account(&self) -> &str {
        Some(self.pod().0).filter(|it| !it.is_empty()).unwrap_or("default")
    }

    pub fn claims(&self) -> impl Iterator<Item = &str> {
        self.pod().1.iter().filter_map(|it| Some(&*it.persistent_volume_claim.as_ref()?.claim_name))
    }

    pub fn has_claims(&self) -> bool {
        self.claims().next().is_some()
            || self.pod().1.iter().any(|it| it.ephemeral.is_some())
            || !self.spec.volume_claim_templates.is_empty()
    }
}

impl Store {
    pub fn user(&self) -> Option<&Reference> {
        self.spec.claim_ref.as_ref().or(self.spec.volume_snapshot_ref.as_ref())
    }

    pub fn goes_with_its_user(&self) -> bool {
        self.spec.persistent_volume_reclaim_policy == "Delete"
            || self.spec.deletion_policy == "Delete"
    }

    /// What to look for at the provider.
    pub fn handle(&self) -> Option<&str> {
        let StoreSpec {
            csi, aws_elastic_block_store: ebs, azure_disk, gce_persistent_disk, ..
        } = &self.spec;
        (csi.as_ref().map(|it| &*it.volume_handle))
            .or(ebs.as_ref().map(|it| &*it.id))
            .or(azure_disk.as_ref().map(|it| &*it.uri))
            .or(gce_persistent_disk.as_ref().map(|it| &*it.pd_name))
            .or(self.status.snapshot_handle.as_deref())
    }
}
