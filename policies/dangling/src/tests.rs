mod named;
mod selected;

use kubectl_cleanup_sdk::prelude::*;
use kubectl_cleanup_sdk::testing::{Scenario, object};

use crate::Dangling;
use crate::kinds::KINDS;

fn bare(header: &str) -> Value {
    object(header, json!({}))
}

fn service(selector: Value) -> Value {
    object("v1 Service shop/x", json!({"spec": {"selector": selector}}))
}

/// `goes: REASON` or `stays: REASON` for the object named `x`.
#[track_caller]
fn verdict_in(scenario: Scenario) -> String {
    let plan = scenario.argument("kinds", KINDS.map(|kind| kind.argument).to_vec());
    let plan = plan.evaluate::<Dangling>();
    let step = plan.steps.iter().find(|step| step.summary.ends_with("/x"));
    match (step, plan.kept.iter().find(|(object, _)| object.ends_with("/x"))) {
        (Some(step), None) => format!("goes: {}", step.reason),
        (None, Some((_, why))) => format!("stays: {why}"),
        _ => panic!("{plan:?}"),
    }
}

#[track_caller]
fn verdict(objects: impl IntoIterator<Item = Value>) -> String {
    verdict_in(Scenario::new().objects(objects))
}

#[test]
fn what_others_look_after_stays() {
    let with = |field: &str, value: Value| {
        let mut service = service(json!({"app": "gone"}));
        service["metadata"][field] = value;
        service
    };
    let managed = with("annotations", json!({"meta.helm.sh/release-name": "shop"}));
    let cases = [
        (with("ownerReferences", json!([{"kind": "Db", "name": "d"}])), "stays: owned by Db d"),
        (with("labels", json!({"kubernetes.io/cluster-service": "true"})), "stays: it came with"),
        (managed.clone(), "stays: Helm manages it"),
    ];
    for (service, expected) in cases {
        assert!(verdict([service]).starts_with(expected), "{expected}");
    }
    let lifted = Scenario::new().object(managed).argument("include-managed", true);
    assert!(verdict_in(lifted).starts_with("goes"));
}

#[test]
fn guards_must_be_named_and_cluster_scoped_kinds_need_all_namespaces() {
    let selector = json!({"spec": {"podSelector": {"matchLabels": {"app": "gone"}}}});
    let subjects = json!({"subjects": [{"kind": "ServiceAccount", "namespace": "a", "name": "b"}]});
    let cluster = Scenario::new().objects([
        object("networking.k8s.io/v1 NetworkPolicy shop/x", selector),
        object("rbac.authorization.k8s.io/v1 ClusterRoleBinding y", subjects),
    ]);
    assert_eq!(cluster.evaluate::<Dangling>().summary(), ["delete ClusterRoleBinding/y"]);

    let in_shop = cluster.namespace("shop");
    let plan = in_shop.evaluate::<Dangling>();
    assert!(plan.steps.is_empty() && plan.errors.is_empty(), "{plan:?}");

    let plan = in_shop.argument("kinds", ["networkpolicies", "apiservices"]).evaluate::<Dangling>();
    assert_eq!(plan.summary(), ["delete NetworkPolicy/shop/x"]);
    assert_eq!(plan.errors, ["apiservices are cluster-scoped: pass -A"]);
}

#[test]
fn what_came_with_a_live_install_stays() {
    let acme = json!({"labels": {"app.kubernetes.io/name": "acme"}});
    let manager = object("apps/v1 Deployment shop/manager", json!({"metadata": acme}));
    let subjects = json!([{"kind": "ServiceAccount", "namespace": "a", "name": "b"}]);
    let policy = |key: &str| {
        let spec = json!({"podSelector": {"matchLabels": {key: "helper"}}});
        object("networking.k8s.io/v1 NetworkPolicy shop/x", json!({"spec": spec}))
    };
    for shipped in [
        object(
            "v1 Service shop/x",
            json!({"metadata": acme, "spec": {"selector": {"serving": "yes"}}}),
        ),
        object(
            "rbac.authorization.k8s.io/v1 ClusterRoleBinding x",
            json!({"metadata": acme, "subjects": subjects}),
        ),
        policy("acme.example.com/part"),
    ] {
        assert!(verdict([shipped.clone()]).starts_with("goes"), "{shipped}");
        assert!(verdict([shipped, manager.clone()]).starts_with("stays: it came with Deployment"));
    }
    for key in ["other.example.com/part", "app.kubernetes.io/component", "part"] {
        assert!(verdict([policy(key), manager.clone()]).starts_with("goes"), "{key}");
    }
}

#[test]
fn an_ingress_that_hides_a_path_of_another_stays() {
    let ingress = |name: &str, host: &str, path: &str, service: &str| {
        let paths = [json!({"path": path, "backend": {"service": {"name": service}}})];
        let rules = [json!({"host": host, "http": {"paths": paths}})];
        object(&format!("networking.k8s.io/v1 Ingress {name}"), json!({"spec": {"rules": rules}}))
    };
    for (other, stays) in [
        (ingress("shop/y", "a.example.com", "/", "web"), true),
        (ingress("front/y", "*.example.com", "/(.*)", "web"), true),
        (ingress("shop/y", "", "/", "web"), true),
        (
            object(
                "networking.k8s.io/v1 Ingress shop/y",
                json!({"spec": {"defaultBackend": {"service": {"name": "web"}}}}),
            ),
            true,
        ),
        (ingress("shop/y", "a.example.com", "/public", "web"), false),
        (ingress("shop/y", "b.example.com", "/", "web"), false),
        (ingress("shop/y", "a.example.com", "/", "gone"), false),
    ] {
        let hiding = ingress("shop/x", "a.example.com", "/internal", "nowhere");
        let verdict =
            verdict([hiding, other, bare("v1 Service shop/web"), bare("v1 Service front/web")]);
        assert_eq!(verdict.starts_with("stays: without it"), stays, "{verdict}");
    }
}

#[test]
fn a_namespaced_owner_keeps_a_cluster_scoped_object_only_while_it_exists() {
    let owners = json!([{"apiVersion": "v1", "kind": "ConfigMap", "name": "o", "uid": "1"}]);
    let binding = object(
        "rbac.authorization.k8s.io/v1 ClusterRoleBinding x",
        json!({
            "metadata": {"ownerReferences": owners},
            "subjects": [{"kind": "ServiceAccount", "namespace": "a", "name": "b"}],
        }),
    );
    let owner = |uid: &str| object("v1 ConfigMap a/o", json!({"metadata": {"uid": uid}}));
    assert_eq!(verdict([binding.clone(), owner("1")]), "stays: owned by ConfigMap o");
    assert!(verdict([binding, owner("2")]).starts_with("goes"));
}
