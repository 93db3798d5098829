//! The JSON of reports, saved plans and journals. Users store it and scripts read it, so a field
//! may be added but never changed.

mod effect;
mod filters;
pub mod journal;
mod limit;
mod member;
mod plan;

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::{
    ApiType, Cluster, Identity, Origin, Outcome, Propagation, Query, Step, StepId, Target, Verb,
};

pub use effect::{Effect, EffectKind};
pub use filters::{CascadeCheck, FilterRecord};
pub use limit::DeleteLimit;
pub use member::Member;
pub use plan::SavedPlan;

pub const FORMAT_VERSION: u32 = 1;

/// What a run was asked to do, and where.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RunRecord {
    pub format_version: u32,
    pub run: String,
    pub time: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dry_run: Option<String>,
    pub policy: PolicyRecord,
    pub arguments: BTreeMap<String, Value>,
    /// What `-n` or the context gave; null for all namespaces.
    #[serde(deserialize_with = "Option::deserialize")]
    pub namespace: Option<String>,
    pub filters: Value,
    /// Empty when files were judged.
    pub clusters: Vec<Endpoint>,
    /// Which policy and cluster this is, in a run that has several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub member: Option<Member>,
    /// The entries of its run file that must finish first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<String>,
}

/// Which cluster a role stood for. Plans and journals record it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Endpoint {
    pub role: String,
    pub context: Option<String>,
    pub server: String,
    pub user: Option<String>,
    /// Who the API server says that the user is, which a journal records.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub username: Option<String>,
    /// The UID of `kube-system`, which a journal records if its user may read that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct PolicyRecord {
    pub name: String,
    pub version: String,
    pub digest: String,
    /// For a policy that was run from a file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ObjectRecord {
    pub cluster: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prefix: Option<String>,
    pub api_version: String,
    pub kind: String,
    pub resource: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    pub name: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub uid: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StepRecord {
    pub action: Verb,
    #[serde(flatten)]
    pub object: ObjectRecord,
    #[serde(flatten)]
    pub member: Member,
    pub reason: String,
    pub outcome: Outcome,
    /// Why it was skipped, failed or is not finished.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub finalizers: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub propagation: Option<Propagation>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub clear_finalizers: bool,
    /// It has not reached its goal, but has taken its target's finalizers off.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub finalizers_cleared: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub body: Option<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tag: Option<String>,
    /// A patch that may get its target deleted.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub may_delete: bool,
    /// The patch gives notice of a deletion, or takes it back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub notice: Option<NoticeRecord>,
    /// By `--owner-key`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
    /// The volumes whose data goes with it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub destroys: Vec<VolumeRecord>,
    /// The volumes whose data would go with it, and that an earlier step holds.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub holds: Vec<VolumeRecord>,
    /// The patch holds its volume's disk until this time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub held_until: Option<Timestamp>,
    /// Why `restore` brings its target back only by name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub not_restored: Option<String>,
    /// How many objects of each kind go with it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub contents: BTreeMap<String, usize>,
    /// Those objects by name. Journals hold them whole instead.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub takes: Vec<TakenRecord>,
    /// The objects that stay, and need something that goes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub needed_by: Vec<UserRecord>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub effects: Vec<Effect>,
    #[serde(default)]
    pub id: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<String>,
    /// From 1, in a plan that the host has put in order.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stage: Option<usize>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TakenRecord {
    #[serde(flatten)]
    pub object: ObjectRecord,
    /// The UID of the object that takes it.
    pub taken_by: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct UserRecord {
    #[serde(flatten)]
    pub object: ObjectRecord,
    /// Where it refers to the other object.
    pub field: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct VolumeRecord {
    pub name: String,
    /// A Kubernetes quantity.
    pub storage: String,
}

impl UserRecord {
    pub fn of((user, field): &(Target, &str)) -> Self {
        Self { object: ObjectRecord::of(user), field: field.to_string() }
    }
}

/// `pv-1 (5Gi), pv-2 (1Gi)`.
pub fn listed(volumes: &[VolumeRecord]) -> String {
    Vec::from_iter(volumes.iter().map(|it| format!("{} ({})", it.name, it.storage))).join(", ")
}

impl VolumeRecord {
    pub fn of(Target { object, .. }: &Target) -> Self {
        let storage = object.volume.as_ref().map(|it| it.size.to_string());
        Self { name: object.name.to_string(), storage: storage.unwrap_or_default() }
    }
}

impl RunRecord {
    /// Of a run that begins now, and of which nothing else is known yet.
    pub fn begun(run: String) -> Self {
        let (time, filters) = (Timestamp::now(), serde_json::json!({}));
        Self { format_version: FORMAT_VERSION, run, time, filters, ..Self::default() }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NoticeRecord {
    pub policy: String,
    /// Null when the notice is taken back.
    pub delete_after: Option<Timestamp>,
}

impl NoticeRecord {
    /// Stands for the patch in the step's identity, since the dates depend on when it is sent.
    pub fn gist(&self) -> Value {
        serde_json::json!(["notice", self.policy, self.delete_after.is_some()])
    }
}

impl ObjectRecord {
    pub fn of(target: &Target) -> Self {
        let (namespace, object) = (target.namespace().map(str::to_owned), &target.object);
        Self::listed_in(&target.origin, namespace, object.name.to_string(), object.uid.to_string())
    }

    pub fn listed_in(
        origin: &Origin,
        namespace: Option<String>,
        name: String,
        uid: String,
    ) -> Self {
        let Query { cluster, api_type, .. } = &origin.query;
        Self {
            cluster: cluster.role.clone(),
            prefix: cluster.prefix.clone(),
            api_version: api_type.api_version.clone(),
            kind: origin.kind.clone(),
            resource: api_type.resource.clone(),
            namespace,
            name,
            uid,
        }
    }

    pub fn cluster(&self) -> Cluster {
        Cluster { role: self.cluster.clone(), prefix: self.prefix.clone() }
    }

    pub fn api_type(&self) -> ApiType {
        ApiType::new(&self.api_version, &self.resource)
    }

    /// `persistentvolume`, or `deployment.apps`, as kubectl prints a type.
    pub fn type_name(&self) -> String {
        ApiType::new(&self.api_version, &self.kind.to_lowercase()).to_string()
    }

    /// `deployment.apps/web`.
    pub fn short_name(&self) -> String {
        format!("{}/{}", self.type_name(), self.name)
    }

    /// The short name, with its namespace unless that is `here`.
    pub fn seen_from(&self, here: Option<&str>) -> String {
        match self.namespace.as_deref().filter(|it| Some(*it) != here) {
            Some(namespace) => format!("{} in {namespace}", self.short_name()),
            None => self.short_name(),
        }
    }
}

impl StepRecord {
    pub fn of(step: &Step, outcome: Outcome) -> Self {
        Self {
            action: step.action.verb(),
            object: ObjectRecord::of(&step.target),
            member: Member::default(),
            reason: step.reason.clone(),
            outcome,
            detail: None,
            finalizers: Vec::new(),
            propagation: step.action.propagation(),
            clear_finalizers: step.action.clears_finalizers(),
            finalizers_cleared: false,
            body: step.action.body().cloned(),
            tag: step.tag.as_deref().map(str::to_owned),
            may_delete: step.may_delete() && !step.is_delete(),
            notice: None,
            owner: None,
            destroys: Vec::new(),
            holds: Vec::new(),
            held_until: None,
            stage: None,
            not_restored: step.not_restored.as_deref().map(str::to_owned),
            contents: BTreeMap::new(),
            takes: Vec::new(),
            needed_by: Vec::new(),
            effects: Vec::new(),
            id: step.id.to_string(),
            after: step.after.iter().map(StepId::to_string).collect(),
        }
    }

    /// Computed from what a reviewer of the plan sees, never taken from `id`.
    pub fn identity(&self) -> StepId {
        let ObjectRecord { namespace, name, uid, .. } = &self.object;
        let created =
            Identity::of_create(&self.object.api_type().to_string(), namespace.as_deref(), name);
        // The date of a hold depends on when it is sent.
        let hold = self.held_until.map(|_| "hold".into());
        let gist = self.notice.as_ref().map(NoticeRecord::gist).or(hold);
        let identity = Identity {
            cluster: &self.object.cluster(),
            verb: self.action,
            object: if self.action == Verb::Create { &created } else { uid },
            body: gist.as_ref().or(self.body.as_ref()),
            propagation: self.propagation,
            clear_finalizers: self.clear_finalizers,
        };
        identity.digest()
    }
}

/// Eight hex digits.
pub fn new_run_id() -> String {
    format!("{:08x}", fastrand::u32(..))
}

pub fn is_run_id(text: &str) -> bool {
    text.len() == 8 && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}
