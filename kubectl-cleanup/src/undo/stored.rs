//! An object in a journal, which stays on disk until it is needed.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::sync::Arc;

use anyhow::Result;
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use super::keys::Keys;
use crate::support::text::Text;

/// Stands in an outline for what is nested too deeply to parse.
pub const TOO_DEEP: &str = "\0too deep";

pub type Stored = Arc<dyn StoredObject>;

/// The read side of a journal's store.
pub trait StoredObject: Debug + Send + Sync {
    fn size(&self) -> usize;
    fn load(&self) -> Result<Box<RawValue>>;
}

impl StoredObject for Text {
    fn size(&self) -> usize {
        self.bytes()
    }

    fn load(&self) -> Result<Box<RawValue>> {
        Ok(RawValue::from_string(self.read()?.into_owned())?)
    }
}

/// An object that is decrypted when it is loaded, if need be.
#[derive(Debug)]
pub(super) struct Opened(pub Stored, pub Arc<Keys>);

impl StoredObject for Opened {
    fn size(&self) -> usize {
        self.0.size()
    }

    fn load(&self) -> Result<Box<RawValue>> {
        self.1.open(self.0.load()?)
    }
}

/// An object as a tree, to read from. A server takes deeper nesting than a tree may have, so an
/// outline can have holes, and is never what is sent.
pub fn outline(json: &RawValue) -> Value {
    fn within(json: &RawValue, levels: u8) -> Value {
        serde_json::from_str(json.get()).unwrap_or_else(|_| {
            match fields(json).filter(|_| levels > 0) {
                Some(fields) => {
                    fields.into_iter().map(|(key, it)| (key, within(&it, levels - 1))).collect()
                }
                None => TOO_DEEP.into(),
            }
        })
    }
    within(json, 4)
}

/// Applies a merge patch, and leaves the rest as it is to the letter.
pub fn merged(json: Option<&RawValue>, patch: &Value) -> Box<RawValue> {
    const VALID: &str = "JSON values have string keys only";
    let Value::Object(changes) = patch else { return to_raw_value(patch).expect(VALID) };
    let mut fields = json.and_then(fields).unwrap_or_default();
    for (key, change) in changes {
        let before = fields.remove(key);
        fields
            .extend((!change.is_null()).then(|| (key.clone(), merged(before.as_deref(), change))));
    }
    to_raw_value(&fields).expect(VALID)
}

fn fields(json: &RawValue) -> Option<BTreeMap<String, Box<RawValue>>> {
    serde_json::from_str(json.get()).ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_object_of_any_depth_can_be_read_and_patched() {
        let deep = format!("{}1{}", r#"{"a":["#.repeat(5000), "]}".repeat(5000));
        let json =
            format!(r#"{{"kind":"A","spec":{{"deep":{deep},"huge":18446744073709551617,"x":1}}}}"#);
        let json = RawValue::from_string(json).unwrap();
        let read = outline(&json);
        assert_eq!((&read["kind"], &read["spec"]["deep"]["a"]), (&json!("A"), &json!(TOO_DEEP)));

        let patched =
            merged(Some(&json), &json!({"kind": null, "spec": {"x": {"y": 2, "z": null}}}));
        let expected =
            format!(r#"{{"spec":{{"deep":{deep},"huge":18446744073709551617,"x":{{"y":2}}}}}}"#);
        assert_eq!(patched.get(), expected);
    }
}
