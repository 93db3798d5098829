//! Whatever becomes of a write, the report says what became of the object.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use e2e::objects::{name, uid};
use e2e::{
    Fault, Locate, Proxy, Request, Response, Value, When, authority_pem, eventually, json, unique,
};

use crate::safety::guest::{Guest, config_maps_in};
use crate::safety::scene::*;

fn first_delete(scene: &Scene) -> When {
    When::write().named(name(&scene.targets[0]))
}

#[test]
fn a_delete_whose_answer_is_lost_is_found_to_be_done() {
    let replaced = |with: Response| Fault::edit_response(move |_, answer| *answer = with.clone());
    let cases = [
        ("lost", Fault::lose_response()),
        ("cut short", Fault::cut_body()),
        ("504", replaced(Response::failure(504, "the gateway gave up"))),
        ("HTML", replaced(Response::new(200, "text/html", "<html></html>"))),
    ];
    each(cases, |fault| {
        let scene = Scene::config_maps(2);
        scene.proxy.on(first_delete(&scene).once(), fault);
        scene.assert_deleted(&scene.run("--yes").succeeds(), 0..2);
        scene.cli.run("restore last --yes -o json").succeeds().has_steps("done", scene.names());
    });
}

#[test]
fn the_retry_of_a_lost_delete_spares_a_namesake() {
    let scene = Scene::config_maps(1);
    let (api, namesake) = (scene.cluster.api(), as_new(&scene.targets[0]));
    scene.proxy.on(When::watch("configmaps"), Fault::silence_watch());
    scene.proxy.on(When::write().once(), Fault::after(move |_| api.ensure(&namesake)));
    scene.proxy.on(When::write().once(), Fault::lose_response());
    scene.assert_deleted(&scene.run("--yes").succeeds(), [0]);
    assert!(scene.cluster.is_alive(&scene.targets[0]), "the namesake was deleted");
}

#[test]
fn a_delete_that_did_not_happen_is_never_done_and_the_others_go_on() {
    let no_such_gateway = |request: &Request| {
        let mut response = Response::failure(404, "no such cluster");
        let details = json!({"kind": "clustergateways", "name": request.name});
        response.edit(|status| status["details"] = details);
        Some(response)
    };
    let success = json!({"apiVersion": "v1", "kind": "Status", "status": "Success"});
    let cases = [
        ("401", Fault::status(401)),
        ("403", Fault::status(403)),
        ("a 404 that names no object", Fault::status(404)),
        ("a plain 404", Fault::respond(Response::new(404, "text/plain", "404 page not found"))),
        ("a gateway's 404", Fault::respond_with(no_such_gateway)),
        ("409", Fault::status(409)),
        ("429", Fault::status(429)),
        ("500", Fault::status(500)),
        ("no answer", Fault::disconnect()),
        ("HTML", Fault::respond(Response::new(200, "text/html", "<html></html>"))),
        ("a success that is a lie", Fault::respond(Response::of_json(200, &success))),
    ];
    each(cases, |fault| {
        let scene = Scene::config_maps(2);
        scene.proxy.on(first_delete(&scene), fault);
        let run = scene.run("--yes --timeout 1s").exits(1);
        scene.assert_deleted(&run, [1]);
        let step = run.step(scene.names()[0]);
        assert!(step["outcome"] == "failed" && step["detail"].is_string(), "{run}");
        assert!(scene.proxy.count(first_delete(&scene)) <= 5, "{run}");
    });
}

#[test]
fn an_object_that_somebody_else_deleted_first_is_done() {
    let scene = Scene::config_maps(1);
    let target = scene.targets[0].clone();
    scene.during_first_delete(Duration::ZERO, move |api| api.delete(&target));
    scene.assert_deleted(&scene.run("--yes").succeeds(), [0]);
}

#[test]
fn after_a_conflict_the_new_version_is_judged_and_backed_up() {
    let scene = Scene::config_maps(1);
    let edit = patching(scene.cluster, &scene.targets[0], json!({"data": {"key": "edited"}}));
    scene.proxy.on(When::write().once(), Fault::before(edit));
    scene.assert_deleted(&scene.run("--yes").succeeds(), [0]);

    let deletes = scene.proxy.requests(When::write());
    let conditions: Vec<_> = deletes.iter().map(|it| it.json()["preconditions"].take()).collect();
    let [first, second] = &conditions[..] else { panic!("expected two deletes: {conditions:?}") };
    assert_ne!(first["resourceVersion"], second["resourceVersion"]);
    assert_eq!(second["uid"], uid(&scene.targets[0]));
    scene.cli.run("restore last --yes").succeeds();
    assert_eq!(scene.cluster.get(&scene.targets[0])["data"]["key"], "edited");
}

#[test]
fn an_object_that_never_holds_still_fails_after_five_conflicts() {
    let scene = Scene::config_maps(2);
    let (api, target) = (scene.cluster.api(), scene.targets[0].clone());
    let edit = move |_: &_| drop(api.patch(&target, json!({"data": {"key": unique("edit")}})));
    scene.proxy.on(first_delete(&scene), Fault::before(edit));
    let run = scene.run("--yes").exits(1).has_steps("failed", &scene.names()[..1]);
    scene.assert_deleted(&run.says("5 conflicts"), [1]);
}

#[test]
fn retry_after_pauses_every_write() {
    let scene = Scene::config_maps(3);
    let busy = Response::new(429, "text/plain", "Too many requests").header("retry-after", "2");
    scene.proxy.on(When::write().once(), Fault::respond(busy));
    scene.assert_deleted(&scene.run("--yes --concurrency 1").succeeds(), 0..3);
    let writes = scene.proxy.requests(When::write());
    assert!(writes[1].time - writes[0].time >= Duration::from_secs(2));
}

#[test]
fn a_webhooks_denial_is_quoted_and_not_tried_again() {
    let scene = Scene::config_maps(2);
    let webhook = Proxy::start(scene.cluster);
    let deny = |review: Value| {
        let status = json!({"code": 403, "message": "the auditors want this one"});
        let response = json!({"uid": review["request"]["uid"], "allowed": false, "status": status});
        json!({"apiVersion": review["apiVersion"], "kind": review["kind"], "response": response})
    };
    webhook.on(
        When::any(),
        Fault::respond_with(move |it| Some(Response::of_json(200, &deny(it.json())))),
    );
    scene.cluster.patch(&scene.targets[0], labelled(json!({}), "audited", &scene.name));
    scene.cluster.create(&json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": scene.name},
        "webhooks": [{
            "name": "audit.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None",
            "clientConfig": {
                "url": webhook.url(), "caBundle": BASE64_STANDARD.encode(authority_pem()),
            },
            "objectSelector": {"matchLabels": {"audited": scene.name}},
            "rules": [{
                "operations": ["DELETE"], "apiGroups": [""],
                "apiVersions": ["v1"], "resources": ["configmaps"],
            }],
        }],
    }));
    let path = scene.targets[0].path(scene.cluster);
    eventually("the webhook is in force", || {
        scene.cluster.request("DELETE", &path, &json!({"dryRun": ["All"]})).status == 403
    });

    let run = scene.run("--yes").exits(1).has_steps("failed", &scene.names()[..1]);
    scene.assert_deleted(&run.says("the auditors want this one").never_says("policy rbac"), [1]);
    assert_eq!(scene.proxy.count(first_delete(&scene)), 1);
}

#[test]
fn an_object_that_a_finalizer_holds_is_terminating_even_if_the_answer_was_lost() {
    each([("answered", 0), ("lost", 1)], |lost| {
        let scene = Scene::config_maps(1);
        scene.cluster.patch(&scene.targets[0], finalizer());
        scene.proxy.on(When::write().times(lost), Fault::lose_response());
        let run = scene.run("--yes --timeout 1s").exits(1).has_steps("terminating", scene.names());
        assert_eq!(run.step(scene.names()[0])["finalizers"], json!(["example.com/hold"]));
        let held = scene.cluster.get(&scene.targets[0]);
        assert_eq!(held["metadata"]["finalizers"], json!(["example.com/hold"]));
    });
}

#[test]
fn a_failed_step_fails_those_after_it() {
    let scene = Scene::config_maps(0);
    let (job, pod) = finished_job(scene.cluster, &scene.name, "report");
    scene.proxy.on(When::delete("pods"), Fault::status(403));
    let run = scene.cli.run(format!("finished -n {} --older-than 0s --yes -o json", scene.name));
    run.exits(1).has_steps("failed", [name(&job), name(&pod)]);
    assert_eq!(scene.proxy.count(When::delete("jobs")), 0);
}

#[test]
fn finalizers_that_were_cleared_are_reported_even_if_the_delete_then_fails() {
    let scene = Scene::config_maps(1);
    scene.cluster.patch(&scene.targets[0], finalizer());
    scene.proxy.on(When::delete("configmaps"), Fault::status(403));
    let guest = Guest::granted("read delete clear-finalizers", "configmaps")
        .read(config_maps_in(&scene.name))
        .propose(json!({"action": "delete", "target": 0, "clearFinalizers": true}));
    let run = guest.run(&scene.cli, "--yes -o json").exits(1).has_steps("failed", scene.names());
    assert!(scene.cluster.get(&scene.targets[0])["metadata"]["finalizers"].is_null());
    assert!(run.step(scene.names()[0])["detail"].to_string().contains("finalizers"), "{run}");
}

#[test]
fn the_delete_that_follows_a_slow_clearing_of_finalizers_is_checked_again() {
    let scene = Scene::config_maps(1);
    scene.cluster.patch(&scene.targets[0], finalizer());
    let mark = json!({"metadata": {"labels": {"kubectl-cleanup/keep": "true"}}});
    let keep = patching(scene.cluster, &e2e::objects::namespace(&scene.name), mark);
    scene.proxy.on(When::patch("configmaps"), Fault::before(keep));
    scene.proxy.on(When::patch("configmaps"), Fault::delay(Duration::from_secs(3)));
    let guest = Guest::granted("read delete clear-finalizers", "configmaps")
        .read(config_maps_in(&scene.name))
        .propose(json!({"action": "delete", "target": 0, "clearFinalizers": true}));
    let run = guest.run(&scene.cli, "--yes -o json").has_steps("skipped", scene.names());
    assert_eq!(scene.proxy.count(When::delete("configmaps")), 0, "{run}");
    assert!(run.step(scene.names()[0])["detail"].to_string().contains("finalizers"), "{run}");
}
