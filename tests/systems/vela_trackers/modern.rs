//! The layout since Vela 1.2.

use super::*;

const FINALIZER: &str = "resourcetracker.core.oam.dev/finalizer";
const SHARED_BY: &str = "app.oam.dev/shared-by";
const VERSION: &str = "app.oam.dev/publishVersion";

/// `[{"apiVersion":"v1","kind":"Namespace","name":"NAME"}]`, as the gzip and zstd programs pack it.
const PACKED: [(&str, &str, &str); 4] = [
    (
        "gzip",
        "default",
        "H4sIAAAAAAAAA4uuVkosyAxLLSrOzM9TslIqM1TSUcrOzEsBsv0Sc1OLCxKTU4FCeUA2UCglNS2xNKdEqTYWAFnO/FA5AAAA",
    ),
    (
        "gzip",
        "gone",
        "H4sIAAAAAAAAA4uuVkosyAxLLSrOzM9TslIqM1TSUcrOzEsBsv0Sc1OLCxKTU4FCeUA2UCg9Py9VqTYWAD1B3wc2AAAA",
    ),
    (
        "zstd",
        "default",
        "KLUv/QRYyQEAW3siYXBpVmVyc2lvbiI6InYxIiwia2luZCI6Ik5hbWVzcGFjZSIsIm5hbWUiOiJkZWZhdWx0In1d+wP8GQ==",
    ),
    (
        "zstd",
        "gone",
        "KLUv/QRYsQEAW3siYXBpVmVyc2lvbiI6InYxIiwia2luZCI6Ik5hbWVzcGFjZSIsIm5hbWUiOiJnb25lIn1dStzmhA==",
    ),
];

impl App {
    fn typed(&self, revision: &str, r#type: &str, generation: i64) -> Value {
        let spec = json!({"spec": {"type": r#type, "applicationGeneration": generation}});
        merged(merged(self.tracker(revision), spec), held_by(FINALIZER))
    }

    fn versioned(&self, generation: i64) -> Value {
        self.typed(&format!("v{generation}"), "versioned", generation)
    }

    /// Creates the application, and changes it until it is at its second generation.
    fn deploy(&self) -> Value {
        let stored = modern_hub().create(&self.object());
        modern_hub()
            .patch(&stored, json!({"spec": {"components": [{"name": "web", "type": "task"}]}}))
    }
}

#[test]
fn an_outdated_tracker_is_deleted_and_left_to_velas_finalizer() {
    let (hub, app) = (modern_hub(), App::new(&[modern_hub()]));
    app.deploy();
    let old = hub.create(&app.versioned(1));
    let lasting = [app.typed("root", "root", 0), app.typed("comp-rev", "component-revision", 0)];
    let kept = hub.create_all(lasting.into_iter().chain([app.versioned(2)]));

    let cli = least_privileged(hub, &format!("vela-trackers shop -n {}", app.namespace)).cli();
    let running = cli.spawn(app.command("--yes"));
    eventually("the tracker terminates", || !hub.is_alive(&old));
    assert_eq!(hub.get(&old)["metadata"]["finalizers"], json!([FINALIZER]));
    hub.patch(&old, no_finalizers());
    running.wait().succeeds().has_steps("done", [name(&old)]);
    assert!(kept.iter().all(|tracker| hub.is_alive(tracker)));
}

#[test]
fn what_vela_deletes_with_a_tracker_is_shown_guarded_and_backed_up() {
    let (hub, app) = (modern_hub(), App::new(&[modern_hub(), member()]));
    app.deploy();
    let map = |name| config_map(&app.namespace, name);
    let data = json!({"data": {"orders": "many"}});
    let taken = [(hub, "on-hub"), (member(), "on-east")]
        .map(|(cluster, name)| (cluster, cluster.create(&merged(map(name), data.clone()))));
    hub.create_all(
        [map("serving"), map("skipped"), annotated(map("shared"), SHARED_BY, "prod/blog")]
            .map(|spared| annotated(spared, "kubectl-cleanup/keep", "true")),
    );
    let listing = |generation, references: Value| {
        let spec = json!({"spec": {"managedResources": references}});
        hub.create(&merged(app.versioned(generation), spec))
    };
    listing(2, json!([app.reference("serving")]));
    let old = listing(
        1,
        json!([
            app.reference("on-hub"),
            merged(app.reference("on-east"), json!({"cluster": "east"})),
            app.reference("serving"),
            merged(app.reference("skipped"), json!({"skipGC": true})),
            app.reference("shared"),
        ]),
    );

    let proxy = Proxy::start(hub);
    proxy.route(&gateway("east"), member());
    let cli = proxy.cli();
    for (cluster, object) in &taken {
        cluster.patch(object, annotated(json!({}), "kubectl-cleanup/keep", "true"));
        let out = cli.run(app.command("--yes")).succeeds().has_no_steps();
        assert!(out.kept_reason(name(&old)).contains(name(object)), "{out}");
        cluster.patch(object, json!({"metadata": {"annotations": null}}));
    }

    let running = cli.spawn(app.command("--yes"));
    eventually("the tracker terminates", || !hub.is_alive(&old));
    taken.iter().for_each(|(cluster, object)| cluster.delete(object));
    hub.patch(&old, no_finalizers());
    let out = running.wait().succeeds().has_steps("done", [name(&old)]);
    assert_eq!(out.step(name(&old))["contents"], json!({"ConfigMap": 2}), "{out}");

    cli.run("restore last --yes").succeeds().says("Vela would delete it again");
    assert!(!hub.exists(&old));
    assert!(taken.iter().all(|(cluster, object)| cluster.get(object)["data"] == object["data"]));
}

#[test]
fn named_types_narrow_the_generated_roles() {
    let (hub, app) = (modern_hub(), App::new(&[modern_hub()]));
    app.deploy();
    hub.create(&config_map(&app.namespace, "settings"));
    let listing = json!({"spec": {"managedResources": [app.reference("settings")]}});
    let old = hub.create(&merged(merged(app.versioned(1), listing), no_finalizers()));
    hub.create(&app.versioned(2));

    let policy = format!("vela-trackers shop -n {} --resource cm --name narrow", app.namespace);
    let account = least_privileged(hub, &policy);
    assert!(!hub.allows(&account, "delete", "", "secrets", None));
    assert!(!hub.allows(&account, "delete", "core.oam.dev", "applications", Some(&app.namespace)));
    let cli = account.cli();
    cli.run(app.command("--resource pods --yes")).exits(1).has_no_steps().stderr_has("leaves out");
    cli.run(app.command("--resource cm --yes")).succeeds().has_steps("done", [name(&old)]);
}

#[test]
fn a_publish_version_decides_and_any_doubt_keeps_every_tracker() {
    let (hub, app) = (modern_hub(), App::new(&[modern_hub()]));
    let stored = app.deploy();
    let [first, second] = [1, 2].map(|generation| hub.create(&app.versioned(generation)));
    let cli = hub.cli();
    let plan = || cli.run(app.command("--dry-run")).succeeds();
    let published = annotated(json!({}), VERSION, "beta");

    hub.patch(&stored, published.clone());
    plan().has_no_steps().stderr_has("no current tracker");
    hub.patch(&first, published.clone());
    plan().has_no_steps().stderr_has("later generation than the current");
    hub.patch(&first, annotated(json!({}), VERSION, "alpha"));
    hub.patch(&second, published);
    plan().has_steps("planned", [name(&first)]);

    hub.patch(&second, json!({"metadata": {"labels": {"app.oam.dev/uid": "another"}}}));
    plan().has_no_steps().stderr_has("another application");
    let ours = json!({"labels": {"app.oam.dev/uid": uid(&stored)}});
    hub.patch(&second, json!({"metadata": ours, "spec": {"applicationGeneration": 3}}));
    plan().has_no_steps().stderr_has("later generation");
    let policy = json!({"type": "garbage-collect", "properties": {"keepLegacyResource": true}});
    hub.patch(&stored, json!({"spec": {"policies": [policy]}}));
    plan().has_no_steps().stderr_has("keepLegacyResource");
}

#[test]
fn with_the_application_gone_a_tracker_is_released_only_if_nothing_that_it_manages_is_left() {
    let (hub, app) = (modern_hub(), App::new(&[modern_hub(), member()]));
    hub.create(&config_map(&app.namespace, "on-hub"));
    member().create(&config_map(&app.namespace, "on-east"));
    let with_spec = |revision: &str, spec| {
        hub.create(&merged(app.typed(revision, "versioned", 1), json!({"spec": spec})))
    };
    let managing = |revision, cluster: &str, name| {
        let reference = merged(app.reference(name), json!({"cluster": cluster}));
        with_spec(revision, json!({"managedResources": [reference]}))
    };
    let mut released = vec![managing("empty", "east", "on-hub"), managing("hanging", "", "gone")];
    hub.delete(&released[1]);
    let skipped = merged(app.reference("on-hub"), json!({"skipGC": true}));
    released.push(with_spec("skipping", json!({"managedResources": [skipped]})));
    let blogs = annotated(config_map(&app.namespace, "blogs"), SHARED_BY, "prod/blog");
    let let_go = [hub.create(&blogs), hub.get(&config_map(&app.namespace, "on-hub"))];
    released.push(managing("sharing", "", "blogs"));
    let shared = json!({"metadata": {"finalizers": [FINALIZER, "example.com/audit"]}});
    let audited = hub.patch(&managing("audited", "", "gone"), shared);
    let mut kept = vec![
        (managing("hub", "local", "on-hub"), "on-hub in cluster local"),
        (managing("east", "east", "on-east"), "on-east in cluster east"),
    ];
    for (r#type, name, data) in PACKED {
        let compression = json!({"compression": {"type": r#type, "data": data}});
        let tracker = with_spec(&format!("{type}-{name}"), compression);
        match name {
            "default" => kept.push((tracker, "Namespace default")),
            _ => released.push(tracker),
        }
    }
    let unknown = managing("unknown", "cut-off", "anything");

    let proxy = Proxy::start(hub);
    proxy.route(&gateway("east"), member());
    proxy.on(When::under(&gateway("cut-off")), Fault::status(403));
    let cli = proxy.cli();
    // A compressed tracker may hold a Secret.
    cli.run("key").succeeds();
    let running = cli.spawn(app.command("--all --yes --show-kept"));
    eventually("the audited tracker terminates", || !hub.is_alive(&audited));
    assert_eq!(hub.get(&audited)["metadata"]["finalizers"], json!(["example.com/audit"]));
    hub.patch(&audited, no_finalizers());

    let done = released.iter().chain([&audited, &audited]).map(name);
    let out = running.wait().exits(1).has_steps("done", done).stderr_has("cluster cut-off");
    assert!(released.iter().all(|tracker| !hub.exists(tracker)) && hub.get(&unknown) == unknown);
    assert!(let_go.iter().all(|object| hub.get(object) == *object));
    for (tracker, left) in kept {
        assert!(
            hub.get(&tracker) == tracker && out.kept_reason(name(&tracker)).contains(left),
            "{out}"
        );
    }
}

#[test]
fn a_namespace_that_holds_what_the_current_tracker_lists_keeps_its_old_tracker() {
    let (hub, app) = (modern_hub(), App::new(&[modern_hub()]));
    app.deploy();
    let work = hub.namespace("work");
    hub.create(&config_map(&work, "serving"));
    let listing = |generation, reference: Value| {
        hub.create(&merged(
            app.versioned(generation),
            json!({"spec": {"managedResources": [reference]}}),
        ))
    };
    listing(2, merged(app.reference("serving"), json!({"namespace": work})));
    let old = listing(1, json!({"apiVersion": "v1", "kind": "Namespace", "name": work}));

    let run = hub.cli().run(app.command("--yes --show-kept")).succeeds().has_no_steps();
    assert!(run.kept_reason(name(&old)).contains("serving"), "{run}");
    assert!(hub.is_alive(&old));
}
