//! Looks up the objects that owner references name.

use std::collections::HashMap;

use anyhow::{Context, Result, anyhow};

use crate::{Cluster, Discovery, Metadata, OwnerReference, Run, ServedType, Type};

crate::fields! {
    struct Owner { metadata: Metadata }
}

/// The owners in the run's namespace. Each type is listed once, and only if it is asked about.
pub struct Owners<'a> {
    run: &'a Run<'a>,
    is_granted: Box<dyn Fn(&Type) -> bool + 'a>,
    discovery: Option<Discovery>,
    by_uid: HashMap<Type, Result<HashMap<String, Metadata>, String>>,
}

impl<'a> Owners<'a> {
    /// `is_granted` says which types the policy's manifest lets it read.
    pub fn new(run: &'a Run<'a>, is_granted: impl Fn(&Type) -> bool + 'a) -> Self {
        Self { run, is_granted: Box::new(is_granted), discovery: None, by_uid: HashMap::new() }
    }

    /// `None` if the owner is gone. An error means that this is not known, and voids nothing.
    pub fn find(&mut self, owner: &OwnerReference) -> Result<Option<&Metadata>> {
        let ServedType { api_type, namespaced, .. } = self.type_of(owner)?;
        anyhow::ensure!((self.is_granted)(&api_type), "{api_type} are not read");
        let run = self.run;
        let listed = self.by_uid.entry(api_type.clone()).or_insert_with(|| {
            let query = api_type.in_namespace(run.namespace().filter(|_| namespaced)).optional();
            let all = run.open::<Owner>(query).map(|it| it.map(|it| (it.uid, it.fields.metadata)));
            all.collect::<Result<_>>().map_err(|why| why.to_string())
        });
        Ok(listed.as_ref().map_err(|why| anyhow!("{why}"))?.get(&owner.uid))
    }

    /// `owned by KIND NAME`, if a cluster-scoped object has an owner that looks after it.
    ///
    /// The garbage collector never takes such an object if its owner is namespaced. So an owner
    /// like that counts only while it exists.
    pub fn of_cluster_scoped(&mut self, metadata: &Metadata) -> Option<String> {
        let counts = |owner: &&OwnerReference| {
            let is_namespaced = self.type_of(owner).is_ok_and(|served| served.namespaced);
            !(is_namespaced && matches!(self.find(owner), Ok(None)))
        };
        metadata.owner_references.iter().find(counts).map(OwnerReference::as_reason)
    }

    fn type_of(
        &mut self,
        OwnerReference { api_version, kind, .. }: &OwnerReference,
    ) -> Result<ServedType> {
        let discovery = match &mut self.discovery {
            Some(discovery) => discovery,
            unread => unread.insert(self.run.discover(&Cluster::main())?),
        };
        let served = discovery.lookup_kind(api_version, kind)?.cloned();
        served.with_context(|| format!("the server has no {api_version} {kind}"))
    }
}
