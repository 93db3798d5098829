//! What is in use with no name to find.

use kubectl_cleanup_sdk::Manager;

use super::*;
use crate::conventions::{
    AFTER_A_RESOURCE, FIXED_NAMES, FOUND_BY_MARK, SECRET_TYPES, SHARED_BY_STRANGERS,
};

fn with_metadata(metadata: Value) -> Value {
    object("v1 Secret shop/x", json!({"metadata": metadata}))
}

/// One Secret with the mark as a label, and one with it as an annotation.
fn marked(mark: &str) -> [Value; 2] {
    let (key, value) = mark.split_once('=').unwrap_or((mark, ""));
    let key = key.replace('*', "anything");
    ["labels", "annotations"].map(|place| with_metadata(json!({place: {&key: value}})))
}

#[test]
fn every_known_sign_keeps_and_is_given_as_the_reason() {
    let mut cases = Vec::new();
    for (program, name) in FIXED_NAMES.signs() {
        cases.push((plain("ConfigMap", name), program, name));
    }
    for (program, of) in SECRET_TYPES.signs() {
        cases.push((object("v1 Secret shop/x", json!({"type": of})), program, of));
    }
    for (program, mark) in FOUND_BY_MARK.signs().chain(Manager::ALL.map(|it| (it.tool, it.mark))) {
        cases.extend(marked(mark).map(|secret| (secret, program, mark)));
    }
    for (candidate, program, sign) in cases {
        let why = verdict(candidate, []).expect(sign);
        assert!(why.starts_with(program) && why.contains(sign), "{why}");
    }
}

#[test]
fn what_only_resembles_a_sign_keeps_nothing() {
    for mark in ["owner=me", "app.kubernetes.io/part-of=shop", "tfstate-old", "reflector.v1"] {
        for secret in marked(mark) {
            assert_eq!(verdict(secret, []), None, "{mark}");
        }
    }
    assert_eq!(verdict(object("v1 Secret shop/x", json!({"type": "kubernetes.io/tls"})), []), None);
}

#[test]
fn an_owner_or_a_controllers_finalizer_keeps() {
    let cases = [
        (json!({"ownerReferences": [{"kind": "Widget", "name": "w"}]}), Some("owned by Widget w")),
        (
            json!({"finalizers": ["a.io/b"]}),
            Some("a controller holds it with the finalizer a.io/b"),
        ),
        (json!({"finalizers": ["kubernetes.io/pvc-protection"]}), None),
    ];
    for (metadata, expected) in cases {
        assert_eq!(verdict(with_metadata(metadata), []).as_deref(), expected);
    }
}

#[test]
fn include_managed_lifts_the_managers_marks_and_inventories_alone() {
    let deleted = |objects: Vec<Value>| {
        all_kinds(objects).argument("include-managed", true).evaluate::<Unused>().steps.len() == 1
    };
    for Manager { mark, .. } in Manager::ALL {
        assert!(marked(mark).into_iter().all(|secret| deleted(vec![secret])), "{mark}");
    }
    assert!(!deleted(marked("owner=helm")[..1].to_vec()));

    let application = |fields| object("argoproj.io/v1alpha1 Application argocd/app", fields);
    let listed = application(json!({"status": {"resources": [{"name": "x"}]}}));
    assert!(verdict(plain("Secret", "x"), [listed.clone()]).is_some());
    assert!(deleted(vec![plain("Secret", "x"), listed]));
    assert!(!deleted(vec![plain("Secret", "x"), application(json!({"spec": {"uses": "x"}}))]));
}

#[test]
fn the_manual_lists_every_sign() {
    let manual = include_str!("../../../../docs/policies/unused.md");
    for table in [FIXED_NAMES, SECRET_TYPES, FOUND_BY_MARK] {
        assert_eq!(table.find(|sign| !manual.contains(&format!("`{sign}`"))), None);
    }
    let others = Manager::ALL.map(|manager| manager.mark).into_iter().chain(AFTER_A_RESOURCE);
    for sign in others.chain(SHARED_BY_STRANGERS) {
        assert!(manual.contains(&format!("`{sign}`")), "{sign}");
    }
}
