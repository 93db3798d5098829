//! All the policies of a run on one cluster, with one engine, one view and one journal.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Context, Result};
use futures::{StreamExt, stream};

use super::events::EventRecorder;
use super::shared_discovery::SharedDiscovery;
use super::{BackupScope, ClusterAccess, PolicyRequest, RunOptions, Scope, filters, typos};
use crate::engine::{
    Engine, Interruption, Job, Observer, PolicyInRun, Remark, Report, Reporter, Throttle, WritePath,
};
use crate::gate::approval::Approvals;
use crate::gate::backup::Backup;
use crate::gate::events::EventBuilder;
use crate::gate::guard::Guard;
use crate::record::journal::Heading;
use crate::record::{FilterRecord, RunRecord, StepRecord};
use crate::undo::journal::RunJournal;
use crate::view::View;

/// A rule holds the schemas of its types while it is checked.
const PREPARED_AT_ONCE: usize = 8;

pub struct ClusterRun {
    pub(super) access: ClusterAccess,
    policies: Vec<PolicyInRun>,
    /// The labels and annotations that any of the guards looks at.
    keys: BTreeSet<String>,
    /// Each is checked for names that match nothing.
    selections: Vec<(Scope, FilterRecord)>,
}

impl ClusterRun {
    /// A policy that cannot start does not stop the others. If it is the only one, that is an error here.
    pub async fn prepare(access: ClusterAccess, requests: &[PolicyRequest]) -> Result<Self> {
        let jobs = match requests {
            [only] if only.label.is_none() => {
                vec![(only.clone(), Ok(only.prepare(&access).await?))]
            }
            _ => Self::prepare_each(&access, requests).await,
        };
        Self::new(access, jobs)
    }

    pub async fn prepare_each(
        access: &ClusterAccess,
        requests: &[PolicyRequest],
    ) -> Vec<(PolicyRequest, Result<Job>)> {
        let access = ClusterAccess {
            source: Arc::new(SharedDiscovery::new(access.source.clone())),
            ..access.clone()
        };
        let jobs = stream::iter(requests).map(async |it| (it.clone(), it.prepare(&access).await));
        jobs.buffered(PREPARED_AT_ONCE).collect().await
    }

    pub fn new(access: ClusterAccess, jobs: Vec<(PolicyRequest, Result<Job>)>) -> Result<Self> {
        let mut run = Self::empty(access);
        for (request, job) in jobs {
            let filters = filters::parse(&request.filters, &request.policy.manifest)?;
            run.keys.extend(
                Guard { filters, owner_key: request.filters.owner_key.clone(), ..Guard::default() }
                    .keys(),
            );
            run.selections.push((request.scope.clone(), request.filters.clone()));
            let after =
                request.after.iter().map(|label| run.place_of(label)).collect::<Result<_>>()?;
            let member = Arc::new(request.member(&run.access));
            let again = stream::repeat((request, run.access.clone()));
            let again =
                again.then(|(request, access)| async move { request.prepare(&access).await });
            run.policies.push(PolicyInRun::new(member, after, job, again.boxed()));
        }
        Ok(run)
    }

    /// For a restore, which is a policy of the host's own.
    pub fn of_job(access: ClusterAccess, job: Job) -> Self {
        Self { keys: job.guard.keys(), policies: vec![job.into()], ..Self::empty(access) }
    }

    fn empty(access: ClusterAccess) -> Self {
        Self { access, policies: Vec::new(), keys: BTreeSet::new(), selections: Vec::new() }
    }

    fn place_of(&self, label: &str) -> Result<usize> {
        let place = self.policies.iter().position(|it| it.member.policy.as_deref() == Some(label));
        place.with_context(|| format!("a policy comes after {label}, which is not in the run"))
    }

    fn jobs(&self) -> impl Iterator<Item = &Arc<Job>> {
        self.policies.iter().filter_map(PolicyInRun::job)
    }

    /// Describes this cluster's share of the whole run.
    pub(super) fn heading(&self, whole: &RunRecord) -> Heading {
        let mut members = Vec::from_iter(self.jobs().map(|job| job.record.clone()));
        let run = members.pop_if(|only| only.member.as_ref().is_none_or(|it| it.policy.is_none()));
        let run =
            run.unwrap_or_else(|| self.access.record(whole.policy.clone(), &self.access.member()));
        let user = whoami::fallible::username().unwrap_or_default();
        Heading { run, members, user, retention_seconds: None }
    }

    pub(super) async fn execute(
        self,
        whole: &RunRecord,
        options: &RunOptions,
        observer: &mut dyn Observer,
        mut interruption: Interruption,
    ) -> Report {
        let (heading, cluster) = (self.heading(whole), Arc::new(self.access.member()));
        let warnings = tokio::select! {
            warnings = typos::unmatched_names(&self.selections, &self.access) => warnings,
            Ok(_) = interruption.wait_for(Option::is_some) => Vec::new(),
        };
        let events = EventBuilder::new(options.consent, &heading).filter(|_| options.events);
        let write_path = self.write_path(heading, options);
        let view = View::new(self.access.source.clone(), self.keys);
        let run = async |observer: &mut dyn Observer| {
            let mut reporter = Reporter::new(observer, interruption, options.mode, cluster.clone());
            warnings.iter().for_each(|warning| reporter.remark(Remark::warning(warning)));
            Engine::new(self.policies, view, options.mode, write_path, reporter).run().await
        };
        let Some((builder, live)) = events.zip(self.access.live) else {
            return run(observer).await;
        };
        let mut recorder = EventRecorder::start(builder, live, options.mode, observer);
        let report = run(&mut recorder).await;
        recorder.finish(report, &cluster).await
    }

    fn write_path(&self, heading: Heading, options: &RunOptions) -> WritePath {
        let ClusterAccess { source, live, context, .. } = &self.access;
        let saved_plan = options.saved_plan.as_ref().map(|steps| {
            steps
                .iter()
                .filter(|step| step.member.context == *context)
                .map(StepRecord::identity)
                .collect()
        });
        let is_encrypted = options.journal.as_ref().is_some_and(|(it, _)| it.keys.can_encrypt());
        let approvals = Approvals::new(options.consent)
            .limited_to(saved_plan, options.mode.ends())
            .with_secrets_settled(is_encrypted || options.copies != BackupScope::Usual);
        // A restore must not remove the journal that it reads, or one that the next may need.
        let prunes = !self.jobs().any(|job| job.guard.is_for_a_restore());
        let journal = options.journal.clone().map(|(history, retention)| {
            let heading = Heading { retention_seconds: Some(retention.as_secs()), ..heading };
            Arc::new(RunJournal::new(history, heading, prunes, source.clone())) as _
        });
        let backup =
            Backup::new(journal, (options.copies != BackupScope::None).then(|| source.clone()));
        let (concurrency, rate) =
            live.as_ref().map_or((1, Arc::default()), |(_, it)| (it.concurrency, it.rate.clone()));
        let sink = live.as_ref().map(|(clusters, _)| clusters.clone() as _);
        WritePath {
            approvals,
            backup,
            throttle: Throttle::new(concurrency, rate, options.mode),
            sink,
        }
    }
}
