//! Planning and executing as a library call: a [`Spec`] and a [`ClusterAccess`] go in, and a [`Report`]
//! comes out. Nothing here reads a command line or prints.

mod access;
mod events;
pub mod filters;
pub mod group;
pub mod names;
mod spec;
pub mod typos;
mod work;

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

use crate::engine::{Engine, Interruption, Job, Mode, Observer, Report, Throttle, WritePath};
use crate::gate::approval::{Approvals, Consent};
use crate::gate::backup::Backup;
use crate::gate::events::EventBuilder;
use crate::gate::guard::Guard;
use crate::model::StepId;
use crate::policy::Policy;
use crate::record::{DeleteLimit, PolicyRecord, RunRecord};
use crate::undo::history::RETENTION;
use crate::undo::journal::JournalFile;
use crate::view::{Subscription, View};
pub use access::ClusterAccess;
use events::EventRecorder;
pub use spec::{Scope, Spec, Wish};
pub use work::Work;

/// A run that is ready to start.
pub struct Run {
    pub record: RunRecord,
    pub max_deletes: Option<DeleteLimit>,
    /// With a saved plan, the only steps that may be approved.
    pub only: Option<HashSet<StepId>>,
    /// What the policy keeps is its result, and is always shown.
    pub diagnoses: bool,
    /// PolicyOutput before the plan.
    pub warnings: Vec<String>,
    access: ClusterAccess,
    job: Job,
    view: Subscription,
    /// With the other policies of its group on this cluster.
    turns: Option<Arc<group::Turns>>,
}

/// How a run acts on its plan.
#[derive(Clone)]
pub struct RunOptions {
    pub consent: Consent,
    pub mode: Mode,
    /// The folder of the journals.
    pub journal: Option<PathBuf>,
    pub copies: BackupScope,
    /// Whether to record Kubernetes Events.
    pub events: bool,
}

/// Which objects the journal may hold.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BackupScope {
    None,
    /// Secrets too only if the user agrees at a prompt.
    Usual,
    WithSecrets,
}

impl Run {
    /// Reads through a view of its own, unless it is given a place in a shared one.
    pub async fn new(
        spec: Spec,
        access: &ClusterAccess,
        view: Option<Subscription>,
    ) -> Result<Self> {
        let namespace =
            spec.scope.namespace(&spec.entry.manifest, access.default_namespace.as_deref());
        let guard = filters::guard(&spec, namespace.clone())?;
        let record = RunRecord {
            arguments: spec.arguments.given().clone(),
            namespace: namespace.clone(),
            filters: serde_json::to_value(&spec.filters)?,
            ..access.record(spec.entry.record())
        };
        let Spec { entry, policy, arguments, filters, .. } = spec;
        let mut run = Self::assemble(policy, guard, record, access, view);
        run.diagnoses = entry.manifest.diagnoses;
        (run.job.grants, run.job.arguments) = (entry.manifest.grants, arguments);
        (run.job.namespace, run.max_deletes) = (namespace, filters.max_deletes);
        Ok(run)
    }

    /// For a policy of the host's own, which has no manifest and needs no guarding.
    pub fn native(name: &str, policy: Arc<dyn Policy>, access: &ClusterAccess) -> Self {
        let record =
            access.record(PolicyRecord { name: name.to_owned(), ..PolicyRecord::default() });
        Self::assemble(policy, Guard::default(), record, access, None)
    }

    fn assemble(
        policy: Arc<dyn Policy>,
        guard: Guard,
        record: RunRecord,
        access: &ClusterAccess,
        view: Option<Subscription>,
    ) -> Self {
        let view =
            view.unwrap_or_else(|| View::new(access.source.clone(), guard.keys()).subscribe());
        let (max_deletes, only, warnings) = Default::default();
        let job =
            Job { run: access.run.clone(), roles: access.roles.clone(), ..Job::new(policy, guard) };
        Self {
            record,
            max_deletes,
            only,
            diagnoses: false,
            warnings,
            access: access.clone(),
            job,
            view,
            turns: None,
        }
    }

    pub fn is_live(&self) -> bool {
        self.access.live.is_some()
    }

    /// A dry run.
    pub async fn plan(self, observer: &mut dyn Observer) -> (RunRecord, Report) {
        let (consent, mode) = (Consent::DryRun, Mode::Once { wait: false, timeout: None });
        let conduct =
            RunOptions { consent, mode, journal: None, copies: BackupScope::None, events: false };
        let record = RunRecord { dry_run: consent.dry_run(), ..self.record.clone() };
        (record, self.execute(conduct, observer, tokio::sync::watch::channel(None).1).await)
    }

    pub async fn execute(
        self,
        RunOptions { consent, mode, journal, copies, events }: RunOptions,
        observer: &mut dyn Observer,
        interruption: Interruption,
    ) -> Report {
        let (in_all, each_minute) = mode.delete_limits(self.max_deletes);
        let approvals = Approvals::new(consent)
            .limited_to(self.only, in_all)
            .with_secrets_settled(copies != BackupScope::Usual);
        let builder = EventBuilder::new(consent, &self.record)
            .filter(|_| events)
            .zip(self.access.live.clone());
        // A restore must not remove the journal that it reads, or one that the next may need.
        let retention = (!self.job.guard.is_for_a_restore()).then_some(RETENTION);
        let journal = journal.map(|folder| {
            Arc::new(JournalFile::new(folder, retention, self.record, self.access.source.clone()))
                as _
        });
        let backup =
            Backup::new(journal, (copies != BackupScope::None).then_some(self.access.source));
        let (sink, traffic) = self.access.live.unzip();
        let throttle = match traffic {
            Some(traffic) => Throttle::new(traffic.concurrency, traffic.rate, each_minute),
            None => Throttle::new(1, Arc::default(), None),
        };
        let sink = sink.map(|sink| match self.turns.clone() {
            Some(turns) => turns.before(sink),
            None => sink as _,
        });
        let write_path = WritePath { approvals, backup, throttle, sink };
        let run = async |observer: &mut dyn Observer| {
            let engine = Engine::new(self.job, self.view, mode, write_path, observer, interruption);
            engine.run(self.warnings).await
        };
        let Some((builder, live)) = builder else { return run(observer).await };
        let mut recorder = EventRecorder::start(builder, live, mode, self.turns, observer);
        let report = run(&mut recorder).await;
        recorder.finish(report).await
    }
}
