//! What the tests share: the application `shop` in `prod`, at its third revision and generation.

mod clusters;
mod legacy;
mod managed;
mod modern;

use kubectl_cleanup_sdk::prelude::*;
use kubectl_cleanup_sdk::testing::{Plan, Scenario};

use crate::VelaTrackers;

fn app() -> Value {
    json!({
        "apiVersion": "core.oam.dev/v1beta1", "kind": "Application",
        "metadata": {"namespace": "prod", "name": "shop", "generation": 3},
        "status": {"status": "running", "latestRevision": {"name": "shop-v3"}},
    })
}

fn tracker(name: &str) -> Value {
    let labels = json!({"app.oam.dev/name": "shop", "app.oam.dev/namespace": "prod"});
    json!({
        "apiVersion": "core.oam.dev/v1beta1", "kind": "ResourceTracker",
        "metadata": {"name": name, "labels": labels},
    })
}

fn config_map(name: &str) -> Value {
    let metadata = json!({"namespace": "prod", "name": name});
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})
}

fn reference(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "namespace": "prod", "name": name})
}

/// Sets the field at a path.
fn with<const N: usize>(mut object: Value, path: [&str; N], value: impl Into<Value>) -> Value {
    *path.into_iter().fold(&mut object, |object, key| &mut object[key]) = value.into();
    object
}

fn annotated(object: Value, key: &str, value: &str) -> Value {
    with(object, ["metadata", "annotations", key], value)
}

fn terminating(object: Value) -> Value {
    with(object, ["metadata", "deletionTimestamp"], Scenario::NOW)
}

fn gateway(member: &str) -> Cluster {
    let path = format!("/apis/cluster.core.oam.dev/v1alpha1/clustergateways/{member}/proxy");
    Cluster::main().under(path)
}

fn hub(objects: impl IntoIterator<Item = Value>) -> Scenario {
    Scenario::new().argument("app", "shop").namespace("prod").objects(objects)
}

fn plan(scenario: Scenario) -> Plan {
    scenario.evaluate::<VelaTrackers>()
}

fn delete(tracker: &str) -> String {
    format!("delete ResourceTracker/{tracker}")
}

#[test]
fn trackers_are_outdated_only_once_the_rollout_has_succeeded() {
    let status = |status| with(app(), ["status", "status"], status);
    let step = |name, phase| json!({"name": name, "phase": phase});
    let collection = |outcome| {
        let conditions = json!([{"type": "GCAfterWorkflow", "status": outcome}]);
        let workflow = json!({"appRevision": "shop-v3:1f", "steps": [step("deploy", "succeeded")]});
        let app = with(status("runningWorkflow"), ["status", "workflow"], workflow);
        with(app, ["status", "conditions"], conditions)
    };
    let failed =
        |field, value: Value| with(collection("False"), ["status", "workflow", field], value);
    let asks_for =
        |name| with(collection("False"), ["spec", "workflow", "steps"], [json!({"name": name})]);
    for (app, goes) in [
        (app(), true),
        (with(app(), ["status", "observedGeneration"], 3), true),
        (with(app(), ["status", "observedGeneration"], 2), false),
        (status("rendering"), false),
        (status(""), false),
        (collection("False"), true),
        (collection("True"), false),
        (with(collection("False"), ["status", "status"], "workflowSuspending"), false),
        (with(collection("False"), ["status", "status"], "rendering"), false),
        (failed("steps", json!([])), false),
        (failed("steps", json!([step("deploy", "succeeded"), step("check", "running")])), false),
        (failed("steps", json!([step("deploy", "failed")])), false),
        (failed("suspend", json!(true)), false),
        (failed("terminated", json!(true)), false),
        (failed("appRevision", json!("shop-v2:0e")), false),
        (failed("appRevision", json!("beta")), true),
        (asks_for("deploy"), true),
        (asks_for("approve"), false),
        (with(collection("False"), ["status", "observedGeneration"], 2), false),
    ] {
        let plan = plan(hub([app.clone(), tracker("shop-v1-prod")]));
        assert_eq!(
            (plan.steps.len(), plan.notes.len()),
            if goes { (1, 0) } else { (0, 1) },
            "{app}"
        );
    }
}

#[test]
fn all_is_for_an_application_that_is_terminating_or_gone() {
    let all =
        |app: Option<Value>| plan(hub(app).object(tracker("shop-v3-prod")).argument("all", true));
    let live = all(Some(app()));
    assert!(live.steps.is_empty() && live.errors[0].contains("live application prod/shop"));
    assert_eq!(all(Some(terminating(app()))).summary(), [delete("shop-v3-prod")]);
    let gone = all(None);
    assert_eq!(gone.summary(), [delete("shop-v3-prod")]);
    assert!(gone.warnings[0].contains("only the hub and the members given"));
}

#[test]
fn without_all_a_missing_application_is_an_error() {
    let plan = plan(hub([tracker("shop-v1-prod")]));
    assert!(plan.steps.is_empty() && plan.errors[0].contains("no application prod/shop"));
}

#[test]
fn a_tracker_needs_both_labels() {
    let relabelled = |key| with(tracker("shop-v1-prod"), ["metadata", "labels", key], "other");
    let trackers = ["app.oam.dev/name", "app.oam.dev/namespace"].map(relabelled);
    assert!(plan(hub(trackers).argument("all", true)).steps.is_empty());
}
