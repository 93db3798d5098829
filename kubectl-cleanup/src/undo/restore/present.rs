//! Which of the objects to restore, and of their owners, exist now.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::Result;
use futures::TryStreamExt;
use futures::future::try_join_all;
use serde_json::Value;

use super::selection::Item;
use crate::model::Metadata;
use crate::model::source::{Cause, Source};
use crate::model::{ApiType, Cluster, Discovery, Query, ServedType, Target};

/// Where one object can be.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Place {
    cluster: Cluster,
    resource: String,
    namespace: Option<String>,
    name: String,
}

pub struct Present {
    objects: HashMap<Place, Metadata>,
    discoveries: BTreeMap<Cluster, Discovery>,
}

impl Place {
    pub fn new(cluster: &Cluster, resource: &str, namespace: Option<&str>, name: &str) -> Self {
        Self {
            cluster: cluster.clone(),
            resource: resource.to_owned(),
            namespace: namespace.map(str::to_owned),
            name: name.to_owned(),
        }
    }

    pub fn of(target: &Target) -> Self {
        Self::new(
            target.cluster(),
            &target.api_type().to_string(),
            target.namespace(),
            &target.object.name,
        )
    }

    pub fn is_of(&self, resource: &str) -> bool {
        self.resource == resource
    }
}

impl Present {
    pub async fn read(source: &dyn Source, items: &[Item]) -> Result<Self> {
        let mut present = Self { objects: HashMap::new(), discoveries: BTreeMap::new() };
        let owned = items.iter().filter(|item| item.owners().next().is_some());
        for cluster in owned.map(|item| item.target.cluster()).collect::<BTreeSet<_>>() {
            present.discoveries.insert(
                cluster.clone(),
                source.discover(cluster).await.map_err(|error| error.failure)?,
            );
        }

        let mut namespaces: BTreeMap<(&Cluster, &ApiType), BTreeSet<Option<&str>>> =
            BTreeMap::new();
        for item in items {
            let (cluster, namespace) = (item.target.cluster(), item.target.namespace());
            namespaces.entry((cluster, item.target.api_type())).or_default().insert(namespace);
            for served in item.owners().filter_map(|owner| present.type_of_owner(item, owner)) {
                namespaces
                    .entry((cluster, &served.api_type))
                    .or_default()
                    .insert(namespace.filter(|_| served.namespaced));
            }
        }
        let lists = namespaces.into_iter().map(|((cluster, api_type), namespaces)| {
            let only = namespaces.first().copied().flatten().filter(|_| namespaces.len() == 1);
            list(source, Query::new(cluster, api_type).in_namespace(only))
        });
        let objects = try_join_all(lists).await?.into_iter().flatten().collect();
        Ok(Self { objects, ..present })
    }

    pub fn get(&self, place: &Place) -> Option<&Metadata> {
        self.objects.get(place)
    }

    pub fn place_of_owner(&self, item: &Item, owner: &Value) -> Option<Place> {
        let served = self.type_of_owner(item, owner)?;
        let namespace = item.target.namespace().filter(|_| served.namespaced);
        Some(Place::new(
            item.target.cluster(),
            &served.api_type.to_string(),
            namespace,
            owner["name"].as_str()?,
        ))
    }

    fn type_of_owner(&self, item: &Item, owner: &Value) -> Option<&ServedType> {
        let group = ApiType::group_of(owner["apiVersion"].as_str()?);
        let types = &self.discoveries.get(item.target.cluster())?.types;
        types.iter().find(|served| served.api_type.group() == group && owner["kind"] == served.kind)
    }
}

/// A type may not be served until its CRD is back. Taking what cannot be listed for absent is
/// safe here alone, since the server refuses to create what exists.
async fn list(source: &dyn Source, query: Query) -> Result<Vec<(Place, Metadata)>> {
    let pages: Vec<_> = match source.list(&query).try_collect().await {
        Err(error) if matches!(error.cause, Cause::NotServed | Cause::Forbidden) => Vec::new(),
        pages => pages.map_err(|error| error.failure)?,
    };
    let objects = pages.into_iter().flat_map(|page| page.items).map(|json| {
        let metadata = Metadata::of(&json)?;
        let place = Place::new(
            &query.cluster,
            &query.api_type.to_string(),
            metadata.namespace.as_deref(),
            &metadata.name,
        );
        Ok((place, metadata))
    });
    objects.collect()
}
