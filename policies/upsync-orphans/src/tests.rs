use kubectl_cleanup_sdk::prelude::*;
use kubectl_cleanup_sdk::testing::{Plan, Scenario};

use crate::wire::{API_BINDINGS, NAMESPACES, SYNC_TARGETS};
use crate::workspaces::logical_cluster;
use crate::{UpsyncOrphans, downstream};

const LABEL: &str = "state.workload.kcp.io/6ohB8yeXhwqTQVuBzJRgqcRJTpRjX7yTZu5g5g";
const HOME: &str = "root:org:ws";
const PODS: Type = Type::new("v1", "pods");
const VOLUMES: Type = Type::new("v1", "persistentvolumes");
const DELETE_POD: &str = "delete Pod/test/web";

fn object(kind: &str, namespace: Option<&str>, name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": kind, "metadata": {"namespace": namespace, "name": name}})
}

fn pod(namespace: &str) -> Value {
    object("Pod", Some(namespace), "web")
}

fn volume() -> Value {
    object("PersistentVolume", None, "disk")
}

fn with(mut object: Value, field: &str, value: Value) -> Value {
    object["metadata"][field] = value;
    object
}

fn copy(object: Value) -> Value {
    with(object, "labels", json!({LABEL: "Upsync"}))
}

fn in_workspace(object: Value, workspace: &str) -> Value {
    with(object, "annotations", json!({"kcp.io/cluster": workspace}))
}

fn locator(workspace: &str, namespace: &str) -> Value {
    let target = json!({"cluster": HOME, "name": "us-west1", "uid": "uid-us-west1"});
    json!({"syncTarget": target, "cluster": workspace, "namespace": namespace})
}

fn namespace(name: &str, locator: impl ToString) -> Value {
    let annotations = json!({"kcp.io/namespace-locator": locator.to_string()});
    with(object("Namespace", None, name), "annotations", annotations)
}

fn mirror(name: &str) -> Value {
    namespace(name, locator(HOME, "test"))
}

fn sync_target(workspace: &str) -> Value {
    let metadata = json!({"name": "us-west1", "annotations": {"kcp.io/cluster": workspace}});
    json!({"apiVersion": SYNC_TARGETS.api_version, "kind": "SyncTarget", "metadata": metadata})
}

fn serving(scenario: Scenario, cluster: &Cluster) -> Scenario {
    scenario.serves(cluster, PODS, "Pod", true).serves(cluster, VOLUMES, "PersistentVolume", false)
}

/// Both clusters, with nothing in them.
fn bare(kcp: &Cluster) -> Scenario {
    serving(serving(Scenario::new(), kcp), &downstream())
        .argument("sync-target", "us-west1")
        .argument("resource", ["pods", "persistentvolumes"])
}

/// kcp holds the sync target and a copy of `test/web`; downstream has an unrelated namespace of it.
fn clusters(objects: impl IntoIterator<Item = Value>) -> Scenario {
    bare(&Cluster::main())
        .objects([sync_target(HOME), copy(pod("test"))])
        .objects_on(&downstream(), [namespace("kcp-other", locator(HOME, "other"))])
        .objects_on(&downstream(), objects)
}

fn plan(scenario: Scenario) -> Plan {
    scenario.evaluate::<UpsyncOrphans>()
}

#[test]
fn a_copy_stays_while_its_original_exists() {
    let mut old = locator(HOME, "test");
    old["syncTarget"]["path"] =
        old["syncTarget"].as_object_mut().unwrap().remove("cluster").unwrap();
    for objects in [
        [mirror("kcp-a"), pod("kcp-a")],
        [mirror("kcp-a"), with(pod("kcp-a"), "deletionTimestamp", json!(Scenario::NOW))],
        [namespace("kcp-a", old), pod("kcp-a")],
        [namespace("kcp-a", format!("{:#}", locator(HOME, "test"))), pod("kcp-a")],
    ] {
        let plan = plan(clusters(objects));
        assert!(plan.steps.is_empty() && plan.errors.is_empty(), "{plan:#?}");
        let why = "its original exists in downstream namespace kcp-a";
        assert_eq!(plan.why_kept("Pod/test/web"), Some(why));
    }
}

#[test]
fn a_copy_goes_when_its_namespace_lacks_the_original() {
    let plan = plan(clusters([mirror("kcp-a"), pod("kcp-other"), namespace("bad", "{")]));
    assert_eq!(plan.summary(), [DELETE_POD]);
    assert_eq!(plan.steps[0].reason, "its original is gone from downstream namespace kcp-a");
    assert_eq!(plan.steps[0].json["clearFinalizers"], true);
    assert!(plan.errors.is_empty());
}

#[test]
fn a_locator_must_match_in_all_five_fields() {
    for field in
        ["/syncTarget/cluster", "/syncTarget/name", "/syncTarget/uid", "/cluster", "/namespace"]
    {
        let mut locator = locator(HOME, "test");
        *locator.pointer_mut(field).unwrap() = json!("another");
        let plan = plan(clusters([namespace("kcp-a", locator), pod("kcp-a")]));
        assert_eq!(plan.summary(), [DELETE_POD], "{field}");
    }
}

#[test]
fn two_matching_namespaces_are_an_error_for_that_namespace_alone() {
    let plan = plan(clusters([mirror("kcp-a"), mirror("kcp-b")]).object(copy(pod("other"))));
    assert_eq!(plan.summary(), ["delete Pod/other/web"]);
    assert!(plan.errors[0].contains("kcp-a and kcp-b"));
}

#[test]
fn without_a_match_an_unreadable_locator_keeps_the_copy() {
    for locator in ["{", "", "{}", r#"{"syncTarget": 1}"#] {
        let plan = plan(clusters([namespace("bad", locator)]));
        assert!(plan.steps.is_empty(), "{locator}");
        assert!(plan.errors[0].contains("namespace bad does not parse"));
    }
}

#[test]
fn a_cluster_scoped_copy_is_judged_by_its_name() {
    let scenario = clusters([mirror("kcp-a"), pod("kcp-a")]).object(copy(volume()));
    assert_eq!(plan(scenario.clone()).summary(), ["delete PersistentVolume/disk"]);
    assert!(plan(scenario.objects_on(&downstream(), [volume()])).steps.is_empty());
}

#[test]
fn only_this_targets_upsync_label_counts() {
    let others = [
        pod("plain"),
        with(pod("synced"), "labels", json!({LABEL: "Sync"})),
        with(pod("foreign"), "labels", json!({"state.workload.kcp.io/other": "Upsync"})),
    ];
    assert_eq!(plan(clusters([]).objects(others)).summary(), [DELETE_POD]);
}

#[test]
fn a_downstream_that_does_not_know_the_target_needs_consent() {
    let scenario = clusters([]).object(copy(volume())).argument("sync-target-uid", "wrong");
    let refused = plan(scenario.clone());
    assert!(refused.steps.is_empty() && refused.errors[0].contains("--allow-empty-downstream"));
    assert_eq!(plan(scenario.argument("allow-empty-downstream", true)).steps.len(), 2);
    assert!(plan(bare(&Cluster::main()).object(sync_target(HOME))).errors.is_empty());
}

#[test]
fn a_type_that_downstream_cannot_answer_for_fails_alone() {
    let scenario =
        clusters([]).objects([copy(volume()), copy(object("Endpoints", Some("a"), "e"))]);
    let unread = plan(scenario.clone().unreadable(&downstream(), PODS));
    assert_eq!(unread.summary(), ["delete PersistentVolume/disk"]);
    assert_eq!(unread.errors, ["pods: cannot list pods"]);

    let unserved = plan(scenario.clone().argument("resource", Value::Null));
    assert_eq!(unserved.summary(), [DELETE_POD, "delete PersistentVolume/disk"]);
    assert!(unserved.errors[0].starts_with("endpoints: downstream does not serve"));

    assert!(plan(scenario.unreadable(&downstream(), NAMESPACES)).steps.is_empty());
}

#[test]
fn the_sync_target_is_read_only_for_what_the_flags_leave_out() {
    let unreadable = clusters([]).unreadable(&Cluster::main(), SYNC_TARGETS);
    let with_cluster = unreadable.argument("sync-target-cluster", HOME);
    assert!(plan(with_cluster.clone()).errors[0].contains("--sync-target-uid"));
    let with_both = with_cluster.argument("sync-target-uid", "uid-us-west1");
    assert_eq!(plan(with_both).summary(), [DELETE_POD]);

    let error = |scenario| plan(scenario).errors.concat();
    assert!(error(bare(&Cluster::main())).contains("found no SyncTarget us-west1"));
    assert!(error(bare(&Cluster::main()).object(sync_target(""))).contains("no annotation"));
}

#[test]
fn namesakes_are_judged_and_deleted_in_their_own_workspaces() {
    let [all, a, b] = ["*", "root:a", "root:b"].map(logical_cluster);
    let web = |workspace| in_workspace(copy(pod("test")), workspace);
    let mirrors = [("kcp-a", "root:a"), ("kcp-b", "root:b")];
    let scenario = bare(&all)
        .argument("all-workspaces", true)
        .objects_on(&all, [sync_target(HOME), sync_target("root:b"), web("root:a"), web("root:b")])
        .objects_on(&a, [web("root:a")])
        .objects_on(&b, [web("root:b")])
        .objects_on(&downstream(), mirrors.map(|(name, it)| namespace(name, locator(it, "test"))))
        .objects_on(&downstream(), [pod("kcp-a")]);
    assert!(plan(scenario.clone()).errors[0].contains("several workspaces"));

    let plan = plan(scenario.argument("sync-target-cluster", HOME));
    assert_eq!(plan.summary(), [DELETE_POD]);
    assert_eq!(plan.steps[0].cluster, b);
}

#[test]
fn types_that_the_wildcard_lacks_are_found_in_the_workspaces_that_bind_them() {
    let [all, home, a] = ["*", HOME, "a1"].map(logical_cluster);
    let binding = |workspace, resource| {
        let mut binding = in_workspace(object("APIBinding", None, "compute"), workspace);
        binding["apiVersion"] = json!(API_BINDINGS.api_version);
        binding["status"] = json!({"boundResources": [{"group": "", "resource": resource}]});
        binding
    };
    let scenario = bare(&a)
        .argument("all-workspaces", true)
        .objects_on(&all, [binding("a1", "pods"), binding("b2", "services")])
        .objects_on(&home, [sync_target(HOME)])
        .objects_on(&logical_cluster("root:alias"), [sync_target(HOME)])
        .objects_on(&a, [in_workspace(copy(pod("test")), "a1")])
        .objects_on(&downstream(), [namespace("kcp-a", locator("a1", "test"))]);
    for scenario in [scenario.clone(), scenario.argument("sync-target-cluster", "root:alias")] {
        let plan = plan(scenario);
        assert_eq!(plan.summary(), [DELETE_POD], "{plan:#?}");
        assert!(plan.steps[0].cluster == a && plan.errors.is_empty());
        assert!(plan.notes[0].starts_with("no workspace binds persistentvolumes"));
    }
}

#[test]
fn a_path_in_place_of_the_logical_cluster_is_an_error() {
    let scenario = clusters([]).argument("sync-target-uid", "uid-us-west1");
    let plan = plan(scenario.argument("sync-target-cluster", "root:alias"));
    assert!(plan.errors[0].ends_with("pass --sync-target-cluster root:org:ws"));
}

#[test]
fn a_workspace_may_lack_some_default_types_but_not_all_or_a_named_one() {
    let by_default = |scenario: Scenario| plan(scenario.argument("resource", Value::Null));
    let some = by_default(clusters([]));
    assert!(some.summary() == [DELETE_POD] && some.errors.is_empty());
    assert!(some.notes[0].contains("does not serve endpoints"));

    assert_eq!(by_default(bare(&downstream()).object(sync_target(HOME))).errors.len(), 3);
    let named = plan(clusters([]).argument("resource", ["pods", "endpoints"]));
    assert!(named.errors[0].starts_with("endpoints: kcp does not serve"));
}
