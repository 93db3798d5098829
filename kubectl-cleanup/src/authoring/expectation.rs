//! What a test case expects, and how a run differs from that.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use similar::TextDiff;

/// What is shown of a step or a kept object that the case does not mention.
const TELLING_FIELDS: [&str; 5] = ["action", "kind", "namespace", "name", "reason"];

const CONTEXT_LINES: usize = 8;

/// What is `None` is not checked.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Expectation {
    #[serde(default)]
    steps: Vec<ObjectFields>,
    #[serde(skip_serializing_if = "Option::is_none")]
    kept: Option<Vec<ObjectFields>>,
    #[serde(default)]
    errors: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    warnings: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    notes: Option<Vec<String>>,
}

/// Some of the fields that `-o json` has for a step or a kept object.
#[derive(Clone, Serialize, Deserialize)]
pub struct ObjectFields {
    name: String,
    #[serde(flatten)]
    fields: Map<String, Value>,
}

/// What a run gave.
#[derive(Default)]
pub struct Findings {
    pub steps: Vec<ObjectFields>,
    pub kept: Vec<ObjectFields>,
    pub errors: Vec<String>,
    pub warnings: Vec<String>,
    pub notes: Vec<String>,
}

impl Expectation {
    /// A diff from what is expected to what was found, both as a case would say it.
    pub fn difference(&self, found: Findings) -> Option<String> {
        let actual = Self {
            steps: align(&self.steps, found.steps),
            kept: self.kept.as_ref().map(|kept| align(kept, found.kept)),
            errors: align(&self.errors, found.errors),
            warnings: self.warnings.as_ref().map(|warnings| align(warnings, found.warnings)),
            notes: self.notes.as_ref().map(|notes| align(notes, found.notes)),
        };
        let (expected, actual) = (yaml(self), yaml(&actual));
        let diff = TextDiff::from_lines(&expected, &actual);
        (expected != actual).then(|| {
            diff.unified_diff()
                .context_radius(CONTEXT_LINES)
                .header("expected", "found")
                .to_string()
        })
    }
}

/// A line for each field, however long, so that the diff goes field by field.
fn yaml(expectation: &Expectation) -> String {
    let options = serde_saphyr::ser_options! { prefer_block_scalars: false };
    serde_saphyr::to_string_with_options(expectation, options).expect("its keys are strings")
}

/// Something that a case gives only in part.
trait Pattern: Clone {
    fn matches(&self, found: &Self) -> bool;

    /// Of two patterns that match the same thing, the more precise one gets it.
    fn precision(&self) -> usize;

    /// What to show of something that no pattern matched, given the patterns that are left.
    fn unexpected(self, _unmatched: &[&Self]) -> Self {
        self
    }
}

/// What was found, put so that it reads like the expected list wherever the two agree.
fn align<T: Pattern>(expected: &[T], mut found: Vec<T>) -> Vec<T> {
    let mut order: Vec<_> = (0..expected.len()).collect();
    order.sort_by_key(|index| Reverse(expected[*index].precision()));
    let mut matched = vec![false; expected.len()];
    for index in order {
        if let Some(position) = found.iter().position(|it| expected[index].matches(it)) {
            found.remove(position);
            matched[index] = true;
        }
    }
    let those = |wanted| {
        expected.iter().zip(&matched).filter(move |(_, it)| **it == wanted).map(|(it, _)| it)
    };
    let unmatched: Vec<_> = those(false).collect();
    those(true).cloned().chain(found.into_iter().map(|it| it.unexpected(&unmatched))).collect()
}

impl Pattern for String {
    fn matches(&self, found: &Self) -> bool {
        found.contains(self)
    }

    fn precision(&self) -> usize {
        self.len()
    }
}

impl Pattern for ObjectFields {
    fn matches(&self, found: &Self) -> bool {
        self.name == found.name
            && self.fields.iter().all(|(key, value)| found.fields.get(key) == Some(value))
    }

    fn precision(&self) -> usize {
        self.fields.len()
    }

    fn unexpected(mut self, unmatched: &[&Self]) -> Self {
        match unmatched.iter().find(|namesake| namesake.name == self.name) {
            Some(namesake) => self.fields.retain(|key, _| namesake.fields.contains_key(key)),
            None => self.fields.retain(|key, _| TELLING_FIELDS.contains(&key.as_str())),
        }
        self
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn difference(expected: Value, found: Value) -> Option<String> {
        let expectation = Expectation::deserialize(json!({"steps": expected})).unwrap();
        let steps = Vec::deserialize(found).unwrap();
        expectation.difference(Findings { steps, ..Findings::default() })
    }

    #[test]
    fn order_and_unmentioned_fields_do_not_matter() {
        let found = json!([{"name": "a", "namespace": "x"}, {"name": "a", "namespace": "y"}]);
        assert_eq!(
            difference(json!([{"name": "a"}, {"name": "a", "namespace": "x"}]), found),
            None
        );
    }

    #[test]
    fn a_step_answers_for_one_expectation_alone() {
        let (one, two) = (json!([{"name": "a"}]), json!([{"name": "a"}, {"name": "a"}]));
        assert!(difference(one.clone(), two.clone()).is_some());
        assert!(difference(two, one).is_some());
    }
}
