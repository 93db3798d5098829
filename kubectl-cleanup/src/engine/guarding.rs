//! Puts evaluations to the guard. What a delete takes with it depends on what else goes, so the
//! parts of a policy are judged as one, and each policy with the deletes of those before it.

use jiff::Timestamp;
use std::collections::BTreeMap;
use std::mem::take;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};
use tokio::time::Instant;

use super::evaluation::{Evaluation, EvaluationFailure, Evidence, Judgement, Unguarded};
use super::parts::PartId;
use crate::gate::cascade_check::CascadeFindings;
use crate::gate::guard::Guard;
use crate::gate::whole_types;
use crate::model::source::Stopwatch;
use crate::model::{Step, Target};
use crate::record::DeleteLimit;
use crate::view::View;

/// Each holds a list of all the objects around its steps.
const CASCADE_CHECKS_AT_ONCE: usize = 8;

type Evaluations = Vec<(PartId, Evaluation)>;

/// The evaluations of one policy, with what its cascade check has read.
struct Unjudged {
    evaluations: Evaluations,
    guard: Arc<Guard>,
    plans: Vec<Vec<Step>>,
    findings: CascadeFindings,
    now: Timestamp,
    took: Duration,
}

/// `elsewhere` is what the run's other parts delete.
pub async fn guard(
    view: Arc<View>,
    mut unguarded: Vec<(PartId, Unguarded)>,
    mut elsewhere: Vec<Target>,
) -> Evaluations {
    unguarded.sort_by_key(|(id, _)| *id);
    let (mut guarded, mut by_policy) = (Vec::new(), BTreeMap::<_, Evaluations>::new());
    for (id, Unguarded(evaluation)) in unguarded {
        match evaluation.result {
            Ok(_) => by_policy.entry(id.policy).or_default().push((id, evaluation)),
            Err(_) => guarded.push((id, evaluation)),
        }
    }
    let checks = Vec::from_iter(by_policy.into_values().map(|it| check(view.clone(), it)));
    let mut checks = stream::iter(checks).buffered(CASCADE_CHECKS_AT_ONCE);
    while let Some(checked) = checks.next().await {
        guarded.extend(checked.judge(&mut elsewhere));
    }
    guarded
}

async fn check(view: Arc<View>, mut evaluations: Evaluations) -> Unjudged {
    let (stopwatch, now) = (Stopwatch::start(&**view.source()), view.source().now());
    let latest = evaluations.iter().map(|(_, it)| it).max_by_key(|it| it.began);
    let latest = latest.and_then(|it| it.result.as_ref().ok()).expect("they have succeeded");
    let (job, guard) = (latest.job.clone(), latest.guard.clone());
    let judgements = evaluations.iter_mut().flat_map(|(_, it)| &mut it.result);
    let plans: Vec<_> = judgements.map(|it| take(&mut it.said.steps)).collect();

    let mut findings = job.cascade_checker.check(&view, &guard, &plans, now).await;
    if let Some(DeleteLimit::Percent(_)) = guard.max_deletes {
        let namespace = job.record.namespace.as_deref();
        let counts = whole_types::count(&view, &guard.filters, namespace, &plans).await;
        counts.into_iter().for_each(|count| findings.count(count));
    }
    Unjudged { evaluations, guard, plans, findings, now, took: stopwatch.read() }
}

impl Unjudged {
    /// Adds the deletes that pass to `elsewhere`.
    fn judge(self, elsewhere: &mut Vec<Target>) -> Evaluations {
        let Self { mut evaluations, guard, plans, mut findings, now, took } = self;
        let reads: Vec<_> = plans.iter().map(|steps| findings.reading_for(steps)).collect();
        let computing = Instant::now();
        let verdicts = guard.judge(plans, &findings.around, elsewhere, now);
        for (((_, evaluation), verdict), reads) in evaluations.iter_mut().zip(verdicts).zip(reads) {
            evaluation.took += took + computing.elapsed();
            evaluation.cost += computing.elapsed();
            let evidence = |is_of_cascade_check| {
                move |read| Evidence { read, is_in_flux: is_of_cascade_check, is_of_cascade_check }
            };
            evaluation.evidence.extend(reads.marks.into_iter().map(evidence(false)));
            evaluation.evidence.extend(reads.dependents.into_iter().map(evidence(true)));
            if let Some(error) = reads.failure {
                evaluation.result = Err(EvaluationFailure::Unread(error));
            }
            if let Ok(Judgement { verdict: own, said, earlier_notices, .. }) =
                &mut evaluation.result
            {
                *own = verdict;
                guard.give_notice(own, take(earlier_notices), &findings.around, now);
                said.warnings.append(&mut findings.warnings);
                let deletes = own.passed.iter().filter(|step| step.may_take_others());
                elsewhere.extend(deletes.map(|step| step.target.clone()));
            }
        }
        evaluations
    }
}
