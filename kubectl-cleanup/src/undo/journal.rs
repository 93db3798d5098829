//! Writes a run's journal.
//!
//! A journal is a file of JSON lines named `<time>-<run>.jsonl`. A run that lasts, or a plan that
//! is applied twice, has several.

use std::fs::{self, File, OpenOptions};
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

use super::history::{History, file_name};
use super::identity::cluster_id;
use crate::gate::backup::{Journal, StoredLines};
use crate::model::source::Source;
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
    /// Journals that are older are removed whenever a file is begun. `None` removes none.
    retention: Option<Duration>,
    /// Created with the first line, so that a run that writes nothing leaves nothing.
    file: Option<OpenFile>,
    has_begun: bool,
}

struct OpenFile {
    file: File,
    created: Timestamp,
    written: Written,
}

/// The whole lines at the start of a file.
#[derive(Debug, Clone)]
struct Written {
    path: PathBuf,
    length: u64,
}

impl StoredLines for Written {
    /// An open file can still be written to after it has been removed, so only its name can tell.
    fn exist(&self) -> bool {
        fs::metadata(&self.path).is_ok_and(|it| it.len() >= self.length)
    }
}

impl JournalFile {
    pub fn new(
        folder: PathBuf,
        retention: Option<Duration>,
        heading: Heading,
        source: Arc<dyn Source>,
    ) -> Self {
        let writer = Writer { folder, heading, retention, file: None, has_begun: false };
        Self { writer: Arc::new(Mutex::new(writer)), source, identified: OnceCell::new() }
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
    async fn store(&self, lines: Vec<Line>) -> Result<Arc<dyn StoredLines>> {
        self.identified.get_or_init(|| self.identify()).await;
        let writer = self.writer.clone();
        let store = move || writer.lock().store(lines, Timestamp::now());
        Ok(Arc::new(tokio::task::spawn_blocking(store).await??))
    }

    fn append(&self, lines: &mut dyn Iterator<Item = Line>) -> Result<()> {
        let mut writer = self.writer.lock();
        if writer.has_begun {
            writer.write(lines, Timestamp::now(), |_| Ok(()))?;
        }
        Ok(())
    }
}

type Flush = fn(&File) -> std::io::Result<()>;

impl Writer {
    fn store(&mut self, lines: Vec<Line>, now: Timestamp) -> Result<Written> {
        self.has_begun = true;
        self.file.take_if(|it| duration::between(it.created, now) > ROTATION);
        self.write(lines, now, File::sync_data)
    }

    /// After a failure, the next write begins a new file.
    fn write(
        &mut self,
        lines: impl IntoIterator<Item = Line>,
        now: Timestamp,
        flush: Flush,
    ) -> Result<Written> {
        let open = self.file.take().filter(|it| it.written.exist());
        let heading = open.is_none().then(|| Line::Run(self.heading.clone()));
        let written = open.map_or_else(|| self.create(now), Ok).and_then(|mut file| {
            let appended = file.append(heading.into_iter().chain(lines), flush);
            appended.inspect_err(|_| file.discard_unfinished())?;
            Ok(self.file.insert(file).written.clone())
        });
        written.with_context(|| format!("cannot write the journal in {}", self.folder.display()))
    }

    fn create(&self, now: Timestamp) -> Result<OpenFile> {
        dirs::create_private(&self.folder)?;
        if let Some(retention) = self.retention
            && let Err(error) = History::new(self.folder.clone()).prune(retention)
        {
            tracing::warn!("{error:#}");
        }
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        options.write(true).create_new(true);
        // The clusters of a run share its id, and two of them may begin at once.
        let mut time = now;
        loop {
            let path = self.folder.join(file_name(time, &self.heading.run.run));
            match options.open(&path) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                    time += Duration::from_micros(1)
                }
                opened => {
                    let written = Written { path, length: 0 };
                    return Ok(OpenFile { file: opened?, created: now, written });
                }
            }
        }
    }
}

impl OpenFile {
    fn append(&mut self, mut lines: impl Iterator<Item = Line>, flush: Flush) -> Result<()> {
        let mut buffer = BufWriter::with_capacity(1 << 16, &self.file);
        lines.try_for_each(|line| write_line(&mut buffer, &line))?;
        buffer.flush()?;
        flush(&self.file)?;
        if let Some(folder) = self.written.path.parent().filter(|_| self.written.length == 0) {
            sync_folder(folder)?;
        }
        self.written.length = self.file.metadata()?.len();
        Ok(())
    }

    /// Gives a full disk back the room of lines that no write rests on. Readers pass over half a
    /// line, so it does not matter if this fails too.
    fn discard_unfinished(&self) {
        drop(match self.written.length {
            0 => fs::remove_file(&self.written.path),
            length => self.file.set_len(length),
        });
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
    use crate::record::RunRecord;
    use crate::record::{FORMAT_VERSION, StepRecord};

    fn writer(folder: &Path) -> Writer {
        let run = RunRecord {
            format_version: FORMAT_VERSION,
            run: "0123abcd".into(),
            ..RunRecord::default()
        };
        let heading = Heading { run, ..Heading::default() };
        Writer { folder: folder.to_owned(), heading, retention: None, file: None, has_begun: false }
    }

    fn backup(name: &str, patch: serde_json::Value, object: &str) -> Vec<Line> {
        let step = Step::new(
            target(&format!("pods/web/{name}"), json!({})),
            Action::Patch(patch.into()),
            "why".into(),
        );
        let object = Some(RawValue::from_string(object.to_owned()).unwrap().into());
        vec![Line::Backup {
            continues: None,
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
    fn lines_that_were_removed_or_cut_are_known_to_be_and_the_next_go_to_a_new_file() {
        let losses: [fn(&Path) -> std::io::Result<()>; 3] = [
            |file| fs::remove_file(file),
            |file| fs::remove_dir_all(file.parent().unwrap()),
            |file| fs::write(file, ""),
        ];
        for lose in losses {
            let folder = tempfile::tempdir().unwrap();
            let mut writer = writer(folder.path());
            let first = writer.store(backup("a", json!({}), "{}"), Timestamp::now()).unwrap();
            assert!(first.exist());
            lose(&first.path).unwrap();
            let second = writer.store(backup("b", json!({}), "{}"), Timestamp::now()).unwrap();
            assert!(!first.exist() && second.exist());
            let run = History::new(folder.path().to_owned()).find("0123abcd").unwrap();
            assert_eq!(Vec::from_iter(run.steps.iter().map(|it| &*it.record.object.name)), ["b"]);
        }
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
