//! What is in use although nothing names it, and what is named by chance.

use super::*;

const ROLE: &str = "rbac.authorization.k8s.io/v1 ClusterRole viewer";

fn marked(header: &str, place: &str, key: &str) -> Value {
    object(header, json!({"metadata": {place: {key: "acme"}}}))
}

fn deleted(kind: &str, objects: impl IntoIterator<Item = Value>) -> usize {
    Scenario::new().argument("kinds", [kind]).objects(objects).evaluate::<Unused>().steps.len()
}

#[test]
fn what_came_with_a_live_install_stays() {
    let manager = marked("apps/v1 Deployment shop/manager", "labels", "app.kubernetes.io/name");
    for key in
        ["app", "app.kubernetes.io/name", "app.kubernetes.io/part-of", "app.kubernetes.io/instance"]
    {
        for place in ["labels", "annotations"] {
            let why = verdict(marked("v1 ConfigMap shop/x", place, key), [manager.clone()]);
            assert_verdict(why, Some("came with Deployment shop/manager"), key);
            assert_eq!(deleted("clusterroles", [marked(ROLE, place, key), manager.clone()]), 0);
        }
    }
    let mut finished = marked("v1 Pod shop/once", "labels", "app");
    finished["status"] = json!({"phase": "Succeeded"});
    let others = [
        finished,
        marked("apps/v1 Deployment other/manager", "labels", "app"),
        marked("apps/v1 Deployment shop/manager", "labels", "team"),
    ];
    for other in others {
        assert_eq!(verdict(marked("v1 ConfigMap shop/x", "labels", "app"), [other]), None);
    }
}

#[test]
fn the_only_storage_class_stays() {
    let class = |name| object(&format!("storage.k8s.io/v1 StorageClass {name}"), json!({}));
    assert_eq!(deleted("storageclasses", [class("a")]), 0);
    let claim =
        object("v1 PersistentVolumeClaim shop/c", json!({"spec": {"storageClassName": "b"}}));
    assert_eq!(deleted("storageclasses", [class("a"), class("b"), claim]), 1);
}

#[test]
fn a_secret_that_a_class_names_by_a_template_stays() {
    let claim = |class: &str| {
        let metadata = json!({"annotations": {"example.com/key": "ops"}});
        let spec = json!({"storageClassName": class, "volumeName": "disk"});
        object("v1 PersistentVolumeClaim shop/reports", json!({"metadata": metadata, "spec": spec}))
    };
    for (template, secret) in [
        ("${pvc.name}-login", "reports-login"),
        ("key-${pv.name}", "key-disk"),
        ("${pvc.namespace}-${pvc.annotations['example.com/key']}", "shop-ops"),
    ] {
        let parameters = json!({
            "csi.storage.k8s.io/node-stage-secret-name": template,
            "csi.storage.k8s.io/node-stage-secret-namespace": "${pvc.namespace}",
        });
        let class =
            object("storage.k8s.io/v1 StorageClass fast", json!({"parameters": parameters}));
        let among = |of| verdict(plain("Secret", secret), [class.clone(), claim(of)]);
        assert_verdict(among("fast"), Some("StorageClass fast names it"), template);
        assert_eq!(among("slow"), None);
    }
}

#[test]
fn an_account_with_a_cloud_identity_stays() {
    for (key, steps) in [
        ("eks.amazonaws.com/role-arn", 0),
        ("iam.gke.io/gcp-service-account", 0),
        ("azure.workload.identity/client-id", 0),
        ("example.com/note", 1),
    ] {
        assert_eq!(
            deleted("serviceaccounts", [marked("v1 ServiceAccount shop/x", "annotations", key)]),
            steps
        );
    }
}

#[test]
fn a_name_that_comes_with_another_namespace_keeps_no_namesake() {
    let there = json!({"namespace": "other", "name": "billing"});
    for witness in [
        object("networking.k8s.io/v1 IPAddress 10.0.0.7", json!({"spec": {"parentRef": there}})),
        object("rbac.authorization.k8s.io/v1 ClusterRoleBinding b", json!({"subjects": [there]})),
    ] {
        assert_eq!(verdict(plain("ConfigMap", "billing"), [witness]), None);
    }
}
