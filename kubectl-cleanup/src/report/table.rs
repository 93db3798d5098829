//! A table, for a terminal or in Markdown.

use console::Term;
use textwrap::core::display_width;

use super::screen::{Screen, longest_word, wrapped};
use super::terminal::safe;
use super::{Format, markdown};

const GAP: &str = "   ";
const MARGIN: &str = "    ";
const NARROWEST_COLUMN: usize = 30;

/// Without the columns that are empty in every row. With no row, it prints as nothing.
pub struct Table {
    /// The first is the header.
    rows: Vec<Vec<String>>,
}

/// Where a column begins, in each row.
struct Place {
    is_on_a_new_line: bool,
    indent: usize,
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

    /// Wraps the last column to fit the screen, and puts columns that find no room on further lines,
    /// the header's too. Nothing is cut, since whoever approves must see it all.
    pub fn text(&self, screen: Option<Screen>) -> String {
        let columns = screen.map_or(usize::MAX, |it| it.columns);
        let for_all = places(&Vec::from_iter(&self.rows), columns);
        if !for_all.iter().any(|it| it.is_on_a_new_line) {
            return self.rows.iter().map(|row| lines_of(row, &for_all, columns)).collect();
        }
        // Such a row, as a branch of a tree, belongs to the one above, and needs no columns.
        let is_set_apart = |row: &[String]| row[0].is_empty() && row[row.len() - 1].is_empty();
        let aligned = Vec::from_iter(self.rows.iter().filter(|row| !is_set_apart(row)));
        let places = places(&aligned, columns);
        let lines = self.rows.iter().map(|row| match is_set_apart(row) {
            true => {
                let filled = row.iter().filter(|cell| !cell.is_empty()).map(String::as_str);
                format!("{MARGIN}{}\n", Vec::from_iter(filled).join(GAP))
            }
            false => lines_of(row, &places, columns),
        });
        lines.collect()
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

fn places(rows: &[&Vec<String>], columns: usize) -> Vec<Place> {
    let (count, mut indent) = (rows.first().map_or(0, |row| row.len()), 0);
    let place = |at: usize| {
        let most = |measure: fn(&str) -> usize| rows.iter().map(|row| measure(&row[at])).max();
        let mut width = most(display_width).unwrap_or_default();
        if at + 1 == count && indent + width > columns {
            width = NARROWEST_COLUMN.max(most(longest_word).unwrap_or_default());
        }
        let is_on_a_new_line = at > 0 && indent + width > columns;
        let begins = if is_on_a_new_line { MARGIN.len() } else { indent };
        indent = begins + width + GAP.len();
        Place { is_on_a_new_line, indent: begins }
    };
    (0..count).map(place).collect()
}

fn lines_of(row: &[String], places: &[Place], columns: usize) -> String {
    let (mut text, mut line) = (String::new(), String::new());
    let mut end_line = |line: String| {
        text.extend(Some(line.trim_end()).filter(|it| !it.is_empty()).map(|it| format!("{it}\n")));
    };
    for (at, (cell, place)) in row.iter().zip(places).enumerate() {
        if place.is_on_a_new_line {
            end_line(std::mem::take(&mut line));
        }
        line += &" ".repeat(place.indent.saturating_sub(display_width(&line)));
        match at + 1 == row.len() && place.indent + display_width(cell) > columns {
            true => line = wrapped(cell, columns, &line, &" ".repeat(place.indent)),
            false => line += cell,
        }
    }
    end_line(line);
    text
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
    fn on_a_narrow_screen_each_cell_stays_under_its_header() {
        let rows = [
            ["delete", "payments", "service/checkout", "5d", "it is named"],
            ["", "", "└─ endpointslice/checkout-sqcs2", "", ""],
            ["delete", "", "volume/a", "12d", "held by example.com/a-finalizer-with-a-long-name"],
        ];
        let header = ["ACTION", "NAMESPACE", "OBJECT", "AGE", "REASON"];
        let table = Table::new(header, rows.map(|row| row.map(String::from)));
        let expected = "\
ACTION   NAMESPACE   OBJECT
    AGE
    REASON
delete   payments    service/checkout
    5d
    it is named
    └─ endpointslice/checkout-sqcs2
delete               volume/a
    12d
    held by
    example.com/a-finalizer-with-a-long-name
";
        assert_eq!(table.text(Some(Screen { rows: 24, columns: 42 })), expected);
        for columns in 44..130 {
            let text = table.text(Some(Screen { rows: 24, columns }));
            let indent_of = |word| text.lines().find_map(|line| line.find(word));
            assert!(text.lines().all(|line| display_width(line) <= columns), "{text}");
            assert_eq!(["AGE", "REASON"].map(indent_of), ["12d", "held"].map(indent_of), "{text}");
        }
    }

    #[test]
    fn a_table_leaves_out_empty_columns() {
        let table = Table::new(["ONE", "TWO", "THREE"], [["a\tb", "", "c"].map(String::from)]);
        assert_eq!(table.text(None), "ONE    THREE\na\\tb   c\n");
    }
}
