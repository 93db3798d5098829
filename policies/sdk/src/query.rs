//! What to read, and where.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Kubernetes' own groups under `k8s.io`. Others there, such as the Gateway API's, are CRDs.
const BUILT_IN: [&str; 17] = [
    "admissionregistration",
    "apiextensions",
    "apiregistration",
    "authentication",
    "authorization",
    "certificates",
    "coordination",
    "discovery",
    "events",
    "flowcontrol.apiserver",
    "internal.apiserver",
    "networking",
    "node",
    "rbac.authorization",
    "resource",
    "scheduling",
    "storage",
];

pub(crate) fn is_custom(group: &str) -> bool {
    let is_built_in = |stem: &str| BUILT_IN.contains(&stem) || stem.ends_with("metrics");
    group.contains('.') && !group.strip_suffix(".k8s.io").is_some_and(is_built_in)
}

/// An API type at one version, such as `Type::new("apps/v1", "deployments")`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Type {
    pub api_version: Cow<'static, str>,
    /// The lowercase plural, as in URLs.
    pub resource: Cow<'static, str>,
}

impl Type {
    pub const fn new(api_version: &'static str, resource: &'static str) -> Self {
        Self { api_version: Cow::Borrowed(api_version), resource: Cow::Borrowed(resource) }
    }

    /// The API group; empty for the core group.
    pub fn group(&self) -> &str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }

    /// Whether something other than Kubernetes itself has brought this type, as with a CRD.
    pub fn is_custom(&self) -> bool {
        is_custom(self.group())
    }

    /// See [`Query::on`].
    pub fn on(self, cluster: &Cluster) -> Query {
        Query::from(self).on(cluster)
    }

    /// See [`Query::in_namespace`].
    pub fn in_namespace<'a>(self, namespace: impl Into<Option<&'a str>>) -> Query {
        Query::from(self).in_namespace(namespace)
    }

    /// See [`Query::labelled`].
    pub fn labelled(self, key: &str, value: &str) -> Query {
        Query::from(self).labelled(key, value)
    }
}

/// The name that grants and kubectl use: `pods`, `deployments.apps`.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.group() {
            "" => f.write_str(&self.resource),
            group => write!(f, "{}.{group}", self.resource),
        }
    }
}

/// A cluster: a role, and perhaps a path prefix on that role's server.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Cluster {
    role: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    prefix: Option<String>,
}

impl Cluster {
    /// The cluster of kubectl's context.
    pub fn main() -> Self {
        Self::role("main")
    }

    /// The cluster that the user binds with `--bind ROLE=CONTEXT`.
    pub fn role(role: &str) -> Self {
        Self { role: role.to_owned(), prefix: None }
    }

    /// The API served under a path on this cluster, which a [`Grant::under`](crate::Grant::under)
    /// must cover.
    pub fn under(self, prefix: impl Into<String>) -> Self {
        Self { prefix: Some(prefix.into()), ..self }
    }
}

/// The objects of one type. A bare [`Type`] means all of them, on the main cluster.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Query {
    pub(crate) cluster: Cluster,
    #[serde(rename = "type")]
    pub(crate) api_type: Type,
    pub(crate) namespace: Option<String>,
    pub(crate) name: Option<String>,
    pub(crate) labels: BTreeMap<String, String>,
    pub(crate) fields: Option<Value>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) optional: bool,
}

impl From<Type> for Query {
    fn from(api_type: Type) -> Self {
        Self {
            cluster: Cluster::main(),
            api_type,
            namespace: None,
            name: None,
            labels: BTreeMap::new(),
            fields: None,
            optional: false,
        }
    }
}

impl Query {
    /// Read from this cluster instead of the main one.
    pub fn on(self, cluster: &Cluster) -> Self {
        Self { cluster: cluster.clone(), ..self }
    }

    /// Only this namespace; `None` is all of them, and what a cluster-scoped type needs.
    pub fn in_namespace<'a>(self, namespace: impl Into<Option<&'a str>>) -> Self {
        Self { namespace: namespace.into().map(str::to_owned), ..self }
    }

    /// Only objects that have this label with this value.
    pub fn labelled(mut self, key: &str, value: &str) -> Self {
        self.labels.insert(key.to_owned(), value.to_owned());
        self
    }

    /// The same query of another type, or of another version.
    pub fn of(self, api_type: &Type) -> Self {
        Self { api_type: api_type.clone(), ..self }
    }

    /// Lets the evaluation stand if the user may not list the type, or if it is not served or not
    /// in the files. The read still gives an error, and the policy must do without the list.
    pub fn optional(self) -> Self {
        Self { optional: true, ..self }
    }

    /// Fetches this tree of field names, such as `{"spec": {"replicas": true}}`, instead of the
    /// fields of the type that the objects are read as. For fields that are known only at run time.
    pub fn fields(self, tree: Value) -> Self {
        Self { fields: Some(tree), ..self }
    }
}
