//! Journals in a folder. A run appends to one file. One that lasts, or a plan that is applied
//! twice, has several.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use async_trait::async_trait;
use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::value::RawValue;

use super::{OpenFile, Store, StoredFile, file_name, write_line};
use crate::gate::backup::{Journal, StoredLines};
use crate::record::journal::{Heading, Line};
use crate::support::{dirs, duration};
use crate::undo::stored::{Stored, StoredObject};

/// A run that goes on starts a new file this often, so that its old entries can expire.
const ROTATION: Duration = Duration::from_secs(86_400);

pub struct Folder(pub PathBuf);

#[async_trait]
impl Store for Folder {
    async fn list(&self) -> Result<Vec<StoredFile>> {
        let entries = match fs::read_dir(&self.0) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries?,
        };
        let files = entries.flatten().filter_map(|entry| {
            let modified = fs::metadata(entry.path()).ok()?.modified().ok()?.try_into().ok()?;
            Some(StoredFile { name: entry.file_name().into_string().ok()?, modified })
        });
        Ok(files.collect())
    }

    async fn open(&self, name: &str) -> Result<Box<dyn OpenFile>> {
        let path = Arc::<Path>::from(self.0.join(name));
        Ok(Box::new(FileReader { file: BufReader::new(File::open(&path)?), path }))
    }

    async fn remove(&self, name: &str) -> Result<()> {
        Ok(fs::remove_file(self.0.join(name))?)
    }

    fn writer(&self, heading: Heading) -> Box<dyn Journal> {
        Box::new(Arc::new(Mutex::new(Writer { folder: self.0.clone(), heading, file: None })))
    }
}

impl fmt::Display for Folder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.display().fmt(f)
    }
}

struct FileReader {
    path: Arc<Path>,
    file: BufReader<File>,
}

impl Read for FileReader {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        self.file.read(into)
    }
}

impl BufRead for FileReader {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.file.fill_buf()
    }

    fn consume(&mut self, amount: usize) {
        self.file.consume(amount);
    }
}

impl OpenFile for FileReader {
    fn keep(&self, offset: u64, json: &str) -> Stored {
        Arc::new(InFile { path: self.path.clone(), offset, length: json.len() })
    }
}

#[derive(Debug)]
struct InFile {
    path: Arc<Path>,
    offset: u64,
    length: usize,
}

impl StoredObject for InFile {
    fn size(&self) -> usize {
        self.length
    }

    fn load(&self) -> Result<Box<RawValue>> {
        let read = || {
            let (mut file, mut json) =
                (File::open(&self.path)?, String::with_capacity(self.length));
            file.seek(SeekFrom::Start(self.offset))?;
            file.take(self.length as u64).read_to_string(&mut json)?;
            // The parser's message could quote a Secret.
            RawValue::from_string(json).ok().context("it has changed")
        };
        read().with_context(|| format!("cannot read the journal {}", self.path.display()))
    }
}

struct Writer {
    folder: PathBuf,
    heading: Heading,
    file: Option<CurrentFile>,
}

struct CurrentFile {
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

#[async_trait]
impl Journal for Arc<Mutex<Writer>> {
    async fn store(&self, lines: Vec<Line>) -> Result<Arc<dyn StoredLines>> {
        let writer = self.clone();
        let store = move || Writer::store(&mut writer.lock(), lines, Timestamp::now());
        Ok(Arc::new(tokio::task::spawn_blocking(store).await??))
    }

    fn append(&self, lines: &mut dyn Iterator<Item = Line>) -> Result<()> {
        self.lock().write(lines, Timestamp::now(), |_| Ok(())).map(drop)
    }
}

type Flush = fn(&File) -> std::io::Result<()>;

impl Writer {
    fn store(&mut self, lines: Vec<Line>, now: Timestamp) -> Result<Written> {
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

    fn create(&self, now: Timestamp) -> Result<CurrentFile> {
        dirs::create_private(&self.folder)?;
        // The clusters of a run share its id, and two of them may begin at once.
        let mut time = now;
        loop {
            let path = self.folder.join(file_name(time, &self.heading.run.run));
            match dirs::create_private_file(&path) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                    time += Duration::from_micros(1)
                }
                opened => {
                    let written = Written { path, length: 0 };
                    return Ok(CurrentFile { file: opened?, created: now, written });
                }
            }
        }
    }
}

impl CurrentFile {
    fn append(&mut self, mut lines: impl Iterator<Item = Line>, flush: Flush) -> Result<()> {
        let mut buffer = BufWriter::with_capacity(1 << 16, &self.file);
        lines.try_for_each(|line| write_line(&mut buffer, &line))?;
        buffer.flush()?;
        flush(&self.file)?;
        if let Some(folder) = self.written.path.parent().filter(|_| self.written.length == 0) {
            dirs::sync(folder)?;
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

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use jiff::SignedDuration;
    use serde_json::json;

    use crate::undo::history::{History, PastRun};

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
        Writer { folder: folder.to_owned(), heading, file: None }
    }

    fn read(folder: &Path) -> PastRun {
        let history = History { store: Arc::new(Folder(folder.into())), keys: Arc::default() };
        history.find("0123abcd").now_or_never().unwrap().unwrap()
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
        let run = read(folder.path());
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
            let run = read(folder.path());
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
        let run = read(folder.path());
        assert_eq!(run.damage, None);
        assert_eq!(run.steps[0].backups[0].load().unwrap().get(), nested(9_000));
    }
}
