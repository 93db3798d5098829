//! Whole applications come back as they were, though their controllers race the restore.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};

use e2e::objects::{merged, name, object, pod, pvc, service, workload};
use e2e::{Fault, Proxy, Signal, Value, When, eventually, json, unique};

use super::Shop;
use crate::safety::guest::Guest;
use crate::safety::scene::*;

/// Each with the field that must come back.
const TYPES: [(&str, &str, &str); 6] = [
    ("/api/v1", "persistentvolumeclaims", "/spec/volumeName"),
    ("/api/v1", "secrets", "/data"),
    ("/api/v1", "services", "/spec/clusterIP"),
    ("/apis/apps/v1", "statefulsets", "/spec/replicas"),
    ("/apis/batch/v1", "jobs", "/spec/template/spec/containers"),
    ("/apis/work.example.com/v1", "runs", "/status/externalId"),
];

/// What each object holds, and who owns it.
fn state(shop: &Shop) -> BTreeMap<String, Value> {
    let of_type = |(root, resource, field): (&str, &'static str, &'static str)| {
        shop.all(root, resource).into_iter().map(move |it| {
            let metadata = &it["metadata"];
            let owner = &metadata["ownerReferences"][0]["name"];
            let holds = json!([it.pointer(field), owner, metadata["deletionTimestamp"]]);
            (format!("{resource}/{}", name(&it)), holds)
        })
    };
    TYPES.into_iter().flat_map(of_type).collect()
}

/// A StatefulSet whose claims go with it, beside empty volumes that a new claim would take.
fn database(shop: &Shop, replicas: usize) {
    let class = unique("disk");
    let volumes = |count| {
        shop.cluster.create_all((0..count).map(|_| {
            let id = unique("volume");
            let spec = json!({
                "storageClassName": class, "accessModes": ["ReadWriteOnce"],
                "capacity": {"storage": "500Gi"}, "persistentVolumeReclaimPolicy": "Retain",
                "csi": {"driver": "disk.example.com", "volumeHandle": id},
            });
            object("v1 PersistentVolume", "", &id, json!({"spec": spec}))
        }))
    };
    volumes(replicas);
    let claim = json!({"metadata": {"name": "data"}, "spec": pvc("", "", &class)["spec"]});
    let spec = json!({
        "replicas": replicas, "podManagementPolicy": "Parallel", "volumeClaimTemplates": [claim],
        "persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete"},
    });
    shop.add(merged(workload("StatefulSet", &shop.name, "db", json!({})), json!({"spec": spec})));
    eventually("its claims are bound and owned", || {
        let claims = shop.all("/api/v1", "persistentvolumeclaims");
        let is_ready = |it: &&Value| {
            it["status"]["phase"] == "Bound" && it["metadata"]["ownerReferences"].is_array()
        };
        claims.iter().filter(is_ready).count() == replicas
    });
    volumes(replicas);
}

/// Gives each Run that has no Secret a new password, as operators do.
fn operate(shop: &Shop, has_ended: &AtomicBool) {
    while !has_ended.load(Ordering::Relaxed) {
        for run in shop.all("/apis/work.example.com/v1", "runs") {
            let password = json!({"data": null, "stringData": {"key": unique("password")}});
            let secret = merged(owned_by(secret(&shop.name, name(&run)), &run), password);
            if run["metadata"]["deletionTimestamp"].is_null() {
                shop.cluster.request("POST", &shop.cluster.collection(&secret), &secret);
            }
        }
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
}

fn check(seed: u64) {
    let (shop, mut random) = (Shop::open(), fastrand::Rng::with_seed(seed));
    database(&shop, random.usize(1..4));
    let runs = random.usize(1..4);
    for at in 0..runs {
        let status = json!({"status": {"externalId": unique("id")}});
        shop.add(merged(shop.object("Run", &format!("run-{at}")), status));
    }
    shop.add(service(&shop.name, "door"));
    let template = merged(pod("", "")["spec"].clone(), json!({"restartPolicy": "Never"}));
    let job = json!({"spec": {"template": {"spec": template}}});
    shop.add(object("batch/v1 Job", &shop.name, "migrate", job));

    let has_ended = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| operate(&shop, &has_ended));
        let checked = scope.spawn(|| {
            eventually("each has a password", || shop.all("/api/v1", "secrets").len() == runs);
            delete_and_restore(&shop, (seed % 2 == 1).then(|| random.usize(1..4)));
        });
        let result = checked.join();
        has_ended.store(true, Ordering::Relaxed);
        result.unwrap();
    });
}

fn delete_and_restore(shop: &Shop, killed_after: Option<usize>) {
    let (before, proxy) = (state(shop), Proxy::start(shop.cluster));
    let cli = proxy.cli();
    cli.run("key").succeeds();
    let deletes = || When::any().and(|it| it.method == "DELETE");
    let hang = killed_after.map(|count| proxy.on(deletes().after(count), Fault::hang()));
    let run = cli.spawn(format!("where sts,runs,svc,jobs true -n {} --yes", shop.name));
    match hang {
        Some(hang) => {
            hang.wait_for_hits(1);
            eventually("another has arrived", || !before.keys().eq(state(shop).keys()));
            run.stop(Signal::KILL);
        }
        None => drop(run.wait().succeeds()),
    }
    eventually("the collector has finished", || {
        let now = state(shop);
        let has = |owner: &str| {
            now.keys()
                .any(|it| it.ends_with(&format!("sets/{owner}")) || *it == format!("runs/{owner}"))
        };
        now.values().all(|it| it[2].is_null() && it[1].as_str().is_none_or(has))
    });
    let restore = cli.run("restore last --yes").succeeds();
    eventually(&format!("all is as it was\n{before:?}\n{restore}"), || state(shop) == before);
}

#[test]
fn an_application_comes_back_as_it_was_even_after_a_kill() {
    each(["whole", "killed", "whole again", "killed again"].into_iter().zip(0..), check);
}

#[test]
fn a_race_that_is_lost_is_an_error() {
    let shop = Shop::open();
    let password = shop.add(secret(&shop.name, "password"));
    shop.cli
        .run(format!("where secret/password -n {} --yes --backup-secrets", shop.name))
        .succeeds();
    shop.add(merged(as_new(&password), json!({"data": {"key": "bmV3"}})));
    shop.restore("").exits(1).says("password").never_says(SECRET_DATA);
    assert_eq!(shop.cluster.get(&password)["data"]["key"], "bmV3");
}

#[test]
fn a_patch_is_taken_back_though_a_controller_has_written_the_status() {
    let shop = Shop::open();
    let web = shop.deployment("web");
    let put_to_sleep = || {
        let of = json!({"apiVersion": "apps/v1", "resource": "deployments"});
        Guest::granted("read patch", "deployments.apps")
            .read(json!({"type": of, "namespace": shop.name, "fields": {}}))
            .patch(0, json!({"spec": {"replicas": 0}}))
            .run(&shop.cli, "--yes -o json")
            .succeeds()
            .json()["run"]
            .take()
    };
    let undo = |run: Value| shop.cli.run(format!("restore {run} --yes"));
    let run = put_to_sleep();
    eventually("it is asleep", || shop.cluster.get(&web)["status"]["replicas"].is_null());
    undo(run).succeeds();
    assert_eq!(shop.cluster.get(&web)["spec"]["replicas"], 2);

    let run = put_to_sleep();
    shop.cluster.patch(&web, json!({"spec": {"replicas": 1}}));
    undo(run).exits(1).says("spec.replicas");
    assert_eq!(shop.cluster.get(&web)["spec"]["replicas"], 1);
}

#[test]
fn what_the_server_chose_is_chosen_again_if_it_is_refused() {
    let shop = Shop::open();
    let local = json!({"spec": {"type": "LoadBalancer", "externalTrafficPolicy": "Local"}});
    let door = shop.add(merged(service(&shop.name, "door"), local.clone()));
    let worker = shop.add(pod(&shop.name, "worker"));
    shop.cli.run(format!("where svc,pods true -n {} --yes", shop.name)).succeeds();
    let port = json!({"spec": {"healthCheckNodePort": door["spec"]["healthCheckNodePort"]}});
    shop.add(merged(merged(service(&shop.name, "rival"), local), port));
    // As a new default PriorityClass would, which would concern every other test.
    let proxy = Proxy::start(shop.cluster);
    let has_priority = |it: &e2e::Request| !it.json()["spec"]["priority"].is_null();
    proxy.on(When::create("pods").and(has_priority), Fault::status(403));
    let journals = shop.cli.state_dir();
    let restore = format!("restore last --yes --context test --backup-dir {}", journals.display());
    proxy.cli().run(restore).succeeds().says("health check port");
    assert!(shop.cluster.is_alive(&door) && shop.cluster.is_alive(&worker));
}
