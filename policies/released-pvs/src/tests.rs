use kubectl_cleanup_sdk::Fields;
use kubectl_cleanup_sdk::prelude::*;
use kubectl_cleanup_sdk::testing::{Plan, Scenario};

use crate::ReleasedPvs;
use crate::wire::{CLAIMS, NODES, Volume};

const RELEASED: &str = "2029-12-01T00:00:00Z";
const PATCH: &str = "patch PersistentVolume/v";

fn volume() -> Value {
    json!({
        "apiVersion": "v1", "kind": "PersistentVolume",
        "metadata": {"name": "v", "annotations": {"pv.kubernetes.io/provisioned-by": "disks.io"}},
        "spec": {
            "capacity": {"storage": "5Gi"},
            "claimRef": {"namespace": "shop", "name": "data", "uid": "first"},
            "persistentVolumeReclaimPolicy": "Retain",
            "csi": {"driver": "disks.io", "volumeHandle": "vol-1"},
        },
        "status": {"phase": "Released", "lastPhaseTransitionTime": RELEASED},
    })
}

fn with(section: &str, field: &str, value: impl Into<Value>) -> Value {
    let mut volume = volume();
    volume[section][field] = value.into();
    volume
}

fn claim(name: &str, uid: &str, volume: &str) -> Value {
    json!({
        "apiVersion": "v1", "kind": "PersistentVolumeClaim",
        "metadata": {"namespace": "shop", "name": name, "uid": uid}, "spec": {"volumeName": volume},
    })
}

fn judge(objects: impl IntoIterator<Item = Value>) -> Plan {
    Scenario::new().objects(objects).evaluate::<ReleasedPvs>()
}

fn reclaiming(volume: Value) -> Scenario {
    Scenario::new().object(volume).argument("reclaim", true)
}

#[test]
fn a_released_volume_goes_and_is_aged_from_its_release() {
    let plan = judge([volume()]);
    let [step] = &plan.steps[..] else { panic!("{plan:?}") };
    assert_eq!(
        step.reason,
        "5Gi was released by the claim shop/data; the disk vol-1 (disks.io) stays at the provider"
    );
    assert_eq!((&step.json["since"], &step.json["storage"]), (&json!(RELEASED), &json!("5Gi")));
}

#[test]
fn a_volume_that_awaits_its_provisioner_stays() {
    let plan = judge([with("spec", "persistentVolumeReclaimPolicy", "Delete")]);
    assert!(plan.steps.is_empty() && plan.kept[0].1.starts_with("disks.io has yet to destroy"));
}

#[test]
fn a_local_volume_that_would_be_found_again_goes_only_once_its_node_has() {
    let node = |name: &str| json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}});
    for policy in ["Delete", "Retain"] {
        let on = json!({"key": "kubernetes.io/hostname", "operator": "In", "values": ["a"]});
        let mut local = with("spec", "local", json!({"path": "/mnt/a"}));
        local["spec"]["nodeAffinity"] =
            json!({"required": {"nodeSelectorTerms": [{"matchExpressions": [on]}]}});
        local["spec"]["persistentVolumeReclaimPolicy"] = policy.into();
        assert!(judge([local.clone(), node("a")]).kept[0].1.contains("unwiped"));
        assert_eq!(judge([local.clone(), node("b")]).steps.len(), 1);
        let blind = Scenario::new().object(local).unreadable(&Cluster::main(), NODES);
        assert!(blind.evaluate::<ReleasedPvs>().kept[0].1.starts_with("if its node exists"));
    }
}

#[test]
fn the_disk_of_each_kind_of_volume_is_fetched_and_named() {
    let cases = [
        ("awsElasticBlockStore", json!({"volumeID": "vol-2"}), "vol-2"),
        ("gcePersistentDisk", json!({"pdName": "pd-3"}), "pd-3"),
        ("nfs", json!({"server": "filer", "path": "/a"}), "/a (filer)"),
        ("local", json!({"path": "/mnt/b"}), "/mnt/b"),
    ];
    for (source, fields, disk) in cases {
        let wanted = &Volume::wanted()["spec"][source];
        assert!(fields.as_object().unwrap().keys().all(|key| wanted[key] == true), "{wanted}");
        let mut volume = with("spec", source, fields);
        volume["spec"]["csi"] = Value::Null;
        assert!(judge([volume]).steps[0].reason.contains(&format!("the disk {disk} ")));
    }
}

#[test]
fn other_phases_and_other_namespaces_are_not_mentioned() {
    let phases = ["Bound", "Available", "Pending", "Failed"];
    let plan = judge(phases.map(|phase| with("status", "phase", phase)));
    assert!(plan.steps.is_empty() && plan.kept.is_empty(), "{plan:?}");
    for (namespace, steps) in [("shop", 1), ("other", 0)] {
        let plan = Scenario::new().object(volume()).namespace(namespace).evaluate::<ReleasedPvs>();
        assert_eq!(plan.steps.len(), steps);
    }
}

#[test]
fn a_claim_that_may_want_it_keeps_it() {
    let cases = [
        (claim("data", "first", "other"), Some("its claim shop/data exists")),
        (claim("data", "second", ""), Some("its claim shop/data exists")),
        (claim("rescue", "second", "v"), Some("the claim shop/rescue asks for it")),
        (claim("data", "second", "other"), None),
        (claim("logs", "second", ""), None),
    ];
    for (claim, why) in cases {
        let plan = judge([volume(), claim]);
        assert_eq!(
            (plan.why_kept("PersistentVolume/v"), plan.steps.is_empty()),
            (why, why.is_some())
        );
    }
    let blind = Scenario::new().object(volume()).unreadable(&Cluster::main(), CLAIMS);
    assert!(blind.evaluate::<ReleasedPvs>().steps.is_empty());
}

#[test]
fn what_is_managed_or_undated_stays_until_a_flag_lifts_that() {
    let managed = with("metadata", "labels", json!({"app.kubernetes.io/managed-by": "Helm"}));
    let undated = with("status", "lastPhaseTransitionTime", Value::Null);
    let cases = [
        (managed, "--include-managed", Scenario::new().argument("include-managed", true)),
        (undated, "--older-than 0s", Scenario::new().older_than(Duration::ZERO)),
    ];
    for (volume, flag, lifted) in cases {
        assert!(judge([volume.clone()]).kept[0].1.contains(flag));
        assert_eq!(lifted.object(volume).evaluate::<ReleasedPvs>().steps.len(), 1);
    }
    let owned = with("metadata", "ownerReferences", json!([{"kind": "Pool", "name": "p"}]));
    assert_eq!(judge([owned]).kept[0].1, "owned by Pool p");
}

#[test]
fn reclaiming_leaves_the_delete_to_the_provisioner() {
    let plan = reclaiming(volume()).evaluate::<ReleasedPvs>();
    assert_eq!(plan.summary(), [PATCH, "await PersistentVolume/v"]);
    assert_eq!(plan.steps[0].json["body"]["spec"]["persistentVolumeReclaimPolicy"], "Delete");
    assert_eq!(plan.steps[0].json["since"], RELEASED);
    assert_eq!(plan.steps[1].after, [PATCH]);

    let asked = reclaiming(with("spec", "persistentVolumeReclaimPolicy", "Delete"));
    assert!(asked.evaluate::<ReleasedPvs>().kept[0].1.contains("already been asked"));
    let by_this_run = asked.outcome(PATCH, Outcome::Done).evaluate::<ReleasedPvs>();
    assert_eq!(by_this_run.summary(), ["await PersistentVolume/v"]);

    let by_hand =
        reclaiming(with("metadata", "annotations", Value::Null)).evaluate::<ReleasedPvs>();
    assert!(by_hand.steps.is_empty() && by_hand.kept[0].1.starts_with("no provisioner"));
}

#[test]
fn a_held_disk_goes_after_its_date_and_only_for_the_claim_that_it_was_held_for() {
    let cases = [
        ("2029-12-31T23:59:59Z", "first", Some(PATCH)),
        ("2030-01-01T00:00:01Z", "first", None),
        ("soon", "first", None),
        ("2029-12-31T23:59:59Z", "another", Some("delete PersistentVolume/v")),
    ];
    for (until, claim, first_step) in cases {
        let mut held = volume();
        held["metadata"]["annotations"]["kubectl-cleanup/held-until"] = until.into();
        held["metadata"]["annotations"]["kubectl-cleanup/held-for-claim"] = claim.into();
        let plan = judge([held.clone()]);
        assert_eq!(plan.summary().first().copied(), first_step, "{until} {claim}");
        let told_to =
            Scenario::new().object(held).argument("reclaim", true).evaluate::<ReleasedPvs>();
        assert_eq!(told_to.steps.is_empty(), first_step.is_none());
    }
}
