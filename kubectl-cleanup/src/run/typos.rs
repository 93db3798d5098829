//! Typing mistakes that would widen a deletion, or pass in silence.

use futures::future::join_all;
use std::collections::{BTreeMap, HashSet};

use anyhow::{Result, bail};
use futures::future::try_join_all;
use globset::Glob;

use super::{ClusterAccess, Scope};
use crate::files::lists;
use crate::model::source::Source;
use crate::model::{ApiType, Cluster, Discovery, Globs, Metadata, Query};
use crate::record::FilterRecord;
use crate::support::failure::Failure;

/// kubectl takes `TYPE NAME`. Taken for one more type, that name would narrow nothing.
pub async fn refuse_names_among_types(
    further_words: &[String],
    access: &ClusterAccess,
) -> Result<()> {
    if further_words.is_empty() {
        return Ok(());
    }
    let discovery = access.source.discover(&Cluster::default()).await.map_err(|it| it.failure)?;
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
pub async fn unmatched_names(all: &[(Scope, FilterRecord)], access: &ClusterAccess) -> Vec<String> {
    let mut seen = HashSet::new();
    let distinct = all.iter().filter(|(scope, filters)| seen.insert((scope, filters.name_lists())));
    join_all(distinct.map(|(scope, filters)| unmatched_in(scope, filters, access))).await.concat()
}

async fn unmatched_in(
    scope: &Scope,
    filters: &FilterRecord,
    access: &ClusterAccess,
) -> Vec<String> {
    let namespace = match scope {
        Scope::Named(name) => Some(name.as_str()),
        Scope::Default | Scope::All => None,
    };
    let FilterRecord { include, include_namespace, exclude, exclude_namespace, .. } = filters;
    let warnings = futures::join!(
        missing_namespace(namespace, access),
        namespaces("include-namespace", include_namespace, access),
        namespaces("exclude-namespace", exclude_namespace, access),
        objects("include", include, namespace, access),
        objects("exclude", exclude, namespace, access),
    );
    [Vec::from_iter(warnings.0), warnings.1, warnings.2, warnings.3, warnings.4].concat()
}

fn namespaces_of(role: &str) -> Query {
    Query::new(&Cluster::role(role), &ApiType::new("v1", ApiType::NAMESPACES))
}

async fn missing_namespace(named: Option<&str>, access: &ClusterAccess) -> Option<String> {
    // Files seldom hold every Namespace that their objects are in.
    let name = named.filter(|_| access.live.is_some())?;
    let lists = access.all_roles().map(|role| namespaces_of(role).named(name));
    names(&*access.source, lists)
        .await?
        .is_empty()
        .then(|| format!("there is no namespace `{name}`"))
}

async fn namespaces(flag: &str, items: &[String], access: &ClusterAccess) -> Vec<String> {
    let lists = access.all_roles().filter(|_| !items.is_empty()).map(namespaces_of);
    let Some(all) = names(&*access.source, lists).await else { return Vec::new() };
    let entries = entries(items).into_iter();
    let globs = entries.filter_map(|entry| Some((Globs::parse(&entry.text).ok()?, entry)));
    describe(flag, unmatched(globs.collect(), &all))
}

async fn objects(
    flag: &str,
    items: &[String],
    namespace: Option<&str>,
    access: &ClusterAccess,
) -> Vec<String> {
    let mut served = Vec::new();
    for cluster in access.all_roles().filter(|_| !items.is_empty()).map(Cluster::role) {
        let Ok(discovery) = access.source.discover(&cluster).await else { return Vec::new() };
        served.push((cluster, discovery));
    }
    let mut by_type = BTreeMap::<_, Vec<_>>::new();
    for entry in entries(items) {
        if let Ok((type_name, name)) = Globs::parse_object(&entry.text) {
            by_type.entry(type_name.to_owned()).or_default().push((name, entry));
        }
    }
    let mut idle = Vec::new();
    for (type_name, globs) in by_type {
        let lists = served.iter().flat_map(|(cluster, discovery)| {
            discovery.called(&type_name).map(|it| {
                Query::new(cluster, &it.api_type).in_namespace(namespace.filter(|_| it.namespaced))
            })
        });
        if let Some(all) = names(&*access.source, lists).await {
            idle.extend(unmatched(globs, &all));
        }
    }
    describe(flag, idle)
}

/// An item of a flag's list, and one of the names that it stands for.
struct ListedName<'a> {
    item: &'a str,
    text: String,
}

fn entries(items: &[String]) -> Vec<ListedName<'_>> {
    let entries = items.iter().flat_map(|item| {
        lists::expand(item).unwrap_or_default().into_iter().map(|text| ListedName { item, text })
    });
    entries.collect()
}

fn unmatched<'a>(globs: Vec<(Glob, ListedName<'a>)>, names: &[Metadata]) -> Vec<ListedName<'a>> {
    let (globs, entries): (Vec<_>, Vec<_>) = globs.into_iter().unzip();
    let Ok(globs) = Globs::new(globs) else { return Vec::new() };
    let matched: HashSet<_> = names
        .iter()
        .flat_map(|it| globs.matching_object(it.namespace.as_deref(), &it.name))
        .collect();
    let entries = entries.into_iter().enumerate();
    entries.filter(|(place, _)| !matched.contains(place)).map(|(_, entry)| entry).collect()
}

/// One line for each item, however long its file is.
fn describe(flag: &str, idle: Vec<ListedName>) -> Vec<String> {
    let mut by_item = BTreeMap::<_, (String, usize)>::new();
    for ListedName { item, text } in idle {
        by_item.entry(item).or_insert((text, 0)).1 += 1;
    }
    let lines = by_item.into_iter().map(|(item, (first, count))| match count {
        1 => format!("`--{flag} {first}` matches nothing"),
        _ => format!("`--{flag} {item}`: {count} entries match nothing, such as `{first}`"),
    });
    lines.collect()
}

/// The names in these lists, or `None` if one cannot be read.
async fn names(source: &dyn Source, lists: impl Iterator<Item = Query>) -> Option<Vec<Metadata>> {
    let lists = try_join_all(lists.map(|query| Metadata::listed(source, query))).await.ok()?;
    Some(lists.into_iter().flatten().collect())
}
