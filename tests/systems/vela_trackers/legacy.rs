//! The 2021 layout.

use super::*;

impl App {
    fn listing(&self, revision: &str, names: &[&str]) -> Value {
        let references = Vec::from_iter(names.iter().map(|name| self.reference(name)));
        merged(self.tracker(revision), json!({"status": {"trackedResources": references}}))
    }

    fn owned(&self, name: &str, owners: &[&Value]) -> Value {
        let owners = Vec::from_iter(owners.iter().map(|owner| owner_reference(owner)));
        merged(config_map(&self.namespace, name), json!({"metadata": {"ownerReferences": owners}}))
    }

    fn connected(&self, members: &[&str]) -> Value {
        let connections = Vec::from_iter(members.iter().map(|name| json!({"clusterName": name})));
        self.with_env_binding(json!({"clusterConnections": connections}))
    }

    fn with_env_binding(&self, status: Value) -> Value {
        let policy = json!({"name": "envs", "type": "env-binding", "status": status});
        merged(self.object(), json!({"status": {"policy": [policy]}}))
    }

    /// Waits until the member's garbage collector has dealt with the trackers deleted so far.
    fn wait_for_the_collector(&self) {
        let tracker = member().create(&self.tracker(&unique("canary")));
        let canary = member().create(&self.owned("canary", &[&tracker]));
        member().delete(&tracker);
        member().wait_until_gone(&canary);
    }
}

#[test]
fn dropped_objects_go_while_carried_shared_and_skipped_ones_survive_the_collector() {
    let app = App::new(&[hub(), member()]);
    hub().create(&app.connected(&["local", "", "east"]));
    let on_hub = hub().create(&app.tracker("v1"));
    let life_long = annotated(app.tracker("v0"), "resourcetracker.oam.dev/life-long", "true");
    let [life_long, blocked, old, current] = [
        life_long,
        app.listing("v1", &["not-taken-over"]),
        app.listing("v2", &["dropped", "carried", "shared", "skipped", "missing"]),
        app.listing("v3", &["carried", "not-taken-over"]),
    ]
    .map(|tracker| member().create(&tracker));
    let dropped = member().create(&app.owned("dropped", &[&old]));
    let survivors = member().create_all([
        app.owned("carried", &[&current]),
        app.owned("shared", &[&old, &life_long]),
        app.owned("not-taken-over", &[&blocked]),
        annotated(app.owned("skipped", &[&old]), "app.oam.dev/skipGC", "true"),
    ]);
    app.wait_for_the_collector();

    let policy = format!("vela-trackers shop -n {}", app.namespace);
    let on_east = least_privileged(member(), &format!("{policy} --role east"));
    let proxy = Proxy::start(member());
    let cli = Kubeconfig::new()
        .context("hub", &least_privileged(hub(), &policy))
        .context("east-admin", &on_east.through(&proxy))
        .cli();
    let steps = [name(&on_hub), name(&old), "dropped", "skipped"];
    cli.run(app.command("--bind east=east-admin --dry-run")).succeeds().has_steps("planned", steps);
    let out =
        cli.run(app.command("--bind east=east-admin --yes")).succeeds().has_steps("done", steps);

    assert_eq!(out.step("dropped")["cluster"], "east");
    assert_eq!(proxy.requests(When::write()).last().unwrap().name, name(&old));
    app.wait_for_the_collector();
    assert!(!hub().exists(&on_hub) && !member().exists(&old) && !member().exists(&dropped));
    for object in survivors.iter().chain([&life_long, &blocked, &current]) {
        assert!(member().is_alive(object), "{} is gone\n{out}", name(object));
    }
}

#[test]
fn a_run_file_binds_a_role_for_the_policies_that_have_it_and_its_plan_and_undo_follow() {
    let app = App::new(&[hub(), member()]);
    hub().create(&app.connected(&["east"]));
    let tracker = member().create(&app.tracker("v1"));
    let litter =
        annotated(config_map(&app.namespace, "old"), "kubectl-cleanup/expires", "2020-01-01");
    let [on_hub, on_east] = [hub(), member()].map(|cluster| cluster.create(&litter));
    let contexts = Kubeconfig::new().context("hub", &hub().admin());
    let cli = contexts.context("east-admin", &member().admin()).cli();
    let policies = "[{policy: vela-trackers, app: shop}, {policy: expired, types: cm}]";
    let file = format!("defaults: {{namespace: {}}}\npolicies: {policies}", app.namespace);
    cli.write("cleanup.yaml", file);

    let plan = cli.run("run cleanup.yaml --bind east=east-admin --dry-run -o json").succeeds();
    cli.write("plan.json", plan.stdout);
    let steps = [name(&tracker), "old"];
    cli.run("apply plan.json --yes -o json").succeeds().has_steps("done", steps);
    assert!(!member().exists(&tracker) && !hub().exists(&on_hub) && member().is_alive(&on_east));

    cli.run("restore last --yes -o json").succeeds().has_steps("done", steps);
    assert!(member().exists(&tracker) && !hub().exists(&tracker) && hub().exists(&on_hub));
}

#[test]
fn a_member_behind_the_gateway_is_collected_while_others_are_down() {
    let app = App::new(&[hub(), member()]);
    hub().create(&app.connected(&["east", "unplugged", "cut-off", "without-vela"]));
    let left = ["v1", "v2"].map(|revision| member().create(&app.tracker(revision)));

    let proxy = Proxy::start(hub());
    proxy.route(&gateway("east"), member());
    proxy.on(When::under(&gateway("cut-off")), Fault::status(503));
    proxy.route(&gateway("without-vela"), member());
    let hide_vela = Fault::edit_response(|_, response| {
        response.edit(|discovery| {
            if let Some(Value::Array(groups)) = discovery.get_mut("items") {
                groups.retain(|group| group["metadata"]["name"] != "core.oam.dev");
            }
        });
    });
    proxy.on(When::under(&gateway("without-vela")), hide_vela);
    let unplugged = Port::reserve();
    let down = member().admin().at(format!("https://{unplugged}"));
    let cli = Kubeconfig::new().context("hub", &proxy.admin()).context("down", &down).cli();

    let out = cli.run(app.command("--bind unplugged=down --yes")).exits(1);
    let out = out.has_steps("done", left.iter().map(name));
    let errors = out.json()["errors"].take();
    let mut failed =
        Vec::from_iter(errors.as_array().unwrap().iter().map(|it| it["part"].as_str()));
    failed.sort();
    assert_eq!(failed, [Some("cut-off"), Some("unplugged")], "{out}");
    assert!(left.iter().all(|tracker| !member().exists(tracker)));
}

#[test]
fn applied_resources_name_the_members_only_when_the_binding_does_not_decode() {
    let app = App::new(&[hub()]);
    let applied = json!({"status": {"appliedResources": [{"cluster": "east"}]}});
    let stored = hub().create(&merged(app.connected(&[]), applied));
    let old = member().create(&app.tracker("v1"));
    let proxy = Proxy::start(hub());
    proxy.route(&gateway("east"), member());

    proxy.cli().run(app.command("--yes")).succeeds().has_no_steps();
    hub().set_status(
        &stored,
        app.with_env_binding(json!({"clusterConnections": 7}))["status"].take(),
    );
    proxy.cli().run(app.command("--yes")).succeeds().has_steps("done", [name(&old)]);
}

#[test]
fn nothing_is_outdated_until_the_rollout_has_succeeded() {
    let (app, cli) = (App::new(&[hub()]), hub().cli());
    let stored = hub().create(&merged(app.object(), json!({"status": {"status": "rendering"}})));
    let old = hub().create(&app.tracker("v1"));
    cli.run(app.command("--yes")).succeeds().has_no_steps().stderr_has("has not succeeded");

    let own_collection_failed = json!({
        "type": "GCAfterWorkflow", "status": "False", "reason": "ReconcileError",
        "lastTransitionTime": "2030-01-01T00:00:00Z",
    });
    hub().set_status(
        &stored,
        json!({"conditions": [own_collection_failed], "observedGeneration": 1}),
    );
    hub().patch(&stored, json!({"spec": {"components": [{"name": "web", "type": "webservice"}]}}));
    cli.run(app.command("--yes")).succeeds().has_no_steps().stderr_has("not yet seen");

    // The condition may be left from an earlier rollout.
    let workflow = |phase| {
        let steps = json!([{"id": "1", "name": "deploy", "phase": phase}]);
        json!({"mode": "DAG", "suspend": false, "terminated": false, "finished": false, "steps": steps})
    };
    for (status, phase) in [("workflowSuspending", "succeeded"), ("runningWorkflow", "running")] {
        let status =
            json!({"observedGeneration": 2, "status": status, "workflow": workflow(phase)});
        hub().set_status(&stored, status);
        cli.run(app.command("--yes")).succeeds().has_no_steps().stderr_has("has not succeeded");
    }

    hub().set_status(&stored, json!({"workflow": workflow("succeeded")}));
    cli.run(app.command("--yes")).succeeds().has_steps("done", [name(&old)]);
}

#[test]
fn a_kept_object_keeps_its_tracker_and_the_trackers_other_objects() {
    let app = App::new(&[hub()]);
    hub().create(&app.object());
    let old = hub().create(&app.listing("v1", &["precious", "plain"]));
    hub().create(&annotated(app.owned("precious", &[&old]), "kubectl-cleanup/keep", "true"));
    hub().create(&app.owned("plain", &[&old]));
    let out = hub().cli().run(app.command("--yes")).succeeds().has_no_steps();
    assert_eq!(out.kept_names(), ["plain", "precious", name(&old)]);
}

#[test]
fn all_takes_every_tracker_once_the_application_is_terminating_or_gone() {
    let app = App::new(&[hub()]);
    let stored =
        hub().create(&merged(app.object(), held_by("app.oam.dev/resource-tracker-finalizer")));
    let life_long = annotated(app.tracker("v0"), "resourcetracker.oam.dev/life-long", "true");
    let on_hub = hub().create_all([life_long, app.tracker("v3")]);
    let on_member = member().create(&app.tracker("v3"));
    let proxy = Proxy::start(hub());
    proxy.route(&gateway("east"), member());
    let cli = proxy.cli();

    cli.run(app.command("--all --yes")).exits(1).has_no_steps().stderr_has("live application");
    hub().delete(&stored);
    cli.run(app.command("--all --yes")).succeeds().has_steps("done", on_hub.iter().map(name));

    hub().patch(&stored, no_finalizers());
    cli.run(app.command("--yes")).exits(1).stderr_has("no application").stderr_has("--all");
    let out = cli.run(app.command("--all --yes --cluster-name east")).succeeds();
    out.has_steps("done", [name(&on_member)]).stderr_has("only the hub and the members given");
}
