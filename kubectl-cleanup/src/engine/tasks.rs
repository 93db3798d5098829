//! The work that runs beside the loop.

use std::collections::HashSet;

use futures::StreamExt;
use futures::future::BoxFuture;
use tokio::task::{JoinError, JoinSet};

use super::evaluation::{Evaluation, Unguarded};
use super::ledger::InFlight;
use super::parts::PartId;
use crate::gate::backup::{Batch, Batches};
use crate::gate::order::{WriteError, Written};
use crate::model::Cluster;

pub enum Finished {
    Evaluation(PartId, Box<Unguarded>),
    Guard(Vec<(PartId, Evaluation)>),
    /// One batch and those to come, or `None` after the last.
    Backup(Option<(Batch, Batches)>),
    Write(InFlight, Result<Written, WriteError>),
    /// It is worth asking this cluster for a slot again.
    WriteSlot(Cluster),
}

#[derive(Default)]
pub struct Tasks {
    running: JoinSet<Finished>,
    /// Evaluations that wait for their turn at the guard.
    pub unguarded: Vec<(PartId, Unguarded)>,
    guarding: bool,
    saving: bool,
    /// The backup under way only adds what has arrived since an earlier one.
    pub is_catching_up: bool,
    awaited_slots: HashSet<Cluster>,
}

impl Tasks {
    pub fn spawn(&mut self, task: impl Future<Output = Finished> + Send + 'static) {
        self.running.spawn(task);
    }

    /// One pass runs at a time, so that each knows all that the ones before it let through.
    pub fn guard<F>(&mut self, pass: impl FnOnce(Vec<(PartId, Unguarded)>) -> F)
    where
        F: Future<Output = Vec<(PartId, Evaluation)>> + Send + 'static,
    {
        if !self.unguarded.is_empty() && !std::mem::replace(&mut self.guarding, true) {
            let pass = pass(std::mem::take(&mut self.unguarded));
            self.spawn(async { Finished::Guard(pass.await) });
        }
    }

    pub fn is_saving(&self) -> bool {
        self.saving
    }

    pub fn save(&mut self, mut batches: Batches) {
        self.saving = true;
        self.spawn(async { Finished::Backup(batches.next().await.map(|batch| (batch, batches))) });
    }

    pub fn await_slot(&mut self, cluster: Cluster, ready: BoxFuture<'static, ()>) {
        if self.awaited_slots.insert(cluster.clone()) {
            self.spawn(async {
                ready.await;
                Finished::WriteSlot(cluster)
            });
        }
    }

    pub async fn next(&mut self) -> Option<Finished> {
        self.running.join_next().await.map(|joined| self.finish(joined))
    }

    pub fn try_next(&mut self) -> Option<Finished> {
        self.running.try_join_next().map(|joined| self.finish(joined))
    }

    /// A task that panicked has broken an invariant, and a deleter must not go on.
    fn finish(&mut self, joined: Result<Finished, JoinError>) -> Finished {
        let finished = joined.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
        match &finished {
            Finished::Guard(_) => self.guarding = false,
            Finished::Backup(_) => (self.saving, self.is_catching_up) = (false, false),
            Finished::WriteSlot(cluster) => _ = self.awaited_slots.remove(cluster),
            Finished::Evaluation(..) | Finished::Write(..) => {}
        }
        finished
    }
}
