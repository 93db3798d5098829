//! The user's limits on targets. They never narrow what a policy reads.

use std::time::Duration;

use globset::GlobMatcher;
use jiff::Timestamp;
use kube::core::{Expression, Selector, SelectorExt};

use super::Hold;
use crate::model::{ApiType, Step, Target};
use crate::support::duration;

#[derive(Debug, Default)]
pub struct Filters {
    /// The only namespace to write in.
    pub namespace: Option<String>,
    pub selector: Selector,
    pub exclusions: Vec<Exclusion>,
    pub excluded_namespaces: Vec<GlobMatcher>,
    pub older_than: Duration,
}

#[derive(Debug)]
pub struct Exclusion {
    /// As [`ApiType::is`] takes it.
    pub resource: String,
    pub name: GlobMatcher,
}

impl Filters {
    pub(super) fn keys(&self) -> impl Iterator<Item = String> {
        self.selector.clone().into_iter().map(|expression| match expression {
            Expression::In(key, _)
            | Expression::NotIn(key, _)
            | Expression::Equal(key, _)
            | Expression::NotEqual(key, _)
            | Expression::Exists(key)
            | Expression::DoesNotExist(key) => key,
        })
    }

    pub(super) fn hold(&self, step: &Step, now: Timestamp) -> Option<Hold> {
        let target = &step.target;
        if let Some(only) =
            self.namespace.as_deref().filter(|only| target.namespace() != Some(only))
        {
            return Some(Hold::Filtered(format!(
                "it is not in namespace {only} (`-A` lifts this)"
            )));
        }
        if !step.may_delete() {
            return None;
        }
        if !self.selector.matches(&target.object.labels) {
            return Some(Hold::Filtered("it does not match `--selector`".to_owned()));
        }
        self.excludes(target).map(Hold::Filtered).or_else(|| self.too_young(step, now))
    }

    pub(super) fn excludes(&self, target: &Target) -> Option<String> {
        let name = &*target.object.name;
        let excludes =
            |it: &Exclusion| target.api_type().is(&it.resource) && it.name.is_match(name);
        if self.exclusions.iter().any(excludes) {
            return Some("`--exclude` names it".to_owned());
        }
        let namespace =
            if target.api_type().is(ApiType::NAMESPACES) { name } else { target.namespace()? };
        let glob = self.excluded_namespaces.iter().find(|glob| glob.is_match(namespace))?;
        Some(format!("`--exclude-namespace {}` covers it", glob.glob()))
    }

    fn too_young(&self, step: &Step, now: Timestamp) -> Option<Hold> {
        if self.older_than.is_zero() {
            return None;
        }
        let limit = || format!("`--older-than {}`", duration::exact(self.older_than));
        let Some(since) = step.aged_from() else {
            return Some(Hold::Filtered(format!("it has no age to compare with {}", limit())));
        };
        let of_age = since.checked_add(self.older_than).unwrap_or(Timestamp::MAX);
        (now < of_age).then(|| Hold::TooYoung(format!("it is too recent for {}", limit()), of_age))
    }
}
