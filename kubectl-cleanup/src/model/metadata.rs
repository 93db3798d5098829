//! Which object a whole JSON text is, for those who fetch objects outside the view.

use futures::TryStreamExt;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;

use super::Query;
use super::source::{Cause, ReadError, Source};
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
struct Object<T> {
    metadata: T,
}

pub fn parse_object<T: DeserializeOwned>(object: &RawValue) -> Result<T, Failure> {
    // The parser's own message could quote a Secret.
    serde_json::from_str(object.get())
        .map_err(|_| Failure::new("the server sent a malformed object"))
}

pub fn metadata_of<T: DeserializeOwned>(object: &RawValue) -> Result<T, Failure> {
    parse_object(object).map(|Object { metadata }| metadata)
}

/// The first label or annotation that makes an object expire, as `key=value`.
pub fn expiry_mark(metadata: &Value) -> Option<String> {
    let marks = ["labels", "annotations"].into_iter().filter_map(|it| metadata[it].as_object());
    let mut expiries = marks.flatten().filter(|(key, value)| {
        key.ends_with("/expires") || (key.ends_with("/ttl") && *value != "forever")
    });
    expiries.next().map(|(key, value)| format!("{key}={}", value.as_str().unwrap_or_default()))
}

impl Metadata {
    /// Of each object in a list.
    pub async fn listed(source: &dyn Source, query: Query) -> Result<Vec<Self>, ReadError> {
        let pages = source.list(&query).and_then(async |page| {
            let all = page.items.iter().map(|object| metadata_of(object));
            all.collect::<Result<Vec<_>, _>>().map_err(|why| Cause::Unavailable.with(why))
        });
        pages.try_concat().await
    }

    pub fn is_terminating(&self) -> bool {
        self.deletion_timestamp.is_some()
    }
}
