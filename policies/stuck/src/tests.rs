use kubectl_cleanup_sdk::prelude::*;
use kubectl_cleanup_sdk::testing::{Plan, Scenario};

use crate::Stuck;

const LONG_AGO: &str = "2029-12-01T00:00:00Z";
const HOLD: &str = "a.io/hold";

fn widget(name: &str, deleted: Option<&str>, finalizers: &[&str]) -> Value {
    let metadata = json!({
        "namespace": "shop", "name": name, "deletionTimestamp": deleted, "finalizers": finalizers,
    });
    json!({"apiVersion": "a.io/v1", "kind": "Widget", "metadata": metadata})
}

fn namespace(finalizers: &[&str], conditions: Value) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Namespace",
        "metadata": {"name": "shop", "deletionTimestamp": LONG_AGO, "finalizers": finalizers},
        "spec": {"finalizers": ["kubernetes"]}, "status": {"conditions": conditions},
    })
}

fn removing(scenario: Scenario, finalizer: &str) -> Plan {
    scenario.argument("finalizer", finalizer).evaluate::<Stuck>()
}

fn widgets() -> Scenario {
    Scenario::new().objects([
        widget("stuck", Some(LONG_AGO), &[HOLD, "b.io/other"]),
        widget("other", Some(LONG_AGO), &["b.io/other"]),
        widget("recent", Some("2029-12-31T23:30:00Z"), &[HOLD]),
        widget("alive", None, &[HOLD]),
    ])
}

#[test]
fn by_itself_it_only_says_what_has_long_been_held() {
    assert_eq!(widgets().evaluate::<Stuck>().kept.len(), 3);
    let plan = widgets().argument("overdue", true).evaluate::<Stuck>();
    assert!(plan.steps.is_empty() && plan.kept.len() == 2, "{plan:?}");
    let expected =
        format!("terminating since {LONG_AGO}: held by the finalizers {HOLD}, b.io/other");
    assert_eq!(plan.why_kept("Widget/shop/stuck"), Some(&*expected));
    assert_eq!(plan.wake_at, "2030-01-01T00:30:00Z".parse().ok());
    assert_eq!(widgets().older_than(Duration::ZERO).evaluate::<Stuck>().kept.len(), 3);
}

#[test]
fn the_one_finalizer_is_removed_from_what_is_stuck_and_nothing_else() {
    let plan = removing(widgets(), HOLD);
    assert_eq!(plan.summary(), ["patch Widget/shop/stuck"]);
    assert_eq!(plan.steps[0].json["body"], json!({"metadata": {"finalizers": ["b.io/other"]}}));
    assert_eq!(plan.steps[0].json["since"], LONG_AGO);
}

#[test]
fn what_a_tool_manages_needs_a_flag() {
    let mut managed = widget("w", Some(LONG_AGO), &[HOLD]);
    managed["metadata"]["labels"] = json!({"helm.toolkit.fluxcd.io/name": "shop"});
    let scenario = Scenario::new().object(managed);
    assert!(removing(scenario.clone(), HOLD).kept[0].1.ends_with("--include-managed lifts this"));
    assert_eq!(removing(scenario.argument("include-managed", true), HOLD).steps.len(), 1);
}

#[test]
fn finalizers_that_guard_against_a_loss_are_never_removed() {
    for finalizer in [
        "kubernetes",
        "orphan",
        "customresourcecleanup.apiextensions.k8s.io",
        "kubernetes.io/pvc-protection",
        "kubernetes.io/pv-protection",
        "snapshot.storage.kubernetes.io/pvc-as-source-protection",
    ] {
        let plan =
            removing(Scenario::new().object(widget("w", Some(LONG_AGO), &[finalizer])), finalizer);
        assert!(plan.steps.is_empty() && plan.errors[0].contains("never removed"), "{plan:?}");
    }
}

#[test]
fn a_namespace_is_explained_and_keeps_its_finalizer_until_it_is_known_to_be_empty() {
    let (main, gadgets) = (Cluster::main(), Type::new("a.io/v1", "gadgets"));
    let quiet = Scenario::new().object(namespace(&["own.io/x"], Value::Null));
    let with_gadgets = |it: Scenario| it.serves(&main, gadgets.clone(), "Gadget", true);
    let message = "conversion webhook for a.io/v1, Kind=Gadget failed";
    let failure =
        json!({"type": "NamespaceDeletionContentFailure", "status": "True", "message": message});
    let many = ["a", "b", "c", "d", "e"].map(|name| widget(name, None, &[]));
    let cases = [
        (
            quiet.clone().object(widget("w", Some(LONG_AGO), &[HOLD])),
            "it holds Widget w, held by the finalizer a.io/hold",
        ),
        (quiet.clone().objects(many), "Widget c, which is not being deleted; and 2 more"),
        (quiet.clone().unavailable(&main, "metrics.k8s.io"), "metrics.k8s.io does not answer"),
        (with_gadgets(quiet.clone()).unreadable(&main, gadgets.clone()), "gadgets.a.io cannot be"),
        (with_gadgets(Scenario::new()).object(namespace(&["own.io/x"], json!([failure]))), message),
    ];
    for (scenario, cause) in cases {
        let plan = removing(scenario, "own.io/x");
        assert!(plan.steps.is_empty(), "{plan:?}");
        assert!(plan.why_kept("Namespace/shop").unwrap().contains(cause), "{plan:?}");
    }
    assert_eq!(removing(quiet, "own.io/x").summary(), ["patch Namespace/shop"]);
}

#[test]
fn one_namespace_is_looked_at_with_its_objects() {
    let cluster = widgets().object(namespace(&[], Value::Null));
    assert_eq!(cluster.clone().namespace("shop").evaluate::<Stuck>().kept.len(), 4);
    assert!(cluster.namespace("other").evaluate::<Stuck>().kept.is_empty());
}
