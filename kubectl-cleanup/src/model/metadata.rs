//! Which object a whole JSON text is, for those who fetch objects outside the view.

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::support::failure::Failure;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    pub namespace: Option<String>,
    pub uid: String,
    pub resource_version: String,
    deletion_timestamp: Option<String>,
}

#[derive(Deserialize)]
struct Object {
    metadata: Metadata,
}

impl Metadata {
    pub fn of(object: &RawValue) -> Result<Self, Failure> {
        // The parser's own message could quote a Secret.
        let malformed = |_| Failure::new("the server sent a malformed object");
        serde_json::from_str(object.get()).map(|Object { metadata }| metadata).map_err(malformed)
    }

    pub fn is_terminating(&self) -> bool {
        self.deletion_timestamp.is_some()
    }
}
