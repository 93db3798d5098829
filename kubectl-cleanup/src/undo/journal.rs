//! A run's journal: finds out where and as whom the run acts, removes old journals, encrypts the
//! objects, and hands the lines to a [`Store`](super::store::Store).

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use futures::future::join_all;
use parking_lot::Mutex;
use tokio::sync::OnceCell;
use tokio::time::{Instant, timeout};

use super::history::History;
use super::identity::cluster_id;
use super::keys::Keys;
use crate::gate::backup::{Journal, StoredLines};
use crate::model::Cluster;
use crate::model::source::Source;
use crate::record::journal::{Heading, Line};

/// Neither must hold up the first write for longer.
const IDENTIFICATION: Duration = Duration::from_secs(5);
const PRUNING: Duration = Duration::from_secs(20);
const PRUNE_EVERY: Duration = Duration::from_secs(86_400);

pub struct RunJournal {
    history: History,
    heading: Heading,
    /// Whether older journals than the heading's retention are removed.
    prunes: bool,
    pruned_at: Mutex<Option<Instant>>,
    source: Arc<dyn Source>,
    /// Made for the first line, so that a run that writes nothing leaves nothing.
    writer: OnceCell<Box<dyn Journal>>,
}

impl RunJournal {
    pub fn new(history: History, heading: Heading, prunes: bool, source: Arc<dyn Source>) -> Self {
        Self { history, heading, prunes, source, pruned_at: None.into(), writer: OnceCell::new() }
    }

    /// A cluster that does not tell is known by its address, and its own steps will fail anyway.
    async fn begin(&self) -> Box<dyn Journal> {
        let mut heading = self.heading.clone();
        let answers = heading.run.clusters.iter_mut().map(async |it| {
            let cluster = Cluster::role(&it.role);
            let (id, username) = tokio::join!(
                timeout(IDENTIFICATION, cluster_id(&*self.source, &it.role)),
                timeout(IDENTIFICATION, self.source.username(&cluster)),
            );
            (it.id, it.username) =
                (id.ok().and_then(Result::ok).flatten(), username.ok().flatten());
        });
        join_all(answers).await;
        self.history.store.writer(heading)
    }

    async fn prune_if_due(&self) {
        let is_due =
            self.prunes && self.pruned_at.lock().is_none_or(|at| at.elapsed() > PRUNE_EVERY);
        if let Some(seconds) = self.heading.retention_seconds.filter(|_| is_due) {
            *self.pruned_at.lock() = Some(Instant::now());
            let pruning = self.history.prune_expired(Duration::from_secs(seconds));
            if let Ok(Err(error)) = timeout(PRUNING, pruning).await {
                tracing::warn!("{error:#}");
            }
        }
    }
}

#[async_trait]
impl Journal for RunJournal {
    async fn store(&self, lines: Vec<Line>) -> Result<Arc<dyn StoredLines>> {
        let keys = self.history.keys.clone();
        let sealing = tokio::task::spawn_blocking(move || sealed(lines, &keys));
        let (writer, ()) =
            tokio::join!(self.writer.get_or_init(|| self.begin()), self.prune_if_due());
        writer.store(sealing.await??).await
    }

    fn append(&self, lines: &mut dyn Iterator<Item = Line>) -> Result<()> {
        self.writer.get().map_or(Ok(()), |writer| writer.append(lines))
    }

    async fn close(&self) -> Result<()> {
        match self.writer.get() {
            Some(writer) => writer.close().await,
            None => Ok(()),
        }
    }
}

fn sealed(mut lines: Vec<Line>, keys: &Keys) -> Result<Vec<Line>> {
    let seal = keys.seal_with();
    for line in &mut lines {
        let Line::Backup { object, contents, .. } = line else { continue };
        for object in object.iter_mut().chain(contents.iter_mut().map(|it| &mut it.object)) {
            if let Some(sealed) = seal(object)? {
                *object = sealed.into();
            }
        }
    }
    Ok(lines)
}
