//! Reads JSON that a program in Go reads too, and as it does.

use anyhow::{Result, ensure};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::Fields;

/// Matches keys to the fields of `T` without regard to case, as Go's `encoding/json` does.
///
/// Use it for free-form JSON that a controller decodes itself, such as that in an annotation. Two
/// spellings of a key with different values are an error, since Go goes by their order.
pub fn from_go_json<T: DeserializeOwned>(json: Value) -> Result<T> {
    Ok(serde_json::from_value(respelled(json, &T::wanted())?)?)
}

fn respelled(json: Value, fields: &Value) -> Result<Value> {
    match (json, fields.as_object()) {
        (Value::Array(items), Some(_)) => {
            items.into_iter().map(|it| respelled(it, fields)).collect()
        }
        (Value::Object(members), Some(fields)) => {
            let mut known = Map::new();
            // Go passes over a null.
            for (key, value) in members.into_iter().filter(|(_, value)| !value.is_null()) {
                if let Some((name, below)) = fields.iter().find(|(name, _)| is_same(name, &key)) {
                    let value = respelled(value, below)?;
                    let is_alone = known.get(name).is_none_or(|other| *other == value);
                    ensure!(is_alone, "`{name}` is given twice, with different values");
                    known.insert(name.clone(), value);
                }
            }
            Ok(known.into())
        }
        (json, _) => Ok(json),
    }
}

/// Go folds case by Unicode's rules, in which two more letters stand for ASCII ones.
fn is_same(name: &str, key: &str) -> bool {
    let folded = |letter: char| match letter {
        '\u{212a}' => 'k',
        '\u{17f}' => 's',
        _ => letter.to_ascii_lowercase(),
    };
    name.chars().map(folded).eq(key.chars().map(folded))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    crate::fields! {
        struct Outer { inner_items: Vec<Inner> }
        struct Inner { keep_it: bool }
    }

    #[test]
    fn a_key_is_found_in_any_case_and_at_any_depth() {
        let read = |inner: Value| from_go_json::<Outer>(json!({"INNERitems": [inner]}));
        for key in ["keepIt", "keepit", "KeepIt", "\u{212a}eepIt"] {
            assert!(read(json!({key: true, "KEEPIT": null})).unwrap().inner_items[0].keep_it);
        }
        assert!(!read(json!({"keep_it": true})).unwrap().inner_items[0].keep_it);
        assert!(read(json!({"keepIt": false, "keepit": true})).is_err());
    }
}
