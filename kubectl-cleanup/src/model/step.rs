//! What a policy proposes.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{ApiType, Cluster, Restoration, Target};

#[derive(Debug, Clone)]
pub struct Step {
    pub id: StepId,
    pub target: Target,
    pub action: Action,
    pub reason: String,
    /// The time that `--older-than` counts from, if not the target's creation.
    pub since: Option<Timestamp>,
    pub settle: Duration,
    pub tag: Option<Box<str>>,
    pub storage: Option<Box<str>>,
    pub after: Vec<StepId>,
    /// What some controller will delete because of this step, by the policy's word.
    pub takes: Box<[Target]>,
    /// What its policy has said that no step may take along.
    pub protected: Option<Arc<Protected>>,
    /// Its policy says that the target holds what a Secret would.
    pub is_sensitive: bool,
    /// Why `restore` should bring the target back only by name.
    pub not_restored: Option<Box<str>>,
    /// It is sent only when its part has no step of a lower wave left to send, whatever has
    /// become of those.
    pub wave: u8,
    /// It is held back if an object that stays needs what it removes.
    pub unless_needed: bool,
    /// How long a Pod gets to stop, if not as long as it asks for.
    pub grace_seconds: Option<u32>,
}

/// Why each object stays, by cluster and UID.
pub type Protected = HashMap<Cluster, HashMap<Box<str>, String>>;

#[derive(Debug, Clone)]
pub enum Action {
    Delete {
        propagation: Propagation,
        clear_finalizers: bool,
    },
    Patch(Box<Value>),
    Create(Box<Value>),
    /// Creates an object from the journal. Its body is no part of its identity, since it changes
    /// as the object's owners come back, and is never shown, since it may be a Secret's.
    Recreate(Arc<dyn Restoration>),
    /// A patch from the journal, whose body is never shown either.
    Revert(Box<Value>),
    Await,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Propagation {
    #[default]
    Background,
    Foreground,
    Orphan,
}

impl Propagation {
    /// The kind of delete that a finalizer asks the collector for, if it is one of the collector's.
    pub fn asked_for_by(finalizer: &str) -> Option<Self> {
        match finalizer {
            "orphan" => Some(Self::Orphan),
            "foregroundDeletion" => Some(Self::Foreground),
            _ => None,
        }
    }
}

/// An action's name in plans, reports and metrics.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verb {
    Delete,
    Patch,
    Create,
    Await,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Planned,
    Done,
    Terminating,
    Skipped,
    Failed,
}

/// What an approval is for: never a step's resourceVersion or its reason.
#[derive(Serialize)]
pub struct Identity<'a> {
    pub cluster: &'a Cluster,
    pub verb: Verb,
    /// The UID or, for a create, `type/namespace/name`.
    pub object: &'a str,
    pub body: Option<&'a Value>,
    pub propagation: Option<Propagation>,
    pub clear_finalizers: bool,
}

/// The digest of an [`Identity`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct StepId([u8; 16]);

impl Identity<'_> {
    pub fn digest(&self) -> StepId {
        let json = serde_json::to_vec(self).expect("an identity has string keys only");
        StepId(*Sha256::digest(json).first_chunk().expect("a digest has 32 bytes"))
    }

    pub fn of_create(resource: &str, namespace: Option<&str>, name: &str) -> String {
        format!("{resource}/{}/{name}", namespace.unwrap_or_default())
    }
}

impl Step {
    pub fn new(target: Target, action: Action, reason: String) -> Self {
        let object = match action.verb() {
            Verb::Create => {
                let resource = target.api_type().to_string();
                &Identity::of_create(&resource, target.namespace(), &target.object.name)
            }
            _ => &*target.object.uid,
        };
        let identity = Identity {
            cluster: target.cluster(),
            verb: action.verb(),
            object,
            body: action.body(),
            propagation: action.propagation(),
            clear_finalizers: action.clears_finalizers(),
        };
        Self {
            id: identity.digest(),
            target,
            action,
            reason,
            since: None,
            settle: Duration::ZERO,
            tag: None,
            storage: None,
            after: Vec::new(),
            takes: Box::default(),
            protected: None,
            is_sensitive: false,
            not_restored: None,
            wave: 0,
            unless_needed: false,
            grace_seconds: None,
        }
    }

    /// The time that its target's age counts from. A restored object may carry times from before
    /// its creation, and is no older for that.
    pub fn aged_from(&self) -> Option<Timestamp> {
        self.since.max(self.target.object.created)
    }

    /// Why its policy wants an object to stay, if it has said so.
    pub fn protects(&self, object: &Target) -> Option<&str> {
        Some(self.protected.as_ref()?.get(object.cluster())?.get(&object.object.uid)?)
    }

    pub fn is_delete(&self) -> bool {
        self.action.verb() == Verb::Delete
    }

    /// Whether its target may be gone because of it. Such a step is guarded as a delete.
    pub fn may_delete(&self) -> bool {
        let Action::Patch(patch) = &self.action else { return self.is_delete() };
        let releases =
            self.target.object.terminating && patch["metadata"].get("finalizers").is_some();
        releases || invites_deletion(self.target.api_type(), patch)
    }

    /// Whether it only waits. An object that is already terminating is not deleted again, since
    /// that could change how its first delete propagates, unless it is a Pod to be forced out.
    pub fn only_waits(&self) -> bool {
        let object = &self.target.object;
        match self.action {
            Action::Await => true,
            _ if self.grace_seconds == Some(0) && self.target.is("pods") => false,
            Action::Delete { clear_finalizers, .. } => {
                object.terminating && (!clear_finalizers || object.finalizers.is_empty())
            }
            _ => false,
        }
    }
}

/// Whether one of Kubernetes' own controllers may delete an object that is patched so.
pub fn invites_deletion(of: &ApiType, patch: &Value) -> bool {
    let (owners, spec) = (patch["metadata"]["ownerReferences"].as_array(), &patch["spec"]);
    owners.is_some_and(|owners| !owners.is_empty())
        || (of.is(ApiType::VOLUMES) && spec["persistentVolumeReclaimPolicy"] == "Delete")
        || (of.is("jobs.batch") && spec["ttlSecondsAfterFinished"].is_number())
}

impl Action {
    pub fn verb(&self) -> Verb {
        match self {
            Self::Delete { .. } => Verb::Delete,
            Self::Patch(_) | Self::Revert(_) => Verb::Patch,
            Self::Create(_) | Self::Recreate(_) => Verb::Create,
            Self::Await => Verb::Await,
        }
    }

    /// The body that a plan shows.
    pub fn body(&self) -> Option<&Value> {
        match self {
            Self::Patch(body) | Self::Create(body) => Some(body),
            _ => None,
        }
    }

    pub fn propagation(&self) -> Option<Propagation> {
        match self {
            Self::Delete { propagation, .. } => Some(*propagation),
            _ => None,
        }
    }

    pub fn clears_finalizers(&self) -> bool {
        matches!(self, Self::Delete { clear_finalizers: true, .. })
    }
}

impl Outcome {
    pub fn is_carried_out(self) -> bool {
        matches!(self, Self::Done | Self::Terminating)
    }
}

impl fmt::Display for Verb {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for StepId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", u128::from_be_bytes(self.0))
    }
}

impl Outcome {
    /// Orders what became of one step in several runs.
    pub fn progress(self) -> u8 {
        match self {
            Self::Skipped => 0,
            Self::Planned => 1,
            Self::Failed => 2,
            Self::Terminating => 3,
            Self::Done => 4,
        }
    }
}
