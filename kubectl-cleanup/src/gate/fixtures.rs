//! Objects and steps for the tables of the gate and the ledger.

use std::sync::Arc;

use serde_json::{Value, json};

use super::guard::{Filters, Guard, Protection, Verdict};
use super::surroundings::Surroundings;
pub use crate::model::fixtures::{delete, edited, target};
use crate::model::{Origin, Step, Target};
use crate::relations;

const NOW: &str = "2030-01-01T00:00:00Z";

pub fn guard(filters: Filters) -> Guard {
    Guard { protection: Some(Protection::default()), filters, ..Guard::default() }
}

pub fn judge(guard: &Guard, steps: Vec<Step>, around: &Surroundings) -> Verdict {
    guard.judge(vec![steps], around, &[], NOW.parse().unwrap()).remove(0)
}

pub fn marked() -> Value {
    json!({"kubectl-cleanup/keep": "true"})
}

/// As the cascade check lists it, with its links and facts.
pub fn described(target: Target, object: Value) -> Target {
    let query = relations::reading::query(target.cluster(), target.api_type());
    let links = relations::present_links(target.api_type(), target.namespace(), &object);
    let origin = Arc::new(Origin { query, kind: target.origin.kind.clone() });
    let fields = object.to_string().as_str().into();
    edited(Target { origin, ..target }, |it| (it.links, it.fields) = (links, fields))
}
