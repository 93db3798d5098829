//! Clusters, types and names: the text that ends up in URLs.

use std::fmt;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

/// The role of kubectl's own context.
pub const MAIN: &str = "main";

const MAX_NAME_BYTES: usize = 1024;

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

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cluster {
    pub role: String,
    /// A path on the role's server under which another API is served.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prefix: Option<String>,
}

impl Cluster {
    pub fn role(role: &str) -> Self {
        Self { role: role.to_owned(), prefix: None }
    }

    pub fn is_main(&self) -> bool {
        self.role == MAIN && self.prefix.is_none()
    }

    pub fn check(&self) -> Result<()> {
        let Some(prefix) = &self.prefix else { return Ok(()) };
        let plain = |segment: &str| is_word(segment, ":._*-") && !matches!(segment, "." | "..");
        let valid = prefix.strip_prefix('/').is_some_and(|path| path.split('/').all(plain));
        ensure!(valid && prefix.len() <= MAX_NAME_BYTES, "`{prefix}` is not a valid path prefix");
        Ok(())
    }

    /// Words to follow an object's or a type's name; none for the main cluster.
    pub fn mention(&self) -> String {
        if self.is_main() { String::new() } else { format!(" on {self}") }
    }
}

impl Default for Cluster {
    fn default() -> Self {
        Self::role(MAIN)
    }
}

impl fmt::Display for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.role, self.prefix.as_deref().unwrap_or_default())
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ApiType {
    pub api_version: String,
    pub resource: String,
}

impl ApiType {
    pub const NAMESPACES: &str = "namespaces";
    pub const SECRETS: &str = "secrets";
    pub const CLAIMS: &str = "persistentvolumeclaims";
    pub const VOLUMES: &str = "persistentvolumes";
    pub const DEFINITIONS: &str = "customresourcedefinitions.apiextensions.k8s.io";

    pub fn new(api_version: &str, resource: &str) -> Self {
        Self { api_version: api_version.to_owned(), resource: resource.to_owned() }
    }

    /// Takes `deployments.apps`, for where the version does not matter.
    pub fn named(name: &str) -> Self {
        match name.split_once('.') {
            Some((resource, group)) => Self::new(&format!("{group}/v1"), resource),
            None => Self::new("v1", name),
        }
    }

    pub fn group(&self) -> &str {
        Self::group_of(&self.api_version)
    }

    pub fn group_of(api_version: &str) -> &str {
        api_version.split_once('/').map_or("", |(group, _)| group)
    }

    /// Whether this is the type called `pods` or `deployments.apps`, at any version.
    pub fn is(&self, name: &str) -> bool {
        let rest = name.strip_prefix(&self.resource);
        let group = rest.and_then(|it| if it.is_empty() { Some(it) } else { it.strip_prefix('.') });
        group.is_some_and(|it| it == self.group())
    }

    /// Whether something other than Kubernetes itself has brought this type.
    pub fn is_extension(&self) -> bool {
        let group = self.group();
        let is_built_in = group.strip_suffix(".k8s.io").is_some_and(|it| BUILT_IN.contains(&it));
        group.contains('.') && !is_built_in
    }

    /// Whether deleting an object of this type deletes everything that it holds.
    pub fn is_container(&self) -> bool {
        self.is(Self::NAMESPACES) || self.is(Self::DEFINITIONS)
    }

    pub fn check(&self) -> Result<()> {
        let lowercase = |text: &str| is_word(text, "-") && text == text.to_ascii_lowercase();
        let version_is_valid = match self.api_version.split_once('/') {
            Some((group, version)) => group.split('.').all(lowercase) && lowercase(version),
            None => lowercase(&self.api_version),
        };
        ensure!(version_is_valid, "`{}` is not a valid API version", self.api_version);
        ensure!(lowercase(&self.resource), "`{}` is not a valid resource", self.resource);
        Ok(())
    }
}

impl fmt::Display for ApiType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.group() {
            "" => f.write_str(&self.resource),
            group => write!(f, "{}.{group}", self.resource),
        }
    }
}

/// Refuses the names that no Kubernetes object can have, and that a URL would read as a path.
pub fn check_name(name: &str) -> Result<()> {
    let valid = !matches!(name, "" | "." | "..") && !name.contains(['/', '%']);
    ensure!(valid && name.len() <= MAX_NAME_BYTES, "`{name}` is not a valid name");
    Ok(())
}

/// Letters, digits and the given punctuation, and at least one of them.
pub(super) fn is_word(text: &str, punctuation: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prefix_cannot_leave_its_path() {
        let valid = |prefix: &str| {
            Cluster { role: MAIN.into(), prefix: Some(prefix.into()) }.check().is_ok()
        };
        assert!(valid("/clusters/root:org") && valid("/clusters/*"));
        for prefix in ["", "/", "a", "/a/", "/a//b", "/a/..", "/./a", "/a?b", "/a#", "/%2e%2e"] {
            assert!(!valid(prefix), "{prefix}");
        }
    }

    #[test]
    fn a_type_cannot_name_a_subresource_or_hide_a_secret() {
        assert!(ApiType::new("core.oam.dev/v1beta1", "applications").check().is_ok());
        let invalid =
            [("v1", "pods/exec"), ("v1", "Secrets"), ("../v1", "secrets"), ("/v1", "secrets")];
        for (api_version, resource) in invalid {
            assert!(
                ApiType::new(api_version, resource).check().is_err(),
                "{api_version} {resource}"
            );
        }
    }
}
