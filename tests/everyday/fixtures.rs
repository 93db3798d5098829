//! The cluster and the objects that the tests of this folder share.

use std::sync::Once;

use e2e::objects::*;
use e2e::*;

pub const LONG_AGO: &str = "2020-01-01T00:00:00Z";

/// With every CRD installed at the start, so that no test sees the set of types change.
pub fn cluster() -> &'static Cluster {
    static INSTALL: Once = Once::new();
    let cluster = Cluster::shared_with_controllers();
    INSTALL.call_once(|| {
        let mut databases = crd("example.com/v2", "Database", "databases", "Namespaced");
        let mut served = databases["spec"]["versions"][0].take();
        let retired =
            merged(served.clone(), json!({"name": "v3", "served": false, "storage": false}));
        served["schema"]["openAPIV3Schema"]["description"] = "Such as only-in-a-schema".into();
        databases["spec"]["versions"] = json!([retired, served]);
        cluster.install_crds([databases]);
    });
    cluster
}

/// A proxy through which every object looks years old, except those named `young…`.
pub fn aged(cluster: &Cluster) -> Proxy {
    let proxy = Proxy::start(cluster);
    let backdate = |_: &Request, object: &mut Value| {
        if object["metadata"]["name"].as_str().is_some_and(|name| !name.starts_with("young")) {
            object["metadata"]["creationTimestamp"] = LONG_AGO.into();
            if let Some(time) = object.pointer_mut("/status/lastPhaseTransitionTime") {
                *time = LONG_AGO.into();
            }
        }
    };
    proxy.on(When::any().and(|request| request.verb != "discover"), Fault::edit_objects(backdate));
    proxy
}

pub fn secret(namespace: &str, name: &str) -> Value {
    object("v1 Secret", namespace, name, json!({"stringData": {"key": "value"}}))
}

pub fn claim(namespace: &str, name: &str) -> Value {
    pvc(namespace, name, "none")
}

pub fn database(namespace: &str, name: &str, spec: Value) -> Value {
    object("example.com/v2 Database", namespace, name, json!({"spec": spec}))
}

pub fn labelled(object: Value, key: &str, value: &str) -> Value {
    merged(object, json!({"metadata": {"labels": {key: value}}}))
}

pub fn annotated(object: Value, key: &str, value: &str) -> Value {
    merged(object, json!({"metadata": {"annotations": {key: value}}}))
}

pub fn expired(object: Value) -> Value {
    annotated(object, "kubectl-cleanup/expires", LONG_AGO)
}

pub fn owned_by(object: Value, owner: &Value) -> Value {
    let reference = merged(owner_reference(owner), json!({"controller": true}));
    merged(object, json!({"metadata": {"ownerReferences": [reference]}}))
}

/// A Pod template with these fields in its spec.
pub fn template(spec: Value) -> Value {
    json!({"metadata": {"labels": {"app": "a"}}, "spec": merged(pod("", "")["spec"].take(), spec)})
}

pub fn cron_job(namespace: &str, name: &str, pod_spec: Value) -> Value {
    let template = template(merged(pod_spec, json!({"restartPolicy": "Never"})));
    let spec = json!({"schedule": "@daily", "jobTemplate": {"spec": {"template": template}}});
    object("batch/v1 CronJob", namespace, name, json!({"spec": spec}))
}

pub fn running_job(namespace: &str, name: &str) -> Value {
    let spec = json!({"template": template(json!({"restartPolicy": "Never"}))});
    object("batch/v1 Job", namespace, name, json!({"spec": spec}))
}

pub fn complete_job(namespace: &str, name: &str, time: &str) -> Value {
    let conditions = conditions(["SuccessCriteriaMet", "Complete"], time);
    let status = json!({"startTime": LONG_AGO, "completionTime": time, "conditions": conditions});
    merged(running_job(namespace, name), json!({"status": status}))
}

pub fn failed_job(namespace: &str, name: &str, time: &str) -> Value {
    let conditions = conditions(["FailureTarget", "Failed"], time);
    let status = json!({"startTime": LONG_AGO, "conditions": conditions});
    merged(running_job(namespace, name), json!({"status": status}))
}

fn conditions(types: [&str; 2], time: &str) -> [Value; 2] {
    types.map(|of| json!({"type": of, "status": "True", "lastTransitionTime": time}))
}

pub fn ended_pod(namespace: &str, name: &str, phase: &str, time: &str) -> Value {
    let container =
        json!({"name": "main", "state": {"terminated": {"exitCode": 0, "finishedAt": time}}});
    let status = json!({"phase": phase, "startTime": LONG_AGO, "containerStatuses": [container]});
    merged(pod(namespace, name), json!({"spec": {"restartPolicy": "Never"}, "status": status}))
}

/// A retained volume, which the binder releases since its claim is gone.
pub fn released_volume(name: &str, namespace: &str, claim: &str) -> Value {
    let spec = json!({
        "accessModes": ["ReadWriteOnce"], "capacity": {"storage": "100Gi"},
        "csi": {"driver": "disks.example.com", "volumeHandle": format!("vol-{name}")},
        "claimRef": {"namespace": namespace, "name": claim, "uid": "of-a-deleted-claim"},
    });
    let volume = object("v1 PersistentVolume", "", name, json!({"spec": spec}));
    annotated(volume, "pv.kubernetes.io/provisioned-by", "disks.example.com")
}

pub fn replica_set(namespace: &str, name: &str, replicas: u32) -> Value {
    let selector = json!({"matchLabels": {"app": "a"}});
    let spec = json!({"replicas": replicas, "selector": selector, "template": template(json!({}))});
    object("apps/v1 ReplicaSet", namespace, name, json!({"spec": spec}))
}

pub fn helm_revision(namespace: &str, number: u32, status: &str) -> Value {
    let labels =
        json!({"owner": "helm", "name": "web", "version": number.to_string(), "status": status});
    let fields = json!({"type": "helm.sh/release.v1", "metadata": {"labels": labels}});
    merged(secret(namespace, &format!("sh.helm.release.v1.web.v{number}")), fields)
}

/// A new namespace with `stale` for `expired`, `done` and its Pod for `finished`, and `orphan-…`
/// for `unused`.
pub fn littered_namespace(cluster: &Cluster) -> String {
    let ns = cluster.namespace("littered");
    let job = cluster.create(&complete_job(&ns, "done", LONG_AGO));
    cluster.create_all([
        expired(object("v1 ServiceAccount", &ns, "stale", json!({}))),
        owned_by(ended_pod(&ns, "done-pod", "Succeeded", LONG_AGO), &job),
        config_map(&ns, "orphan-map"),
        secret(&ns, "orphan-secret"),
        claim(&ns, "orphan-claim"),
    ]);
    ns
}

pub const ORPHANS: [&str; 3] = ["orphan-claim", "orphan-map", "orphan-secret"];

/// Has `unused` delete what it finds at once.
pub const AT_ONCE: &str = "--older-than 0s --settle 0s --yes --no-backup -o json";
