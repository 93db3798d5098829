//! Which of the objects to restore, and of those that they lean on, exist now.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use anyhow::Result;
use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;
use serde_json::Value;

use super::selection::{Change, Item};
use crate::model::source::{Cause, Source};
use crate::model::{ApiType, Cluster, Discovery, Fields, Query, ServedType, Target, metadata_of};
use crate::record::ObjectRecord;
use crate::undo::stored::outline;

pub const ACCOUNTS: &str = "serviceaccounts";

type Listed = (Query, Option<Vec<(Location, Existing)>>);

/// Where one object can be.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Location {
    cluster: Cluster,
    resource: String,
    namespace: Option<String>,
    pub name: String,
}

/// An object as it is now.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Existing {
    name: String,
    namespace: Option<String>,
    pub uid: String,
    pub resource_version: String,
    deletion_timestamp: Option<String>,
    pub finalizers: Vec<String>,
    pub owner_references: Vec<Value>,
    annotations: Marks,
    /// Only for volumes and service accounts, and for what was patched or has been replaced.
    #[serde(skip)]
    pub whole: Value,
}

#[derive(Default, Deserialize)]
struct Marks {
    #[serde(rename = "kubectl-cleanup/first-created")]
    first_created: Option<String>,
}

#[derive(Default)]
pub struct Present {
    objects: HashMap<Location, Existing>,
    /// The lists that were refused, by type and namespace.
    forbidden: BTreeSet<(Cluster, String, Option<String>)>,
    discoveries: BTreeMap<Cluster, Discovery>,
}

impl Location {
    pub fn new(cluster: &Cluster, resource: &str, namespace: Option<&str>, name: &str) -> Self {
        let (resource, namespace) = (resource.to_owned(), namespace.map(str::to_owned));
        Self { cluster: cluster.clone(), resource, namespace, name: name.to_owned() }
    }

    pub fn of(target: &Target) -> Self {
        Self::beside(target, &target.api_type().to_string(), &target.object.name)
    }

    pub fn of_record(object: &ObjectRecord) -> Self {
        let resource = object.api_type().to_string();
        Self::new(&object.cluster(), &resource, object.namespace.as_deref(), &object.name)
    }

    /// In the same namespace.
    pub fn beside(target: &Target, resource: &str, name: &str) -> Self {
        Self::new(target.cluster(), resource, target.namespace(), name)
    }

    pub fn is_of(&self, resource: &str) -> bool {
        self.resource == resource
    }
}

impl Existing {
    /// Whether some restore has made it from this item.
    pub fn is_restored_from(&self, item: &Item) -> bool {
        item.facts.first_created.is_some()
            && self.annotations.first_created == item.facts.first_created
    }

    /// Whether someone else has made it in the item's place.
    pub fn replaces(&self, item: &Item) -> bool {
        self.uid != item.old_uid && !self.is_restored_from(item)
    }
    pub fn is_terminating(&self) -> bool {
        self.deletion_timestamp.is_some()
    }
}

impl Present {
    pub async fn read(source: &dyn Source, items: &[Arc<Item>]) -> Result<Self> {
        let mut present = Self::default();
        let needs_types = |it: &&Arc<Item>| !it.facts.owners.is_empty() || it.facts.has_status;
        for cluster in
            BTreeSet::from_iter(items.iter().filter(needs_types).map(|it| it.target.cluster()))
        {
            let discovery = source.discover(cluster).await.map_err(|error| error.failure)?;
            present.discoveries.insert(cluster.clone(), discovery);
        }

        let [volumes, claims, accounts] =
            [ApiType::VOLUMES, ApiType::CLAIMS, ACCOUNTS].map(ApiType::named);
        let mut namespaces: BTreeMap<_, BTreeSet<Option<&str>>> = BTreeMap::new();
        for item in items {
            let (cluster, namespace) = (item.target.cluster(), item.target.namespace());
            let owners = item.facts.owners.iter().filter_map(|it| present.type_of_owner(item, it));
            let lists = (owners
                .map(|served| (&served.api_type, namespace.filter(|_| served.namespaced))))
            .chain([(item.target.api_type(), namespace)])
            .chain(item.volume().map(|_| (&volumes, None)))
            .chain(item.facts.claim.as_ref().map(|it| (&claims, it.namespace.as_deref())))
            .chain(item.facts.account.as_ref().map(|_| (&accounts, namespace)));
            lists.for_each(|(of, namespace)| {
                _ = namespaces.entry((cluster, of)).or_default().insert(namespace)
            });
        }
        let patched = items.iter().filter(|it| matches!(it.change, Some(Change::Patch(_))));
        let patched: BTreeSet<_> = patched.map(|it| it.target.api_type()).collect();
        let lists = namespaces.into_iter().map(|((cluster, api_type), namespaces)| {
            let query = Query::new(cluster, api_type);
            let is_whole = [&volumes, &accounts].contains(&api_type) || patched.contains(api_type);
            list_among(source, if is_whole { query.whole() } else { query }, namespaces)
        });
        for (query, listed) in try_join_all(lists).await?.into_iter().flatten() {
            let Query { cluster, api_type, namespace, .. } = query;
            match listed {
                Some(objects) => present.objects.extend(objects),
                None => _ = present.forbidden.insert((cluster, api_type.to_string(), namespace)),
            }
        }
        present.read_replacements(source, items).await?;
        Ok(present)
    }

    /// Fetches whole what has taken the place of an item that held data.
    async fn read_replacements(&mut self, source: &dyn Source, items: &[Arc<Item>]) -> Result<()> {
        let replaced = items.iter().filter(|item| {
            let is_replaced = |now: &Existing| now.replaces(item) && now.whole.is_null();
            item.was_deleted && item.holds_data() && self.get(&item.place).is_some_and(is_replaced)
        });
        let fetches =
            Vec::from_iter(replaced.map(|it| {
                list(source, it.target.origin.query.clone().named(&it.place.name).whole())
            }));
        let fetched: Vec<_> = stream::iter(fetches).buffer_unordered(16).try_collect().await?;
        self.objects.extend(fetched.into_iter().flat_map(|(_, objects)| objects).flatten());
        Ok(())
    }

    pub fn get(&self, place: &Location) -> Option<&Existing> {
        self.objects.get(place)
    }

    pub fn is_known_absent(&self, place: &Location) -> bool {
        self.get(place).is_none() && self.is_known(place)
    }

    pub fn is_known(&self, place: &Location) -> bool {
        let Location { cluster, resource, namespace, .. } = place.clone();
        !self.forbidden.contains(&(cluster, resource, namespace))
    }

    pub fn served(&self, target: &Target) -> Option<&ServedType> {
        let name = target.api_type().to_string();
        self.discoveries.get(target.cluster())?.types.iter().find(|it| it.api_type.is(&name))
    }

    pub fn place_of_owner(&self, item: &Item, owner: &Value) -> Option<Location> {
        let served = self.type_of_owner(item, owner)?;
        let namespace = item.target.namespace().filter(|_| served.namespaced);
        Some(Location::new(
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

/// With one list for all the namespaces, if the user may make that.
async fn list_among(
    source: &dyn Source,
    query: Query,
    namespaces: BTreeSet<Option<&str>>,
) -> Result<Vec<Listed>> {
    if namespaces.len() > 1
        && let all @ (_, Some(_)) = list(source, query.clone()).await?
    {
        return Ok(vec![all]);
    }
    try_join_all(namespaces.into_iter().map(|it| list(source, query.clone().in_namespace(it))))
        .await
}

/// `None` if it is forbidden. A type may not be served until its CRD is back. Going on without a
/// list is safe here alone, since the server refuses to create what exists.
async fn list(source: &dyn Source, query: Query) -> Result<Listed> {
    let is_whole = query.fields == Fields::Whole;
    let (mut pages, mut objects, resource) =
        (source.list(&query), Vec::new(), query.api_type.to_string());
    loop {
        match pages.try_next().await {
            Ok(Some(page)) => {
                for json in page.items {
                    let whole = if is_whole { outline(&json) } else { Value::Null };
                    let it = Existing { whole, ..metadata_of(&json)? };
                    objects.push((
                        Location::new(&query.cluster, &resource, it.namespace.as_deref(), &it.name),
                        it,
                    ));
                }
            }
            Err(error) if error.cause == Cause::Forbidden => return Ok((query, None)),
            Err(error) if error.cause != Cause::NotServed => return Err(error.failure.into()),
            Ok(None) | Err(_) => return Ok((query, Some(objects))),
        }
    }
}
