//! `oci://REGISTRY/REPOSITORY:TAG`, or `@sha256:HEX` in place of the tag or after it.

use std::fmt;

use oci_client::Reference;

use crate::support::failure::{Failure, Usage};

const SCHEME: &str = "oci://";

#[derive(Clone)]
pub struct Address(pub(super) Reference);

pub fn is_address(text: &str) -> bool {
    text.starts_with(SCHEME)
}

impl Address {
    pub fn parse(text: &str) -> Result<Self, Usage> {
        let wrong = |why: &dyn fmt::Display| {
            Failure::new(format!("`{text}` is not an address in a registry: {why}"))
                .hint("write `oci://REGISTRY/REPOSITORY:TAG` or `oci://REGISTRY/REPOSITORY@sha256:HEX`")
                .usage()
        };
        let rest = text.strip_prefix(SCHEME).ok_or_else(|| wrong(&"it lacks `oci://`"))?;
        // Docker would take any other name for one on Docker Hub, which a stranger may own.
        let is_host = |host: &str| host.contains(['.', ':']) || host == "localhost";
        if !rest.split_once('/').is_some_and(|(host, _)| is_host(host)) {
            return Err(wrong(&"it needs both a registry's host and a repository"));
        }
        let reference: Reference = rest.parse().map_err(|error| wrong(&error))?;
        if reference.digest().is_some_and(|digest| !digest.starts_with("sha256:")) {
            return Err(wrong(&"its digest is not a SHA-256"));
        }
        let digest = reference.digest().map(str::to_ascii_lowercase);
        Ok(Self(digest.map_or(reference.clone(), |digest| reference.clone_with_digest(digest))))
    }

    /// `sha256:HEX`
    pub fn digest(&self) -> Option<&str> {
        self.0.digest()
    }

    /// Without its tag and its digest.
    pub fn repository(&self) -> String {
        format!("{SCHEME}{}/{}", self.0.registry(), self.0.repository())
    }

    pub(super) fn pinned_to(&self, manifest: &[u8]) -> Self {
        Self(self.0.clone_with_digest(super::digest(manifest)))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{SCHEME}{}", self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_names_its_registry() {
        let hex = "ab".repeat(32);
        for (text, expected) in [
            ("oci://r.example/a/b:v1", "oci://r.example/a/b:v1"),
            ("oci://localhost/a", "oci://localhost/a:latest"),
            (&*format!("oci://r:1/a:v1@sha256:{hex}"), &*format!("oci://r:1/a@sha256:{hex}")),
        ] {
            assert_eq!(Address::parse(text).unwrap().to_string(), expected);
        }
        for text in [
            "r.example/a",
            "oci://",
            "oci://team/a",
            "oci://r.example",
            "oci://r.example/../a",
            "oci://r.example/a?b",
            "oci://r.example/a@sha256:ab",
            &format!("oci://r.example/a@sha512:{hex}{hex}"),
        ] {
            assert!(Address::parse(text).is_err(), "{text}");
        }
    }
}
