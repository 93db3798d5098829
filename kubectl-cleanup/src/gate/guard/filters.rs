//! The user's limits on targets. They never narrow what a policy reads.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use kube::core::{Expression, Selector, SelectorExt};

use super::HeldBack;
use crate::model::{ApiType, NameFilter, Step, Target};
use crate::support::duration;

#[derive(Debug, Clone, Default)]
pub struct Filters {
    /// The only namespace to write in.
    pub namespace: Option<String>,
    /// Whether `namespace` lets objects that have none pass, as for a rule that names their type.
    pub cluster_scoped: bool,
    pub selector: Selector,
    /// Whether it alone picks the targets, and so says nothing of the scope that they are a share of.
    pub selector_is_rule: bool,
    pub names: Arc<NameFilter>,
    pub older_than: Duration,
    /// The policy only reports, so the filters narrow its kept objects too.
    pub narrow_findings: bool,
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

    pub(super) fn hold(&self, step: &Step, now: Timestamp) -> Option<HeldBack> {
        let outside = self.outside(&step.target).map(HeldBack::Filtered);
        if outside.is_some() || !step.may_delete() {
            return outside;
        }
        self.passes_over(&step.target).map(HeldBack::Filtered).or_else(|| self.too_young(step, now))
    }

    /// Whether an object is in scope, whatever its age.
    pub fn covers(&self, target: &Target) -> bool {
        (self.selector_is_rule || self.selector.matches(&target.object.labels))
            && self.outside(target).is_none()
            && self.leaves_out(target).is_none()
    }

    fn outside(&self, target: &Target) -> Option<String> {
        let is_outside =
            |only: &&str| target.namespace().map_or(!self.cluster_scoped, |it| it != *only);
        // A Namespace that is going anyway counts as being in itself.
        let is_itself = |only: &&str| {
            target.is(ApiType::NAMESPACES)
                && target.object.terminating
                && *target.object.name == **only
        };
        let only = self.namespace.as_deref().filter(|it| is_outside(it) && !is_itself(it))?;
        Some(format!("it is not in namespace {only} (`-A` lifts this)"))
    }

    /// Whether to report an object that the policy keeps.
    pub fn shows(&self, kept: &Target) -> bool {
        self.names.includes(kept) && (!self.narrow_findings || self.passes_over(kept).is_none())
    }

    fn passes_over(&self, target: &Target) -> Option<String> {
        if !self.selector.matches(&target.object.labels) {
            return Some("it does not match `--selector`".to_owned());
        }
        self.leaves_out(target)
    }

    fn leaves_out(&self, target: &Target) -> Option<String> {
        self.names.leaves_out(target).or_else(|| self.excludes(target))
    }

    pub(super) fn excludes(&self, target: &Target) -> Option<String> {
        self.names.excludes(target)
    }

    fn too_young(&self, step: &Step, now: Timestamp) -> Option<HeldBack> {
        if self.older_than.is_zero() {
            return None;
        }
        let limit = || format!("`--older-than {}`", duration::exact(self.older_than));
        let Some(since) = step.aged_from() else {
            return Some(HeldBack::Filtered(format!("it has no age to compare with {}", limit())));
        };
        let of_age = since.checked_add(self.older_than).unwrap_or(Timestamp::MAX);
        (now < of_age)
            .then(|| HeldBack::TooYoung(format!("it is too recent for {}", limit()), of_age))
    }
}
