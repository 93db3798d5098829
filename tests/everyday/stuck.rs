//! What holds a Namespace, and letting go of it.

use e2e::objects::*;
use e2e::*;

use crate::everyday::fixtures::*;

const HOLD: &str = "example.com/hold";

fn held(object: Value, finalizers: &[&str]) -> Value {
    merged(object, json!({"metadata": {"finalizers": finalizers}}))
}

#[test]
fn a_namespace_is_traced_to_its_finalizer_and_goes_once_that_is_removed() {
    let cluster = cluster();
    let ns = cluster.namespace("stuck");
    cluster.patch(&namespace(&ns), expired(json!({})));
    let orders = cluster.create(&held(database(&ns, "orders", json!({})), &[HOLD]));
    let cli = cluster.cli();

    let others = format!("-l kubernetes.io/metadata.name={ns} --timeout 8s");
    let wait = cli.run(format!("expired namespaces -A --yes {others}"));
    wait.exits(1).says(HOLD).says("databases.example.com");

    cli.run(format!("stuck -n {ns} --overdue")).succeeds().never_says("orders");
    cli.run(format!("stuck -n {ns} --older-than 0s"))
        .succeeds()
        .stdout_has(&format!("it holds Database orders, held by the finalizer {HOLD}"));
    cli.run(format!("scan -n {ns} --older-than 0s --fail-on-findings")).exits(3).stdout_has(HOLD);
    let elsewhere = format!("scan -n {ns} --older-than 0s --exclude-namespace {ns}");
    cli.run(format!("{elsewhere} --fail-on-findings")).succeeds().never_says(HOLD);
    cli.run(format!("stuck -n {ns} --finalizer kubernetes --yes")).exits(1).says("never removed");
    assert!(cluster.exists(&orders));

    cli.run(format!("stuck -n {ns} --older-than 0s --finalizer {HOLD} --yes")).succeeds();
    cluster.wait_until_gone(&namespace(&ns));
}

#[test]
fn only_the_named_finalizer_goes_and_filters_apply() {
    let cluster = cluster();
    let ns = cluster.namespace("finalizers");
    let [lone, twice, excluded, marked] = [
        held(config_map(&ns, "lone"), &[HOLD]),
        held(config_map(&ns, "twice"), &[HOLD, "example.com/other"]),
        held(config_map(&ns, "excluded"), &[HOLD]),
        labelled(held(config_map(&ns, "marked"), &[HOLD]), "kubectl-cleanup/keep", "true"),
    ]
    .map(|object| cluster.create(&object));
    [&lone, &twice, &excluded, &marked].into_iter().for_each(|object| cluster.delete(object));
    let cli = cluster.cli();

    let flags = format!("--older-than 0s --finalizer {HOLD} --exclude cm/excluded --yes");
    cli.run(format!("stuck -n {ns} {flags}")).succeeds();

    assert!(!cluster.exists(&lone) && cluster.exists(&excluded) && cluster.exists(&marked));
    assert_eq!(cluster.get(&twice)["metadata"]["finalizers"], json!(["example.com/other"]));
    cli.run("history last").succeeds().stdout_has("lone");
    cli.run("restore last cm/lone --yes").succeeds();
    assert!(cluster.is_alive(&lone));
}

#[test]
fn a_namespaces_own_finalizer_is_removed_under_its_name_and_a_dead_webhook_is_explained() {
    let cluster = Cluster::shared_with_controllers();
    let held = json!({"metadata": {"finalizers": ["example.com/marker"]}});
    let marked = cluster.create(&merged(namespace(&unique("marked")), held));
    cluster.delete(&marked);
    eventually("it is empty", || cluster.get(&marked)["spec"]["finalizers"].is_null());
    let proxy = Proxy::start(cluster);
    let refusal = json!({"kind": "Status", "code": 400, "message": "failed calling webhook \"a.example.com\""});
    let refusal =
        Response { status: 400, headers: Default::default(), body: refusal.to_string().into() };
    proxy.on(When::write().once(), Fault::respond(refusal));

    let remove =
        format!("stuck -n {} --older-than 0s --finalizer example.com/marker --yes", name(&marked));
    proxy.cli().run(&remove).exits(1).stderr_has("dangling validatingwebhookconfigurations");
    proxy.cli().run(&remove).succeeds();
    cluster.wait_until_gone(&marked);
}
