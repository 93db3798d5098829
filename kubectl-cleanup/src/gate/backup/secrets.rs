//! Tells whether an object has a Secret's data inside it.

use serde_json::Value;
use serde_json::value::RawValue;

use crate::model::Target;
use crate::relations::at_path;

/// Fields that hold other objects in a form that cannot be looked into.
const PACKED: [(&str, &str); 2] = [
    ("resourcetrackers.core.oam.dev", "spec.compression.data"),
    ("applicationrevisions.core.oam.dev", "spec.compression.data"),
];

const DATA: [&str; 2] = ["data", "stringData"];

/// As an object of its own at any depth, or as a manifest in a string.
pub fn embeds_a_secret(target: &Target, json: &RawValue) -> bool {
    let packed = PACKED.iter().find(|(resource, _)| target.is(resource));
    if packed.is_none() && !json.get().contains("Secret") {
        return false;
    }
    // What is too deep to parse may be anything.
    let Ok(object) = serde_json::from_str(json.get()) else { return true };
    packed.is_some_and(|(_, path)| at_path(&object, path).into_iter().any(is_filled))
        || is_in(&object)
}

fn is_in(value: &Value) -> bool {
    match value {
        Value::Object(fields) => {
            (value["kind"] == "Secret" && DATA.iter().any(|key| is_filled(&value[key])))
                || fields.values().any(is_in)
        }
        Value::Array(items) => items.iter().any(is_in),
        Value::String(text) => is_a_manifest(text),
        _ => false,
    }
}

fn is_filled(value: &Value) -> bool {
    value.as_object().is_some_and(|it| !it.is_empty())
        || value.as_str().is_some_and(|it| !it.is_empty())
}

/// YAML or JSON, quoted any number of times.
fn is_a_manifest(text: &str) -> bool {
    let is_mark = |c: char| c.is_whitespace() || "\\\"'".contains(c);
    let values_of = |key: &'static str| {
        let keys = text.match_indices(key).filter(|(at, _)| {
            !text[..*at].ends_with(char::is_alphanumeric) || text[..*at].ends_with("\\n")
        });
        keys.filter_map(move |(at, _)| {
            text[at + key.len()..].trim_start_matches(is_mark).strip_prefix(':')
        })
    };
    let says_secret = |value: &str| {
        let rest = value.trim_start_matches(is_mark).strip_prefix("Secret");
        rest.is_some_and(|rest| !rest.starts_with(char::is_alphanumeric))
    };
    match serde_json::from_str(text) {
        Ok(json @ (Value::Object(_) | Value::Array(_))) => is_in(&json),
        _ => {
            values_of("kind").any(says_secret)
                && DATA.iter().any(|key| values_of(key).next().is_some())
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use serde_json::value::to_raw_value;

    use super::*;
    use crate::model::fixtures::target;

    #[test]
    fn a_secret_is_found_in_any_form_and_a_reference_to_one_is_not() {
        let secret = json!({"kind": "Secret", "stringData": {"password": "x"}});
        let reference = json!({"kind": "Secret", "name": "a"});
        let cases = [
            (json!({"spec": {"resources": [{"raw": secret}]}}), true),
            (json!({"data": {"all.json": secret.to_string()}}), true),
            (json!({"data": {"all.yaml": "kind: \"Secret\"\r\ndata:\r\n  a: eA=="}}), true),
            (json!({"spec": {"from": reference}, "data": {"a": "b"}}), false),
            (json!({"note": json!({"from": reference, "data": {"a": "b"}}).to_string()}), false),
            (json!({"spec": {"raw": {"kind": "Secret", "data": {}}}}), false),
            (json!({"data": {"a": "kind: Secret\nmetadata:\n  name: a"}}), false),
            (json!({"data": {"a": "kind: SecretStore\ndata: 1"}}), false),
            (json!({"spec": {"compression": {"data": "eJw="}}}), false),
        ];
        for (object, embeds) in cases {
            let found =
                embeds_a_secret(&target("things/a", json!({})), &to_raw_value(&object).unwrap());
            assert_eq!(found, embeds, "{object}");
        }
        let packed = to_raw_value(&json!({"spec": {"compression": {"data": "eJw="}}})).unwrap();
        assert!(embeds_a_secret(&target(&format!("{}/a", PACKED[0].0), json!({})), &packed));
    }
}
