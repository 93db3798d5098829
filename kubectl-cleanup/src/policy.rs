//! What a policy is to the host: a manifest, and something that can be evaluated.

mod arguments;

mod grants;
pub mod manifest;
mod proposal;
pub mod rbac;

#[cfg(test)]
mod schemas;
mod session;
pub mod wasm;

use std::sync::Arc;

use async_trait::async_trait;
use jiff::Timestamp;
use serde::Serialize;

use crate::model::NameFilter;
use crate::support::failure::Failure;
pub use arguments::{Arguments, Resolved};
pub use grants::Grants;
pub use manifest::Manifest;
pub use session::{Kept, Outcomes, PolicyOutput, Session, Split, shortened};

#[async_trait]
pub trait Policy: Send + Sync {
    /// Gives the session back however it ends, since what it read counts either way.
    async fn evaluate(
        &self,
        request: &Request,
        session: Session,
    ) -> (Session, Result<Answer, Failure>);
}

/// The JSON that `evaluate` receives.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Request {
    pub arguments: Resolved,
    pub namespace: Option<String>,
    pub now: Timestamp,
    pub run: String,
    pub part: Option<String>,
    pub roles: Vec<String>,
    pub older_than_seconds: f64,
    /// The user's filter of names, for the host's own policies.
    #[serde(skip)]
    pub names: Arc<NameFilter>,
    /// Whether the part has steps in the run already.
    #[serde(skip)]
    pub has_planned: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Answer {
    Done,
    Waiting(String),
    Failed(String),
}

/// Reads JSON from a policy. A field that this host does not know may narrow a deletion, so it is
/// an error.
pub fn parse_json<T: serde::de::DeserializeOwned>(what: &str, json: &str) -> Result<T, Failure> {
    serde_json::from_str(json).map_err(|error| {
        let failure = Failure::new(format!("its {what} is not valid: {error}"));
        let is_new =
            ["unknown field", "unknown variant"].iter().any(|it| failure.message.contains(it));
        if is_new {
            failure.hint("perhaps this policy needs a newer kubectl-cleanup")
        } else {
            failure
        }
    })
}
