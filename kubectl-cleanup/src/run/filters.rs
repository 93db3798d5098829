//! From the user's limits as they were typed to the guard that enforces them.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use globset::Glob;

use super::{Site, Spec};
use crate::gate::guard::{Exclusion, Filters, Guard, Protection};
use crate::model::{Cluster, Discovery, MAIN, parse_selector};
use crate::policy::manifest::NamespaceUse;
use crate::record::FilterRecord;
use crate::support::duration;
use crate::support::failure::Failure;
use crate::view::View;

pub fn glob(text: &str) -> Result<Glob> {
    ensure!(!text.trim().is_empty(), "it is empty");
    Ok(Glob::new(text.trim())?)
}

pub fn exclusion(text: &str) -> Result<(&str, Glob)> {
    let parts = text
        .trim()
        .split_once('/')
        .filter(|(type_name, name)| !type_name.is_empty() && !name.contains('/'));
    let (type_name, name) = parts.context("expected TYPE/NAME, such as configmap/settings")?;
    Ok((type_name, glob(name)?))
}

/// A view for several runs, each with one of these sets of filters.
pub fn shared_view(site: &Site, all: &[FilterRecord]) -> Result<Arc<View>> {
    let mut keys = Guard::default().keys();
    for selector in all.iter().filter_map(|filters| filters.selector.as_deref()) {
        let filters = Filters { selector: parse_selector(selector)?, ..Filters::default() };
        keys.extend(Guard { filters, ..Guard::default() }.keys());
    }
    Ok(View::new(site.source.clone(), keys))
}

pub(super) async fn guard(spec: &Spec, site: &Site, namespace: Option<String>) -> Result<Guard> {
    let (given, manifest) = (&spec.filters, &spec.entry.manifest);
    let parse = |text: &Option<String>| text.as_deref().map(duration::parse).transpose();
    let default_age = Duration::from_secs(manifest.older_than_seconds.unwrap_or_default().into());
    let namespaces = given.exclude_namespace.iter().map(|it| Ok(glob(it)?.compile_matcher()));
    let filters = Filters {
        namespace: namespace.filter(|_| manifest.namespace == NamespaceUse::Targets),
        selector: given.selector.as_deref().map(parse_selector).transpose()?.unwrap_or_default(),
        excluded_namespaces: namespaces.collect::<Result<_>>()?,
        exclusions: exclusions(&given.exclude, site).await?,
        older_than: parse(&given.older_than)?.unwrap_or(default_age),
    };
    let protection =
        Protection { allow_system: given.allow_system, ignored_marks: given.ignore_mark.clone() };
    let (settle, cascade_check) = (parse(&given.settle)?, given.cascade_check.unwrap_or_default());
    Ok(Guard { protection: Some(protection), filters, settle, cascade_check })
}

/// A mistyped type would exclude nothing, so each must be one that some cluster has.
async fn exclusions(texts: &[String], site: &Site) -> Result<Vec<Exclusion>> {
    let mut known = Discovery::well_known();
    for role in site.all_roles().filter(|_| !texts.is_empty()) {
        match site.source.discover(&Cluster::role(role)).await {
            Ok(discovery) => known.types.extend(discovery.types),
            Err(error) if role == MAIN => bail!(error.failure),
            // That cluster's own part will fail.
            Err(_) => {}
        }
    }
    let mut exclusions = Vec::new();
    for text in texts {
        let (type_name, name) = exclusion(text)?;
        let mut types = known.called(type_name).peekable();
        if types.peek().is_none() {
            let failure =
                Failure::new(format!("`--exclude {text}`: no type is called `{type_name}`"));
            bail!(failure.hint("`kubectl api-resources` lists the types").usage());
        }
        exclusions.extend(types.map(|served| Exclusion {
            resource: served.api_type.to_string(),
            name: name.compile_matcher(),
        }));
    }
    Ok(exclusions)
}
