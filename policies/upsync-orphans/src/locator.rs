//! Which downstream namespace stands for which namespace of kcp.

use std::collections::{BTreeSet, HashMap};

use kubectl_cleanup_sdk::from_go_json;
use kubectl_cleanup_sdk::prelude::*;

use crate::downstream;
use crate::target::SyncTarget;
use crate::wire::{Locator, NAMESPACES, Namespace};

/// The downstream namespaces of one sync target.
#[derive(Default)]
pub struct Namespaces {
    by_workspace_and_namespace: HashMap<(String, String), Vec<String>>,
    unreadable: Option<String>,
}

impl Namespaces {
    pub fn of(target: &SyncTarget, downstream: Vec<Object<Namespace>>) -> Self {
        let mut namespaces = Self::default();
        for namespace in downstream {
            let Some(locator) = &namespace.metadata.annotations.locator else { continue };
            match Locator::parse(locator) {
                Ok(locator) if locator.is_whole() => {
                    if locator.names(target) {
                        let key = (locator.cluster, locator.namespace);
                        let names = namespaces.by_workspace_and_namespace.entry(key).or_default();
                        names.push(namespace.name);
                    }
                }
                _ => _ = namespaces.unreadable.get_or_insert(namespace.name),
            }
        }
        namespaces
    }

    pub fn is_empty(&self) -> bool {
        self.by_workspace_and_namespace.is_empty()
    }

    pub fn standing_for(&self, workspace: &str, namespace: &str) -> &[String] {
        let key = (workspace.to_owned(), namespace.to_owned());
        self.by_workspace_and_namespace.get(&key).map_or(&[], Vec::as_slice)
    }

    /// A namespace whose locator does not parse, and so may stand for anything.
    pub fn unreadable(&self) -> Option<&str> {
        self.unreadable.as_deref()
    }
}

/// The logical clusters in which, by the downstream locators, there is such a sync target.
pub fn homes(run: &Run, name: &str, uid: Option<&str>) -> Result<BTreeSet<String>> {
    let namespaces = run.list::<Namespace>(NAMESPACES.on(&downstream()))?;
    Ok(namespaces
        .iter()
        .filter_map(|it| Locator::parse(it.metadata.annotations.locator.as_ref()?).ok())
        .filter(|it: &Locator| it.is_whole() && it.sync_target.name == name)
        .filter(|it| uid.is_none_or(|uid| it.sync_target.uid == uid))
        .map(|it| it.target_cluster().to_owned())
        .collect())
}

impl Locator {
    fn parse(annotation: &str) -> Result<Self> {
        from_go_json(annotation.parse()?)
    }

    /// Old locators call it `path`.
    fn target_cluster(&self) -> &str {
        let target = &self.sync_target;
        if target.cluster.is_empty() { &target.path } else { &target.cluster }
    }

    fn is_whole(&self) -> bool {
        let target = &self.sync_target;
        ![self.target_cluster(), &target.name, &target.uid, &self.cluster, &self.namespace]
            .contains(&"")
    }

    fn names(&self, target: &SyncTarget) -> bool {
        self.target_cluster() == target.cluster
            && self.sync_target.name == target.name
            && self.sync_target.uid == target.uid
    }
}
