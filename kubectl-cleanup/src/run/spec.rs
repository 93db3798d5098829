//! What decides a run's plan. A saved plan records all of it.

use std::sync::Arc;

use crate::policy::catalog::{Entry, Home};
use crate::policy::manifest::NamespaceUse;
use crate::policy::{Arguments, Manifest, Policy};
use crate::record::{FilterRecord, PolicyRecord};

pub struct Spec {
    pub entry: Entry,
    pub policy: Arc<dyn Policy>,
    pub arguments: Arguments,
    pub scope: Scope,
    pub filters: FilterRecord,
}

/// The namespaces that the user asked for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Scope {
    Default,
    Named(String),
    All,
}

impl Spec {
    pub(super) fn policy_record(&self) -> PolicyRecord {
        let Manifest { name, version, .. } = &self.entry.manifest;
        let path = match &self.entry.home {
            Home::File { path, .. } => Some(path.display().to_string()),
            _ => None,
        };
        let digest = format!("sha256:{}", self.entry.digest());
        PolicyRecord { name: name.clone(), version: version.clone(), digest, path }
    }
}

impl Scope {
    /// What it means to a policy, given the context's namespace. `None` is all namespaces.
    pub fn namespace(&self, manifest: &Manifest, of_context: Option<&str>) -> Option<String> {
        let namespace = match (self, manifest.namespace) {
            (Self::Named(name), _) => Some(name.as_str()),
            (Self::Default, NamespaceUse::Targets) => of_context,
            (_, NamespaceUse::One) => of_context.or(Some("default")),
            _ => None,
        };
        namespace.map(str::to_owned)
    }
}
