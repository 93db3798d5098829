mod conventions;
mod evidence;
mod installs;
mod kinds;
mod programs;
mod references;

use kubectl_cleanup_sdk::prelude::*;
use kubectl_cleanup_sdk::testing::{Plan, Scenario};

use crate::Unused;

const CLAIM: &str = "PersistentVolumeClaim";

/// With a UID that tells namesakes apart.
fn object(header: &str, fields: Value) -> Value {
    let mut fields = kubectl_cleanup_sdk::testing::object(header, fields);
    fields["metadata"]["uid"] = header.into();
    fields
}

fn plain(kind: &str, name: &str) -> Value {
    object(&format!("v1 {kind} shop/{name}"), json!({}))
}

fn all_kinds(objects: impl IntoIterator<Item = Value>) -> Scenario {
    Scenario::new().argument("kinds", ["configmaps", "secrets", "pvcs"]).objects(objects)
}

/// Why the candidate stays among these objects, if it does. Litter beside it must go either way.
#[track_caller]
fn verdict(candidate: Value, others: impl IntoIterator<Item = Value>) -> Option<String> {
    let text = |pointer| candidate.pointer(pointer).and_then(Value::as_str).unwrap();
    let kind = text("/kind");
    let label = format!("{kind}/{}/{}", text("/metadata/namespace"), text("/metadata/name"));
    let scenario = all_kinds([plain(kind, "litter"), candidate.clone()]).objects(others);
    let plan = scenario.evaluate::<Unused>();
    assert!(deletes(&plan, &format!("{kind}/shop/litter")), "{plan:?}");
    let why = plan.why_kept(&label).map(str::to_owned);
    assert_eq!(deletes(&plan, &label), why.is_none(), "{plan:?}");
    why
}

#[track_caller]
fn assert_verdict(why: Option<String>, expected: Option<&str>, case: &str) {
    let agrees = match (&why, expected) {
        (Some(why), Some(part)) => why.contains(part),
        (why, part) => why.is_none() && part.is_none(),
    };
    assert!(agrees, "{case}: {why:?}, and not {expected:?}");
}

fn deletes(plan: &Plan, label: &str) -> bool {
    plan.summary().contains(&format!("delete {label}").as_str())
}

#[test]
fn only_config_maps_go_unless_more_is_asked_for() {
    let litter = [plain("ConfigMap", "a"), plain("Secret", "b"), plain(CLAIM, "c")];
    let plan = Scenario::new().objects(litter.clone()).evaluate::<Unused>();
    assert_eq!(plan.summary(), ["delete ConfigMap/shop/a"]);
    assert_eq!(plan.steps[0].json["settleSeconds"], 30.0);
    assert!(plan.warnings.is_empty());

    let plan = all_kinds(litter).evaluate::<Unused>();
    assert_eq!(plan.steps.len(), 3);
}

#[test]
fn a_claim_tells_its_storage() {
    let spec = json!({"resources": {"requests": {"storage": "1Gi"}}});
    let status = json!({"capacity": {"storage": "2Gi"}});
    let plan = all_kinds([
        object("v1 PersistentVolumeClaim shop/a", json!({"spec": spec, "status": status})),
        object("v1 PersistentVolumeClaim shop/b", json!({"spec": spec})),
        plain(CLAIM, "c"),
    ])
    .evaluate::<Unused>();
    let sizes: Value = plan.steps.iter().map(|step| step.json["storage"].clone()).collect();
    assert_eq!(sizes, json!(["2Gi", "1Gi", null]));
}
