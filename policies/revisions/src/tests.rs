use kubectl_cleanup_sdk::prelude::*;
use kubectl_cleanup_sdk::testing::{Plan, Scenario};

use crate::Revisions;

fn revision(release: &str, number: usize, status: &str) -> Value {
    let labels = json!({
        "owner": "helm", "name": release, "version": number.to_string(), "status": status,
        "modifiedAt": "1700000000",
    });
    let name = format!("sh.helm.release.v1.{release}.v{number}");
    json!({
        "apiVersion": "v1", "kind": "Secret",
        "metadata": {
            "namespace": "shop", "name": name, "labels": labels,
            "creationTimestamp": format!("2029-01-{number:02}T00:00:00Z"),
        },
    })
}

/// A release with a revision for each letter, oldest first.
fn release(name: &str, history: &str) -> Vec<Value> {
    let status = |letter| match letter {
        's' => "superseded",
        'd' => "deployed",
        'f' => "failed",
        'p' => "pending-upgrade",
        _ => "uninstalled",
    };
    history
        .chars()
        .zip(1..)
        .map(|(letter, number)| revision(name, number, status(letter)))
        .collect()
}

/// The number at the end of each deleted object's name, in order.
fn deleted(plan: &Plan) -> Vec<u32> {
    let number = |step: &str| step.rsplit(['v', '-']).next().unwrap().parse().unwrap();
    let mut numbers: Vec<_> = plan.summary().into_iter().map(number).collect();
    numbers.sort();
    numbers
}

#[test]
fn superseded_revisions_beyond_the_newest_go() {
    let cases: [(_, _, &[u32]); _] = [
        ("sssssssssssd", 10, &[1, 2]),
        ("sssssssssd", 10, &[]),
        ("sssd", 0, &[1, 2, 3]),
        ("sfsdp", 1, &[1, 2, 3]),
        ("sfd", 1, &[1]),
        ("ffsfd", 2, &[1, 2, 3]),
        ("ffsd", 2, &[]),
        ("sdfff", 2, &[1]),
        ("ssfff", 2, &[1]),
        ("ssp", 1, &[1]),
        ("ssu", 0, &[1]),
        ("ss", 0, &[1]),
    ];
    for (history, keep, expected) in cases {
        let scenario = Scenario::new().objects(release("web", history)).argument("keep", keep);
        assert_eq!(deleted(&scenario.evaluate::<Revisions>()), expected, "{history}");
    }
}

#[test]
fn releases_are_counted_apart_and_copies_not_at_all() {
    let changed = |field: &str, value: &str| {
        let mut history = release("web", "sd");
        history.iter_mut().for_each(|revision| revision["metadata"][field] = value.into());
        history
    };
    let all = [
        release("web", "sd"),
        release("db", "sd"),
        changed("namespace", "b"),
        changed("name", "copy"),
    ];
    let plan = Scenario::new().objects(all.concat()).argument("keep", 2).evaluate::<Revisions>();
    assert!(plan.steps.is_empty(), "{plan:?}");
}

#[test]
fn a_revision_in_either_store_is_aged_from_when_it_was_superseded() {
    for kind in ["Secret", "ConfigMap"] {
        let mut history = release("web", "sd");
        history.iter_mut().for_each(|revision| revision["kind"] = kind.into());
        let plan = Scenario::new().objects(history).argument("keep", 1).evaluate::<Revisions>();
        assert_eq!(plan.steps[0].reason, "superseded revision 1 of web, which has 1 newer");
        assert_eq!(plan.steps[0].json["since"], "2029-01-02T00:00:00Z");
    }
}

#[test]
fn a_failed_upgrade_supersedes_nothing_and_goes_no_sooner_than_the_revision_after_it() {
    let since = |history: Vec<Value>| {
        let plan = Scenario::new().objects(history).argument("keep", 1).evaluate::<Revisions>();
        Vec::from_iter(
            plan.steps.iter().map(|step| step.json["since"].to_string()[9..11].to_owned()),
        )
    };
    assert_eq!(since(release("web", "sfd")), ["03"]);
    let mut history = release("web", "fsd");
    assert_eq!(since(history.clone()), ["03", "03"]);
    history.remove(1);
    assert_eq!(since(history), ["03"], "once the revision after it has gone");
}

#[test]
fn a_negative_count_deletes_nothing() {
    let scenario = Scenario::new().objects(release("web", "ssd")).argument("keep", -1);
    let plan = scenario.evaluate::<Revisions>();
    assert!(plan.steps.is_empty() && plan.errors[0].contains("negative"), "{plan:?}");
}

fn replica_set(number: u32, wanted: impl Into<Value>, running: u32, owner: Option<&str>) -> Value {
    let owners = owner.map(|kind| json!([{"apiVersion": "apps/v1", "kind": kind, "name": "web"}]));
    let annotations = json!({"deployment.kubernetes.io/revision": number.to_string()});
    let name = format!("web-{number}");
    json!({
        "apiVersion": "apps/v1", "kind": "ReplicaSet",
        "metadata": {"name": name, "ownerReferences": owners, "annotations": annotations},
        "spec": {"replicas": wanted.into()}, "status": {"replicas": running},
    })
}

#[test]
fn an_empty_replica_set_goes_if_nothing_owns_or_manages_it() {
    let mut managed = replica_set(6, 0, 0, None);
    managed["metadata"]["labels"] = json!({"kustomize.toolkit.fluxcd.io/name": "apps"});
    let scenario = Scenario::new().argument("keep", 0).objects([
        replica_set(1, 0, 0, None),
        replica_set(2, 1, 0, None),
        replica_set(3, 0, 1, None),
        replica_set(4, Value::Null, 0, None),
        replica_set(5, 0, 0, Some("Deployment")),
        managed,
        replica_set(7, 0, 0, Some("Deployment")),
    ]);
    assert_eq!(deleted(&scenario.evaluate::<Revisions>()), [1]);
    assert_eq!(
        deleted(&scenario.argument("include-managed", true).evaluate::<Revisions>()),
        [1, 6]
    );
}

#[test]
fn on_request_a_deployments_old_ones_go_but_never_its_current_one() {
    let old = [1, 2, 9, 10].map(|number| replica_set(number, 0, 0, Some("Deployment")));
    let scenario = Scenario::new().argument("kinds", ["deployments"]).objects(old).objects([
        replica_set(3, 1, 1, Some("Deployment")),
        replica_set(4, 0, 0, Some("Rollout")),
        replica_set(5, 0, 0, None),
    ]);
    let cases: [(_, &[u32]); _] = [(0, &[1, 2, 9]), (2, &[1]), (10, &[])];
    for (keep, expected) in cases {
        assert_eq!(
            deleted(&scenario.clone().argument("keep", keep).evaluate::<Revisions>()),
            expected
        );
    }
}
