//! Saved plans and `apply`.

use e2e::objects::{config_map, merged, name};
use e2e::{Value, When, json};

use crate::safety::guest::{Guest, config_maps_in};
use crate::safety::scene::*;

const APPLY: &str = "apply plan.json --yes -o json";

fn withdraw(scene: &Scene, mut plan: Value, name: &str) {
    plan["steps"].as_array_mut().unwrap().retain(|step| step["name"] != name);
    scene.cli.write("plan.json", plan.to_string());
}

#[test]
fn a_plan_records_what_it_needs_and_runs_under_its_own_id() {
    let scene = Scene::volumes(2);
    let plan = scene.save_plan("");
    assert_eq!(plan["policy"]["name"], "stale-local-pvs");
    assert!(plan["policy"]["digest"].as_str().unwrap().len() >= 64);
    assert_eq!(plan["arguments"]["storage-class"], json!([scene.name]));
    assert_eq!(plan["clusters"][0]["context"], "test");
    assert_eq!(plan["clusters"][0]["server"], scene.proxy.url());
    assert!(plan["time"].is_string());

    let run = scene.cli.run(APPLY).succeeds();
    scene.assert_deleted(&run, 0..2);
    assert_eq!(run.json()["run"], plan["run"]);

    // A second time finds nothing to do, and leaves the first one's backup whole.
    scene.cli.run(APPLY).succeeds().has_steps("skipped", scene.names());
    scene.cli.run("restore last --yes -o json").succeeds().has_steps("done", scene.names());
}

#[test]
fn apply_asks_like_any_run() {
    let scene = Scene::config_maps(1);
    scene.save_plan("");
    scene.cli.run("apply plan.json -o json").exits(3).has_steps("planned", scene.names());
    scene.cli.run("apply plan.json --yes --max-deletes 0").exits(1);
    scene.assert_no_writes(&scene.cli.run("apply plan.json --dry-run").succeeds());

    let mut run = scene.cli.terminal("apply plan.json -o json");
    run.answer("y");
    scene.assert_deleted(&run.wait().succeeds(), [0]);
}

#[test]
fn yes_approves_nothing_that_is_not_in_the_file() {
    let scene = Scene::config_maps(2);
    withdraw(&scene, scene.save_plan(""), scene.names()[0]);
    let late = scene.cluster.create(&expired(config_map(&scene.name, "late")));
    let preview = scene.cli.run("apply plan.json --dry-run -o json").succeeds();
    assert!(preview.step("late").to_string().contains("saved plan"), "{preview}");

    let run = scene.cli.run(APPLY).exits(3).has_steps("planned", [scene.names()[0], "late"]);
    scene.assert_deleted(&run, [1]);
    assert!(scene.cluster.is_alive(&late));
}

#[test]
fn withdrawing_a_pod_withdraws_the_job_that_would_take_it_along() {
    let scene = Scene::config_maps(0);
    let (_, pod) = finished_job(scene.cluster, &scene.name, "report");
    let plan = scene
        .cli
        .run(format!("finished -n {} --older-than 0s --dry-run -o json", scene.name))
        .succeeds();
    withdraw(&scene, plan.json(), name(&pod));
    scene.assert_no_writes(&scene.cli.run(APPLY).exits(3));
}

#[test]
fn a_step_that_was_written_into_the_file_does_not_run() {
    let scene = Scene::config_maps(1);
    let mut plan = scene.save_plan("");
    let spared = scene.cluster.get(&config_map(&scene.name, "spared"));
    let forged = json!({"name": "spared", "uid": spared["metadata"]["uid"]});
    plan["steps"] = json!([plan["steps"][0], merged(plan["steps"][0].clone(), forged)]);
    scene.cli.write("plan.json", plan.to_string());
    scene.assert_deleted(&scene.cli.run(APPLY).succeeds().has_steps("skipped", ["spared"]), [0]);
}

#[test]
fn an_approval_does_not_cover_another_way_of_deleting() {
    let scene = Scene::config_maps(1);
    scene.save_plan("");
    let orphan = annotated(json!({}), "cleanup.kyverno.io/propagation-policy", "Orphan");
    scene.cluster.patch(&scene.targets[0], orphan);
    scene.assert_no_writes(&scene.cli.run(APPLY).exits(3));
}

#[test]
fn the_plans_filters_and_exceptions_still_apply() {
    let scene = Scene::config_maps(2);
    let helm = annotated(labelled(json!({}), "team", "a"), "helm.sh/resource-policy", "keep");
    scene.targets.iter().for_each(|target| drop(scene.cluster.patch(target, helm.clone())));
    scene.save_plan("-l team=a --ignore-mark helm.sh/resource-policy");
    scene.cluster.patch(&scene.targets[0], labelled(json!({}), "team", "b"));
    scene.assert_deleted(&scene.cli.run(APPLY).succeeds(), [1]);
}

#[test]
fn another_server_is_refused() {
    let scene = Scene::config_maps(1);
    let elsewhere = scene.cluster.cli();
    elsewhere.write("plan.json", scene.save_plan("").to_string());
    elsewhere.run(APPLY).exits(1).stderr_has(&scene.proxy.url()).stderr_has(scene.cluster.url());
    assert!(scene.gone().is_empty());
}

#[test]
fn another_build_of_the_policy_is_refused() {
    let scene = Scene::config_maps(1);
    let guest =
        Guest::granted("read delete", "configmaps").read(config_maps_in(&scene.name)).delete(0);
    let plan = guest.clone().run(&scene.cli, "--dry-run -o json").succeeds();
    scene.cli.write("plan.json", plan.stdout);
    scene.cli.write("guest.wasm", guest.clone().code("nop").build());
    scene.assert_no_writes(&scene.cli.run(APPLY).exits(1).stderr_has("digest"));

    scene.cli.write("guest.wasm", guest.build());
    scene.assert_deleted(&scene.cli.run(APPLY).succeeds(), [0]);
}

#[test]
fn a_plan_is_read_however_it_was_saved() {
    let scene = Scene::config_maps(1);
    let saved = |format| scene.cli.run(scene.command(&format!("--dry-run -o {format}"))).stdout;
    let (json, yaml) = (saved("json"), saved("yaml"));
    scene.cli.write("powershell.json", powershell(&json));
    scene.cli.write("reviewed.yaml", format!("# Reviewed\n---\n{yaml}"));
    for path in ["powershell.json", "reviewed.yaml", "-"] {
        let run = scene.cli.command(format!("apply {path} --dry-run -o json")).stdin(json.clone());
        run.run().succeeds().has_steps("planned", scene.names());
    }
}

#[test]
fn a_file_that_is_no_whole_plan_is_refused() {
    let scene = Scene::config_maps(1);
    let plan = scene.save_plan("");
    let (text, edited) = (plan.to_string(), |patch| merged(plan.clone(), patch).to_string());
    let cases = [
        ("empty", (String::new(), "plan.json")),
        ("cut short", (text[..text.len() / 2].to_owned(), "line 1")),
        ("an object", (scene.targets[0].to_string(), "plan.json")),
        ("two plans", (format!("{text}\n{text}"), "plan.json")),
        ("a later format", (edited(json!({"formatVersion": 2})), "newer")),
        ("an unknown filter", (edited(json!({"filters": {"onlyOn": "fridays"}})), "onlyOn")),
        ("no namespace", (edited(json!({"namespace": null})), "namespace")),
        ("no cluster", (edited(json!({"clusters": []})), "files")),
    ];
    each(cases, |(contents, cause)| {
        let cli = scene.proxy.cli();
        cli.write("plan.json", contents);
        cli.run(APPLY).exits(1).stderr_has(cause);
    });
    assert_eq!(scene.proxy.count(When::write()), 0);
}
