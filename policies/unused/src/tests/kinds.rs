//! Accounts, roles and classes.

use super::*;

const RBAC: &str = "rbac.authorization.k8s.io/v1";

fn everything(objects: impl IntoIterator<Item = Value>) -> Scenario {
    let mark = json!({"storageclass.kubernetes.io/is-default-class": "true"});
    let class =
        object("storage.k8s.io/v1 StorageClass usual", json!({"metadata": {"labels": mark}}));
    Scenario::new().argument("kinds", ["all"]).object(class).objects(objects)
}

fn goes(candidate: Value, others: impl IntoIterator<Item = Value>) -> bool {
    let name = format!("/{}", candidate["metadata"]["name"].as_str().unwrap());
    let plan = everything(others).object(candidate).evaluate::<Unused>();
    assert!(plan.errors.is_empty() && plan.warnings.is_empty(), "{plan:?}");
    plan.summary().iter().any(|step| step.ends_with(&name))
}

#[test]
fn each_goes_unless_something_names_it() {
    let (binding, cluster_binding) =
        (format!("{RBAC} RoleBinding shop/b"), format!("{RBAC} ClusterRoleBinding b"));
    let (role, cluster_role) = (format!("{RBAC} Role shop/"), format!("{RBAC} ClusterRole "));
    let cases = [
        ("v1 ServiceAccount shop/", "x", "v1 Pod shop/p", json!({"serviceAccountName": "x"})),
        (
            "v1 ServiceAccount shop/",
            "x",
            &cluster_binding,
            json!([{"name": "x", "namespace": "shop"}]),
        ),
        (&role, "x", &binding, json!({"name": "x"})),
        (&role, "app:Leader_Election", &binding, json!({"name": "app:Leader_Election"})),
        (&role, "with a space", &binding, json!({"name": "with a space"})),
        (&role, "-odd..name-", &binding, json!({"name": "-odd..name-"})),
        (&cluster_role, "x", &binding, json!({"name": "x"})),
        (&cluster_role, "app:view", "v1 Pod other/p", json!(["--tenant-role=app:view"])),
        ("storage.k8s.io/v1 StorageClass ", "x", "v1 PersistentVolume v", json!("x")),
        ("storage.k8s.io/v1 StorageClass ", "x", "apps/v1 StatefulSet a/s", json!("x")),
        ("scheduling.k8s.io/v1 PriorityClass ", "x", "batch/v1 CronJob a/c", json!("x")),
    ];
    for (kind, name, user, reference) in cases {
        let mut candidate = object(&format!("{kind}x"), json!({}));
        candidate["metadata"]["name"] = name.into();
        assert!(goes(candidate.clone(), []), "{candidate}");
        assert!(!goes(candidate.clone(), [object(user, json!({"any": reference}))]), "{candidate}");
    }
}

#[test]
fn a_cluster_scoped_object_does_not_keep_itself() {
    let labels = json!({"metadata": {"labels": {"name": "x"}}});
    assert!(goes(object("storage.k8s.io/v1 StorageClass x", labels), []));
}

#[test]
fn defaults_system_ones_and_aggregated_roles_stay() {
    let marked = |key: &str| json!({"metadata": {"labels": {key: "true"}}});
    let selectors = json!({"clusterRoleSelectors": [{"matchLabels": {"into": "true"}}]});
    let whole = object(&format!("{RBAC} ClusterRole whole"), json!({"aggregationRule": selectors}));
    let cluster_role = |name: &str, fields| object(&format!("{RBAC} ClusterRole {name}"), fields);
    let cases = [
        plain("ServiceAccount", "default"),
        object(
            "storage.k8s.io/v1 StorageClass x",
            marked("storageclass.kubernetes.io/is-default-class"),
        ),
        object("storage.k8s.io/v1 StorageClass x", marked("addonmanager.kubernetes.io/mode")),
        object("scheduling.k8s.io/v1 PriorityClass x", json!({"globalDefault": true})),
        object("scheduling.k8s.io/v1 PriorityClass system-node-critical", json!({})),
        cluster_role("system:heapster", json!({})),
        cluster_role("x", marked("kubernetes.io/bootstrapping")),
        cluster_role("x", marked("rbac.authorization.k8s.io/aggregate-to-view")),
        cluster_role("x", marked("into")),
    ];
    assert!(!goes(whole.clone(), []));
    for candidate in cases {
        assert!(!goes(candidate.clone(), [whole.clone()]), "{candidate}");
    }
}

#[test]
fn cluster_scoped_kinds_need_all_namespaces() {
    let class = object("storage.k8s.io/v1 StorageClass x", json!({}));
    let in_shop = everything([class, plain("ServiceAccount", "a")]).namespace("shop");
    let plan = in_shop.evaluate::<Unused>();
    assert_eq!((plan.summary(), plan.errors.len()), (vec!["delete ServiceAccount/shop/a"], 0));
    let named = in_shop.argument("kinds", ["storageclasses"]).evaluate::<Unused>();
    assert_eq!(named.errors, ["storageclasses are cluster-scoped: pass -A"]);
}

#[test]
fn an_account_that_cannot_be_checked_is_an_error_only_if_its_kind_was_named() {
    let blind = everything([plain("ServiceAccount", "a"), plain("Pod", "p")])
        .unreadable(&Cluster::main(), Type::new("v1", "pods"));
    let plan = blind.evaluate::<Unused>();
    assert_eq!((plan.steps.len(), plan.warnings.len(), plan.errors.len()), (0, 1, 0));
    assert_eq!(blind.argument("kinds", ["serviceaccounts"]).evaluate::<Unused>().errors.len(), 1);
}
