//! What slows a watch down.

use std::time::Duration;

use e2e::*;

use crate::watch::watcher::*;

/// One test for two things, since each takes a minute.
#[test]
fn a_surplus_waits_for_the_next_minute_and_a_token_file_is_read_again() {
    let cluster = Cluster::shared();
    let ns = cluster.namespace("minute");
    cluster.create_all(["a", "b", "c"].map(|name| expired_map(&ns, name)));
    let [old, new] =
        [(); 2].map(|()| cluster.user_in(&ns, [rule("list watch delete", "", "configmaps")]));
    let proxy = Proxy::start(cluster);
    let cli = Cli::without_kubeconfig();
    let mut config = Kubeconfig::new().context("test", &old.through(&proxy));
    config.0["users"][0]["user"] = json!({"tokenFile": cli.write("token", &old.token)});
    cli.write(".kube/config", config.to_string());

    let watcher = Watcher::start(&cli, "expired configmaps --yes --max-deletes 2 -o json");
    cli.write("token", &new.token);
    watcher.wait_for_done(2);
    eventually("one step waits", || watcher.metric("pending_steps") == 1.0);
    watcher.wait_for_done(3);
    let deletes = proxy.requests(When::delete("configmaps"));
    assert!(deletes[2].time - deletes[0].time > Duration::from_secs(55));

    let bears_old = move |request: &Request| request.header("authorization").ends_with(&old.token);
    proxy.on(When::any().and(bears_old), Fault::status(401));
    cluster.create(&expired_map(&ns, "d"));
    watcher.wait_for_done(4);
    assert_eq!(logged(&watcher.terminate(), "done"), ["a", "b", "c", "d"]);
}

#[test]
fn an_object_that_keeps_coming_back_is_reported_and_not_fought() {
    let cluster = Cluster::shared();
    let ns = cluster.namespace("phoenix");
    let phoenix = expired_map(&ns, "phoenix");
    cluster.create(&phoenix);
    let proxy = Proxy::start(cluster);
    let (api, again) = (cluster.api(), phoenix.clone());
    let deletes = When::delete("configmaps").named("phoenix");
    let controller = proxy.on(deletes, Fault::after(move |_| api.ensure(&again)));

    let mut watcher = Watcher::start(&proxy.cli(), format!("expired configmaps -n {ns} --yes"));
    assert!(watcher.wait_for_stderr("phoenix").contains("recreat"));
    // Other work goes on, and shows how many rounds a fight would have had.
    for round in 0..10 {
        cluster.wait_until_gone(&cluster.create(&expired_map(&ns, &format!("other-{round}"))));
    }
    assert!(controller.hits() <= 6, "it was deleted {} times", controller.hits());
    watcher.terminate();
}
