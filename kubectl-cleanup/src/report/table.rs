//! A table, for a terminal or in Markdown.

use console::Term;
use textwrap::WordSplitter::NoHyphenation;
use textwrap::core::display_width;

use super::terminal::safe;
use super::{Format, markdown};

const GAP: &str = "   ";
const NARROWEST_COLUMN: usize = 30;

/// Without the columns that are empty in every row. With no row, it prints as nothing.
pub struct Table {
    /// The first is the header.
    rows: Vec<Vec<String>>,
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

/// Breaks a line between words only, so that a name can be copied whole.
pub fn wrapped(text: &str, columns: usize, start: &str, margin: &str) -> String {
    let options = textwrap::Options::new(columns).word_splitter(NoHyphenation).break_words(false);
    textwrap::fill(text, options.initial_indent(start).subsequent_indent(margin)) + "\n"
}

impl Table {
    pub fn new<const N: usize>(
        header: [&str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) -> Self {
        let rows: Vec<_> = rows.into_iter().collect();
        let used: Vec<_> =
            (0..N).filter(|at| rows.iter().any(|row| !row[*at].is_empty())).collect();
        let header = (!rows.is_empty()).then(|| header.map(str::to_owned));
        let cells = |row: [String; N]| used.iter().map(|at| safe(&row[*at]).into_owned()).collect();
        Self { rows: header.into_iter().chain(rows).map(cells).collect() }
    }

    pub fn without_header(self) -> Self {
        Self { rows: self.rows.into_iter().skip(1).collect() }
    }

    pub fn in_format(&self, format: Format) -> String {
        match format {
            Format::Markdown => self.markdown(),
            _ => self.text(Screen::of(&Term::stdout())),
        }
    }

    /// Wraps the last column to fit the screen, or puts it under the others if they leave it no
    /// room. Nothing is cut, since whoever approves must see it all.
    pub fn text(&self, screen: Option<Screen>) -> String {
        let leading = self.rows.first().map_or(0, |row| row.len().saturating_sub(1));
        let width =
            |at: usize| self.rows.iter().map(|row| display_width(&row[at]) + GAP.len()).max();
        let widths: Vec<_> = (0..leading).filter_map(width).collect();
        let (columns, indent) = (screen.map_or(usize::MAX, |it| it.columns), widths.iter().sum());
        let has_room = indent + NARROWEST_COLUMN <= columns;
        let margin = " ".repeat(if has_room { indent } else { 4 });
        let wrap = |text: &str, start: &str| wrapped(text, columns, start, &margin);
        let fits = |last: &str| indent + display_width(last) <= columns;
        let is_stacked =
            !has_room && !self.rows.iter().filter_map(|it| it.last()).all(|it| fits(it));
        let line = |(last, first): (&String, &[String])| {
            let padded = first
                .iter()
                .zip(&widths)
                .map(|(cell, width)| cell.clone() + &" ".repeat(width - display_width(cell)));
            let start: String = padded.collect();
            if is_stacked {
                let filled = first.iter().filter(|cell| !cell.is_empty()).map(String::as_str);
                let above = match indent <= columns + GAP.len() {
                    true => start.trim_end().to_owned() + "\n",
                    false => wrap(&Vec::from_iter(filled).join(GAP), ""),
                };
                if last.is_empty() { above } else { above + &wrap(last, &margin) }
            } else if last.is_empty() || fits(last) {
                (start + last).trim_end().to_owned() + "\n"
            } else {
                wrap(last, &start)
            }
        };
        self.rows.iter().filter_map(|row| row.split_last()).map(line).collect()
    }

    pub fn markdown(&self) -> String {
        let Some((header, body)) = self.rows.split_first() else { return String::new() };
        let line = |row: &[String], cell: fn(&String) -> String| {
            format!("| {} |\n", Vec::from_iter(row.iter().map(cell)).join(" | "))
        };
        let head = [
            line(header, |it| it[..1].to_owned() + &it[1..].to_lowercase()),
            line(header, |_| "---".to_owned()),
        ];
        let body = body.iter().map(|row| line(row, |it| markdown::code(it).replace('|', r"\|")));
        head.into_iter().chain(body).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_is_wrapped_to_its_screen() {
        let reason = "one two three four five six seven eight";
        let fitted = |name: &str| {
            let table = Table::new(["OBJECT", "REASON"], [[name, reason].map(String::from)]);
            table.text(Some(Screen { rows: 24, columns: 40 }))
        };
        assert_eq!(
            fitted("pod/a"),
            "OBJECT   REASON\npod/a    one two three four five six\n         seven eight\n"
        );
        let below = "\npod/a-longer-name\n    one two three four five six seven\n    eight\n";
        assert!(fitted("pod/a-longer-name").ends_with(below));
    }

    #[test]
    fn a_table_leaves_out_empty_columns() {
        let table = Table::new(["ONE", "TWO", "THREE"], [["a\tb", "", "c"].map(String::from)]);
        assert_eq!(table.text(None), "ONE    THREE\na\\tb   c\n");
    }
}
