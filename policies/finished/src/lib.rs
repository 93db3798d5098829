//! Deletes Jobs and Pods that have run to their end.

#[cfg(test)]
mod tests;
mod waiters;
mod wire;

use std::collections::BTreeMap;

use kubectl_cleanup_sdk::prelude::*;

use waiters::Waiters;
use wire::{JOBS, Job, PODS, Pod, WORKLOADS};

const HELP: &str = "\
Deletes Jobs that completed or failed, with their Pods, and other Pods that succeeded, \
failed or were evicted. --older-than counts from the finish.

A Job stays if something else will delete it (a CronJob, ttlSecondsAfterFinished), would \
run it again (Argo CD, Flux, an operator) or waits for it (an init container).

Examples:
  kubectl cleanup finished --dry-run
  kubectl cleanup finished pods -A --older-than 1d";

/// The labels and annotations of tools that put back what is deleted.
const GITOPS_MARKS: [(&str, &str); 4] = [
    ("argocd.argoproj.io/tracking-id", "Argo CD"),
    ("argocd.argoproj.io/instance", "Argo CD"),
    ("kustomize.toolkit.fluxcd.io/name", "Flux"),
    ("helm.toolkit.fluxcd.io/name", "Flux"),
];

/// All that Argo CD 2 puts on what it manages, by default. Charts use it too.
const INSTANCE: &str = "app.kubernetes.io/instance";
const NOT_RUN_AGAIN: [&str; 3] =
    ["argocd.argoproj.io/hook", "helm.sh/hook", "meta.helm.sh/release-name"];

parameters! {
    pub struct Finished {
        /// What to clean up
        kinds: Vec<String> [
            positional(), value_name("KIND"), choices(["jobs", "pods"]), default(["jobs", "pods"])
        ],
    }
}

impl Policy for Finished {
    fn manifest() -> Manifest {
        Manifest::new("finished", "1.0.0", "Delete Jobs and Pods that have finished")
            .help(HELP)
            .namespace(NamespaceUse::Targets)
            .older_than(Duration::from_hours(1))
            .scan(&[])
            .grant(Grant::on([JOBS]).read().delete().when("kinds", "jobs"))
            .grant(Grant::on([PODS]).read().delete())
            .grant(Grant::on(WORKLOADS.map(|(of, _)| of)).read().when("kinds", "jobs"))
    }

    fn evaluate(&self, run: &Run) -> Result<Answer> {
        let wants = |kind| self.kinds.iter().any(|wanted| wanted == kind);
        let jobs: Vec<Object<Job>> =
            if wants("jobs") { run.list(JOBS.in_namespace(run.namespace()))? } else { Vec::new() };

        let any_job_may_go =
            jobs.iter().any(|job| end_of_job(job).is_some() && left_to_others(job).is_none());
        let pods = PODS.in_namespace(run.namespace()).fields(Pod::fields(any_job_may_go));
        let pods = run.open::<Pod>(pods);
        let mut waiters = Waiters::default();
        if any_job_may_go {
            waiters.add_templates(run);
            for job in jobs.iter().filter(|job| end_of_job(job).is_none()) {
                waiters.add("Job", job, &job.spec.template.spec);
            }
        }

        let mut pods_by_job = BTreeMap::<String, Vec<_>>::new();
        for pod in pods {
            let mut pod = pod?;
            let spec = std::mem::take(&mut pod.fields.spec);
            let job = batch_owner(&pod.metadata, "Job");
            if any_job_may_go && job.is_none() && end_of_pod(&pod).is_none() {
                waiters.add("Pod", &pod, &spec);
            }
            match job {
                Some(job) => pods_by_job.entry(job.uid.clone()).or_default().push(pod),
                None if wants("pods") => judge_pod(run, &pod),
                None => {}
            }
        }
        for job in &jobs {
            judge_job(run, job, &pods_by_job.remove(&job.uid).unwrap_or_default(), &waiters);
        }
        Ok(Answer::Done)
    }
}

export!(Finished);

/// How something ended, and when, if its status tells.
struct End {
    how: String,
    time: Option<Timestamp>,
}

impl End {
    fn delete<T>(&self, target: &Object<T>, subject: &str) -> Step {
        match self.time {
            Some(time) => {
                Step::delete(target, format!("{subject} {} at {time}", self.how)).since(time)
            }
            None => Step::delete(target, format!("{subject} {}", self.how)),
        }
    }
}

fn judge_job(run: &Run, job: &Object<Job>, pods: &[Object<Pod>], waiters: &Waiters) {
    let Some(end) = end_of_job(job) else { return };
    let stays = left_to_others(job)
        .or_else(|| still_running(pods))
        .or_else(|| Some(format!("{} may wait for it", waiters.of(job)?)));
    if let Some(why) = stays {
        return run.keep(job, why);
    }
    // The Pods are steps of their own, and go first, so that each is shown and backed up, and a
    // keep mark on one holds back the Job, whose deletion would take it along.
    let subject = format!("its Job {}", job.name);
    let pods = pods.iter().map(|pod| run.propose(end.delete(pod, &subject).tag("pod")));
    run.propose(end.delete(job, "it").tag("job").after(pods));
}

fn judge_pod(run: &Run, pod: &Object<Pod>) {
    let Some(end) = end_of_pod(pod) else { return };
    // A Pod with an owner has the label from its template.
    let is_bare = pod.metadata.owner_references.is_empty();
    let stays = mirrored(pod)
        .or_else(|| run_again_by_gitops(&pod.metadata))
        .or_else(|| run_again_by_argo_cd_2(&pod.metadata).filter(|_| is_bare));
    if let Some(why) = stays {
        return run.keep(pod, why);
    }
    run.propose(end.delete(pod, "it").tag("pod"));
}

/// A failed Job has no `completionTime`, so the condition's time comes first.
fn end_of_job(Job { status, .. }: &Job) -> Option<End> {
    status.conditions.iter().find_map(|condition| {
        let how = match (condition.r#type.as_str(), condition.status.as_str()) {
            ("Complete", "True") => "completed".to_owned(),
            ("Failed", "True") => failed(&condition.reason),
            _ => return None,
        };
        Some(End { how, time: condition.last_transition_time.or(status.completion_time) })
    })
}

/// A Pod records no end of its own, and an evicted one may have no container that does. The last
/// thing that happened to it is the end.
fn end_of_pod(Pod { status, .. }: &Pod) -> Option<End> {
    let how = match status.phase.as_str() {
        "Succeeded" => "succeeded".to_owned(),
        "Failed" => failed(&status.reason),
        _ => return None,
    };
    let containers = status.container_statuses.iter().chain(&status.init_container_statuses);
    let time = containers
        .map(|container| container.state.terminated.finished_at)
        .chain(status.conditions.iter().map(|condition| condition.last_transition_time))
        .chain([status.start_time])
        .flatten()
        // The kubelet writes the epoch for a container that never started.
        .filter(|time| *time > Timestamp::UNIX_EPOCH)
        .max();
    Some(End { how, time })
}

fn failed(reason: &str) -> String {
    if reason.is_empty() { "failed".to_owned() } else { format!("failed ({reason})") }
}

fn left_to_others(job: &Job) -> Option<String> {
    cleaned_up_by_others(job)
        .or_else(|| run_again_by_owner(&job.metadata))
        .or_else(|| run_again_by_gitops(&job.metadata))
        .or_else(|| run_again_by_argo_cd_2(&job.metadata))
}

fn cleaned_up_by_others(job: &Job) -> Option<String> {
    if let Some(owner) = batch_owner(&job.metadata, "CronJob") {
        return Some(format!("the history limits of its CronJob {} decide", owner.name));
    }
    let seconds = job.spec.ttl_seconds_after_finished?;
    Some(format!("Kubernetes deletes it itself (ttlSecondsAfterFinished: {seconds})"))
}

fn run_again_by_owner(metadata: &Metadata) -> Option<String> {
    let owner = metadata.owner_references.iter().find(|owner| owner.controller)?;
    Some(format!("its {} {} might run it again", owner.kind, owner.name))
}

fn run_again_by_gitops(metadata: &Metadata) -> Option<String> {
    let (key, tool) = GITOPS_MARKS.into_iter().find(|(key, _)| metadata.has(key))?;
    Some(format!("{tool} manages it ({key}) and would run it again"))
}

fn run_again_by_argo_cd_2(metadata: &Metadata) -> Option<String> {
    let application = metadata.label(INSTANCE)?;
    (!NOT_RUN_AGAIN.iter().any(|mark| metadata.has(mark)))
        .then(|| format!("Argo CD may manage it ({INSTANCE}={application}) and would run it again"))
}

fn still_running(pods: &[Object<Pod>]) -> Option<String> {
    let pod = pods.iter().find(|pod| pod.status.phase == "Running" && !pod.terminating)?;
    Some(format!("its Pod {} is still running", pod.name))
}

fn mirrored(pod: &Pod) -> Option<String> {
    pod.metadata.annotation("kubernetes.io/config.mirror")?;
    Some("it mirrors a static Pod, so the kubelet would put it back".to_owned())
}

fn batch_owner<'a>(metadata: &'a Metadata, kind: &str) -> Option<&'a OwnerReference> {
    let mut owners = metadata.owner_references.iter();
    owners.find(|owner| owner.kind == kind && owner.api_version.starts_with("batch/"))
}
