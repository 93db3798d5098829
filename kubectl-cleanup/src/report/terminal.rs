//! The two output streams. Text from clusters, policies and files passes through [`safe`].

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, ErrorKind, IsTerminal, Write};

use anyhow::{Context, Result};
use console::{Term, style};
use tabwriter::TabWriter;
use textwrap::WordSplitter::NoHyphenation;

use crate::support::failure::Failure;

/// What a terminal would obey rather than show: controls, line breaks, and the marks that reorder
/// text.
pub(super) fn is_unsafe(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

pub fn safe(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unsafe) {
        return text.into();
    }
    text.chars()
        .map(|c| if is_unsafe(c) { c.escape_default().to_string() } else { c.to_string() })
        .collect()
}

/// Like [`safe`], for text that is meant to have several lines.
pub fn safe_lines(text: &str) -> String {
    text.lines().map(safe).collect::<Vec<_>>().join("\n")
}

/// Writes a result. A reader that has seen enough, like `head`, is no error.
pub fn print(text: &str) -> Result<()> {
    unless_closed(write_stdout(text))
}

pub(super) fn unless_closed(written: io::Result<()>) -> Result<()> {
    match written {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}

pub(super) fn write_stdout(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush())
}

/// With stderr gone there is nobody left to tell.
pub(super) fn write_stderr(text: &str) {
    drop(io::stderr().write_all(text.as_bytes()));
}

pub fn inform(text: impl Display) {
    write_stderr(&format!("{}\n", safe(&text.to_string())));
}

pub fn warn(text: impl Display) {
    write_stderr(&warning_line(&text.to_string()));
}

pub fn complain(failure: &Failure) {
    write_stderr(&error_lines(failure));
}

pub(super) fn warning_line(text: &str) -> String {
    format!("{} {}\n", style("warning:").for_stderr().yellow().bold(), safe(text))
}

pub(super) fn error_lines(Failure { message, hint }: &Failure) -> String {
    let hint = hint
        .as_ref()
        .map(|hint| format!("{} {}\n", style("hint:").for_stderr().cyan(), safe(hint)));
    format!(
        "{} {}\n{}",
        style("error:").for_stderr().red().bold(),
        safe(message),
        hint.unwrap_or_default()
    )
}

pub fn can_ask() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Anything but a yes is a no.
pub async fn confirm(question: &str) -> bool {
    is_yes(&ask(question).await)
}

pub(super) fn is_yes(answer: &str) -> bool {
    matches!(answer, "y" | "yes")
}

/// The answer, in lowercase.
pub(super) async fn ask(question: &str) -> String {
    write_stderr(&format!("{} [y/N] ", style(safe(question)).for_stderr().bold()));
    let line = wait_for_user(|| io::stdin().lines().next().and_then(Result::ok)).await;
    line.flatten().unwrap_or_default().trim().to_lowercase()
}

/// Not in the runtime's pool: a signal may end the run while this still waits.
pub(super) async fn wait_for_user<T: Send + 'static>(
    wait: impl FnOnce() -> T + Send + 'static,
) -> Option<T> {
    let (result, ended) = tokio::sync::oneshot::channel();
    std::thread::spawn(move || drop(result.send(wait())));
    ended.await.ok()
}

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
}

/// Wraps the last column of a [`table`] to fit the screen, or puts it under the others if they
/// leave it no room. Nothing is cut, since whoever approves must see it all.
pub fn fit(table: String, screen: Option<Screen>) -> String {
    const NARROWEST_COLUMN: usize = 30;
    let Some(Screen { columns, .. }) = screen else { return table };
    let last_column =
        table.lines().next().and_then(|header| header.rfind(' ')).map_or(0, |at| at + 1);
    let has_room = last_column + NARROWEST_COLUMN <= columns;
    let margin = " ".repeat(if has_room { last_column } else { 4 });
    let wrap = |text: &str, indent: &str| {
        let options = textwrap::Options::new(columns).word_splitter(NoHyphenation);
        textwrap::fill(text, options.initial_indent(indent).subsequent_indent(&margin)) + "\n"
    };
    let fit_row = |row: &str| {
        let split = row.char_indices().nth(last_column).map_or(row.len(), |(at, _)| at);
        match row.split_at(split) {
            _ if textwrap::core::display_width(row) <= columns => format!("{row}\n"),
            (first, last) if has_room => wrap(last, first),
            (first, last) => {
                let cells: Vec<_> = first.split_whitespace().collect();
                wrap(&cells.join("   "), "") + &wrap(last, &margin)
            }
        }
    };
    table.lines().map(fit_row).collect()
}

/// Aligns rows under a header, without the columns that are empty in every row.
pub fn table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let rows: Vec<_> = rows.into_iter().collect();
    let used: Vec<_> =
        (0..N).filter(|column| rows.iter().any(|row| !row[*column].is_empty())).collect();
    let mut aligned = TabWriter::new(Vec::new()).padding(3);
    for row in std::iter::once(&header.map(str::to_owned)).chain(&rows).filter(|_| !rows.is_empty())
    {
        let cells: Vec<_> = used.iter().map(|column| safe(&row[*column])).collect();
        writeln!(aligned, "{}", cells.join("\t")).expect("a Vec takes any write");
    }
    let text = String::from_utf8(aligned.into_inner().expect("a Vec takes any write"))
        .expect("the cells are text");
    text.lines().flat_map(|line| [line.trim_end(), "\n"]).collect()
}

/// `1 step`, `2 steps`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_terminal_would_obey_is_shown_instead() {
        assert_eq!(safe("a\x1b[2J\r\n\t\u{9b}\u{202e}é"), r"a\u{1b}[2J\r\n\t\u{9b}\u{202e}é");
    }

    #[test]
    fn a_table_is_wrapped_to_its_screen() {
        let reason = "one two three four five six seven eight";
        let fitted = |name: &str| {
            let table = table(["OBJECT", "REASON"], [[name, reason].map(String::from)]);
            fit(table, Some(Screen { rows: 24, columns: 40 }))
        };
        assert_eq!(
            fitted("pod/a"),
            "OBJECT   REASON\npod/a    one two three four five six\n         seven eight\n"
        );
        assert!(
            fitted("pod/a-longer-name").ends_with(
                "\npod/a-longer-name\n    one two three four five six seven\n    eight\n"
            )
        );
    }

    #[test]
    fn a_table_leaves_out_empty_columns() {
        let rows = [["a\tb", "", "c"].map(String::from)];
        assert_eq!(table(["ONE", "TWO", "THREE"], rows), "ONE    THREE\na\\tb   c\n");
    }
}
