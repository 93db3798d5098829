//! Lists as users write them, and `@FILE`, which stands for the items in that file.
//!
//! A list often says what to spare, and an item that is misread spares nothing. So whatever could
//! be meant in two ways is refused.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::documents;

pub fn file_of(item: &str) -> Option<&Path> {
    item.strip_prefix('@').map(Path::new)
}

/// A file is remembered by its full path; a pipe can be read only once, so that is done now.
pub fn pin(item: &str) -> Result<Vec<String>> {
    match file_of(item).filter(|path| path.is_file()) {
        Some(path) => Ok(vec![format!("@{}", std::path::absolute(path)?.display())]),
        None => expand(item),
    }
}

/// What an item stands for at this moment.
pub fn expand(item: &str) -> Result<Vec<String>> {
    let Some(path) = file_of(item) else { return Ok(vec![item.to_owned()]) };
    let text = documents::read_text(path)?;
    let items = items_of(&text).with_context(|| format!("cannot understand {}", path.display()))?;
    ensure!(!items.is_empty(), "{} is empty; did the command that made it fail?", path.display());
    Ok(items)
}

/// One item as it stands between commas: bare, or in quotes.
pub fn item(written: &str) -> Result<&str> {
    let written = written.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    let unquoted = |quote| written.strip_prefix(quote)?.strip_suffix(quote);
    if let Some(item) = unquoted('"').or(unquoted('\'')).filter(|it| !it.contains(['"', '\''])) {
        return Ok(item);
    }
    let is_glob = |(open, close)| {
        let is_all_inside = written.starts_with(open) && written.ends_with(close);
        written.matches(open).count() == written.matches(close).count() && !is_all_inside
    };
    let is_strange =
        |c: char| c.is_whitespace() || c.is_control() || "\"'`“”‘’;|\u{200b}".contains(c);
    let is_plain = !written.contains(is_strange)
        && !written.starts_with('#')
        && [('[', ']'), ('{', '}'), ('(', ')')].into_iter().all(is_glob);
    ensure!(
        is_plain || file_of(written).is_some(),
        "{written:?} may not be one item: put commas between items, and quotes around one that \
         holds spaces or punctuation"
    );
    Ok(written)
}

fn items_of(text: &str) -> Result<Vec<String>> {
    if let Ok(array) = serde_json::from_str::<Vec<Value>>(text) {
        let items = array.into_iter().zip(1..).map(|(item, number)| match item {
            Value::String(text) => Ok(text),
            Value::Number(number) => Ok(number.to_string()),
            _ => bail!("item {number} is neither a string nor a number"),
        });
        return items.collect();
    }
    let mut items = Vec::new();
    for (line, number) in text.lines().flat_map(|line| line.split('\r')).zip(1..) {
        for written in without_comment(line).split(',') {
            let item = item(written).with_context(|| format!("line {number}"))?;
            items.extend((!item.is_empty()).then(|| item.to_owned()));
        }
    }
    Ok(items)
}

/// `#12` may be the number of a pull request, and `#web` at the start of a line that of a channel.
fn without_comment(line: &str) -> &str {
    let starts_comment = |at: &usize| {
        let (before, after) = (&line[..*at], &line[at + 1..]);
        let is_bare = after.starts_with([' ', '\t', '#']) || after.is_empty();
        match before.trim_start_matches('\u{feff}').trim().is_empty() {
            true => is_bare,
            false => before.ends_with([' ', '\t']) && !after.starts_with(char::is_numeric),
        }
    };
    line.match_indices('#').map(|(at, _)| at).find(starts_comment).map_or(line, |at| &line[..at])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_clear_way_of_writing_gives_the_clean_list() {
        let ways = [
            "12\n15",
            "12, 15,\r\n",
            "12\r15",
            "# open\n\n 12 # mine\n15 #note\n",
            "12\t#note, and more\n\u{feff}15",
            "[12,15]",
            "[\n  \"12\",\n  15\n]\n",
            "\"12\"\n'15'\n",
        ];
        for text in ways {
            assert_eq!(items_of(text).unwrap(), ["12", "15"], "{text:?}");
        }
        assert_eq!(items_of("'a b'\ncm/x-[0-9]*\n\"#7\"").unwrap(), ["a b", "cm/x-[0-9]*", "#7"]);
    }

    #[test]
    fn what_could_be_meant_in_two_ways_is_refused_with_its_line() {
        let lines = [
            "12 15",
            "12\tfix",
            "12;15",
            "#12",
            "12 #15",
            "- 12",
            "[12,15]",
            "[12]",
            "\"12",
            "\"12\" \"15\"",
            "{\"n\":12}",
        ];
        for line in lines {
            let error = format!("{:#}", items_of(&format!("7\r\n{line}\n")).unwrap_err());
            assert!(error.starts_with("line 2: "), "{error}");
        }
        assert!(items_of("[{\"number\": 12}]").is_err());
    }
}
