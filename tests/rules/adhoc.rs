//! `kubectl cleanup where`.

use e2e::objects::*;
use e2e::*;

use crate::rules::support::*;

#[test]
fn a_cluster_scoped_type_is_deleted_without_a_namespace_flag_and_restored() {
    let (cluster, class) = (Cluster::shared(), unique("class"));
    let [released, bound] = ["Released", "Bound"].map(|phase| {
        let volume = cluster.create(&local_pv(&unique("pv"), &class, "node"));
        cluster.patch(&volume, json!({"metadata": {"finalizers": null}}));
        cluster.set_status(&volume, json!({"phase": phase}))
    });
    let cli = cluster.cli();
    let command = format!(
        r#"where pv 'object.status.phase == "Released" && object.spec.?storageClassName.orValue("") in ["{class}", "x"]'"#
    );
    cli.run(format!("{command} --older-than 30d {AT_ONCE}")).succeeds().has_no_steps();
    cli.run(format!("{command} -n default --yes")).exits(2).stderr_has("no namespace holds");
    cli.run(&command).exits(3);
    cli.run(format!("{command} -A {PLAN}")).succeeds().has_steps("planned", [name(&released)]);
    cli.run(format!("{command} {AT_ONCE}")).succeeds().has_steps("done", [name(&released)]);
    assert!(!cluster.exists(&released) && cluster.is_alive(&bound));

    cli.run("restore last --yes").succeeds();
    assert!(cluster.exists(&released));
}

#[test]
fn with_no_expression_something_else_must_pick_the_objects() {
    let cluster = Cluster::shared();
    let (ns, other) = (config_maps(&[("plain", json!({}))]), config_maps(&[]));
    for ns in [&ns, &other] {
        cluster.create(&labelled(config_map(ns, "web"), json!({"team": "web"})));
    }
    cluster.create(&labelled(pod(&ns, "web-pod"), json!({"team": "web"})));
    let cli = cluster.admin().in_namespace(&ns).cli();

    let slips = [
        ("where cm", "`--all`"),
        ("where cm --older-than 1s --keep-newest 1", "`--all`"),
        ("where cm ''", "empty"),
        ("where cm plain", "cm/plain"),
        ("where cm pods -l team=web", "pods,jobs"),
        ("where cm cm/plain", "whole type"),
        ("where cm object.metadata.name == x", "single quotes"),
        ("where cm --all --by object.kind", "--keep-newest"),
        ("where cm --all --keep-newest -1", "negative"),
        ("where configmpas --all", "did you mean `configmaps`?"),
    ];
    for (slip, said) in slips {
        cli.run(format!("{slip} --yes")).exits(2).stderr_has(said);
    }
    cli.run(format!("where cm --all {PLAN}")).succeeds().has_steps("planned", ["plain", "web"]);
    let out = cli.run(format!("where cm,pods -l team=web {AT_ONCE}"));
    out.succeeds().has_steps("done", ["web", "web-pod"]);
    assert!(exists(&ns, "plain") && exists(&other, "web"));
}

#[test]
fn objects_are_named_with_globs() {
    let ns = config_maps(&["run-1", "run-2", "runner", "x"].map(|name| (name, json!({}))));
    let cli = Cluster::shared().cli();
    let command = format!("where 'cm/run-*' configmap/x cm/typo -n {ns}");
    let out = cli.run(format!(r#"{command} 'object.metadata.name != "run-2"' {AT_ONCE}"#));
    let warnings = out.succeeds().has_steps("done", ["run-1", "x"]).json()["warnings"].clone();
    assert_eq!(warnings, json!(["found nothing called configmaps/typo"]));
}

#[test]
fn the_newest_are_counted_among_the_objects_that_the_filters_leave() {
    let (cluster, ns) = (Cluster::shared(), config_maps(&[]));
    for (name, team) in [("a-1", "a"), ("a-2", "a"), ("b-1", "b"), ("b-2", "b"), ("b-3", "b")] {
        cluster.create(&labelled(config_map(&ns, name), json!({"team": team})));
    }
    let leaving = json!({"metadata": {"finalizers": ["example.com/hold"]}});
    cluster.patch(&config_map(&ns, "b-3"), leaving);
    cluster.delete(&config_map(&ns, "b-3"));

    let cases: [(_, &[_]); _] = [
        ("cm --all", &["a-1", "a-2", "b-1", "b-3"]),
        ("cm --all --by object.metadata.labels.team", &["a-1", "b-1", "b-3"]),
        ("cm -l team=a", &["a-1"]),
        ("cm -l team!=b", &["a-1"]),
        ("'cm/a-*'", &["a-1"]),
        ("cm --include 'cm/a-*'", &["a-1"]),
    ];
    for (arguments, going) in cases {
        let out = cluster.cli().run(format!("where {arguments} --keep-newest 1 -n {ns} {PLAN}"));
        out.succeeds().has_steps("planned", going);
    }
    let by_missing = "--all --keep-newest 1 --by object.metadata.labels.missing";
    cluster.cli().run(format!("where cm -n {ns} {by_missing} {AT_ONCE}")).exits(1).has_no_steps();
}

#[test]
fn a_saved_plan_holds_the_expression_and_judges_it_again() {
    let go = json!({"state": "old, done"});
    let ns = config_maps(&[("a", go.clone()), ("b", go)]);
    let cli = Cluster::shared().cli();
    let plan = cli.run(format!(r#"where cm 'object.data.state == "old, done"' -n {ns} {PLAN}"#));
    cli.write("plan.json", plan.succeeds().stdout);
    Cluster::shared().patch(&config_map(&ns, "b"), json!({"data": {"state": "used"}}));

    cli.run(format!("apply plan.json {AT_ONCE}")).succeeds().has_steps("done", ["a"]);
    assert!(exists(&ns, "b"));
}

#[test]
fn a_watch_wakes_when_an_age_passes() {
    let ns = config_maps(&[]);
    let command = format!(r#"where cm 'age(object) > duration("3s")' -n {ns} --watch --yes"#);
    let mut watch = Cluster::shared().cli().spawn(command);
    watch.wait_for_stderr("watching");
    let map = Cluster::shared().create(&config_map(&ns, "brief"));
    Cluster::shared().wait_until_gone(&map);
    watch.stop(Signal::TERM).succeeds().says("brief");
}

#[test]
fn only_metadata_is_fetched_when_no_other_field_is_named() {
    let ns = config_maps(&[("a", json!({}))]);
    let proxy = Proxy::start(Cluster::shared());
    let command = r#"where cm 'object.kind == "ConfigMap" && age(object) < duration("1d")'"#;
    proxy.cli().run(format!("{command} -n {ns} {PLAN}")).succeeds().has_steps("planned", ["a"]);
    let lists = proxy.requests(When::list("configmaps"));
    let is_narrow = |it: &Request| it.header("accept").contains("PartialObject");
    assert!(!lists.is_empty() && lists.iter().all(is_narrow));
}
