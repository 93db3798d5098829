//! What a policy says about itself.

use std::collections::HashSet;
use std::fmt;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::{Cluster, MAIN};
use crate::record::FilterRecord;
use crate::support::duration;

const MAX_BYTES: usize = 256 << 10;
/// In a role or a resource: any of them.
pub const ANY: &str = "*";

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Manifest {
    pub name: String,
    pub version: String,
    pub summary: String,
    #[serde(default)]
    pub help: String,
    #[serde(default)]
    pub parameters: Vec<Parameter>,
    #[serde(default)]
    pub roles: Vec<Role>,
    #[serde(default)]
    pub namespace: NamespaceUse,
    pub older_than_seconds: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hold_disks_seconds: Option<u32>,
    pub scan: Option<Scan>,
    /// The policy only reports, so its kept objects are always shown.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub diagnoses: bool,
    /// It deletes what is in use, so the user must say where.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub drastic: bool,
    pub grants: Vec<Grant>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Parameter {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: ParameterKind,
    pub help: String,
    #[serde(default)]
    pub required: bool,
    #[serde(default)]
    pub positional: bool,
    #[serde(default)]
    pub default: Value,
    pub value_name: Option<String>,
    #[serde(default)]
    pub choices: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ParameterKind {
    String,
    List,
    Bool,
    Integer,
    Duration,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Role {
    pub name: String,
    pub help: String,
    #[serde(default)]
    pub required: bool,
}

/// What `-n` and `-A` mean.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum NamespaceUse {
    /// A usage error.
    #[default]
    None,
    /// A limit on targets, which the guard enforces.
    Targets,
    /// An input: one namespace, by default the context's.
    One,
    /// An input: one namespace or, by default, all.
    OneOrAll,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scan {
    #[serde(default)]
    pub arguments: Vec<String>,
    /// Some compiled policies have this field. It means nothing.
    #[serde(default, rename = "optional", skip_serializing)]
    _optional: bool,
    /// What it could look for with other arguments.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub omits: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Grant {
    #[serde(default = "main_role")]
    pub role: String,
    pub prefix: Option<String>,
    pub resources: Vec<String>,
    pub verbs: Vec<Right>,
    pub when: Option<Condition>,
    /// A list parameter that, when it is not empty, names the only types used.
    pub narrowed_by: Option<String>,
    /// Used in every namespace, whatever `-n` says.
    #[serde(default)]
    pub cluster_wide: bool,
    /// A parameter that, when it is given, names the only objects, or clusters of a gateway, used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub named_by: Option<String>,
    /// Its types have no namespaces.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cluster_scoped: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Right {
    Read,
    Delete,
    Patch,
    Create,
    ClearFinalizers,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Condition {
    pub parameter: String,
    pub is: Value,
}

fn main_role() -> String {
    MAIN.to_owned()
}

impl Manifest {
    pub fn parse(json: &str) -> Result<Self> {
        ensure!(
            json.len() <= MAX_BYTES,
            "its manifest is larger than {}",
            bytesize::ByteSize(MAX_BYTES as u64)
        );
        let manifest: Self = super::parse_json("manifest", json)?;
        check_word("name", &manifest.name)?;
        manifest.check_parameters()?;
        for role in manifest.roles.iter().filter(|role| role.name != ANY || role.required) {
            check_word("role", &role.name)?;
        }
        manifest.grants.iter().try_for_each(|grant| manifest.check_grant(grant))?;
        Ok(manifest)
    }

    pub fn deletes(&self) -> bool {
        self.grants.iter().any(Grant::deletes)
    }

    /// What `--hold-disks` or its default gives. `None` holds nothing.
    pub fn hold_disks(&self, given: &FilterRecord) -> Result<Option<Duration>> {
        let default = Duration::from_secs(self.hold_disks_seconds.unwrap_or_default().into());
        let period = given.hold_disks.as_deref().map_or(Ok(default), duration::parse)?;
        Ok(Some(period).filter(|it| !it.is_zero()))
    }

    /// The arguments of a run that gives none.
    pub fn defaults(&self) -> super::Resolved {
        let with_default = self.parameters.iter().filter(|it| !it.default.is_null());
        with_default.map(|it| (it.name.clone(), it.default.clone())).collect()
    }

    pub fn has_role(&self, name: &str) -> bool {
        self.roles.iter().any(|role| role.name == name || role.name == ANY)
    }

    fn check_parameters(&self) -> Result<()> {
        let mut names = HashSet::new();
        let mut closed = false;
        for parameter in &self.parameters {
            let Parameter { name, kind, default, .. } = parameter;
            check_word("parameter", name)?;
            ensure!(names.insert(name), "it has two parameters named `{name}`");
            ensure!(
                default.is_null() || kind.admits(default),
                "the default of `{name}` is not a {kind}"
            );
            let is_flag = *kind == ParameterKind::Bool;
            if is_flag && (parameter.positional || parameter.required || *default == true) {
                bail!("the bool `{name}` cannot be positional, required, or true by default");
            }
            if parameter.positional {
                ensure!(
                    !closed,
                    "`{name}` follows a positional parameter that is optional or a list"
                );
                closed = !parameter.required || *kind == ParameterKind::List;
            }
        }
        Ok(())
    }

    fn check_grant(&self, grant: &Grant) -> Result<()> {
        let Grant { role, prefix, .. } = grant;
        ensure!(role == MAIN || self.has_role(role), "a grant names the undeclared role `{role}`");
        Cluster { role: role.clone(), prefix: prefix.clone() }.check()?;
        let hints = grant.narrowed_by.iter().chain(&grant.named_by);
        for name in grant.when.iter().map(|when| &when.parameter).chain(hints) {
            let declared = self.parameters.iter().any(|parameter| parameter.name == *name);
            ensure!(declared, "a grant names the undeclared parameter `{name}`");
        }
        Ok(())
    }
}

impl Grant {
    pub fn deletes(&self) -> bool {
        self.verbs.iter().any(|right| matches!(right, Right::Delete | Right::ClearFinalizers))
    }
}

impl ParameterKind {
    pub fn admits(self, value: &Value) -> bool {
        match self {
            Self::String => value.is_string(),
            Self::List => value.as_array().is_some_and(|items| items.iter().all(Value::is_string)),
            Self::Bool => value.is_boolean(),
            Self::Integer => value.is_i64(),
            Self::Duration => value
                .as_f64()
                .is_some_and(|it| (0.0..=duration::LONGEST.as_secs_f64()).contains(&it)),
        }
    }
}

/// A name becomes a flag, a file name and a label value.
pub fn check_word(what: &str, name: &str) -> Result<()> {
    let plain = name.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-'));
    let bounded = name.starts_with(|c: char| c.is_ascii_lowercase()) && !name.ends_with('-');
    ensure!(
        plain && bounded && name.len() <= 63,
        "the {what} `{name}` must be at most 63 lowercase letters, digits and inner dashes, and start with a letter"
    );
    Ok(())
}

impl fmt::Display for ParameterKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Right {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
