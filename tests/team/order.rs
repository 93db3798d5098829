//! The `name` and the `after` of a run file's entries.

use e2e::objects::*;
use e2e::*;

use crate::team::support::*;

fn first_and_second(cli: Cli, ns: &str) -> Cli {
    with_file(cli, ns, &[entry('a', "name: first"), entry('b', "name: second, after: first")])
}

#[test]
fn an_entry_writes_nothing_until_the_objects_of_an_earlier_one_are_gone() {
    let (cluster, ns) = (Cluster::shared(), unique("order"));
    lettered(cluster, &ns, &["a", "b"]);
    let held = config_map(&ns, "a");
    cluster.patch(&held, json!({"metadata": {"finalizers": ["example.com/hold"]}}));
    let cli = first_and_second(cluster.cli(), &ns);

    cli.run("run cleanup.yaml --yes --timeout 1s").exits(1).says("[first]");
    assert!(cluster.is_alive(&config_map(&ns, "b")));

    let mut running = cli.spawn("run cleanup.yaml --yes");
    running.wait_for_stdout("second");
    cluster.patch(&held, json!({"metadata": {"finalizers": null}}));
    running.wait().succeeds().stdout_has(r#"[second] configmap "b" deleted"#);
}

#[test]
fn an_entry_does_not_run_after_one_that_failed_and_a_saved_plan_keeps_the_order() {
    let (cluster, ns) = (Cluster::shared(), unique("order"));
    lettered(cluster, &ns, &["a", "b"]);
    let proxy = Proxy::start(cluster);
    proxy.on(When::delete("configmaps").named("a"), Fault::status(403));
    let cli = first_and_second(proxy.cli(), &ns);
    cli.write("plan.json", cli.run(format!("run cleanup.yaml {PLAN}")).succeeds().stdout);
    for command in ["run cleanup.yaml --yes", "apply plan.json --yes"] {
        cli.run(command).exits(1).stderr_has("[second] it comes after first, which failed");
        assert_eq!(remaining(cluster, &ns), ["a", "b"]);
    }
}

#[test]
fn an_entry_finds_what_an_earlier_one_has_freed() {
    let (cluster, ns) = (Cluster::shared(), unique("order"));
    lettered(cluster, &ns, &["a", "b"]);
    let entries = [entry('a', ""), "  - {policy: ./last.yaml, after: where}\n".into()];
    let cli = with_file(cluster.cli(), &ns, &entries);
    let read = "read: {maps: {type: configmaps, by: object.metadata.namespace}}";
    cli.write(
        "last.yaml",
        format!("rule: last\ndelete: cm\n{read}\nwhen: size(maps[object.metadata.namespace]) == 1"),
    );
    cli.run(format!("run cleanup.yaml {PLAN}")).succeeds().has_steps("planned", ["a"]);
    cli.run(format!("run cleanup.yaml {AT_ONCE}")).succeeds().has_steps("done", ["a", "b"]);
}
