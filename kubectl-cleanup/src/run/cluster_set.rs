//! The clusters of a run. Those of `--contexts` are opened and run side by side.

use futures::future::join_all;
use std::sync::Arc;
use tokio::sync::Semaphore;

use anyhow::Result;
use futures::StreamExt;
use futures::stream::{self, LocalBoxStream};

use super::merger::Merger;
use super::{ClusterAccess, ClusterRun, RunOptions};
use crate::engine::{Event, Interruption, Level, Mode, Observer, Remark, Report, Status};
use crate::record::{Member, RunRecord};

/// How many clusters are connected to and planned at once.
const CLUSTERS_AT_ONCE: usize = 32;

pub enum ClusterSet<'a, T> {
    /// It is open already, since without it there is no run.
    One(T),
    /// One that cannot be opened does not stop the others.
    Several(Vec<Opening<'a, T>>),
}

pub struct Opening<'a, T> {
    pub context: String,
    /// Each is made only when it is asked for. Under `--watch` that goes on until one works.
    pub attempts: LocalBoxStream<'a, Result<T>>,
}

/// A reason to leave a cluster out that is no failure.
#[derive(Debug)]
pub struct Skipped(pub String);

impl<'a> ClusterSet<'a, ClusterAccess> {
    /// `prepare` is called for each cluster once it is open.
    pub async fn prepare(
        self,
        prepare: &'a impl AsyncFn(ClusterAccess) -> Result<ClusterRun>,
    ) -> Result<ClusterSet<'a, ClusterRun>> {
        let openings = match self {
            Self::One(access) => return Ok(ClusterSet::One(prepare(access).await?)),
            Self::Several(openings) => openings.into_iter(),
        };
        let openings = openings.map(|Opening { context, attempts }| {
            let attempts = attempts.zip(stream::repeat(context.clone())).then(
                move |(access, context)| async move {
                    prepare(ClusterAccess { context: Some(context), ..access? }).await
                },
            );
            Opening { context, attempts: attempts.boxed_local() }
        });
        Ok(ClusterSet::Several(openings.collect()))
    }
}

impl ClusterSet<'_, ClusterRun> {
    pub(super) async fn execute(
        self,
        record: &RunRecord,
        options: &RunOptions,
        observer: &mut dyn Observer,
        interruption: Interruption,
    ) -> Report {
        let openings = match self {
            Self::One(cluster) => {
                return cluster.execute(record, options, observer, interruption).await;
            }
            Self::Several(openings) => openings,
        };
        let (merger, slots) =
            (Merger::new(observer, openings.len(), options), Semaphore::new(CLUSTERS_AT_ONCE));
        let runs = openings.into_iter().enumerate().map(async |(at, opening)| {
            let slot = slots.acquire().await;
            let make_room = async {
                merger.has_planned(at).await;
                drop(slot);
            };
            let run =
                opening.execute(record, options, merger.observer_of(at), interruption.clone());
            tokio::join!(run, make_room).0
        });
        let report = join_all(runs).await.into_iter().fold(Report::default(), Report::and);
        Report { interrupted: report.interrupted.or(*interruption.borrow()), ..report }
    }
}

impl Opening<'_, ClusterRun> {
    async fn execute(
        self,
        record: &RunRecord,
        options: &RunOptions,
        mut observer: impl Observer,
        mut interruption: Interruption,
    ) -> Report {
        let opened = tokio::select! {
            biased;
            Ok(_) = interruption.wait_for(Option::is_some) => Err(None),
            opened = self.open(options.mode, &mut observer) => opened,
        };
        match opened {
            Ok(cluster) => cluster.execute(record, options, &mut observer, interruption).await,
            Err(why) => Report { remarks: Vec::from_iter(why), ..Report::default() },
        }
    }

    /// The first attempt that works, or why the last one did not.
    async fn open(
        self,
        mode: Mode,
        observer: &mut dyn Observer,
    ) -> Result<ClusterRun, Option<Remark>> {
        let member = Arc::new(Member { context: Some(self.context), policy: None });
        let (mut attempts, mut complaint) = (self.attempts.zip(stream::iter(1..)), None);
        while let Some((attempt, failures)) = attempts.next().await {
            let why = match attempt.map_err(|error| error.downcast()) {
                Ok(cluster) => {
                    if complaint.is_some() {
                        observer
                            .event(Event::Remark(Remark::note("it has started now").by(&member)));
                    }
                    return Ok(cluster);
                }
                Err(Ok(Skipped(why))) => Remark::warning(why).by(&member),
                Err(Err(error)) => Remark::error(error.into()).by(&member),
            };
            let pause = mode.retries_policy(failures).filter(|_| why.level == Level::Error);
            if complaint.replace(why.clone()).as_ref() != Some(&why) {
                observer.event(Event::Remark(why));
            }
            let Some(pause) = pause else { break };
            observer.event(Event::Status(Status {
                planned: true,
                blind: true,
                ..Status::default()
            }));
            tokio::time::sleep(pause).await;
        }
        Err(complaint)
    }
}

impl std::fmt::Display for Skipped {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Skipped {}
