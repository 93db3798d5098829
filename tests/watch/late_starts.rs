//! A policy or a cluster that cannot start with the others joins when it can.

use e2e::objects::*;
use e2e::*;

use crate::watch::watcher::*;

#[test]
fn a_rule_starts_once_its_type_is_served() {
    let cluster = Cluster::shared();
    let (ns, cli) = (cluster.namespace("late"), cluster.cli());
    let policies = "[{policy: expired, types: configmaps}, {policy: where, targets: latecomers.late.example.com, selector: a}]";
    cli.write("cleanup.yaml", format!("defaults: {{namespace: {ns}}}\npolicies: {policies}"));
    let mut watcher = Watcher::start(&cli, "run cleanup.yaml --yes");
    watcher.wait_for_stderr("error: [where] ");
    cluster.wait_until_gone(&cluster.create(&expired_map(&ns, "old")));
    watcher.wait_until_blind();

    cluster.install_crds([crd("late.example.com/v1", "Latecomer", "latecomers", "Namespaced")]);
    let metadata = json!({"name": "new", "namespace": ns, "labels": {"a": "true"}});
    let object =
        json!({"apiVersion": "late.example.com/v1", "kind": "Latecomer", "metadata": metadata});
    cluster.wait_until_gone(&cluster.create(&object));
    watcher.wait_until_healthy();
    watcher.terminate().stderr_has("[where] everything can be judged again");
}

#[test]
fn a_cluster_joins_once_it_answers() {
    let cluster = Cluster::shared();
    let (ns, proxy) = (cluster.namespace("late"), Proxy::start(cluster));
    let old = cluster.create(&expired_map(&ns, "old"));
    let outage = proxy.on(When::any(), Fault::status(503));
    let cli = Kubeconfig::new().context("ea\"st", &proxy.admin()).cli();
    let flags = format!("expired cm -n {ns} --contexts '*' --yes");
    let mut watcher = Watcher::serve(&cli, flags);
    watcher.wait_for_stderr("error: [ea\"st] ");
    watcher.wait_until_blind();

    outage.lift();
    cluster.wait_until_gone(&old);
    watcher.wait_for_done(1);
    assert_eq!(watcher.sum("steps_total", &[r#"context="ea_st""#]), 1.0);
    watcher.wait_until_healthy();
    watcher.terminate();
}
