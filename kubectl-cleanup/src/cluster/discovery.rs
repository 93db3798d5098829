//! Asks a server for its types. A group that does not answer is reported, never left out.

use std::collections::HashSet;

use futures::future::{join_all, try_join};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroup, APIResource};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::connection::{Connection, JSON, SHORT_WAIT};
use super::error::HttpError;
use super::url;
use crate::model::source::ReadError;
use crate::model::{ApiType, Cluster, Discovery, Query, ServedType, UnavailableGroup};

const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,\
    application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList,application/json";

/// An API version, and its types or why they are unknown.
type Answer = (String, Result<Vec<ServedType>, String>);

/// What `/api` or `/apis` answers, by the server's age.
#[derive(Deserialize)]
#[serde(tag = "kind")]
enum Index {
    #[serde(rename = "APIGroupDiscoveryList")]
    Aggregated { items: Vec<Group> },
    #[serde(rename = "APIVersions")]
    Core { versions: Vec<String> },
    #[serde(rename = "APIGroupList")]
    Groups { groups: Vec<APIGroup> },
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Group {
    metadata: Named,
    versions: Vec<Version>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Named {
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Version {
    version: String,
    freshness: String,
    resources: Vec<Resource>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Resource {
    resource: String,
    response_kind: Option<Kind>,
    scope: String,
    verbs: Option<Vec<String>>,
    short_names: Vec<String>,
}

#[derive(Deserialize)]
struct Kind {
    kind: String,
}

#[derive(Deserialize)]
struct ResourceList {
    resources: Vec<APIResource>,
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
        let api_versions = match self.get_json(&url::root(cluster, path), AGGREGATED).await? {
            Index::Aggregated { items } => {
                return Ok(items.into_iter().flat_map(Group::answers).collect());
            }
            Index::Core { versions } => versions,
            Index::Groups { groups } => groups.into_iter().flat_map(preferred_first).collect(),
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
        let list: ResourceList =
            self.get_json(&url::group_version(cluster, api_version), JSON).await?;
        let types = list.resources.into_iter().map(|it| {
            let api_type = ApiType::new(api_version, &it.name);
            let short_names = it.short_names.unwrap_or_default();
            ServedType {
                verbs: it.verbs,
                ..ServedType::new(api_type, &it.kind, it.namespaced, &short_names)
            }
        });
        Ok(types.collect())
    }

    async fn get_json<T: DeserializeOwned>(
        &self,
        path: &str,
        accept: &str,
    ) -> Result<T, HttpError> {
        serde_json::from_slice(&self.get(path, accept, SHORT_WAIT).await?)
            .map_err(|_| HttpError::Unintelligible)
    }
}

impl Group {
    fn answers(self) -> impl Iterator<Item = Answer> {
        self.versions.into_iter().map(move |Version { version, freshness, resources }| {
            let api_version = match self.metadata.name.as_str() {
                "" => version,
                group => format!("{group}/{version}"),
            };
            let types = resources.into_iter().filter_map(|it| {
                let api_type = ApiType::new(&api_version, &it.resource);
                let served = ServedType::new(
                    api_type,
                    &it.response_kind?.kind,
                    it.scope == "Namespaced",
                    &it.short_names,
                );
                Some(ServedType { verbs: it.verbs.unwrap_or_default(), ..served })
            });
            let stale = freshness == "Stale";
            let answer = if stale {
                Err("its API service does not answer".to_owned())
            } else {
                Ok(types.collect())
            };
            (api_version, answer)
        })
    }
}

fn preferred_first(group: APIGroup) -> Vec<String> {
    let mut versions = group.versions;
    versions.sort_by_key(|version| Some(version) != group.preferred_version.as_ref());
    versions.into_iter().map(|version| version.group_version).collect()
}
