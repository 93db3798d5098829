//! A list to read.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::Value;

use super::address::is_word;
use super::{ApiType, Cluster, check_name};

#[derive(Debug, Clone, PartialEq, Eq, Hash, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Query {
    #[serde(default)]
    pub cluster: Cluster,
    #[serde(rename = "type")]
    pub api_type: ApiType,
    pub namespace: Option<String>,
    pub name: Option<String>,
    #[serde(default)]
    pub labels: BTreeMap<String, String>,
    /// As the server takes it. Only the host gives one.
    #[serde(skip)]
    pub field_selector: Option<String>,
    pub fields: Fields,
    /// Whether each object's references to others are wanted. Only the host asks for them.
    #[serde(skip)]
    pub links: bool,
}

/// The part of each object that is wanted. It applies to each item of an array.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Deserialize)]
#[serde(try_from = "Value")]
pub enum Fields {
    Whole,
    Only(BTreeMap<String, Fields>),
}

impl Query {
    /// Every object of a type, with only what the host itself tracks.
    pub fn new(cluster: &Cluster, api_type: &ApiType) -> Self {
        Self {
            cluster: cluster.clone(),
            api_type: api_type.clone(),
            namespace: None,
            name: None,
            labels: BTreeMap::new(),
            field_selector: None,
            fields: Fields::Only(BTreeMap::new()),
            links: false,
        }
    }

    pub fn in_namespace(self, namespace: Option<&str>) -> Self {
        Self { namespace: namespace.map(str::to_owned), ..self }
    }

    pub fn named(self, name: &str) -> Self {
        Self { name: Some(name.to_owned()), ..self }
    }

    pub fn whole(self) -> Self {
        Self { fields: Fields::Whole, links: false, ..self }
    }

    /// Whether an object can leave the list and still exist.
    pub fn has_selector(&self) -> bool {
        !self.labels.is_empty() || self.field_selector.is_some()
    }

    /// Whether they list the same objects, whatever fields each wants of them.
    pub fn selects_like(&self, other: &Self) -> bool {
        (&self.api_type, &self.namespace, &self.name, &self.labels, &self.cluster)
            == (&other.api_type, &other.namespace, &other.name, &other.labels, &other.cluster)
            && self.field_selector == other.field_selector
    }

    /// Never for volumes, since the guard must know their claims.
    pub fn needs_only_metadata(&self) -> bool {
        matches!(&self.fields, Fields::Only(fields) if fields.keys().all(|key| key == "metadata"))
            && !self.api_type.is(ApiType::VOLUMES)
            && !self.links
    }

    pub fn check(&self) -> Result<()> {
        self.cluster.check()?;
        self.api_type.check()?;
        self.namespace.iter().chain(&self.name).try_for_each(|name| check_name(name))?;
        for (key, value) in &self.labels {
            let valid = is_word(key, "._-/") && (value.is_empty() || is_word(value, "._-"));
            ensure!(valid, "`{key}={value}` is not a valid label");
        }
        Ok(())
    }

    /// `pods in namespace web on downstream`.
    pub fn describe(&self) -> String {
        let namespace = self.namespace.as_ref().map(|name| format!(" in namespace {name}"));
        format!("{}{}{}", self.api_type, namespace.unwrap_or_default(), self.cluster.mention())
    }
}

impl Fields {
    /// Takes paths such as `spec.selector`.
    pub fn at(paths: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut all = Self::Only(BTreeMap::new());
        for path in paths {
            let mut tree = &mut all;
            for key in path.as_ref().split('.') {
                let Self::Only(fields) = tree else { break };
                tree = fields.entry(key.to_owned()).or_insert(Self::Only(BTreeMap::new()));
            }
            *tree = Self::Whole;
        }
        all
    }
    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Only(fields) if fields.is_empty())
    }
}

impl TryFrom<Value> for Fields {
    type Error = &'static str;

    fn try_from(tree: Value) -> Result<Self, Self::Error> {
        match tree {
            Value::Bool(true) => Ok(Self::Whole),
            Value::Object(fields) => {
                let fields = fields.into_iter().map(|(key, tree)| Ok((key, tree.try_into()?)));
                fields.collect::<Result<_, _>>().map(Self::Only)
            }
            _ => Err("`fields` must be `true` or an object of fields"),
        }
    }
}
