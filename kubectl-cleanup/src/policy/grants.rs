//! Holds a policy to what its manifest declares.

use std::fmt;

use anyhow::{Result, ensure};
use serde_json::Value;

use super::manifest::{ANY, Condition, Grant, Right};
use super::{Manifest, Resolved};
use crate::model::{ApiType, Cluster, MAIN};

/// The grants that apply to a run with certain arguments.
pub struct Grants(Vec<Grant>);

impl Grants {
    pub fn new(declared: &[Grant], arguments: &Resolved) -> Self {
        let applies = |grant: &&Grant| grant.when.as_ref().is_none_or(|when| when.holds(arguments));
        Self(declared.iter().filter(applies).cloned().collect())
    }

    pub fn iter(&self) -> impl Iterator<Item = &Grant> {
        self.0.iter()
    }

    pub fn check(&self, right: Right, cluster: &Cluster, of: &ApiType) -> Result<()> {
        let names_type =
            |grant: &Grant| grant.resources.iter().any(|name| name == ANY || of.is(name));
        let granted = self.iter().any(|grant| grant.gives(right, cluster) && names_type(grant));
        ensure!(granted, "its manifest has no grant to {right} {of}{}", cluster.mention());
        Ok(())
    }

    pub fn check_discovery(&self, cluster: &Cluster) -> Result<()> {
        let granted = self.iter().any(|grant| grant.gives(Right::Read, cluster));
        ensure!(granted, "its manifest has no grant to read anything on {cluster}");
        Ok(())
    }
}

impl Grant {
    pub fn is_for(&self, role: &str) -> bool {
        self.role == role || (self.role == ANY && role != MAIN)
    }

    /// Whether an earlier version already allowed all that this grant of `manifest` does, to every
    /// command line. A changed default can switch a grant on where nobody asks for it.
    pub fn is_within(&self, manifest: &Manifest, earlier: &Manifest) -> bool {
        let is_newly_default = self.when.as_ref().is_some_and(|when| {
            when.holds(&manifest.defaults()) && !when.holds(&earlier.defaults())
        });
        let allowed = |right: &Right, resource: &String| {
            earlier.grants.iter().any(|old| {
                old.is_for(&self.role)
                    && old.prefix == self.prefix
                    && (old.when.is_none() || (old.when == self.when && !is_newly_default))
                    && old.verbs.contains(right)
                    && old.resources.iter().any(|name| name == ANY || name == resource)
            })
        };
        self.verbs
            .iter()
            .all(|right| self.resources.iter().all(|resource| allowed(right, resource)))
    }

    fn gives(&self, right: Right, cluster: &Cluster) -> bool {
        let segments = |prefix: &Option<String>| -> Vec<String> {
            prefix.iter().flat_map(|path| path.split('/')).map(str::to_owned).collect()
        };
        self.verbs.contains(&right) && self.is_for(&cluster.role) && {
            let (pattern, path) = (segments(&self.prefix), segments(&cluster.prefix));
            pattern.len() == path.len()
                && pattern.iter().zip(&path).all(|(it, to)| it == ANY || it == to)
        }
    }
}

impl Condition {
    fn holds(&self, arguments: &Resolved) -> bool {
        match arguments.get(&self.parameter) {
            Some(Value::Array(items)) => items.contains(&self.is),
            Some(value) => *value == self.is,
            None => self.is == false,
        }
    }
}

/// `read, delete persistentvolumeclaims, when claims is true`.
impl fmt::Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verbs: Vec<_> = self.verbs.iter().map(Right::to_string).collect();
        let resources: Vec<_> =
            self.resources.iter().map(|it| if it == ANY { "every type" } else { it }).collect();
        write!(f, "{}: {}", verbs.join(", "), resources.join(", "))?;
        match self.role.as_str() {
            MAIN => {}
            ANY => write!(f, " on any bound cluster")?,
            role => write!(f, " on {role}")?,
        }
        if let Some(prefix) = &self.prefix {
            write!(f, " under {prefix}")?;
        }
        if self.cluster_wide {
            write!(f, " in every namespace")?;
        }
        if let Some(Condition { parameter, is }) = &self.when {
            write!(f, " (when {parameter} is {is})")?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_grant_covers_its_own_cluster_type_and_right_alone() {
        let declared: Vec<Grant> = serde_json::from_value(json!([
            {"resources": ["pods"], "verbs": ["read"]},
            {"resources": ["pods"], "verbs": ["delete"], "when": {"parameter": "all", "is": true}},
            {"resources": ["*"], "verbs": ["patch"], "prefix": "/clusters/*"},
            {"resources": ["jobs.batch"], "verbs": ["read"], "role": "*"},
        ]))
        .unwrap();
        let grants = Grants::new(&declared, &Resolved::new());
        let cases = [
            (Right::Read, "main", None, "v1", "pods", true),
            (Right::Read, "main", None, "metrics.k8s.io/v1", "pods", false),
            (Right::Read, "main", Some("/clusters/a"), "v1", "pods", false),
            (Right::Read, "other", None, "v1", "pods", false),
            (Right::Delete, "main", None, "v1", "pods", false),
            (Right::Patch, "main", Some("/clusters/a"), "v1", "pods", true),
            (Right::Patch, "main", Some("/clusters/a/b"), "v1", "pods", false),
            (Right::Patch, "main", None, "v1", "pods", false),
            (Right::Read, "other", None, "batch/v1", "jobs", true),
            (Right::Read, "main", None, "batch/v1", "jobs", false),
        ];
        for (right, role, prefix, api_version, resource, expected) in cases {
            let cluster = Cluster { role: role.into(), prefix: prefix.map(String::from) };
            let checked = grants.check(right, &cluster, &ApiType::new(api_version, resource));
            assert_eq!(checked.is_ok(), expected, "{right} {resource} on {cluster}");
        }
    }
}
