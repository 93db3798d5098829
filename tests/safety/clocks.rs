//! Ages and waits, whatever a policy or the local clock says.

use e2e::objects::{config_map, merged};
use e2e::{Cluster, Fault, When, json};

use crate::safety::guest::{Guest, config_maps_in};
use crate::safety::scene::*;

#[test]
fn nothing_is_older_than_its_creation() {
    let cluster = Cluster::shared();
    let namespace = cluster.namespace("restored");
    let (job, _) = finished_job(cluster, &namespace, "restored-just-now");
    let run = cluster.cli().run(format!("finished -n {namespace} --older-than 30d --yes -o json"));
    run.succeeds().has_no_steps();
    assert!(cluster.is_alive(&job));
}

#[test]
fn the_servers_clock_decides_what_has_expired() {
    for (year, expires, planned) in [(2000, "2020-01-01", 0), (2100, "2099-01-01", 1)] {
        let scene = Scene::config_maps(1);
        let expiry = annotated(json!({}), "kubectl-cleanup/expires", expires);
        scene.cluster.patch(&scene.targets[0], expiry);
        let weekday = if year == 2000 { "Sat" } else { "Fri" };
        let date = format!("{weekday}, 01 Jan {year} 00:00:00 GMT");
        let skew =
            Fault::edit_response(move |_, it| _ = it.headers.insert("date".into(), date.clone()));
        scene.proxy.on(When::any().and(|request| request.verb != "watch"), skew);
        let run = scene.run("--dry-run").succeeds();
        assert_eq!(run.names("planned").len(), planned, "{run}");
    }
}

#[test]
fn a_policy_cannot_make_a_step_settle_for_more_than_a_day() {
    let cluster = Cluster::shared();
    let namespace = cluster.namespace("settling");
    cluster.create(&config_map(&namespace, "a"));
    let step = merged(json!({"action": "delete", "target": 0}), json!({"settleSeconds": u32::MAX}));
    let guest = Guest::granted("read delete", "configmaps").read(config_maps_in(&namespace));
    guest.propose(step).run(&cluster.cli(), "--yes").exits(1).says("more than a day");
    assert!(cluster.is_alive(&config_map(&namespace, "a")));
}
