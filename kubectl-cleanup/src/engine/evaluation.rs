//! One evaluation of one part: the policy reads, and proposes its steps.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

use super::{Job, PolicyInRun};
use crate::gate::guard::{EarlierNotices, Guard, Verdict};
use crate::gate::whole_types;
use crate::model::source::{Cause, ReadError, Stopwatch};
use crate::model::{Target, Tick};
use crate::policy::{Answer, Grants, Outcomes, PolicyOutput, Request, Session};
use crate::support::failure::Failure;
use crate::view::{Read, View};

/// An evaluation is repeated if the first answers show our clock to be further off than this.
const TOLERATED_SKEW: Duration = Duration::from_secs(3);
/// Or if a list that it was reading had to start over.
const MAX_RESTARTS: u32 = 3;

/// What a part is told when it is evaluated.
#[derive(Clone)]
pub struct PartInput {
    pub name: Option<String>,
    pub outcomes: Outcomes,
    pub has_planned: bool,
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

/// An evaluation whose steps the guard has yet to see.
pub struct Unguarded(pub(super) Evaluation);

pub struct Evidence {
    pub read: Read,
    /// Whether the part's own writes are likely to change this list.
    pub is_in_flux: bool,
    pub is_of_cascade_check: bool,
}

pub struct Judgement {
    pub waits_for: Option<String>,
    pub verdict: Verdict,
    pub job: Arc<Job>,
    /// With the names that the user's lists held when the evaluation began.
    pub guard: Arc<Guard>,
    pub earlier_notices: EarlierNotices,
    /// Without the steps, which are in the verdict.
    pub said: PolicyOutput,
}

/// Why none of an evaluation's steps count.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum EvaluationFailure {
    Unread(ReadError),
    /// The policy answered that it cannot judge.
    Declined(Failure),
    /// The policy could not start, broke down or broke a rule, or its arguments could not be read.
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

impl PolicyInRun {
    pub(super) async fn evaluate(&self, view: &Arc<View>, part: PartInput) -> Unguarded {
        let mut attempts = 0;
        // Holding on to an attempt's reads keeps their lists for the next one.
        let mut _earlier = Vec::new();
        loop {
            attempts += 1;
            let (now, began) = (view.source().now(), Instant::now());
            let evaluation = self.attempt(view, part.clone(), now).await;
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

    async fn attempt(&self, view: &Arc<View>, part: PartInput, now: Timestamp) -> Evaluation {
        let (began, stopwatch) = (Tick::next(), Stopwatch::start(&**view.source()));
        let (mut evidence, mut printed, mut cost) = (Vec::new(), Vec::new(), Duration::ZERO);
        let propose = async {
            let broken = |error: anyhow::Error| EvaluationFailure::Broken(error.into());
            let job = self.start().await.map_err(broken)?.clone();
            let request = Request {
                arguments: job.arguments.resolve().map_err(broken)?,
                namespace: job.record.namespace.clone(),
                now,
                run: job.record.run.clone(),
                part: part.name,
                roles: job.roles.clone(),
                older_than_seconds: job.guard.filters.older_than.as_secs_f64(),
                names: Arc::new(job.name_lists.read().map_err(broken)?),
                has_planned: part.has_planned,
            };
            let mut guard = job.guard.clone();
            guard.filters.names = request.names.clone();
            let grants = || Grants::new(&job.grants, &request.arguments);
            let session = Session::new(view.clone(), grants(), part.outcomes);
            let (mut session, answer) = job.policy.evaluate(&request, session).await;
            if answer.is_err() {
                session.abandon_open_lists();
            }
            cost = stopwatch.began.elapsed().saturating_sub(session.waited());

            let (mut reads, mut said) = session.finish().await;
            printed = std::mem::take(&mut said.printed);
            let waits_for = check(answer, &reads);
            let mut earlier_notices = EarlierNotices::default();
            if let Some(notice) = &guard.notice {
                let author = notice.author(request.part.as_deref());
                if waits_for == Ok(None) && said.problems.is_empty() {
                    let has_notice = |target: &Target| notice.was_given_by(&author, target);
                    earlier_notices.noticed =
                        whole_types::objects(view, &grants(), &mut reads, has_notice).await;
                }
                earlier_notices.author = author;
            }
            evidence = evidence_for(&said, reads);
            let (waits_for, verdict, guard) = (waits_for?, Verdict::default(), Arc::new(guard));
            Ok(Judgement { waits_for, verdict, job, guard, earlier_notices, said })
        };
        let result = propose.await;
        Evaluation { began, took: stopwatch.read(), cost, evidence, printed, result }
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

/// Unknown is never absent: a failed read fails the evaluation, whatever the policy answered.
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
