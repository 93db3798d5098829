//! Finds a rule and its test cases, which are both YAML.

use std::path::{Path, PathBuf};

use crate::files::documents;

/// Keys that a rule or a Kyverno policy has at its top, and a case does not.
const TELLING_KEYS: [&str; 3] = ["rule", "delete", "apiVersion"];

/// One that is broken counts too, so that it is reported as a rule.
pub fn is_rule(path: &Path) -> bool {
    let has_key = |key: &&str| match documents::read_documents(path) {
        Ok(documents) => documents.iter().any(|document| document.get(key).is_some()),
        Err(_) => documents::read_text(path)
            .is_ok_and(|text| text.lines().any(|line| line.starts_with(&format!("{key}:")))),
    };
    path.is_file() && TELLING_KEYS.iter().any(has_key)
}

/// The rule in the working folder, if there is just one and no project to build.
pub fn only_one_here() -> Option<PathBuf> {
    let files = std::fs::read_dir(".").ok()?.flatten().map(|file| PathBuf::from(file.file_name()));
    let rules: Vec<_> = files.filter(|it| documents::is_document(it) && is_rule(it)).collect();
    let [rule] = rules.try_into().ok()?;
    (!super::project::is_project(Path::new("."))).then_some(rule)
}

/// In the folder of cases beside a rule: the file of the same name, or else all of them.
pub fn cases_of(rule: &Path, folder: &str) -> PathBuf {
    let folder = rule.with_file_name(folder);
    rule.file_name().map(|name| folder.join(name)).filter(|own| own.exists()).unwrap_or(folder)
}
