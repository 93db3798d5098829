//! The types that a cluster serves.

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};

use crate::Type;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Discovery {
    /// Each type once, at its preferred served version, the core group first.
    pub types: Vec<ServedType>,
    /// Groups that did not answer. Their types are unknown, not absent.
    pub unavailable: Vec<UnavailableGroup>,
    /// The objects come from files, so any other type may exist too.
    pub partial: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ServedType {
    #[serde(rename = "type")]
    pub api_type: Type,
    pub kind: String,
    pub namespaced: bool,
    pub verbs: Vec<String>,
    /// The plural, the singular and the short names, in lowercase.
    pub names: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct UnavailableGroup {
    pub group: String,
    pub reason: String,
}

impl Discovery {
    /// The type that a user means by `pv`, `Deployment`, `deployments.apps` or
    /// `deployments.v1.apps`.
    pub fn find(&self, name: &str) -> Option<&ServedType> {
        let word = name.split('.').next().unwrap_or(name);
        // One type's short name may be another's plural or kind.
        let is_short =
            |it: &&ServedType| !it.names.iter().take(2).any(|it| it.eq_ignore_ascii_case(word));
        self.types.iter().filter(|served| served.is_called(name)).min_by_key(is_short)
    }

    /// The type of an object reference, at whatever version. `None` means that the cluster is known
    /// to lack the type, and so to hold no such object; if that cannot be told, it is an error.
    pub fn lookup_kind(&self, api_version: &str, kind: &str) -> Result<Option<&ServedType>> {
        let group = group_of(api_version);
        let served = self.types.iter().find(|it| it.kind == kind && it.api_type.group() == group);
        if served.is_none() {
            if let Some(down) = self.unavailable.iter().find(|down| down.group == group) {
                let why = &down.reason;
                bail!("cannot look for {kind} objects, as {api_version} does not answer: {why}");
            }
            ensure!(!self.partial, "cannot look for {kind} objects, as the files hold none");
        }
        Ok(served)
    }
}

fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

impl UnavailableGroup {
    /// See [`Type::is_custom`].
    pub fn is_custom(&self) -> bool {
        crate::query::is_custom(&self.group)
    }
}

impl ServedType {
    pub fn supports(&self, verb: &str) -> bool {
        self.verbs.iter().any(|supported| supported == verb)
    }

    /// Whether kubectl would accept this name for the type.
    pub fn is_called(&self, name: &str) -> bool {
        let name = name.to_ascii_lowercase();
        let (short, qualifier) = name.split_once('.').unwrap_or((&name, ""));
        let qualifies = qualifier.is_empty()
            || qualifier == self.api_type.group()
            || qualifier.split_once('.').is_some_and(|(version, group)| {
                self.api_type.api_version == format!("{group}/{version}")
            });
        qualifies && self.names.iter().any(|known| known == short)
    }
}
