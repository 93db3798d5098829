//! Writes a run's journal.
//!
//! A journal is a file of JSON lines named `<time>-<run>.jsonl`. A run that lasts, or a plan that
//! is applied twice, has several.

use std::fs::{File, OpenOptions};
use std::io::{BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use async_trait::async_trait;
use futures::future::join_all;
use jiff::Timestamp;
use parking_lot::Mutex;
use serde::Serialize;
use tokio::sync::OnceCell;
use tokio::time::timeout;

use super::history::{History, RETENTION, file_name};
use super::identity::cluster_id;
use crate::gate::backup::Journal;
use crate::model::source::Source;
use crate::record::RunRecord;
use crate::record::journal::{Heading, Line};
use crate::support::{dirs, duration};

/// A run that goes on starts a new file this often, so that its old entries can expire.
const ROTATION: Duration = Duration::from_secs(86_400);
const IDENTIFICATION: Duration = Duration::from_secs(5);

pub struct JournalFile {
    writer: Arc<Mutex<Writer>>,
    /// Asked which clusters these are, before the first line.
    source: Arc<dyn Source>,
    identified: OnceCell<()>,
}

struct Writer {
    folder: PathBuf,
    heading: Heading,
    /// Created with the first line, so that a run that writes nothing leaves nothing.
    file: Option<BufWriter<File>>,
    /// When the latest file was.
    created: Option<Timestamp>,
}

impl JournalFile {
    pub fn new(folder: PathBuf, run: RunRecord, source: Arc<dyn Source>) -> Self {
        let heading = Heading { run, user: whoami::fallible::username().unwrap_or_default() };
        let writer = Arc::new(Mutex::new(Writer { folder, heading, file: None, created: None }));
        Self { writer, source, identified: OnceCell::new() }
    }

    /// A cluster that does not tell is known by its address, and its own steps will fail anyway.
    async fn identify(&self) {
        let mut clusters = self.writer.lock().heading.run.clusters.clone();
        let ids = clusters.iter_mut().map(async |it| {
            let id = timeout(IDENTIFICATION, cluster_id(&*self.source, &it.role)).await;
            it.id = id.ok().and_then(Result::ok).flatten();
        });
        join_all(ids).await;
        self.writer.lock().heading.run.clusters = clusters;
    }
}

#[async_trait]
impl Journal for JournalFile {
    async fn store(&self, lines: Vec<Line>) -> Result<()> {
        self.identified.get_or_init(|| self.identify()).await;
        let writer = self.writer.clone();
        tokio::task::spawn_blocking(move || writer.lock().store(lines, Timestamp::now())).await?
    }

    fn append(&self, lines: &mut dyn Iterator<Item = Line>) -> Result<()> {
        let mut writer = self.writer.lock();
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
        options.append(true).create_new(true);
        // The members of a group share an id, and two of them may begin at once.
        let mut time = now;
        let file = loop {
            match options.open(self.folder.join(file_name(time, &self.heading.run.run))) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                    time += Duration::from_micros(1)
                }
                opened => break opened?,
            }
        };
        let mut file = BufWriter::with_capacity(1 << 16, file);
        write_line(&mut file, &Line::Run(self.heading.clone()))?;
        sync_folder(&self.folder)?;
        self.created = Some(now);
        Ok(file)
    }
}

fn write_line(file: &mut impl Write, line: &Line) -> Result<()> {
    line.serialize(&mut serde_json::Serializer::with_formatter(&mut *file, OneLine))?;
    Ok(file.write_all(b"\n")?)
}

struct OneLine;

impl serde_json::ser::Formatter for OneLine {
    /// An object is stored as the server sent it, and in JSON a raw newline is only ever spacing.
    fn write_raw_fragment<W: ?Sized + Write>(
        &mut self,
        to: &mut W,
        json: &str,
    ) -> std::io::Result<()> {
        json.split('\n').try_for_each(|piece| to.write_all(piece.as_bytes()))
    }
}

/// A new file's name is durable only once its folder is. Windows cannot open a folder.
fn sync_folder(folder: &Path) -> std::io::Result<()> {
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}

#[cfg(test)]
mod tests {
    use jiff::SignedDuration;
    use serde_json::json;
    use serde_json::value::RawValue;

    use super::*;
    use crate::gate::fixtures::target;
    use crate::model::{Action, Outcome, Step};
    use crate::record::{FORMAT_VERSION, StepRecord};

    fn writer(folder: &Path) -> Writer {
        let run = RunRecord {
            format_version: FORMAT_VERSION,
            run: "0123abcd".into(),
            ..RunRecord::default()
        };
        let heading = Heading { run, user: String::new() };
        Writer { folder: folder.to_owned(), heading, file: None, created: None }
    }

    fn backup(name: &str, patch: serde_json::Value, object: &str) -> Vec<Line> {
        let step = Step::new(
            target(&format!("pods/web/{name}"), json!({})),
            Action::Patch(patch.into()),
            "why".into(),
        );
        let object = Some(RawValue::from_string(object.to_owned()).unwrap().into());
        vec![Line::Backup {
            step: StepRecord::of(&step, Outcome::Planned),
            object,
            contents: Vec::new(),
        }]
    }

    #[test]
    fn a_run_that_lasts_starts_a_file_each_day_and_is_read_as_one() {
        let folder = tempfile::tempdir().unwrap();
        let (mut writer, start) = (writer(folder.path()), Timestamp::now());
        for (hours, files) in [(0, 1), (23, 1), (25, 2), (48, 2), (50, 3)] {
            let lines = backup(&hours.to_string(), json!({}), &format!("{{\"at\":\n{hours}}}"));
            writer.store(lines, start + SignedDuration::from_hours(hours)).unwrap();
            assert_eq!(folder.path().read_dir().unwrap().count(), files, "after {hours} hours");
        }
        let run = History::new(folder.path().to_owned()).find("0123abcd").unwrap();
        let objects = run.steps.iter().map(|step| step.backups[0].load().unwrap().to_string());
        assert_eq!(String::from_iter(objects), r#"{"at":0}{"at":23}{"at":25}{"at":48}{"at":50}"#);
    }

    #[test]
    fn whatever_is_written_can_be_read_back() {
        let nested = |depth: usize| format!("{}1{}", r#"{"a":"#.repeat(depth), "}".repeat(depth));
        let folder = tempfile::tempdir().unwrap();
        // The deepest body that a policy's step can have.
        let lines = backup("a", nested(126).parse().unwrap(), &nested(9_000));
        writer(folder.path()).store(lines, Timestamp::now()).unwrap();
        let run = History::new(folder.path().to_owned()).find("0123abcd").unwrap();
        assert_eq!(run.damage, None);
        assert_eq!(run.steps[0].backups[0].load().unwrap().get(), nested(9_000));
    }
}
