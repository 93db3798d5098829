//! The text of a rule, and the way back from any word of it to a line and a column.

use std::fmt;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_saphyr::Spanned;

use crate::support::failure::Failure;

const MAX_BYTES: usize = 256 << 10;
const MAX_DEPTH: usize = 32;
const QUOTE_IT: &str = "put the expression in single quotes: to YAML, a leading `!` is a tag";

#[derive(Clone)]
pub struct YamlFile {
    name: Arc<str>,
    text: Arc<str>,
}

/// A value of a document, and where it begins.
#[derive(Clone)]
pub struct Word {
    pub text: String,
    document: YamlFile,
    start: usize,
}

impl YamlFile {
    pub fn decode(name: &str, bytes: &[u8]) -> Result<Self> {
        let limit = bytesize::ByteSize(MAX_BYTES as u64);
        ensure!(
            bytes.len() <= MAX_BYTES,
            "{name} is larger than {limit}, the limit for a rule or a run file"
        );
        let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
        ensure!(!malformed, "{name} is neither a WebAssembly component nor UTF-8 or UTF-16 text");
        Ok(Self { name: name.into(), text: text.replace("\r\n", "\n").into() })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its one YAML document.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        let options = serde_saphyr::options! {
            with_snippet: false,
            strict_booleans: true,
            reject_unsupported_tags: true,
            budget: serde_saphyr::budget! { max_depth: MAX_DEPTH },
        };
        let documents = serde_saphyr::from_multiple_with_options::<Option<T>>(&self.text, options);
        let mut documents = documents.map_err(|error| self.explain(&error))?.into_iter().flatten();
        match (documents.next(), documents.next()) {
            (Some(document), None) => Ok(document),
            (None, _) => bail!("{} is empty", self.name),
            _ => bail!("{} holds several documents; give each a file of its own", self.name),
        }
    }

    /// A value as it stands in the text.
    pub fn written<T>(&self, value: &Spanned<T>) -> Option<&str> {
        let span = value.defined.span();
        self.text.get(span.byte_offset()? as usize..)?.get(..span.byte_len()? as usize)
    }

    /// To YAML a lone `!` is a tag, so `! a && b` would silently become `a && b`.
    pub fn has_lost_negation<T>(&self, value: &Spanned<T>) -> bool {
        let start = value.defined.span().byte_offset().unwrap_or_default() as usize;
        let before = self.text.get(..start).unwrap_or_default().trim_end_matches([' ', '\t']);
        let Some(above) = before.strip_suffix('\n') else { return before.ends_with('!') };
        let mut lines = above.rsplit('\n').map(str::trim);
        let line =
            lines.find(|line| !line.is_empty() && !line.starts_with('#')).unwrap_or_default();
        // A block's header, such as `>-`, may follow it, and any `#` may begin a comment.
        let is_header = |c: char| "|>+- \t".contains(c) || c.is_ascii_digit();
        line.split('#').any(|piece| piece.trim_end_matches(is_header).ends_with('!'))
    }

    pub fn word(&self, value: &Spanned<String>) -> Result<Word> {
        let word = self.word_at(value, &value.value);
        if self.has_lost_negation(value) {
            bail!(word.failure("this value has lost the `!` before it").hint(QUOTE_IT));
        }
        Ok(word)
    }

    pub fn word_at<T>(&self, value: &Spanned<T>, text: &str) -> Word {
        let characters = value.defined.span().offset() as usize;
        let start = self.text.char_indices().nth(characters).map_or(self.text.len(), |it| it.0);
        Word { text: text.to_owned(), document: self.clone(), start }
    }

    fn explain(&self, error: &serde_saphyr::Error) -> Failure {
        let message = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
        let Some(location) = error.location() else {
            return Failure::new(message).during(&self.name);
        };
        let (line, column) = (location.line(), location.column());
        let message = message.replace(&format!(" at line {line}, column {column}"), "");
        let failure = Failure::new(format!("{}:{line}:{column}: {message}", self.name));
        let written = self.text.lines().nth((line as usize).saturating_sub(1)).unwrap_or_default();
        if written.contains(": !") {
            failure.hint(QUOTE_IT)
        } else if self.text.contains('\u{a0}') {
            failure.hint("the file has a non-breaking space, which to YAML is no space")
        } else {
            failure
        }
    }

    fn place(&self, byte: usize) -> String {
        let before = &self.text[..byte];
        let column = before.chars().rev().take_while(|c| *c != '\n').count() + 1;
        format!("{}:{}:{column}", self.name, before.matches('\n').count() + 1)
    }
}

impl Word {
    /// A text that is no part of a file, such as an argument.
    pub fn alone(name: &str, text: &str) -> Self {
        let document = YamlFile { name: name.into(), text: text.into() };
        Self { text: text.to_owned(), document, start: 0 }
    }

    pub fn is_alone(&self) -> bool {
        *self.document.text == self.text
    }

    /// A part of this word, which begins at a byte of it.
    pub fn part(&self, from: usize, text: &str) -> Self {
        Self { text: text.to_owned(), document: self.document.clone(), start: self.find(from) }
    }

    /// `rule.yaml:4:7`, for a byte of the text.
    pub fn place(&self, byte: usize) -> String {
        self.document.place(self.find(byte))
    }

    pub fn failure(&self, message: impl fmt::Display) -> Failure {
        Failure::new(message).during(self.place(0))
    }

    /// YAML drops quotes, escapes and indentation from a value, but keeps the rest in order.
    fn find(&self, byte: usize) -> usize {
        let (before, after) = self.text.split_at(self.text.floor_char_boundary(byte));
        let next = after.trim_start().chars().next();
        let mut written = self.document.text[self.start..].char_indices();
        let mut at = self.start;
        for wanted in before.chars().filter(|c| !c.is_whitespace()).chain(next) {
            match written.find(|(_, c)| *c == wanted) {
                Some((offset, c)) => {
                    at = self.start + offset + if next.is_none() { c.len_utf8() } else { 0 };
                }
                None => break,
            }
        }
        at
    }
}

/// For an optional key. Left without a value, it would silently drop a limit on what is deleted.
pub fn present<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    value: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(value).map(Some)
}
