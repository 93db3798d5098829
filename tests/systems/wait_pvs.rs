use e2e::objects::*;
use e2e::*;

use crate::systems::support::*;

const VOLUMES: &str = "persistentvolumes";

fn volume_of(namespace: &str, claim: &str, claim_uid: &str) -> Value {
    let claim_ref = json!({"namespace": namespace, "name": claim, "uid": claim_uid});
    merged(local_pv(&unique("pv"), "disks", "node"), json!({"spec": {"claimRef": claim_ref}}))
}

fn released(namespace: &str) -> Value {
    merged(volume_of(namespace, "gone", "gone"), json!({"status": null}))
}

/// A Bound claim and its volume, which `patch` changes.
fn bound(cluster: &Api, namespace: &str, patch: Value) -> (Value, Value) {
    let claim =
        merged(pvc(namespace, &unique("data"), "disks"), json!({"status": {"phase": "Bound"}}));
    let claim = cluster.create(&claim);
    let volume = cluster.create(&merged(volume_of(namespace, name(&claim), uid(&claim)), patch));
    (claim, volume)
}

/// Runs the policy, and `meanwhile` once the set of volumes is fixed.
fn wait_while(arguments: &str, meanwhile: impl Fn(&Api) + Send + Sync + 'static) -> Output {
    let (proxy, api) = (Proxy::start(hub()), hub().api());
    proxy.on(When::list("persistentvolumeclaims").once(), Fault::after(move |_| meanwhile(&api)));
    let out = proxy.cli().run(format!("wait-pvs {arguments} -o json"));
    assert_eq!(proxy.count(When::write()), 0);
    out
}

#[test]
fn with_nothing_to_wait_for_it_succeeds_at_once() {
    let cluster = hub();
    let namespace = cluster.namespace("wait");
    let command = format!("wait-pvs -n {namespace} -o json");
    cluster.cli().run(&command).succeeds().has_no_steps();

    let pending = cluster.create(&pvc(&namespace, "pending", "disks"));
    cluster.create(&volume_of(&namespace, "pending", uid(&pending)));
    cluster.create(&local_pv(&unique("unclaimed"), "disks", "node"));
    cluster.create(&released("elsewhere"));
    let retain = json!({"spec": {"persistentVolumeReclaimPolicy": "Retain"}});
    let (_, retained) = bound(cluster, &namespace, retain);
    let disk_stays = format!("{} has the reclaim policy Retain", name(&retained));
    cluster.cli().run(&command).succeeds().has_no_steps().stderr_has(&disk_stays);

    cluster.create(&released(&namespace));
    cluster.cli().run(format!("{command} --bound-only")).succeeds().has_no_steps();
}

#[test]
fn a_timeout_names_each_volume_that_is_left_and_what_holds_it() {
    let namespace = hub().namespace("wait");
    let (_, deleted) = bound(hub(), &namespace, json!({}));
    let (idle_claim, idle) = bound(hub(), &namespace, json!({}));
    let (lost_claim, lingering) = bound(hub(), &namespace, json!({}));
    let (held_claim, held) = bound(hub(), &namespace, held_by("example.com/disk"));

    let to_delete = [&deleted, &lost_claim, &held_claim, &held].map(Value::clone);
    let out = wait_while(&format!("-n {namespace} --bound-only --timeout 3s"), move |api| {
        to_delete.iter().for_each(|object| api.delete(object));
    });
    let out = out.exits(1).has_steps("done", [name(&deleted)]).stderr_has("4 of the claims");
    for (volume, holder) in [
        (&idle, format!("nobody is deleting its claim {namespace}/{}", name(&idle_claim))),
        (&lingering, "its claim is gone".into()),
        (&held, "terminating, held by example.com/disk".into()),
    ] {
        assert!(out.step(name(volume))["reason"].as_str().unwrap().contains(&holder), "{out}");
    }
}

#[test]
fn a_namesake_and_a_volume_that_binds_later_are_not_awaited() {
    let namespace = hub().namespace("wait");
    let volumes = [released(&namespace), released(&namespace)];
    hub().create_all(volumes.clone());
    let names = volumes.each_ref().map(|volume| name(volume).to_owned());

    let out = wait_while(&format!("-n {namespace}"), move |api| {
        bound(api, &namespace, json!({}));
        api.delete(&volumes[0]);
        api.create(&volumes[0]);
        api.delete(&volumes[1]);
    });
    let out = out.succeeds().has_steps("done", names);
    assert_eq!(out.json()["steps"].as_array().unwrap().len(), 2, "{out}");
}

#[test]
fn it_works_with_the_generated_roles_and_an_interruption_is_no_success() {
    let cluster = hub();
    let namespace = cluster.namespace("wait");
    let (_, volume) = bound(cluster, &namespace, json!({}));
    let command = format!("wait-pvs -n {namespace}");
    let account = least_privileged(cluster, &command);
    assert!(!cluster.allows(&account, "delete", "", VOLUMES, None));
    let cli = account.cli();
    let start = || {
        let mut running = cli.spawn(&command);
        running.wait_for_stderr("nobody is deleting");
        running
    };

    start().stop(Signal::INT).exits(130).says(name(&volume)).says("nobody is deleting its claim");
    let running = start();
    cluster.delete(&volume);
    running.wait().succeeds();
}

#[test]
fn a_volume_that_goes_while_the_watch_is_down_is_noticed_without_spinning() {
    let cluster = Cluster::start();
    let outages: [&dyn Fn(&Proxy); 3] = [
        &|proxy| _ = proxy.close_watches(VOLUMES),
        &|proxy| _ = proxy.expire_watches(VOLUMES),
        &|_| cluster.restart_api_server(),
    ];
    for outage in outages {
        let volume = cluster.create(&released("default"));
        let proxy = Proxy::start(&cluster);
        let running = proxy.cli().spawn("wait-pvs -o json");
        eventually("it watches", || proxy.open_watches(VOLUMES) == 1);
        proxy.wait_for(When::list("persistentvolumeclaims"));

        let gate = proxy.on(When::resource(VOLUMES), Fault::hang());
        outage(&proxy);
        gate.wait_for_hits(1);
        cluster.delete(&volume);
        gate.lift();

        running.wait().succeeds().has_steps("done", [name(&volume)]);
        assert!(proxy.count(When::resource(VOLUMES)) <= 8, "{:#?}", proxy.requests(When::any()));
    }
}

#[test]
fn a_thousand_volumes_take_one_watch_and_next_to_no_processor_time() {
    let cluster = modern_hub();
    let namespace = cluster.namespace("wait");
    let labelled = json!({"metadata": {"labels": {"test": namespace}}});
    cluster.create_all((0..1000).map(|_| merged(released(&namespace), labelled.clone())));
    bound(cluster, &namespace, labelled);

    let proxy = Proxy::start(cluster);
    let mut running = proxy.cli().spawn(format!("wait-pvs -n {namespace} -o json"));
    running.wait_for_stderr("nobody is deleting");
    eventually("it follows the volumes alone", || {
        proxy.open_watches(VOLUMES) == 1 && proxy.open_watches("persistentvolumeclaims") == 0
    });
    #[cfg(target_os = "linux")]
    eventually("it uses no processor time for a second", || is_idle_for_a_second(running.pid()));

    cluster.delete(&format!("/api/v1/{VOLUMES}?labelSelector=test%3D{namespace}"));
    assert_eq!(running.wait().succeeds().steps("done").len(), 1001);
    assert_eq!(proxy.count(When::resource(VOLUMES).verb("get")), 0);
    assert!(proxy.count(When::resource(VOLUMES)) <= 6, "{:#?}", proxy.requests(When::any()));
}

#[cfg(target_os = "linux")]
fn is_idle_for_a_second(pid: u32) -> bool {
    let ticks = || -> u64 {
        let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
        let after_name = stat.rsplit(')').next().unwrap().split_whitespace();
        after_name.skip(11).take(2).map(|ticks| ticks.parse::<u64>().unwrap()).sum()
    };
    let before = ticks();
    std::thread::sleep(std::time::Duration::from_secs(1));
    ticks() - before <= 2
}
