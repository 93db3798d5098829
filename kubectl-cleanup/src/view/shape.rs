//! Turns an object's JSON into what the view keeps of it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::{Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

use super::projection::{Key, Projection};
use crate::model::source::{Cause, ReadError};
use crate::model::{ApiType, Fields, Link, Notices, Object, Query, Tick, Volume};
use crate::relations::{linked_fields, present_links};
use crate::support::failure::Failure;

/// Annotations in which tools keep a copy of the whole object or of a token.
pub const COPIES: [&str; 6] = [
    "kubectl.kubernetes.io/last-applied-configuration",
    "banzaicloud.com/last-applied",
    "kapp.k14s.io/original",
    "kapp.k14s.io/original-diff",
    "objectset.rio.cattle.io/applied",
    "openshift.io/token-secret.value",
];

/// A field of `metadata` that the host works out, for the lists that name it.
pub const LAST_WRITE: &str = "lastWriteTime";
/// Likewise.
const MANAGERS: &str = "managers";

pub struct Shape {
    projection: Projection,
    links: Option<LinkReader>,
    guarded_keys: BTreeSet<String>,
    described: String,
    is_of_volumes: bool,
    /// The fields of the metadata, if any of them comes from `managedFields`.
    of_writes: Option<BTreeMap<String, Fields>>,
}

/// Finds the links in the objects of one type.
pub struct LinkReader {
    of: ApiType,
    projection: Projection,
}

impl LinkReader {
    /// `None` unless the query asks for links.
    pub fn new(Query { api_type: of, links, .. }: &Query) -> Option<Self> {
        links.then(|| Self { of: of.clone(), projection: Projection::of(&linked_fields(of)) })
    }

    pub fn read(&self, namespace: Option<&str>, json: &str) -> serde_json::Result<Box<[Link]>> {
        let object = serde_json::from_str(&self.projection.apply(json)?)?;
        Ok(present_links(&self.of, namespace, &object))
    }
}

#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(borrow)]
    metadata: Metadata<'a>,
    #[serde(borrow)]
    spec: Option<&'a RawValue>,
    #[serde(borrow)]
    status: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata<'a> {
    name: Box<str>,
    namespace: Option<Box<str>>,
    uid: Option<Box<str>>,
    resource_version: Option<Box<str>>,
    creation_timestamp: Option<Timestamp>,
    deletion_timestamp: Option<IgnoredAny>,
    finalizers: Option<Box<[String]>>,
    #[serde(borrow)]
    owner_references: Option<&'a RawValue>,
    #[serde(borrow)]
    labels: Option<&'a RawValue>,
    #[serde(borrow)]
    annotations: Option<&'a RawValue>,
    #[serde(borrow)]
    managed_fields: Option<&'a RawValue>,
}

/// An entry of `managedFields`.
#[derive(Deserialize)]
struct Write {
    manager: Option<String>,
    time: Option<Timestamp>,
}

pub fn wants_writes(query: &Query) -> bool {
    of_writes(query).is_some()
}

fn of_writes(query: &Query) -> Option<&BTreeMap<String, Fields>> {
    let Fields::Only(fields) = &query.fields else { return None };
    let Fields::Only(metadata) = fields.get("metadata")? else { return None };
    (metadata.contains_key(LAST_WRITE) || metadata.contains_key(MANAGERS)).then_some(metadata)
}

impl Metadata<'_> {
    /// Our own writes do not count, or a notice would be a sign of life.
    fn writes(&self) -> serde_json::Result<Vec<Write>> {
        let mut writes: Vec<Write> =
            serde_json::from_str(self.managed_fields.map_or("[]", RawValue::get))?;
        writes.retain(|it| it.manager.as_deref() != Some("kubectl-cleanup"));
        Ok(writes)
    }
}

impl Shape {
    pub fn new(query: &Query, guarded_keys: &BTreeSet<String>) -> Self {
        let mut projection = Projection::of(&query.fields);
        // These differ between a list and a watch, or with every write, and would look like changes.
        projection.exclude(&["apiVersion"]);
        projection.exclude(&["kind"]);
        projection.exclude(&["metadata", "resourceVersion"]);
        projection.exclude(&["metadata", "managedFields"]);
        for annotation in COPIES {
            projection.exclude(&["metadata", "annotations", annotation]);
        }
        // A notice must not change what a policy thinks of any object.
        for annotation in Notices::ANNOTATIONS {
            projection.exclude(&["metadata", "annotations", annotation]);
        }
        // An object's first label is no news to a policy that asks for another one.
        projection.omit_when_empty(&["metadata", "labels"]);
        projection.omit_when_empty(&["metadata", "annotations"]);
        if query.api_type.is(ApiType::SECRETS) {
            projection.exclude(&["data"]);
            projection.exclude(&["stringData"]);
        }
        let (described, is_of_volumes) = (query.describe(), query.api_type.is(ApiType::VOLUMES));
        let (guarded_keys, of_writes) = (guarded_keys.clone(), of_writes(query).cloned());
        let links = LinkReader::new(query);
        Self { projection, links, guarded_keys, described, is_of_volumes, of_writes }
    }

    pub fn parse(&self, json: &RawValue) -> Result<Arc<Object>, ReadError> {
        self.try_parse(json.get()).map(Arc::new).map_err(|error| {
            // The error's own message could quote a Secret.
            let message =
                format!("one of the {} is malformed at byte {}", self.described, error.column());
            Cause::Unavailable.with(Failure::new(message))
        })
    }

    fn try_parse(&self, json: &str) -> serde_json::Result<Object> {
        let Envelope { metadata, spec, status } = serde_json::from_str(json)?;
        let guarded = |map: Option<&RawValue>| match map {
            Some(map) => map.deserialize_map(OnlyKeys(&self.guarded_keys)),
            None => Ok(BTreeMap::new()),
        };
        // Only a file can hold references of another shape, and no collector would follow those.
        let owners = metadata.owner_references.and_then(|it| serde_json::from_str(it.get()).ok());
        let volume = spec.filter(|_| self.is_of_volumes).map(|spec| Volume::parse(spec, status));
        let mut fields = self.projection.apply(json)?;
        if let Some(wanted) = &self.of_writes {
            let (mut tree, writes): (Value, _) =
                (serde_json::from_str(&fields)?, metadata.writes()?);
            if wanted.contains_key(LAST_WRITE) {
                let times =
                    writes.iter().filter_map(|it| it.time).chain(metadata.creation_timestamp);
                tree["metadata"][LAST_WRITE] = serde_json::to_value(times.max())?;
            }
            if wanted.contains_key(MANAGERS) {
                let managers = BTreeSet::from_iter(writes.into_iter().filter_map(|it| it.manager));
                tree["metadata"][MANAGERS] = managers.into_iter().collect();
            }
            fields = tree.to_string();
        }
        let namespace = metadata.namespace.filter(|namespace| !namespace.is_empty());
        let links = self.links.as_ref().map(|it| it.read(namespace.as_deref(), json));
        Ok(Object {
            name: metadata.name,
            namespace,
            links: links.transpose()?.unwrap_or_default(),
            volume: volume.transpose()?.map(Arc::new),
            uid: metadata.uid.unwrap_or_default(),
            version: metadata.resource_version.unwrap_or_default(),
            created: metadata.creation_timestamp,
            terminating: metadata.deletion_timestamp.is_some(),
            finalizers: metadata.finalizers.unwrap_or_default(),
            owners: owners.unwrap_or_default(),
            labels: guarded(metadata.labels)?,
            annotations: guarded(metadata.annotations)?,
            fields: fields.as_str().into(),
            seen: Tick::next(),
        })
    }
}

struct OnlyKeys<'a>(&'a BTreeSet<String>);

impl<'de> Visitor<'de> for OnlyKeys<'_> {
    type Value = BTreeMap<String, String>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map of labels or annotations")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self::Value, A::Error> {
        let mut kept = BTreeMap::new();
        while let Some(Key(key)) = entries.next_key()? {
            if self.0.contains(&*key) {
                // In a file, `keep: true` without quotes is still a mark.
                let value: Value = entries.next_value()?;
                kept.insert(
                    key.into(),
                    value.as_str().map_or_else(|| value.to_string(), String::from),
                );
            } else {
                entries.next_value::<IgnoredAny>()?;
            }
        }
        Ok(kept)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::Cluster;

    #[test]
    fn no_choice_of_fields_reveals_a_secret() {
        let secret = json!({
            "data": {"key": "hidden"},
            "stringData": {"key": "hidden"},
            "metadata": {"name": "a", "annotations": {COPIES[0]: "hidden", "other": "shown"}},
        });
        let choices = [
            json!(true),
            json!({"data": {"key": true}, "stringData": true, "metadata": true}),
            json!({"metadata": {"annotations": {COPIES[0]: true, "other": true}}}),
        ];
        for fields in choices {
            let secrets = Query::new(&Cluster::default(), &ApiType::new("v1", "secrets"));
            let query = Query { fields: fields.try_into().unwrap(), ..secrets };
            let json = serde_json::value::to_raw_value(&secret).unwrap();
            let object = Shape::new(&query, &BTreeSet::new()).parse(&json).unwrap();
            assert!(
                object.fields.read().is_ok_and(|it| it.contains("shown") && !it.contains("hidden")),
                "{object:?}"
            );
        }
    }
}
