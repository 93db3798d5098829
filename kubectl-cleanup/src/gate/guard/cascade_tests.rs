//! Cascades as the guard reports them. An object's UID is its path.

use std::sync::Arc;

use serde_json::json;

use crate::gate::fixtures::*;
use crate::gate::guard::{Filters, Guard, Verdict};
use crate::gate::surroundings::{Gap, Surroundings, Unseen};
use crate::model::{
    Action, ApiType, Cluster, Globs, NameFilter, Outcome, Owner, Propagation, Step, Target,
};
use crate::record::CascadeCheck;

/// `path<owner,owner`, with `!` in front for a keep mark.
fn object(text: &str) -> Target {
    let (path, owners) =
        text.trim_start_matches('!').split_once('<').unwrap_or((text.trim_start_matches('!'), ""));
    let owners =
        owners.split_terminator(',').map(|uid| Owner { uid: uid.into(), ..Owner::default() });
    let labels = if text.starts_with('!') { marked() } else { json!({}) };
    edited(target(path, labels), |it| it.owners = owners.collect())
}

fn among(objects: &str) -> Surroundings {
    let objects = objects.split_whitespace().map(object).collect();
    Surroundings { objects, ..Surroundings::default() }
}

fn deleting(paths: &str) -> Vec<Step> {
    paths.split_whitespace().map(|path| delete(path, json!({}))).collect()
}

/// Each step that passes, as `name:taken,taken`.
fn outcome(verdict: &Verdict) -> String {
    let steps = verdict.passed.iter().map(|step| {
        let taken = Vec::from_iter(step.contents().iter().map(|it| &*it.object.name));
        format!("{}:{}", step.target.object.name, taken.join(","))
    });
    Vec::from_iter(steps).join(" ")
}

#[test]
fn a_delete_takes_what_the_garbage_collector_would() {
    let cases = [
        ("every level", "c/n/a c/n/b<c/n/a d/n/c<c/n/b c/n/x", "c/n/a", "a:b,c"),
        ("another owner stays", "c/n/a c/n/x c/n/b<c/n/a,c/n/x c/n/c<c/n/b", "c/n/a", "a:"),
        ("both owners go", "c/n/a c/n/x c/n/b<c/n/a,c/n/x", "c/n/a c/n/x", "a:b x:b"),
        ("the other owner is gone", "c/n/a c/n/b<c/n/a,c/n/gone", "c/n/a", "a:b"),
        ("the other owner goes along", "c/n/a c/n/b<c/n/a,c/n/c c/n/c<c/n/a", "c/n/a", "a:b,c"),
        ("a cycle with the target", "c/n/a<c/n/b c/n/b<c/n/a", "c/n/a", "a:b"),
        ("a cycle that holds itself", "c/n/a c/n/b<c/n/a,c/n/c c/n/c<c/n/b", "c/n/a", "a:"),
        ("a cluster-scoped owner", "k/a c/n/b<k/a c/m/c<k/a k/d<k/a", "k/a", "a:b,c,d"),
        ("references that are not valid", "c/n/a c/m/b<c/n/a k/c<c/n/a", "c/n/a", "a:"),
        ("an owner in another namespace", "c/n/a c/m/x c/n/b<c/n/a,c/m/x", "c/n/a", "a:b"),
        (
            "a Namespace",
            "namespaces/n k/x c/n/a<k/x c/m/b k/c<namespaces/n",
            "namespaces/n",
            "n:a,c",
        ),
        ("an owner of a Namespace", "k/a namespaces/n<k/a c/n/b", "k/a", "a:n,b"),
        ("a mark far below", "c/n/a c/n/b<c/n/a !c/n/c<c/n/b", "c/n/a", ""),
        ("a mark on what stays", "c/n/a c/n/x !c/n/b<c/n/a,c/n/x", "c/n/a", "a:"),
        ("a mark in a Namespace", "namespaces/n !c/n/a", "namespaces/n", ""),
        ("a system namespace", "k/a c/kube-system/b<k/a", "k/a", ""),
        (
            "the other owner is held",
            "c/n/a c/n/x !c/n/m<c/n/x c/n/b<c/n/a,c/n/x",
            "c/n/a c/n/x",
            "a:",
        ),
    ];
    for (case, objects, targets, expected) in cases {
        let verdict = judge(&guard(Filters::default()), deleting(targets), &among(objects));
        assert_eq!(outcome(&verdict), expected, "{case}");
    }
}

#[test]
fn orphaning_takes_nothing_but_what_is_inside() {
    let orphaning = |path| {
        let action = Action::Delete { propagation: Propagation::Orphan, clear_finalizers: false };
        vec![Step::new(target(path, json!({})), action, "why".into())]
    };
    let (guard, mut around) = (guard(Filters::default()), among("namespaces/n c/n/a c/n/c<c/n/b"));
    let keeper = edited(object("c/n/b<c/n/a"), |it| it.finalizers = ["orphan".into()].into());
    around.objects.push(keeper);
    assert_eq!(outcome(&judge(&guard, orphaning("c/n/a"), &around)), "a:");
    assert_eq!(outcome(&judge(&guard, deleting("c/n/a"), &around)), "a:b");
    assert_eq!(outcome(&judge(&guard, orphaning("namespaces/n"), &around)), "n:a,c,b");
}

#[test]
fn the_counts_of_a_plan_add_up_to_what_goes() {
    let around = among("c/n/a c/n/x c/n/b<c/n/a,c/n/x c/n/inner<c/n/a d/n/leaf<c/n/inner");
    let verdict = judge(&guard(Filters::default()), deleting("c/n/a c/n/x c/n/inner"), &around);
    let counts = verdict.passed.iter().map(|step| step.record(Outcome::Planned).contents);
    assert_eq!(json!(Vec::from_iter(counts)), json!([{}, {"c": 1}, {"d": 1}]));
}

#[test]
fn a_claim_takes_a_volume_that_is_reclaimed_by_deletion() {
    let cases =
        [("Delete", "", "a:data,disk", 1), ("Retain", "", "a:data", 0), ("Delete", "!", "", 0)];
    for (policy, mark, expected, destroyed) in cases {
        let spec = json!({
            "claimRef": {"uid": "persistentvolumeclaims/n/data"},
            "persistentVolumeReclaimPolicy": policy, "capacity": {"storage": "5Gi"},
        });
        let mut around = among("c/n/a persistentvolumeclaims/n/data<c/n/a");
        let volume = object(&format!("{mark}persistentvolumes/disk"));
        let facts =
            crate::model::Volume::parse(&serde_json::value::to_raw_value(&spec).unwrap(), None);
        around.objects.push(edited(volume, |it| it.volume = facts.ok().map(Arc::new)));
        let verdict = judge(&guard(Filters::default()), deleting("c/n/a"), &around);
        assert_eq!(outcome(&verdict), expected);
        let volumes = verdict.passed.iter().flat_map(|it| it.record(Outcome::Planned).destroys);
        assert_eq!(volumes.filter(|it| it.storage == "5Gi").count(), destroyed);
    }
}

#[test]
fn what_a_policy_protects_holds_back_whatever_would_take_it() {
    let around = among("c/n/a c/n/b<c/n/a c/n/other");
    let protected =
        [(around.objects[1].cluster().clone(), [("c/n/b".into(), "why".into())].into())];
    let protected = Some(Arc::new(protected.into()));
    for (target, expected) in
        [("c/n/a", ""), ("c/n/b", ""), ("namespaces/n", ""), ("c/n/other", "other:")]
    {
        let step = Step { protected: protected.clone(), ..deleting(target).remove(0) };
        assert_eq!(outcome(&judge(&guard(Filters::default()), vec![step], &around)), expected);
    }
}

#[test]
fn what_a_policy_declares_goes_with_its_own_dependents() {
    for (objects, expected) in [("c/n/b c/n/c<c/n/b", "a:b,c"), ("c/n/b !c/n/c<c/n/b", "")] {
        let step = Step { takes: [object("c/n/b")].into(), ..delete("k/a", json!({})) };
        assert_eq!(
            outcome(&judge(&guard(Filters::default()), vec![step], &among(objects))),
            expected
        );
    }
}

#[test]
fn one_uid_under_two_types_has_the_stricter_protection() {
    let project = |name: &str| {
        let mut step = delete(&format!("projects.example.com/{name}"), json!({}));
        step.target = edited(step.target, |it| it.uid = format!("namespaces/{name}").into());
        vec![step]
    };
    let excluded_namespaces = Globs::new(globset::Glob::new("shop")).unwrap();
    let names = Arc::new(NameFilter { excluded_namespaces, ..NameFilter::default() });
    let guard = guard(Filters { names, ..Filters::default() });
    let around = among(
        "namespaces/shop namespaces/default namespaces/held !c/held/a namespaces/free c/free/b",
    );
    for (name, expected) in [("shop", ""), ("default", ""), ("held", ""), ("free", "free:b")] {
        assert_eq!(outcome(&judge(&guard, project(name), &around)), expected, "{name}");
    }
}

#[test]
fn what_cannot_be_seen_keeps_a_container_and_by_choice_an_owner() {
    use CascadeCheck::*;
    // The target, the check, whether the failure may pass; then whether it goes, and the problems.
    let cases = [
        ("namespaces/n", Warn, false, false, 0),
        ("namespaces/n", Off, false, false, 0),
        ("namespaces/n", Warn, true, false, 1),
        ("namespaces/m", Warn, false, true, 0),
        ("c/n/a", Warn, false, true, 0),
        ("c/n/a", Warn, true, false, 1),
        ("c/n/a", Strict, false, false, 1),
        ("c/m/a", Strict, false, true, 0),
    ];
    for (path, cascade_check, is_passing, goes, problems) in cases {
        let gap = Gap {
            is_unserved: false,
            cluster: Cluster::default(),
            of: Unseen::Namespaced(ApiType::new("v1", "pods")),
            namespace: Some("n".into()),
            except: Default::default(),
            why: "it failed".into(),
            is_passing,
        };
        let around = Surroundings { gaps: vec![gap], ..among(path) };
        let verdict =
            judge(&Guard { cascade_check, ..guard(Filters::default()) }, deleting(path), &around);
        let found = (verdict.passed.len(), verdict.problems.len());
        assert_eq!(found, (goes.into(), problems), "{path} {cascade_check:?} {is_passing}");
    }
}

#[test]
fn by_default_only_what_a_kind_is_known_to_take_must_be_seen() {
    // The target, the type that cannot be listed, and whether the target goes.
    let cases = [
        ("statefulsets.apps/n/a", "persistentvolumeclaims", false),
        ("statefulsets.apps/n/a", "configmaps", true),
        ("statefulsets.apps/m/a", "persistentvolumeclaims", true),
        ("services/n/a", "endpoints", false),
        ("serviceaccounts/n/a", "secrets", false),
        ("nodes/a", "pods", false),
        ("configmaps/n/a", "pods", true),
        ("things.example.com/n/a", "secrets", false),
        ("gateways.gateway.networking.k8s.io/n/a", "deployments.apps", false),
        ("things.example.com/n/a", "others.example.com", true),
    ];
    for (path, hidden, goes) in cases {
        let gap = Gap {
            is_unserved: false,
            cluster: Cluster::default(),
            of: Unseen::Namespaced(ApiType::named(hidden)),
            namespace: Some("n".into()),
            except: Default::default(),
            why: "it is forbidden".into(),
            is_passing: false,
        };
        let around = Surroundings { gaps: vec![gap], ..among(path) };
        let verdict = judge(&guard(Filters::default()), deleting(path), &around);
        assert_eq!(verdict.passed.len(), usize::from(goes), "{path} {hidden}");
        assert_eq!(verdict.problems.iter().any(|it| it.contains(hidden)), !goes);
    }
}

#[test]
fn a_link_that_names_a_uid_does_not_mean_a_namesake() {
    const SNAPSHOT: &str = "volumesnapshots.snapshot.storage.k8s.io/n/a";
    for (uid, expected) in [(SNAPSHOT, "a:content"), ("earlier", "a:")] {
        let named = json!({"kind": "VolumeSnapshot", "name": "a", "namespace": "n", "uid": uid});
        let content = object("volumesnapshotcontents.snapshot.storage.k8s.io/content");
        let content = described(content, json!({"spec": {"volumeSnapshotRef": named}}));
        let around = Surroundings { objects: vec![content], ..Surroundings::default() };
        let verdict = judge(&guard(Filters::default()), deleting(SNAPSHOT), &around);
        assert_eq!(outcome(&verdict), expected);
    }
}
