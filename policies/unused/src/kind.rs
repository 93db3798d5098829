//! The kinds of object that can be unused.

use kubectl_cleanup_sdk::prelude::*;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    ConfigMap,
    Secret,
    Claim,
    Account,
    Role,
    ClusterRole,
    StorageClass,
    PriorityClass,
}

/// A set of kinds.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Kinds(u8);

impl Kind {
    pub const ALL: [Self; 8] = [
        Self::ConfigMap,
        Self::Secret,
        Self::Claim,
        Self::Account,
        Self::Role,
        Self::ClusterRole,
        Self::StorageClass,
        Self::PriorityClass,
    ];

    pub fn argument(self) -> &'static str {
        match self {
            Self::Claim => "pvcs",
            _ => self.address().1,
        }
    }

    pub fn api_type(self) -> Type {
        let (api_version, resource) = self.address();
        Type::new(api_version, resource)
    }

    fn address(self) -> (&'static str, &'static str) {
        match self {
            Self::ConfigMap => ("v1", "configmaps"),
            Self::Secret => ("v1", "secrets"),
            Self::Claim => ("v1", "persistentvolumeclaims"),
            Self::Account => ("v1", "serviceaccounts"),
            Self::Role => ("rbac.authorization.k8s.io/v1", "roles"),
            Self::ClusterRole => ("rbac.authorization.k8s.io/v1", "clusterroles"),
            Self::StorageClass => ("storage.k8s.io/v1", "storageclasses"),
            Self::PriorityClass => ("scheduling.k8s.io/v1", "priorityclasses"),
        }
    }

    pub fn is_namespaced(self) -> bool {
        !matches!(self, Self::ClusterRole | Self::StorageClass | Self::PriorityClass)
    }

    /// Whether programs read it through the API.
    pub fn is_read(self) -> bool {
        matches!(self, Self::ConfigMap | Self::Secret)
    }

    pub fn holds_data(self) -> bool {
        self.is_read() || self == Self::Claim
    }

    /// The verbs and resources with which a program can put an object of this kind to use: by
    /// reading it, or by creating something that names it.
    pub fn used_through(self) -> (&'static [&'static str], &'static [&'static str]) {
        const READ: &[&str] = &["get", "list", "watch"];
        const WORKLOADS: &[&str] =
            &["pods", "daemonsets.apps", "deployments.apps", "statefulsets.apps", "jobs.batch"];
        const BINDINGS: &[&str] = &[
            "rolebindings.rbac.authorization.k8s.io",
            "clusterrolebindings.rbac.authorization.k8s.io",
        ];
        match self {
            Self::ConfigMap => (READ, &["configmaps"]),
            Self::Secret => (READ, &["secrets"]),
            Self::Claim | Self::Account | Self::PriorityClass => (&["create"], WORKLOADS),
            Self::Role | Self::ClusterRole => (&["create"], BINDINGS),
            Self::StorageClass => (&["create"], &["persistentvolumeclaims"]),
        }
    }
}

impl Kinds {
    pub fn such_that(holds: impl Fn(Kind) -> bool) -> Self {
        Self(Kind::ALL.into_iter().filter(|kind| holds(*kind)).map(|kind| 1 << kind as u8).sum())
    }

    pub fn has(self, kind: Kind) -> bool {
        self.0 & (1 << kind as u8) != 0
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn or(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn only(self, holds: impl Fn(Kind) -> bool) -> Self {
        Self(self.0 & Self::such_that(holds).0)
    }

    pub fn iter(self) -> impl Iterator<Item = Kind> {
        Kind::ALL.into_iter().filter(move |kind| self.has(*kind))
    }
}
