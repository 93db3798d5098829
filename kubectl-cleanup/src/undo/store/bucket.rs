//! Journals in a bucket. An object there cannot be appended to, so each flush is a file of its
//! own, and many writers need no lock.

use std::fmt;
use std::io::Cursor;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use bytes::Bytes;
use jiff::Timestamp;
use object_store::aws::AmazonS3Builder;
use object_store::azure::MicrosoftAzureBuilder;
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt, RetryConfig};
use parking_lot::Mutex;

use super::{OpenFile, Store, StoredFile, file_name, write_line};
use crate::gate::backup::{Journal, StoredLines};
use crate::record::journal::{Heading, Line};
use crate::support::failure::Failure;
use crate::support::text::Text;
use crate::undo::stored::Stored;

/// Outcomes wait this long for others, or for the next backup, to share a file with.
const GATHERING: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Bucket {
    store: Arc<dyn ObjectStore>,
    folder: Path,
    described: String,
}

impl Bucket {
    /// Credentials come from each cloud's usual variables, or from the identity of the workload.
    pub fn at(url: &str) -> Result<Self> {
        crate::support::http::choose_cryptography();
        let (scheme, rest) = url.split_once("://").unwrap_or_default();
        let (name, folder) = rest.split_once('/').unwrap_or((rest, ""));
        let root = format!("{scheme}://{name}");
        let retry = RetryConfig {
            max_retries: 5,
            retry_timeout: Duration::from_secs(30),
            ..RetryConfig::default()
        };
        let store: object_store::Result<Arc<dyn ObjectStore>> = match scheme {
            "s3" => (AmazonS3Builder::from_env().with_url(root).with_retry(retry).build())
                .map(|it| Arc::new(it) as _),
            "gs" => {
                (GoogleCloudStorageBuilder::from_env().with_url(root).with_retry(retry).build())
                    .map(|it| Arc::new(it) as _)
            }
            "az" => (MicrosoftAzureBuilder::from_env().with_url(root).with_retry(retry).build())
                .map(|it| Arc::new(it) as _),
            _ => {
                let failure = Failure::new(format!("journals cannot be kept at `{scheme}://`"));
                bail!(failure.hint("use a folder, `s3://`, `gs://` or `az://`").usage())
            }
        };
        let store = store.with_context(|| format!("cannot use the bucket {url}"))?;
        Ok(Self { store, folder: Path::parse(folder)?, described: url.to_owned() })
    }

    /// Takes what `history export` has printed, in which each file begins with its heading.
    pub async fn of_export(export: Vec<u8>) -> Result<Self> {
        let (store, described) = (Arc::new(InMemory::new()), "the standard input".to_owned());
        let bucket = Self { store, folder: Path::default(), described };
        let mut files = Vec::<(String, Vec<u8>)>::new();
        for line in export.split_inclusive(|byte| *byte == b'\n') {
            if line.starts_with(br#"{"run":"#)
                && let Ok(Line::<()>::Run(heading)) = serde_json::from_slice(line)
            {
                files.push((heading.run.run, Vec::new()));
            }
            files.last_mut().into_iter().for_each(|(_, lines)| lines.extend(line));
        }
        for (run, lines) in files {
            bucket.put(&run, lines).await?;
        }
        Ok(bucket)
    }

    fn path(&self, name: &str) -> Path {
        self.folder.parts().chain([name.into()]).collect()
    }

    async fn put(&self, run: &str, lines: Vec<u8>) -> object_store::Result<()> {
        self.store.put(&self.path(&file_name(unique_time(), run)), lines.into()).await.map(drop)
    }
}

/// Files are read in the order of their names, and the clusters of a run share its id.
fn unique_time() -> Timestamp {
    static LAST: AtomicI64 = AtomicI64::new(0);
    LAST.fetch_max(Timestamp::now().as_microsecond(), Ordering::SeqCst);
    Timestamp::from_microsecond(LAST.fetch_add(1, Ordering::SeqCst)).unwrap_or_default()
}

#[async_trait]
impl Store for Bucket {
    async fn list(&self) -> Result<Vec<StoredFile>> {
        let listed = self.store.list_with_delimiter(Some(&self.folder)).await?;
        let files = listed.objects.into_iter().filter_map(|it| {
            let modified = Timestamp::from_second(it.last_modified.timestamp()).ok()?;
            Some(StoredFile { name: it.location.filename()?.to_owned(), modified })
        });
        Ok(files.collect())
    }

    async fn open(&self, name: &str) -> Result<Box<dyn OpenFile>> {
        Ok(Box::new(Cursor::new(self.store.get(&self.path(name)).await?.bytes().await?)))
    }

    async fn remove(&self, name: &str) -> Result<()> {
        Ok(self.store.delete(&self.path(name)).await?)
    }

    fn writer(&self, heading: Heading) -> Box<dyn Journal> {
        let (outcomes, turn) = (Mutex::default(), tokio::sync::Mutex::default());
        Box::new(Arc::new(Writer { bucket: self.clone(), heading, outcomes, turn }))
    }
}

impl fmt::Display for Bucket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.described)
    }
}

impl OpenFile for Cursor<Bytes> {
    fn keep(&self, _: u64, json: &str) -> Stored {
        Arc::new(Text::from(json))
    }
}

struct Writer {
    bucket: Bucket,
    heading: Heading,
    /// The lines that have not been sent yet.
    outcomes: Mutex<Vec<Line>>,
    /// One file is sent at a time, which keeps the lines in order.
    turn: tokio::sync::Mutex<()>,
}

/// Pruning removes only old files, and no later line is added to one.
#[derive(Debug)]
struct Sent;

impl StoredLines for Sent {
    fn exist(&self) -> bool {
        true
    }
}

impl Writer {
    async fn send(&self, backups: Vec<Line>) -> Result<()> {
        let _turn = self.turn.lock().await;
        let (outcomes, mut file) = (std::mem::take(&mut *self.outcomes.lock()), Vec::new());
        if outcomes.is_empty() && backups.is_empty() {
            return Ok(());
        }
        let heading = [Line::Run(self.heading.clone())];
        let mut lines = heading.iter().chain(&outcomes).chain(&backups);
        lines.try_for_each(|line| write_line(&mut file, line))?;
        let sent = self.bucket.put(&self.heading.run.run, file).await;
        if sent.is_err() {
            self.outcomes.lock().splice(..0, outcomes);
        }
        sent.with_context(|| format!("cannot write the journal in {}", self.bucket))
    }
}

#[async_trait]
impl Journal for Arc<Writer> {
    async fn store(&self, lines: Vec<Line>) -> Result<Arc<dyn StoredLines>> {
        self.send(lines).await.map(|()| Arc::new(Sent) as _)
    }

    fn append(&self, lines: &mut dyn Iterator<Item = Line>) -> Result<()> {
        let (mut outcomes, writer) = (self.outcomes.lock(), self.clone());
        if outcomes.is_empty() {
            tokio::spawn(async move {
                tokio::time::sleep(GATHERING).await;
                // The lines stay, and the next flush tells if it fails too.
                drop(writer.send(Vec::new()).await);
            });
        }
        outcomes.extend(lines);
        Ok(())
    }

    async fn close(&self) -> Result<()> {
        self.send(Vec::new()).await
    }
}
