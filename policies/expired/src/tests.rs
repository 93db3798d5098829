use kubectl_cleanup_sdk::prelude::*;
use kubectl_cleanup_sdk::testing::{Plan, Scenario};

use crate::Expired;

/// One day before [`Scenario::NOW`].
const CREATED: &str = "2029-12-31T00:00:00Z";
const LABEL: &str = "labels";
const ANNOTATION: &str = "annotations";
const PROPAGATION: &str = "cleanup.kyverno.io/propagation-policy";
const DUE: Mark = (LABEL, "kubectl-cleanup/ttl", "1h");

/// Its place, key and value.
type Mark<'a> = (&'a str, &'a str, &'a str);

fn object(api_version: &str, kind: &str, marks: &[Mark]) -> Value {
    let mut metadata = json!({"name": "x", "namespace": "shop", "creationTimestamp": CREATED});
    for &(place, key, value) in marks {
        metadata[place][key] = value.into();
    }
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata})
}

fn judge(marks: &[Mark]) -> Plan {
    Scenario::new().object(object("v1", "ConfigMap", marks)).evaluate::<Expired>()
}

#[track_caller]
fn assert_kept_with_warning(plan: &Plan, expected: &str) {
    assert!(plan.steps.is_empty() && plan.errors.is_empty(), "{plan:?}");
    let reason = plan.why_kept("ConfigMap/shop/x").unwrap();
    assert!(reason.contains(expected), "{reason}");
    assert_eq!(plan.warnings, [format!("keeping configmaps shop/x: {reason}")]);
}

#[test]
fn a_mark_deletes_at_its_time_and_not_before() {
    let cases = [
        (LABEL, "kubectl-cleanup/ttl", "90s", "2029-12-31T00:01:30Z"),
        (LABEL, "kubectl-cleanup/ttl", "0s", CREATED),
        (ANNOTATION, "kubectl-cleanup/ttl", "1h30m", "2029-12-31T01:30:00Z"),
        (ANNOTATION, "kubectl-cleanup/ttl", "7d", "2030-01-07T00:00:00Z"),
        (ANNOTATION, "kubectl-cleanup/ttl", "2w", "2030-01-14T00:00:00Z"),
        (ANNOTATION, "kubectl-cleanup/expires", "2030-03-01", "2030-03-01T00:00:00Z"),
        (ANNOTATION, "kubectl-cleanup/expires", "2030-03-01T10:00:00Z", "2030-03-01T10:00:00Z"),
        (
            ANNOTATION,
            "kubectl-cleanup/expires",
            "2030-03-01T10:00:00-02:00",
            "2030-03-01T12:00:00Z",
        ),
        (ANNOTATION, "janitor/ttl", "120s", "2029-12-31T00:02:00Z"),
        (ANNOTATION, "janitor/ttl", "5m", "2029-12-31T00:05:00Z"),
        (ANNOTATION, "janitor/ttl", "08h", "2029-12-31T08:00:00Z"),
        (ANNOTATION, "janitor/ttl", "7d", "2030-01-07T00:00:00Z"),
        (ANNOTATION, "janitor/ttl", "2w", "2030-01-14T00:00:00Z"),
        (ANNOTATION, "janitor/expires", "2019-02-28T20:40:00Z", "2019-02-28T20:40:00Z"),
        (ANNOTATION, "janitor/expires", "2019-02-28T20:40", "2019-02-28T20:40:00Z"),
        (ANNOTATION, "janitor/expires", "2019-02-28", "2019-02-28T00:00:00Z"),
        (ANNOTATION, "janitor/expires", "2019-2-8", "2019-02-08T00:00:00Z"),
        (LABEL, "cleanup.kyverno.io/ttl", "5m", "2029-12-31T00:05:00Z"),
        (LABEL, "cleanup.kyverno.io/ttl", "1h30m", "2029-12-31T01:30:00Z"),
        (LABEL, "cleanup.kyverno.io/ttl", "1.5h", "2029-12-31T01:30:00Z"),
        (LABEL, "cleanup.kyverno.io/ttl", "1d", "2030-01-01T00:00:00Z"),
        (LABEL, "cleanup.kyverno.io/ttl", "2023-10-04T003000Z", "2023-10-04T00:30:00Z"),
        (LABEL, "cleanup.kyverno.io/ttl", "2023-10-04", "2023-10-04T00:00:00Z"),
    ];
    for (place, key, value, time) in cases {
        let scenario = Scenario::new().object(object("v1", "ConfigMap", &[(place, key, value)]));
        let due: Timestamp = time.parse().unwrap();

        let early = scenario.clone().at(&(due - Duration::from_secs(1)).to_string());
        let early = early.evaluate::<Expired>();
        assert!(early.steps.is_empty(), "{early:?}");
        assert_eq!(early.wake_at, Some(due), "{early:?}");
        assert_eq!(early.kept[0].1, format!("{key}={value} expires at {time}"));

        let on_time = scenario.at(time).evaluate::<Expired>();
        assert_eq!(on_time.summary(), ["delete ConfigMap/shop/x"], "{on_time:?}");
        assert_eq!(on_time.steps[0].reason, format!("{key}={value} expired at {time}"));
    }
}

#[test]
fn an_object_without_an_expiry_mark_is_not_mentioned() {
    let plan = judge(&[(LABEL, "ttl", "1s"), (ANNOTATION, PROPAGATION, "whatever")]);
    assert!(plan.steps.is_empty() && plan.kept.is_empty() && plan.warnings.is_empty(), "{plan:?}");
}

#[test]
fn some_janitor_values_mean_never() {
    for value in ["forever", "Forever", "0s", "0d", "1000000w"] {
        let plan = judge(&[(ANNOTATION, "janitor/ttl", value)]);
        assert_eq!(plan.kept[0].1, format!("janitor/ttl={value} never expires"));
        assert!(plan.steps.is_empty() && plan.warnings.is_empty() && plan.wake_at.is_none());
    }
}

#[test]
fn the_earliest_mark_wins() {
    let cases = [
        ((ANNOTATION, "janitor/ttl", "forever"), (ANNOTATION, "janitor/expires", "2020-01-01")),
        ((LABEL, "kubectl-cleanup/ttl", "7d"), (ANNOTATION, "kubectl-cleanup/ttl", "1h")),
        ((ANNOTATION, "janitor/ttl", "2h"), (LABEL, "cleanup.kyverno.io/ttl", "1h")),
        ((ANNOTATION, "kubectl-cleanup/expires", "2040-01-01"), DUE),
    ];
    for (later, earlier @ (_, key, value)) in cases {
        let plan = judge(&[later, earlier]);
        assert!(plan.steps[0].reason.starts_with(&format!("{key}={value} ")), "{plan:?}");
    }
}

#[test]
fn a_value_that_does_not_parse_keeps_the_object_whatever_other_marks_say() {
    let cases: [(_, _, &[_]); 6] = [
        (ANNOTATION, "kubectl-cleanup/ttl", &["", "5", "-1h", "1h ago", "1mo", "1:00:00", "PT1S"]),
        (
            ANNOTATION,
            "kubectl-cleanup/expires",
            &["2020-01-01T10:00", "0001-01-01T00:00:00Z", "1h"],
        ),
        (ANNOTATION, "janitor/ttl", &["1h30m", "5", "h", "1.5h", "1 h", "1H", "+1h", "1é"]),
        (ANNOTATION, "janitor/expires", &["31-01-30", "2020-02-30", "2020-01-01T10", "forever"]),
        (LABEL, "cleanup.kyverno.io/ttl", &["", "soon", "1y", "2020", "99999999999999999999d"]),
        (ANNOTATION, PROPAGATION, &["orphan", ""]),
    ];
    for (place, key, values) in cases {
        for value in values {
            let plan = judge(&[DUE, (place, key, value)]);
            assert_kept_with_warning(&plan, &format!("{key}={value} is not "));
        }
    }
}

#[test]
fn a_mark_in_the_wrong_place_keeps_the_object() {
    let cases = [
        ((LABEL, "kubectl-cleanup/expires", "2020-01-01"), "must be an annotation"),
        ((LABEL, "janitor/ttl", "1s"), "must be an annotation"),
        ((LABEL, "janitor/expires", "2020-01-01"), "must be an annotation"),
        ((LABEL, PROPAGATION, "Orphan"), "must be an annotation"),
        ((ANNOTATION, "cleanup.kyverno.io/ttl", "1s"), "must be a label"),
    ];
    for (mark, expected) in cases {
        assert_kept_with_warning(&judge(&[DUE, mark]), expected);
    }
}

#[test]
fn a_ttl_without_a_creation_time_keeps_the_object() {
    let mut unapplied = object("v1", "ConfigMap", &[DUE]);
    unapplied["metadata"]["creationTimestamp"] = Value::Null;
    let plan = Scenario::new().object(unapplied).evaluate::<Expired>();
    assert_kept_with_warning(&plan, "needs a creation time");
}

#[test]
fn a_ttl_counts_from_the_last_deployment_on_request() {
    let deployed_at = |time| {
        let marks = [DUE, (ANNOTATION, "deployed", time)];
        Scenario::new().object(object("v1", "ConfigMap", &marks))
    };
    let judge = |time| {
        deployed_at(time).argument("deployment-time-annotation", "deployed").evaluate::<Expired>()
    };
    let lately = "2029-12-31T23:30:00Z";
    assert_eq!(judge(lately).wake_at, "2030-01-01T00:30:00Z".parse().ok());
    assert_eq!(deployed_at(lately).evaluate::<Expired>().steps.len(), 1);
    assert!(judge("2020-01-01T00:00:00Z").steps[0].reason.ends_with("2029-12-31T01:00:00Z"));
    assert_kept_with_warning(&judge("yesterday"), "deployed=yesterday is not a time");
}

#[test]
fn the_propagation_mark_is_passed_on() {
    assert_eq!(judge(&[DUE]).steps[0].json["propagation"], "Background");
    for value in ["Foreground", "Background", "Orphan"] {
        let plan = judge(&[DUE, (ANNOTATION, PROPAGATION, value)]);
        assert_eq!(plan.steps[0].json["propagation"], value);
    }
}

#[test]
fn a_mark_that_a_controller_copied_does_not_count() {
    let owned = |api_version, kind| {
        let mut object = object(api_version, kind, &[DUE]);
        object["metadata"]["ownerReferences"] =
            json!([{"kind": "Owner", "name": "web", "controller": true}]);
        object
    };
    let copies = [
        owned("apps/v1", "ReplicaSet"),
        owned("apps/v1", "ControllerRevision"),
        owned("discovery.k8s.io/v1", "EndpointSlice"),
    ];
    let plan = Scenario::new().objects(copies).evaluate::<Expired>();
    assert!(plan.steps.is_empty());
    assert_eq!(plan.kept.iter().filter(|(_, why)| why.contains("its Owner web")).count(), 3);

    let originals = [owned("v1", "Pod"), object("apps/v1", "ReplicaSet", &[DUE])];
    assert_eq!(Scenario::new().objects(originals).evaluate::<Expired>().steps.len(), 2);
}

fn cluster() -> Scenario {
    let mut namespace = object("v1", "Namespace", &[DUE]);
    namespace["metadata"]["namespace"] = Value::Null;
    Scenario::new().objects([
        namespace,
        object("v1", "Event", &[DUE]),
        object("events.k8s.io/v1", "Event", &[DUE]),
        object("example.com/v2", "Widget", &[DUE]),
    ])
}

#[test]
fn every_type_is_judged_once_and_cluster_scoped_ones_only_without_a_namespace() {
    let all = cluster().evaluate::<Expired>();
    assert_eq!(
        all.summary(),
        ["delete Event/shop/x", "delete Namespace/x", "delete Widget/shop/x"]
    );
    let one = cluster().namespace("shop").evaluate::<Expired>();
    assert_eq!(one.summary(), ["delete Event/shop/x", "delete Widget/shop/x"]);
    assert!(one.errors.is_empty() && one.warnings.is_empty());
}

#[test]
fn what_cannot_be_read_is_a_warning_unless_it_was_named() {
    let broken = cluster()
        .unavailable(&Cluster::main(), "metrics.k8s.io")
        .unreadable(&Cluster::main(), Type::new("v1", "events"));

    let all = broken.evaluate::<Expired>();
    assert_eq!((all.steps.len(), all.warnings.len(), all.errors.len()), (2, 2, 0), "{all:?}");

    let silent = broken.clone().unavailable(&Cluster::main(), "a.io").evaluate::<Expired>();
    assert_eq!((silent.steps.len(), silent.errors.len()), (2, 1), "{silent:?}");

    let named = broken.argument("types", ["events", "Widget"]).evaluate::<Expired>();
    assert_eq!(named.summary(), ["delete Widget/shop/x"]);
    assert_eq!(named.errors, ["v1/events: cannot list events"]);
}

#[test]
fn a_named_type_that_is_out_of_reach_is_an_error() {
    let cases = [
        (cluster(), "gadgets", "the server has no type `gadgets`"),
        (cluster().unavailable(&Cluster::main(), "a.io"), "gadgets", "a.io did not answer"),
        (cluster().namespace("shop"), "namespaces", "namespaces are cluster-scoped: pass -A"),
    ];
    for (scenario, name, expected) in cases {
        let plan = scenario.argument("types", [name]).evaluate::<Expired>();
        assert!(plan.steps.is_empty() && plan.errors[0].contains(expected), "{plan:?}");
    }
}

#[test]
fn a_mark_that_came_from_another_object_leaves_the_decision_to_that() {
    let named = |api_version: &str, kind: &str, name: &str, marks: &[Mark]| {
        let mut object = object(api_version, kind, marks);
        (object["metadata"]["name"], object["metadata"]["uid"]) = (name.into(), name.into());
        object
    };
    let owned = |mut object: Value, owner: &Value| {
        let (api_version, kind, name) =
            (&owner["apiVersion"], &owner["kind"], &owner["metadata"]["name"]);
        object["metadata"]["ownerReferences"] = json!([{"apiVersion": api_version, "kind": kind, "name": name, "uid": name, "controller": true}]);
        object
    };
    let endpoints = Type::new("v1", "endpoints");
    for (marks, is_copy) in [(&[DUE][..], true), (&[], false)] {
        let (database, deployment) = (
            named("example.com/v1", "Database", "db", marks),
            named("apps/v1", "Deployment", "web", marks),
        );
        let set = owned(named("apps/v1", "ReplicaSet", "web-1", &[DUE]), &deployment);
        let cases = [
            (
                "Endpoints/shop/a",
                vec![named("v1", "Endpoints", "a", &[DUE]), named("v1", "Service", "a", marks)],
            ),
            ("Secret/shop/a", vec![owned(named("v1", "Secret", "a", &[DUE]), &database), database]),
            ("Pod/shop/a", vec![owned(named("v1", "Pod", "a", &[DUE]), &set), set, deployment]),
            (
                "PersistentVolumeClaim/shop/data-my-db-0",
                vec![
                    named("v1", "PersistentVolumeClaim", "data-my-db-0", &[DUE]),
                    named("apps/v1", "StatefulSet", "my-db", marks),
                ],
            ),
        ];
        for (copy, objects) in cases {
            let scenario =
                Scenario::new().serves(&Cluster::main(), endpoints.clone(), "Endpoints", true);
            let plan = scenario.objects(objects).evaluate::<Expired>();
            assert_eq!(
                plan.why_kept(copy).is_some_and(|why| why.contains("is a copy")),
                is_copy,
                "{plan:?}"
            );
            assert_eq!(plan.summary().contains(&&*format!("delete {copy}")), !is_copy, "{plan:?}");
        }
    }
}

#[test]
fn a_claim_waits_for_its_set_whose_mark_has_been_extended() {
    let mut objects = [
        object("v1", "PersistentVolumeClaim", &[DUE]),
        object("apps/v1", "StatefulSet", &[(LABEL, DUE.1, "30d")]),
    ];
    objects[0]["metadata"]["name"] = "data-x-0".into();
    let plan = Scenario::new().objects(objects).evaluate::<Expired>();
    assert!(plan.why_kept("PersistentVolumeClaim/shop/data-x-0").unwrap().contains("is a copy"));
}

#[test]
fn a_pod_stays_if_its_workload_cannot_be_read() {
    let (mut pod, sets) = (object("v1", "Pod", &[DUE]), Type::new("apps/v1", "replicasets"));
    let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "controller": true});
    pod["metadata"]["ownerReferences"] = json!([owner]);
    let served =
        Scenario::new().object(pod).serves(&Cluster::main(), sets.clone(), "ReplicaSet", true);
    assert_eq!(served.evaluate::<Expired>().summary(), ["delete Pod/shop/x"]);
    assert!(served.unreadable(&Cluster::main(), sets).evaluate::<Expired>().steps.is_empty());
}
