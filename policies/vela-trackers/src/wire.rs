//! The fields that the policy reads.

use kubectl_cleanup_sdk::prelude::*;

pub const APPLICATIONS: Type = Type::new("core.oam.dev/v1beta1", "applications");
pub const TRACKERS: Type = Type::new("core.oam.dev/v1beta1", "resourcetrackers");

fields! {
    pub struct Application { metadata: AppMetadata, spec: AppSpec, status: AppStatus }
    pub struct AppMetadata { generation: i64, annotations: Annotations, finalizers: Vec<String> }
    pub struct AppSpec { policies: Vec<AppPolicy>, workflow: Workflow }
    pub struct AppPolicy { r#type: String, properties: Value }
    /// Those `properties`, for the type `garbage-collect`.
    pub struct GarbageCollect { keep_legacy_resource: bool }
    pub struct AppStatus {
        status: String,
        observed_generation: i64,
        conditions: Vec<Condition>,
        latest_revision: Revision,
        workflow: Workflow,
        policy: Vec<PolicyStatus>,
        applied_resources: Vec<Applied>,
    }
    /// As the spec asks for it, or as the status reports it.
    pub struct Workflow {
        app_revision: String,
        suspend: bool,
        terminated: bool,
        steps: Vec<WorkflowStep>,
    }
    pub struct WorkflowStep { name: String, phase: String }
    pub struct Revision { name: String }
    pub struct Applied { cluster: String }
    pub struct PolicyStatus { r#type: String, status: Value }
    /// That `status`, for the type `env-binding`.
    pub struct EnvBinding { cluster_connections: Option<Vec<Connection>> }
    pub struct Connection { cluster_name: String }

    pub struct Annotations {
        #[serde(rename = "app.oam.dev/publishVersion")]
        publish_version: String,
        #[serde(rename = "resourcetracker.oam.dev/life-long")]
        life_long: Option<String>,
        #[serde(rename = "app.oam.dev/skipGC")]
        skip_gc: Option<String>,
        #[serde(rename = "app.oam.dev/shared-by")]
        shared_by: String,
    }

    /// These name the application that a tracker or an object belongs to.
    pub struct Labels {
        #[serde(rename = "app.oam.dev/namespace")]
        namespace: String,
        #[serde(rename = "app.oam.dev/name")]
        name: String,
        #[serde(rename = "app.oam.dev/uid")]
        application_uid: String,
    }

    pub struct Tracker { metadata: TrackerMetadata, spec: TrackerSpec, status: TrackerStatus }
    pub struct TrackerMetadata { labels: Labels, annotations: Annotations }
    pub struct TrackerSpec { r#type: String, application_generation: i64 }
    pub struct TrackerStatus { tracked_resources: Vec<Reference> }

    /// A modern tracker with its list of objects, which may be large.
    pub struct Managing { metadata: ManagingMetadata, spec: ManagingSpec }
    pub struct ManagingMetadata { labels: Labels, finalizers: Vec<String> }
    pub struct ManagingSpec { managed_resources: Vec<Reference>, compression: Compression }
    pub struct Compression { r#type: String, data: String }

    pub struct Reference {
        cluster: String,
        api_version: String,
        kind: String,
        namespace: String,
        name: String,
        #[serde(rename = "skipGC")]
        skip_gc: bool,
    }

    /// An object that a tracker lists.
    pub struct Tracked { metadata: TrackedMetadata }
    /// The owners are read whole, since a patch writes them back.
    pub struct TrackedMetadata {
        labels: Labels,
        annotations: Annotations,
        owner_references: Vec<Value>,
    }
}

impl Tracker {
    pub fn is_modern(&self) -> bool {
        !self.spec.r#type.is_empty()
    }

    pub fn is_versioned(&self) -> bool {
        self.spec.r#type == "versioned"
    }

    pub fn is_root(&self) -> bool {
        self.spec.r#type == "root"
    }

    /// Whether Vela spares an object because this tracker lists it.
    pub fn holds_workloads(&self) -> bool {
        self.is_versioned() || self.is_root()
    }
}

impl Managing {
    /// A tracker keeps a copy of each object that it lists.
    pub fn may_hold_a_secret(&self) -> bool {
        let ManagingSpec { managed_resources, compression } = &self.spec;
        !compression.data.is_empty() || managed_resources.iter().any(|it| it.kind == "Secret")
    }
}

impl Labels {
    /// `namespace/name`, as in the annotation that lists an object's sharers.
    pub fn application(&self) -> Option<String> {
        let Self { namespace, name, .. } = self;
        (!namespace.is_empty() && !name.is_empty()).then(|| format!("{namespace}/{name}"))
    }
}

impl Tracked {
    pub fn owner_uids(&self) -> impl Iterator<Item = &str> {
        self.metadata.owner_references.iter().filter_map(|owner| owner["uid"].as_str())
    }
}
