//! Objects and steps for the tables of the gate and the ledger.

use std::sync::Arc;

use serde_json::{Value, json};

use super::guard::{Filters, Guard, Protection, Verdict};
use super::surroundings::Surroundings;
use crate::model::{Action, ApiType, Cluster, Object, Origin, Propagation, Query, Step, Target};

const NOW: &str = "2030-01-01T00:00:00Z";

/// `type/name` or `type/namespace/name`, created an hour ago.
pub fn target(path: &str, labels: Value) -> Target {
    let segments: Vec<_> = path.split('/').collect();
    let object = Object {
        name: segments[segments.len() - 1].into(),
        namespace: (segments.len() == 3).then(|| segments[1].into()),
        uid: path.into(),
        version: "1".into(),
        created: "2029-12-31T23:00:00Z".parse().ok(),
        labels: serde_json::from_value(labels).unwrap(),
        ..Object::default()
    };
    let (resource, group) = segments[0].split_once('.').unwrap_or((segments[0], ""));
    let api_type = ApiType::new(format!("{group}/v1").trim_start_matches('/'), resource);
    let query = Query::new(&Cluster::default(), &api_type);
    Target { origin: Arc::new(Origin { query, kind: resource.into() }), object: Arc::new(object) }
}

pub fn delete(path: &str, labels: Value) -> Step {
    let action = Action::Delete { propagation: Propagation::Background, clear_finalizers: false };
    Step::new(target(path, labels), action, "why".into())
}

pub fn guard(filters: Filters) -> Guard {
    Guard { protection: Some(Protection::default()), filters, ..Guard::default() }
}

pub fn judge(guard: &Guard, steps: Vec<Step>, around: &Surroundings) -> Verdict {
    guard.judge(vec![steps], around, &[], NOW.parse().unwrap()).remove(0)
}

pub fn edited(target: Target, edit: impl FnOnce(&mut Object)) -> Target {
    let mut object = (*target.object).clone();
    edit(&mut object);
    Target { object: Arc::new(object), ..target }
}

pub fn marked() -> Value {
    json!({"kubectl-cleanup/keep": "true"})
}
