//! Reads the journals of past runs, and removes old ones.

mod members;
mod reading;
mod search;

use std::collections::HashMap;
use std::io::{BufRead, Write};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures::{Stream, StreamExt, stream};
use jiff::Timestamp;

use super::keys::Keys;
use super::store::{OpenFile, Store, StoredFile};
use crate::record::RunRecord;
use crate::record::journal::{Heading, Line};
use crate::support::duration;
use crate::support::failure::Failure;
pub use reading::{JournalReader, PastRun, PastStep};
pub use search::{ObjectName, Sighting};

/// The name that stands for the last run that deleted something.
const LAST: &str = "last";
/// A bucket answers slowly, but many requests at once.
const AT_ONCE: usize = 8;

#[derive(Clone)]
pub struct History {
    pub store: Arc<dyn Store>,
    pub keys: Arc<Keys>,
}

/// A run's id, as the names of its files give it.
pub struct RunFiles {
    id: String,
    began: Timestamp,
    /// Oldest first.
    files: Vec<String>,
}

impl History {
    /// The run that began a file most recently first.
    pub async fn runs(&self) -> Result<impl Stream<Item = Result<PastRun>>> {
        let runs = stream::iter(self.ids().await?).map(|id| self.load(id)).buffered(AT_ONCE);
        Ok(runs.filter_map(async |run| run.transpose()))
    }

    /// Takes an id, or `last`. The run may be damaged.
    pub async fn find(&self, id: &str) -> Result<PastRun> {
        // A damaged line may have been a delete, and `last` must not pass over that.
        let may_have_deleted = |run: &PastRun| {
            run.damage.is_some() || run.steps.iter().any(PastStep::may_have_deleted)
        };
        for found in self.ids().await?.into_iter().filter(|found| id == LAST || found.id == id) {
            if let Some(run) =
                self.load(found).await?.filter(|it| id != LAST || may_have_deleted(it))
            {
                return Ok(run);
            }
        }
        let wanted =
            if id == LAST { "that deleted something".to_owned() } else { format!("`{id}`") };
        let failure = Failure::new(format!("{} holds no run {wanted}", self.store));
        bail!(failure.hint(
            "`kubectl cleanup history` lists the runs; pass `--backup-dir` if the run had it"
        ))
    }

    /// Removes the files that were last written longer ago than this, and counts them.
    pub async fn prune(&self, age: Duration) -> Result<usize> {
        let old = self.older_than(age).await?;
        for file in &old {
            self.remove(file).await?;
        }
        Ok(old.len())
    }

    /// Like [`prune`](Self::prune), but leaves what another writer has asked to keep for longer.
    pub async fn prune_expired(&self, retention: Duration) -> Result<()> {
        for file in self.older_than(retention).await? {
            let mut first_line = Vec::new();
            self.open(&file.name).await?.read_until(b'\n', &mut first_line)?;
            let own = match serde_json::from_slice(&first_line) {
                Ok(Line::<()>::Run(heading)) => heading.retention_seconds,
                _ => None,
            };
            if own.is_none_or(|seconds| age_of(&file) >= Duration::from_secs(seconds)) {
                self.remove(&file).await?;
            }
        }
        Ok(())
    }

    /// Writes the whole lines of every file, oldest first.
    pub async fn export(&self, to: &mut impl Write) -> Result<()> {
        for StoredFile { name, .. } in self.files().await? {
            let (mut file, mut line) = (self.open(&name).await?, Vec::new());
            while file.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
                to.write_all(&line)?;
                line.clear();
            }
        }
        Ok(to.flush()?)
    }

    async fn ids(&self) -> Result<Vec<RunFiles>> {
        let mut by_id = HashMap::new();
        for file in self.files().await? {
            let Some((began, id)) = file.time_and_run() else { continue };
            let new = || RunFiles { id: id.to_owned(), began, files: Vec::new() };
            by_id.entry(id.to_owned()).or_insert_with(new).files.push(file.name);
        }
        let mut ids: Vec<_> = by_id.into_values().collect();
        ids.sort_by(|a, b| b.files.last().cmp(&a.files.last()));
        Ok(ids)
    }

    /// `None` if the run was killed before its first line was written.
    async fn load(&self, RunFiles { id, began, files }: RunFiles) -> Result<Option<PastRun>> {
        let mut reading = JournalReader::default();
        let opened = files.iter().map(async |name| (name, self.open(name).await));
        let mut opened = stream::iter(Vec::from_iter(opened)).buffered(AT_ONCE);
        while let Some((name, file)) = opened.next().await {
            let place = self.place_of(name);
            let read = reading.add_file(&place, file?, &self.keys);
            read.with_context(|| format!("cannot read the journal {place}"))?;
        }
        // With its first line damaged, a run is known only by the name of its file.
        let run = RunRecord { run: id, time: began, ..RunRecord::default() };
        Ok(reading.finish(Heading { run, ..Heading::default() }))
    }

    async fn open(&self, name: &str) -> Result<Box<dyn OpenFile>> {
        let opened = self.store.open(name).await;
        opened.with_context(|| format!("cannot read the journal {}", self.place_of(name)))
    }

    async fn remove(&self, StoredFile { name, .. }: &StoredFile) -> Result<()> {
        let removed = self.store.remove(name).await;
        removed.with_context(|| format!("cannot remove {}", self.place_of(name)))
    }

    async fn older_than(&self, age: Duration) -> Result<Vec<StoredFile>> {
        Ok(self.files().await?.into_iter().filter(|file| age_of(file) >= age).collect())
    }

    /// Those of journals, oldest first.
    async fn files(&self) -> Result<Vec<StoredFile>> {
        let listed = self.store.list().await;
        let mut files = listed.with_context(|| format!("cannot read {}", self.store))?;
        files.retain(|file| file.time_and_run().is_some());
        files.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(files)
    }

    fn place_of(&self, name: &str) -> String {
        format!("{}/{name}", self.store)
    }
}

fn age_of(file: &StoredFile) -> Duration {
    duration::between(file.modified, Timestamp::now())
}
