//! The end of a watch, and two of them at once, as in a rolling update.

use e2e::*;

use crate::watch::watcher::*;

#[test]
fn sigterm_lets_the_step_in_flight_finish_and_starts_no_other() {
    let cluster = Cluster::shared();
    let ns = cluster.namespace("term");
    let maps = cluster.create_all(["a", "b", "c"].map(|name| expired_map(&ns, name)));
    let proxy = Proxy::start(cluster);
    let gate = proxy.on(When::delete("configmaps"), Fault::hang());
    let cli = proxy.cli();
    let mut run =
        cli.spawn(format!("expired configmaps -n {ns} --watch --yes --concurrency 1 -o json"));

    let in_flight = proxy.wait_for(When::delete("configmaps")).name;
    run.signal(Signal::TERM);
    run.wait_for_stderr("stopping");
    gate.lift();

    assert_eq!(logged(&run.wait().succeeds(), "done"), [in_flight.as_str()]);
    assert_eq!(maps.iter().filter(|map| cluster.is_alive(*map)).count(), 2);
    let restored = cli.run("restore last --yes -o json");
    restored.succeeds().has_steps("done", [in_flight]);
}

#[test]
fn two_copies_at_once_delete_what_is_due_and_fail_nothing() {
    let cluster = Cluster::shared();
    let ns = cluster.namespace("twins");
    let proxy = Proxy::start(cluster);
    let command = format!("expired configmaps -n {ns} --yes -o json");
    let copies = [(); 2].map(|()| Watcher::start(&proxy.cli(), &command));

    // Both aim at one object, which is then replaced by a namesake that is not due.
    let gate = proxy.on(When::delete("configmaps"), Fault::hang());
    let contested = cluster.create(&expired_map(&ns, "contested"));
    gate.wait_for_hits(2);
    cluster.delete(&contested);
    let namesake = cluster.create(&objects::config_map(&ns, "contested"));
    gate.lift();

    for due in cluster.create_all((0..50).map(|n| expired_map(&ns, &format!("due-{n}")))) {
        cluster.wait_until_gone(&due);
    }
    assert!(cluster.is_alive(&namesake));
    for copy in copies {
        copy.wait_until_healthy();
        let out = copy.terminate();
        assert!(logged(&out, "failed").is_empty(), "{out}");
    }
}
