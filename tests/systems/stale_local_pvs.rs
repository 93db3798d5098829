use e2e::objects::*;
use e2e::*;

use crate::systems::support::*;

const HOSTNAME: &str = "kubernetes.io/hostname";

fn term(key: &str, values: &[&str]) -> Value {
    json!({"matchExpressions": [{"key": key, "operator": "In", "values": values}]})
}

fn terms(terms: &[Value]) -> Value {
    json!({"spec": {"nodeAffinity": {"required": {"nodeSelectorTerms": terms}}}})
}

fn state(phase: &str, reclaim: &str) -> Value {
    json!({"spec": {"persistentVolumeReclaimPolicy": reclaim}, "status": {"phase": phase}})
}

#[test]
fn the_case_table_holds_through_kubectl_with_the_generated_roles() {
    let (cluster, class) = (hub(), unique("class"));
    cluster
        .create(&merged(node("by-name"), json!({"metadata": {"labels": {HOSTNAME: "by-label"}}})));
    let source = |kind: &str, source| json!({"spec": {"local": null, kind: source}});
    let zone = || term("topology.kubernetes.io/zone", &["a"]);
    let by_field = json!({"key": "metadata.name", "operator": "In", "values": ["gone"]});
    let stale = [
        ("available-delete", state("Available", "Delete")),
        ("available-retain", state("Available", "Retain")),
        ("available-recycle", state("Available", "Recycle")),
        ("released-delete", state("Released", "Delete")),
    ];
    let kept = [
        ("bound", state("Bound", "Delete")),
        ("pending", state("Pending", "Delete")),
        ("failed", state("Failed", "Delete")),
        ("released-retain", state("Released", "Retain")),
        ("released-recycle", state("Released", "Recycle")),
        ("another-class", json!({"spec": {"storageClassName": "another"}})),
        ("csi", source("csi", json!({"driver": "example.com", "volumeHandle": "disk"}))),
        ("host-path", source("hostPath", json!({"path": "/mnt"}))),
        ("node-by-name", terms(&[term(HOSTNAME, &["by-name"])])),
        ("node-by-label", terms(&[term(HOSTNAME, &["by-label"])])),
        ("second-name", terms(&[term(HOSTNAME, &["gone", "by-name"])])),
        ("only-zone", terms(&[zone()])),
        ("only-fields", terms(&[json!({"matchFields": [by_field]})])),
        ("dead-or-zone", terms(&[term(HOSTNAME, &["gone"]), zone()])),
        ("no-affinity", json!({})),
        ("no-terms", json!({})),
    ];
    let create = |cases: &[(&str, Value)]| {
        let volume =
            |(name, case): &(&str, Value)| merged(local_pv(name, &class, "gone"), case.clone());
        cluster.create_all(cases.iter().map(volume))
    };
    let (stale, kept) = (create(&stale), create(&kept));

    // Today's API server refuses to store the last two.
    let proxy = Proxy::start(cluster);
    let unstorable = Fault::edit_objects(|_, volume| match volume["metadata"]["name"].as_str() {
        Some("no-affinity") => volume["spec"]["nodeAffinity"] = Value::Null,
        Some("no-terms") => volume["spec"]["nodeAffinity"] = json!({"required": {}}),
        _ => {}
    });
    proxy.on(When::resource("persistentvolumes"), unstorable);

    let command = format!("stale-local-pvs --storage-class {class}");
    let account = least_privileged(cluster, &command);
    assert!(!cluster.allows(&account, "delete", "", "persistentvolumeclaims", None));
    let cli = account.through(&proxy).cli();
    let out = cli.kubectl(format!("cleanup {command} --yes --show-kept -o json")).run();
    let out = out.succeeds().has_steps("done", stale.iter().map(name));

    assert_eq!(
        out.step("released-delete")["reason"],
        "Released, and its node gone no longer exists"
    );
    assert_eq!(out.step("released-delete")["tag"], "Released");
    assert!(stale.iter().all(|volume| !cluster.exists(volume)));
    for volume in &kept {
        assert!(cluster.is_alive(volume) && !out.kept_reason(name(volume)).is_empty());
    }
}

#[test]
fn nothing_goes_unless_nodes_can_be_listed_and_some_exist() {
    let (cluster, class) = (hub(), unique("class"));
    let volume = cluster.create(&local_pv(&unique("pv"), &class, "gone"));
    let command = format!("stale-local-pvs --storage-class {class} --yes");

    let blind = cluster.user([rule("list watch delete", "", "persistentvolumes")]);
    blind.cli().run(&command).exits(1).stderr_has("list").stderr_has("nodes");

    let proxy = Proxy::start(cluster);
    proxy.on(When::resource("nodes"), Fault::edit_objects(|_, node| *node = Value::Null));
    proxy.cli().run(&command).exits(1).stderr_has("--allow-no-nodes");
    assert!(cluster.is_alive(&volume));

    proxy.cli().run(format!("{command} --allow-no-nodes")).succeeds();
    assert!(!cluster.exists(&volume));
}

#[test]
fn node_limits_the_run_and_an_unready_node_is_pointed_out() {
    let (cluster, class, sick) = (hub(), unique("class"), unique("sick"));
    let unready = json!({"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}});
    cluster.create(&merged(node(&sick), unready));
    let [chosen, other, on_sick] = ["chosen", "other", &sick]
        .map(|node| cluster.create(&local_pv(&unique("pv"), &class, node)));

    let nodes = format!("--node chosen --node {sick}");
    let out =
        cluster.cli().run(format!("stale-local-pvs --storage-class {class} {nodes} -y -o json"));
    out.succeeds()
        .has_steps("done", [name(&chosen)])
        .stderr_has(&format!("kubectl delete node {sick}"));
    assert!(cluster.is_alive(&other) && cluster.is_alive(&on_sick));
}

#[test]
fn a_claim_stays_unless_it_and_its_volume_name_each_other() {
    let (cluster, class) = (hub(), unique("class"));
    let namespace = cluster.namespace("claims");
    cluster.ensure(&node("alive"));
    let pair = |claim: &str, names_volume: Option<&str>, claim_uid: Option<&str>| {
        let volume = unique("pv");
        let spec = json!({"spec": {"volumeName": names_volume.unwrap_or(&volume)}});
        let stored = cluster.create(&merged(pvc(&namespace, claim, &class), spec));
        let uid = claim_uid.unwrap_or(uid(&stored));
        let claim_ref = json!({"namespace": namespace, "name": claim, "uid": uid});
        let bound = json!({"spec": {"claimRef": claim_ref}, "status": {"phase": "Bound"}});
        cluster.create(&merged(local_pv(&volume, &class, "gone"), bound));
        volume
    };
    pair("names-another-volume", Some("another"), None);
    pair("has-another-uid", None, Some("another"));
    let volume = pair("agrees", None, None);

    let command = format!("stale-local-pvs --storage-class {class} --yes --settle 0s -o json");
    cluster.cli().run(&command).succeeds().has_no_steps();
    cluster
        .cli()
        .run(format!("{command} --claims"))
        .succeeds()
        .has_steps("done", ["agrees", &volume]);
    assert_eq!(
        cluster.list(&format!("/api/v1/namespaces/{namespace}/persistentvolumeclaims")).len(),
        2
    );
}

/// A claim and a volume on a node that does not exist, bound by the real binder.
fn bound_by_the_binder(namespace: &str, class: &str, node: &str, reclaim: &str) -> (Value, Value) {
    let cluster = member();
    cluster.ensure(&objects::node("alive"));
    let volume = merged(local_pv(&unique("pv"), class, node), state("Available", reclaim));
    let volume = cluster.create(&merged(volume, json!({"status": null})));
    let wanted = json!({"spec": {"volumeName": name(&volume)}});
    let claim = cluster.create(&merged(pvc(namespace, &unique("data"), class), wanted));
    eventually("the claim is bound", || cluster.get(&claim)["status"]["phase"] == "Bound");
    (claim, volume)
}

#[test]
fn claims_go_and_their_volumes_follow_with_the_real_controllers() {
    let (cluster, class) = (member(), unique("class"));
    let namespace = cluster.namespace("claims");
    let (free, free_volume) = bound_by_the_binder(&namespace, &class, "gone", "Delete");
    let (used, used_volume) = bound_by_the_binder(&namespace, &class, "gone", "Delete");
    let (retaining, retained) = bound_by_the_binder(&namespace, &class, "gone", "Retain");
    let mount = json!({"name": "data", "persistentVolumeClaim": {"claimName": name(&used)}});
    let spec = json!({"nodeName": "gone", "volumes": [mount], "terminationGracePeriodSeconds": 0});
    let user = cluster.create(&merged(pod(&namespace, "db-0"), json!({"spec": spec})));

    let command = format!("stale-local-pvs --storage-class {class} --claims");
    let cli = least_privileged(cluster, &command).cli();
    let running = cli.kubectl(format!("cleanup {command} --yes --settle 1s -o json")).spawn();
    cluster.wait_until_gone(&free_volume);
    eventually("the used claim terminates", || !cluster.is_alive(&used));
    assert!(cluster.exists(&used) && cluster.is_alive(&used_volume));
    cluster.delete(&user);

    let gone = [&free, &free_volume, &used, &used_volume, &retaining];
    let out = running.wait().succeeds().has_steps("done", gone.map(name));
    assert!(gone.iter().all(|object| !cluster.exists(*object)), "{out}");
    assert!(cluster.is_alive(&retained));
}

#[test]
fn a_pod_that_holds_a_claim_back_is_named_and_the_volume_stays() {
    let (cluster, class) = (member(), unique("class"));
    let namespace = cluster.namespace("claims");
    let (claim, volume) = bound_by_the_binder(&namespace, &class, "gone", "Delete");
    let mount = json!({"name": "data", "persistentVolumeClaim": {"claimName": name(&claim)}});
    let spec = json!({"spec": {"nodeName": "gone", "volumes": [mount]}});
    cluster.create(&merged(pod(&namespace, "db-0"), spec));

    let flags = "--claims --yes --settle 0s --timeout 1s";
    let out = cluster.cli().run(format!("stale-local-pvs --storage-class {class} {flags}"));
    out.exits(1).says("Pod db-0 holds the claim back").says("kubernetes.io/pvc-protection");
    assert!(cluster.is_alive(&volume));
}

#[test]
fn a_claim_stays_if_its_node_returns_while_it_settles() {
    let (cluster, class, away) = (member(), unique("class"), unique("away"));
    let (claim, volume) =
        bound_by_the_binder(&cluster.namespace("claims"), &class, &away, "Delete");
    let (proxy, api) = (Proxy::start(cluster), cluster.api());
    proxy.on(When::list("nodes").once(), Fault::after(move |_| _ = api.create(&node(&away))));

    let command = format!("stale-local-pvs --storage-class {class} --claims --yes -o json");
    proxy.cli().run(command).succeeds().has_steps("skipped", [name(&claim), name(&volume)]);
    assert_eq!(proxy.count(When::write()), 0);
}
