//! Aggregated APIs that fail. They get a cluster of their own, since they stall its controllers.

use std::time::Duration;

use e2e::objects::*;
use e2e::*;

use crate::everyday::fixtures::*;

/// Far above what the runs take, and far below the minutes of a client that keeps retrying.
const NOT_MINUTES: Duration = Duration::from_secs(55);

#[test]
fn an_api_that_is_down_or_hangs_costs_seconds() {
    let cluster = Cluster::start();
    let cli = cluster.cli();
    let start = |command: &str, ns: &str| cli.spawn(format!("{command} -n {ns}"));
    let unused = format!("unused {AT_ONCE}");

    let metrics = Proxy::start(&cluster);
    metrics.on(When::any(), Fault::status(503));
    register(&cluster, "metrics.k8s.io", &metrics, "False");
    let ns = littered_namespace(&cluster);
    let out = start("expired --yes -o json", &ns).wait_within(NOT_MINUTES);
    out.succeeds().has_steps("done", ["stale"]).stderr_has("metrics.k8s.io");
    start(&unused, &ns).wait_within(NOT_MINUTES).succeeds().has_steps("done", ["orphan-map"]);

    let stuck = Proxy::start(&cluster);
    let gadgets = json!({
        "name": "gadgets", "kind": "Gadget", "namespaced": true,
        "verbs": ["list", "delete"],
    });
    let types = json!({
        "apiVersion": "v1", "kind": "APIResourceList",
        "groupVersion": "stuck.example.com/v1", "resources": [gadgets],
    });
    let discovery = When::discovery().and(|request| request.path.ends_with("/v1"));
    stuck.on(discovery, Fault::respond(Response::of_json(200, &types)));
    stuck.on(When::resource("gadgets"), Fault::hang());
    stuck.on(When::any(), Fault::status(404));
    register(&cluster, "stuck.example.com", &stuck, "True");
    let ns = littered_namespace(&cluster);
    eventually("its type is discovered", || {
        cli.kubectl("api-resources").run().stdout.contains("gadgets")
    });

    // Otherwise the cascade check meets that type too, and keeps everything.
    let start = |command: &str, ns: &str| start(&format!("{command} --cascade-check=off"), ns);
    let runs = ["expired --yes -o json", "finished --older-than 0s --yes -o json", &unused, "scan"];
    let [expired, finished, blind, scan] =
        runs.map(|command| start(command, &ns)).map(|run| run.wait_within(NOT_MINUTES));
    expired.exits(1).has_steps("done", ["stale"]).stderr_has("gadgets");
    finished.succeeds().has_steps("done", ["done", "done-pod"]);
    blind.exits(1).has_no_steps().stderr_has("--ignore-type gadgets.stuck.example.com");
    scan.exits(1).says("gadgets.stuck.example.com");

    let out = start(&format!("{unused} --ignore-type gadgets"), &ns).wait_within(NOT_MINUTES);
    out.succeeds().has_steps("done", ["orphan-map"]);
    assert!(
        cluster.is_alive(&secret(&ns, "orphan-secret"))
            && !cluster.exists(&config_map(&ns, "orphan-map"))
    );
}

/// Has the API server pass a group on to `backend`, and waits for its verdict on it.
fn register(cluster: &Cluster, group: &str, backend: &Proxy, available: &str) {
    let service = unique("backend");
    let on_loopback = json!({"spec": {"type": "ExternalName", "externalName": "localhost"}});
    cluster.create(&object("v1 Service", "default", &service, on_loopback));
    let spec = json!({
        "group": group, "version": "v1", "groupPriorityMinimum": 100, "versionPriority": 100,
        "service": {"namespace": "default", "name": service, "port": backend.port()},
        "insecureSkipTLSVerify": true,
    });
    let of = "apiregistration.k8s.io/v1 APIService";
    let registered = cluster.create(&object(of, "", &format!("v1.{group}"), json!({"spec": spec})));
    eventually("the API server has tried it", || {
        cluster.get(&registered)["status"]["conditions"][0]["status"] == available
    });
}
