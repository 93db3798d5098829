//! What a delete takes with it, and how that comes back, with Kubernetes' own controllers at work.

mod applications;
mod disks;
mod graphs;
mod guarding;
mod impact;
mod kinds;
mod undo;

use std::sync::LazyLock;

use e2e::objects::{config_map, crd, merged, node, object, pod, pvc};
use e2e::{Cli, Cluster, Options, Output, Value, eventually, eventually_some, json, unique};

use crate::safety::scene::owned_by;

const GROUP: &str = "work.example.com/v1";
const SNAPSHOTS: &str = "snapshot.storage.k8s.io/v1";

/// A namespace whose controllers have done their part, and a user.
struct Shop {
    cluster: &'static Cluster,
    cli: Cli,
    name: String,
}

/// A Run has a status subresource, a Replay has none, and a Tenant has no namespace.
fn cluster() -> &'static Cluster {
    static SHARED: LazyLock<Cluster> = LazyLock::new(|| {
        let cluster = Cluster::start_with(Options {
            controllers: true,
            workloads: true,
            ..Options::default()
        });
        let mut replays = crd(GROUP, "Replay", "replays", "Namespaced");
        replays["spec"]["versions"][0]["subresources"].take();
        let runs = crd(GROUP, "Run", "runs", "Namespaced");
        cluster.install_crds([
            replays,
            runs,
            crd(GROUP, "Tenant", "tenants", "Cluster"),
            crd(SNAPSHOTS, "VolumeSnapshot", "volumesnapshots", "Namespaced"),
            crd(SNAPSHOTS, "VolumeSnapshotContent", "volumesnapshotcontents", "Cluster"),
        ]);
        // The collector learns of new types only now and then.
        let nobody =
            merged(config_map("default", "nobody"), json!({"metadata": {"uid": "nobody"}}));
        for kind in ["Run", "Replay"] {
            cluster.wait_until_gone(
                &cluster.create(&owned_by(custom(kind, "default", "orphan"), &nobody)),
            );
        }
        cluster
    });
    &SHARED
}

fn custom(kind: &str, namespace: &str, name: &str) -> Value {
    json!({"apiVersion": GROUP, "kind": kind, "metadata": {"name": name, "namespace": namespace}})
}

impl Shop {
    fn open() -> Self {
        let cluster = cluster();
        let shop = Self { cluster, cli: cluster.cli(), name: cluster.namespace("shop") };
        let made = [
            shop.object("ServiceAccount", "default"),
            shop.object("ConfigMap", "kube-root-ca.crt"),
        ];
        eventually("the namespace is furnished", || made.iter().all(|it| cluster.exists(it)));
        shop
    }

    /// Of a core type or one of ours.
    fn object(&self, kind: &str, name: &str) -> Value {
        let is_ours = matches!(kind, "Run" | "Replay");
        merged(
            custom(kind, &self.name, name),
            json!({"apiVersion": if is_ours { GROUP } else { "v1" }}),
        )
    }

    fn add(&self, object: Value) -> Value {
        self.cluster.create(&object)
    }

    /// Returns once its two Pods exist.
    fn deployment(&self, name: &str) -> Value {
        let labels = json!({"app": name});
        let template = json!({"metadata": {"labels": labels}, "spec": pod("", "")["spec"]});
        let spec =
            json!({"replicas": 2, "selector": {"matchLabels": labels}, "template": template});
        let deployment = json!({"apiVersion": "apps/v1", "spec": spec});
        let deployment = self.add(merged(self.object("Deployment", name), deployment));
        self.wait_for_pods(&deployment);
        deployment
    }

    fn wait_for_pods(&self, deployment: &Value) {
        eventually("it has two Pods", || {
            self.cluster.get(deployment)["status"]["updatedReplicas"] == 2
        });
    }

    /// A bound claim, and its volume of 500Gi.
    fn claim(&self, name: &str, reclaim: &str) -> (Value, Value) {
        let class = unique("disk");
        let volume = self.add(json!({
            "apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": class},
            "spec": {
                "storageClassName": class, "accessModes": ["ReadWriteOnce"],
                "capacity": {"storage": "500Gi"}, "persistentVolumeReclaimPolicy": reclaim,
                "csi": {"driver": "disk.example.com", "volumeHandle": class},
            },
        }));
        (self.bound(&self.add(pvc(&self.name, name, &class))), volume)
    }

    /// A Service with no selector, and its Endpoints. Neither is created yet.
    fn service(&self, name: &str) -> [Value; 2] {
        let spec = json!({"spec": {"clusterIP": "None", "ports": [{"port": 5432}]}});
        let subsets = json!([{"addresses": [{"ip": "192.0.2.7"}], "ports": [{"port": 5432}]}]);
        [
            merged(self.object("Service", name), spec),
            merged(self.object("Endpoints", name), json!({"subsets": subsets})),
        ]
    }

    /// Likewise, a snapshot and its content.
    fn snapshot(&self, name: &str, policy: &str) -> [Value; 2] {
        let named = json!({"name": name, "namespace": self.name});
        let spec = json!({"spec": {"deletionPolicy": policy, "volumeSnapshotRef": named}});
        let content = format!("{}-{name}", self.name);
        [
            object(&format!("{SNAPSHOTS} VolumeSnapshot"), &self.name, name, json!({})),
            object(&format!("{SNAPSHOTS} VolumeSnapshotContent"), "", &content, spec),
        ]
    }

    /// Likewise, a Node and a Pod on it. No kubelet would confirm the end of a grace period.
    fn node(&self, name: &str) -> [Value; 2] {
        let host = format!("{}-{name}", self.name);
        let spec = json!({"spec": {"nodeName": host, "terminationGracePeriodSeconds": 0}});
        [node(&host), merged(pod(&self.name, name), spec)]
    }

    fn bound(&self, claim: &Value) -> Value {
        eventually_some("the claim is bound", || {
            Some(self.cluster.get(claim)).filter(|it| it["status"]["phase"] == "Bound")
        })
    }

    fn all(&self, root: &str, resource: &str) -> Vec<Value> {
        self.cluster.list(&format!("{root}/namespaces/{}/{resource}", self.name))
    }

    #[track_caller]
    fn expire(&self, types: &str, flags: &str) -> Output {
        self.cli.run(format!("expired {types} -n {} {flags}", self.name))
    }

    #[track_caller]
    fn restore(&self, flags: &str) -> Output {
        self.cli.run(format!("restore last --yes -o json {flags}"))
    }
}
