//! A policy that has a name, or a parameter, which the host has gained since.

use e2e::objects::merged;
use e2e::{Cluster, json};

use crate::stub;

#[test]
fn a_policy_keeps_a_name_that_is_now_built_in() {
    let cli = Cluster::shared().cli();
    cli.write("policy.wasm", stub::component(&stub::manifest("where", &["read", "delete"])));
    cli.run("./policy.wasm --dry-run").succeeds();
    cli.run("policy install policy.wasm --yes").succeeds().stderr_has("hides the built-in");

    let plan = cli.run("where --dry-run -o json").succeeds();
    assert_eq!(plan.json()["policy"]["version"], "1.0.0");
    cli.write("plan.json", plan.stdout);
    cli.run("apply plan.json --yes").succeeds();
    let names = cli.run("policy list -o name").succeeds().stdout;
    assert_eq!(names.lines().filter(|name| *name == "where").count(), 1);

    cli.run("policy remove where").succeeds();
    cli.run("where --help").succeeds().stdout_has("--keep-newest");
}

#[test]
fn a_policy_keeps_a_name_that_is_now_a_command() {
    let cli = Cluster::shared().cli();
    let contexts =
        json!({"parameters": [{"name": "contexts", "type": "string", "help": "Its own"}]});
    let manifest = merged(stub::manifest("run", &["read", "delete"]), contexts);
    cli.write("policy.wasm", stub::component(&manifest));
    cli.run("policy install policy.wasm --yes").succeeds();
    let report = cli.run("run --contexts mine --dry-run -o json").succeeds().json();
    assert_eq!(report["arguments"], json!({"contexts": "mine"}));

    cli.run("policy remove run").succeeds();
    cli.run("run --help").succeeds().stdout_has("policies that a file lists");
}

#[test]
fn a_parameter_keeps_a_name_that_is_now_a_flag_of_the_host() {
    let cli = Cluster::shared().cli();
    let parameters = json!([
        {"name": "include", "type": "string", "help": "Its own"},
        {"name": "cascade-check", "type": "bool", "help": "Its own too"},
    ]);
    let more = json!({"parameters": parameters, "scan": {}});
    cli.write(
        "policy.wasm",
        stub::component(&merged(stub::manifest("sweep", &["read", "delete"]), more)),
    );
    cli.run("policy install policy.wasm --yes").succeeds();

    let flags = "--include mine --cascade-check --host-include pod/a --dry-run -o json";
    let report = cli.run(format!("sweep {flags}")).succeeds().json();
    assert_eq!(report["arguments"], json!({"include": "mine", "cascade-check": true}));
    assert_eq!(report["filters"]["include"], json!(["pod/a"]));

    let scan = cli.run("scan --include pod/a -o json").succeeds().json();
    let mut sections = scan["policies"].as_array().unwrap().iter();
    let section = sections.find(|it| it["policy"]["name"] == "sweep").unwrap();
    assert_eq!(section["command"], "kubectl cleanup sweep --host-include=pod/a");
    cli.run("policy rbac sweep --include mine").succeeds();
    cli.run("__complete sweep --inc").succeeds().stdout_has("Its own");
}
