//! Writes a run's journal.
//!
//! A journal is a file of JSON lines named `<time>-<run>.jsonl`. A run that lasts, or a plan that
//! is applied twice, has several.

use std::fs::{File, OpenOptions};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use async_trait::async_trait;
use jiff::Timestamp;
use parking_lot::Mutex;

use super::history::{History, RETENTION, file_name};
use crate::gate::backup::Journal;
use crate::record::RunRecord;
use crate::record::journal::{Heading, Line};
use crate::support::{dirs, duration};

/// A run that goes on starts a new file this often, so that its old entries can expire.
const ROTATION: Duration = Duration::from_secs(86_400);

pub struct JournalFile(Arc<Mutex<Writer>>);

struct Writer {
    folder: PathBuf,
    heading: Heading,
    /// Created with the first line, so that a run that writes nothing leaves nothing.
    file: Option<BufWriter<File>>,
    /// When the latest file was.
    created: Option<Timestamp>,
}

impl JournalFile {
    pub fn new(folder: PathBuf, run: RunRecord) -> Self {
        let heading = Heading { run, user: whoami::fallible::username().unwrap_or_default() };
        Self(Arc::new(Mutex::new(Writer { folder, heading, file: None, created: None })))
    }
}

#[async_trait]
impl Journal for JournalFile {
    async fn store(&self, lines: Vec<Line>) -> Result<()> {
        let writer = self.0.clone();
        tokio::task::spawn_blocking(move || writer.lock().store(lines, Timestamp::now())).await?
    }

    fn append(&self, lines: &mut dyn Iterator<Item = Line>) -> Result<()> {
        let mut writer = self.0.lock();
        match writer.created {
            Some(_) => writer.write(lines, Timestamp::now(), |_| Ok(())),
            None => Ok(()),
        }
    }
}

impl Writer {
    fn store(&mut self, lines: Vec<Line>, now: Timestamp) -> Result<()> {
        self.file.take_if(|_| self.created.is_some_and(|at| duration::between(at, now) > ROTATION));
        self.write(lines, now, File::sync_data)
    }

    /// After a failure the file may end in half a line, so it is given up for a new one.
    fn write(
        &mut self,
        lines: impl IntoIterator<Item = Line>,
        now: Timestamp,
        finish: fn(&File) -> std::io::Result<()>,
    ) -> Result<()> {
        let written = self.file.take().map_or_else(|| self.create(now), Ok).and_then(|mut file| {
            lines.into_iter().try_for_each(|line| write_line(&mut file, &line))?;
            file.flush()?;
            finish(file.get_ref())?;
            self.file = Some(file);
            Ok(())
        });
        written.with_context(|| format!("cannot write the journal in {}", self.folder.display()))
    }

    fn create(&mut self, now: Timestamp) -> Result<BufWriter<File>> {
        dirs::create_private(&self.folder)?;
        if let Err(error) = History::new(self.folder.clone()).prune(RETENTION) {
            tracing::warn!("{error:#}");
        }
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let path = self.folder.join(file_name(now, &self.heading.run.run));
        let mut file =
            BufWriter::with_capacity(1 << 16, options.append(true).create_new(true).open(path)?);
        write_line(&mut file, &Line::Run(self.heading.clone()))?;
        sync_folder(&self.folder)?;
        self.created = Some(now);
        Ok(file)
    }
}

fn write_line(file: &mut impl Write, line: &Line) -> Result<()> {
    let mut bytes = serde_json::to_vec(line)?;
    // An object is stored as the server sent it, and in JSON a raw newline is only ever spacing.
    bytes.retain(|byte| *byte != b'\n');
    bytes.push(b'\n');
    Ok(file.write_all(&bytes)?)
}

/// A new file's name is durable only once its folder is. Windows cannot open a folder.
fn sync_folder(folder: &Path) -> std::io::Result<()> {
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}
