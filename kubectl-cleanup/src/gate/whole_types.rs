//! The host's reads of whole types: which objects carry a notice, and how many there are of each.

use std::collections::{HashMap, HashSet};

use futures::future::join_all;

use super::guard::Filters;
use crate::model::source::ReadError;
use crate::model::{ApiType, Cluster, Query, Step, Target};
use crate::policy::Grants;
use crate::policy::manifest::Right;
use crate::view::{Read, View};

pub struct Count {
    pub of: (Cluster, ApiType),
    pub objects: Result<usize, ReadError>,
    pub read: Read,
}

/// Looks among the types that a part has read and may change. An object that has lost a label has
/// left the part's own list, so this may add to its reads.
pub async fn objects(
    view: &View,
    grants: &Grants,
    reads: &mut Vec<Read>,
    is_wanted: impl Fn(&Target) -> bool,
) -> Vec<Target> {
    let may_change = |query: &&Query| {
        let is_granted = |right| grants.check(right, &query.cluster, &query.api_type).is_ok();
        is_granted(Right::Delete) || is_granted(Right::Patch)
    };
    let own: HashSet<_> = reads.iter().filter_map(|it| it.collection.query()).cloned().collect();
    let queries = own.iter().filter(may_change).map(|query| match query.has_selector() {
        false => query.clone(),
        true => {
            Query::new(&query.cluster, &query.api_type).in_namespace(query.namespace.as_deref())
        }
    });
    let queries: HashSet<_> = queries.collect();
    let lists = join_all(Vec::from_iter(queries.iter().map(|it| list(view, it.clone())))).await;

    let mut found = Vec::new();
    for (query, (listed, read)) in queries.iter().zip(lists) {
        let Ok(listed) = listed else { continue };
        found.extend(listed.into_iter().filter(&is_wanted));
        reads.extend((!own.contains(query)).then_some(read));
    }
    found.sort_by_cached_key(Target::to_string);
    found
}

/// Counts the types that these steps delete, in the run's `namespace` or else in all.
pub async fn count(
    view: &View,
    filters: &Filters,
    namespace: Option<&str>,
    plans: &[Vec<Step>],
) -> Vec<Count> {
    let mut queries = HashMap::new();
    for Step { target, .. } in plans.iter().flatten().filter(|step| step.may_delete()) {
        let own = &target.origin.query;
        let scope = namespace.filter(|name| own.namespace.as_deref() == Some(name));
        let is_whole =
            own.name.is_none() && !own.has_selector() && own.namespace.as_deref() == scope;
        queries.entry((&own.cluster, &own.api_type)).or_insert_with(|| match is_whole {
            true => own.clone(),
            false => Query::new(&own.cluster, &own.api_type).in_namespace(scope),
        });
    }
    let counts = queries.into_values().map(|query| async {
        let of = (query.cluster.clone(), query.api_type.clone());
        let (listed, read) = list(view, query).await;
        // A policy that takes `-n` for volumes goes by their claims.
        let by_claim = namespace.filter(|_| of.1.is(ApiType::VOLUMES) && !filters.cluster_scoped);
        let is_in_scope = |it: &&Target| {
            filters.covers(it) && (by_claim.is_none() || by_claim == it.object.claimed_in())
        };
        let objects = listed.map(|all| all.iter().filter(is_in_scope).count());
        Count { of, objects, read }
    });
    join_all(counts.collect::<Vec<_>>()).await
}

async fn list(view: &View, query: Query) -> (Result<Vec<Target>, ReadError>, Read) {
    let mut reader = view.list(&query);
    (reader.all().await, reader.finish().await)
}
