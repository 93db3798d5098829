//! The lines of a journal: the record of a run that writes, with every object whole as it was
//! judged.

use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

use super::{ObjectRecord, RunRecord, StepRecord};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Line<Object = Arc<RawValue>> {
    /// The first line of each file.
    Run(Heading),
    /// On disk before the step is sent. A later one for the same step replaces it, or continues it.
    Backup {
        #[serde(deserialize_with = "on_its_own")]
        step: StepRecord,
        object: Option<Object>,
        contents: Vec<Content<Object>>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        continues: Option<Continuation>,
    },
    Outcome(Ending),
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Heading {
    #[serde(flatten)]
    pub run: RunRecord,
    /// The local account; the cluster's user is with its endpoint.
    pub user: String,
    /// No run removes this file sooner.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retention_seconds: Option<u64>,
    /// Each policy on each cluster, in a run that has several.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<RunRecord>,
}

impl Heading {
    /// As the API server knew them, or else as their machine did.
    pub fn actor(&self) -> &str {
        self.run.clusters.first().and_then(|it| it.username.as_deref()).unwrap_or(&self.user)
    }
}

/// A backup's contents hold only what is new or changed since the step's last one.
#[derive(Serialize, Deserialize)]
pub struct Continuation {
    /// The UIDs of the earlier contents that no longer go with the step.
    pub without: Vec<Box<str>>,
}

/// An object that goes with a step's target.
#[derive(Debug, Serialize, Deserialize)]
pub struct Content<Object> {
    pub of: ObjectRecord,
    pub object: Object,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Ending {
    #[serde(deserialize_with = "on_its_own")]
    pub step: StepRecord,
    /// The version that a patch made, which a restore's own patch is conditional on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resource_version: Option<String>,
    /// An attempt got no answer, so it may have taken effect whatever the outcome says.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub uncertain: bool,
}

/// A step's body may be nested as deeply as the parser allows, with no room for the line around it.
fn on_its_own<'de, D: Deserializer<'de>>(json: D) -> Result<StepRecord, D::Error> {
    serde_json::from_str(<&RawValue>::deserialize(json)?.get()).map_err(serde::de::Error::custom)
}
