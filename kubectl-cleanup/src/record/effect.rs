//! Something that a step leaves behind or cuts off.

use serde::{Deserialize, Serialize};

use super::ObjectRecord;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Effect {
    #[serde(rename = "effect")]
    pub kind: EffectKind,
    #[serde(flatten)]
    pub object: ObjectRecord,
    pub message: String,
    /// The size of a retained disk, as a Kubernetes quantity.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub storage: Option<String>,
}

/// The gravest come first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum EffectKind {
    /// A webhook, an APIService or a conversion loses its server.
    CutOff,
    /// Objects with a finalizer lose the workload that would take it off.
    Stranded,
    /// The step does not wait for what should go first, since that waits for it.
    Circle,
    /// A load balancer's address is given back.
    LostAddress,
    /// A disk or a snapshot stays outside the cluster.
    Retained,
}
