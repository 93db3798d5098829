//! Takes a list's items out of its JSON while that is still arriving.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

/// Built-in types send `kind` and `metadata` before the items, and custom ones after them.
#[derive(Default)]
pub struct Splitter {
    pub kind: Option<String>,
    pub metadata: ListMetadata,
    has_items: bool,
    expects: Expects,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ListMetadata {
    pub resource_version: String,
    pub r#continue: Option<String>,
    /// Unknown under a selector.
    pub remaining_item_count: Option<usize>,
}

#[derive(Default, Clone, Copy, PartialEq, Eq)]
enum Expects {
    #[default]
    List,
    Field,
    Item,
    CommaOrEnd,
    Nothing,
}

impl Splitter {
    /// Reads as much of `json` as is whole, and returns the rest. What is malformed is never read.
    pub fn split<'a>(&mut self, mut json: &'a [u8], mut take: impl FnMut(&RawValue)) -> &'a [u8] {
        loop {
            let mut cursor = Cursor(json);
            let Some(next) = self.step(&mut cursor, &mut take) else { return json };
            (self.expects, json) = (next, cursor.0);
        }
    }

    /// `items` may be null, but not missing.
    pub fn has_read_a_list(&self) -> bool {
        self.expects == Expects::Nothing && self.has_items
    }

    fn step(&mut self, json: &mut Cursor, take: &mut impl FnMut(&RawValue)) -> Option<Expects> {
        match self.expects {
            Expects::List => json.one_of([(b'{', Expects::Field)]),
            Expects::Field => self.field(json),
            Expects::Item => {
                let item = json.value()?;
                let next = json.one_of([(b',', Expects::Item), (b']', Expects::CommaOrEnd)])?;
                take(item);
                Some(next)
            }
            Expects::CommaOrEnd => json.one_of([(b',', Expects::Field), (b'}', Expects::Nothing)]),
            Expects::Nothing => None,
        }
    }

    fn field(&mut self, json: &mut Cursor) -> Option<Expects> {
        let key: String = json.value()?;
        json.one_of([(b':', ())])?;
        match key.as_str() {
            "kind" => self.kind = json.value()?,
            "metadata" => self.metadata = json.value()?,
            "items" => {
                self.has_items = true;
                if json.one_of([(b'[', ())]).is_none() {
                    json.value::<()>()?;
                } else if json.one_of([(b']', ())]).is_none() {
                    return json.0.trim_ascii_start().first().map(|_| Expects::Item);
                }
            }
            _ => _ = json.value::<IgnoredAny>()?,
        }
        Some(Expects::CommaOrEnd)
    }
}

struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    fn value<T: Deserialize<'a>>(&mut self) -> Option<T> {
        let mut values = serde_json::Deserializer::from_slice(self.0).into_iter();
        let value = values.next()?.ok()?;
        self.0 = &self.0[values.byte_offset()..];
        // A number at the very end may have more digits to come.
        (!self.0.is_empty()).then_some(value)
    }

    fn one_of<T, const N: usize>(&mut self, marks: [(u8, T); N]) -> Option<T> {
        let (next, rest) = self.0.trim_ascii_start().split_first()?;
        let (_, meaning) = marks.into_iter().find(|(mark, _)| mark == next)?;
        self.0 = rest;
        Some(meaning)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The kind, the version and the items, if it is a list.
    fn read(json: &str, piece: usize) -> Option<String> {
        let (mut splitter, mut unread, mut items) = (Splitter::default(), Vec::new(), Vec::new());
        for bytes in json.as_bytes().chunks(piece) {
            unread.extend_from_slice(bytes);
            unread = splitter.split(&unread, |item| items.push(item.to_string())).to_vec();
        }
        let is_whole = splitter.has_read_a_list() && unread.trim_ascii().is_empty();
        let Splitter { kind, metadata, .. } = splitter;
        is_whole
            .then(|| format!("{} {} {}", kind.unwrap(), metadata.resource_version, items.join(" ")))
    }

    #[test]
    fn a_list_reads_the_same_wherever_it_is_cut() {
        let cases = [
            (
                r#"{"kind":"A","metadata":{"resourceVersion":"7"},"items":[{"a":-1.5e3},{"é":"]}\""}]}"#,
                Some(r#"A 7 {"a":-1.5e3} {"é":"]}\""}"#),
            ),
            (
                "{ \"items\" : [ {} ,\n {} ] , \"n\": 12.5, \"kind\": \"B\", \"metadata\": {} }\n",
                Some("B  {} {}"),
            ),
            (r#"{"kind":"C","items":[ ]}"#, Some("C  ")),
            (r#"{"kind":"C","items":null}"#, Some("C  ")),
            (r#"{"kind":"C"}"#, None),
            (r#"{"kind":"C","items":{}}"#, None),
            (r#"{"kind":"C","items":[{},]}"#, None),
            (r#"{"kind":"C","items":[{}"#, None),
            (r#"{"kind":"C","items":[{}]"#, None),
            (r#"{"kind":"C","items":[]}{}"#, None),
            ("<html>", None),
        ];
        for (json, expected) in cases {
            for piece in 1..=json.len() {
                assert_eq!(read(json, piece).as_deref(), expected, "{json} in pieces of {piece}");
            }
        }
    }
}
