//! A plain API server plays kcp, and a proxy its logical clusters.

use e2e::objects::*;
use e2e::*;

use crate::systems::support::*;

const KCP_APIS: &str = "apis.kcp.io/v1alpha1";
const HOME: &str = "root:org:ws";
const LOCATOR: &str = "kcp.io/namespace-locator";

/// The label keys of the sync targets in [`HOME`], one for each test, worked out independently.
fn key(target: &str) -> &'static str {
    match target {
        "us-west1" => "6ohB8yeXhwqTQVuBzJRgqcRJTpRjX7yTZu5g5g",
        "doubts" => "ksPTqOxeFEYdAQWAwYo25yhTqRbqixiYbWAVM",
        "stranger" => "a4Z77ujUzIlxhsY2kb6s3VocDnka0lmUg7lTRc",
        "blind" => "b2kHgCZf0C3DwIZMW0n6OE6y3qvfgC1HmLyghs",
        "workspaces" => "3WLfR5ogpFIvo3yIQHBRSoVVK362d8XOnKnkvQ",
        "watched" => "22YI8fCGSUf0BQ0XFPNC3wuFhUepLxNTjsJYde",
        other => panic!("no key for {other}"),
    }
}

fn kcp() -> &'static Cluster {
    hub()
}

fn downstream() -> &'static Cluster {
    modern_hub()
}

fn both(kcp: &Access, downstream: &Access) -> Cli {
    Kubeconfig::new().context("kcp", kcp).context("west", downstream).cli()
}

fn as_admin() -> Cli {
    both(&kcp().admin(), &downstream().admin())
}

fn endpoints(namespace: &str, name: &str) -> Value {
    let metadata = json!({"namespace": namespace, "name": name});
    json!({"apiVersion": "v1", "kind": "Endpoints", "metadata": metadata})
}

fn volume() -> Value {
    local_pv(&unique("pv"), "upsynced", "node")
}

fn in_workspace(object: Value, workspace: &str) -> Value {
    merged(object, json!({"metadata": {"annotations": {"kcp.io/cluster": workspace}}}))
}

struct Target(Value);

impl Target {
    fn create(name: &str) -> Self {
        let target = json!({"apiVersion": KCP, "kind": "SyncTarget", "metadata": {"name": name}});
        Self(kcp().create(&in_workspace(target, HOME)))
    }

    fn command(&self, flags: &str) -> String {
        let name = name(&self.0);
        format!("upsync-orphans --bind downstream=west --sync-target {name} --yes -o json {flags}")
    }

    /// Creates an object in kcp as the syncer would.
    fn copy(&self, object: Value) -> Value {
        let label = format!("state.workload.kcp.io/{}", key(name(&self.0)));
        let object = merged(object, json!({"metadata": {"labels": {label: "Upsync"}}}));
        kcp().create(&merged(object, held_by("workload.kcp.io/syncer")))
    }

    fn locator(&self, workspace: &str, namespace: &str) -> Value {
        let target = json!({"cluster": HOME, "name": name(&self.0), "uid": uid(&self.0)});
        json!({"syncTarget": target, "cluster": workspace, "namespace": namespace})
    }

    /// Creates the downstream namespace that stands for one of kcp's, and returns its name.
    fn mirror(&self, namespace: &str) -> String {
        located(self.locator(HOME, namespace))
    }
}

fn located(locator: Value) -> String {
    let name = unique("kcp");
    let annotations = json!({"metadata": {"annotations": {LOCATOR: locator.to_string()}}});
    downstream().create(&merged(namespace(&name), annotations));
    name
}

#[test]
fn orphans_go_and_the_rest_stays_with_the_generated_roles() {
    let target = Target::create("us-west1");
    let [synced, old, abandoned] = ["synced", "old", "abandoned"].map(|it| kcp().namespace(it));
    let mirror = target.mirror(&synced);
    let old_style = json!({"syncTarget": {"cluster": null, "path": HOME}});
    let old_mirror = located(merged(target.locator(HOME, &old), old_style));
    let near_miss = located(target.locator("root:other", &abandoned));
    let disk = volume();
    downstream().create_all([
        pod(&mirror, "alive"),
        pod(&old_mirror, "alive"),
        pod(&near_miss, "homeless"),
        disk.clone(),
    ]);
    downstream().delete(&downstream().create(&merged(pod(&mirror, "ending"), held_by("a.b/c"))));

    let orphans =
        [pod(&synced, "lost"), endpoints(&synced, "alive"), pod(&abandoned, "homeless"), volume()]
            .map(|object| target.copy(object));
    let copies = [pod(&synced, "alive"), pod(&synced, "ending"), pod(&old, "alive"), disk]
        .map(|object| target.copy(object));
    let foreign = json!({"metadata": {"labels": {"state.workload.kcp.io/another": "Upsync"}}});
    let others =
        kcp().create_all([pod(&synced, "native"), merged(pod(&synced, "foreign"), foreign)]);

    let policy = "upsync-orphans --sync-target us-west1";
    let writer = least_privileged(kcp(), policy);
    let reader = least_privileged(downstream(), &format!("{policy} --role downstream"));
    assert!(!kcp().allows(&writer, "list", "", "secrets", None));
    assert!(!downstream().allows(&reader, "delete", "", "pods", None));

    let out = both(&writer, &reader).run(target.command(""));
    out.succeeds().has_steps("done", orphans.iter().map(name));
    assert!(orphans.iter().all(|orphan| !kcp().exists(orphan)));
    assert!(copies.iter().chain(&others).all(|object| kcp().get(object) == *object));
}

#[test]
fn a_doubtful_namespace_keeps_its_copies_and_the_others_go_on() {
    let target = Target::create("doubts");
    let [twice, unknown, clear] = ["twice", "unknown", "clear"].map(|it| kcp().namespace(it));
    let [first, second, _, garbled] =
        [&twice, &twice, &clear, &unknown].map(|it| target.mirror(it));
    let kept = [&twice, &unknown].map(|namespace| target.copy(pod(namespace, "doubtful")));
    target.copy(pod(&clear, "lost"));

    // Stored, a broken locator would cast doubt on the other tests' copies too.
    let (proxy, broken) = (Proxy::start(downstream()), garbled.clone());
    let garble = Fault::edit_objects(move |_, namespace| {
        if namespace["metadata"]["name"] == broken {
            namespace["metadata"]["annotations"][LOCATOR] = json!("{");
        }
    });
    proxy.on(When::resource("namespaces"), garble);

    let out = both(&kcp().admin(), &proxy.admin()).run(target.command("")).exits(1);
    let out = out.has_steps("done", ["lost"]).stderr_has(&format!("{first} and {second}"));
    out.stderr_has(&format!("{garbled} does not parse"));
    assert!(kept.iter().all(|copy| kcp().is_alive(copy)));
}

#[test]
fn a_downstream_that_does_not_know_the_target_needs_consent() {
    let target = Target::create("stranger");
    let namespace = kcp().namespace("synced");
    target.mirror(&namespace);
    let copies = [pod(&namespace, "web"), volume()].map(|object| target.copy(object));

    let wrong = target.command(&format!("--sync-target-cluster {HOME} --sync-target-uid wrong"));
    as_admin().run(&wrong).exits(1).has_no_steps().stderr_has("--allow-empty-downstream");
    let out = as_admin().run(format!("{wrong} --allow-empty-downstream"));
    out.succeeds().has_steps("done", copies.iter().map(name));
}

#[test]
fn a_type_that_downstream_cannot_answer_for_fails_alone() {
    let target = Target::create("blind");
    let namespace = kcp().namespace("synced");
    target.mirror(&namespace);
    let widget = json!({
        "apiVersion": "example.com/v1", "kind": "Widget",
        "metadata": {"namespace": namespace, "name": "unserved"},
    });
    kcp().install_crds([crd("example.com/v1", "Widget", "widgets", "Namespaced")]);
    let kept = [pod(&namespace, "unread"), widget].map(|object| target.copy(object));
    target.copy(config_map(&namespace, "lost"));
    let command = target.command("--resource pods --resource widgets --resource cm");

    let down = downstream().admin().at(format!("https://{}", Port::reserve()));
    both(&kcp().admin(), &down).run(&command).exits(1).has_no_steps().stderr_has("downstream");

    let limited = downstream().user([rule("list watch", "", "namespaces configmaps")]);
    let out = both(&kcp().admin(), &limited).run(&command).exits(1).has_steps("done", ["lost"]);
    out.stderr_has("pods: ").stderr_has("widgets: downstream does not serve");
    assert!(kept.iter().all(|copy| kcp().is_alive(copy)));
}

#[test]
fn a_missing_binding_context_or_system_says_what_is_needed() {
    let command = "upsync-orphans --sync-target none --yes";
    as_admin().run(command).exits(2).stderr_has("--bind downstream=");
    let unknown = as_admin().run(format!("{command} --bind downstream=east"));
    assert_ne!(unknown.stderr_has("east").stderr_has("context").code, Some(0));
    let command = format!("{command} --bind downstream=west");
    as_admin().run(&command).exits(1).stderr_has("no SyncTarget none");
    as_admin()
        .run(format!("{command} --context west"))
        .exits(1)
        .stderr_has("kcp")
        .stderr_has("installed");
}

/// Like kcp's, this wildcard serves APIBindings, and none of the types that they bind.
fn limit_the_wildcard(proxy: &Proxy) {
    kcp().install_crds([crd(KCP_APIS, "APIBinding", "apibindings", "Cluster")]);
    let version = json!({"groupVersion": KCP_APIS, "version": "v1alpha1"});
    let group = json!({"name": "apis.kcp.io", "versions": [version], "preferredVersion": version});
    for (path, discovery) in [
        ("/clusters/*/api", json!({"kind": "APIVersions", "versions": []})),
        ("/clusters/*/apis", json!({"kind": "APIGroupList", "groups": [group]})),
    ] {
        let when = When::under(path).and(move |request| request.path == path);
        let response = Response::new(200, "application/json", discovery.to_string());
        proxy.on(when, Fault::respond(response));
    }
    for bound in ["/api/v1/pods", "/apis/workload.kcp.io"] {
        proxy.on(When::under(&format!("/clusters/*{bound}")), Fault::status(404));
    }
}

/// Serves `/clusters/*` and `/clusters/root:NAME` from one server, on which the namespace `N` of
/// that logical cluster is stored as `N--NAME`.
fn logical_clusters() -> Proxy {
    fn split(path: &str) -> (&str, &str) {
        let path = path.strip_prefix("/clusters/").unwrap();
        path.split_at(path.find('/').unwrap_or(path.len()))
    }
    let proxy = Proxy::start(kcp());
    limit_the_wildcard(&proxy);
    proxy.on(When::under("/clusters/*").and(Request::is_write), Fault::status(405));
    let unprefix = Fault::edit_request(|request| {
        let (workspace, path) = split(&request.path);
        let namespace = format!("/namespaces/{}", request.namespace);
        let stored = format!("{namespace}--{}/", workspace.trim_start_matches("root:"));
        request.path = path.replace(&format!("{namespace}/"), &stored);
    });
    proxy.on(When::under("/clusters"), unprefix);
    let present = Fault::edit_objects(|request, object| {
        let (wanted, _) = split(&request.path);
        let stored = object["metadata"]["namespace"].as_str().unwrap_or_default().to_owned();
        match stored.split_once("--") {
            Some((namespace, name)) if wanted == "*" || wanted == format!("root:{name}") => {
                object["metadata"]["namespace"] = json!(namespace);
            }
            Some(_) => *object = Value::Null,
            None => {}
        }
    });
    proxy.on(When::under("/clusters"), present);
    proxy
}

#[test]
fn namesakes_are_judged_and_deleted_in_their_own_logical_clusters() {
    let (target, proxy) = (Target::create("workspaces"), logical_clusters());
    let shown = kcp().namespace("test");
    let [(a_web, a_db), (b_web, b_db)] = [("a", "web"), ("b", "db")].map(|(name, original)| {
        let (workspace, stored) = (format!("root:{name}"), format!("{shown}--{name}"));
        kcp().create(&namespace(&stored));
        let binding = json!({
            "apiVersion": KCP_APIS, "kind": "APIBinding", "metadata": {"name": name},
            "status": {"boundResources": [{"group": "", "resource": "pods"}]},
        });
        kcp().create(&in_workspace(binding, &workspace));
        downstream().create(&pod(&located(target.locator(&workspace, &shown)), original));
        let copy = |name| target.copy(in_workspace(pod(&stored, name), &workspace));
        (copy("web"), copy("db"))
    });

    let out = both(&proxy.admin(), &downstream().admin()).run(target.command("--all-workspaces"));
    let out = out.succeeds().has_steps("done", ["db", "web"]);
    assert_eq!(out.step("db")["prefix"], "/clusters/root:a");
    assert_eq!(out.step("web")["prefix"], "/clusters/root:b");
    assert_eq!(
        [a_web, a_db, b_web, b_db].map(|copy| kcp().exists(&copy)),
        [true, false, false, true]
    );
}

#[test]
fn watch_follows_a_deletion_downstream() {
    let target = Target::create("watched");
    let namespace = kcp().namespace("synced");
    let mirror = target.mirror(&namespace);
    let [original, _] = ["web", "db"].map(|name| downstream().create(&pod(&mirror, name)));
    let [web, db] = ["web", "db"].map(|name| target.copy(pod(&namespace, name)));

    let cli = as_admin();
    let mut running = cli.spawn(target.command("--watch"));
    running.wait_for_stderr("watching");
    assert!(kcp().is_alive(&web));
    downstream().delete(&original);
    running.wait_for_stdout("web");

    let lines = running.stop(Signal::TERM).succeeds().json_lines();
    assert_eq!(Vec::from_iter(lines.iter().map(|step| &step["outcome"])), ["done"]);
    assert!(!kcp().exists(&web) && kcp().is_alive(&db));
}
