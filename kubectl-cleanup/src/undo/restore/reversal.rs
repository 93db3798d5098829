//! Takes a patch back, field by field. A field that someone else has changed since is left alone.

use serde_json::{Map, Value};

/// The host's own annotations hold dates, which the journal may have from an earlier attempt.
const OWN_PREFIX: &str = "kubectl-cleanup/";

#[derive(Debug, Default, PartialEq)]
pub struct Reversal {
    /// The merge patch for the fields that still have our values.
    pub patch: Option<Value>,
    /// The paths of those that have neither ours nor their original ones.
    pub changed: Vec<String>,
}

pub fn reversal(patch: &Value, original: &Value, now: &Value) -> Reversal {
    let mut changed = Vec::new();
    let patch = take_back(&mut Vec::new(), [patch, original, now], &mut changed);
    Reversal { patch, changed }
}

fn take_back<'a>(
    path: &mut Vec<&'a str>,
    [ours, original, now]: [&'a Value; 3],
    changed: &mut Vec<String>,
) -> Option<Value> {
    if let Value::Object(fields) = ours
        && [original, now].iter().all(|it| it.is_object() || it.is_null())
    {
        let mut back = Map::new();
        for (key, field) in fields {
            path.push(key);
            let field = take_back(path, [field, &original[key], &now[key]], changed);
            back.extend(field.map(|it| (key.clone(), it)));
            path.pop();
        }
        let is_all_ours =
            original.is_null() && now.as_object().is_some_and(|it| it.keys().eq(back.keys()));
        return (!back.is_empty()).then(|| if is_all_ours { Value::Null } else { back.into() });
    }
    if is_same(original, now) {
        return None;
    }
    if is_within(ours, now) || path.last().is_some_and(|key| key.starts_with(OWN_PREFIX)) {
        return Some(original.clone());
    }
    let back = items_taken_back(ours, original, now);
    changed.extend(back.is_none().then(|| path.join(".")));
    back.filter(|it| it != now)
}

/// A list in which others have added or removed other items, such as taints.
fn items_taken_back(ours: &Value, original: &Value, now: &Value) -> Option<Value> {
    let (ours, mut now) = (ours.as_array()?, now.as_array()?.clone());
    let original = original.as_array().map_or(&[][..], Vec::as_slice);
    // An item that we have replaced may since have been edited, and cannot be told from a new one.
    original.iter().all(|it| ours.contains(it)).then_some(())?;
    for added in ours.iter().filter(|it| !original.contains(it)) {
        now.retain(|it| !is_within(added, it));
    }
    Some(now.into())
}

/// Whether all that we have written is there. The server may have added defaults.
fn is_within(ours: &Value, now: &Value) -> bool {
    match (ours, now) {
        (Value::Object(fields), Value::Object(_)) => {
            fields.iter().all(|(key, field)| field.is_null() || is_within(field, &now[key]))
        }
        (Value::Array(ours), Value::Array(now)) => {
            ours.len() == now.len() && ours.iter().zip(now).all(|(ours, now)| is_within(ours, now))
        }
        _ => is_same(ours, now),
    }
}

/// The server leaves out most fields that are false or empty.
fn is_same(one: &Value, other: &Value) -> bool {
    let is_nothing = |it: &Value| {
        it.is_null() || *it == false || *it == "" || it.as_array().is_some_and(Vec::is_empty)
    };
    one == other || (is_nothing(one) && is_nothing(other) && (one.is_null() || other.is_null()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_fields_that_still_have_our_values_are_taken_back() {
        let (ours, theirs) = (json!({"key": "ours"}), json!({"key": "theirs"}));
        let defaulted = json!({"key": "ours", "timeAdded": "now"});
        // The patch, the original and the present object; then the way back, and what has changed.
        let cases = [
            (json!({"a": 0}), json!({"a": 3}), json!({"a": 0, "b": 1}), json!({"a": 3}), ""),
            (json!({"a": 0}), json!({"a": 3}), json!({"a": 3}), json!(null), ""),
            (json!({"a": 0}), json!({"a": 3}), json!({"a": 5}), json!(null), "a"),
            (
                json!({"a": 0, "b": 0}),
                json!({"a": 1}),
                json!({"a": 5, "b": 0}),
                json!({"b": null}),
                "a",
            ),
            (json!({"a": null}), json!({"a": {"b": 1}}), json!({}), json!({"a": {"b": 1}}), ""),
            (json!({"a": false}), json!({"a": true}), json!({}), json!({"a": true}), ""),
            (json!({"m": {"a": 1}}), json!({}), json!({"m": {"a": 1}}), json!({"m": null}), ""),
            (
                json!({"m": {"a": 1}}),
                json!({}),
                json!({"m": {"a": 1, "b": 2}}),
                json!({"m": {"a": null}}),
                "",
            ),
            (json!({"m": {"a": 1}}), json!({}), json!({"m": {"a": 2}}), json!(null), "m.a"),
            (json!({"t": [ours]}), json!({}), json!({"t": [defaulted]}), json!({"t": null}), ""),
            (
                json!({"t": [ours]}),
                json!({}),
                json!({"t": [ours, theirs]}),
                json!({"t": [theirs]}),
                "",
            ),
            (json!({"t": [ours]}), json!({}), json!({"t": [theirs]}), json!(null), ""),
            (json!({"t": [1]}), json!({"t": [2]}), json!({"t": [3]}), json!(null), "t"),
        ];
        for (patch, original, now, back, changed) in cases {
            let found = reversal(&patch, &original, &now);
            assert_eq!(
                (json!(found.patch), found.changed.join(" ")),
                (back, changed.into()),
                "{patch} {now}"
            );
        }
    }
}
