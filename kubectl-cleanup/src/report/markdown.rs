//! `-o markdown`, in GitHub's dialect. All text from elsewhere is set as code, the one place where
//! nothing becomes a link, a mention or markup.

use super::terminal::safe;

pub fn code(text: &str) -> String {
    let text = safe(text);
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let (fence, gap) = ("`".repeat(longest_run + 1), if longest_run > 0 { " " } else { "" });
    if text.is_empty() { String::new() } else { format!("{fence}{gap}{text}{gap}{fence}") }
}

pub fn item(label: &str, text: &str) -> String {
    format!("- {label} {}\n", code(text))
}

/// Joins those that are not empty.
pub fn blocks(all: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(all.into_iter().filter(|block| !block.is_empty())).join("\n")
}

#[cfg(test)]
mod tests {

    #[test]
    fn a_cell_cannot_be_left() {
        let row = ["a|b\n# c", "", "``<img> @all`"].map(String::from);
        assert_eq!(
            crate::report::table::Table::new(["A", "B", "C"], [row]).markdown(),
            "| A | C |\n| --- | --- |\n| `a\\|b\\n# c` | ``` ``<img> @all` ``` |\n"
        );
    }
}
