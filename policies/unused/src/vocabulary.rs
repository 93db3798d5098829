//! Finds any of many names in a text, in time that does not grow with their number.

use rustc_hash::{FxHashMap, FxHashSet};

pub struct Vocabulary<'a> {
    /// Names, and each beginning of a name that ends before a dot.
    plain: FxHashMap<&'a [u8], &'a str>,
    /// The names of roles may hold any character, as in `cert-manager:leaderelection`.
    others: FxHashSet<&'a str>,
}

impl<'a> Vocabulary<'a> {
    pub fn new(names: impl Iterator<Item = &'a str>) -> Self {
        let (plain, others): (FxHashSet<_>, _) = names.partition(|name| is_plain(name));
        let with_beginnings =
            |name: &'a str| name.match_indices('.').map(|(dot, _)| &name[..dot]).chain([name]);
        let words = plain.into_iter().flat_map(with_beginnings);
        Self { plain: words.map(|word| (word.as_bytes(), word)).collect(), others }
    }

    /// Reports each word that stands in the text between characters that no name has, or dots:
    /// `app` is in `--config=app` and in `app.yaml`, but not in `app-2`.
    pub fn find_in(&self, text: &str, mut found: impl FnMut(&'a str)) {
        if !self.others.is_empty() {
            let words =
                text.split([' ', '\n', '\r', '\t', '"', '\'', '\\', ',', '=', '/', '[', ']']);
            words.chain([text]).filter_map(|word| self.others.get(word)).for_each(|it| found(it));
        }
        let mut rest = text.as_bytes();
        while let [first, after @ ..] = rest {
            if first.is_ascii_lowercase() || first.is_ascii_digit() {
                rest = &rest[self.find_at_start(rest, &mut found)..];
                continue;
            }
            // In embedded JSON or a URL, the end of an escape runs into the name after it.
            if let Some(escaped) = escape_length(rest).and_then(|length| rest.get(length..)) {
                self.find_at_start(escaped, &mut found);
            }
            rest = after;
        }
    }

    /// Reports the words that the text starts with. Returns the length of its first label.
    fn find_at_start(&self, text: &[u8], found: &mut impl FnMut(&'a str)) -> usize {
        let first_label = label_length(text);
        let mut end = first_label;
        while let Some(word) = self.plain.get(without_trailing_dashes(&text[..end])) {
            found(word);
            let [b'.', next @ ..] = &text[end..] else { break };
            end += 1 + label_length(next);
        }
        first_label
    }
}

fn is_plain(name: &str) -> bool {
    name.split('.').all(|label| {
        !label.is_empty()
            && label_length(label.as_bytes()) == label.len()
            && label.trim_matches('-') == label
    })
}

/// A label is a part of a name between dots.
fn label_length(text: &[u8]) -> usize {
    text.iter().take_while(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-')).count()
}

fn without_trailing_dashes(mut text: &[u8]) -> &[u8] {
    while let [rest @ .., b'-'] = text {
        text = rest;
    }
    text
}

fn escape_length(text: &[u8]) -> Option<usize> {
    match text {
        [b'\\', b'u', ..] => Some(r"\u003d".len()),
        [b'\\', b'x', ..] => Some(r"\x3d".len()),
        [b'\\', ..] => Some(r"\n".len()),
        [b'%', ..] => Some("%3d".len()),
        _ => None,
    }
}
