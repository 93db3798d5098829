//! The one loop: evaluate, guard, approve, back up, write, and again, until settled.
//!
//! One task owns a run's state: the [`Ledger`] has its steps, and [`Parts`] its judgements.
//! Evaluations, backups and writes run beside it, and come back as [`Finished`].

mod company;
mod dispatch;
mod ending;
mod evaluation;
mod failed_evaluations;
mod judging;
mod ledger;
mod mode;
mod namespaces;
mod observer;
mod parts;
mod recreation_backoff;
mod results;
mod review;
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
use crate::view::Subscription;
pub use company::Company;
pub use evaluation::Job;
use ledger::Ledger;
pub use mode::Mode;
use observer::Reporter;
pub use observer::{Event, KeptObjects, Observer, Problem, Remark, Report, Status, StepReport};
use parts::Parts;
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
    job: Arc<Job>,
    view: Subscription,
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
        job: Job,
        view: Subscription,
        mode: Mode,
        write_path: WritePath,
        observer: &'a mut dyn Observer,
        interruption: Interruption,
    ) -> Self {
        Self {
            job: Arc::new(job),
            timers: Timers::new(view.source().local_time()),
            view,
            mode,
            write_path,
            reporter: Reporter::new(observer, interruption, mode),
            parts: Parts::new(mode),
            ledger: Ledger::new(mode),
            unstable: UnstableTargets::default(),
            tasks: Tasks::default(),
        }
    }

    pub async fn run(mut self, warnings: Vec<String>) -> Report {
        warnings.into_iter().for_each(|warning| self.reporter.remark(Remark::Warning(warning)));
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
        if self.parts.all_proposed() {
            self.view.end_reading();
        }
        if !self.should_stop() && self.has_plan_to_review() {
            self.review().await;
        }
        if self.should_stop() {
            return;
        }
        if self.timers.has_slept(self.view.source().local_time()) {
            self.catch_up();
        }
        if self.timers.have_arguments_changed(&self.job.arguments) {
            self.parts.distrust_all();
        }
        if self.is_acting() {
            self.notice_gone();
            self.dispatch();
            self.parts.release_idle(&self.ledger);
        }
        if self.follows() {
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
            () = self.view.news() => {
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
            planned: self.ledger.is_planned(),
            stopping: self.reporter.has_stopped(),
            objects_listed: self.view.objects_listed(),
            steps: self.ledger.len(),
            pending: self.ledger.open(),
            awaited: self.ledger.leaving().len(),
            waiting_for: self.parts.iter().find_map(|(_, part)| part.waits_for()),
            settling: self.ledger.queues().filter_map(|(_, queue)| queue.settles_at).min(),
            blind: self.parts.is_blind(),
        };
        self.reporter.event(Event::Status(&status));
    }
}
