//! Parsed CEL, and text with CEL in it.

use std::sync::{Arc, LazyLock};

use anyhow::{Result, bail};
use cel::common::ast::SourceInfo;
use cel::{Env, IdedExpr, extensions};
use serde::{Serialize, Serializer};
use serde_json::json;

use crate::files::yaml::Word;
use crate::support::failure::Failure;

const MAX_BYTES: usize = 16 << 10;
/// The parser takes up to 100 KB of stack for each level.
const MAX_DEPTH: u16 = 32;
/// How many `}` may come before the one that closes a `${`.
const MAX_INNER_BRACES: usize = 16;

/// For its macros, which must be the interpreter's.
static ENVIRONMENT: LazyLock<Env> = LazyLock::new(|| {
    let mut environment = Env::stdlib();
    for extension in [extensions::lists, extensions::math] {
        extension(&mut environment).expect("no function is declared twice");
    }
    environment
});

#[derive(Clone)]
pub struct Expression(Arc<(Word, IdedExpr, SourceInfo)>);

/// Text in which `${…}` stands for the value of an expression.
#[derive(Default, Serialize)]
pub struct Template(Vec<Piece>);

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Piece {
    Text(String),
    Value(Expression),
}

impl Expression {
    pub fn parse(word: Word) -> Result<Self> {
        if word.text.trim().is_empty() {
            bail!(word.failure("the expression is empty"));
        }
        if word.text.len() > MAX_BYTES {
            let limit = bytesize::ByteSize(MAX_BYTES as u64);
            bail!(word.failure(format!("the expression is longer than {limit}")));
        }
        Self::of_any_length(word)
    }

    /// One that the host has written.
    pub fn generated(purpose: &str, source: &str) -> Result<Self> {
        Self::of_any_length(Word::alone(purpose, source))
    }

    fn of_any_length(word: Word) -> Result<Self> {
        match ENVIRONMENT.parser().max_recursion_depth(MAX_DEPTH).parse_with_source_info(&word.text)
        {
            Ok((tree, offsets)) => Ok(Self(Arc::new((word, tree, offsets)))),
            Err(errors) => {
                let first = errors.errors.first();
                let ((line, column), message) = first.map_or(((0, 0), ""), |it| (it.pos, &it.msg));
                bail!(syntax_error(&word, line, column, message))
            }
        }
    }

    pub fn source(&self) -> &str {
        &self.0.0.text
    }

    pub fn tree(&self) -> &IdedExpr {
        &self.0.1
    }

    /// Where a node is written: at the first `name` from it on, if there is one.
    pub fn place(&self, node: u64, name: &str) -> String {
        let (word, _, offsets) = &*self.0;
        let start = offsets.offset_for(node).map_or(0, |(start, _)| start as usize);
        let rest = word.text.get(start..).unwrap_or_default();
        word.place(start + rest.find(name).unwrap_or_default())
    }

    pub fn start(&self) -> String {
        self.0.0.place(0)
    }
}

fn syntax_error(word: &Word, line: isize, column: isize, message: &str) -> Failure {
    let mut lines = word.text.split_inclusive('\n');
    let above: usize = lines.by_ref().take(line.max(1) as usize - 1).map(str::len).sum();
    let left = lines.next().unwrap_or_default().chars().take(column.max(1) as usize - 1);
    let byte = above + left.map(char::len_utf8).sum::<usize>();
    // The parser goes on to list every token that it would have taken.
    let message = message.trim_start_matches("Syntax error: ");
    let message = message.split(" expecting {").next().unwrap_or(message);
    let failure = Failure::new(format!("syntax error: {message}")).during(word.place(byte));
    match word.text[byte..].split_whitespace().next() {
        Some(rest) if rest.starts_with('=') => failure.hint("CEL compares with `==`"),
        Some("and" | "or" | "not") => failure.hint("CEL has `&&`, `||` and `!`"),
        _ => failure,
    }
}

impl Serialize for Expression {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        json!({"source": self.source(), "place": self.start()}).serialize(to)
    }
}

impl Template {
    pub fn plain(text: String) -> Self {
        Self(vec![Piece::Text(text)])
    }

    pub fn parse(word: &Word) -> Result<Self> {
        let (text, mut pieces, mut at) = (word.text.trim_end(), Vec::new(), 0);
        if text.is_empty() || text.len() > MAX_BYTES {
            bail!(word.failure("the text is empty or too long"));
        }
        while let Some(open) = text[at..].find("${").map(|open| at + open + 2) {
            pieces.push(Piece::Text(text[at..open - 2].to_owned()));
            // A `}` may close a map, or lie in a string. The first that ends an expression counts.
            let ends = text[open..].match_indices('}').take(MAX_INNER_BRACES);
            let mut attempts =
                ends.map(|(end, _)| Expression::parse(word.part(open, &text[open..open + end])));
            let unclosed = || Failure::new("this `${` has no `}`").during(word.place(open - 2));
            let first = attempts.next().ok_or_else(unclosed)?;
            let expression = first.or_else(|error| attempts.flatten().next().ok_or(error))?;
            at = open + expression.source().len() + 1;
            pieces.push(Piece::Value(expression));
        }
        pieces.push(Piece::Text(text[at..].to_owned()));
        Ok(Self(pieces))
    }

    pub fn expressions(&self) -> impl Iterator<Item = &Expression> {
        self.0.iter().filter_map(|piece| match piece {
            Piece::Text(_) => None,
            Piece::Value(expression) => Some(expression),
        })
    }
}

/// An expression on one line, for a reason.
pub fn in_one_line(expression: &Expression) -> String {
    expression.source().split_whitespace().collect::<Vec<_>>().join(" ")
}
