//! Servers that are busy or slow, and limits that make requests wait.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use e2e::{Fault, Response, Signal, When, eventually};

use crate::scene::{Scene, with_few_files};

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
