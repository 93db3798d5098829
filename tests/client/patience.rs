//! Servers that are busy or slow, and limits that make requests wait.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use e2e::objects::{config_map, namespace};
use e2e::{Fault, Request, Response, Signal, When, eventually, json};

use crate::client::scene::{Scene, expired, with_few_files};

fn too_busy(retry_after: &str) -> Response {
    Response::new(429, "text/plain", "Too many requests").header("retry-after", retry_after)
}

/// Counted from the first request that meets it.
fn busy_for(time: Duration) -> Fault {
    let began = OnceLock::new();
    Fault::respond_with(move |_| {
        (began.get_or_init(Instant::now).elapsed() < time).then(|| too_busy("1"))
    })
}

#[test]
fn a_busy_spell_and_a_slow_first_page_are_waited_out_with_a_word() {
    let busy = || busy_for(Duration::from_secs(7));
    let cases = [
        (When::discovery(), busy(), "too busy"),
        (When::list("configmaps"), busy(), "too busy"),
        (When::delete("configmaps"), busy(), ""),
        (When::list("configmaps").once(), Fault::delay(Duration::from_secs(15)), "slow to answer"),
    ];
    let runs = cases.map(|(when, fault, word)| {
        let scene = Scene::new(2);
        scene.proxy.on(when, fault);
        (scene.proxy.cli().spawn(scene.command("--yes")), scene, word)
    });
    for (run, scene, word) in runs {
        run.wait().succeeds().has_steps("done", scene.names()).stderr_has(word);
    }
}

#[test]
fn a_watch_obeys_retry_after() {
    let scene = Scene::new(0);
    scene.proxy.on(When::watch("configmaps").once(), Fault::respond(too_busy("3")));
    let run = scene.proxy.cli().spawn(scene.command("--yes --watch"));
    eventually("it watches", || scene.proxy.open_watches("configmaps") > 0);
    let watches = scene.proxy.requests(When::watch("configmaps"));
    assert!(watches[1].time - watches[0].time >= Duration::from_secs(3));
    assert_eq!(scene.proxy.count(When::list("configmaps")), 1);
    run.stop(Signal::TERM).succeeds();
}

#[test]
fn no_write_waits_for_a_socket_after_its_last_check() {
    let scene = Scene::new(100);
    let gate = scene.proxy.on(When::write(), Fault::hang());
    let cli = scene.proxy.cli();
    let command = format!("expired configmaps -n {} --yes --cascade-check=off", scene.namespace);
    let mut run = with_few_files(&cli, &command).spawn();
    gate.wait_for_hits(1);
    eventually("it watches the Namespace", || scene.proxy.open_watches("namespaces") > 0);
    scene.keep_the_namespace();
    run.wait_until("it skips", |run| (run.stdout() + &run.stderr()).contains("cleanup/keep"));
    gate.lift();
    run.wait().succeeds();
    assert_eq!(scene.proxy.count(When::write()), scene.proxy.most_writes_in_flight());
    assert!(scene.left() > 100 - 32);
}

#[test]
fn a_type_that_is_skipped_for_a_passing_failure_is_never_exit_0() {
    let scene = Scene::new(1);
    let every_type = format!("expired -n {} --yes --cascade-check=off -o json", scene.namespace);
    let outage = scene.proxy.on(When::list("secrets"), Fault::status(503));
    let run = scene.proxy.cli().run(&every_type).exits(1);
    run.has_steps("done", scene.names()).stderr_has("secrets");
    outage.lift();
    // Narrow rights do not pass.
    scene.proxy.on(When::list("secrets"), Fault::status(403));
    scene.proxy.cli().run(&every_type).succeeds().stderr_has("secrets");
}

#[test]
fn contents_that_are_unread_for_a_passing_failure_are_never_exit_0() {
    let scene = Scene::new(0);
    let label = json!({"metadata": {"labels": {"scene": scene.namespace}}});
    let target = scene.cluster.patch(&namespace(&scene.namespace), expired(label));
    scene.proxy.on(When::list("secrets"), Fault::status(503));
    let command = format!("expired namespaces -A -l scene={} --yes", scene.namespace);
    scene.proxy.cli().run(command).exits(1).stderr_has("secrets");
    assert!(scene.cluster.is_alive(&target));
}

#[test]
fn writes_get_their_turn_under_a_low_qps() {
    let scene = Scene::new(3);
    let label = json!({"metadata": {"labels": {"scene": scene.namespace}}});
    scene.targets.iter().for_each(|target| drop(scene.cluster.patch(target, label.clone())));
    let command = format!("expired -A -l scene={} --watch --yes --qps 5", scene.namespace);
    let run = scene.proxy.cli().spawn(command);
    eventually("they are deleted", || scene.left() == 0);
    assert!(scene.proxy.count(When::any().verb("list")) < 100);
    run.stop(Signal::TERM).succeeds().stderr_has("`--qps` is too low");
}

#[test]
fn a_candidate_that_keeps_changing_is_kept_after_one_more_look() {
    let scene = Scene::new(5);
    let restless = scene.cluster.create(&config_map(&scene.namespace, "restless"));
    let api = scene.cluster.api();
    // Whenever the evidence is read, the candidate has changed again.
    let rewrite = move |_: &Request| {
        drop(api.patch(&restless, json!({"data": {"key": e2e::unique("value")}})))
    };
    scene.proxy.on(When::list("pods"), Fault::before(rewrite));
    let flags = "--older-than 0s --settle 0s --local-evidence --cascade-check=off --yes -o json";
    let run = scene.proxy.cli().run(format!("unused configmaps -n {} {flags}", scene.namespace));
    let run = run.succeeds().has_steps("done", scene.names());
    assert_eq!(run.kept_reason("restless"), "it keeps changing");
    assert_eq!(scene.left(), 1);
    assert!(scene.proxy.count(When::list("pods")) <= 2, "{run}");
}
