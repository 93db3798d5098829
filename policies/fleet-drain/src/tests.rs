mod obstacles;

use kubectl_cleanup_sdk::prelude::*;
use kubectl_cleanup_sdk::testing::{Plan, Scenario};

use crate::FleetDrain;
use crate::wire::{BINDINGS, MEMBERS, NAMESPACED_BINDINGS, PLACEMENTS};

const PATCH: &str = "patch MemberCluster/m1";
const AWAIT: &str = "await ClusterResourceBinding/b";
const EVICTION: &str = "drain-eviction-web-m1-0123abcd";

fn evict(placement: &str) -> String {
    format!("create ClusterResourcePlacementEviction/drain-eviction-{placement}-m1-0123abcd")
}

fn cordon() -> Value {
    json!({"key": "cordon-key", "value": "cordon-value", "effect": "NoSchedule"})
}

fn other_taint() -> Value {
    json!({"key": "cordon-key", "value": "mine", "effect": "NoSchedule"})
}

fn hub(member: &str, taints: &[Value]) -> Scenario {
    Scenario::new().argument("member", member).object(json!({
        "apiVersion": MEMBERS.api_version, "kind": "MemberCluster",
        "metadata": {"name": member}, "spec": {"taints": taints},
    }))
}

fn cordoned() -> Scenario {
    hub("m1", &[cordon()])
}

fn binding(placement: Option<&str>, member: &str) -> Value {
    json!({
        "apiVersion": BINDINGS.api_version, "kind": "ClusterResourceBinding",
        "metadata": {"name": "b", "labels": {"kubernetes-fleet.io/parent-CRP": placement}},
        "spec": {"targetCluster": member},
    })
}

fn bound(placement: &str) -> Value {
    binding(Some(placement), "m1")
}

fn terminating(mut object: Value) -> Value {
    object["metadata"]["deletionTimestamp"] = json!(Scenario::NOW);
    object
}

fn eviction(name: &str, conditions: &[Value]) -> Value {
    json!({
        "apiVersion": BINDINGS.api_version, "kind": "ClusterResourcePlacementEviction",
        "metadata": {"name": name, "generation": 2},
        "spec": {"placementName": "web", "clusterName": "m1"},
        "status": {"conditions": conditions},
    })
}

fn condition(r#type: &str, status: &str, message: &str) -> Value {
    json!({"type": r#type, "status": status, "message": message, "observedGeneration": 2})
}

fn executed() -> Value {
    eviction(EVICTION, &[condition("Valid", "True", ""), condition("Executed", "True", "")])
}

fn plan(scenario: Scenario) -> Plan {
    scenario.evaluate::<FleetDrain>()
}

#[test]
fn the_cordon_comes_first_then_one_eviction_for_each_live_placement() {
    let bindings = [
        bound("web"),
        bound("web"),
        bound("db"),
        binding(Some("elsewhere"), "m2"),
        binding(None, "m2"),
        terminating(bound("leaving")),
        terminating(binding(None, "m1")),
    ];
    let plan = plan(hub("m1", &[other_taint()]).objects(bindings));
    assert_eq!(plan.summary(), [PATCH, &evict("db"), &evict("web"), AWAIT, AWAIT]);
    assert_eq!(plan.steps[0].json["body"], json!({"spec": {"taints": [other_taint(), cordon()]}}));
    assert_eq!(plan.steps[2].after, [PATCH]);
    let spec = json!({"placementName": "web", "clusterName": "m1"});
    assert_eq!(plan.steps[2].json["body"]["spec"], spec);
    assert!(plan.errors.is_empty());
}

#[test]
fn it_looks_again_after_the_cordon_and_cordons_only_once() {
    assert_eq!(plan(hub("m1", &[])).waiting, ["the cordon of m1"]);
    let plan = plan(cordoned());
    assert!(plan.steps.is_empty() && plan.waiting.is_empty());
}

#[test]
fn uncordon_removes_the_cordon_alone() {
    let uncordon = |taints| plan(hub("m1", taints).object(bound("web")).argument("uncordon", true));
    let taints = [cordon(), other_taint()];
    let plan = uncordon(&taints);
    assert_eq!(plan.summary(), [PATCH]);
    assert_eq!(plan.steps[0].json["body"], json!({"spec": {"taints": [other_taint()]}}));
    assert!(uncordon(&taints[1..]).steps.is_empty());
}

#[test]
fn an_unknown_member_is_an_error() {
    assert!(plan(cordoned().argument("member", "m9")).errors[0].contains("no member m9"));
}

#[test]
fn an_unlabelled_binding_leaves_the_cordon_and_stops_every_eviction() {
    let plan = plan(hub("m1", &[]).objects([bound("web"), binding(None, "m1")]));
    assert_eq!(plan.summary(), [PATCH]);
    assert!(plan.errors[0].contains("the binding b has no label"));
}

#[test]
fn a_refused_step_is_not_waited_for() {
    let both = cordoned().objects([bound("web"), bound("db")]);
    let one_refused = plan(both.outcome(&evict("web"), Outcome::Failed));
    assert_eq!(one_refused.waiting, ["the eviction of db to be created"]);

    let uncordoned = plan(hub("m1", &[]).object(bound("web")).outcome(PATCH, Outcome::Failed));
    assert_eq!(uncordoned.summary(), [PATCH]);
    assert!(uncordoned.waiting.is_empty() && uncordoned.errors[0].contains("not be cordoned"));
}

#[test]
fn an_eviction_of_another_run_does_not_count() {
    let earlier = eviction("drain-eviction-web-m1-ffffffff", &[condition("Executed", "False", "")]);
    let plan = plan(cordoned().objects([bound("web"), earlier]));
    assert_eq!(plan.summary(), [evict("web")]);
    assert!(plan.errors.is_empty());
}

#[test]
fn a_long_name_is_cut_to_a_valid_one() {
    for (member, length) in [("m".repeat(253), 253), (format!("{}.m", "m".repeat(224)), 252)] {
        let plan = plan(hub(&member, &[cordon()]).object(binding(Some("web"), &member)));
        let name = plan.steps[0].json["body"]["metadata"]["name"].as_str().unwrap();
        assert!(name.len() == length && name.ends_with("m-0123abcd"), "{name}");
    }
}

#[test]
fn each_answer_of_fleet_is_a_wait_a_success_or_a_failure() {
    let invalid = |message| vec![condition("Valid", "False", message)];
    let mut outdated = invalid("old news");
    outdated[0]["observedGeneration"] = json!(1);
    let no_decision =
        "Failed to find scheduler decision for placement in cluster targeted by eviction";
    for (conditions, waits, error) in [
        (vec![], true, None),
        (vec![condition("Valid", "True", "")], true, None),
        (vec![condition("Executed", "Unknown", "")], true, None),
        (outdated, true, None),
        // No eviction was needed, but the member is not empty until the binding has gone.
        (invalid("Failed to find ClusterResourcePlacement targeted by eviction"), true, None),
        (invalid("Found deleting ClusterResourcePlacement targeted by eviction"), true, None),
        (invalid(no_decision), true, None),
        (invalid("PickFixed"), false, Some("web was not evicted: PickFixed")),
        (
            vec![condition("Executed", "False", "budget")],
            false,
            Some("web was not evicted: budget"),
        ),
    ] {
        let plan = plan(cordoned().objects([bound("web"), eviction(EVICTION, &conditions)]));
        assert!(plan.steps.is_empty());
        assert_eq!(!plan.waiting.is_empty(), waits, "{conditions:?}");
        assert_eq!(plan.errors.first().map(String::as_str), error);
    }
}

#[test]
fn an_executed_eviction_is_reported_and_its_binding_awaited() {
    let placement = json!({
        "apiVersion": PLACEMENTS.api_version, "kind": "ClusterResourcePlacement",
        "metadata": {"name": "web"},
        "status": {"selectedResources": [
            {"version": "v1", "kind": "Namespace", "name": "work"},
            {"version": "v1", "kind": "ConfigMap", "namespace": "work", "name": "inside"},
        ]},
    });
    let scenario = cordoned().objects([executed(), placement]);
    let leaving = plan(scenario.clone().object(terminating(bound("web"))));
    assert_eq!(leaving.waiting, ["the binding of web to go"]);

    let gone = plan(scenario);
    assert!(gone.waiting.is_empty());
    assert_eq!(
        gone.notes,
        ["web was evicted from m1", "evicted with web: ''/v1/Namespace/''/work"]
    );
}

#[test]
fn a_placement_that_cannot_be_read_is_only_a_warning() {
    let missing = cordoned().object(executed());
    for scenario in [missing.clone().unreadable(&Cluster::main(), PLACEMENTS), missing] {
        let plan = plan(scenario);
        assert!(plan.errors.is_empty() && plan.warnings[0].starts_with("placement web: "));
    }
}

#[test]
fn a_binding_that_is_newer_than_its_eviction_is_a_failure_and_no_wait() {
    let created = |mut object: Value, second: u8| {
        object["metadata"]["creationTimestamp"] = json!(format!("2029-01-01T00:00:0{second}Z"));
        object
    };
    let after =
        |second| plan(cordoned().objects([created(executed(), 5), created(bound("web"), second)]));
    let again = after(6);
    assert!(again.waiting.is_empty() && again.steps.is_empty());
    assert_eq!(again.errors, ["Fleet has placed web on m1 again"]);
    assert_eq!(after(5).waiting, ["the binding of web to go"]);
}
