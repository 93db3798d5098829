//! Controllers that act only while their own Deployment and rights exist.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use e2e::objects::{crd, merged, name, namespace, object, service, workload};
use e2e::{Locate, Value, eventually, json, unique};
use parking_lot::Mutex;

use super::cluster;

const RBAC: &str = "rbac.authorization.k8s.io/v1";
pub const FINALIZER: &str = "example.com/release";

/// Acts every few milliseconds, until it is dropped.
pub struct Loop(Arc<AtomicBool>);

impl Loop {
    pub fn start(mut act: impl FnMut() + Send + 'static) -> Self {
        let has_ended = Arc::new(AtomicBool::new(false));
        let flag = has_ended.clone();
        std::thread::spawn(move || {
            while !flag.load(Ordering::Relaxed) {
                act();
                std::thread::sleep(Duration::from_millis(150));
            }
        });
        Self(has_ended)
    }
}

impl Drop for Loop {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// The install of an operator for Buckets, in a namespace and an API group of its own.
#[derive(Clone)]
pub struct Operator {
    pub name: String,
    /// The Namespace, the CRD, the account, its role and binding, the Deployment and its Service.
    pub manifests: Vec<Value>,
    /// What it has released outside the cluster.
    pub released: Arc<Mutex<BTreeSet<String>>>,
}

impl Operator {
    pub fn install() -> Self {
        let name = unique("operator");
        let group = format!("{name}.example.com");
        let rules = json!({"rules": [e2e::rule("list watch update", &group, "buckets")]});
        let binding = json!({
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": name},
            "subjects": [{"kind": "ServiceAccount", "name": "manager", "namespace": name}],
        });
        let manifests = vec![
            namespace(&name),
            crd(&format!("{group}/v1"), "Bucket", "buckets", "Namespaced"),
            object("v1 ServiceAccount", &name, "manager", json!({})),
            object(&format!("{RBAC} ClusterRole"), "", &name, rules),
            object(&format!("{RBAC} ClusterRoleBinding"), "", &name, binding),
            workload("Deployment", &name, "manager", json!({"serviceAccountName": "manager"})),
            service(&name, "manager"),
        ];
        cluster().install_crds([manifests[1].clone()]);
        manifests.iter().for_each(|it| cluster().ensure(it));
        let operator = Self { name, manifests, released: Arc::default() };
        cluster().create(&operator.settings());
        operator
    }

    /// It needs these, though nothing refers to them.
    pub fn settings(&self) -> Value {
        object("v1 ConfigMap", &self.name, "settings", json!({}))
    }

    pub fn bucket(&self, namespace: &str, name: &str) -> Value {
        let held = json!({"metadata": {"finalizers": [FINALIZER]}});
        cluster().create(&object(
            &format!("{}.example.com/v1 Bucket", self.name),
            namespace,
            name,
            held,
        ))
    }

    pub fn buckets(&self) -> Vec<Value> {
        let path = format!("/apis/{}.example.com/v1/buckets", self.name);
        let list = cluster().find(&path).unwrap_or_default();
        list["items"].as_array().cloned().unwrap_or_default()
    }

    /// It takes a second over each object, in which a careless delete would remove it.
    pub fn run(&self) -> Loop {
        let (operator, mut rounds) = (self.clone(), 0);
        Loop::start(move || {
            let going = operator.buckets().into_iter().filter(is_going).collect::<Vec<_>>();
            rounds = if going.is_empty() { 0 } else { rounds + 1 };
            let needs = [&operator.manifests[2..6], &[operator.settings()]].concat();
            if rounds > 6 && needs.iter().all(|it| cluster().is_alive(it)) {
                operator.released.lock().extend(going.iter().map(|it| name(it).to_owned()));
                going.iter().for_each(let_go);
            }
        })
    }

    pub fn wait_until_gone(&self) {
        eventually("the install is gone", || !self.manifests.iter().any(|it| cluster().exists(it)));
    }
}

pub fn is_going(object: &Value) -> bool {
    object["metadata"]["deletionTimestamp"].is_string()
}

pub fn let_go(object: &(impl Locate + ?Sized)) {
    cluster().request("PATCH", &object.path(cluster()), &json!({"metadata": {"finalizers": null}}));
}

pub fn held(object: Value) -> Value {
    merged(object, json!({"metadata": {"finalizers": [FINALIZER]}}))
}

pub fn as_file(objects: &[Value]) -> String {
    objects.iter().map(|it| format!("---\n{it}\n")).collect()
}
