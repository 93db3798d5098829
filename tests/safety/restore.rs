//! Undo.

use e2e::objects::{config_map, crd, merged, name, namespace, uid};
use e2e::{Cluster, Fault, Proxy, Request, Signal, Value, When, eventually, json, rule, unique};

use crate::safety::guest::{Guest, config_maps_in, query};
use crate::safety::scene::*;

const RESTORE: &str = "restore last --yes -o json";

fn owners(object: &Value) -> Vec<&str> {
    let references = object["metadata"]["ownerReferences"].as_array().into_iter().flatten();
    references.map(|reference| reference["uid"].as_str().unwrap()).collect()
}

#[test]
fn restore_shows_a_plan_asks_and_brings_the_objects_back() {
    let scene = Scene::config_maps(2);
    let id = scene.run("--yes").succeeds().json()["run"].as_str().unwrap().to_owned();
    scene.cli.run("restore last -o json").exits(3).has_steps("planned", scene.names());
    scene.cli.run("restore last --dry-run").succeeds().stdout_has(scene.names()[0]);
    assert_eq!(scene.proxy.count(When::create("configmaps")), 0);

    let mut run = scene.cli.terminal(format!("restore {id} -o json"));
    run.answer("y");
    let run = run.wait().succeeds().has_steps("done", scene.names());
    assert!(run.json()["warnings"].to_string().contains("kubectl-cleanup/expires"), "{run}");
    for before in &scene.targets {
        let after = scene.cluster.get(before);
        assert_eq!(after["data"], before["data"]);
        let mut annotations = after["metadata"]["annotations"].clone();
        annotations.as_object_mut().unwrap().remove("kubectl-cleanup/first-created").unwrap();
        assert_eq!(annotations, before["metadata"]["annotations"]);
    }
    for create in scene.proxy.requests(When::create("configmaps")) {
        for field in ["uid", "resourceVersion", "creationTimestamp", "managedFields"] {
            assert!(create.json()["metadata"][field].is_null(), "{}", create.json());
        }
    }
    // `last` still means the run that deleted.
    assert_eq!(scene.cli.run(RESTORE).succeeds().has_no_steps().kept_names(), scene.names());
}

#[test]
fn restore_takes_names_and_refuses_one_that_the_run_did_not_touch() {
    let scene = Scene::config_maps(3);
    scene.run("--yes").succeeds();
    let names = scene.names();
    let run = scene.cli.run(format!("{RESTORE} configmap/{} configmap/typo", names[0]));
    assert!(run.stderr_has("typo").code != Some(0) && !scene.cluster.exists(&scene.targets[0]));
    let run = scene.cli.run(format!("{RESTORE} configmap/{} configmaps/{}", names[0], names[2]));
    run.succeeds().has_steps("done", [names[0], names[2]]);
    assert!(!scene.cluster.exists(&scene.targets[1]));
}

#[test]
fn restore_never_overwrites() {
    let scene = Scene::config_maps(3);
    scene.run("--yes").succeeds();
    let newer = |at: usize| merged(as_new(&scene.targets[at]), json!({"data": {"key": "newer"}}));
    scene.cluster.create(&newer(0));
    let (api, racing) = (scene.cluster.api(), newer(1));
    scene.proxy.on(When::write(), Fault::before(move |_| api.ensure(&racing)));

    scene.cli.run(RESTORE).exits(1).says("other data").has_steps("done", &scene.names()[2..]);
    let values = scene.targets.iter().map(|target| scene.cluster.get(target)["data"]["key"].take());
    assert_eq!(Vec::from_iter(values), ["newer", "newer", "value"]);
}

#[test]
fn restore_writes_only_to_the_recorded_cluster() {
    let scene = Scene::config_maps(1);
    scene.run("--yes").succeeds();
    let folder = scene.cli.state_dir();
    let run = scene.cluster.cli().run(format!("{RESTORE} --backup-dir {}", folder.display()));
    run.exits(1).stderr_has(&scene.proxy.url());
    assert!(!scene.cluster.exists(&scene.targets[0]));
}

#[test]
fn an_object_that_is_still_terminating_is_not_passed_off_as_restored() {
    let scene = Scene::config_maps(1);
    scene.cluster.patch(&scene.targets[0], finalizer());
    scene.run("--yes --wait=false").succeeds();
    let run = scene.cli.run(RESTORE).has_steps("done", [""; 0]);
    assert!(run.to_string().contains("terminating"), "{run}");

    scene.cluster.patch(&scene.targets[0], json!({"metadata": {"finalizers": null}}));
    scene.cli.run(RESTORE).succeeds().has_steps("done", scene.names());
    assert!(scene.cluster.is_alive(&scene.targets[0]));
}

#[test]
fn a_volume_comes_back_with_a_warning_about_its_data() {
    let scene = Scene::volumes(1);
    scene.run("--yes").succeeds();
    let run = scene.cli.run(RESTORE).succeeds();
    assert!(run.json()["warnings"].to_string().contains("data"), "{run}");
    assert_eq!(scene.cluster.get(&scene.targets[0])["spec"], scene.targets[0]["spec"]);
}

#[test]
fn a_service_comes_back_though_its_address_has_been_taken() {
    let scene = Scene::config_maps(0);
    let service = |name: &str, address: &Value| {
        let spec = json!({"clusterIP": address, "ports": [{"port": 80}]});
        merged(
            config_map(&scene.name, name),
            json!({"kind": "Service", "data": null, "spec": spec}),
        )
    };
    let web = scene.cluster.create(&expired(service("web", &Value::Null)));
    let headless = scene.cluster.create(&expired(service("headless", &"None".into())));
    scene.cli.run(format!("expired services -n {} --yes", scene.name)).succeeds();
    scene.cluster.create(&service("squatter", &web["spec"]["clusterIP"]));
    scene.cli.run(RESTORE).succeeds().has_steps("done", ["web", "headless"]);
    assert_eq!(scene.cluster.get(&headless)["spec"]["clusterIP"], "None");
}

#[test]
fn a_finished_job_comes_back_only_by_name() {
    let scene = Scene::config_maps(0);
    let (job, pod) = finished_job(scene.cluster, &scene.name, "report");
    scene.cli.run(format!("finished -n {} --older-than 0s --yes", scene.name)).succeeds();
    let run = scene.cli.run(RESTORE).succeeds().has_no_steps();
    assert_eq!(run.kept_names(), [name(&job), name(&pod)]);
    assert!(run.kept_reason("report").contains("run again"), "{run}");

    scene.cli.run(format!("{RESTORE} job/report")).succeeds().has_steps("done", ["report"]);
    assert!(scene.cluster.exists(&job) && !scene.cluster.exists(&pod));
}

#[test]
fn owner_references_are_repaired_kept_or_dropped() {
    let cluster = Cluster::shared_with_controllers();
    let (cli, space) = (cluster.cli(), cluster.namespace("owners"));
    let plain = |name| config_map(&space, name);
    let (stays, leaves) = (cluster.create(&plain("stays")), cluster.create(&plain("leaves")));
    let returns = cluster.create(&expired(plain("returns")));
    let [repaired, kept, dropped] = [("a", &returns), ("b", &stays), ("c", &leaves)]
        .map(|(name, owner)| cluster.create(&expired(owned_by(plain(name), owner))));
    cli.run(format!("expired configmaps -n {space} --yes --concurrency 1")).succeeds();
    cluster.delete(&leaves);

    cli.run(RESTORE).succeeds().has_steps("done", ["a", "b", "c", "returns"]);
    assert_eq!(owners(&cluster.get(&repaired)), [uid(&cluster.get(&returns))]);
    assert_eq!(owners(&cluster.get(&kept)), [uid(&stays)]);
    assert!(owners(&cluster.get(&dropped)).is_empty());
}

#[test]
fn a_namespace_comes_back_with_all_that_it_held_when_it_went() {
    let cluster = Cluster::shared_with_controllers();
    let (proxy, label) = (Proxy::start(cluster), unique("test"));
    let spaces = [unique("preview"), unique("preview")];
    cluster.create_all(spaces.iter().map(|it| labelled(expired(namespace(it)), "test", &label)));
    let owner = cluster.create(&config_map(&spaces[1], "owner"));
    let password = cluster.create(&owned_by(secret(&spaces[1], "password"), &owner));
    // This one arrives after the plan and the backup, while the first Namespace is being deleted.
    let (api, late) = (cluster.api(), config_map(&spaces[1], "late"));
    proxy.on(When::write().once(), Fault::before(move |_| api.ensure(&late)));
    proxy.on(When::write().once(), Fault::delay(UNJUDGED));

    let (cli, command) =
        (proxy.cli(), format!("expired namespaces -A -l test={label} --yes -o json"));
    cli.run(&command).exits(1).stderr_has("--backup-secrets");
    cli.run(format!("{command} --backup-secrets --concurrency 1"))
        .succeeds()
        .has_steps("done", &spaces);
    assert!(!cluster.exists(&password));

    let run = cli.run(RESTORE).succeeds().never_says(SECRET_DATA);
    let restored = cluster.get(&password);
    assert_eq!(restored["data"], password["data"]);
    assert_eq!(owners(&restored), [uid(&cluster.get(&owner))]);
    run.has_steps("done", [&spaces[0], &spaces[1], "owner", "password", "late"]);
}

#[test]
fn a_definition_comes_back_before_its_objects() {
    let scene = Scene::config_maps(0);
    let definition = crd("undo.example.com/v1", "Gadget", "gadgets", "Namespaced");
    scene.cluster.install_crds([labelled(expired(definition.clone()), "test", &scene.name)]);
    let gadgets = scene.cluster.create_all(["one", "two"].map(|name| {
        let metadata = json!({"name": name, "namespace": scene.name});
        json!({
            "apiVersion": "undo.example.com/v1", "kind": "Gadget",
            "metadata": metadata, "spec": {"is": name},
        })
    }));
    let run =
        scene.cli.run(format!("expired crds -A -l test={} --yes -o json", scene.name)).succeeds();
    assert_eq!(run.step(name(&definition))["contents"], json!({"Gadget": 2}));
    assert!(!scene.cluster.exists(&definition));

    scene.cli.run(RESTORE).succeeds().has_steps("done", [name(&definition), "one", "two"]);
    assert!(gadgets.iter().all(|gadget| scene.cluster.get(gadget)["spec"] == gadget["spec"]));
}

#[test]
fn of_a_patch_each_field_is_taken_back_that_has_not_changed_since() {
    let scene = Scene::config_maps(2);
    let patch = json!({"data": {"key": null, "added": "new"}, "metadata": {"labels": {"a": "b"}}});
    let guest = Guest::granted("read patch", "configmaps").read(config_maps_in(&scene.name));
    let run = guest.patch(0, patch.clone()).patch(1, patch).run(&scene.cli, "--yes -o json");
    let id = run.succeeds().has_steps("done", scene.names()).json()["run"].take();
    let edited = scene.cluster.patch(&scene.targets[1], json!({"data": {"added": "edited"}}));

    let run = scene.cli.run(format!("restore {} --yes -o json", id.as_str().unwrap()));
    run.exits(1).has_steps("done", scene.names()).stderr_has("changed data.added");
    let reverted = scene.cluster.get(&scene.targets[0]);
    assert_eq!(reverted["data"], scene.targets[0]["data"]);
    assert!(reverted["metadata"]["labels"].is_null());
    assert_eq!(scene.cluster.get(&edited)["data"], json!({"key": "value", "added": "edited"}));
}

#[test]
fn taking_back_a_patch_to_a_secret_does_not_show_its_data() {
    let scene = Scene::config_maps(0);
    let password = scene.cluster.create(&secret(&scene.name, "password"));
    let guest = Guest::granted("read patch", "secrets")
        .read(merged(query("secrets"), json!({"namespace": scene.name})))
        .patch(0, json!({"data": {"key": null}}));
    let id =
        guest.run(&scene.cli, "--yes --backup-secrets -o json").succeeds().json()["run"].take();
    let restore = format!("restore {} --yes --backup-secrets -o json", id.as_str().unwrap());
    scene.cli.run(restore).succeeds().never_says(SECRET_DATA);
    assert_eq!(scene.cluster.get(&password)["data"], password["data"]);
}

#[test]
fn a_delete_that_failed_at_first_is_restored_after_a_kill() {
    let scene = Scene::config_maps(1);
    let target = scene.cluster.patch(&scene.targets[0], finalizer());
    scene.proxy.on(When::write().once(), Fault::status(403));
    let run = scene.cli.spawn(scene.command("--watch --yes"));
    eventually("the second try is accepted", || !scene.cluster.is_alive(&target));
    run.stop(Signal::KILL);
    scene.cluster.patch(&target, json!({"metadata": {"finalizers": null}}));

    scene.cli.run("restore last --yes -o json").succeeds().has_steps("done", scene.names());
    assert!(scene.cluster.is_alive(&target));
}

#[test]
fn finalizers_come_back_though_they_were_cleared_by_an_earlier_try() {
    let scene = Scene::config_maps(1);
    let target = scene.cluster.patch(&scene.targets[0], finalizer());
    let touch = patching(scene.cluster, &target, labelled(json!({}), "touched", "yes"));
    scene.proxy.on(When::delete("configmaps").once(), Fault::before(touch));
    let guest = Guest::granted("read delete clear-finalizers", "configmaps")
        .read(merged(config_maps_in(&scene.name), json!({"name": name(&target)})))
        .propose(json!({"action": "delete", "target": 0, "clearFinalizers": true}));
    scene.assert_deleted(&guest.run(&scene.cli, "--yes -o json").succeeds(), [0]);

    scene.cli.run("restore last --yes").succeeds();
    assert_eq!(scene.cluster.get(&target)["metadata"]["finalizers"], json!(["example.com/hold"]));
}

#[test]
fn an_object_of_any_depth_comes_back() {
    let (cluster, cli) = (Cluster::shared(), Cluster::shared().cli());
    cluster.install_crds([crd("deep.example.com/v1", "Well", "wells", "Namespaced")]);
    let namespace = cluster.namespace("deep");
    let wells = format!("/apis/deep.example.com/v1/namespaces/{namespace}/wells");
    let spec = format!("{}1{}", r#"{"a":"#.repeat(130), "}".repeat(130));
    let metadata = &expired(json!({"metadata": {"name": "deep"}}))["metadata"];
    let well = format!(
        r#"{{"apiVersion": "deep.example.com/v1", "kind": "Well", "metadata": {metadata}, "spec": {spec}}}"#
    );
    let json = [("content-type", "application/json")];
    assert!(cluster.open("POST", &wells, &json, well.as_bytes()).unwrap().0.is_success());

    cli.run(format!("expired wells -n {namespace} --yes -o json")).has_steps("done", ["deep"]);
    cli.run("restore last --yes -o json").succeeds().has_steps("done", ["deep"]);
    assert!(cluster.request("GET", &format!("{wells}/deep"), &Value::Null).text().contains(&spec));
}

#[test]
fn restore_knows_a_cluster_by_more_than_its_address() {
    let scene = Scene::config_maps(2);
    scene.assert_deleted(&scene.run("--yes").succeeds(), 0..2);
    let first = scene.names()[0];
    let are_back = || Vec::from_iter(scene.targets.iter().map(|it| scene.cluster.exists(it)));
    let moved = format!("restore last cm/{first} --yes --server {}", scene.cluster.url());
    scene.cli.run(moved).succeeds();
    assert_eq!(are_back(), [true, false]);

    let another = |_: &Request, system: &mut Value| system["metadata"]["uid"] = json!("another");
    scene.proxy.on(When::resource("namespaces"), Fault::edit_objects(another));
    scene.cli.run("restore last --yes").exits(1).says("another cluster").says("--rebuilt-cluster");
    assert_eq!(are_back(), [true, false]);
    scene.cli.run("restore last --yes --rebuilt-cluster").succeeds();
    assert_eq!(are_back(), [true, true]);
}

#[test]
fn a_user_with_rights_in_two_namespaces_gets_owners_back_in_both() {
    let cluster = Cluster::shared();
    let [a, b] = ["a", "b"].map(|stem| cluster.namespace(stem));
    let user = cluster.user_in(&a, [rule("*", "*", "*")]);
    cluster.grant(&user, Some(&b), [rule("*", "*", "*")]);
    let owners_and_parts = [&a, &b].map(|ns| {
        let owner = cluster.create(&config_map(ns, "owner"));
        (cluster.create(&owned_by(config_map(ns, "part"), &owner)), owner)
    });
    let file = [&a, &b].map(|ns| config_map(ns, "part").to_string()).join("\n---\n");
    let cli = user.cli();
    cli.command("delete -f - --yes").stdin(file).run().succeeds();
    cli.run(RESTORE).succeeds();
    for (part, owner) in owners_and_parts {
        assert_eq!(owners(&cluster.get(&part)), [uid(&owner)]);
    }
}
