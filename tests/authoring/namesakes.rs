//! An installed policy that has a name, or a parameter, which the host has gained since.

use std::fs;

use e2e::objects::merged;
use e2e::{Cli, Cluster, Value, json};
use sha2::{Digest, Sha256};

use crate::authoring::stub;

/// A home in which a release that lacked these names has installed the policy.
fn with_installed(name: &str, more: Value) -> Cli {
    let (cli, manifest) =
        (Cluster::shared().cli(), merged(stub::manifest(name, &["read", "delete"]), more));
    let (folder, component) = (cli.data_dir().join("policies"), stub::component(&manifest));
    let digest = format!("{:x}", Sha256::digest(&component));
    let record = json!({"formatVersion": 1, "sha256": digest, "manifest": manifest});
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join(format!("{name}.json")), record.to_string()).unwrap();
    fs::write(folder.join(format!("{name}.{digest}.wasm")), &component).unwrap();
    cli.write("policy.wasm", component);
    cli
}

#[test]
fn a_name_that_is_now_built_in_is_never_guessed() {
    let cli = with_installed("stuck", json!({}));
    cli.run("stuck --yes").exits(2).stderr_has("`policy.stuck`");
    cli.run("./policy.wasm --dry-run").succeeds();
    cli.run("policy install policy.wasm --yes").succeeds();

    let plan = cli.run("policy.stuck --dry-run -o json").succeeds();
    let digest = plan.json()["policy"]["digest"].clone();
    cli.write("plan.json", plan.stdout);
    assert_eq!(
        cli.run("apply plan.json --yes -o json").succeeds().json()["policy"]["digest"],
        digest
    );
    cli.write("cleanup.yaml", "policies: [{policy: stuck}]");
    let report = cli.run("run cleanup.yaml --dry-run -o json").succeeds().json();
    assert_eq!(report["members"][0]["policy"]["digest"], digest);

    cli.run("policy remove stuck").succeeds();
    cli.run("stuck --help").succeeds().stdout_has("do not go away");
    cli.run("policy install policy.wasm --yes").exits(1).stderr_has("a built-in policy's");
}

#[test]
fn a_command_keeps_its_name() {
    let cli = with_installed("run", json!({}));
    cli.run("run --help").succeeds().stdout_has("policies that a file lists");
    cli.run("--help").succeeds().stdout_has("policy.run");
    let report = cli.run("policy.run --dry-run -o json").succeeds().json();
    assert_eq!(report["policy"]["version"], "1.0.0");
}

#[test]
fn a_flag_keeps_its_name_and_is_not_taken_for_the_parameter() {
    let parameters = json!([{"name": "include", "type": "string", "help": "Its own"}]);
    let scan = json!({"arguments": ["--include=mine"]});
    let cli = with_installed("sweep", json!({"parameters": parameters, "scan": scan}));
    cli.run("sweep --include pod/a --yes").exits(2).stderr_has("--policy.include");

    let report =
        cli.run("sweep --policy.include mine --include pod/a --dry-run -o json").succeeds().json();
    assert_eq!(report["arguments"], json!({"include": "mine"}));
    assert_eq!(report["filters"]["include"], json!(["pod/a"]));

    let scan = cli.run("scan --include pod/a -o json").succeeds().json();
    let mut sections = scan["policies"].as_array().unwrap().iter();
    let section = sections.find(|it| it["policy"]["name"] == "sweep").unwrap();
    assert_eq!(section["command"], "kubectl cleanup sweep --policy.include=mine --include=pod/a");
    cli.run("policy rbac sweep --policy.include mine").succeeds();
    cli.run("__complete sweep --policy.inc").succeeds().stdout_has("Its own");
}
