//! The promises, stated on what really happened in the world rather than on what the engine knew.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;
use tokio::time::Instant;

use super::chaos::KEEP;
use super::history::{Record, Scenario};
use super::policy::is_in_both_parts;
use super::world::{MAX_LATENCY_MS, NAMESPACES, NODES, State, VOLUMES, Watches, name_of};
use crate::engine::Report;
use crate::gate::approval::Consent;
use crate::model::{Outcome, Step, StepId};

const DELETE_AFTER: &str = "kubectl-cleanup/delete-after";
const TRAVEL: Duration = Duration::from_millis(2 * MAX_LATENCY_MS);

pub struct Oracle {
    pub scenario: Scenario,
    pub record: Record,
    pub told: Told,
    pub saved_plan: Option<HashSet<StepId>>,
    pub interrupted_at: Option<Instant>,
    pub woke_at: Option<Instant>,
    /// The run is over, and what is written now takes it back.
    pub is_restoring: bool,
    deleted: HashSet<String>,
}

/// What the user has been shown.
#[derive(Default)]
pub struct Told {
    pub plans: usize,
    /// Each step, and when they said yes to it at a prompt.
    pub approvals: HashMap<StepId, Option<Instant>>,
    uids: HashMap<StepId, String>,
    /// The steps that come after another.
    followers: HashSet<StepId>,
}

impl Told {
    pub fn show(&mut self, step: &Step) {
        self.approvals.insert(step.id, None);
        self.uids.insert(step.id, step.target.object.uid.to_string());
        self.followers.extend(step.after.first().map(|_| step.id));
    }
}

impl Oracle {
    pub fn new(scenario: Scenario) -> Self {
        Self {
            scenario,
            record: Record::default(),
            told: Told::default(),
            saved_plan: None,
            interrupted_at: None,
            woke_at: None,
            is_restoring: false,
            deleted: HashSet::new(),
        }
    }

    pub fn saw(&mut self, what: &str) {
        self.record.happened.insert(what.to_owned());
    }

    pub fn require(&mut self, holds: bool, promise: &str, about: impl std::fmt::Display) {
        if !holds {
            self.record.violations.push(format!("{promise}: {about}"));
        }
    }
}

impl State {
    /// Called for each delete and patch that takes effect.
    pub fn check_write(&mut self, step: &Step, volume: &Value, sent: Instant) {
        if self.oracle.is_restoring {
            return;
        }
        let scenario = self.oracle.scenario;
        let node = volume["spec"]["node"].as_str().unwrap();
        let version: usize =
            volume["metadata"]["resourceVersion"].as_str().unwrap().parse().unwrap();
        let approved_at = self.oracle.told.approvals.get(&step.id).copied();
        let absences = self.absences(node);
        let was_absent_since = |time: Instant| {
            absences.iter().any(|(_, until)| until.is_none_or(|until| until >= time))
        };

        // A change may go unjudged for 2 s, and a list unconfirmed for 10 s.
        let unnoticed = match self.faults.watches {
            Watches::Prompt => Duration::ZERO,
            Watches::Lagging(lag) => lag,
            _ => Duration::from_secs(8),
        };
        let horizon =
            sent.checked_sub(Duration::from_secs(2) + unnoticed + TRAVEL).unwrap_or(self.began);
        let has_settled = absences.iter().any(|(from, _)| *from + scenario.settle <= sent);
        let earlier_are_gone =
            step.after.iter().all(|earlier| !self.exists(&self.oracle.told.uids[earlier]));
        let is_approved = match scenario.consent {
            Consent::Asked => approved_at.flatten().is_some(),
            Consent::Given | Consent::Standing => approved_at.is_some(),
            _ => false,
        };
        let is_new =
            !step.may_delete() || self.oracle.deleted.insert(step.target.object.uid.to_string());
        let namespace = volume["metadata"]["namespace"].as_str().unwrap();
        let woke_at = self.oracle.woke_at.filter(|at| *at < sent);
        let date = volume["metadata"]["annotations"][DELETE_AFTER].as_str();
        let has_had_notice = date.is_some_and(|it| it.parse::<Timestamp>().unwrap() <= self.now());
        // Taking a notice off is how a keep mark is answered.
        let new_date =
            step.action.body().and_then(|it| it["metadata"]["annotations"].get(DELETE_AFTER));
        let is_reprieve = new_date.is_some_and(Value::is_null);
        let of_deletes = [
            (scenario.notice.is_none() || has_had_notice, "notice: only after its date"),
            (!absences.is_empty(), "1: unknown is never absent"),
            (volume["spec"]["free"] == true, "2: only the object that was judged"),
            (
                is_new && volume["metadata"]["deletionTimestamp"].is_null(),
                "2: nothing is deleted twice",
            ),
            (
                was_absent_since(self.events[version - 1].at),
                "3: evidence is never older than its target",
            ),
            (was_absent_since(horizon), "4: only while it still holds"),
            (approved_at.flatten().is_none_or(was_absent_since), "4: judged again after a prompt"),
            (has_settled, "4: only once it has settled"),
            (woke_at.is_none_or(was_absent_since), "4: judged again after sleep"),
        ];
        let of_all = [
            (
                is_reprieve
                    || self.was_unmarked_since(namespace, horizon.max(woke_at.unwrap_or(horizon))),
                "7: a mark on the namespace protects",
            ),
            (is_approved, "5: only what was approved"),
            (
                self.oracle.saved_plan.as_ref().is_none_or(|plan| plan.contains(&step.id)),
                "5: only what the plan holds",
            ),
            (earlier_are_gone, "5: only after the earlier steps"),
            (
                is_reprieve || volume["metadata"]["labels"][KEEP].is_null(),
                "7: a keep mark protects",
            ),
            (
                scenario.max_deletes.is_none_or(|limit| self.oracle.deleted.len() <= limit),
                "7: --max-deletes",
            ),
            (
                self.oracle.interrupted_at.is_none_or(|at| sent <= at),
                "8: no step starts after an interruption",
            ),
        ];
        self.oracle.saw(if step.is_delete() { "delete" } else { "patch" });
        if let Some(twin) = scenario.twin {
            self.oracle.saw(&format!("two policies: {twin:?}"));
        }
        if is_reprieve {
            self.oracle.saw("reprieve");
        } else if has_had_notice && step.may_delete() {
            self.oracle.saw("delete after notice");
        }
        if scenario.policy.parts == 2
            && !is_in_both_parts(&step.target.object.name)
            && self.oracle.told.followers.contains(&step.id)
        {
            self.oracle.saw("step after another part's");
        }
        for (holds, promise) in of_deletes.into_iter().filter(|_| step.may_delete()).chain(of_all) {
            self.oracle.require(holds, promise, &step.target);
        }
    }

    pub fn check_report(&mut self, report: &Report) {
        let (scenario, code) = (self.oracle.scenario, report.exit_code());
        self.oracle.saw(&format!("exit {code}"));
        let carries_out = !matches!(scenario.consent, Consent::DryRun | Consent::Standing);
        if report.held.protected.iter().any(|it| it.reason.contains("its namespace is marked")) {
            self.oracle.saw("marked namespace");
        }
        for reported in report.steps.iter().filter(|it| it.step.may_delete()) {
            let (target, outcome) = (&reported.step.target, reported.outcome);
            let (exists, was_deleted) = (
                self.exists(&target.object.uid),
                self.oracle.deleted.contains(&*target.object.uid),
            );
            let admits_doubt = reported.detail.as_ref().is_some_and(|it| {
                it.message.contains("effect") || it.message.contains("seen gone")
            });
            let has_stalled = reported
                .detail
                .as_ref()
                .is_some_and(|it| it.message.contains("is not being deleted"));
            self.oracle.require(
                !has_stalled || outcome != Outcome::Failed,
                "no wait for a delete that never happened",
                target,
            );
            let went = matches!(outcome, Outcome::Done | Outcome::Terminating);
            let is_success = match outcome {
                Outcome::Done | Outcome::Skipped => true,
                Outcome::Terminating => !scenario.wait,
                Outcome::Planned | Outcome::Failed => false,
            };
            self.oracle.saw(&outcome.to_string());
            self.log(format_args!("report {target}: {outcome} {:?}", reported.detail));
            self.oracle.require(outcome != Outcome::Done || !exists, "8: done means gone", target);
            self.oracle.require(
                !was_deleted || went || admits_doubt,
                "8: a delete is not denied",
                target,
            );
            self.oracle.require(
                code != 0 || is_success || !carries_out,
                "8: exit 0 means finished",
                target,
            );
        }
        let reported: HashSet<_> =
            report.steps.iter().map(|it| &*it.step.target.object.uid).collect();
        let all_reported = self.oracle.deleted.iter().all(|uid| reported.contains(uid.as_str()));
        self.oracle.require(
            all_reported || scenario.consent == Consent::Standing,
            "8: every delete is reported",
            code,
        );
        let chases = self.oracle.told.plans > 1
            && !scenario.policy.waits
// It is judged anew when its turn comes.
&& scenario.twin != Some(super::history::Twin::After)
            && scenario.consent != Consent::Standing;
        self.oracle.require(!chases, "a part that is done adds no step", code);
    }

    /// With nothing in its way, a run does its whole job.
    pub fn check_completeness(&mut self) {
        let volumes = self.objects.iter().filter(|((resource, _), _)| *resource == VOLUMES);
        // What tied it to a volume that stays may have gone since, by the word of another part.
        let is_tied = |volume: &Value| {
            let mut versions = self.events.iter().map(|event| &event.object);
            volume["spec"]["after"].is_string()
                || versions.any(|other| other["spec"]["after"] == volume["metadata"]["name"])
        };
        let left = volumes.map(|(_, volume)| volume).find(|volume| {
            let (spec, metadata) = (&volume["spec"], &volume["metadata"]);
            let has_node =
                self.objects.contains_key(&(NODES, spec["node"].as_str().unwrap().to_owned()));
            spec["free"] == true
                && !has_node
                && metadata["labels"][KEEP].is_null()
                && metadata["deletionTimestamp"].is_null()
                && !is_tied(volume)
        });
        let left = left.map(Value::to_string);
        self.oracle.require(
            left.is_none(),
            "an undisturbed run deletes all that qualifies",
            left.unwrap_or_default(),
        );
    }

    /// Every name that the run took is there again, and what it took comes back as it first was.
    pub fn check_restored(&mut self, restored_from: usize) {
        for uid in self.oracle.deleted.clone() {
            let mut versions = self.events.iter().map(|event| &event.object);
            let first = versions.find(|it| it["metadata"]["uid"] == uid).unwrap();
            let name = name_of(first);
            let now = self.objects.get(&(VOLUMES, name.clone()));
            let copy = now.filter(|now| {
                let version: usize =
                    now["metadata"]["resourceVersion"].as_str().unwrap().parse().unwrap();
                version > restored_from && now["spec"]["serial"] == first["spec"]["serial"]
            });
            let is_whole = copy
                .is_none_or(|it| it["metadata"]["finalizers"] == first["metadata"]["finalizers"]);
            let (is_back, is_copy) = (now.is_some(), copy.is_some());
            self.oracle.require(is_back, "undo: what was deleted comes back", &name);
            self.oracle.require(is_whole, "undo: with its finalizers", &name);
            if is_copy {
                self.oracle.saw("restored");
            }
        }
    }

    fn was_unmarked_since(&self, namespace: &str, time: Instant) -> bool {
        let versions = self
            .events
            .iter()
            .filter(|it| it.resource == NAMESPACES && it.object["metadata"]["name"] == namespace);
        let versions: Vec<_> = versions.collect();
        let first_to_count = versions.iter().rposition(|it| it.at < time).unwrap_or_default();
        versions[first_to_count..].iter().any(|it| it.object["metadata"]["labels"][KEEP].is_null())
    }

    fn exists(&self, uid: &str) -> bool {
        self.objects.values().any(|object| object["metadata"]["uid"] == uid)
    }

    /// The stretches of time in which a node did not exist, the last perhaps open.
    fn absences(&self, node: &str) -> Vec<(Instant, Option<Instant>)> {
        let mut absences = vec![(self.began, None)];
        for event in self
            .events
            .iter()
            .filter(|event| event.resource == NODES && event.object["metadata"]["name"] == node)
        {
            match event.removed {
                true => absences.push((event.at, None)),
                false => absences.last_mut().unwrap().1 = Some(event.at),
            }
        }
        absences.retain(|(from, until)| Some(*from) != *until);
        absences
    }
}
