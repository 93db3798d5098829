//! The one loop: evaluate, guard, approve, back up, write, and again, until settled.
//!
//! It runs all the policies of one cluster. One task owns their state: the [`Ledger`] has its steps, and [`Parts`] its judgements.
//! Evaluations, backups and writes run beside it, and come back as [`Finished`].

mod dispatch;
mod ending;
mod evaluation;
mod failed_evaluations;
mod guarding;
mod job;
mod judging;
mod ledger;
mod mode;
mod namespaces;
mod observer;
mod parts;
mod policies;
mod prerequisites;
mod recreation_backoff;
mod remark;
mod reporter;
mod results;
mod review;
mod server_dry_run;
#[cfg(test)]
mod simulation;
mod tasks;
mod throttle;
mod timers;
mod unstable_targets;
mod waiting;

use std::sync::Arc;

use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

use crate::gate::approval::Approvals;
use crate::gate::backup::Backup;
use crate::gate::order::Sink;
use crate::model::Tick;
use crate::view::{Sharing, View};
pub use job::{Job, PolicyInRun};
use ledger::Ledger;
pub use mode::Mode;
pub use observer::{Event, KeptObjects, Observer, Report, Status, StepReport, Unobserved};
use parts::Parts;
use policies::PolicyState;
pub use remark::{Level, Remark};
pub use reporter::Reporter;
use tasks::{Finished, Tasks};
pub use throttle::Throttle;
use timers::Timers;
use unstable_targets::UnstableTargets;

/// All that stands between a guarded step and the cluster.
pub struct WritePath {
    pub approvals: Approvals,
    pub backup: Backup,
    pub throttle: Throttle,
    /// `None` for files.
    pub sink: Option<Arc<dyn Sink>>,
}

/// The exit code that a signal, or a failure to print, asks for.
pub type Interruption = watch::Receiver<Option<u8>>;

pub struct Engine<'a> {
    policies: Vec<PolicyState>,
    view: Arc<View>,
    news: watch::Receiver<()>,
    mode: Mode,
    write_path: WritePath,
    reporter: Reporter<'a>,
    parts: Parts,
    ledger: Ledger,
    unstable: UnstableTargets,
    tasks: Tasks,
    timers: Timers,
}

impl<'a> Engine<'a> {
    pub fn new(
        policies: Vec<PolicyInRun>,
        view: Arc<View>,
        mode: Mode,
        write_path: WritePath,
        reporter: Reporter<'a>,
    ) -> Self {
        let acts = write_path.approvals.consent().dry_run().is_none();
        let sharing = if acts || !mode.ends() { Sharing::ByCopy } else { Sharing::InPlace };
        view.share_whole_lists((policies.len() > 1).then_some(sharing));
        Self {
            parts: Parts::new(mode, policies.len()),
            policies: policies.into_iter().map(|policy| PolicyState::new(policy, acts)).collect(),
            timers: Timers::new(view.source().local_time()),
            news: view.news(),
            view,
            mode,
            write_path,
            reporter,
            ledger: Ledger::new(mode),
            unstable: UnstableTargets::default(),
            tasks: Tasks::default(),
        }
    }

    pub async fn run(mut self) -> Report {
        loop {
            self.advance().await;
            self.relay_news();
            self.publish_status();
            if self.is_over() {
                return self.conclude().await;
            }
            self.wait_for_news().await;
        }
    }

    async fn advance(&mut self) {
        self.relay_news();
        if !self.should_stop() && self.has_plan_to_review() {
            self.review().await;
        }
        if self.should_stop() {
            return;
        }
        if self.timers.has_slept(self.view.source().local_time()) {
            self.catch_up();
        }
        let jobs = self.policies.iter().filter_map(|it| it.policy.job());
        if self.timers.have_files_changed(jobs.flat_map(|job| job.list_files())) {
            self.parts.distrust_all();
        }
        if self.is_acting() {
            self.notice_gone();
            self.keep_policies_in_order();
            self.dispatch();
            self.parts.release_idle(&self.ledger);
        }
        // A lone write is done sooner than hundreds of watches are open, and would queue behind them.
        let is_lone =
            self.mode.ends() && self.ledger.len() == 1 && self.ledger.leaving().is_empty();
        if self.follows() && !(is_lone && self.timers.has_head_start()) {
            self.view.set_pace(self.mode.pace(self.ledger.open() > 0));
        }
        self.start_evaluations();
    }

    async fn wait_for_news(&mut self) {
        let (began, only_waiting) = (Instant::now(), self.is_only_waiting());
        if let Some(timeout) = self.mode.timeout().filter(|_| only_waiting) {
            self.timers.wake_by(began + timeout.saturating_sub(self.timers.waited));
        }
        let mut finished = tokio::select! {
            biased;
            Ok(()) = self.reporter.interruption.changed() => None,
            Some(finished) = self.tasks.next() => Some(finished),
            Ok(()) = self.news.changed() => {
                self.timers.sweep_soon(self.ledger.leaving().len());
                None
            }
            () = sleep_until(self.timers.take_alarm()) => None,
        };
        if only_waiting {
            self.timers.waited += began.elapsed();
        }
        while let Some(task) = finished {
            match task {
                Finished::Evaluation(part, evaluation) => self.evaluated(part, *evaluation),
                Finished::Guard(all) => all.into_iter().for_each(|(id, it)| self.absorb(id, it)),
                Finished::Backup(batch) => self.saved(batch),
                Finished::Write(flight, result) => self.written(flight, result),
                Finished::WriteSlot(_) => {}
            }
            finished = self.tasks.try_next();
        }
    }

    /// The world went on unjudged, while the user read the plan or the machine slept.
    fn catch_up(&mut self) {
        self.view.refresh_after(Tick::next());
        self.parts.distrust_all();
        self.ledger.restart_settling();
    }

    fn should_stop(&mut self) -> bool {
        self.reporter.is_stopping(!self.write_path.throttle.is_idle())
    }

    /// False for a dry run of either kind.
    fn carries_out(&self) -> bool {
        self.write_path.approvals.consent().dry_run().is_none()
    }

    fn is_acting(&self) -> bool {
        self.ledger.is_planned() && self.carries_out()
    }

    /// Whether parts are evaluated again when what they read changes.
    fn follows(&self) -> bool {
        self.ledger.is_planned() && (self.carries_out() || !self.mode.ends())
    }

    fn publish_status(&mut self) {
        let status = Status {
            planned: self.policies.iter().all(|policy| policy.is_shown),
            stopping: self.reporter.has_stopped(),
            objects_listed: self.view.objects_listed(),
            steps: self.ledger.len(),
            pending: self.ledger.open(),
            awaited: self.ledger.leaving().len(),
            waiting_for: self
                .parts
                .iter()
                .find_map(|(_, part)| part.waits_for())
                .map(str::to_owned),
            settling: self.ledger.queues().filter_map(|(_, queue)| queue.settles_at).min(),
            blind: self.parts.is_blind(),
        };
        self.reporter.event(Event::Status(status));
    }
}
