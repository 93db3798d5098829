//! From the user's limits as they were typed to the guard that enforces them.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use super::{ClusterAccess, Spec};
use crate::catalog::{self, Form};
use crate::gate::guard::{Filters, Guard, Notice, Protection};
use crate::model::parse_selector;
use crate::policy::manifest::NamespaceUse;
use crate::record::{DeleteLimit, FilterRecord};
use crate::support::duration;
use crate::view::View;

/// A view for several runs, each with one of these sets of filters.
pub fn shared_view(access: &ClusterAccess, all: &[FilterRecord]) -> Result<Arc<View>> {
    let mut keys = Guard::default().keys();
    for selector in all.iter().filter_map(|filters| filters.selector.as_deref()) {
        let filters = Filters { selector: parse_selector(selector)?, ..Filters::default() };
        keys.extend(Guard { filters, ..Guard::default() }.keys());
    }
    keys.extend(all.iter().filter_map(|filters| filters.owner_key.clone()));
    Ok(View::new(access.source.clone(), keys))
}

pub(super) fn guard(spec: &Spec, namespace: Option<String>) -> Result<Guard> {
    let (given, manifest) = (&spec.filters, &spec.entry.manifest);
    let parse = |text: &Option<String>| text.as_deref().map(duration::parse).transpose();
    let default_age = Duration::from_secs(manifest.older_than_seconds.unwrap_or_default().into());
    let notice = parse(&given.notice)?.map(|period| notice(spec, namespace.as_deref(), period));
    let filters = Filters {
        namespace: namespace.filter(|_| manifest.namespace == NamespaceUse::Targets),
        selector: given.selector.as_deref().map(parse_selector).transpose()?.unwrap_or_default(),
        selector_is_rule: spec.is_unconditional,
        cluster_scoped: spec.names_cluster_scoped,
        names: spec.lists.names.clone(),
        older_than: parse(&given.older_than)?.unwrap_or(default_age),
        narrow_findings: manifest.diagnoses,
    };
    let protection =
        Protection { allow_system: given.allow_system, ignored_marks: given.ignore_mark.clone() };
    let (settle, cascade_check) = (parse(&given.settle)?, given.cascade_check.unwrap_or_default());
    Ok(Guard {
        protection: Some(protection),
        filters,
        settle,
        cascade_check,
        notice,
        owner_key: given.owner_key.clone(),
        counts_peers: matches!(given.max_deletes, Some(DeleteLimit::Percent(_))),
    })
}

fn notice(spec: &Spec, namespace: Option<&str>, period: Duration) -> Notice {
    let (name, arguments) = (&spec.entry.manifest.name, json!(spec.arguments.given()));
    let FilterRecord { selector, include, include_namespace, .. } = &spec.filters;
    let policy = match spec.entry.form {
        // Each expression is a policy of its own.
        Form::Where => format!("{name}-{:.8}", catalog::digest(arguments.to_string().as_bytes())),
        _ => name.clone(),
    };
    let policy = policy + &spec.filters.notice_tier.map(|it| format!("#{it}")).unwrap_or_default();
    let outlook = json!([arguments, namespace, selector, include, include_namespace]).to_string();
    Notice { period, policy, outlook }
}
