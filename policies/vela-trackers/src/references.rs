//! Finds the objects that a tracker lists.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;

use kubectl_cleanup_sdk::prelude::*;

use crate::wire::{Reference, Tracked};

/// An object that a reference leads to.
pub struct Found {
    pub listed: Reference,
    pub object: Object<Tracked>,
}

impl fmt::Display for Found {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.listed.kind, self.object)
    }
}

pub struct Finder<'a> {
    pub run: &'a Run<'a>,
    /// The only types that may be read, as the user names them; any type if there is none.
    pub types: &'a [String],
}

impl Finder<'_> {
    /// The objects that still exist, each once, whichever API version a reference gives.
    pub fn find<'a>(
        &self,
        cluster: &Cluster,
        references: impl IntoIterator<Item = &'a Reference>,
    ) -> Result<Vec<Found>> {
        let mut references = references.into_iter().peekable();
        if references.peek().is_none() {
            return Ok(Vec::new());
        }

        // One list for each type and namespace, rather than one for each object.
        let discovery = self.run.discover(cluster)?;
        let mut wanted = BTreeMap::<_, HashMap<_, _>>::new();
        for reference in references {
            let Reference { api_version, kind, namespace, name, .. } = reference;
            if let Some(served) = discovery.lookup_kind(api_version, kind)? {
                ensure!(
                    self.types.is_empty() || self.types.iter().any(|it| served.is_called(it)),
                    "a tracker lists {}, which --resource leaves out",
                    served.api_type
                );
                let namespace =
                    Some(namespace.as_str()).filter(|it| served.namespaced && !it.is_empty());
                wanted.entry((&served.api_type, namespace)).or_default().insert(name, reference);
            }
        }
        let lists = Vec::from_iter(wanted.into_iter().map(|((of, namespace), by_name)| {
            (self.run.open::<Tracked>(of.clone().on(cluster).in_namespace(namespace)), by_name)
        }));

        let (mut found, mut seen) = (Vec::new(), HashSet::new());
        for (list, by_name) in lists {
            for object in list {
                let object = object?;
                if let Some(&listed) = by_name.get(&object.name)
                    && seen.insert(object.uid.clone())
                {
                    found.push(Found { listed: listed.clone(), object });
                }
            }
        }
        Ok(found)
    }
}
