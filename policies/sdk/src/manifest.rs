//! What a policy says about itself.

use std::fmt::Display;
use std::time::Duration;

use serde::Serialize;
use serde_json::{Value, json};

use crate::Parameter;

#[derive(Debug, Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Manifest {
    name: &'static str,
    version: &'static str,
    summary: &'static str,
    help: &'static str,
    parameters: Vec<Parameter>,
    roles: Vec<Value>,
    namespace: NamespaceUse,
    pub(crate) older_than_seconds: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hold_disks_seconds: Option<u64>,
    scan: Option<Value>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    diagnoses: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    drastic: bool,
    grants: Vec<Grant>,
}

/// What `-n` and `-A` mean to a policy.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum NamespaceUse {
    /// They are a usage error.
    #[default]
    None,
    /// They limit the targets, and the host enforces it. The default is the context's namespace.
    Targets,
    /// An input: exactly one namespace, by default the context's.
    One,
    /// An input: one namespace or, by default, all.
    OneOrAll,
}

impl Manifest {
    pub fn new(name: &'static str, version: &'static str, summary: &'static str) -> Self {
        Self { name, version, summary, ..Self::default() }
    }

    /// The longer text of `--help`.
    pub fn help(self, help: &'static str) -> Self {
        Self { help, ..self }
    }

    /// A cluster that the user must give with `--bind NAME=CONTEXT`.
    pub fn role(mut self, name: &str, help: &str) -> Self {
        self.roles.push(json!({"name": name, "help": help, "required": true}));
        self
    }

    /// A cluster that the user may bind. The name `*` stands for any role but `main`.
    pub fn optional_role(mut self, name: &str, help: &str) -> Self {
        self.roles.push(json!({"name": name, "help": help, "required": false}));
        self
    }

    pub fn namespace(self, namespace: NamespaceUse) -> Self {
        Self { namespace, ..self }
    }

    /// The default of `--older-than`.
    pub fn older_than(self, age: Duration) -> Self {
        Self { older_than_seconds: Some(age.as_secs()), ..self }
    }

    /// The default of `--hold-disks`, for a policy that may be wrong about a claim.
    pub fn hold_disks(self, period: Duration) -> Self {
        Self { hold_disks_seconds: Some(period.as_secs()), ..self }
    }

    /// Has `kubectl cleanup scan` run this policy, with these words after its name.
    pub fn scan(self, arguments: &[&str]) -> Self {
        self.with_scan("arguments", arguments)
    }

    /// Has `scan` say what the policy can look for, but does not with the words that it is given.
    pub fn scan_omits(self, what: &str) -> Self {
        self.with_scan("omits", what)
    }

    fn with_scan(mut self, field: &str, value: impl Into<Value>) -> Self {
        self.scan.get_or_insert_default()[field] = value.into();
        self
    }

    /// What the policy [keeps](crate::Run::keep) is its result: it is shown without `--show-kept`,
    /// and `scan` counts it as found.
    pub fn diagnoses(self) -> Self {
        Self { diagnoses: true, ..self }
    }

    /// It deletes what is in use. So it needs `-n` or `-A`, and for `-A` the context's name.
    pub fn drastic(self) -> Self {
        Self { drastic: true, ..self }
    }

    pub fn grant(mut self, grant: Grant) -> Self {
        self.grants.push(grant);
        self
    }

    pub(crate) fn with_parameters(self, parameters: Vec<Parameter>) -> Self {
        Self { parameters, ..self }
    }
}

/// Something that a policy may read or propose. The host refuses all that no grant covers.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Grant {
    role: &'static str,
    prefix: Option<&'static str>,
    resources: Vec<String>,
    verbs: Vec<&'static str>,
    when: Option<Value>,
    narrowed_by: Option<&'static str>,
    cluster_wide: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    named_by: Option<&'static str>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    cluster_scoped: bool,
}

impl Grant {
    /// A grant on these types of the main cluster: [`Type`](crate::Type)s, or names such as
    /// `deployments.apps`.
    pub fn on(types: impl IntoIterator<Item = impl Display>) -> Self {
        Self {
            role: "main",
            prefix: None,
            resources: types.into_iter().map(|name| name.to_string()).collect(),
            verbs: Vec::new(),
            when: None,
            narrowed_by: None,
            cluster_wide: false,
            named_by: None,
            cluster_scoped: false,
        }
    }

    /// A grant on every type.
    pub fn on_all() -> Self {
        Self::on(["*"])
    }

    /// On this role's cluster instead of the main one; `*` is any role but `main`.
    pub fn role(self, role: &'static str) -> Self {
        Self { role, ..self }
    }

    /// Only under this path prefix, in which `*` stands for one segment.
    pub fn under(self, pattern: &'static str) -> Self {
        Self { prefix: Some(pattern), ..self }
    }

    /// Only when the parameter has this value or, for a list, holds it.
    pub fn when(self, parameter: &str, value: impl Into<Value>) -> Self {
        Self { when: Some(json!({"parameter": parameter, "is": value.into()})), ..self }
    }

    /// Tells `policy rbac` that, when this list parameter names types, only those are used.
    pub fn narrowed_by(self, parameter: &'static str) -> Self {
        Self { narrowed_by: Some(parameter), ..self }
    }

    /// Tells `policy rbac` that this is used in every namespace, whatever `-n` says.
    pub fn cluster_wide(self) -> Self {
        Self { cluster_wide: true, ..self }
    }

    /// Tells `policy rbac` that, when this parameter is given, it names the only objects used or,
    /// [`under`](Self::under) a gateway, the only clusters.
    pub fn named_by(self, parameter: &'static str) -> Self {
        Self { named_by: Some(parameter), ..self }
    }

    /// Tells `policy rbac` that objects of these types are in no namespace.
    pub fn cluster_scoped(self) -> Self {
        Self { cluster_scoped: true, ..self }
    }

    /// Listing, discovery and awaiting.
    pub fn read(self) -> Self {
        self.verb("read")
    }

    pub fn delete(self) -> Self {
        self.verb("delete")
    }

    pub fn patch(self) -> Self {
        self.verb("patch")
    }

    pub fn create(self) -> Self {
        self.verb("create")
    }

    pub fn clear_finalizers(self) -> Self {
        self.verb("clear-finalizers")
    }

    fn verb(mut self, verb: &'static str) -> Self {
        self.verbs.push(verb);
        self
    }
}
