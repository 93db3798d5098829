//! Reads the journals of past runs, and removes old ones.

mod members;
mod reading;
mod search;

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use jiff::Timestamp;

use crate::record::journal::Heading;
use crate::record::{RunRecord, is_run_id};
use crate::support::failure::Failure;
pub use reading::{JournalReader, PastRun, PastStep};
pub use search::{ObjectName, Sighting};

pub const RETENTION: Duration = Duration::from_secs(30 * 86_400);
/// The name that stands for the last run that deleted something.
const LAST: &str = "last";

pub struct History {
    folder: PathBuf,
}

/// A run's id, as the names of its journals give it.
pub struct RunFiles {
    id: String,
    /// Oldest first.
    files: Vec<OsString>,
}

pub(super) fn file_name(time: Timestamp, run: &str) -> String {
    format!("{}-{run}.jsonl", time.strftime("%Y%m%dT%H%M%S%.6fZ"))
}

/// Only files named like ours are ever read or removed: `--backup-dir` may hold others.
fn run_of(path: &Path) -> Option<&str> {
    let (time, run) = path.file_name()?.to_str()?.strip_suffix(".jsonl")?.split_once('-')?;
    (time.parse::<Timestamp>().is_ok() && is_run_id(run)).then_some(run)
}

impl History {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder }
    }

    /// The ids of the runs, the one that began a file most recently first.
    pub fn ids(&self) -> Result<Vec<RunFiles>> {
        let mut by_id = HashMap::<String, Vec<OsString>>::new();
        for path in self.files()? {
            let id = run_of(&path).unwrap_or_default().to_owned();
            by_id.entry(id).or_default().extend(path.file_name().map(OsString::from));
        }
        let mut ids: Vec<_> = by_id.into_iter().map(|(id, files)| RunFiles { id, files }).collect();
        ids.sort_by(|a, b| b.files.last().cmp(&a.files.last()));
        Ok(ids)
    }

    /// Takes an id, or `last`. The run may be damaged.
    pub fn find(&self, id: &str) -> Result<PastRun> {
        // A damaged line may have been a delete, and `last` must not pass over that.
        let may_have_deleted = |run: &PastRun| {
            run.damage.is_some() || run.steps.iter().any(PastStep::may_have_deleted)
        };
        for found in self.ids()?.iter().filter(|found| id == LAST || found.id == id) {
            if let Some(run) = self.load(found)?.filter(|run| id != LAST || may_have_deleted(run)) {
                return Ok(run);
            }
        }
        let wanted =
            if id == LAST { "that deleted something".to_owned() } else { format!("`{id}`") };
        let failure = Failure::new(format!("{} holds no run {wanted}", self.folder.display()));
        bail!(failure.hint(
            "`kubectl cleanup history` lists the runs; pass `--backup-dir` if the run had it"
        ))
    }

    /// `None` if the run was killed before its first line was written.
    pub fn load(&self, RunFiles { id, files }: &RunFiles) -> Result<Option<PastRun>> {
        let mut reading = JournalReader::default();
        for path in files.iter().map(|name| self.folder.join(name)) {
            let read = reading.add_file(&path);
            read.with_context(|| format!("cannot read the journal {}", path.display()))?;
        }
        // With its first line damaged, a run is known only by the name of its file.
        let time = files.first().and_then(|name| name.to_str()?.split_once('-')?.0.parse().ok());
        let run =
            RunRecord { run: id.clone(), time: time.unwrap_or_default(), ..RunRecord::default() };
        Ok(reading.finish(Heading { run, ..Heading::default() }))
    }

    /// Removes the journals that were last written longer ago than this, and counts them.
    pub fn prune(&self, age: Duration) -> Result<usize> {
        let mut removed = 0;
        for path in self.files()? {
            let modified = fs::metadata(&path).and_then(|metadata| metadata.modified());
            if modified.is_ok_and(|time| time.elapsed().is_ok_and(|elapsed| elapsed >= age)) {
                fs::remove_file(&path)
                    .with_context(|| format!("cannot remove {}", path.display()))?;
                removed += 1;
            }
        }
        Ok(removed)
    }

    /// Oldest first.
    fn files(&self) -> Result<Vec<PathBuf>> {
        let entries = match fs::read_dir(&self.folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.with_context(|| format!("cannot read {}", self.folder.display()))?,
        };
        let mut paths: Vec<_> = entries
            .flatten()
            .map(|entry| entry.path())
            .filter(|path| run_of(path).is_some())
            .collect();
        paths.sort();
        Ok(paths)
    }
}
