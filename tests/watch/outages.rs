//! A watch loses sight of the cluster, and gets it back.

use e2e::objects::*;
use e2e::*;

use crate::watch::watcher::*;

#[test]
fn volumes_go_after_their_nodes_before_and_after_a_server_restart() {
    let cluster = Cluster::start();
    let [_, first, second] = ["stays", "first", "second"].map(|name| cluster.create(&node(name)));
    let released = json!({"status": {"phase": "Released"}});
    cluster.create_all([
        local_pv("already", "local", "long-gone"),
        local_pv("on-stays", "local", "stays"),
        local_pv("on-first", "local", "first"),
        merged(local_pv("on-second", "local", "second"), released),
    ]);
    let watcher =
        Watcher::start(&cluster.cli(), "stale-local-pvs --storage-class local --yes -o json");
    watcher.wait_for_done(1);
    cluster.delete(&first);
    watcher.wait_for_done(2);

    cluster.stop_api_server();
    watcher.wait_until_blind();
    let last_success = watcher.metric("last_success_timestamp_seconds");
    cluster.start_api_server();
    cluster.delete(&second);
    watcher.wait_for_done(3);
    watcher.wait_until_healthy();

    let series = [r#"policy="stale-local-pvs""#, r#"action="delete""#, r#"outcome="done""#];
    let deleted = |tag| watcher.sum("steps_total", &[&series[..], &[tag]].concat());
    assert_eq!((deleted(r#"tag="Available""#), deleted(r#"tag="Released""#)), (2.0, 1.0));
    assert!(last_success > 0.0 && watcher.metric("last_success_timestamp_seconds") > last_success);
    assert!(watcher.metric("evaluation_duration_seconds_sum") > 0.0);
    assert_eq!(watcher.metric("pending_steps"), 0.0);
    assert_eq!(logged(&watcher.terminate(), "done"), ["already", "on-first", "on-second"]);
}

#[test]
fn without_the_right_to_see_nodes_it_deletes_nothing_and_says_so_once() {
    let cluster = Cluster::shared();
    let class = unique("class");
    let doomed = cluster.create(&node(&unique("doomed")));
    cluster.ensure(&node("stays"));
    let volume = cluster.create(&local_pv(&unique("pv"), &class, name(&doomed)));
    let user = cluster.user([rule("list watch delete", "", "persistentvolumes")]);
    let see_nodes = || cluster.grant(&user, None, [rule("list watch", "", "nodes")]);
    let binding = see_nodes();
    let proxy = Proxy::start(cluster);
    let command = format!("stale-local-pvs --storage-class {class} --yes");
    let watcher = Watcher::start(&user.through(&proxy).cli(), command);

    cluster.delete(&binding);
    eventually("the right is gone", || !cluster.allows(&user, "list", "", "nodes", None));
    proxy.close_watches("nodes");
    watcher.wait_until_blind();
    cluster.delete(&doomed);
    proxy.forget_requests();
    eventually("it has tried twice more", || proxy.count(When::list("nodes")) >= 2);
    assert!(cluster.is_alive(&volume));
    assert!(watcher.metric("evaluation_failures_total") >= 1.0);

    see_nodes();
    watcher.wait_for_done(1);
    watcher.wait_until_healthy();
    let out = watcher.terminate().stdout_has(name(&volume));
    assert_eq!(out.stderr.matches("cannot list nodes").count(), 1, "{out}");
}

#[test]
fn what_happened_behind_an_expired_watch_is_noticed() {
    let cluster = Cluster::shared();
    let ns = cluster.namespace("gap");
    let proxy = Proxy::start(cluster);
    let watcher = Watcher::start(&proxy.cli(), format!("expired configmaps -n {ns} --yes"));
    eventually("it watches", || proxy.open_watches("configmaps") > 0);

    let hidden = proxy.on(When::watch("configmaps"), Fault::silence_watch());
    cluster.create(&expired_map(&ns, "unseen"));
    let lists = proxy.count(When::list("configmaps"));
    let expiry = proxy.on(When::watch("configmaps"), Fault::expire_watch());
    eventually("it lists again", || proxy.count(When::list("configmaps")) > lists);
    expiry.lift();
    hidden.lift();

    watcher.wait_for_done(1);
    watcher.wait_until_healthy();
}

#[test]
fn a_watch_that_goes_silent_on_an_idle_cluster_is_replaced() {
    let cluster = Cluster::shared();
    let ns = cluster.namespace("silent");
    let proxy = Proxy::start(cluster);
    let silence = proxy.on(When::watch("configmaps").once(), Fault::silence_watch());
    let watcher = Watcher::start(&proxy.cli(), format!("expired configmaps -n {ns} --yes"));
    silence.wait_for_hits(1);

    cluster.create(&expired_map(&ns, "unseen"));
    watcher.wait_for_done(1);
    watcher.wait_until_healthy();
}

#[test]
fn a_refused_delete_is_tried_again_and_counted_once() {
    let cluster = Cluster::shared();
    let ns = cluster.namespace("refused");
    cluster.create(&expired_map(&ns, "guarded"));
    let proxy = Proxy::start(cluster);
    let refusal = proxy.on(When::delete("configmaps").times(2), Fault::status(403));
    let watcher = Watcher::start(&proxy.cli(), format!("expired configmaps -n {ns} --yes"));

    watcher.wait_for_done(1);
    assert_eq!(refusal.hits(), 2);
    assert_eq!(watcher.sum("steps_total", &[r#"outcome="failed""#]), 1.0);
    watcher.terminate();
}

#[test]
fn a_watch_that_can_read_no_type_at_all_is_not_healthy() {
    let cluster = Cluster::shared();
    let ns = cluster.namespace("powerless");
    let user = cluster.user_in(&ns, [rule("create", "", "events")]);
    Watcher::start(&user.cli(), "expired --yes").wait_until_blind();
}
