use kubectl_cleanup_sdk::prelude::*;
use kubectl_cleanup_sdk::testing::{Scenario, object};

use crate::Orphans;

const RBAC: &str = "rbac.authorization.k8s.io/v1";

fn of_release(mut object: Value) -> Value {
    let marks =
        json!({"meta.helm.sh/release-name": "web", "meta.helm.sh/release-namespace": "shop"});
    object["metadata"]["annotations"] = marks;
    object
}

fn labelled(header: &str, labels: Value) -> Value {
    object(header, json!({"metadata": {"labels": labels}}))
}

fn settings() -> Value {
    object("v1 ConfigMap shop/settings", json!({}))
}

#[track_caller]
fn assert_finds(scenario: Scenario, expected: &[&str]) {
    let plan = scenario.evaluate::<Orphans>();
    let names = Vec::from_iter(plan.summary().into_iter().map(|it| it.rsplit('/').next().unwrap()));
    assert_eq!((names, &plan.errors), (expected.to_vec(), &Vec::new()), "{:?}", plan.kept);
}

fn with(objects: impl IntoIterator<Item = Value>) -> Scenario {
    Scenario::new().objects(objects)
}

/// In a cluster where Helm is seen to keep its records.
fn beside_a_release(objects: impl IntoIterator<Item = Value>) -> Scenario {
    with(objects).object(labelled("v1 Secret x/x", json!({"owner": "helm", "name": "x"})))
}

#[test]
fn where_no_release_has_a_record_something_else_must_show_that_one_is_gone() {
    let home = || object("v1 Namespace shop", json!({}));
    let role = || of_release(object(&format!("{RBAC} ClusterRole role"), json!({})));
    let mut hook = of_release(object("v1 ConfigMap shop/hook", json!({})));
    hook["metadata"]["annotations"]["helm.sh/hook"] = "pre-install".into();
    assert_finds(with([home(), role(), hook.clone(), of_release(settings())]), &[]);
    assert_finds(with([home(), hook]), &["hook"]);
    assert_finds(with([object("v1 Namespace other", json!({})), role()]), &["role"]);
    assert_finds(beside_a_release([home(), role()]), &["role"]);
}

#[test]
fn a_release_is_gone_only_if_no_record_of_it_is_anywhere() {
    let record = |kind, namespace| {
        labelled(
            &format!("{kind} {namespace}/record"),
            json!({"owner": "helm", "name": "web", "status": "failed"}),
        )
    };
    let left = || beside_a_release([of_release(settings())]);
    assert_finds(left(), &["settings"]);
    assert_finds(left().object(record("v1 Secret", "shop")), &[]);
    assert_finds(left().object(record("v1 ConfigMap", "elsewhere")), &[]);
    assert_finds(left().unreadable(&Cluster::main(), Type::new("v1", "secrets")), &[]);
    let templated =
        labelled("v1 ConfigMap shop/settings", json!({"app.kubernetes.io/managed-by": "Helm"}));
    assert_finds(with([templated]), &[]);
}

#[test]
fn a_running_workload_stays_with_its_install_unless_its_type_is_named() {
    let install = |replicas: u8| {
        let workload =
            object("apps/v1 Deployment shop/server", json!({"spec": {"replicas": replicas}}));
        beside_a_release(
            [workload, object("v1 Service shop/door", json!({})), settings()].map(of_release),
        )
    };
    assert_finds(install(1), &["settings"]);
    assert_finds(install(0), &["settings", "door", "server"]);
    assert_finds(install(1).argument("types", ["deployments"]), &["server"]);
    let user = object("a.io/v1 Widget shop/w", json!({"spec": {"from": "settings"}}));
    assert_finds(install(1).object(of_release(user)), &[]);
    assert_finds(install(1).argument("types", ["services"]), &[]);
    let subjects = json!({"subjects": [{"kind": "ServiceAccount", "name": "default"}]});
    let rights = object(&format!("{RBAC} RoleBinding shop/reads-settings"), subjects);
    assert_finds(install(1).object(of_release(rights)), &[]);
    let reader = object("v1 Pod shop/reader", json!({"spec": {"serviceAccountName": "reader"}}));
    assert_finds(install(1).object(of_release(reader)), &[]);
}

#[test]
fn a_custom_resource_runs_if_a_pod_below_it_does() {
    let owned_by = |name: &str| json!({"metadata": {"ownerReferences": [{"apiVersion": "a.io/v1", "uid": format!("uid-{name}")}]}});
    let idle = || {
        beside_a_release([
            of_release(object("a.io/v1 Database shop/db", json!({}))),
            object("a.io/v1 Group shop/group", owned_by("db")),
        ])
    };
    assert_finds(idle(), &["db"]);
    assert_finds(idle().object(object("v1 Pod shop/pod", owned_by("group"))), &[]);
}

#[test]
fn absence_is_proof_only_where_this_clusters_own_tool_manages() {
    let marked = |name, manager| {
        let labels = json!({"kustomize.toolkit.fluxcd.io/name": manager, "kustomize.toolkit.fluxcd.io/namespace": "flux"});
        labelled(&format!("v1 ConfigMap shop/{name}"), labels)
    };
    let kustomization = |spec| {
        object("kustomize.toolkit.fluxcd.io/v1 Kustomization flux/live", json!({"spec": spec}))
    };
    let both = || with([marked("left", "gone"), marked("kept", "live")]);
    assert_finds(both(), &[]);
    assert_finds(both().object(kustomization(json!({"kubeConfig": {}}))), &[]);
    assert_finds(both().object(kustomization(json!({}))), &["left"]);
    let mut from_a_hub = kustomization(json!({}));
    from_a_hub["metadata"]["labels"] = marked("", "spokes")["metadata"]["labels"].take();
    assert_finds(both().object(from_a_hub.clone()), &[]);
    let release = object("helm.toolkit.fluxcd.io/v2 HelmRelease flux/web", from_a_hub);
    assert_finds(both().objects([kustomization(json!({})), release]), &[]);

    let tracked = |name: &str, id: &str| {
        object(
            &format!("v1 ConfigMap shop/{name}"),
            json!({"metadata": {"annotations": {"argocd.argoproj.io/tracking-id": id}}}),
        )
    };
    let argo = || {
        with([
            object("argoproj.io/v1alpha1 Application argocd/live", json!({})),
            tracked("kept", "live:/ConfigMap:shop/kept"),
            tracked("left", "gone:/ConfigMap:shop/left"),
            tracked("copy", "gone:/ConfigMap:shop/left"),
        ])
    };
    assert_finds(argo(), &["left"]);
    assert_finds(
        argo().object(object("v1 ServiceAccount kube-system/argocd-manager", json!({}))),
        &[],
    );
}

#[test]
fn claims_go_with_a_set_that_is_gone_and_on_request_beyond_its_replicas() {
    let claim =
        |name| labelled(&format!("v1 PersistentVolumeClaim shop/{name}"), json!({"app": "db"}));
    let claims = || with(["data-db-0", "data-db-1", "backup-2024-1", "data-db-01"].map(claim));
    let set = |replicas: u8| {
        let spec =
            json!({"replicas": replicas, "volumeClaimTemplates": [{"metadata": {"name": "data"}}]});
        claims().object(object("apps/v1 StatefulSet shop/db", json!({"spec": spec})))
    };
    assert_finds(claims(), &["data-db-0", "data-db-1"]);
    assert_finds(claims().object(object("a.io/v1 Database shop/db", json!({}))), &[]);
    assert_finds(set(1), &[]);
    let beyond = |replicas| set(replicas).argument("beyond-replicas", true);
    assert_finds(beyond(1), &["data-db-1"]);
    assert_finds(beyond(0), &[]);
    let target = json!({"spec": {"scaleTargetRef": {"name": "db"}}});
    assert_finds(
        beyond(1).object(object("autoscaling/v2 HorizontalPodAutoscaler shop/h", target)),
        &[],
    );
}

#[test]
fn an_operator_is_gone_with_its_account() {
    let subjects = json!([{"kind": "ServiceAccount", "namespace": "ops", "name": "operator"}]);
    let operator = || {
        with([
            object(
                &format!("{RBAC} ClusterRole role"),
                json!({"rules": [{"apiGroups": ["a.io"], "verbs": ["*"]}]}),
            ),
            object(
                &format!("{RBAC} ClusterRoleBinding binding"),
                json!({"roleRef": {"name": "role"}, "subjects": subjects}),
            ),
            object("apiextensions.k8s.io/v1 CustomResourceDefinition widgets.a.io", json!({})),
        ])
        .serves(&Cluster::main(), Type::new("a.io/v1", "widgets"), "Widget", true)
    };
    assert_finds(operator(), &["widgets.a.io", "role", "binding"]);
    assert_finds(operator().object(object("v1 ServiceAccount ops/operator", json!({}))), &[]);
    let in_use = || operator().object(object("a.io/v1 Widget shop/w", json!({})));
    assert_finds(in_use(), &["role", "binding"]);
    assert_finds(in_use().argument("crd", ["widgets.a.io"]), &["widgets.a.io", "role", "binding"]);
}

#[test]
fn what_serves_a_named_workload_goes_only_after_it() {
    let install = [
        object("v1 Service shop/door", json!({})),
        object("apps/v1 Deployment shop/server", json!({})),
        object("a.io/v1 Widget shop/w", json!({})),
    ];
    let scenario = beside_a_release(install.map(of_release));
    let plan =
        scenario.argument("types", ["deployments", "services", "widgets"]).evaluate::<Orphans>();
    let followers = plan.steps.iter().filter(|it| it.after == ["delete Deployment/shop/server"]);
    assert_eq!(Vec::from_iter(followers.map(|it| &it.summary)), ["delete Service/shop/door"]);
    assert_eq!(plan.steps.len(), 3);
}

#[test]
fn what_any_custom_resource_or_set_may_need_stays() {
    let left = |object| beside_a_release([of_release(object)]);
    let issuer = object("a.io/v1 ClusterIssuer i", json!({"spec": {"from": "settings"}}));
    assert_finds(left(settings()).namespace("shop").object(issuer), &[]);

    let held = json!({"metadata": {"finalizers": ["objectstorage.k8s.io/protection"]}});
    assert_finds(left(object("objectstorage.k8s.io/v1 BucketClaim shop/b", held)), &[]);

    let claim = || left(object("v1 PersistentVolumeClaim shop/data-db-0", json!({})));
    let spec = json!({"replicas": 0, "volumeClaimTemplates": [{"metadata": {"name": "data"}}]});
    assert_finds(claim(), &["data-db-0"]);
    assert_finds(claim().object(object("apps/v1 StatefulSet shop/db", json!({"spec": spec}))), &[]);
}

#[test]
fn a_hook_belongs_to_the_release_whose_objects_have_its_label() {
    let with_label =
        |name| labelled(&format!("v1 ConfigMap shop/{name}"), json!({"release": "web-shop"}));
    let mut hook = with_label("hook");
    hook["metadata"]["annotations"] = json!({"helm.sh/hook": "pre-install"});
    hook["metadata"]["managers"] = json!(["helm"]);
    let install = || beside_a_release([hook.clone(), of_release(with_label("settings"))]);
    assert_finds(install(), &["settings", "hook"]);
    let record = labelled("v1 Secret shop/record", json!({"owner": "helm", "name": "web"}));
    assert_finds(install().object(record), &[]);
}
