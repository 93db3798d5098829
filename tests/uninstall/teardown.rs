//! Nothing is left in the cloud that was not named.

use std::collections::BTreeSet;
use std::sync::Arc;

use e2e::objects::{merged, name, object, pvc, service, workload};
use e2e::{Value, eventually, json, unique};
use parking_lot::Mutex;

use super::cluster;
use super::stand_ins::{Loop, Operator, held, is_going, let_go};
use crate::safety::scene::{each, keep_mark};

type Cloud = Arc<Mutex<BTreeSet<String>>>;

fn all(namespace: &str, resource: &str) -> Vec<Value> {
    cluster().list(&format!("/api/v1/namespaces/{namespace}/{resource}"))
}

fn balancer(cloud: &Cloud, namespace: &str, name: &str) -> Value {
    let spec = json!({"spec": {"type": "LoadBalancer", "allocateLoadBalancerNodePorts": false}});
    let door = cluster().create(&held(merged(service(namespace, name), spec)));
    cloud.lock().insert(name.to_owned());
    cluster().set_status(&door, json!({"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}}))
}

/// A workload, its claim and that one's volume. Gives the workload, and the handle of the disk.
fn disk(cloud: &Cloud, namespace: &str, policy: &str) -> (Value, String) {
    let id = unique("disk");
    let volume = json!({
        "metadata": {"annotations": {"pv.kubernetes.io/provisioned-by": "disk.example.com"}},
        "spec": {
            "storageClassName": id, "accessModes": ["ReadWriteOnce"], "capacity": {"storage": "500Gi"},
            "persistentVolumeReclaimPolicy": policy, "csi": {"driver": "disk.example.com", "volumeHandle": id},
        },
    });
    cluster().create(&object("v1 PersistentVolume", "", &id, volume));
    let claim = cluster().create(&pvc(namespace, &id, &id));
    eventually("it is bound", || cluster().get(&claim)["status"]["phase"] == "Bound");
    cloud.lock().insert(id.clone());
    let mount = json!({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": id}}]});
    (cluster().create(&workload("Deployment", namespace, &id, mount)), id)
}

/// The cloud's controller and its provisioner, which run in the namespace that is torn down.
fn run_cloud(cloud: &Cloud, namespace: &str) -> Loop {
    let own = cluster().create(&workload("Deployment", namespace, "cloud", json!({})));
    let (cloud, namespace) = (cloud.clone(), namespace.to_owned());
    Loop::start(move || {
        if !cluster().is_alive(&own) {
            return;
        }
        for door in all(&namespace, "services").iter().filter(|it| is_going(it)) {
            cloud.lock().remove(name(door));
            let_go(&service(&namespace, name(door)));
        }
        for volume in cluster().list("/api/v1/persistentvolumes") {
            let spec = &volume["spec"];
            let is_spent = volume["status"]["phase"] == "Released"
                && spec["persistentVolumeReclaimPolicy"] == "Delete";
            if is_spent && cloud.lock().remove(name(&volume)) {
                let path = format!("/api/v1/persistentvolumes/{}", name(&volume));
                cluster().request("DELETE", &path, &Value::Null);
            }
        }
    })
}

#[test]
fn what_is_left_in_the_cloud_is_named() {
    each((0..3).map(|seed| (format!("seed {seed}"), seed)), |seed| {
        let (cloud, mut random) = (Cloud::default(), fastrand::Rng::with_seed(seed));
        let (ns, operator, cli) =
            (cluster().namespace("doomed"), Operator::install(), cluster().cli());
        let (_cloud, _operator) = (run_cloud(&cloud, &ns), operator.run());
        let mut meant_to_stay = BTreeSet::new();
        for _ in 0..random.usize(2..4) {
            let door = balancer(&cloud, &ns, &unique("door"));
            let policy = ["Delete", "Delete", "Retain"][random.usize(..3)];
            let (user, handle) = disk(&cloud, &ns, policy);
            meant_to_stay.extend((policy == "Retain").then_some(handle.clone()));
            if random.u8(..4) == 0 {
                [&door, &user].into_iter().for_each(|it| drop(cluster().patch(it, keep_mark())));
                meant_to_stay.extend([name(&door).to_owned(), handle]);
            }
        }
        operator.bucket(&ns, "photos");

        let run = cli.run(format!("teardown -n {ns} --yes --timeout 80s")).succeeds();
        assert_eq!(*cloud.lock(), meant_to_stay, "{run}");
        let last_words: String = run.stderr.lines().filter(|it| it.contains("outlives")).collect();
        assert!(
            meant_to_stay.iter().all(|it| last_words.contains(it)) && last_words.contains("photos"),
            "{run}"
        );
        assert!(!all(&ns, "persistentvolumeclaims").iter().any(is_going), "{run}");

        cli.run(format!("teardown -n {ns} buckets.{}.example.com --yes", operator.name)).succeeds();
        assert_eq!(operator.released.lock().len(), 1);
    });
}

#[test]
fn a_load_balancer_that_does_not_go_is_a_failure() {
    let ns = cluster().namespace("doomed");
    balancer(&Cloud::default(), &ns, "door");
    cluster()
        .cli()
        .run(format!("teardown -n {ns} --yes --timeout 1s"))
        .exits(1)
        .says("example.com/release");
}

#[test]
fn a_whole_cluster_must_be_named() {
    let cluster = e2e::Cluster::start();
    let (cli, spec) = (cluster.cli(), json!({"spec": {"type": "LoadBalancer"}}));
    let door = cluster.create(&merged(service("default", "door"), spec));
    cli.run("teardown --yes").exits(2).stderr_has("-A");
    cli.run("teardown -A --yes").exits(2).stderr_has("--context");
    for (typed, code) in [("y", 3), ("test", 0)] {
        assert!(cluster.is_alive(&door));
        let mut asked = cli.terminal("teardown -A");
        asked.answer("y");
        asked.wait_for_stderr("type test");
        asked.press(&format!("{typed}\n"));
        asked.wait().exits(code);
    }
    assert!(!cluster.exists(&door));
}
