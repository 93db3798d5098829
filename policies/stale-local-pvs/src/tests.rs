use kubectl_cleanup_sdk::Fields;
use kubectl_cleanup_sdk::prelude::*;
use kubectl_cleanup_sdk::testing::{Plan, Scenario};

use crate::StaleLocalPvs;
use crate::wire::{NODES, Node};

const DELETE_VOLUME: &str = "delete PersistentVolume/pv";
const DELETE_CLAIM: &str = "delete PersistentVolumeClaim/db/data-0";

fn node(name: &str, hostname: &str, ready: &str) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Node",
        "metadata": {"name": name, "labels": {"kubernetes.io/hostname": hostname}},
        "status": {"conditions": [{"type": "Ready", "status": ready}]},
    })
}

fn host_in(hosts: &[&str]) -> Value {
    json!({"key": "kubernetes.io/hostname", "operator": "In", "values": hosts})
}

fn term(expressions: impl Into<Vec<Value>>) -> Value {
    json!({"matchExpressions": expressions.into()})
}

fn volume(phase: &str, reclaim: &str) -> Value {
    json!({
        "apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "pv"},
        "spec": {
            "local": {"path": "/mnt/disk"},
            "storageClassName": "local",
            "persistentVolumeReclaimPolicy": reclaim,
            "claimRef": {"uid": "uid-data-0"},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [term([host_in(&["dead"])])]}},
        },
        "status": {"phase": phase},
    })
}

fn with_spec(field: &str, value: Value) -> Value {
    let mut volume = volume("Available", "Delete");
    volume["spec"][field] = value;
    volume
}

fn with_terms(terms: impl Into<Vec<Value>>) -> Value {
    with_spec("nodeAffinity", json!({"required": {"nodeSelectorTerms": terms.into()}}))
}

fn on(hosts: &[&str]) -> Value {
    with_terms([term([host_in(hosts)])])
}

fn claim(uid: &str, volume: &str) -> Value {
    json!({
        "apiVersion": "v1", "kind": "PersistentVolumeClaim",
        "metadata": {"namespace": "db", "name": "data-0", "uid": uid},
        "spec": {"volumeName": volume},
    })
}

fn without_nodes(volume: Value) -> Scenario {
    Scenario::new().argument("storage-class", ["fast", "local"]).object(volume)
}

fn cluster(volume: Value) -> Scenario {
    without_nodes(volume).objects([node("alive", "ip-1", "True"), node("sick", "ip-2", "Unknown")])
}

fn with_claims(volume: Value) -> Scenario {
    cluster(volume).argument("claims", true)
}

fn plan(scenario: Scenario) -> Plan {
    scenario.evaluate::<StaleLocalPvs>()
}

#[track_caller]
fn assert_kept(scenario: Scenario, because: &str) {
    let plan = plan(scenario);
    let why = plan.why_kept("PersistentVolume/pv").unwrap_or_default();
    assert!(plan.steps.is_empty() && why.contains(because), "not {because:?}: {plan:#?}");
}

#[test]
fn unused_volumes_of_a_dead_node_go() {
    for (phase, reclaim) in [
        ("Available", "Delete"),
        ("Available", "Retain"),
        ("Available", "Recycle"),
        ("Released", "Delete"),
    ] {
        let plan = plan(cluster(volume(phase, reclaim)));
        assert_eq!(plan.summary(), [DELETE_VOLUME], "{phase} with {reclaim}");
        assert_eq!(plan.steps[0].reason, format!("{phase}, and its node dead no longer exists"));
        assert_eq!(plan.steps[0].json["tag"], phase);
    }
}

#[test]
fn every_other_volume_stays_and_says_why() {
    let zone = json!({"key": "topology.kubernetes.io/zone", "operator": "In", "values": ["a"]});
    let by_field = json!({"key": "metadata.name", "operator": "In", "values": ["dead"]});
    let not_in = json!({"key": "kubernetes.io/hostname", "operator": "NotIn", "values": ["dead"]});
    let untied = "does not tie it to named nodes";
    for (volume, because) in [
        (volume("Bound", "Delete"), "it is Bound; --claims"),
        (volume("Pending", "Delete"), "it is Pending"),
        (volume("Failed", "Delete"), "it is Failed"),
        (volume("", "Delete"), "no phase"),
        (volume("Released", "Retain"), "reclaim policy is Retain"),
        (volume("Released", "Recycle"), "reclaim policy is Recycle"),
        (with_spec("storageClassName", json!("other")), "storage class is \"other\""),
        (with_spec("local", Value::Null), "not a local volume"),
        (on(&["alive"]), "node alive exists"),
        (on(&["ip-1"]), "node alive exists"),
        (on(&["dead", "ip-1"]), "node alive exists"),
        (on(&["sick"]), "node sick is not ready"),
        (with_terms([term([host_in(&["dead"])]), term([host_in(&["alive"])])]), "alive exists"),
        (with_spec("nodeAffinity", Value::Null), untied),
        (with_terms([]), untied),
        (with_terms([term([zone.clone()])]), untied),
        (with_terms([json!({"matchFields": [by_field]})]), untied),
        (with_terms([term([not_in])]), untied),
        (with_terms([term([host_in(&["dead"])]), term([zone])]), untied),
        (with_terms([term([host_in(&["dead"]), host_in(&["other"])])]), untied),
    ] {
        assert_kept(cluster(volume), because);
    }
}

#[test]
fn hosts_are_intersected_within_a_term_and_united_across_terms() {
    let first = term([host_in(&["a", "alive"]), host_in(&["a", "c"])]);
    let plan = plan(cluster(with_terms([first, term([host_in(&["b"])])])));
    assert_eq!(plan.steps[0].reason, "Available, and its nodes a, b no longer exist");
}

#[test]
fn nothing_goes_when_nodes_cannot_be_listed() {
    let plan = plan(cluster(on(&["dead"])).unreadable(&Cluster::main(), NODES));
    assert!(plan.steps.is_empty());
    assert_eq!(plan.errors, ["cannot list nodes"]);
}

#[test]
fn a_cluster_without_nodes_needs_consent() {
    let scenario = without_nodes(on(&["dead"]));
    assert!(plan(scenario.clone()).errors[0].contains("--allow-no-nodes"));
    assert_eq!(plan(scenario.argument("allow-no-nodes", true)).summary(), [DELETE_VOLUME]);
}

#[test]
fn node_limits_the_run() {
    let scenario = cluster(on(&["dead"]));
    assert_eq!(plan(scenario.clone().argument("node", ["dead"])).summary(), [DELETE_VOLUME]);
    assert_kept(scenario.argument("node", ["other"]), "--node");
}

#[test]
fn an_unready_node_is_pointed_out_by_its_name() {
    let expected = "node sick is not ready and holds 1 volume; \
                    if it is gone for good, run `kubectl delete node sick`";
    assert_eq!(plan(cluster(on(&["ip-2"]))).notes, [expected]);
    assert_eq!(plan(cluster(on(&["ip-2"])).argument("node", ["sick"])).notes, [expected]);
    assert!(plan(cluster(on(&["sick", "alive"]))).notes.is_empty());
}

#[test]
fn heartbeats_are_not_read() {
    assert_eq!(Node::wanted()["status"], json!({"conditions": {"type": true, "status": true}}));
}

#[test]
fn a_claim_settles_and_its_volume_follows() {
    let plan = plan(with_claims(volume("Bound", "Delete")).object(claim("uid-data-0", "pv")));
    assert_eq!(plan.summary(), [DELETE_CLAIM, DELETE_VOLUME]);
    assert_eq!(plan.steps[0].json["settleSeconds"], 60.0);
    assert_eq!(plan.steps[1].after, [DELETE_CLAIM]);
}

#[test]
fn a_retained_volume_outlives_its_claim() {
    let plan = plan(with_claims(volume("Bound", "Retain")).object(claim("uid-data-0", "pv")));
    assert_eq!(plan.summary(), [DELETE_CLAIM]);
}

#[test]
fn a_claim_stays_unless_both_sides_agree_and_the_node_is_gone() {
    let bound = with_claims(volume("Bound", "Delete"));
    assert_kept(bound.clone().object(claim("uid-data-0", "other")), "no claim matches");
    assert_kept(bound.clone().object(claim("another-uid", "pv")), "no claim matches");
    let returned = [claim("uid-data-0", "pv"), node("dead", "dead", "True")];
    assert_kept(bound.objects(returned), "node dead exists");
}

#[test]
fn a_volume_stays_planned_once_its_claim_has_gone_in_this_run() {
    let earlier = |volume, outcome| with_claims(volume).outcome(DELETE_VOLUME, outcome);
    for phase in ["Bound", "Released", "Failed"] {
        let plan = plan(earlier(volume(phase, "Delete"), Outcome::Planned));
        assert_eq!(plan.summary(), [DELETE_VOLUME], "{phase}");
    }
    assert_kept(with_claims(volume("Failed", "Delete")), "it is Failed");
    assert_kept(earlier(volume("Failed", "Delete"), Outcome::Skipped), "it is Failed");
    assert_kept(earlier(volume("Released", "Retain"), Outcome::Planned), "Retain");
    let rebound = earlier(volume("Bound", "Delete"), Outcome::Planned);
    assert_kept(rebound.object(claim("uid-data-0", "other")), "no claim matches");
}

#[test]
fn a_scheduled_pod_that_holds_the_claim_is_named() {
    let mount = json!({"name": "disk", "persistentVolumeClaim": {"claimName": "data-0"}});
    for (namespace, node, mount, named) in [
        ("db", Some("dead"), &mount, true),
        ("db", Some("dead"), &json!({"name": "0", "ephemeral": {}}), true),
        ("db", None, &mount, false),
        ("web", Some("dead"), &mount, false),
    ] {
        let pod = json!({
            "apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": namespace, "name": "data"},
            "spec": {"nodeName": node, "volumes": [mount]},
        });
        let objects = [claim("uid-data-0", "pv"), pod];
        let plan = plan(with_claims(volume("Bound", "Delete")).objects(objects));
        assert_eq!(plan.steps[0].reason.contains("Pod data holds"), named, "{plan:#?}");
    }
}

#[test]
fn a_volume_that_is_older_than_its_node_stays_with_a_note() {
    for (volume_created, is_noted) in
        [("2029-01-01T00:00:00Z", true), ("2029-06-01T00:00:00Z", false)]
    {
        let (mut volume, mut node) = (volume("Available", "Delete"), node("dead", "dead", "True"));
        volume["metadata"]["creationTimestamp"] = volume_created.into();
        node["metadata"]["creationTimestamp"] = "2029-06-01T00:00:00Z".into();
        let scenario = Scenario::new().argument("storage-class", ["local"]).objects([volume, node]);
        let plan = scenario.evaluate::<StaleLocalPvs>();
        assert!(plan.steps.is_empty());
        assert_eq!(plan.notes.concat().contains("pv is older than the Node dead"), is_noted);
    }
}
