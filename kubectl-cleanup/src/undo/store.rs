//! Where journals are kept: a folder, or a bucket.
//!
//! A journal is one or more files of JSON lines, each named `<time>-<run>.jsonl`.

mod bucket;
mod folder;

use std::fmt;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use jiff::Timestamp;
use serde::Serialize;

use super::stored::Stored;
use crate::gate::backup::Journal;
use crate::record::is_run_id;
use crate::record::journal::{Heading, Line};
pub use bucket::Bucket;
pub use folder::Folder;

#[async_trait]
pub trait Store: fmt::Display + Send + Sync {
    /// Every file, whether or not it is a journal's.
    async fn list(&self) -> Result<Vec<StoredFile>>;

    async fn open(&self, name: &str) -> Result<Box<dyn OpenFile>>;

    async fn remove(&self, name: &str) -> Result<()>;

    /// Each file that it begins has this heading.
    fn writer(&self, heading: Heading) -> Box<dyn Journal>;
}

pub struct StoredFile {
    pub name: String,
    pub modified: Timestamp,
}

pub trait OpenFile: std::io::BufRead + Send {
    /// Keeps an object that was just read at this offset, without holding much of it in memory.
    fn keep(&self, offset: u64, json: &str) -> Stored;
}

/// Takes a folder, or the address of a bucket.
pub fn at(place: &Path) -> Result<Arc<dyn Store>> {
    Ok(match place.to_str().filter(|text| text.contains("://")) {
        Some(url) => Arc::new(Bucket::at(url)?),
        None => Arc::new(Folder(place.to_owned())),
    })
}

impl StoredFile {
    /// Only files named like ours are ever read or removed: the place may hold others.
    pub fn time_and_run(&self) -> Option<(Timestamp, &str)> {
        let (time, run) = self.name.strip_suffix(".jsonl")?.split_once('-')?;
        Some((time.parse().ok()?, run)).filter(|_| is_run_id(run))
    }
}

fn file_name(time: Timestamp, run: &str) -> String {
    format!("{}-{run}.jsonl", time.strftime("%Y%m%dT%H%M%S%.6fZ"))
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
