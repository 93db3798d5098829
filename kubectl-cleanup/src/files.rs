//! Objects from files, standing in for clusters.

pub mod documents;
pub mod lists;
pub mod yaml;

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, ensure};
use async_trait::async_trait;
use futures::StreamExt;
use jiff::Timestamp;
use kube::core::{ApiResource, GroupVersionKind};
use serde_json::Value;
use serde_json::value::to_raw_value;

use crate::model::source::{Cause, Changes, Page, Pages, ReadError, Source};
use crate::model::{ApiType, Cluster, Discovery, Query, ServedType};
use crate::support::failure::Failure;

/// Objects by group and kind, then by namespace and name.
type Objects = BTreeMap<(String, String), BTreeMap<(String, String), Value>>;

#[derive(Default)]
pub struct Files {
    clusters: BTreeMap<Cluster, Objects>,
    /// Types that are empty, rather than unknown, when no object has them.
    assumed_empty: Vec<String>,
    fixed_time: Option<Timestamp>,
}

impl Files {
    pub fn new(assumed_empty: Vec<String>, fixed_time: Option<Timestamp>) -> Self {
        Self { assumed_empty, fixed_time, ..Self::default() }
    }

    /// Adds objects that [`documents`] has read.
    pub fn add(&mut self, cluster: &Cluster, objects: Vec<Value>) -> Result<()> {
        let known = self.clusters.entry(cluster.clone()).or_default();
        for mut object in objects {
            let group = ApiType::group_of(&text(&object["apiVersion"])).to_owned();
            let kind = text(&object["kind"]);
            let metadata = &mut object["metadata"];
            let (namespace, name) = (text(&metadata["namespace"]), text(&metadata["name"]));
            if text(&metadata["uid"]).is_empty() {
                metadata["uid"] = format!("file:{kind}.{group}/{namespace}/{name}").into();
            }
            metadata["resourceVersion"] = "file".into();

            let of_type = known.entry((group, kind.clone())).or_default();
            let stored = of_type.entry((namespace, name.clone())).or_insert_with(|| object.clone());
            ensure!(
                *stored == object,
                "the files hold two different {kind} objects named `{name}`"
            );
        }
        Ok(())
    }

    fn objects(&self, cluster: &Cluster) -> Result<&Objects, ReadError> {
        self.clusters.get(cluster).ok_or_else(|| {
            let failure = Failure::new(format!("no file stands for the cluster {cluster}"));
            Cause::Unavailable.with(failure.hint(format!("pass `-f {}=PATH`", cluster.role)))
        })
    }

    fn page(&self, query: &Query) -> Result<Page, ReadError> {
        let objects = self.objects(&query.cluster)?;
        let wanted = query.api_type.to_string();
        let found = types(objects).find(|(served, _)| served.api_type.is(&wanted));
        let Some((served, of_type)) = found else {
            return self.missing(query);
        };
        let items = of_type.values().filter(|object| matches(query, &object["metadata"]));
        let items = items.map(|object| to_raw_value(object).expect("a value is valid JSON"));
        Ok(Page { kind: served.kind, version: String::new(), items: items.collect() })
    }

    fn missing(&self, query: &Query) -> Result<Page, ReadError> {
        let is_assumed = |name: &String| {
            // With no object to tell the kind, a singular is known by its plural.
            let word = name.split('.').next().unwrap_or_default();
            let kind = if plural(word) == query.api_type.resource { word } else { "" };
            ServedType::assumed(query.api_type.clone(), kind, false).is_called(name)
        };
        if self.assumed_empty.iter().any(is_assumed) {
            return Ok(Page { kind: String::new(), version: String::new(), items: Vec::new() });
        }
        let message = format!("the files hold no {}, so they are unknown", query.describe());
        let hint =
            format!("add them or, if there are none, pass `--assume-empty {}`", query.api_type);
        Err(Cause::NotServed.with(Failure::new(message).hint(hint)))
    }
}

#[async_trait]
impl Source for Files {
    fn now(&self) -> Timestamp {
        self.fixed_time.unwrap_or_else(Timestamp::now)
    }

    fn is_live(&self) -> bool {
        false
    }

    async fn discover(&self, cluster: &Cluster) -> Result<Discovery, ReadError> {
        let types = types(self.objects(cluster)?).map(|(served, _)| served).collect();
        Ok(Discovery { types, unavailable: Vec::new(), partial: true })
    }

    fn list(&self, query: &Query) -> Pages {
        futures::stream::iter([self.page(query)]).boxed()
    }

    async fn watch(&self, _: &Query, _: &str, _: Duration) -> Result<Changes, ReadError> {
        Err(Cause::Forbidden.with(Failure::new("files cannot be watched")))
    }
}

fn types(
    objects: &Objects,
) -> impl Iterator<Item = (ServedType, &BTreeMap<(String, String), Value>)> {
    let definitions =
        objects.get(&("apiextensions.k8s.io".into(), "CustomResourceDefinition".into()));
    objects.iter().filter_map(move |((group, kind), of_type)| {
        let mut specs =
            definitions.into_iter().flat_map(|all| all.values()).map(|crd| &crd["spec"]);
        let spec = specs.find(|spec| spec["group"] == *group && spec["names"]["kind"] == *kind);
        let resource = spec.map_or_else(|| plural(kind), |spec| text(&spec["names"]["plural"]));
        let api_type = ApiType::new(&text(&of_type.values().next()?["apiVersion"]), &resource);
        let namespaced = of_type.keys().any(|(namespace, _)| !namespace.is_empty());
        Some((ServedType::assumed(api_type, kind, namespaced), of_type))
    })
}

fn plural(kind: &str) -> String {
    ApiResource::from_gvk(&GroupVersionKind::gvk("", "", kind)).plural
}

fn matches(query: &Query, metadata: &Value) -> bool {
    query.namespace.as_ref().is_none_or(|namespace| metadata["namespace"] == *namespace)
        && query.name.as_ref().is_none_or(|name| metadata["name"] == *name)
        && query.labels.iter().all(|(key, value)| metadata["labels"][key] == *value)
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}
