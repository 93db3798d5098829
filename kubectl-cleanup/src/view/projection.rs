//! Copies some fields of a JSON text, in one pass and without building a tree.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::model::Fields;

#[derive(Debug, Clone)]
pub struct Projection {
    /// The fields with a rule of their own; `None` drops one.
    named: Vec<(String, Option<Projection>)>,
    keeps_the_rest: bool,
    omitted_when_empty: bool,
}

static WHOLE: Projection =
    Projection { named: Vec::new(), keeps_the_rest: true, omitted_when_empty: false };

impl Projection {
    pub fn of(fields: &Fields) -> Self {
        match fields {
            Fields::Whole => WHOLE.clone(),
            Fields::Only(fields) => Self {
                named: fields
                    .iter()
                    .map(|(key, part)| (key.clone(), Some(Self::of(part))))
                    .collect(),
                keeps_the_rest: false,
                omitted_when_empty: false,
            },
        }
    }

    /// Drops a field, whatever was asked for.
    pub fn exclude(&mut self, path: &[&str]) {
        self.edit(path, |_| None);
    }

    pub fn omit_when_empty(&mut self, path: &[&str]) {
        self.edit(path, |rule| Some(Self { omitted_when_empty: true, ..rule }));
    }

    fn edit(&mut self, path: &[&str], change: fn(Self) -> Option<Self>) {
        let Some((key, below)) = path.split_first() else { return };
        let Some(mut rule) = self.rule_for(key).cloned() else { return };
        rule.edit(below, change);
        self.named.retain(|(named, _)| named != key);
        self.named
            .push((key.to_string(), if below.is_empty() { change(rule) } else { Some(rule) }));
    }

    pub fn apply(&self, json: &str) -> serde_json::Result<String> {
        let mut output = Vec::with_capacity(json.len());
        Copier { projection: self, output: &mut output }
            .deserialize(&mut serde_json::Deserializer::from_str(json))?;
        Ok(String::from_utf8(output).expect("pieces of text make text"))
    }

    fn rule_for(&self, key: &str) -> Option<&Self> {
        match self.named.iter().find(|(named, _)| named == key) {
            Some((_, rule)) => rule.as_ref(),
            None => self.keeps_the_rest.then_some(&WHOLE),
        }
    }
}

/// A key that is borrowed unless it has escapes.
#[derive(Deserialize)]
pub struct Key<'a>(#[serde(borrow)] pub Cow<'a, str>);

struct Copier<'a> {
    projection: &'a Projection,
    output: &'a mut Vec<u8>,
}

impl Copier<'_> {
    /// A scalar where fields were expected is passed on, so that it is not taken for absent.
    fn scalar<E>(self, value: impl Into<Value>) -> Result<(), E> {
        self.output.extend(value.into().to_string().bytes());
        Ok(())
    }

    /// Each member is followed by a comma, of which the last is one too many.
    fn close(self, bracket: u8) {
        self.output.pop_if(|last| *last == b',');
        self.output.push(bracket);
    }
}

impl<'de> DeserializeSeed<'de> for Copier<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        if self.projection.named.is_empty() && self.projection.keeps_the_rest {
            self.output.extend_from_slice(<&RawValue>::deserialize(json)?.get().as_bytes());
            Ok(())
        } else {
            json.deserialize_any(self)
        }
    }
}

impl<'de> Visitor<'de> for Copier<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any JSON")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        self.output.push(b'{');
        while let Some(Key(key)) = fields.next_key()? {
            let Some(projection) = self.projection.rule_for(&key) else {
                fields.next_value::<IgnoredAny>()?;
                continue;
            };
            let start = self.output.len();
            serde_json::to_writer(&mut *self.output, &key).expect("a Vec takes any write");
            self.output.push(b':');
            let value_start = self.output.len();
            fields.next_value_seed(Copier { projection, output: self.output })?;
            let value = &self.output[value_start..];
            if value == b"null" || (value == b"{}" && projection.omitted_when_empty) {
                self.output.truncate(start);
            } else {
                self.output.push(b',');
            }
        }
        self.close(b'}');
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        self.output.push(b'[');
        let projection = self.projection;
        while items.next_element_seed(Copier { projection, output: self.output })?.is_some() {
            self.output.push(b',');
        }
        self.close(b']');
        Ok(())
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        self.scalar(())
    }

    fn visit_bool<E>(self, value: bool) -> Result<(), E> {
        self.scalar(value)
    }

    fn visit_i64<E>(self, value: i64) -> Result<(), E> {
        self.scalar(value)
    }

    fn visit_u64<E>(self, value: u64) -> Result<(), E> {
        self.scalar(value)
    }

    fn visit_f64<E>(self, value: f64) -> Result<(), E> {
        self.scalar(value)
    }

    fn visit_str<E>(self, value: &str) -> Result<(), E> {
        self.scalar(value)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_wanted_fields_are_copied() {
        let object = r#"{"a": {"b": [{"c": 1, "d": 2}, {}], "e\"": "x", "n": null}, "f": "text"}"#;
        let cases = [
            (json!({}), json!({})),
            (json!({"a": {}}), json!({"a": {}})),
            (json!({"a": {"b": {"c": true}}}), json!({"a": {"b": [{"c": 1}, {}]}})),
            (json!({"a": {"e\"": true, "n": true, "missing": true}}), json!({"a": {"e\"": "x"}})),
            (json!({"f": {"g": true}}), json!({"f": "text"})),
        ];
        for (fields, expected) in cases {
            let copy = Projection::of(&fields.try_into().unwrap()).apply(object).unwrap();
            assert_eq!(serde_json::from_str::<Value>(&copy).unwrap(), expected);
        }
    }
}
