//! `unused`: its defaults, its reads, and what it does when it cannot see.

use e2e::objects::*;
use e2e::*;

use crate::everyday::fixtures::*;

#[test]
fn by_default_only_old_unmanaged_config_maps_are_planned() {
    let cluster = cluster();
    let ns = littered_namespace(cluster);
    let managed = labelled(config_map(&ns, "charted"), "app.kubernetes.io/managed-by", "Helm");
    cluster.create_all([config_map(&ns, "young-map"), managed]);
    let proxy = aged(cluster);
    let plan =
        |flags| proxy.cli().run(format!("unused -n {ns} --dry-run -o json {flags}")).succeeds();

    let out = plan("").has_steps("planned", ["orphan-map"]);
    assert!(out.kept_reason("young-map").contains("--older-than"), "{out}");
    let secrets = proxy.wait_for(When::list("secrets"));
    assert!(secrets.header("accept").contains("PartialObjectMetadataList"), "{secrets:?}");

    plan("--include-managed").has_steps("planned", ["charted", "orphan-map"]);
}

#[test]
fn a_workload_that_returns_while_the_plan_settles_keeps_its_config_map() {
    let cluster = cluster();
    let ns = cluster.namespace("settle");
    cluster.create_all(["wanted-again", "forgotten"].map(|name| config_map(&ns, name)));

    let mut run =
        cluster.cli().terminal(format!("unused -n {ns} --older-than 0s --settle 2s -o json"));
    run.wait_for_prompt();
    let volumes = json!([{"name": "a", "configMap": {"name": "wanted-again"}}]);
    cluster.create(&merged(pod(&ns, "returned"), json!({"spec": {"volumes": volumes}})));
    run.answer("y");
    run.wait().succeeds().has_steps("done", ["forgotten"]).has_steps("skipped", ["wanted-again"]);
}

#[test]
fn nothing_is_unused_while_its_users_cannot_be_looked_up() {
    let cluster = cluster();
    let ns = littered_namespace(cluster);
    let proxy = Proxy::start(cluster);
    proxy.on(When::list("databases"), Fault::status(500));
    proxy.on(When::list("pods"), Fault::status(403));
    let command = format!("unused -n {ns} {AT_ONCE}");

    let advice = "--ignore-type pods,databases.example.com";
    proxy.cli().run(&command).exits(1).has_no_steps().stderr_has(advice);
    assert_eq!(proxy.count(When::write()), 0);

    proxy.cli().run(format!("{command} {advice}")).succeeds().has_steps("done", ["orphan-map"]);
}

#[test]
fn nothing_is_unused_in_files() {
    let cli = Cli::without_kubeconfig();
    cli.write("map.json", config_map("shop", "lonely").to_string());
    let out = cli.run("unused -f map.json -A --older-than 0s -o json");
    out.exits(1).has_no_steps().stderr_has("from files");
}

#[test]
fn all_namespaces_cost_one_list_of_each_type() {
    let cluster = cluster();
    let [first, second] = [(); 2].map(|()| littered_namespace(cluster));
    let proxy = Proxy::start(cluster);

    let command = "unused -A --older-than 0s --cascade-check=off --dry-run -o json";
    let out = proxy.cli().run(command).succeeds();

    let planned = out.steps("planned");
    for ns in [first, second] {
        assert!(planned.iter().any(|step| step["namespace"] == ns), "{out}");
    }
    assert_eq!(proxy.count(When::any().and(|request| !request.namespace.is_empty())), 0);
    for resource in ["configmaps", "pods", "databases"] {
        let first_pages = When::list(resource).and(|list| list.parameter("continue").is_empty());
        assert_eq!(proxy.count(first_pages), 1, "{resource}");
    }
    for resource in ["events", "leases", "endpoints", "endpointslices"] {
        assert_eq!(proxy.count(When::resource(resource)), 0, "{resource}");
    }
}

#[test]
fn kinds_are_named_as_for_kubectl() {
    let cluster = cluster();
    let ns = littered_namespace(cluster);
    let run = |kinds| {
        cluster.cli().run(format!("unused {kinds} -n {ns} --older-than 0s --dry-run -o json"))
    };
    for kinds in ["cm,secret,pvc", "ConfigMap Secrets persistentvolumeclaims"] {
        run(kinds).succeeds().has_steps("planned", ORPHANS);
    }
    run("sa,role.rbac.authorization.k8s.io").succeeds().has_steps("planned", ["stale"]);
    for wrong in ["pods", "cm orphan-map", "roles.example.com"] {
        run(wrong).exits(2).stderr_has("choose from");
    }
}
