//! What a policy proposes.

use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use crate::{Cluster, Object, Type};

/// One thing to do, with its reason. It does nothing until [`Run::propose`](crate::Run::propose).
#[derive(Debug, Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[must_use]
pub struct Step {
    action: &'static str,
    reason: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    target: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cluster: Option<Cluster>,
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    api_type: Option<Type>,
    #[serde(skip_serializing_if = "Option::is_none")]
    body: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    propagation: Option<Propagation>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    clear_finalizers: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    since: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    settle_seconds: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tag: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    storage: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    after: Vec<StepId>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    takes: Vec<u32>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    sensitive: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    not_restored: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    unless_needed: bool,
}

/// Names a proposed step within one evaluation.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct StepId(pub(crate) u32);

/// What a delete does to the objects that the target owns.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub enum Propagation {
    /// They are collected after it. This is the default.
    Background,
    /// It goes only after them.
    Foreground,
    /// They stay.
    Orphan,
}

/// What has become of a step.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Planned,
    Done,
    Terminating,
    Skipped,
    Failed,
}

impl Step {
    pub fn delete<T>(target: &Object<T>, reason: impl Into<String>) -> Self {
        Self { target: Some(target.handle), ..Self::new("delete", reason) }
    }

    /// Applies a JSON merge patch, in which a list replaces the whole list.
    pub fn patch<T>(target: &Object<T>, patch: Value, reason: impl Into<String>) -> Self {
        Self { target: Some(target.handle), body: Some(patch), ..Self::new("patch", reason) }
    }

    /// Creates an object, which needs its `apiVersion`, `kind` and `metadata.name`.
    pub fn create(cluster: &Cluster, of: Type, object: Value, reason: impl Into<String>) -> Self {
        Self {
            cluster: Some(cluster.clone()),
            api_type: Some(of),
            body: Some(object),
            ..Self::new("create", reason)
        }
    }

    /// Waits until someone else has deleted the object.
    pub fn await_gone<T>(target: &Object<T>, reason: impl Into<String>) -> Self {
        Self { target: Some(target.handle), ..Self::new("await", reason) }
    }

    fn new(action: &'static str, reason: impl Into<String>) -> Self {
        Self { action, reason: reason.into(), ..Self::default() }
    }

    pub fn propagation(self, propagation: Propagation) -> Self {
        Self { propagation: Some(propagation), ..self }
    }

    /// Removes the target's finalizers before deleting it.
    pub fn clearing_finalizers(self) -> Self {
        Self { clear_finalizers: true, ..self }
    }

    /// Objects that someone else, such as a controller, will delete because of this delete. The
    /// host shows them, backs them up, and keeps the target if one of them is protected.
    pub fn taking<'a, T: 'a>(mut self, objects: impl IntoIterator<Item = &'a Object<T>>) -> Self {
        self.takes.extend(objects.into_iter().map(|object| object.handle));
        self
    }

    /// Says whether the target holds what a Secret would, perhaps in a form that the host cannot
    /// look into. If so, it is backed up only as a Secret is.
    pub fn sensitive(self, sensitive: bool) -> Self {
        Self { sensitive, ..self }
    }

    /// Has `restore` bring back the target of this delete only if it is named, for this reason.
    pub fn not_restored(self, why: impl Into<String>) -> Self {
        Self { not_restored: Some(why.into()), ..self }
    }

    /// Has the host hold this delete back if an object that stays needs what it removes.
    pub fn unless_needed(self) -> Self {
        Self { unless_needed: true, ..self }
    }

    /// The time from which `--older-than` counts for a delete, instead of the target's creation.
    pub fn since(self, time: Timestamp) -> Self {
        Self { since: Some(time), ..self }
    }

    /// How long the step must hold without a break before it runs, unless `--settle` is given.
    pub fn settle(self, duration: Duration) -> Self {
        Self { settle_seconds: Some(duration.as_secs_f64()), ..self }
    }

    /// A short word that the metrics count the step under.
    pub fn tag(self, tag: impl Into<String>) -> Self {
        Self { tag: Some(tag.into()), ..self }
    }

    /// The storage that the target holds, as a Kubernetes quantity, for `scan` to add up.
    pub fn storage(self, quantity: impl Into<String>) -> Self {
        Self { storage: Some(quantity.into()), ..self }
    }

    /// Runs only when these steps are done. Steps tied this way are also held back together.
    pub fn after(mut self, steps: impl IntoIterator<Item = StepId>) -> Self {
        self.after.extend(steps);
        self
    }
}
