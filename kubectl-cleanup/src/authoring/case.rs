//! A test case, as its author writes it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;
use walkdir::WalkDir;

use super::expectation::Expectation;
use super::world::World;
use crate::files::{Files, documents};
use crate::model::{Cluster, MAIN};

/// 2030-01-01.
const DEFAULT_TIME: Timestamp = Timestamp::constant(1_893_456_000, 0);

pub struct Case {
    pub title: String,
    /// What `@FILE` is relative to.
    pub folder: PathBuf,
    pub words: Vec<String>,
    /// Those with objects, other than `main`.
    pub roles: Vec<String>,
    pub world: World,
    pub expect: Expectation,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a case, with `objects` and `expect`")]
struct Written {
    name: Option<String>,
    arguments: Option<Words>,
    now: Option<String>,
    objects: Option<Vec<Value>>,
    #[serde(default)]
    clusters: BTreeMap<String, Vec<Value>>,
    expect: Expectation,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "`arguments` must be a string or a list of strings")]
enum Words {
    Line(String),
    Split(Vec<String>),
}

/// The cases in a file, or in the YAML and JSON files below a folder.
pub fn read(path: &Path) -> Result<Vec<Case>> {
    let mut cases = Vec::new();
    let entries = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
    let is_hidden = |name: &std::ffi::OsStr| name.as_encoded_bytes().starts_with(b".");
    for entry in entries.filter_entry(|entry| entry.depth() == 0 || !is_hidden(entry.file_name())) {
        let entry = entry.map_err(|error| anyhow!("cannot read the cases: {error}"))?;
        if !entry.file_type().is_dir()
            && (entry.depth() == 0 || documents::is_document(entry.path()))
        {
            cases.extend(read_file(entry.path())?);
        }
    }
    ensure!(!cases.is_empty(), "{} holds no case", path.display());
    Ok(cases)
}

fn read_file(file: &Path) -> Result<Vec<Case>> {
    let documents = documents::read_documents(file)?;
    ensure!(!documents.is_empty(), "{} holds no case", file.display());
    let is_alone = documents.len() == 1;
    let cases = (1..).zip(documents).map(|(number, document)| {
        let place = if is_alone {
            file.display().to_string()
        } else {
            format!("{}, case {number}", file.display())
        };
        Case::new(file, &place, document).with_context(|| format!("cannot understand {place}"))
    });
    cases.collect()
}

impl Case {
    fn new(file: &Path, place: &str, document: Value) -> Result<Self> {
        let written = Written::deserialize(document)?;
        let now = written.now.map_or(Ok(DEFAULT_TIME), |now| now.parse());
        let mut files = Files::new(Vec::new(), Some(now.context("`now` is not an RFC 3339 time")?));
        let mut roles = Vec::new();
        let main = (MAIN.to_owned(), written.objects.unwrap_or_default());
        for (name, items) in [main].into_iter().chain(written.clusters) {
            let (role, prefix) = name.split_at(name.find('/').unwrap_or(name.len()));
            let prefix = Some(prefix.to_owned()).filter(|prefix| !prefix.is_empty());
            let mut objects = Vec::new();
            documents::unpack(items.into(), &mut objects)
                .with_context(|| format!("the objects of {name}"))?;
            files.add(&Cluster { role: role.to_owned(), prefix }, objects)?;
            if role != MAIN && !roles.iter().any(|known| known == role) {
                roles.push(role.to_owned());
            }
        }
        let words = match written.arguments {
            Some(Words::Line(line)) => {
                shlex::split(&line).context("`arguments` has an open quote")?
            }
            Some(Words::Split(words)) => words,
            None => Vec::new(),
        };
        Ok(Self {
            title: written
                .name
                .map_or(place.to_owned(), |name| format!("{}: {name}", file.display())),
            folder: std::path::absolute(file)?.with_file_name(""),
            words,
            roles,
            world: World(files),
            expect: written.expect,
        })
    }
}
