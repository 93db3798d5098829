//! `-o markdown`, in GitHub's dialect. All text from elsewhere is set as code, the one place where
//! nothing becomes a link, a mention or markup.

use super::terminal::safe;

pub fn code(text: &str) -> String {
    let text = safe(text);
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let (fence, gap) = ("`".repeat(longest_run + 1), if longest_run > 0 { " " } else { "" });
    if text.is_empty() { String::new() } else { format!("{fence}{gap}{text}{gap}{fence}") }
}

/// Without the columns that are empty in every row, and empty if there is no row.
pub fn table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let rows: Vec<_> = rows.into_iter().collect();
    let used: Vec<_> = (0..N).filter(|at| rows.iter().any(|row| !row[*at].is_empty())).collect();
    let line = |cell: &dyn Fn(usize) -> String| {
        format!("| {} |\n", Vec::from_iter(used.iter().map(|at| cell(*at))).join(" | "))
    };
    let head = [line(&|at| header[at].to_owned()), line(&|_| "---".to_owned())];
    let body = rows.iter().map(|row| line(&|at| code(&row[at]).replace('|', r"\|")));
    head.into_iter().filter(|_| !rows.is_empty()).chain(body).collect()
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
    use super::*;

    #[test]
    fn a_cell_cannot_be_left() {
        let row = ["a|b\n# c", "", "``<img> @all`"].map(String::from);
        assert_eq!(
            table(["A", "B", "C"], [row]),
            "| A | C |\n| --- | --- |\n| `a\\|b\\n# c` | ``` ``<img> @all` ``` |\n"
        );
    }
}
