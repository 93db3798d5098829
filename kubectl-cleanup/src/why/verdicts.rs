//! What each policy would do with one object, by a dry run of it.

use futures::future::join_all;
use serde::Serialize;

use crate::catalog::Form;
use crate::engine::{Report, Unobserved};
use crate::model::{Target, key};
use crate::policy::manifest::ANY;
use crate::record::RunRecord;
use crate::rule::OutOfScope;
use crate::run::{ClusterAccess, ClusterRun, ClusterSet, PolicyRequest, Run};
use crate::support::failure::Failure;

/// A policy's name and, unless it cannot run without arguments, the request for it.
pub type Asked = (String, Option<PolicyRequest>);

#[derive(Serialize)]
pub struct Verdict {
    pub policy: String,
    pub verdict: VerdictKind,
    pub reason: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum VerdictKind {
    Delete,
    Keep,
    /// The policy only reports, and has something to say of it.
    Finding,
    /// The policy looks at its type, and says nothing of it.
    NotSelected,
    NotApplicable,
    Unknown,
}

/// Each runs alone, since in a joint run one policy's delete hides another's reason to keep.
pub async fn of(target: &Target, access: &ClusterAccess, all: &[Asked]) -> Vec<Verdict> {
    let verdicts = all.iter().map(async |(policy, request)| {
        let Some(request) = request else {
            let reason = "it needs arguments".to_owned();
            return Verdict { policy: policy.clone(), verdict: VerdictKind::Unknown, reason };
        };
        let (verdict, reason) = match plan(target, access, request).await {
            Ok(Some(report)) => verdict_in(&report, target),
            Err(error) if !error.is::<OutOfScope>() => {
                (VerdictKind::Unknown, Failure::from(error).message)
            }
            _ => (VerdictKind::NotApplicable, "it does not look at this type".to_owned()),
        };
        Verdict { policy: policy.clone(), verdict, reason }
    });
    join_all(verdicts).await
}

async fn plan(
    target: &Target,
    access: &ClusterAccess,
    request: &PolicyRequest,
) -> anyhow::Result<Option<Report>> {
    let manifest = &request.policy.manifest;
    let acting = manifest.grants.iter().filter(|it| it.deletes() || manifest.diagnoses);
    let applies = acting.flat_map(|it| &it.resources).any(|it| it == ANY || target.is(it));
    // What a rule's types are is known only once it has been checked against the cluster.
    if !applies && request.policy.form != Form::Rule {
        return Ok(None);
    }
    let cluster = ClusterRun::prepare(access.clone(), std::slice::from_ref(request)).await?;
    let cluster = ClusterSet::One(cluster);
    Ok(Some(Run::new(RunRecord::begun(access.run.clone()), cluster).plan(&mut Unobserved).await))
}

fn verdict_in(report: &Report, target: &Target) -> (VerdictKind, String) {
    let is_it = |other: &Target| key(other) == key(target);
    let mut deletes = report.steps.iter().map(|it| &it.step).filter(|it| it.may_delete());
    if let Some(step) = deletes.clone().find(|step| is_it(&step.target)) {
        (VerdictKind::Delete, step.reason.clone())
    } else if let Some(step) = deletes.find(|step| step.contents().iter().any(is_it)) {
        (VerdictKind::Delete, format!("it goes with {}: {}", step.target, step.reason))
    } else if let Some(finding) = report.held.findings.iter().find(|it| is_it(&it.target)) {
        (VerdictKind::Finding, finding.reason.clone())
    } else if let Some(kept) = report.held.iter().find(|it| is_it(&it.target)) {
        (VerdictKind::Keep, kept.reason.clone())
    } else if let Some(error) = report.errors().next() {
        (VerdictKind::Unknown, error.failure.message.clone())
    } else {
        (VerdictKind::NotSelected, "it does not qualify".to_owned())
    }
}
