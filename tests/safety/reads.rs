//! Unknown is never absent, and evidence is never stale.

use std::time::Duration;

use e2e::objects::{local_pv, name, node};
use e2e::{Fault, Request, Response, Signal, When, json, unique};

use crate::safety::scene::{Scene, VOLUMES, each};

/// Longer than a list is trusted with no word from its server.
const UNCONFIRMED: Duration = Duration::from_secs(12);
const ONE_BY_ONE: &str = "--yes --concurrency 1";

fn too_busy() -> Fault {
    let response = Response::new(429, "text/plain", "Too many requests, please try again later.");
    Fault::respond(response.header("retry-after", "1"))
}

fn login_page() -> Fault {
    Fault::respond(Response::new(200, "text/html", "<html><body>Please sign in</body></html>"))
}

/// Each fault, with what the error must say.
fn faults() -> Vec<(&'static str, (Fault, &'static str))> {
    let not_kubernetes = "not what a Kubernetes API sends";
    let json = |body| Fault::respond(Response::of_json(200, &body));
    vec![
        ("401", (Fault::status(401), "401")),
        ("403", (Fault::status(403), "403")),
        ("404", (Fault::status(404), "404")),
        ("429", (too_busy(), "429")),
        ("500", (Fault::status(500), "500")),
        ("503", (Fault::status(503), "503")),
        ("a body cut short", (Fault::cut_body(), "connection broke")),
        ("no answer", (Fault::disconnect(), "connection broke")),
        ("an HTML page", (login_page(), not_kubernetes)),
        ("an empty object", (json(json!({})), not_kubernetes)),
        ("a list with no items field", (json(json!({"kind": "NodeList"})), not_kubernetes)),
    ]
}

fn is_later_page(request: &Request) -> bool {
    !request.parameter("continue").is_empty()
}

/// The live node is never on the first page.
fn page_the_nodes(scene: &Scene) {
    let one_first = |request: &mut Request| _ = request.query.insert("limit".into(), "1".into());
    let first_page = When::list("nodes").and(|request| !is_later_page(request));
    scene.proxy.on(first_page, Fault::edit_request(one_first));
}

#[test]
fn evidence_that_cannot_be_read_deletes_nothing() {
    each(faults(), |(fault, cause)| {
        let scene = Scene::volumes(1);
        scene.proxy.on(When::list("nodes"), fault);
        let run = scene.run("--yes --allow-no-nodes").exits(1).has_no_steps().stderr_has(cause);
        assert!(run.json()["errors"][0]["message"].to_string().contains("nodes"), "{run}");
        scene.assert_no_writes(&run);
    });
}

#[test]
fn half_a_list_is_no_list() {
    let expired = ("an expired token", (Fault::status(410), "410"));
    each(faults().into_iter().chain([expired]), |(fault, cause)| {
        let scene = Scene::volumes(1);
        page_the_nodes(&scene);
        scene.proxy.on(When::list("nodes").and(is_later_page), fault);
        scene.assert_no_writes(&scene.run("--yes").exits(1).has_no_steps().stderr_has(cause));
    });
}

#[test]
fn an_expired_token_starts_the_list_over() {
    let scene = Scene::volumes(2);
    page_the_nodes(&scene);
    // The server offers a token that goes on from a later state, and so may skip objects.
    let mut expired = Response::failure(410, "the continue parameter is too old");
    expired.edit(|status| status["metadata"]["continue"] = "inconsistent".into());
    let rule =
        scene.proxy.on(When::list("nodes").and(is_later_page).once(), Fault::respond(expired));

    scene.assert_deleted(&scene.run("--yes").succeeds(), 0..2);
    assert_eq!(rule.hits(), 1);
    assert_eq!(
        scene.proxy.count(When::any().and(|it| it.parameter("continue") == "inconsistent")),
        0
    );
}

#[test]
fn a_passing_fault_is_waited_out() {
    let cases = [
        ("429", (too_busy(), Duration::from_secs(1))),
        ("500", (Fault::status(500), Duration::ZERO)),
        ("503", (Fault::status(503), Duration::ZERO)),
        ("a body cut short", (Fault::cut_body(), Duration::ZERO)),
    ];
    each(cases, |(fault, least_pause)| {
        let scene = Scene::volumes(1);
        scene.proxy.on(When::list("nodes").once(), fault);
        scene.assert_deleted(&scene.run("--yes").succeeds(), [0]);
        let lists = scene.proxy.requests(When::list("nodes"));
        assert!(lists[1].time - lists[0].time >= least_pause);
    });
}

#[test]
fn a_read_that_fails_after_the_prompt_voids_the_approved_plan() {
    let cases = [
        ("evidence, 403", ("nodes", Fault::status(403))),
        ("evidence, HTML", ("nodes", login_page())),
        ("targets, 503", (VOLUMES, Fault::status(503))),
    ];
    each(cases, |(resource, fault)| {
        let scene = Scene::volumes(1);
        let mut run = scene.cli.terminal(scene.command("-o json"));
        run.wait_for_prompt();
        scene.proxy.on(When::list(resource), fault);
        run.answer("y");
        scene.assert_no_writes(&run.wait().exits(1).has_steps("skipped", scene.names()));
    });
}

#[test]
fn a_node_that_returns_behind_a_useless_watch_stops_the_run() {
    let cases = [
        ("silent", Fault::silence_watch()),
        ("forbidden", Fault::status(403)),
        ("never answered", Fault::hang()),
        ("closed at once", Fault::close_watch()),
        ("expired", Fault::expire_watch()),
    ];
    each(cases, |fault| {
        let scene = Scene::volumes(3);
        scene.proxy.on(When::watch("nodes"), fault);
        let returning = node(&scene.name);
        scene.during_first_delete(UNCONFIRMED, move |api| api.ensure(&returning));
        let run = scene.run(ONE_BY_ONE).succeeds();
        scene.assert_deleted(&run.has_steps("skipped", &scene.names()[1..]), [0]);
    });
}

#[test]
fn a_watch_that_is_answered_late_and_closed_at_once_confirms_nothing() {
    let scene = Scene::volumes(3);
    scene.proxy.on(When::watch("nodes"), Fault::delay(Duration::from_secs(7)));
    scene.proxy.on(When::watch("nodes"), Fault::close_watch());
    let returning = node(&scene.name);
    scene.during_first_delete(UNCONFIRMED, move |api| api.ensure(&returning));
    scene.assert_deleted(&scene.run(ONE_BY_ONE).succeeds(), [0]);
}

#[test]
fn a_slow_list_of_another_type_earns_a_silent_watch_no_trust() {
    let scene = Scene::volumes(3);
    scene.proxy.on(When::watch("nodes"), Fault::silence_watch());
    let slow = scene.proxy.on(When::list("csidrivers").once(), Fault::delay(UNCONFIRMED));
    let returning = node(&scene.name);
    scene.during_first_delete(UNCONFIRMED, move |api| api.ensure(&returning));
    scene.assert_deleted(&scene.run(ONE_BY_ONE).succeeds(), [0]);
    assert_eq!(slow.hits(), 1);
}

#[test]
fn a_new_volume_is_not_judged_by_a_node_watch_that_lags() {
    let scene = Scene::volumes(0);
    scene.proxy.on(When::watch("nodes"), Fault::lag_watch(Duration::from_secs(60)));
    let mut run = scene.cli.spawn(scene.command("--watch --yes -o json"));
    run.wait_for_stderr("watching");
    scene.proxy.wait_for(When::watch("nodes"));

    let joined = scene.cluster.create(&node(&unique("joined")));
    let new = scene.cluster.create(&local_pv(&unique("new"), &scene.name, name(&joined)));
    // Once this one is gone, the one before it has been judged.
    let stale = scene.cluster.create(&local_pv(&unique("stale"), &scene.name, &scene.name));
    scene.cluster.wait_until_gone(&stale);

    let run = run.stop(Signal::TERM).succeeds();
    assert_eq!(scene.proxy.count(When::write().named(name(&new))), 0, "{run}");
    let done = run.json_lines().into_iter().filter(|step| step["outcome"] == "done");
    assert_eq!(Vec::from_iter(done.map(|step| step["name"].clone())), [name(&stale)]);
}
