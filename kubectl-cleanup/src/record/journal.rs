//! The lines of a journal: the record of a run that writes, with every object whole as it was
//! judged.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{ObjectRecord, RunRecord, StepRecord};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Line {
    /// The first line of each file.
    Run(Heading),
    /// On disk before the step is sent. A later one for the same step replaces it.
    Backup {
        step: StepRecord,
        object: Option<Box<RawValue>>,
        contents: Vec<Content>,
    },
    Outcome(Ending),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Heading {
    #[serde(flatten)]
    pub run: RunRecord,
    /// The local account; the cluster's user is with its endpoint.
    pub user: String,
}

/// An object that goes with a step's target.
#[derive(Debug, Serialize, Deserialize)]
pub struct Content {
    pub of: ObjectRecord,
    pub object: Arc<RawValue>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Ending {
    pub step: StepRecord,
    /// The version that a patch made, which a restore's own patch is conditional on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resource_version: Option<String>,
    /// An attempt got no answer, so it may have taken effect whatever the outcome says.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub uncertain: bool,
}
