//! The three servers that these tests share, and the rights that `policy rbac` gives.

use std::sync::LazyLock;

use e2e::objects::crd;
use e2e::*;

pub const VELA: &str = "core.oam.dev/v1beta1";
pub const FLEET_CLUSTER: &str = "cluster.kubernetes-fleet.io/v1beta1";
pub const FLEET_PLACEMENT: &str = "placement.kubernetes-fleet.io/v1beta1";
pub const KCP: &str = "workload.kcp.io/v1alpha1";

/// No controllers. It plays kcp, and the hubs of Fleet and of the Vela of 2021.
pub fn hub() -> &'static Cluster {
    static HUB: LazyLock<Cluster> = LazyLock::new(|| {
        let crds = [vela_crds("vela/2021"), fleet_crds(), kcp_crds()].concat();
        with_crds(Cluster::start(), crds)
    });
    &HUB
}

/// The real controllers, and the Vela of 2021.
pub fn member() -> &'static Cluster {
    static MEMBER: LazyLock<Cluster> =
        LazyLock::new(|| with_crds(Cluster::start_with_controllers(), vela_crds("vela/2021")));
    &MEMBER
}

/// No controllers, and today's Vela, whose CRDs have the same names as the old ones.
pub fn modern_hub() -> &'static Cluster {
    static HUB: LazyLock<Cluster> =
        LazyLock::new(|| with_crds(Cluster::start(), vela_crds("vela/current")));
    &HUB
}

fn with_crds(cluster: Cluster, crds: Vec<Value>) -> Cluster {
    cluster.install_crds(crds);
    cluster
}

fn vela_crds(folder: &str) -> Vec<Value> {
    let Some(mut crds) = upstream_crds(folder) else {
        return vec![
            crd(VELA, "Application", "applications", "Namespaced"),
            crd(VELA, "ResourceTracker", "resourcetrackers", "Cluster"),
        ];
    };
    // Other versions need Vela's conversion webhook.
    for crd in &mut crds {
        crd["spec"]["conversion"].take();
        crd["spec"]["versions"].as_array_mut().unwrap().retain(|it| it["name"] == "v1beta1");
    }
    crds
}

fn fleet_crds() -> Vec<Value> {
    let own = [
        (FLEET_CLUSTER, "MemberCluster"),
        (FLEET_PLACEMENT, "ClusterResourceBinding"),
        (FLEET_PLACEMENT, "ClusterResourcePlacement"),
        (FLEET_PLACEMENT, "ClusterResourcePlacementEviction"),
    ];
    let own =
        own.map(|(api, kind)| crd(api, kind, &format!("{}s", kind.to_lowercase()), "Cluster"));
    let mut crds = upstream_crds("fleet").unwrap_or(own.into());
    crds.push(crd(FLEET_PLACEMENT, "ResourceBinding", "resourcebindings", "Namespaced"));
    crds
}

fn kcp_crds() -> Vec<Value> {
    upstream_crds("kcp").unwrap_or(vec![crd(KCP, "SyncTarget", "synctargets", "Cluster")])
}

/// A new service account that has the roles from `policy rbac ARGUMENTS`, and no others. The roles
/// are named after the policy, so this works once for a policy and a cluster.
pub fn least_privileged(cluster: &Cluster, arguments: &str) -> Access {
    let name = unique("cleaner");
    let account = cluster.service_account("default", &name);
    let command = format!("policy rbac {arguments} --service-account default:{name}");
    let documents = yaml(&Cli::without_kubeconfig().run(command).succeeds().stdout);
    for document in documents.iter().filter(|it| it["kind"] != "ServiceAccount") {
        cluster.create(document);
    }
    for role in documents.iter().filter(|it| it["rules"][0].is_object()) {
        let mut rules = role["rules"].as_array().unwrap().iter();
        let Some(rule) = rules.find(|rule| rule["resourceNames"].is_null()) else { continue };
        let [verb, group, resource] =
            ["verbs", "apiGroups", "resources"].map(|field| rule[field][0].as_str().unwrap());
        let namespace = role["metadata"]["namespace"].as_str();
        eventually("the roles hold", || cluster.allows(&account, verb, group, resource, namespace));
    }
    account
}

pub fn held_by(finalizer: &str) -> Value {
    json!({"metadata": {"finalizers": [finalizer]}})
}

pub fn no_finalizers() -> Value {
    json!({"metadata": {"finalizers": null}})
}
