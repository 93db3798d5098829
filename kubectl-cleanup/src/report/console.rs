//! Shows a run as it goes, and its report at the end.

use std::collections::HashSet;
use std::io::{self, IsTerminal};
use std::mem::take;
use std::sync::Arc;

use async_trait::async_trait;
use console::Term;
use jiff::Timestamp;
use tokio::sync::watch;

use super::document::{Document, Format};
use super::fold::fold;
use super::progress::Progress;
use super::screen::{Screen, fitted};
use super::summary::summarise;
use super::table::Table;
use super::terminal::{self, safe};
use super::{Metrics, Webhook, lines, log, plan, prompt};
use crate::engine::{Event, KeptObjects, Level, Observer, Remark, Report, Status, StepReport};
use crate::gate::approval::{Consent, Question, Reply};
use crate::gate::guard::Guarded;
use crate::model::Outcome;
use crate::record::{RunRecord, StepRecord};
use crate::support::failure::Failure;
use crate::undo::keys::Keys;

const STOPPING: &str =
    "interrupted: stopping once the writes in flight have finished; signal again to end now";

pub struct Presentation {
    pub format: Format,
    pub show_kept: bool,
    /// Whether to name all that goes with each step, however much that is.
    pub tree: bool,
    pub restores: bool,
    pub consent: Consent,
    pub watch: bool,
    /// The command that would undo the run, if it keeps backups.
    pub undo: Option<String>,
    /// A prompt may have to make one.
    pub keys: Arc<Keys>,
}

pub struct Console {
    run: RunRecord,
    how: Presentation,
    metrics: Option<Metrics>,
    pub webhook: Option<Webhook>,
    /// A run that can no longer say what it does must stop doing it.
    interrupt: watch::Sender<Option<u8>>,
    progress: Progress,
    /// Lines are written once for each turn of the loop.
    unwritten: String,
    stdout_error: Option<io::Error>,
    /// These wait for others like them, to be folded into one line.
    warnings: Vec<Remark>,
    errors: Vec<Remark>,
    failed_steps: Vec<Remark>,
    hints_given: HashSet<String>,
    has_shown_plan: bool,
    /// The user has struck steps from the plan, and need not hear of each again.
    was_edited: bool,
}

/// For callers that want only the report.
pub struct Silent;

#[async_trait(?Send)]
impl Observer for Silent {
    fn event(&mut self, event: Event) {
        if let Event::Printed(line) = event {
            terminal::inform(line);
        }
    }

    async fn confirm(&mut self, _: Question) -> Reply {
        Reply::No
    }
}

#[async_trait(?Send)]
impl Observer for Console {
    fn event(&mut self, event: Event) {
        if let Some(metrics) = &mut self.metrics {
            metrics.observe(&event, self.how.consent);
        }
        self.webhook.iter().for_each(|webhook| webhook.observe(&event));
        match event {
            Event::Plan(steps, kept) => self.show_plan(&steps, &kept),
            Event::Finished(step) => self.show_step(&step),
            Event::Printed(text) => self.tell(&format!("{}\n", safe(&text))),
            Event::Remark(remark) => match remark.level {
                Level::Note => self.tell(&terminal::note_line(&remark.to_string())),
                Level::Warning => self.warnings.push(remark),
                Level::Error => self.errors.push(remark),
            },
            Event::Evaluated { took, .. } => tracing::debug!("evaluated in {took:.0?}"),
            Event::Stopping => self.tell(&terminal::note_line(STOPPING)),
            Event::Status(status) => self.show_status(&status),
        }
    }

    async fn confirm(&mut self, question: Question) -> Reply {
        self.release_complaints();
        let reply = prompt::ask(&self.run, &self.how.keys, question).await;
        self.was_edited |= matches!(&reply, Reply::Yes { except } if !except.is_empty());
        reply
    }
}

impl Console {
    pub fn new(
        run: RunRecord,
        how: Presentation,
        metrics: Option<Metrics>,
        interrupt: watch::Sender<Option<u8>>,
    ) -> Self {
        Self {
            run,
            how,
            metrics,
            webhook: None,
            interrupt,
            progress: Progress::default(),
            unwritten: String::new(),
            stdout_error: None,
            warnings: Vec::new(),
            errors: Vec::new(),
            failed_steps: Vec::new(),
            hints_given: HashSet::new(),
            has_shown_plan: false,
            was_edited: false,
        }
    }

    /// Prints the report, and gives the exit code.
    pub fn finish(mut self, report: &Report, lapsed: &[StepRecord]) -> u8 {
        self.progress.clear();
        if self.how.format == Format::Table {
            lapsed.iter().for_each(|step| self.add_line(&lines::outcome(step)));
        }
        if self.how.format == Format::Name && self.is_dry() && !self.how.watch {
            let planned = report.steps.iter().filter(|step| step.outcome == Outcome::Planned);
            // Piped to a delete, the name of a volume that is only held would lose its data.
            let planned = planned.filter(|it| it.step.held_until().is_none());
            planned.for_each(|step| self.add_line(&lines::name(&step.record())));
        }
        self.flush();
        self.errors.splice(..0, take(&mut self.failed_steps));
        self.release_complaints();
        if self.how.format.is_document() && !self.how.watch {
            let written =
                Document::new(&self.run, report, lapsed, self.how.show_kept).write(self.how.format);
            self.stdout_error = self.stdout_error.take().or(written.err());
        }
        if !self.how.watch {
            summarise(&self.how, report, lapsed);
        }
        let is_harmless =
            |error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe && self.is_dry();
        match &self.stdout_error {
            Some(error) if !is_harmless(error) => {
                terminal::complain(&Failure::new(error).during("cannot write to standard output"));
                1
            }
            _ => report.exit_code(),
        }
    }

    fn show_plan(&mut self, steps: &[Arc<Guarded>], held: &KeptObjects) {
        self.progress.clear();
        self.release_complaints();
        let is_first = !std::mem::replace(&mut self.has_shown_plan, true);
        if self.how.watch {
            return self.log_plan(steps, held, is_first);
        }
        // Whoever approves must see the plan, wherever stdout goes and whatever it holds.
        let to_stdout = self.how.format == Format::Table;
        let to_stderr = match self.how.consent {
            Consent::Asked => !to_stdout || !io::stdout().is_terminal(),
            Consent::Missing => self.how.format == Format::Name,
            _ => false,
        };
        if !to_stdout && !to_stderr {
            return;
        }
        if is_first && !steps.is_empty() {
            self.run
                .clusters
                .iter()
                .for_each(|cluster| terminal::inform(format!("on {}", lines::endpoint(cluster))));
        }
        if to_stderr {
            self.tell(&self.tables(steps, held, &Term::stderr()));
        }
        if to_stdout {
            self.unwritten += &self.tables(steps, held, &Term::stdout());
            self.flush();
        }
    }

    fn tables(&self, steps: &[Arc<Guarded>], held: &KeptObjects, stream: &Term) -> String {
        let tables = [
            plan::counts(steps),
            plan::steps(steps, self.how.tree, Timestamp::now()),
            plan::findings(held.findings.iter()),
            self.kept_table(held),
            plan::counts(steps),
        ];
        let texts = tables.into_iter().map(|table| table.text(Screen::of(stream)));
        Vec::from_iter(texts.filter(|text| !text.is_empty())).join("\n")
    }

    fn log_plan(&mut self, steps: &[Arc<Guarded>], held: &KeptObjects, is_first: bool) {
        self.tell(
            &(plan::findings(held.findings.iter()).text(None) + &self.kept_table(held).text(None)),
        );
        if is_first {
            let clusters = Some(lines::whereabouts(&self.run, &[])).filter(|it| !it.is_empty());
            let clusters = clusters.as_deref().unwrap_or("each context");
            terminal::inform(format!("watching {clusters} as run {}", self.run.run));
        }
        for step in if self.is_dry() { steps } else { &[] } {
            let step = StepRecord { takes: step.taken(), ..step.record(Outcome::Planned) };
            self.unwritten += &log::entry(&self.run, &step, self.how.format);
        }
    }

    fn kept_table(&self, held: &KeptObjects) -> Table {
        let on_request = held.filtered.iter().chain(&held.by_policy).filter(|_| self.how.show_kept);
        plan::kept(held.protected.iter().chain(on_request))
    }

    fn show_step(&mut self, report: &StepReport) {
        let failure = report.detail.as_ref().filter(|_| report.outcome == Outcome::Failed);
        if self.how.format.is_document() && !self.how.watch && failure.is_none() {
            return;
        }
        if report.is_withheld && self.was_edited {
            return;
        }
        let step = if self.how.watch { report.full_record() } else { report.record() };
        if self.how.watch {
            self.unwritten += &log::entry(&self.run, &step, self.how.format);
        }
        match (failure, self.how.format) {
            (Some(failure), _) => {
                let subject = lines::what_happened(&step);
                self.failed_steps
                    .push(Remark { subject, ..Remark::error(Failure::clone(failure)) });
            }
            _ if self.how.watch => {}
            (None, Format::Name) if step.outcome.is_carried_out() => {
                self.add_line(&lines::name(&step))
            }
            (None, Format::Table) if step.detail.is_some() || step.outcome != Outcome::Planned => {
                self.add_line(&lines::outcome(&step))
            }
            (None, _) => {}
        }
    }

    fn show_status(&mut self, status: &Status) {
        self.flush();
        // While parts are still answering, or writes still going out, more may fail alike.
        if status.pending == 0 || self.how.watch {
            self.errors.append(&mut self.failed_steps);
        }
        if status.planned || (self.how.watch && status.blind) {
            self.release_complaints();
        }
        let is_busy = !status.stopping
            && (!status.planned
                || status.pending + status.awaited > 0
                || status.waiting_for.is_some());
        if is_busy && !(status.planned && (self.how.watch || self.is_dry())) {
            self.progress.show(status);
        } else {
            self.progress.clear();
        }
    }

    fn release_complaints(&mut self) {
        let (warnings, errors) = (take(&mut self.warnings), take(&mut self.errors));
        for warning in fold(&warnings) {
            self.tell(&terminal::warning_line(&warning.message));
        }
        for mut error in fold(&errors) {
            // A hint is given once, however many steps fail alike.
            error.hint.take_if(|hint| !self.hints_given.insert(hint.clone()));
            self.tell(&terminal::error_lines(&error));
        }
    }

    fn tell(&mut self, text: &str) {
        self.flush();
        self.progress.suspend(|| terminal::write_stderr(text));
    }

    fn add_line(&mut self, line: &str) {
        self.unwritten += &fitted(&safe(line), &Term::stdout());
    }

    fn flush(&mut self) {
        let text = take(&mut self.unwritten);
        if !text.is_empty() && self.stdout_error.is_none() {
            self.stdout_error = self.progress.suspend(|| terminal::write_stdout(&text)).err();
            if self.stdout_error.is_some() && (self.how.watch || !self.is_dry()) {
                self.interrupt.send_replace(Some(1));
            }
        }
    }

    fn is_dry(&self) -> bool {
        matches!(self.how.consent, Consent::DryRun | Consent::ServerDryRun)
    }
}
