//! `@FILE` in a list, which stands for the items in that file.

use std::path::Path;

use anyhow::{Result, ensure};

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
    let lines = text.split(['\n', '\r']).filter(|line| !line.trim_start().starts_with("# "));
    let items = lines.flat_map(|line| line.split(" # ").next().unwrap_or_default().split(','));
    let items = items.map(str::trim).filter(|item| !matches!(*item, "" | "#"));
    let items: Vec<_> = items.map(str::to_owned).collect();
    ensure!(!items.is_empty(), "{} is empty; did the command that made it fail?", path.display());
    Ok(items)
}
