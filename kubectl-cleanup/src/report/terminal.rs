//! The two output streams. Text from clusters, policies and files passes through [`safe`].

use std::borrow::Cow;
use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, IsTerminal, Write};

use anyhow::{Context, Result};
use console::{StyledObject, Term, style};

use super::screen::fitted;
use crate::files::documents;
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
    write_stderr(&note_line(&text.to_string()));
}

/// A command to copy, which stays on one line.
pub fn suggest(purpose: &str, command: &str) {
    write_stderr(&format!("{purpose}: {}\n", safe(command)));
}

pub fn warn(text: impl Display) {
    write_stderr(&warning_line(&text.to_string()));
}

pub fn complain(failure: &Failure) {
    write_stderr(&error_lines(failure));
}

pub(super) fn note_line(text: &str) -> String {
    fitted(&format!("{}\n", safe(text)), &Term::stderr())
}

pub(super) fn warning_line(text: &str) -> String {
    labelled(style("warning:").yellow().bold(), text)
}

pub(super) fn error_lines(Failure { message, hint }: &Failure) -> String {
    let hint = hint.as_ref().map(|hint| labelled(style("hint:").cyan(), hint));
    labelled(style("error:").red().bold(), message) + &hint.unwrap_or_default()
}

fn labelled(label: StyledObject<&str>, text: &str) -> String {
    fitted(&format!("{} {}", label.for_stderr(), safe(text)), &Term::stderr())
}

pub fn can_ask() -> bool {
    io::stderr().is_terminal() && keyboard().is_some()
}

/// The standard input or, if a document has come through that, the terminal itself.
fn keyboard() -> Option<Box<dyn BufRead>> {
    if io::stdin().is_terminal() {
        return Some(Box::new(io::stdin().lock()));
    }
    let path = if cfg!(windows) { "CONIN$" } else { "/dev/tty" };
    let terminal = documents::has_read_stdin().then(|| File::open(path).ok())??;
    Some(Box::new(BufReader::new(terminal)))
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
    answer_to(question, " [y/N]").await.to_lowercase()
}

pub(super) async fn ask_for_text(question: &str) -> String {
    answer_to(question, "").await
}

async fn answer_to(question: &str, choices: &str) -> String {
    let question = format!("{}{choices}", style(safe(question)).for_stderr().bold());
    write_stderr(&format!("{} ", fitted(&question, &Term::stderr()).trim_end()));
    let line = wait_for_user(|| keyboard()?.lines().next()?.ok()).await;
    line.flatten().unwrap_or_default().trim().to_owned()
}

/// Not in the runtime's pool: a signal may end the run while this still waits.
pub(super) async fn wait_for_user<T: Send + 'static>(
    wait: impl FnOnce() -> T + Send + 'static,
) -> Option<T> {
    let (result, ended) = tokio::sync::oneshot::channel();
    std::thread::spawn(move || drop(result.send(wait())));
    ended.await.ok()
}

/// `a, b and 3 more`.
pub fn some_of(all: impl ExactSizeIterator<Item = String>, most: usize, between: &str) -> String {
    let unnamed = all.len().saturating_sub(most);
    let named = Vec::from_iter(all.take(most)).join(between);
    if unnamed == 0 { named } else { format!("{named} and {unnamed} more") }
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
}
