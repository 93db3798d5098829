//! What an object's labels and annotations say of who looks after it.

use std::fmt;

use crate::{Metadata, OwnerReference};

/// A deployment tool that would put a deleted object back, and the mark that shows it.
/// It displays as `Helm manages it (helm.sh/hook)`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Manager {
    pub tool: &'static str,
    pub mark: &'static str,
}

impl Manager {
    pub const ALL: [Self; 7] = [
        Self { tool: "Argo CD", mark: "argocd.argoproj.io/instance" },
        Self { tool: "Argo CD", mark: "argocd.argoproj.io/tracking-id" },
        Self { tool: "Flux", mark: "helm.toolkit.fluxcd.io/name" },
        Self { tool: "Flux", mark: "kustomize.toolkit.fluxcd.io/name" },
        Self { tool: "Helm", mark: "app.kubernetes.io/managed-by=Helm" },
        Self { tool: "Helm", mark: "helm.sh/hook" },
        Self { tool: "Helm", mark: "meta.helm.sh/release-name" },
    ];
}

impl fmt::Display for Manager {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} manages it ({})", self.tool, self.mark)
    }
}

const SYSTEM_PREFIXES: [&str; 6] = ["system:", "kubeadm:", "eks:", "gce:", "gke:", "aks:"];
const SYSTEM_MARKS: [&str; 6] = [
    "addonmanager.kubernetes.io/mode",
    "eks.amazonaws.com/component",
    "kube-aggregator.kubernetes.io/automanaged",
    "kubernetes.io/bootstrapping",
    "kubernetes.io/cluster-service",
    "rbac.authorization.kubernetes.io/autoupdate",
];

impl OwnerReference {
    /// Whether the owner is one of Kubernetes' own makers of Pods, and so stands for what it owns.
    pub fn is_a_workload(&self) -> bool {
        matches!(&*self.api_version, "apps/v1" | "batch/v1") || self.kind == "ReplicationController"
    }
    /// `owned by KIND NAME`.
    pub fn as_reason(&self) -> String {
        format!("owned by {} {}", self.kind, self.name)
    }
}

impl Metadata {
    /// The reason to keep an object that has an owner.
    pub fn why_owned(&self) -> Option<String> {
        self.owner_references.first().map(OwnerReference::as_reason)
    }

    /// The reason to keep an object that a deployment tool manages, for a policy whose parameter
    /// `--include-managed` has this value.
    pub fn why_managed(&self, include_managed: bool) -> Option<String> {
        let manager = self.managed_by().filter(|_| !include_managed)?;
        Some(format!("{manager}; --include-managed lifts this"))
    }

    /// Whether a label or an annotation matches `key`, `key=value` or `prefix*`.
    pub fn has(&self, mark: &str) -> bool {
        [&self.labels, &self.annotations].into_iter().filter(|map| !map.is_empty()).any(
            |map| match (mark.split_once('='), mark.strip_suffix('*')) {
                (Some((key, wanted)), _) => map.get(key).is_some_and(|value| value == wanted),
                (None, Some(prefix)) => map.keys().any(|key| key.starts_with(prefix)),
                (None, None) => map.contains_key(mark),
            },
        )
    }

    /// Helm, Argo CD or Flux, if one of them has marked the object.
    pub fn managed_by(&self) -> Option<Manager> {
        Manager::ALL.into_iter().find(|manager| self.has(manager.mark))
    }

    /// The mark or the beginning of the name which shows that the object came with the cluster.
    pub fn system_sign(&self, name: &str) -> Option<&'static str> {
        let prefix = SYSTEM_PREFIXES.into_iter().find(|prefix| name.starts_with(prefix));
        prefix.or_else(|| SYSTEM_MARKS.into_iter().find(|mark| self.has(mark)))
    }
}
