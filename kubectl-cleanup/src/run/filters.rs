//! Checks the user's filters as they were typed, and turns them into the guard's.

use globset::Glob;
use std::time::Duration;

use anyhow::{Result, ensure};

use crate::files::lists;
use crate::gate::guard::{Filters, foreign_marks};
use crate::model::{Globs, parse_selector};
use crate::policy::Manifest;
use crate::record::{CascadeCheck, FilterRecord};
use crate::support::duration;
use crate::support::failure::Failure;

/// Also gives each `@FILE` its full path, and reads those that are pipes.
pub fn check_filters(mut filters: FilterRecord) -> Result<FilterRecord, Failure> {
    let durations = [
        ("older-than", &filters.older_than),
        ("settle", &filters.settle),
        ("notice", &filters.notice),
        ("hold-disks", &filters.hold_disks),
    ];
    for (flag, text) in durations {
        check_each(flag, text, duration::parse)?;
    }
    let holds =
        filters.hold_disks.iter().flat_map(|it| duration::parse(it)).any(|it| !it.is_zero());
    if holds && filters.cascade_check == Some(CascadeCheck::Off) {
        return Err(Failure::new(
            "`--hold-disks` cannot find the disks with `--cascade-check=off`",
        ));
    }
    check_each("selector", &filters.selector, parse_selector)?;
    check_each("owner-key", &filters.owner_key, check_key)?;
    check_each("ignore-mark", &filters.ignore_mark, check_mark)?;
    let object = |text: &str| Globs::parse_object(text).map(|(_, name)| name);
    filters.include = check_list("include", &filters.include, object)?;
    filters.exclude = check_list("exclude", &filters.exclude, object)?;
    filters.include_namespace =
        check_list("include-namespace", &filters.include_namespace, Globs::parse)?;
    filters.exclude_namespace =
        check_list("exclude-namespace", &filters.exclude_namespace, Globs::parse)?;
    Ok(filters)
}

pub(super) fn parse(given: &FilterRecord, manifest: &Manifest) -> Result<Filters> {
    let default_age = Duration::from_secs(manifest.older_than_seconds.unwrap_or_default().into());
    Ok(Filters {
        selector: given.selector.as_deref().map(parse_selector).transpose()?.unwrap_or_default(),
        older_than: given.older_than.as_deref().map_or(Ok(default_age), duration::parse)?,
        narrow_findings: manifest.diagnoses,
        ..Filters::default()
    })
}

fn check_each<'a, T>(
    flag: &str,
    texts: impl IntoIterator<Item = &'a String>,
    parse: impl Fn(&str) -> Result<T>,
) -> Result<Vec<T>, Failure> {
    let invalid =
        |text, error| Failure::from(error).during(format!("invalid value '{text}' for '--{flag}'"));
    texts
        .into_iter()
        .map(|text| parse(text).map_err(|error: anyhow::Error| invalid(text, error)))
        .collect()
}

fn check_list(
    flag: &str,
    items: &[String],
    parse: fn(&str) -> Result<Glob>,
) -> Result<Vec<String>, Failure> {
    let pin = |text: &str| {
        let pinned = lists::pin(lists::item(text)?)?;
        for item in &pinned {
            lists::expand(item)?.iter().try_for_each(|name| parse(name).map(drop))?;
        }
        Ok(pinned)
    };
    Ok(check_each(flag, items, pin)?.concat())
}

fn check_key(text: &str) -> Result<()> {
    let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
    ensure!(is_plain && !text.is_empty(), "expected the key of a label or an annotation");
    Ok(())
}

fn check_mark(text: &str) -> Result<()> {
    let marks = Vec::from_iter(foreign_marks());
    ensure!(marks.contains(&text), "choose from {}", marks.join(", "));
    Ok(())
}
