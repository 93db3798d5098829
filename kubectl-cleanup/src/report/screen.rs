//! Fits text to the width of a terminal.

use console::Term;
use textwrap::core::{Word, display_width};
use textwrap::{Options, WordSeparator, WordSplitter};

/// The size of a stream that is a terminal.
#[derive(Clone, Copy)]
pub struct Screen {
    pub rows: usize,
    pub columns: usize,
}

impl Screen {
    pub fn of(stream: &Term) -> Option<Self> {
        let (rows, columns) = stream.size_checked()?;
        Some(Self { rows: rows.into(), columns: columns.into() })
    }

    /// A pipe or a file has no limit.
    pub fn columns_of(stream: &Term) -> usize {
        Self::of(stream).map_or(usize::MAX, |it| it.columns)
    }
}

/// Breaks a line between words only, so that a name can be copied whole.
pub fn wrapped(text: &str, columns: usize, start: &str, margin: &str) -> String {
    let options = Options::new(columns)
        .word_separator(WordSeparator::Custom(words))
        .word_splitter(WordSplitter::NoHyphenation)
        .break_words(false);
    textwrap::fill(text, options.initial_indent(start).subsequent_indent(margin)) + "\n"
}

/// Wraps each line that is too long for a stream, and keeps its indent.
pub fn fitted(text: &str, stream: &Term) -> String {
    let columns = Screen::columns_of(stream);
    let fit = |line: &str| {
        let words = line.trim_start_matches(' ');
        let indent = &line[..line.len() - words.len()];
        wrapped(words, columns, indent, &format!("{indent}  "))
    };
    text.lines().map(fit).collect()
}

/// The fewest columns that a text can be wrapped to.
pub fn longest_word(text: &str) -> usize {
    words(text).map(|it| display_width(&it)).max().unwrap_or_default()
}

/// What stands in backticks is one word: half a command, pasted, would run without its last flags.
fn words(line: &str) -> Box<dyn Iterator<Item = Word<'_>> + '_> {
    let mut is_code = false;
    let ends_a_word = move |c| {
        is_code ^= c == '`';
        c == ' ' && !is_code
    };
    Box::new(line.split_inclusive(ends_a_word).map(Word::from))
}

#[cfg(test)]
mod tests {
    #[test]
    fn neither_a_name_nor_a_command_is_broken() {
        let text = "if a-long-node-name is gone, run `kubectl delete node it` now";
        let expected =
            "if\n  a-long-node-name\n  is gone, run\n  `kubectl delete node it`\n  now\n";
        assert_eq!(super::wrapped(text, 16, "", "  "), expected);
    }
}
