//! `finished`: which Jobs and Pods go, and when.

use e2e::objects::*;
use e2e::*;

use crate::everyday::fixtures::*;

#[test]
fn what_finished_long_ago_goes_and_the_rest_stays() {
    let cluster = cluster();
    let ns = cluster.namespace("finished");
    let cron_job = cluster.create(&cron_job(&ns, "nightly", json!({})));
    let now = cron_job["metadata"]["creationTimestamp"].as_str().unwrap();
    let job = |name| complete_job(&ns, name, LONG_AGO);
    let succeeded = |name| ended_pod(&ns, name, "Succeeded", LONG_AGO);
    let [with_pods, scheduled, held] =
        [job("with-pods"), owned_by(job("scheduled"), &cron_job), job("held-by-its-pod")]
            .map(|job| cluster.create(&job));
    let evicted = json!({"phase": "Failed", "reason": "Evicted", "startTime": LONG_AGO});

    let mut litter = cluster.create_all([
        job("without-pods"),
        failed_job(&ns, "failed-job", LONG_AGO),
        owned_by(ended_pod(&ns, "first-try", "Failed", LONG_AGO), &with_pods),
        owned_by(succeeded("second-try"), &with_pods),
        succeeded("succeeded"),
        ended_pod(&ns, "failed", "Failed", LONG_AGO),
        merged(pod(&ns, "evicted"), json!({"status": evicted})),
    ]);
    litter.push(with_pods);
    let mirror = merged(succeeded("mirror"), json!({"spec": {"nodeName": "a"}}));
    let mut kept = cluster.create_all([
        running_job(&ns, "running-job"),
        complete_job(&ns, "just-complete", now),
        failed_job(&ns, "just-failed", now),
        merged(job("with-ttl"), json!({"spec": {"ttlSecondsAfterFinished": 60}})),
        annotated(job("argo"), "argocd.argoproj.io/tracking-id", "app:batch/Job:a/b"),
        labelled(job("flux"), "kustomize.toolkit.fluxcd.io/name", "apps"),
        owned_by(succeeded("of-scheduled"), &scheduled),
        labelled(owned_by(succeeded("marked"), &held), "kubectl-cleanup/keep", "true"),
        annotated(mirror, "kubernetes.io/config.mirror", "hash"),
        ended_pod(&ns, "just-succeeded", "Succeeded", now),
        merged(pod(&ns, "running"), json!({"status": {"phase": "Running"}})),
        pod(&ns, "pending"),
    ]);
    kept.extend([scheduled, held]);

    // Everything looks years old, so only an age counted from the finish keeps the recent ones.
    let proxy = aged(cluster);
    let cli = proxy.cli();
    let pods = cli.run(format!("finished pods -n {ns} --dry-run -o json"));
    pods.succeeds().has_steps("planned", ["evicted", "failed", "succeeded"]);

    let out = cli.run(format!("finished -n {ns} --yes --show-kept -o json"));
    let out = out.succeeds().has_steps("done", litter.iter().map(name));
    assert!(litter.iter().all(|object| !cluster.exists(object)));
    assert!(kept.iter().all(|object| cluster.is_alive(object)));
    for (name, why) in [
        ("scheduled", "CronJob nightly"),
        ("with-ttl", "ttlSecondsAfterFinished"),
        ("argo", "Argo CD"),
        ("flux", "Flux"),
        ("mirror", "static Pod"),
        ("held-by-its-pod", "marked"),
        ("just-failed", "--older-than"),
    ] {
        assert!(out.kept_reason(name).contains(why), "{name}\n{out}");
    }
}

#[test]
fn a_job_takes_along_what_else_it_owns() {
    let cluster = cluster();
    let ns = cluster.namespace("cascade");
    let job = cluster.create(&complete_job(&ns, "job", LONG_AGO));
    let dependent = cluster.create(&owned_by(config_map(&ns, "dependent"), &job));

    let out = cluster.cli().run(format!("finished jobs -n {ns} --older-than 0s --yes -o json"));
    out.succeeds().has_steps("done", ["job"]);
    // Left to its default, the server would orphan it.
    cluster.wait_until_gone(&dependent);
}

#[test]
fn a_job_that_a_workload_waits_for_stays_whatever_the_users_rights() {
    let cluster = cluster();
    let ns = cluster.namespace("awaited");
    let gate = |job: &str| {
        let container =
            json!({"name": "gate", "image": "example.invalid/a", "args": ["wait", job]});
        json!({"initContainers": [container]})
    };
    cluster
        .create_all(["for-pod", "for-cron", "one-off"].map(|it| complete_job(&ns, it, LONG_AGO)));
    cluster.create(&merged(pod(&ns, "web"), json!({"spec": gate("job/for-pod")})));
    cluster.create(&cron_job(&ns, "nightly", gate("job/for-cron")));
    let command = format!("finished job -n {ns} --older-than 0s --dry-run -o json");

    cluster.cli().run(&command).succeeds().has_steps("planned", ["one-off"]);

    let narrow = cluster.user_in(&ns, [rule("list", "", "pods"), rule("list", "batch", "jobs")]);
    let out = narrow.cli().run(&command).succeeds().stderr_has("seen only by its Pods");
    out.has_steps("planned", ["for-cron", "one-off"]);

    // A list that fails for another reason may be there the next moment.
    let proxy = Proxy::start(cluster);
    proxy.on(When::list("cronjobs"), Fault::status(400));
    proxy.cli().run(&command).exits(1).has_no_steps();
}
