use kubectl_cleanup_sdk::prelude::*;
use kubectl_cleanup_sdk::testing::{Plan, Scenario, object};

use crate::Teardown;

fn volume(claim: &str, policy: &str) -> Value {
    let spec = json!({
        "claimRef": {"namespace": "shop", "name": claim, "uid": format!("uid-{claim}")},
        "persistentVolumeReclaimPolicy": policy, "capacity": {"storage": "5Gi"},
        "csi": {"volumeHandle": format!("vol-{claim}")},
    });
    object(&format!("v1 PersistentVolume pv-{claim}"), json!({"spec": spec}))
}

fn database(metadata: Value) -> [Value; 3] {
    let spec = json!({"volumeClaimTemplates": [{"metadata": {"name": "data"}}], "template": {"spec": {"serviceAccountName": "db"}}});
    [
        object("apps/v1 StatefulSet shop/db", json!({"metadata": metadata, "spec": spec})),
        object("v1 PersistentVolumeClaim shop/data-db-0", json!({})),
        volume("data-db-0", "Delete"),
    ]
}

fn plan(objects: impl IntoIterator<Item = Value>) -> Plan {
    Scenario::new().objects(objects).evaluate::<Teardown>()
}

#[test]
fn only_what_holds_an_address_goes() {
    let address = json!({"status": {"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}}});
    let plan = plan([
        object("v1 Service shop/outer", json!({"spec": {"type": "LoadBalancer"}})),
        object("v1 Service shop/inner", json!({})),
        object("networking.k8s.io/v1 Ingress shop/served", address),
        object("networking.k8s.io/v1 Ingress shop/ignored", json!({})),
    ]);
    assert_eq!(plan.summary(), ["delete Ingress/shop/served", "delete Service/shop/outer"]);
}

#[test]
fn a_workload_then_its_claim_then_the_wait_for_its_volume() {
    let plan = plan(database(json!({})));
    let steps = [
        "delete StatefulSet/shop/db",
        "delete PersistentVolumeClaim/shop/data-db-0",
        "await PersistentVolume/pv-data-db-0",
    ];
    assert_eq!(plan.summary(), steps);
    assert!(plan.steps[1].after == steps[..1] && plan.steps[2].after == steps[1..2]);
}

#[test]
fn what_an_operator_would_make_again_is_a_failure_unless_its_type_is_named() {
    let owner = json!({"apiVersion": "a.io/v1", "kind": "Database", "name": "db", "uid": "uid-main", "controller": true});
    let all = database(json!({"ownerReferences": [owner]}));
    let scenario =
        Scenario::new().objects(all).object(object("a.io/v1 Database shop/main", json!({})));
    let plan = scenario.evaluate::<Teardown>();
    assert!(plan.steps.is_empty() && plan.errors[0].contains("Database db would make it again"));
    let named = scenario.argument("types", ["databases"]).evaluate::<Teardown>();
    assert!(named.steps.len() == 4 && named.steps[1].after == ["delete Database/shop/main"]);
}

#[test]
fn a_provisioner_stays_with_its_own_disk() {
    const RBAC: &str = "rbac.authorization.k8s.io/v1";
    let rules = json!({"rules": [{"resources": ["persistentvolumes"], "verbs": ["delete"]}]});
    let binding =
        json!({"roleRef": {"name": "r"}, "subjects": [{"namespace": "shop", "name": "db"}]});
    let rights = [
        object(&format!("{RBAC} ClusterRole r"), rules),
        object(&format!("{RBAC} ClusterRoleBinding b"), binding),
    ];
    let plan = plan(database(json!({})).into_iter().chain(rights));
    assert!(
        plan.steps.is_empty()
            && plan.errors.is_empty()
            && plan.warnings[0].contains("vol-data-db-0")
    );
}

#[test]
fn it_ends_with_what_outlives_the_cluster_and_node_pools_go_last() {
    let held = json!({"metadata": {"finalizers": ["a.io/hold"]}});
    let lasting = [
        volume("archive", "Retain"),
        object("a.io/v1 Bucket shop/photos", held),
        object("karpenter.sh/v1 NodePool pool", json!({})),
    ];
    let warnings = plan(lasting.clone()).warnings.concat();
    assert!(warnings.contains("vol-archive") && warnings.contains("shop/photos"), "{warnings}");

    let scenario = Scenario::new().objects(lasting).argument("types", ["nodepools"]);
    let scenario = scenario.object(object("karpenter.sh/v1 NodePool spot", json!({})));
    assert_eq!(
        scenario.evaluate::<Teardown>().summary(),
        ["delete NodePool/pool", "delete NodePool/spot"]
    );
    let door = object("v1 Service shop/door", json!({"spec": {"type": "LoadBalancer"}}));
    let failed = scenario.clone().object(door).outcome("delete Service/shop/door", Outcome::Failed);
    assert_eq!(failed.evaluate::<Teardown>().summary(), ["delete Service/shop/door"]);
    let busy = scenario.object(volume("data", "Delete")).evaluate::<Teardown>();
    assert_eq!(busy.summary(), ["await PersistentVolume/pv-data"]);
}

#[test]
fn in_one_namespace_only_its_appliers_and_theirs_are_paused() {
    let application = |name, namespace, server, parent: &str| {
        let tracked = json!({"argocd.argoproj.io/tracking-id": format!("{parent}:x/Y:z/z")});
        let spec = json!({"destination": {"namespace": namespace, "server": server}, "syncPolicy": {"automated": {}}});
        object(
            &format!("argoproj.io/v1alpha1 Application argocd/{name}"),
            json!({"metadata": {"annotations": tracked}, "spec": spec}),
        )
    };
    let here = "https://kubernetes.default.svc";
    let of_flux = json!({"kustomize.toolkit.fluxcd.io/name": "apps", "kustomize.toolkit.fluxcd.io/namespace": "flux"});
    let kustomization = |name| {
        object(&format!("kustomize.toolkit.fluxcd.io/v1 Kustomization flux/{name}"), json!({}))
    };
    let scenario = Scenario::new().namespace("shop").objects([
        application("shop", "shop", here, "root"),
        application("root", "argocd", here, ""),
        application("other", "other", here, "root"),
        application("remote", "shop", "https://192.0.2.1", ""),
        kustomization("apps"),
        kustomization("infra"),
        object(
            "argoproj.io/v1alpha1 ApplicationSet argocd/root",
            json!({"spec": {"template": {"spec": {"syncPolicy": {"automated": {}}}}}}),
        ),
        object(
            "v1 Service shop/of-a-chart",
            json!({"metadata": {
                "labels": {"app.kubernetes.io/instance": "other"},
                "annotations": {"meta.helm.sh/release-name": "other"},
            }}),
        ),
        object("v1 Service shop/inner", json!({"metadata": {"labels": of_flux}})),
    ]);
    let paused = [
        "patch Application/argocd/shop",
        "patch Kustomization/flux/apps",
        "patch Application/argocd/root",
    ];
    assert_eq!(scenario.evaluate::<Teardown>().summary(), paused);
}

#[test]
fn a_pod_goes_before_its_claim_if_no_workload_owns_it() {
    let owner =
        json!({"apiVersion": "v1", "kind": "Service", "name": "virtual", "controller": true});
    let spec = json!({"volumes": [{"persistentVolumeClaim": {"claimName": "data"}}]});
    let plan = plan([
        object(
            "v1 Pod shop/guest",
            json!({"metadata": {"ownerReferences": [owner]}, "spec": spec}),
        ),
        object("v1 PersistentVolumeClaim shop/data", json!({})),
    ]);
    assert_eq!(plan.steps[1].after, ["delete Pod/shop/guest"]);
}

#[test]
fn what_is_held_back_is_a_failure_only_in_a_system_namespace() {
    for (namespace, errors) in [("kube-system", 1), ("kube-prometheus", 0)] {
        let claim = object(&format!("v1 PersistentVolumeClaim {namespace}/data"), json!({}));
        let step = format!("delete PersistentVolumeClaim/{namespace}/data");
        let scenario = Scenario::new().object(claim).outcome(&step, Outcome::Skipped);
        assert_eq!(scenario.evaluate::<Teardown>().errors.len(), errors);
    }
}
