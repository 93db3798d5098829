//! The objects that may turn out to be unused.

use kubectl_cleanup_sdk::prelude::*;
use kubectl_cleanup_sdk::{WholeJson, serde_json};

use crate::kind::{Kind, Kinds};
use crate::wire::Body;

pub struct Candidate {
    pub kind: Kind,
    /// Its text has made way for `body`.
    pub object: Object<WholeJson>,
    pub body: Body,
}

/// Reads whole objects, because the candidates are evidence too and one list then serves twice.
pub fn list(run: &Run, kinds: Kinds) -> impl Iterator<Item = Result<Candidate>> {
    let listings: Vec<_> = kinds
        .iter()
        .map(|kind| (kind, run.open(kind.api_type().in_namespace(run.namespace()))))
        .collect();
    listings
        .into_iter()
        .flat_map(|(kind, listing)| listing.map(move |object| Candidate::new(kind, object?)))
}

impl Candidate {
    fn new(kind: Kind, mut object: Object<WholeJson>) -> Result<Self> {
        let body = serde_json::from_str(&std::mem::take(&mut object.fields.0))
            .with_context(|| format!("cannot understand {} {object}", kind.api_type()))?;
        Ok(Self { kind, object, body })
    }

    pub fn name(&self) -> &str {
        &self.object.name
    }

    pub fn metadata(&self) -> &Metadata {
        &self.body.metadata.common
    }

    pub fn uid(&self) -> &str {
        &self.object.uid
    }

    /// Empty for a cluster-scoped object.
    pub fn namespace(&self) -> &str {
        self.object.namespace.as_deref().unwrap_or_default()
    }
}
