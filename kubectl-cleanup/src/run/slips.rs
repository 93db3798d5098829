//! Slips of the hand that would widen a deletion, or pass in silence.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use futures::TryStreamExt;
use futures::future::{join, join_all};
use globset::Glob;

use super::filters::{exclusion, glob};
use super::{Scope, Site};
use crate::model::source::Source;
use crate::model::{ApiType, Cluster, Discovery, Metadata, Query};
use crate::record::FilterRecord;
use crate::support::failure::Failure;

/// kubectl takes `TYPE NAME`. Taken for one more type, that name would narrow nothing.
pub async fn refuse_names_among_types(further_words: &[String], site: &Site) -> Result<()> {
    if further_words.is_empty() {
        return Ok(());
    }
    let discovery = site.source.discover(&Cluster::default()).await.map_err(|it| it.failure)?;
    let known = Discovery::well_known();
    let is_type = |word: &str| discovery.called(word).chain(known.called(word)).next().is_some();
    match further_words.iter().find(|word| !is_type(word)) {
        Some(word) => bail!(
            Failure::new(format!("`{word}` is not a type, and objects cannot be named here"))
                .hint(format!(
                    "to delete only some objects, pass `--include TYPE/{word}` or `-l SELECTOR`"
                ))
                .usage()
        ),
        None => Ok(()),
    }
}

/// Warnings about the names that match nothing. What cannot be read is given the benefit of the
/// doubt.
pub async fn unmatched_names(scope: &Scope, filters: &FilterRecord, site: &Site) -> Vec<String> {
    let namespace = match scope {
        Scope::Named(name) => Some(name.as_str()),
        Scope::Default | Scope::All => None,
    };
    let (mut warnings, exclusions) =
        join(namespaces(namespace, filters, site), exclusions(namespace, filters, site)).await;
    warnings.extend(exclusions);
    warnings
}

async fn namespaces(named: Option<&str>, filters: &FilterRecord, site: &Site) -> Vec<String> {
    let of = |role| Query::new(&Cluster::role(role), &ApiType::new("v1", ApiType::NAMESPACES));
    let mut warnings = Vec::new();
    // Files seldom hold every Namespace that their objects are in.
    if let Some(name) = named.filter(|_| site.live.is_some())
        && let Some(found) =
            names(&*site.source, site.all_roles().map(|it| of(it).named(name))).await
        && found.is_empty()
    {
        warnings.push(format!("there is no namespace `{name}`"));
    }
    if !filters.exclude_namespace.is_empty()
        && let Some(all) = names(&*site.source, site.all_roles().map(of)).await
    {
        let idle = filters.exclude_namespace.iter();
        let idle = idle.filter(|text| glob(text).is_ok_and(|glob| matches_none(&glob, &all)));
        warnings.extend(idle.map(|text| format!("`--exclude-namespace {text}` matches nothing")));
    }
    warnings
}

async fn exclusions(namespace: Option<&str>, filters: &FilterRecord, site: &Site) -> Vec<String> {
    let mut served = Vec::new();
    for cluster in site.all_roles().filter(|_| !filters.exclude.is_empty()).map(Cluster::role) {
        let Ok(discovery) = site.source.discover(&cluster).await else { return Vec::new() };
        served.push((cluster, discovery));
    }
    let mut by_type = BTreeMap::<_, Vec<_>>::new();
    for text in &filters.exclude {
        if let Ok((type_name, name)) = exclusion(text) {
            by_type.entry(type_name).or_default().push((text, name));
        }
    }
    let mut warnings = Vec::new();
    for (type_name, excluded) in by_type {
        let lists = served.iter().flat_map(|(cluster, discovery)| {
            discovery.called(type_name).map(|it| {
                Query::new(cluster, &it.api_type).in_namespace(namespace.filter(|_| it.namespaced))
            })
        });
        let Some(all) = names(&*site.source, lists).await else { continue };
        let idle = excluded.iter().filter(|(_, name)| matches_none(name, &all));
        warnings.extend(idle.map(|(text, _)| format!("`--exclude {text}` matches nothing")));
    }
    warnings
}

fn matches_none(glob: &Glob, names: &[String]) -> bool {
    let matcher = glob.compile_matcher();
    !names.iter().any(|name| matcher.is_match(name))
}

/// The names in these lists, or `None` if one cannot be read.
async fn names(source: &dyn Source, lists: impl Iterator<Item = Query>) -> Option<Vec<String>> {
    let lists = lists.map(|query| {
        let pages = source.list(&query).map_ok(|page| {
            Vec::from_iter(page.items.iter().filter_map(|json| Some(Metadata::of(json).ok()?.name)))
        });
        pages.try_concat()
    });
    Some(join_all(lists).await.into_iter().collect::<Result<Vec<_>, _>>().ok()?.concat())
}
