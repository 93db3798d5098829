//! A journal in memory, of which a crash may take all that came after the last flush.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::value::RawValue;

use crate::gate::backup::{Journal, StoredLines};
use crate::record::journal::{Heading, Line};
use crate::undo::history::{JournalReader, PastRun};
use crate::undo::stored::StoredObject;

const FLUSH: Duration = Duration::from_millis(30);

#[derive(Clone, Default)]
pub struct Disk(Arc<Mutex<Lines>>);

#[derive(Default)]
struct Lines {
    all: Vec<Line>,
    flushed: usize,
}

#[derive(Debug)]
struct Flushed;

impl StoredLines for Flushed {
    fn exist(&self) -> bool {
        true
    }
}

impl StoredObject for Arc<RawValue> {
    fn size(&self) -> usize {
        self.get().len()
    }

    fn load(&self) -> anyhow::Result<Box<RawValue>> {
        Ok((**self).to_owned())
    }
}

#[async_trait]
impl Journal for Disk {
    async fn store(&self, lines: Vec<Line>) -> anyhow::Result<Arc<dyn StoredLines>> {
        let written = {
            let all = &mut self.0.lock().all;
            all.extend(lines);
            all.len()
        };
        tokio::time::sleep(FLUSH).await;
        self.0.lock().flushed = written;
        Ok(Arc::new(Flushed))
    }

    fn append(&self, lines: &mut dyn Iterator<Item = Line>) -> anyhow::Result<()> {
        let all = &mut self.0.lock().all;
        let has_begun = !all.is_empty();
        all.extend(lines.filter(|_| has_begun));
        Ok(())
    }
}

impl Disk {
    /// `None` if nothing is left of the run.
    pub fn after_a_crash(&self, random: &mut fastrand::Rng) -> Option<PastRun> {
        let Lines { all, flushed } = std::mem::take(&mut *self.0.lock());
        let (surviving, mut reading) =
            (random.usize(flushed..=all.len()), JournalReader::default());
        all.into_iter().take(surviving).for_each(|line| reading.add(line, |json| Arc::new(json)));
        reading.finish(Heading::default())
    }
}
