//! `--events`.

use e2e::objects::*;
use e2e::*;

use crate::warning::scene::*;

#[test]
fn each_notice_and_deletion_is_an_event_on_its_object() {
    let scene = Scene::new();
    let (doomed, saved) = (scene.expired("doomed"), scene.expired("saved"));
    for quiet in ["--dry-run", "--dry-run=server"] {
        scene.run(&format!("--events {quiet}")).succeeds();
    }
    assert!(scene.events().is_empty());
    scene.run("--notice 1s --events --yes").succeeds();
    let described = scene.cli.kubectl(format!("describe cm doomed -n {}", scene.ns)).run();
    described.stdout_has(&format!("Will be deleted after {}", scene.date_on(&doomed).unwrap()));

    scene.wait_out_the_notice_of(&doomed);
    scene.label(&saved, json!({TTL: null}));
    scene.run("--notice 1s --events --yes").succeeds();
    let reasons = |object: &Value| {
        let events = scene.events().into_iter();
        let own = events.filter(|event| event["involvedObject"]["uid"] == uid(object));
        let mut reasons = Vec::from_iter(own.map(|it| it["reason"].as_str().unwrap().to_owned()));
        reasons.sort();
        reasons
    };
    assert_eq!(reasons(&doomed), ["Deleted", "DeletionScheduled"]);
    assert_eq!(reasons(&saved), ["DeletionCancelled", "DeletionScheduled"]);
}

#[test]
fn one_about_an_object_with_no_namespace_is_in_default() {
    let scene = Scene::new();
    let name = unique("odd:Name");
    let metadata = json!({"name": name, "labels": {TTL: "0s"}});
    let role = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole"});
    scene.cluster.create(&merged(role, json!({"metadata": metadata})));
    scene.cli.run("expired clusterroles -A --events --yes").succeeds();
    let events = scene.cluster.list("/api/v1/namespaces/default/events");
    assert_eq!(events.iter().filter(|it| it["involvedObject"]["name"] == *name).count(), 1);
}

#[test]
fn one_that_is_refused_fails_the_run_and_undoes_nothing() {
    let scene = Scene::new();
    let map = scene.expired("old");
    let user = scene.cluster.user_in(&scene.ns, [rule("list watch delete", "", "configmaps")]);
    let run = user.cli().run(scene.command("--events --yes -o json")).exits(1);
    let run = run.stderr_has("`create` on `events`").has_steps("done", ["old"]);
    assert_eq!(run.json()["errors"].as_array().unwrap().len(), 1);
    assert!(!scene.cluster.exists(&map));
}

#[test]
fn a_delete_that_two_policies_share_has_one_event() {
    let scene = Scene::new();
    scene.expired("old");
    let entries = "[{policy: expired, types: [cm]}, {policy: where, targets: cm/old}]";
    let file = format!("defaults: {{namespace: {}}}\npolicies: {entries}", scene.ns);
    scene.cli.write("cleanup.yaml", file);
    scene.cli.run("run cleanup.yaml --events --yes").succeeds().says("1 deleted");
    assert_eq!(scene.events().len(), 1);
}
