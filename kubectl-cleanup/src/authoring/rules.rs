//! Finds a rule and its test cases, which are both YAML.

use std::path::{Path, PathBuf};

use crate::catalog::FileKind;
use crate::files::documents;

/// The rule in the working folder, if there is just one and no project to build.
pub fn only_one_here() -> Option<PathBuf> {
    let files = std::fs::read_dir(".").ok()?.flatten().map(|file| PathBuf::from(file.file_name()));
    let is_rule =
        |it: &PathBuf| documents::is_document(it) && FileKind::at(it) == Some(FileKind::Rule);
    let rules: Vec<_> = files.filter(is_rule).collect();
    let [rule] = rules.try_into().ok()?;
    (!super::project::is_project(Path::new("."))).then_some(rule)
}

/// In the folder of cases beside a rule: the file of the same name, or else all of them.
pub fn cases_of(rule: &Path, folder: &str) -> PathBuf {
    let folder = rule.with_file_name(folder);
    rule.file_name().map(|name| folder.join(name)).filter(|own| own.exists()).unwrap_or(folder)
}
