//! When a run is over, and what it then reports.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use super::ledger::{Announcement, Entry, State};
use super::prerequisites::Delay;
use super::{Engine, Remark, Report, StepReport, guarding, waiting};
use crate::model::{Outcome, Tick, key};
use crate::support::duration;
use crate::support::failure::Failure;

/// The last look after a timeout must not become a wait of its own.
const LAST_LOOK: Duration = Duration::from_secs(3);
const MAX_NAMED: usize = 10;

impl Engine<'_> {
    pub(super) fn is_over(&self) -> bool {
        if self.reporter.has_stopped() {
            return self.write_path.throttle.is_idle();
        }
        let is_through = || !self.carries_out() || self.has_timed_out() || !self.has_more_to_do();
        self.mode.ends() && self.ledger.is_planned() && is_through()
    }

    /// While this holds, the clock of `--timeout` runs.
    pub(super) fn is_only_waiting(&self) -> bool {
        self.ledger.is_planned()
            && self.write_path.throttle.is_idle()
            && self.parts.all_answered()
            && self.ledger.queues().all(|(_, queue)| queue.open.len() <= queue.blocked)
    }

    fn has_timed_out(&self) -> bool {
        let is_up = self.mode.timeout().is_some_and(|timeout| self.timers.waited >= timeout);
        is_up && self.is_only_waiting() && self.has_more_to_do()
    }

    fn has_more_to_do(&self) -> bool {
        let has_work = !self.write_path.throttle.is_idle()
            || self.ledger.has_unreviewed()
            || self.ledger.open() > 0
            || self.parts.iter().any(|(_, part)| part.has_more_to_say());
        // A part cannot get what it waits for while a step of its own lacks approval.
        let mut waiting =
            self.parts.iter().filter(|(id, it)| !it.is_closed() && !self.ledger[*id].has_withheld);
        has_work
            || (self.mode.waits()
                && (!self.ledger.leaving().is_empty() || waiting.next().is_some()))
            || self.is_clearing_a_doubt()
    }

    pub(super) async fn conclude(mut self) -> Report {
        self.tasks = Default::default();
        let mut timed_out =
            !self.reporter.has_stopped() && self.carries_out() && self.has_timed_out();
        if timed_out {
            drop(tokio::time::timeout(LAST_LOOK, self.look_once_more()).await);
        }
        self.sweep();
        self.relay_news();
        timed_out &= self.has_more_to_do();
        if self.mode.gives_up() {
            self.report_unjudged_parts();
        }

        let mut left: Vec<String> =
            self.parts.iter().filter_map(|(_, part)| part.waits_for().map(str::to_owned)).collect();
        left.extend(self.taken_and_awaited());
        let mut entries: Vec<_> = self.ledger.entries().collect();
        entries.sort_by_key(|entry| entry.part);
        let (has_begun, mut untold) = (self.is_acting() && self.mode.ends(), Vec::new());
        for entry in entries {
            let report = last_report(entry, timed_out);
            let lingers = matches!(entry.state, State::Leaving(_));
            let needs_last_word = entry.receipt.is_some() || (has_begun && report.detail.is_some());
            if lingers || (!entry.is_finished() && needs_last_word) {
                let (report, uncertain) = (report.clone(), entry.unanswered);
                untold.push(Announcement { report, version: None, uncertain });
            }
            if let Some(detail) = report.detail.as_ref().filter(|_| lingers) {
                left.push(format!("{} ({detail})", entry.step.target));
            }
            self.reporter.report.steps.push(report);
        }
        self.announce(untold);
        if let Err(failure) = self.write_path.backup.close().await {
            self.reporter.remark(Remark::warning(failure));
        }
        if timed_out {
            self.reporter.remark(Remark::error(self.timeout_failure(left)));
        }
        let jobs = self.policies.iter().filter_map(|it| it.policy.job());
        let members = jobs.map(|job| job.record.clone()).collect();
        Report { members, held: self.kept_by(0..self.policies.len()), ..self.reporter.report }
    }

    /// The objects that a step waits for, and that have no step of their own to report them.
    fn taken_and_awaited(&self) -> BTreeSet<String> {
        let open = self.ledger.queues().flat_map(|(_, queue)| &queue.open).copied();
        let own: HashSet<_> = self.ledger.entries().map(|it| key(&it.step.target)).collect();
        let objects = self.delays(open).into_values().filter_map(|delay| match delay {
            Delay::For(it) if !own.contains(&key(&it)) => Some(it),
            _ => None,
        });
        objects.map(|it| format!("{it} (held by {})", it.object.finalizers.join(", "))).collect()
    }

    fn report_unjudged_parts(&mut self) {
        for policy in 0..self.policies.len() {
            let open = self.parts.of(policy).map(|(_, part)| part).filter(|it| !it.is_closed());
            let failed = open.filter_map(|part| Some(part.remark_on(part.failure()?.failure())));
            let why = "none of the policy's optional parts could read anything";
            let lost = self.parts.has_lost_every_option(policy).then(|| Failure::new(why));
            for remark in Vec::from_iter(failed.chain(lost.map(Remark::error))) {
                self.remark(policy, remark);
            }
        }
    }

    /// A watch may be behind, and the reason for a wait may have changed since it began.
    async fn look_once_more(&mut self) {
        let (tick, mut parts, mut lists) = (Tick::next(), BTreeSet::new(), Vec::new());
        for (entry, deletion) in self.ledger.awaited_deletions() {
            deletion.list.refresh_after(tick);
            lists.push(deletion.list.clone());
            parts.extend(Some(entry.part).filter(|_| !entry.step.is_delete()));
        }
        for list in lists {
            list.refreshed().await;
        }
        for id in parts.into_iter().filter(|id| self.parts.get(*id).is_some()) {
            let proposed = vec![(id, self.evaluate(id).await)];
            let guarded = guarding::guard(self.view.clone(), proposed, Vec::new()).await;
            let steps =
                guarded.into_iter().flat_map(|(_, it)| it.result).flat_map(|it| it.verdict.passed);
            steps.filter(|step| !step.is_delete()).for_each(|step| self.ledger.rephrase(step));
        }
    }

    fn timeout_failure(&self, mut left: Vec<String>) -> Failure {
        let unnamed = left.len().saturating_sub(MAX_NAMED);
        left.truncate(MAX_NAMED);
        left.extend((unnamed > 0).then(|| format!("{unnamed} more")));
        let timeout = duration::exact(self.mode.timeout().unwrap_or_default());
        Failure::new(format!("timed out after {timeout}, still waiting for {}", left.join("; ")))
            .hint("`kubectl cleanup stuck` says what holds an object, and `--timeout` waits longer")
    }
}

fn last_report(entry: &Entry, timed_out: bool) -> StepReport {
    let why = match &entry.state {
        State::Leaving(deletion) => return waiting::lingering(entry, deletion, timed_out),
        State::Done => return entry.report(Outcome::Done, None),
        State::Skipped(why) | State::Failed(why) => {
            return entry.report(entry.outcome(), Some((**why).clone()));
        }
        State::Withheld => Some("it was not approved"),
        _ if entry.unanswered => Some("it is not known whether it took effect"),
        State::Abandoned => None,
        _ => timed_out.then_some("an earlier step did not finish in time"),
    };
    entry.report(Outcome::Planned, why.map(Failure::new))
}
