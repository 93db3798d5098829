use kubectl_cleanup_sdk::prelude::*;
use kubectl_cleanup_sdk::testing::{Plan, Scenario};

use crate::Finished;
use crate::wire::{JOBS, PODS};

const EARLY: &str = "2029-12-01T00:00:00Z";
const LATE: &str = "2029-12-31T00:00:00Z";

fn job(status: Value) -> Value {
    json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "j"}, "status": status})
}

fn job_that_is(condition: &str, status: &str) -> Value {
    job(json!({"conditions": [{"type": condition, "status": status, "lastTransitionTime": LATE}]}))
}

fn complete_job() -> Value {
    job_that_is("Complete", "True")
}

fn pod(name: &str, status: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "status": status})
}

fn pod_in(phase: &str) -> Value {
    pod("p", json!({"phase": phase}))
}

fn with(mut object: Value, section: &str, field: &str, value: Value) -> Value {
    object[section][field] = value;
    object
}

fn owned(object: Value, api_version: &str, kind: &str, uid: &str) -> Value {
    let owner = json!({
        "apiVersion": api_version, "kind": kind, "name": "o", "uid": uid,
        "controller": true,
    });
    with(object, "metadata", "ownerReferences", json!([owner]))
}

fn of_the_job(pod: Value) -> Value {
    owned(pod, "batch/v1", "Job", "uid-j")
}

fn judge(objects: impl IntoIterator<Item = Value>) -> Plan {
    Scenario::new().objects(objects).evaluate::<Finished>()
}

#[test]
fn what_has_finished_goes_and_is_aged_from_its_end() {
    let ended = |time| json!([{"state": {"terminated": {"finishedAt": time}}}]);
    let failed = json!({
        "type": "Failed", "status": "True", "reason": "DeadlineExceeded",
        "lastTransitionTime": LATE,
    });
    let untimed = json!([{"type": "Complete", "status": "True"}]);
    let evicted = json!({
        "phase": "Failed", "reason": "Evicted", "startTime": EARLY,
        "initContainerStatuses": ended(EARLY), "conditions": [{"lastTransitionTime": LATE}],
    });
    let cases = [
        (complete_job(), "it completed", Some(LATE)),
        (job(json!({"conditions": [failed]})), "it failed (DeadlineExceeded)", Some(LATE)),
        (job(json!({"conditions": untimed, "completionTime": LATE})), "it completed", Some(LATE)),
        (job(json!({"conditions": untimed})), "it completed", None),
        (
            pod(
                "p",
                json!({"phase": "Succeeded", "startTime": EARLY, "containerStatuses": ended(LATE)}),
            ),
            "it succeeded",
            Some(LATE),
        ),
        (
            pod("p", json!({"phase": "Failed", "initContainerStatuses": ended(LATE)})),
            "it failed",
            Some(LATE),
        ),
        (pod("p", evicted), "it failed (Evicted)", Some(LATE)),
        (
            pod(
                "p",
                json!({"phase": "Failed", "containerStatuses": ended("1970-01-01T00:00:00Z")}),
            ),
            "it failed",
            None,
        ),
        (pod("p", json!({"phase": "Failed", "containerStatuses": [{}]})), "it failed", None),
        (owned(pod_in("Failed"), "apps/v1", "ReplicaSet", "rs"), "it failed", None),
    ];
    for (object, how, time) in cases {
        let plan = judge([object]);
        let [step] = &plan.steps[..] else { panic!("{how}: {plan:?}") };
        assert_eq!(step.reason, time.map_or(how.to_owned(), |time| format!("{how} at {time}")));
        assert_eq!(step.json["since"], json!(time));
    }
}

#[test]
fn what_has_not_finished_is_not_mentioned() {
    let plan = judge([
        job(Value::Null),
        job(json!({"succeeded": 1, "failed": 3})),
        job_that_is("Complete", "False"),
        job_that_is("Suspended", "True"),
        job_that_is("FailureTarget", "True"),
        job_that_is("SuccessCriteriaMet", "True"),
        of_the_job(pod_in("Succeeded")),
        pod("p", Value::Null),
        pod_in("Pending"),
        pod_in("Running"),
        pod_in("Unknown"),
    ]);
    assert!(plan.steps.is_empty() && plan.kept.is_empty() && plan.errors.is_empty(), "{plan:?}");
}

#[test]
fn what_others_look_after_stays() {
    let marked = |object, place, key: &str| with(object, "metadata", place, json!({key: "x"}));
    let cases = [
        (owned(complete_job(), "batch/v1", "CronJob", "c"), "history limits of its CronJob o"),
        (owned(complete_job(), "example.com/v1", "Database", "d"), "its Database o might run it"),
        (with(complete_job(), "spec", "ttlSecondsAfterFinished", json!(0)), "ttlSecondsAfter"),
        (marked(complete_job(), "annotations", "argocd.argoproj.io/tracking-id"), "Argo CD"),
        (marked(complete_job(), "labels", "argocd.argoproj.io/instance"), "Argo CD"),
        (marked(complete_job(), "labels", "kustomize.toolkit.fluxcd.io/name"), "Flux"),
        (marked(complete_job(), "labels", "helm.toolkit.fluxcd.io/name"), "Flux"),
        (marked(pod_in("Succeeded"), "labels", "kustomize.toolkit.fluxcd.io/name"), "Flux"),
        (marked(pod_in("Failed"), "annotations", "kubernetes.io/config.mirror"), "static Pod"),
    ];
    for (object, expected) in cases {
        let plan = judge([object, of_the_job(pod("its-pod", json!({"phase": "Succeeded"})))]);
        assert!(plan.steps.is_empty() && plan.kept[0].1.contains(expected), "{plan:?}");
    }
}

#[test]
fn a_job_goes_after_its_own_pods_which_are_aged_with_it() {
    let of_a_namesake = owned(pod("other", json!({"phase": "Failed"})), "batch/v1", "Job", "old");
    let plan = judge([complete_job(), of_the_job(pod_in("Failed")), of_a_namesake]);
    assert_eq!(plan.summary(), ["delete Pod/p", "delete Job/j"]);
    assert_eq!(plan.steps[0].reason, format!("its Job j completed at {LATE}"));
    assert_eq!(plan.steps[0].json["since"], LATE);
    assert_eq!(plan.steps[1].after, ["delete Pod/p"]);
}

#[test]
fn a_job_stays_while_one_of_its_pods_runs() {
    let plan = judge([complete_job(), of_the_job(pod_in("Running"))]);
    assert!(plan.steps.is_empty());
    assert_eq!(plan.why_kept("Job/j"), Some("its Pod p is still running"));
}

#[test]
fn the_argument_picks_the_kinds() {
    let lone = pod("lone", json!({"phase": "Failed"}));
    let all = Scenario::new().objects([complete_job(), of_the_job(pod_in("Succeeded")), lone]);

    let jobs = all.clone().argument("kinds", ["jobs"]).evaluate::<Finished>();
    assert_eq!(jobs.summary(), ["delete Pod/p", "delete Job/j"]);

    let pods = all.unreadable(&Cluster::main(), JOBS).argument("kinds", ["pods"]);
    assert_eq!(pods.evaluate::<Finished>().summary(), ["delete Pod/lone"]);
}

#[test]
fn no_job_goes_while_its_pods_cannot_be_seen() {
    let blind = Scenario::new().object(complete_job()).unreadable(&Cluster::main(), PODS);
    let plan = blind.evaluate::<Finished>();
    assert!(plan.steps.is_empty());
    assert_eq!(plan.errors, ["cannot list pods"]);
}

#[test]
fn the_label_of_argo_cd_2_keeps_what_it_would_run_again() {
    let labelled =
        |object| with(object, "metadata", "labels", json!({"app.kubernetes.io/instance": "shop"}));
    let annotated = |key: &str| with(complete_job(), "metadata", "annotations", json!({key: "x"}));
    let cases = [
        (complete_job(), true),
        (pod_in("Succeeded"), true),
        (annotated("argocd.argoproj.io/hook"), false),
        (annotated("helm.sh/hook"), false),
        (annotated("meta.helm.sh/release-name"), false),
        (owned(pod_in("Failed"), "apps/v1", "ReplicaSet", "rs"), false),
    ];
    for (object, stays) in cases {
        let plan = judge([labelled(object)]);
        assert_eq!((plan.steps.is_empty(), plan.kept.len() == 1), (stays, stays), "{plan:?}");
    }
}

fn in_shop(object: Value, name: &str) -> Value {
    with(with(object, "metadata", "name", name.into()), "metadata", "namespace", "shop".into())
}

fn workload(api_version: &str, kind: &str, spec: Value) -> Value {
    in_shop(json!({"apiVersion": api_version, "kind": kind, "spec": spec}), "web")
}

/// Why the Job `shop/db-setup` stays beside this object. Another Job must go either way.
#[track_caller]
fn awaited(scenario: Scenario, waiter: Value) -> Option<String> {
    let setup = with(complete_job(), "metadata", "labels", json!({"a.io/step": "schema"}));
    let jobs = [in_shop(setup, "db-setup"), in_shop(complete_job(), "one-off")];
    let plan = scenario.objects(jobs).object(waiter).evaluate::<Finished>();
    assert!(plan.summary().contains(&"delete Job/shop/one-off"), "{plan:?}");
    plan.why_kept("Job/shop/db-setup").map(str::to_owned)
}

fn waiting_pod_spec() -> Value {
    json!({"initContainers": [{"args": ["wait", "--for=condition=complete", "job/db-setup"]}]})
}

#[test]
fn a_job_stays_while_any_live_workload_waits_for_it() {
    let spec = json!({"replicas": 0, "template": {"spec": waiting_pod_spec()}});
    let cases = [
        ("apps/v1", "Deployment", spec.clone()),
        ("apps/v1", "StatefulSet", spec.clone()),
        ("apps/v1", "DaemonSet", spec.clone()),
        ("batch/v1", "Job", spec.clone()),
        ("batch/v1", "CronJob", json!({"jobTemplate": {"spec": spec}})),
        ("v1", "Pod", waiting_pod_spec()),
    ];
    for (api_version, kind, spec) in cases {
        let why = awaited(Scenario::new(), workload(api_version, kind, spec));
        assert_eq!(why, Some(format!("{kind} shop/web may wait for it")));
    }
    let ended = with(workload("v1", "Pod", waiting_pod_spec()), "status", "phase", "Failed".into());
    assert_eq!(awaited(Scenario::new(), ended), None);
}

#[test]
fn a_wait_is_known_however_it_is_written() {
    let variable = |name: &str, value: &str| json!([{"name": name, "value": value}]);
    let script = |text: &str| json!({"command": ["sh", "-c", text], "env": variable("APP", "db")});
    let (init, main) = ("initContainers", "containers");
    let cases = [
        (init, json!({"args": ["job-wr", "db-setup"]}), true),
        (init, json!({"env": variable("DEPENDENCY_JOBS", "other,db-setup")}), true),
        (init, json!({"args": ["db-setup"]}), true),
        (init, json!({"args": ["job", "-la.io/step=schema"]}), true),
        (init, script("kubectl wait jobs --selector='a.io/step==schema'"), true),
        (init, script("kubectl wait job.batch/$(APP)-setup"), true),
        (init, script("kubectl wait job/${APP}-setup"), true),
        (init, script("kubectl wait job/$APP-setup"), true),
        (main, script("until kubectl get job db-setup; do sleep 1; done; serve"), true),
        (main, json!({"env": variable("WAIT_FOR", "db-setup")}), true),
        (main, json!({"env": variable("DATABASE", "db-setup")}), false),
        (init, json!({"args": ["job/db-setup-2"]}), false),
        (init, json!({"args": ["job", "-l", "a.io/step=seed"]}), false),
        (init, json!({"args": ["pod", "-l", "a.io/step=schema"]}), false),
    ];
    for (place, container, waits) in cases {
        let pod = workload("v1", "Pod", json!({place: [&container]}));
        assert_eq!(awaited(Scenario::new(), pod).is_some(), waits, "{container}");
    }
}

#[test]
fn a_wait_from_another_namespace_must_name_the_jobs() {
    for (flag, waits) in [("--namespace=shop", true), ("-n shop", true), ("-n other", false)] {
        let spec = json!({"initContainers": [{"args": ["wait", "job/db-setup", flag]}]});
        let pod = with(workload("v1", "Pod", spec), "metadata", "namespace", "other".into());
        assert_eq!(awaited(Scenario::new(), pod).is_some(), waits, "{flag}");
    }
}

#[test]
fn without_the_right_to_list_workloads_their_pods_are_heeded() {
    let narrow = Scenario::new().unreadable(&Cluster::main(), Type::new("apps/v1", "deployments"));
    assert!(awaited(narrow.clone(), workload("v1", "Pod", waiting_pod_spec())).is_some());
    let plan = narrow.object(complete_job()).evaluate::<Finished>();
    assert!(plan.warnings[0].starts_with("cannot list deployments.apps, so"), "{plan:?}");
}
