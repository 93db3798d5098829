//! Whether an application's latest revision is rolled out. Until then, an old one may be what serves.

use kubectl_cleanup_sdk::prelude::*;

use crate::wire::Application;

pub fn why_unfinished(app: &Object<Application>) -> Option<String> {
    let status = &app.status;
    if ![0, app.metadata.generation].contains(&status.observed_generation) {
        Some(format!("Vela has not yet seen the latest change to {app}"))
    } else if status.status != "running" && !only_collection_failed(app) {
        Some(format!("the rollout of {app} has not succeeded: its status is {:?}", status.status))
    } else {
        None
    }
}

/// Vela 1.1 never clears this condition, so by itself it may speak of any earlier rollout.
fn only_collection_failed(app: &Object<Application>) -> bool {
    app.status.status == "runningWorkflow"
        && app.status.conditions.iter().any(|it| it.is("GCAfterWorkflow", "False"))
        && workflow_has_succeeded(app)
}

fn workflow_has_succeeded(app: &Object<Application>) -> bool {
    let workflow = &app.status.workflow;
    // The status lists only the steps that have begun.
    let has_begun = |name: &str| workflow.steps.iter().any(|step| step.name == name);
    // It is for `<revision>:<hash>`, or else for a publish version.
    let revision = workflow.app_revision.split_once(':').map(|(revision, _)| revision);
    revision.is_none_or(|revision| revision == app.status.latest_revision.name)
        && !(workflow.suspend || workflow.terminated || workflow.steps.is_empty())
        && workflow.steps.iter().all(|step| step.phase == "succeeded")
        && app.spec.workflow.steps.iter().all(|step| has_begun(&step.name))
}
