//! A type's fields, from the OpenAPI v3 document of its API version.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::analysis::Step;
use crate::model::ServedType;

/// A reference leads to a definition in one step, or through one `allOf`.
const MAX_HOPS: usize = 8;

#[derive(Deserialize)]
pub struct Schemas {
    components: Components,
}

#[derive(Deserialize)]
struct Components {
    schemas: BTreeMap<String, Schema>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Schema {
    #[serde(rename = "type")]
    pub kind: Option<String>,
    pub format: Option<String>,
    #[serde(rename = "enum")]
    pub choices: Vec<Value>,
    pub properties: BTreeMap<String, Schema>,
    additional_properties: Option<Additional>,
    items: Option<Box<Schema>>,
    #[serde(rename = "$ref")]
    reference: Option<String>,
    all_of: Vec<Schema>,
    #[serde(rename = "x-kubernetes-preserve-unknown-fields")]
    is_open: bool,
    #[serde(rename = "x-kubernetes-group-version-kind")]
    describes: Vec<Described>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Additional {
    Allowed(bool),
    Like(Box<Schema>),
}

#[derive(Deserialize)]
struct Described {
    group: String,
    kind: String,
}

/// A place in a type's schema.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    schemas: &'a Schemas,
    pub schema: &'a Schema,
}

pub enum Below<'a> {
    /// The schema declares it.
    Declared(Cursor<'a>),
    /// Any key may be there, with such a value if the schema says.
    Free(Option<Cursor<'a>>),
    /// It has no fields to check, as a map's key has none.
    Leaf,
    Unknown,
}

impl Schemas {
    pub fn of(&self, served: &ServedType) -> Option<Cursor<'_>> {
        let describes =
            |it: &Described| it.kind == served.kind && it.group == served.api_type.group();
        let mut schemas = self.components.schemas.values();
        schemas
            .find(|it| it.describes.iter().any(describes))
            .map(|it| Cursor { schemas: self, schema: it })
    }
}

impl<'a> Cursor<'a> {
    pub fn is(&self, kind: &str) -> bool {
        self.schema.kind.as_deref() == Some(kind)
    }

    pub fn below(self, step: &Step) -> Below<'a> {
        let Schema { kind, properties, additional_properties, items, is_open, .. } = self.schema;
        let values = match additional_properties {
            Some(Additional::Like(values)) => self.at(values),
            _ => None,
        };
        let is_map =
            values.is_some() || matches!(additional_properties, Some(Additional::Allowed(true)));
        let is_free = *is_open || is_map || properties.is_empty();
        let declared = |schema| self.at(schema).map_or(Below::Free(None), Below::Declared);
        match (kind.as_deref(), step) {
            (Some("array"), Step::Item | Step::Member) => {
                items.as_deref().map_or(Below::Free(None), declared)
            }
            (Some("object") | None, Step::Key(key) | Step::Probe(key)) => match properties.get(key)
            {
                Some(schema) => declared(schema),
                None if is_free => Below::Free(values),
                None => Below::Unknown,
            },
            (Some("object") | None, Step::Item) => {
                values.map_or(Below::Free(None), Below::Declared)
            }
            (None, Step::Member) => Below::Free(None),
            (_, Step::Key(_)) => Below::Unknown,
            _ => Below::Leaf,
        }
    }

    /// Follows references.
    fn at(self, mut schema: &'a Schema) -> Option<Self> {
        for _ in 0..MAX_HOPS {
            schema = match (&schema.reference, &schema.all_of[..]) {
                (Some(path), _) => self.schemas.components.schemas.get(path.rsplit('/').next()?)?,
                (None, [only]) if only.reference.is_some() => only,
                _ => return Some(Self { schema, ..self }),
            };
        }
        None
    }
}
