//! A rule as the host hands it over: checked, with its types and fields worked out.

use std::collections::BTreeMap;

use kubectl_cleanup_sdk::prelude::*;
use serde::Deserialize;

use crate::language::{Expression, Template};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Program {
    pub targets: Vec<Source>,
    pub reads: Vec<Read>,
    /// What `resource.get` and `resource.list` look in.
    pub lookups: Vec<Lookup>,
    /// Where `namespaceObject` comes from.
    pub namespaces: Option<Source>,
    /// The parameters whose values are seconds.
    pub durations: Vec<String>,
    /// Each may use those before it.
    pub variables: Vec<(String, Expression)>,
    /// All must hold.
    pub when: Vec<Expression>,
    pub unless: Vec<(Expression, Template)>,
    pub reason: Template,
    pub since: Option<Expression>,
    pub keep_newest: Option<KeepNewest>,
    pub propagation: String,
}

/// A list to read.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Source {
    pub query: Query,
    /// `pods`, `jobs.batch`.
    pub resource: String,
    /// `apiVersion` and `kind` if they are wanted, since the host never gives them as fields.
    pub identity: BTreeMap<String, String>,
    /// Whether each object is its own `namespaceObject`.
    pub is_of_namespaces: bool,
    /// The objects of which this is false are passed over.
    pub scope: Option<Expression>,
    /// Fields that no schema vouches for, by how they are written. Null stands for any item.
    pub unchecked: BTreeMap<String, Vec<Option<String>>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Names {
    /// `RESOURCE/NAME`, with how the user wrote it.
    pub exact: BTreeMap<String, String>,
    /// Whether to warn of those that name nothing.
    pub expected: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Read {
    pub name: String,
    pub source: Source,
    /// As it was written.
    pub selector: Option<String>,
    pub by: Option<Expression>,
    /// Whether a cluster may lack the type.
    pub optional: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lookup {
    /// The API version and the resource, as the calls give them.
    pub called: (String, String),
    /// The namespace, if the calls give none.
    pub home: Option<String>,
    pub source: Source,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KeepNewest {
    pub count: Expression,
    pub by: Option<Expression>,
}

impl Program {
    pub fn has_evidence(&self) -> bool {
        !self.reads.is_empty() || !self.lookups.is_empty() || self.namespaces.is_some()
    }
}
