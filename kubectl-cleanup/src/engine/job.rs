//! A policy as the engine runs it.

use std::sync::Arc;

use anyhow::{Context, Result};
use futures::stream::BoxStream;
use futures::{StreamExt, stream};
use tokio::sync::OnceCell;

use crate::files::lists;
use crate::gate::cascade_check::CascadeChecker;
use crate::gate::guard::{Guard, NameLists};
use crate::policy::manifest::Grant;
use crate::policy::{Arguments, Policy};
use crate::record::{Member, RunRecord};

/// A policy that has been checked against its cluster. It is the same for every evaluation.
pub struct Job {
    pub policy: Arc<dyn Policy>,
    pub record: RunRecord,
    pub grants: Vec<Grant>,
    pub arguments: Arguments,
    pub roles: Vec<String>,
    /// Each evaluation gets a copy, with the names that the lists then hold.
    pub guard: Guard,
    pub name_lists: NameLists,
    pub cascade_checker: CascadeChecker,
}

/// One of the policies on a cluster, which may not have started yet.
pub struct PolicyInRun {
    pub member: Arc<Member>,
    /// The places of the earlier policies that must finish before it writes.
    pub after: Vec<usize>,
    job: OnceCell<Arc<Job>>,
    attempts: tokio::sync::Mutex<BoxStream<'static, Result<Job>>>,
}

impl Job {
    /// With no grants and no arguments, for the whole of the main cluster.
    pub fn new(policy: Arc<dyn Policy>, guard: Guard, record: RunRecord) -> Self {
        Self {
            policy,
            record,
            guard,
            grants: Vec::new(),
            arguments: Arguments::default(),
            roles: Vec::new(),
            name_lists: NameLists::default(),
            cascade_checker: CascadeChecker::default(),
        }
    }

    /// The `@FILE` items among its arguments and filters.
    pub(super) fn list_files(&self) -> impl Iterator<Item = &str> {
        let items = self.arguments.list_items().chain(self.name_lists.items());
        items.filter(|item| lists::file_of(item).is_some())
    }
}

impl PolicyInRun {
    /// If the first attempt to start it has failed, each later evaluation takes the next one.
    pub fn new(
        member: Arc<Member>,
        after: Vec<usize>,
        first: Result<Job>,
        later: BoxStream<'static, Result<Job>>,
    ) -> Self {
        let (job, attempts) = match first {
            Ok(job) => (Some(Arc::new(job)), later),
            failed => (None, stream::iter([failed]).chain(later).boxed()),
        };
        Self { member, after, job: OnceCell::new_with(job), attempts: attempts.into() }
    }

    /// `None` until it has started.
    pub fn job(&self) -> Option<&Arc<Job>> {
        self.job.get()
    }

    pub(super) async fn start(&self) -> Result<&Arc<Job>> {
        let attempt = async || {
            let job = self.attempts.lock().await.next().await;
            job.context("it cannot start")?.map(Arc::new)
        };
        self.job.get_or_try_init(attempt).await
    }
}

impl From<Job> for PolicyInRun {
    fn from(job: Job) -> Self {
        Self::new(job.guard.member.clone(), Vec::new(), Ok(job), stream::empty().boxed())
    }
}
