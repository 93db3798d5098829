//! What wakes a watch, and what does not.

use e2e::objects::*;
use e2e::*;

use crate::watch::watcher::*;

#[test]
fn an_expiry_fires_on_time_with_no_event() {
    let cluster = Cluster::shared();
    let ns = cluster.namespace("on-time");
    cluster.create(&expired_map(&ns, "already"));
    let watcher =
        Watcher::start(&cluster.cli(), format!("expired configmaps -n {ns} --yes -o json"));
    watcher.wait_for_done(1);

    let later = cluster.create(&with_ttl(config_map(&ns, "later"), "1h"));
    let start = std::time::Instant::now();
    cluster.create(&with_ttl(config_map(&ns, "soon"), "4s"));
    watcher.wait_for_done(2);

    // A creation time is cut to whole seconds, and so is the server's clock as a client sees it.
    assert!(start.elapsed().as_secs() >= 2, "it was early");
    assert!(cluster.is_alive(&later));
    let out = watcher.terminate();
    assert_eq!(logged(&out, "done"), ["already", "soon"]);
    let line = &out.json_lines()[1];
    for (field, value) in [("action", "delete"), ("kind", "ConfigMap"), ("namespace", &ns)] {
        assert_eq!(line[field], value, "{out}");
    }
    assert!(
        line["reason"].as_str().unwrap().starts_with("kubectl-cleanup/ttl=4s expired"),
        "{out}"
    );
}

#[test]
fn only_a_change_to_what_a_part_reads_costs_anything() {
    let cluster = Cluster::shared();
    let ns = cluster.namespace("idle");
    let map = cluster.create(&with_ttl(config_map(&ns, "busy"), "1h"));
    let proxy = Proxy::start(cluster);
    let types = ["configmaps", "secrets", "pods", "services", "serviceaccounts"];
    let watcher =
        Watcher::start(&proxy.cli(), format!("expired {} -n {ns} --yes", types.join(",")));
    eventually("it watches", || types.iter().all(|resource| proxy.open_watches(resource) > 0));
    let evaluations = || watcher.metric("evaluations_total");
    let (before, last_success) = (evaluations(), watcher.metric("last_success_timestamp_seconds"));
    proxy.forget_requests();

    cluster.patch(&map, json!({"data": {"key": "other"}}));
    cluster.patch(&map, json!({"metadata": {"annotations": {"unrelated": "yes"}}}));
    cluster.create(&expired_map(&cluster.namespace("unwatched"), "far"));
    // Two renewals outlast the time for which a list is trusted without news.
    eventually("its watch is renewed twice", || proxy.count(When::watch("configmaps")) >= 2);
    assert_eq!(proxy.count(When::any().verb("list")), 0);
    assert_eq!(evaluations(), before);
    assert!(watcher.metric("last_success_timestamp_seconds") > last_success, "idle is no failure");

    cluster.patch(&map, with_ttl(json!({}), "2h"));
    eventually("it evaluates", || evaluations() > before);
    assert_eq!(evaluations(), before + 1.0, "only one part reads ConfigMaps");

    cluster.create_all((0..200).map(|n| with_ttl(config_map(&ns, &format!("burst-{n}")), "1h")));
    cluster.create(&expired_map(&ns, "last"));
    watcher.wait_for_done(1);
    assert!(evaluations() < before + 100.0, "a burst is coalesced");
    let out = watcher.terminate();
    assert!(out.stdout.lines().count() == 1 && out.stdout.contains("last"), "{out}");
}

#[test]
fn a_dry_run_tells_of_each_step_once_and_writes_nothing() {
    let cluster = Cluster::shared();
    let ns = cluster.namespace("dry");
    cluster.create(&expired_map(&ns, "first"));
    let proxy = Proxy::start(cluster);
    let mut watcher = Watcher::start(&proxy.cli(), format!("expired cm -n {ns} --dry-run -o json"));
    watcher.wait_for_stdout("first");
    cluster.create(&expired_map(&ns, "second"));
    watcher.wait_for_stdout("second");

    assert_eq!(logged(&watcher.terminate(), "planned"), ["first", "second"]);
    assert_eq!(proxy.count(When::write()), 0);
}

#[test]
fn types_come_and_go() {
    // Of its own, since a new type is news to every watch on a cluster.
    let cluster = Cluster::start();
    let ns = cluster.namespace("types");
    let definition = |kind, plural| crd("example.com/v1", kind, plural, "Namespaced");
    let expired = |kind: &str| {
        let metadata = json!({"name": kind.to_lowercase(), "namespace": ns});
        with_ttl(json!({"apiVersion": "example.com/v1", "kind": kind, "metadata": metadata}), "0s")
    };
    let old = definition("Old", "olds");
    cluster.install_crds([old.clone()]);
    cluster.create(&expired("Old"));
    let watcher = Watcher::start(&cluster.cli(), format!("expired -n {ns} --yes -o json"));
    watcher.wait_for_done(1);

    cluster.delete(&old);
    cluster.wait_until_gone(&old);
    cluster.create(&expired_map(&ns, "meanwhile"));
    watcher.wait_for_done(2);

    cluster.install_crds([definition("New", "news")]);
    cluster.create(&expired("New"));
    watcher.wait_for_done(3);
    watcher.wait_until_healthy();
    assert_eq!(logged(&watcher.terminate(), "done"), ["meanwhile", "new", "old"]);
}
