//! One evaluation of one part, in two halves: the policy proposes, and the guard judges that
//! together with what other parts propose.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

use super::Company;
use super::parts::PartId;
use crate::gate::cascade_check::CascadeChecker;
use crate::gate::guard::{EarlierNotices, Guard, Verdict};
use crate::gate::whole_types;
use crate::model::source::{Cause, ReadError, Stopwatch};
use crate::model::{Target, Tick};
use crate::policy::manifest::Grant;
use crate::policy::{Answer, Arguments, Grants, Outcomes, Policy, PolicyOutput, Request, Session};
use crate::support::failure::Failure;
use crate::view::{Read, View};

/// An evaluation is repeated if the first answers show our clock to be further off than this.
const TOLERATED_SKEW: Duration = Duration::from_secs(3);
/// Or if a list that it was reading had to start over.
const MAX_RESTARTS: u32 = 3;

/// What is the same for every evaluation of a run.
pub struct Job {
    pub policy: Arc<dyn Policy>,
    pub grants: Vec<Grant>,
    pub arguments: Arguments,
    pub namespace: Option<String>,
    pub run: String,
    pub roles: Vec<String>,
    pub guard: Guard,
    pub cascade_checker: CascadeChecker,
    /// `None` for a run that has its cluster to itself.
    pub company: Option<Company>,
}

impl Job {
    /// With no grants and no arguments, for the whole of the main cluster.
    pub fn new(policy: Arc<dyn Policy>, guard: Guard) -> Self {
        let (grants, arguments, namespace, run, roles, cascade_checker) = Default::default();
        Self {
            policy,
            grants,
            arguments,
            namespace,
            run,
            roles,
            guard,
            cascade_checker,
            company: None,
        }
    }
}

pub struct Evaluation {
    pub began: Tick,
    /// With its reads, but not their waits for a login.
    pub took: Duration,
    /// The time that it computed, rather than waited for clusters.
    pub cost: Duration,
    /// The policy's reads and the guard's.
    pub evidence: Vec<Evidence>,
    pub printed: Vec<String>,
    pub result: Result<Judgement, EvaluationFailure>,
}

/// An evaluation whose steps are still the policy's own.
pub struct Unguarded(Evaluation);

pub struct Evidence {
    pub read: Read,
    /// Whether the part's own writes are likely to change this list.
    pub is_in_flux: bool,
    /// Whether it was read in the search for dependents.
    pub is_of_cascade_check: bool,
}

pub struct Judgement {
    pub waits_for: Option<String>,
    pub verdict: Verdict,
    earlier_notices: EarlierNotices,
    /// Without the steps, which are in the verdict.
    pub said: PolicyOutput,
}

/// Why none of an evaluation's steps count.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum EvaluationFailure {
    Unread(ReadError),
    /// The policy answered that it cannot judge.
    Declined(Failure),
    /// The policy broke down or broke a rule, or its arguments could not be read.
    Broken(Failure),
}

impl Unguarded {
    /// With no steps and no notices there is nothing to guard.
    pub fn unless_it_has_steps(self) -> Result<Evaluation, Box<Self>> {
        match &self.0.result {
            Ok(judgement) if !judgement.said.steps.is_empty() => Err(Box::new(self)),
            Ok(judgement) if !judgement.earlier_notices.noticed.is_empty() => Err(Box::new(self)),
            _ => Ok(self.0),
        }
    }
}

impl Job {
    pub(super) async fn evaluate(
        &self,
        view: &Arc<View>,
        part: Option<String>,
        outcomes: Outcomes,
    ) -> Unguarded {
        let mut attempts = 0;
        // Holding on to an attempt's reads keeps their lists for the next one.
        let mut _earlier = Vec::new();
        loop {
            attempts += 1;
            let (now, began) = (view.source().now(), Instant::now());
            let evaluation = self.attempt(view, part.clone(), outcomes.clone(), now).await;
            let passed = view.source().now().duration_since(now).as_secs_f64();
            let drift = (passed - began.elapsed().as_secs_f64()).abs();
            let misdated = attempts == 1 && drift > TOLERATED_SKEW.as_secs_f64();
            let mut errors =
                evaluation.evidence.iter().filter_map(|it| it.read.result.as_ref().err());
            let restarted =
                attempts <= MAX_RESTARTS && errors.any(|it| it.cause == Cause::Restarted);
            if !misdated && !restarted {
                return Unguarded(evaluation);
            }
            _earlier = evaluation.evidence;
        }
    }

    async fn attempt(
        &self,
        view: &Arc<View>,
        part: Option<String>,
        outcomes: Outcomes,
        now: Timestamp,
    ) -> Evaluation {
        let (began, stopwatch) = (Tick::next(), Stopwatch::start(&**view.source()));
        let (mut evidence, mut printed, mut cost) = Default::default();
        let propose = async {
            let arguments = self
                .arguments
                .resolve()
                .map_err(|error| EvaluationFailure::Broken(error.into()))?;
            let session =
                Session::new(view.clone(), Grants::new(&self.grants, &arguments), outcomes);
            let (namespace, run, roles) =
                (self.namespace.clone(), self.run.clone(), self.roles.clone());
            let older_than_seconds = self.guard.filters.older_than.as_secs_f64();
            let request =
                Request { arguments, namespace, now, run, part, roles, older_than_seconds };
            let (mut session, answer) = self.policy.evaluate(&request, session).await;
            if answer.is_err() {
                session.abandon_open_lists();
            }
            cost = stopwatch.began.elapsed().saturating_sub(session.waited());

            let (mut reads, mut said) = session.finish().await;
            printed = std::mem::take(&mut said.printed);
            let waits_for = check(answer, &reads);
            let mut earlier_notices = EarlierNotices::default();
            if let Some(notice) = &self.guard.notice {
                earlier_notices.author = notice.author(request.part.as_deref());
                if waits_for == Ok(None) && said.problems.is_empty() {
                    let grants = Grants::new(&self.grants, &request.arguments);
                    earlier_notices.noticed =
                        whole_types::objects(view, &grants, &mut reads, |target| {
                            notice.was_given_by(&earlier_notices.author, target)
                        })
                        .await;
                }
            }
            evidence = evidence_for(&said, reads);
            Ok(Judgement {
                waits_for: waits_for?,
                verdict: Verdict::default(),
                earlier_notices,
                said,
            })
        };
        let result = propose.await;
        Evaluation { began, took: stopwatch.read(), cost, evidence, printed, result }
    }

    /// `elsewhere` is what the run's other parts delete.
    pub(super) async fn guard(
        &self,
        view: &View,
        unguarded: Vec<(PartId, Unguarded)>,
        elsewhere: &[Target],
    ) -> Vec<(PartId, Evaluation)> {
        let (stopwatch, now) = (Stopwatch::start(&**view.source()), view.source().now());
        let mut parts: Vec<_> = unguarded.into_iter().map(|(id, it)| (id, it.0)).collect();
        parts.sort_by_key(|(id, _)| *id);
        let judged = Vec::from_iter(parts.iter().filter(|it| it.1.result.is_ok()).map(|it| it.0));
        let mut judgements: Vec<_> = parts.iter_mut().flat_map(|(_, it)| &mut it.result).collect();
        let plans: Vec<_> =
            judgements.iter_mut().map(|it| std::mem::take(&mut it.said.steps)).collect();
        let mut findings = self.cascade_checker.check(view, &self.guard, &plans, now).await;
        if self.guard.counts_peers {
            let counts =
                whole_types::count(view, &self.guard.filters, self.namespace.as_deref(), &plans);
            counts.await.into_iter().for_each(|count| findings.count(count));
        }
        let readings: Vec<_> = plans.iter().map(|steps| findings.reading_for(steps)).collect();
        if let Some(first) = judgements.first_mut() {
            first.said.warnings.append(&mut findings.warnings);
        }

        let computing = Instant::now();
        let judge =
            |elsewhere: &[Target]| self.guard.judge(plans, &findings.around, elsewhere, now);
        let verdicts = match &self.company {
            Some(company) => company.judge(&judged, |others| judge(&[elsewhere, &others].concat())),
            None => judge(elsewhere),
        };
        let proposers = parts.iter_mut().map(|(_, it)| it).filter(|it| it.result.is_ok());
        for ((evaluation, verdict), reading) in proposers.zip(verdicts).zip(readings) {
            evaluation.took += stopwatch.read();
            evaluation.cost += computing.elapsed();
            let evidence = |is_of_cascade_check| {
                move |read| Evidence { read, is_in_flux: is_of_cascade_check, is_of_cascade_check }
            };
            evaluation.evidence.extend(reading.marks.into_iter().map(evidence(false)));
            evaluation.evidence.extend(reading.dependents.into_iter().map(evidence(true)));
            match (reading.failure, &mut evaluation.result) {
                (None, Ok(judgement)) => {
                    let earlier_notices = std::mem::take(&mut judgement.earlier_notices);
                    judgement.verdict = verdict;
                    self.guard.give_notice(
                        &mut judgement.verdict,
                        earlier_notices,
                        &findings.around,
                        now,
                    );
                }
                (Some(error), result) => *result = Err(EvaluationFailure::Unread(error)),
                (None, Err(_)) => {}
            }
        }
        parts
    }
}

fn evidence_for(said: &PolicyOutput, reads: Vec<Read>) -> Vec<Evidence> {
    let mut origins = HashSet::new();
    let targets = said.steps.iter().map(|step| &step.target);
    let samples: Vec<_> = targets.filter(|it| origins.insert(Arc::as_ptr(&it.origin))).collect();
    let evidence = reads.into_iter().map(|read| {
        let is_in_flux = samples.iter().any(|target| read.collection.is_origin_of(target));
        Evidence { read, is_in_flux, is_of_cascade_check: false }
    });
    evidence.collect()
}

/// Unknown is never absent: a failed read failed_evaluations the evaluation, whatever the policy answered.
fn check(
    answer: Result<Answer, Failure>,
    reads: &[Read],
) -> Result<Option<String>, EvaluationFailure> {
    let mut errors = reads.iter().filter_map(|read| read.result.as_ref().err());
    let Some(first) = errors.clone().next() else {
        return match answer.map_err(EvaluationFailure::Broken)? {
            Answer::Done => Ok(None),
            Answer::Waiting(reason) => Ok(Some(reason)),
            Answer::Failed(reason) => Err(EvaluationFailure::Declined(Failure::new(reason))),
        };
    };
    // A policy that passes an error on may have added advice of its own.
    if let Ok(Answer::Failed(reason)) = answer
        && let Some(passed_on) = errors.find(|error| reason.contains(&error.failure.message))
    {
        return Err(EvaluationFailure::Unread(
            passed_on.cause.with(Failure { message: reason, ..passed_on.failure.clone() }),
        ));
    }
    Err(EvaluationFailure::Unread(first.clone()))
}

impl EvaluationFailure {
    pub fn failure(&self) -> &Failure {
        match self {
            Self::Unread(ReadError { failure, .. })
            | Self::Declined(failure)
            | Self::Broken(failure) => failure,
        }
    }
}
