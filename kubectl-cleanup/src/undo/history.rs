//! Reads the journals of past runs, and removes old ones.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::model::{Outcome, Verb, invites_deletion};
use crate::record::journal::{Content, Ending, Heading, Line};
use crate::record::{FORMAT_VERSION, StepRecord, is_run_id};
use crate::support::failure::Failure;

pub const RETENTION: Duration = Duration::from_secs(30 * 86_400);
/// The name that stands for the last run that deleted something.
const LAST: &str = "last";

pub struct History {
    folder: PathBuf,
}

pub struct PastRun {
    pub heading: Heading,
    pub steps: Vec<PastStep>,
    /// Names the first line that could not be read. The others still count.
    pub damage: Option<String>,
}

/// A run's id, as the names of its journals give it.
pub struct FoundId {
    id: String,
    /// Oldest first.
    files: Vec<OsString>,
}

pub struct PastStep {
    pub record: StepRecord,
    /// The target as it was judged.
    pub object: Option<Box<RawValue>>,
    pub contents: Vec<Content>,
    pub version_after: Option<String>,
    /// The run was killed, or an answer was lost, so the outcome may be behind the truth.
    pub uncertain: bool,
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
    pub fn ids(&self) -> Result<Vec<FoundId>> {
        let mut by_id = HashMap::<String, Vec<OsString>>::new();
        for path in self.files()? {
            let id = run_of(&path).unwrap_or_default().to_owned();
            by_id.entry(id).or_default().extend(path.file_name().map(OsString::from));
        }
        let mut ids: Vec<_> = by_id.into_iter().map(|(id, files)| FoundId { id, files }).collect();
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
            if let Some(run) = self.read(found)?.filter(|run| id != LAST || may_have_deleted(run)) {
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

    /// A run that is whole. `None` if it was killed before its first line was.
    pub fn load(&self, id: &FoundId) -> Result<Option<PastRun>> {
        match self.read(id)? {
            Some(PastRun { damage: Some(damage), .. }) => bail!(damage),
            run => Ok(run),
        }
    }

    fn read(&self, id: &FoundId) -> Result<Option<PastRun>> {
        let mut reading = Reading::default();
        for path in id.files.iter().map(|name| self.folder.join(name)) {
            reading
                .add_file(&path)
                .with_context(|| format!("cannot read the journal {}", path.display()))?;
        }
        let Reading { heading, steps, damage, .. } = reading;
        match (heading, damage) {
            (None, Some(damage)) => bail!(damage),
            (heading, damage) => Ok(heading.map(|heading| PastRun { heading, steps, damage })),
        }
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

#[derive(Default)]
struct Reading {
    heading: Option<Heading>,
    steps: Vec<PastStep>,
    positions: HashMap<String, usize>,
    damage: Option<String>,
}

impl Reading {
    fn add_file(&mut self, path: &Path) -> Result<()> {
        let (mut file, mut line) = (BufReader::new(File::open(path)?), Vec::new());
        for number in 1.. {
            line.clear();
            file.read_until(b'\n', &mut line)?;
            if number == 1 {
                let header: Value = serde_json::from_slice(&line).unwrap_or_default();
                let version = header["run"]["formatVersion"].as_u64();
                ensure!(
                    version.is_none_or(|it| it == u64::from(FORMAT_VERSION)),
                    "it needs a newer kubectl-cleanup"
                );
            }
            match serde_json::from_slice(&line) {
                Ok(line) => self.add(line),
                // A run that was killed may leave half a line, whose step was never sent.
                Err(_) if !line.ends_with(b"\n") => break,
                // The parser's message could quote a Secret.
                Err(_) if self.damage.is_none() => {
                    self.damage = Some(format!("line {number} of {} is damaged", path.display()));
                }
                Err(_) => {}
            }
        }
        Ok(())
    }

    fn add(&mut self, line: Line) {
        match line {
            Line::Run(heading) => drop(self.heading.get_or_insert(heading)),
            Line::Backup { step, object, contents } => {
                let past = self.step(step);
                (past.object, past.contents, past.uncertain) = (object, contents, true);
            }
            Line::Outcome(Ending { step, resource_version, uncertain }) => {
                // When a plan is applied again, what it did the first time stays done.
                let earlier = self.positions.get(&step.id).map(|at| self.steps[*at].record.outcome);
                if earlier != Some(Outcome::Done) {
                    let past = self.step(step);
                    (past.version_after, past.uncertain) = (resource_version, uncertain);
                }
            }
        }
    }

    fn step(&mut self, record: StepRecord) -> &mut PastStep {
        let at = *self.positions.entry(record.id.clone()).or_insert(self.steps.len());
        match self.steps.get_mut(at) {
            Some(past) => past.record = record,
            None => self.steps.push(PastStep {
                record,
                object: None,
                contents: Vec::new(),
                version_after: None,
                uncertain: false,
            }),
        }
        &mut self.steps[at]
    }
}

impl PastStep {
    pub fn may_have_deleted(&self) -> bool {
        let StepRecord { action, object, body, may_delete, outcome, .. } = &self.record;
        // Older journals do not say it of a patch.
        let invites = |patch| *may_delete || invites_deletion(&object.api_type(), patch);
        let deletes = *action == Verb::Delete
            || (*action == Verb::Patch && body.as_ref().is_some_and(invites));
        deletes && (outcome.is_carried_out() || self.uncertain)
    }
}
