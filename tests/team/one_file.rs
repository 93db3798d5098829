//! `kubectl cleanup run FILE`.

use e2e::objects::*;
use e2e::*;

use crate::team::support::*;

fn scene(names: &[&str], entries: &[String]) -> (&'static Cluster, String, Cli) {
    let (cluster, ns) = (Cluster::shared(), unique("file"));
    lettered(cluster, &ns, names);
    let cli = with_file(cluster.cli(), &ns, entries);
    (cluster, ns, cli)
}

#[test]
fn there_is_one_plan_one_prompt_one_report_and_one_run_to_restore() {
    let (cluster, ns, cli) = scene(&["a", "ab", "b", "c"], &[entry('a', ""), entry('b', "")]);
    let unasked = cli.run("run cleanup.yaml").exits(3).stdout_has("POLICY").stdout_has("where#2");
    assert_eq!(unasked.stdout.matches("ACTION").count(), 1, "{unasked}");

    let mut run = cli.terminal("run cleanup.yaml");
    run.wait_for_prompt();
    run.answer("y");
    let output = run.wait().succeeds().says("3 to delete on").says("3 deleted");
    let said = format!("{}{}", output.stdout, output.stderr);
    assert_eq!(said.matches("Go on?").count(), 1, "{output}");
    assert_eq!(said.matches("configmap \"ab\"").count(), 1, "{output}");
    assert_eq!(remaining(cluster, &ns), ["c"]);

    let history = cli.run("history -o json").succeeds().json();
    assert_eq!(history["runs"].as_array().unwrap().len(), 1);
    assert_eq!(history["runs"][0]["deleted"], 3);
    cli.run(format!("restore last {AT_ONCE}")).succeeds().has_steps("done", ["a", "ab", "b"]);
    assert_eq!(remaining(cluster, &ns), ["a", "ab", "b", "c"]);
}

#[test]
fn a_no_at_the_prompt_holds_for_every_policy() {
    let (cluster, ns, cli) = scene(&["a", "b"], &[entry('a', ""), entry('b', "")]);
    let mut run = cli.terminal("run cleanup.yaml");
    run.wait_for_prompt();
    run.answer("n");
    run.wait().exits(3);
    assert_eq!(remaining(cluster, &ns), ["a", "b"]);
}

#[test]
fn its_dry_run_is_a_plan_and_a_step_taken_out_of_that_runs_for_no_policy() {
    let (cluster, ns, cli) = scene(&["a", "ab", "b"], &[entry('a', ""), entry('b', "")]);
    let plan = cli.run(format!("run cleanup.yaml {PLAN}")).succeeds();
    let mut plan = plan.has_steps("planned", ["a", "ab", "b"]).json();
    plan["steps"].as_array_mut().unwrap().retain(|step| step["name"] != "ab");
    cli.write("plan.json", plan.to_string());
    // The plan stands on its own.
    cli.write("cleanup.yaml", "");
    cli.run(format!("apply plan.json {AT_ONCE}")).exits(3).has_steps("done", ["a", "b"]);
    assert_eq!(remaining(cluster, &ns), ["ab"]);
}

#[test]
fn a_dry_run_in_which_no_policy_started_is_no_plan() {
    let absent = "  - {policy: where, targets: [nonesuches.example.com], selector: a}\n".to_owned();
    let (_, _, cli) = scene(&[], &[absent]);
    cli.write("plan.json", cli.run(format!("run cleanup.yaml {PLAN}")).exits(1).stdout);
    cli.run("apply plan.json --yes").exits(1).stderr_has("its dry run failed");
}

#[test]
fn a_step_that_is_struck_in_the_editor_runs_for_no_policy() {
    let (cluster, ns, cli) = scene(&["a", "ab", "b"], &[entry('a', ""), entry('b', "")]);
    let editor =
        format!("sh {}", cli.write("editor", r#"sed -i '/configmap.ab/d' "$1""#).display());
    let mut run = cli.command("run cleanup.yaml").env("EDITOR", editor).terminal();
    run.answer("e");
    run.wait().succeeds().says("2 deleted");
    assert_eq!(remaining(cluster, &ns), ["ab"]);
}

#[test]
fn one_that_fails_or_is_over_its_limit_does_not_stop_the_others() {
    let absent = "  - {policy: where, targets: [nonesuches.example.com], selector: a}\n".to_owned();
    let entries = [absent, entry('a', "max-deletes: 1"), entry('b', "max-deletes: 1")];
    let (cluster, ns, cli) = scene(&["a", "ax", "b"], &entries);
    let output = cli.run(format!("run cleanup.yaml {AT_ONCE}")).exits(1).has_steps("done", ["b"]);
    output.stderr_has("[where] ").stderr_has("[where#2] the plan holds 2 deletes");
    assert_eq!(remaining(cluster, &ns), ["a", "ax"]);
}

#[test]
fn a_policy_adds_to_the_exclusions_and_the_selector_of_the_defaults() {
    let (_, ns, cli) = scene(&["a", "ax", "axy", "axz", "x"], &[]);
    let defaults =
        format!("{{namespace: {ns}, exclude: cm/axy, selector: x=true, older-than: 9d}}");
    let entry = entry('a', "exclude: [cm/axz], older-than: 0s");
    cli.write("cleanup.yaml", format!("defaults: {defaults}\npolicies:\n{entry}"));
    cli.run(format!("run cleanup.yaml {PLAN}")).succeeds().has_steps("planned", ["ax"]);
}

#[test]
fn paths_begin_at_the_file() {
    let (_, ns, cli) = scene(&["a", "b"], &[]);
    cli.write(
        "git/rules/all.yaml",
        "rule: all\ndelete: configmaps\nwhen: object.metadata.name.size() == 1\n",
    );
    cli.write("git/spared.txt", "configmap/b\n");
    let entry = format!("{{policy: rules/all.yaml, namespace: {ns}, exclude: '@spared.txt'}}");
    cli.write(
        "git/cleanup.yaml",
        format!("\u{feff}# ours\r\n---\r\npolicies:\r\n- {entry}\r\n---\r\n"),
    );
    let plan =
        cli.run(format!("run git/cleanup.yaml {PLAN}")).succeeds().has_steps("planned", ["a"]);
    assert_eq!(plan.step("a")["policy"], "all");
}

#[test]
fn the_policies_share_their_lists() {
    let (cluster, ns, _) = scene(&["a", "b"], &[]);
    let proxy = Proxy::start(cluster);
    let alike = ["a", "b", "c"].map(|name| {
        format!("  - {{policy: where, targets: configmaps, expression: \"object.metadata.name == '{name}'\", cascade-check: 'off'}}\n")
    });
    let cli = with_file(proxy.cli(), &ns, &alike);
    cli.run(format!("run cleanup.yaml {PLAN}")).succeeds().has_steps("planned", ["a", "b"]);
    assert_eq!(proxy.count(When::list("configmaps")), 1);
}

#[test]
fn the_search_for_dependents_is_shared_too_and_fetches_only_metadata() {
    let (cluster, ns, _) = scene(&["a", "b"], &[]);
    let proxy = Proxy::start(cluster);
    let cli = with_file(proxy.cli(), &ns, &[entry('a', ""), entry('b', "")]);
    cli.run(format!("run cleanup.yaml {PLAN}")).succeeds().has_steps("planned", ["a", "b"]);
    let [list] = &proxy.requests(When::list("secrets"))[..] else { panic!("not one list") };
    assert!(list.header("accept").contains("PartialObjectMetadataList"));
}

#[test]
fn under_watch_each_policy_acts_on_what_comes() {
    let (cluster, ns, cli) = scene(&["a"], &[entry('a', ""), entry('b', "")]);
    let mut run = cli.spawn("run cleanup.yaml --watch --yes -o json");
    run.wait_for_stdout("\"name\":\"a\"");
    lettered(cluster, &ns, &["ab", "b", "c"]);
    run.wait_for_stdout("\"name\":\"ab\"");
    run.wait_for_stdout("\"name\":\"b\"");
    let lines = run.stop(Signal::TERM).succeeds().json_lines();
    assert_eq!(lines.len(), 3, "{lines:?}");
    assert!(lines.iter().any(|it| it["name"] == "b" && it["policy"] == "where#2"));
    assert_eq!(remaining(cluster, &ns), ["c"]);
}

#[test]
fn the_roles_that_policy_rbac_prints_are_enough_for_the_file() {
    let (cluster, ns, _) = scene(&["a"], &[]);
    let second = cluster.namespace("file");
    cluster.create(&merged(pod(&second, "b"), json!({"metadata": {"labels": {"b": "true"}}})));
    let pods = format!("  - {{policy: where, targets: pods, selector: b, namespace: {second}}}\n");
    let entries = [entry('a', ""), pods];
    let account = cluster.service_account(&ns, "cleaner");
    let flags = format!("--name {ns} --service-account {ns}:cleaner");
    let admin = with_file(cluster.cli(), &ns, &entries);
    let roles = admin.run(format!("policy rbac cleanup.yaml {flags}")).succeeds();
    let roles = cluster.create_all(yaml(&roles.stdout));
    let deletes = |role: &&Value| role["rules"].to_string().contains("delete");
    let kinds: Vec<_> = roles.iter().filter(deletes).map(|role| &role["kind"]).collect();
    assert_eq!(kinds, ["Role", "Role"]);

    let cli = with_file(account.cli(), &ns, &entries);
    eventually("the roles hold", || cli.run(format!("run cleanup.yaml {PLAN}")).code == Some(0));
    cli.run(format!("run cleanup.yaml {AT_ONCE}")).succeeds().has_steps("done", ["a", "b"]);
}

#[test]
fn where_takes_a_list_of_types_that_the_default_namespace_can_limit() {
    let entry =
        |types: &str| format!("  - {{policy: where, targets: [{types}], selector: a=true}}\n");
    let (_, _, cli) = scene(&["a", "b"], &[entry("pods, cm, jobs"), entry("cm, pv")]);
    let output = cli.run(format!("run cleanup.yaml {PLAN}")).exits(1).has_steps("planned", ["a"]);
    output.stderr_has("[where#2] the default `namespace` cannot limit");
}

#[test]
fn a_plan_applies_where_its_rules_have_moved() {
    let entries = ["a", "b"].map(|name| format!("  - policy: old/{name}.yaml\n"));
    let (cluster, ns, cli) = scene(&["a", "b", "c"], &entries);
    for name in ["a", "b"] {
        let rule = format!("rule: {name}\ndelete: cm\nwhen: object.metadata.name == '{name}'");
        cli.write(&format!("old/{name}.yaml"), rule);
    }
    cli.write("plan.json", cli.run(format!("run cleanup.yaml {PLAN}")).succeeds().stdout);
    std::fs::rename(cli.home().join("old"), cli.home().join("new")).unwrap();
    cli.run("apply plan.json --yes --policy new/b.yaml").exits(1).stderr_has("old/a.yaml");
    let piped = std::fs::read(cli.home().join("new/a.yaml")).unwrap();
    let command = cli.command("apply plan.json --yes --policy new/b.yaml --policy /dev/stdin");
    command.stdin(piped).run().succeeds();
    assert_eq!(remaining(cluster, &ns), ["c"]);
}

#[test]
fn its_roles_are_printed_from_standard_input_too_and_for_no_unknown_context() {
    let (cli, file) = (Cluster::shared().cli(), "policies: [{policy: finished}]");
    cli.command("policy rbac -").stdin(file).run().succeeds().stdout_has("jobs");
    cli.command("policy rbac - --context typo").stdin(file).run().exits(1).stderr_has("typo");
}
