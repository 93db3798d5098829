//! Searches every object of a cluster for one object's name. Pages are read and dropped, so memory
//! does not grow with the cluster.

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value;

use crate::model::source::{Cause, ReadError, Source};
use crate::model::{Origin, Query, ServedType, Target};
use crate::record::{ObjectRecord, UserRecord};
use crate::relations::{NameSearch, at_path};
use crate::undo::stored::outline;

const LISTS_AT_ONCE: usize = 32;

/// These only echo what other objects say.
const SKIPPED: [&str; 8] = [
    "componentstatuses",
    "controllerrevisions.apps",
    "endpoints",
    "endpointslices.discovery.k8s.io",
    "events",
    "events.events.k8s.io",
    "ipaddresses.networking.k8s.io",
    "leases.coordination.k8s.io",
];

#[derive(Default)]
pub struct Found {
    pub mentions: Vec<Mention>,
    /// The types that could not be searched.
    pub unread: Vec<String>,
}

pub struct Mention {
    pub user: UserRecord,
    /// The UIDs of the workloads that own it.
    pub makers: Vec<String>,
}

pub async fn search(target: &Target, source: &dyn Source) -> Result<Found> {
    let discovery = source.discover(target.cluster()).await.map_err(|error| error.failure)?;
    let is_searched = |it: &&ServedType| {
        let is_computed = !it.supports("delete");
        it.supports("list") && !is_computed && !SKIPPED.iter().any(|name| it.api_type.is(name))
    };
    let searches = discovery.types.iter().filter(is_searched).map(async |served| {
        let (all, of) = (Query::new(target.cluster(), &served.api_type).whole(), &served.api_type);
        let error = match in_list(target, source, all.clone()).await {
            Ok(mentions) => return (mentions, None),
            Err(error) => error,
        };
        if let Some(namespace) = target.namespace().filter(|_| served.namespaced)
            && error.cause == Cause::Forbidden
            && let Ok(mentions) = in_list(target, source, all.in_namespace(Some(namespace))).await
        {
            return (mentions, Some(format!("namespaces other than {namespace}")));
        }
        (Vec::new(), Some(of.to_string()))
    });
    let (mut searches, mut found) =
        (stream::iter(searches).buffered(LISTS_AT_ONCE), Found::default());
    while let Some((mentions, unread)) = searches.next().await {
        found.mentions.extend(mentions);
        found.unread.extend(unread);
    }
    Ok(found)
}

async fn in_list(
    target: &Target,
    source: &dyn Source,
    query: Query,
) -> Result<Vec<Mention>, ReadError> {
    let (search, mut pages, mut mentions) = (NameSearch(target), source.list(&query), Vec::new());
    while let Some(page) = pages.try_next().await? {
        let origin = Origin { query: query.clone(), kind: page.kind };
        let suspects = page.items.iter().filter(|json| search.may_be_in(json.get()));
        mentions.extend(suspects.filter_map(|json| {
            let object = outline(json);
            Some(mention(&origin, &object["metadata"], search.field_in(&query.api_type, &object)?))
        }));
    }
    Ok(mentions)
}

fn mention(origin: &Origin, metadata: &Value, field: String) -> Mention {
    let text = |value: &Value| value.as_str().map(str::to_owned);
    let [name, uid] = ["name", "uid"].map(|key| text(&metadata[key]).unwrap_or_default());
    let object = ObjectRecord::listed_in(origin, text(&metadata["namespace"]), name, uid);
    let owners = at_path(metadata, "ownerReferences").into_iter();
    let makers =
        owners.filter(|it| it["apiVersion"] == "apps/v1" || it["apiVersion"] == "batch/v1");
    let makers = makers.filter_map(|it| text(&it["uid"])).collect();
    Mention { user: UserRecord { object, field }, makers }
}
