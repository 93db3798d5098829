//! Asks a server for its types. A group that does not answer is reported, never left out.

use std::collections::HashSet;

use futures::future::{join_all, try_join};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroup, APIResourceList, ObjectMeta};
use kube::core::discovery::v2::ACCEPT_AGGREGATED_DISCOVERY_V2;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::connection::{Connection, JSON};
use super::error::HttpError;
use super::url;
use crate::model::source::ReadError;
use crate::model::{ApiType, Cluster, Discovery, Query, ServedType, UnavailableGroup};

/// An API version, and its types or why they are unknown.
type Answer = (String, Result<Vec<ServedType>, String>);

/// What `/api` or `/apis` answers. An old server has `versions` or `groups` instead of `items`.
#[derive(Deserialize)]
struct Index {
    kind: String,
    items: Option<Vec<Group>>,
    versions: Option<Vec<String>>,
    groups: Option<Vec<APIGroup>>,
}

/// Go writes an empty list as null, which kube's types for these refuse.
#[derive(Deserialize)]
struct Group {
    metadata: Option<ObjectMeta>,
    versions: Option<Vec<Version>>,
}

#[derive(Deserialize)]
struct Version {
    version: Option<String>,
    freshness: Option<String>,
    resources: Option<Vec<Resource>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Resource {
    resource: Option<String>,
    response_kind: Option<ResponseKind>,
    scope: Option<String>,
    verbs: Option<Vec<String>>,
    short_names: Option<Vec<String>>,
    categories: Option<Vec<String>>,
    subresources: Option<Vec<Subresource>>,
}

#[derive(Deserialize)]
struct ResponseKind {
    kind: Option<String>,
}

#[derive(Deserialize)]
struct Subresource {
    subresource: Option<String>,
}

impl Connection {
    pub(super) async fn discover(&self, cluster: &Cluster) -> Result<Discovery, ReadError> {
        let both = try_join(self.index(cluster, "/api"), self.index(cluster, "/apis")).await;
        let what = format!("the API types{}", cluster.mention());
        let (core, groups) =
            both.map_err(|error| self.read_error(&error, "discover", &what, None))?;

        let mut discovery = Discovery::default();
        let mut known = HashSet::new();
        for (api_version, answer) in core.into_iter().chain(groups) {
            let group = ApiType::group_of(&api_version);
            match answer {
                Ok(mut types) => {
                    types.retain(|served| served.api_type.check().is_ok());
                    types.sort_by(|a, b| a.api_type.cmp(&b.api_type));
                    self.remember_kinds(cluster, &types);
                    // Versions come in the order of preference.
                    discovery.types.extend(
                        types.into_iter().filter(|it| known.insert(it.api_type.to_string())),
                    );
                }
                Err(_) if discovery.unavailable.iter().any(|down| down.group == group) => {}
                Err(reason) => {
                    discovery.unavailable.push(UnavailableGroup { group: group.to_owned(), reason })
                }
            }
        }
        Ok(discovery)
    }

    /// The kind of a query's objects, if their metadata is all that it needs and the kind can be
    /// learnt without them.
    pub(super) async fn kind_for_metadata(&self, query: &Query) -> Option<String> {
        let Query { cluster, api_type, .. } = query;
        // Bodies that are this small cost less than asking for their kind.
        let is_small = query.name.is_some() || api_type.is(ApiType::NAMESPACES);
        let key = (query.needs_only_metadata() && !is_small)
            .then(|| (cluster.clone(), api_type.clone()))?;
        if !self.kinds.lock().contains_key(&key) {
            let types = self.types_of(cluster, &api_type.api_version).await.ok()?;
            self.remember_kinds(cluster, &types);
        }
        self.kinds.lock().get(&key).cloned()
    }

    fn remember_kinds(&self, cluster: &Cluster, types: &[ServedType]) {
        let kinds =
            types.iter().map(|it| ((cluster.clone(), it.api_type.clone()), it.kind.clone()));
        self.kinds.lock().extend(kinds);
    }

    async fn index(&self, cluster: &Cluster, path: &str) -> Result<Vec<Answer>, HttpError> {
        let Index { kind, items, versions, groups } =
            self.get_json(url::root(cluster, path), ACCEPT_AGGREGATED_DISCOVERY_V2).await?;
        let api_versions = match (&*kind, items, versions, groups) {
            ("APIGroupDiscoveryList", Some(items), ..) => {
                return Ok(items.into_iter().flat_map(answers).collect());
            }
            ("APIVersions", _, Some(versions), _) => versions,
            ("APIGroupList", .., Some(all)) => all.into_iter().flat_map(preferred_first).collect(),
            _ => return Err(HttpError::Unintelligible),
        };
        let answers = api_versions.into_iter().map(|api_version| async {
            let types = self.types_of(cluster, &api_version).await;
            (api_version, types.map_err(|error| error.to_string()))
        });
        Ok(join_all(answers).await)
    }

    async fn types_of(
        &self,
        cluster: &Cluster,
        api_version: &str,
    ) -> Result<Vec<ServedType>, HttpError> {
        let list: APIResourceList =
            self.get_json(url::group_version(cluster, api_version), JSON).await?;
        if list.group_version.is_empty() {
            return Err(HttpError::Unintelligible);
        }
        let owners = list.resources.iter().filter_map(|it| it.name.strip_suffix("/status"));
        let with_status: HashSet<_> = owners.map(str::to_owned).collect();
        let types = list.resources.into_iter().map(|it| {
            let api_type = ApiType::new(api_version, &it.name);
            let short_names = it.short_names.unwrap_or_default();
            ServedType {
                verbs: it.verbs,
                has_status: with_status.contains(&it.name),
                categories: it.categories.unwrap_or_default(),
                ..ServedType::new(api_type, &it.kind, it.namespaced, &short_names)
            }
        });
        Ok(types.collect())
    }

    async fn get_json<T: DeserializeOwned>(
        &self,
        path: String,
        accept: &str,
    ) -> Result<T, HttpError> {
        serde_json::from_slice(&self.get(path, accept).await?)
            .map_err(|_| HttpError::Unintelligible)
    }
}

fn answers(group: Group) -> impl Iterator<Item = Answer> {
    let name = group.metadata.and_then(|metadata| metadata.name).unwrap_or_default();
    group.versions.into_iter().flatten().map(move |served| {
        let version = served.version.unwrap_or_default();
        let api_version = if name.is_empty() { version } else { format!("{name}/{version}") };
        if served.freshness.as_deref() == Some("Stale") {
            return (api_version, Err("its API service does not answer".to_owned()));
        }
        let types = served.resources.into_iter().flatten().filter_map(|it| {
            let api_type = ApiType::new(&api_version, &it.resource?);
            let (kind, namespaced) =
                (it.response_kind?.kind?, it.scope.as_deref() == Some("Namespaced"));
            let mut subresources = it.subresources.into_iter().flatten();
            Some(ServedType {
                verbs: it.verbs.unwrap_or_default(),
                categories: it.categories.unwrap_or_default(),
                has_status: subresources.any(|it| it.subresource.as_deref() == Some("status")),
                ..ServedType::new(api_type, &kind, namespaced, &it.short_names.unwrap_or_default())
            })
        });
        let types = Ok(types.collect());
        (api_version, types)
    })
}

fn preferred_first(group: APIGroup) -> Vec<String> {
    let mut versions = group.versions;
    versions.sort_by_key(|version| Some(version) != group.preferred_version.as_ref());
    versions.into_iter().map(|version| version.group_version).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_type_without_verbs_does_not_spoil_its_group() {
        let resources = json!([
            {"resource": "consoles", "verbs": null, "responseKind": null},
            {"resource": "disks", "verbs": ["list"], "responseKind": {"kind": "Disk"}},
        ]);
        let versions = json!([{"version": "v1", "resources": resources}]);
        let group = json!({"metadata": {"name": "a.example.com"}, "versions": versions});
        let (api_version, types) = answers(serde_json::from_value(group).unwrap()).next().unwrap();
        assert_eq!(api_version, "a.example.com/v1");
        assert_eq!(Vec::from_iter(types.unwrap().into_iter().map(|it| it.kind)), ["Disk"]);
    }
}
