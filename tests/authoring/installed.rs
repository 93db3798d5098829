//! `policy install`, `list`, `show` and `remove`, and what the host refuses to load.

use std::fs;

use e2e::objects::merged;
use e2e::{Cli, Cluster, Value, json};
use sha2::{Digest, Sha256};

use crate::authoring::stub;

/// Writes `policy.wasm`, and gives its digest.
fn write(cli: &Cli, manifest: &Value) -> String {
    let component = stub::component(manifest);
    cli.write("policy.wasm", &component);
    format!("{:x}", Sha256::digest(component))
}

fn install(cli: &Cli, manifest: &Value) -> String {
    let digest = write(cli, manifest);
    cli.run("policy install policy.wasm --yes").succeeds();
    digest
}

#[track_caller]
fn assert_installed(cli: &Cli, digest: &str) {
    cli.run("policy show sweep").succeeds().stdout_has(digest);
}

#[track_caller]
fn assert_nothing_installed(cli: &Cli) {
    assert_eq!(cli.data_dir().join("policies").read_dir().into_iter().flatten().count(), 0);
}

#[test]
fn a_policy_is_installed_listed_shown_run_and_removed() {
    let cli = Cluster::shared().cli();
    let digest = install(&cli, &stub::manifest("sweep", &["read", "delete"]));
    fs::remove_file(cli.home().join("policy.wasm")).unwrap();

    let list = cli.run("policy list").succeeds().stdout_has("stale-local-pvs");
    let row = list.stdout.lines().find(|row| row.starts_with("sweep")).unwrap();
    assert!(
        ["1.0.0", "installed", &digest[..12], "Sweep up"].iter().all(|it| row.contains(it)),
        "{list}"
    );
    cli.run("policy show sweep")
        .succeeds()
        .stdout_has(&digest)
        .stdout_has("read, delete: configmaps");
    cli.run("--help").succeeds().stdout_has("Sweep up");
    let report = cli.run("sweep --yes -o json").succeeds().has_no_steps().json();
    assert!(report["policy"]["digest"].as_str().unwrap().ends_with(&digest));

    cli.run("policy remove sweep").succeeds();
    assert_nothing_installed(&cli);
    cli.run("sweep --yes").exits(2).stderr_has("sweep");
    assert_ne!(cli.run("policy remove sweep").stderr_has("sweep").code, Some(0));
    assert_ne!(cli.run("policy remove expired").stderr_has("built").code, Some(0));
}

#[test]
fn install_shows_the_grants_and_asks() {
    let cli = Cli::without_kubeconfig();
    let digest = write(&cli, &stub::manifest("sweep", &["read", "delete"]));
    cli.run("policy install policy.wasm").exits(3).says("read, delete: configmaps").says("--yes");
    let mut declined = cli.terminal("policy install policy.wasm");
    declined.answer("n");
    declined.wait().exits(3).says("read, delete: configmaps");
    assert_nothing_installed(&cli);

    let mut accepted = cli.terminal("policy install policy.wasm");
    accepted.answer("y");
    accepted.wait().succeeds();
    assert_installed(&cli, &digest);
}

#[test]
fn an_upgrade_asks_only_if_it_widens_the_grants() {
    let cli = Cli::without_kubeconfig();
    install(&cli, &stub::manifest("sweep", &["read", "patch"]));
    let narrower = write(&cli, &stub::manifest("sweep", &["read"]));
    cli.run("policy install policy.wasm").succeeds();
    assert_installed(&cli, &narrower);

    let wider = [
        json!({"resources": ["configmaps"], "verbs": ["read", "delete"]}),
        json!({"resources": ["configmaps", "secrets"], "verbs": ["read"]}),
        json!({"resources": ["*"], "verbs": ["read"]}),
        json!({"resources": ["configmaps"], "verbs": ["read"], "prefix": "/clusters/*"}),
    ];
    let mut digest = String::new();
    for grant in wider {
        let mut manifest = stub::manifest("sweep", &[]);
        manifest["grants"] = json!([grant]);
        digest = write(&cli, &manifest);
        cli.run("policy install policy.wasm").exits(3);
        assert_installed(&cli, &narrower);
    }
    cli.run("policy install policy.wasm --yes").succeeds().says("/clusters/*");
    assert_installed(&cli, &digest);
    assert_eq!(cli.data_dir().join("policies").read_dir().unwrap().count(), 2, "no old component");
}

#[test]
fn an_upgrade_that_leaves_its_namespace_or_joins_scan_asks() {
    let cli = Cli::without_kubeconfig();
    let confined =
        merged(stub::manifest("sweep", &["read", "delete"]), json!({"namespace": "targets"}));
    let digest = install(&cli, &confined);
    for (change, warning) in [
        (json!({"namespace": "one"}), "`-n` does not limit"),
        (json!({"scan": {}}), "`scan` runs it"),
    ] {
        write(&cli, &merged(confined.clone(), change));
        cli.run("policy install policy.wasm").exits(3).stderr_has(warning);
        assert_installed(&cli, &digest);
    }
}

#[test]
fn a_digest_pins_an_install_and_a_run() {
    let (cli, other) = (Cluster::shared().cli(), "0".repeat(64));
    let manifest = stub::manifest("sweep", &["read"]);
    let digest = write(&cli, &manifest);
    cli.run(format!("policy install policy.wasm --yes --sha256 {other}"))
        .exits(1)
        .stderr_has(&digest);
    assert_nothing_installed(&cli);

    let from_input = cli.command(format!("policy install - --yes --sha256 {digest}"));
    from_input.stdin(stub::component(&manifest)).run().succeeds();
    cli.run(format!("sweep@sha256:{digest} --dry-run")).succeeds();
    cli.run(format!("sweep@sha256:{other} --dry-run")).exits(1).stderr_has(&digest);
    for malformed in ["sweep@sha256:", "sweep@sha256:xyz", "sweep@1.0.0"] {
        cli.run(format!("{malformed} --dry-run")).exits(2).stderr_has(malformed);
    }
}

#[test]
fn a_component_that_changed_on_disk_does_not_run() {
    let cli = Cluster::shared().cli();
    let digest = install(&cli, &stub::manifest("sweep", &["read"]));
    let stored = cli.data_dir().join(format!("policies/sweep.{digest}.wasm"));
    assert!(stored.exists());
    fs::write(stored, stub::component(&stub::manifest("sweep", &["read", "delete"]))).unwrap();
    cli.run("sweep --dry-run").exits(1).stderr_has("has changed since it was installed");
}

#[test]
fn a_damaged_policy_hides_no_other_and_can_be_removed() {
    let cli = Cli::without_kubeconfig();
    install(&cli, &stub::manifest("sweep", &["read"]));
    fs::write(cli.data_dir().join("policies/sweep.json"), "{").unwrap();
    cli.run("policy list").stdout_has("expired").stderr_has("sweep.json");
    cli.run("expired --help").succeeds();
    cli.run("policy remove sweep").succeeds();
    assert_nothing_installed(&cli);
}

#[test]
fn a_name_that_collides_is_refused() {
    let cli = Cli::without_kubeconfig();
    let named = ["expired", "scan", "policy", "help", "../out"]
        .map(|name| (name, stub::manifest(name, &["read"])));
    let with_flag = ["yes", "namespace", "dry-run", "kubeconfig", "help"].map(|flag| {
        let mut manifest = stub::manifest("sweep", &["read"]);
        manifest["parameters"] = json!([{"name": flag, "type": "string", "help": ""}]);
        (flag, manifest)
    });
    for (name, manifest) in named.into_iter().chain(with_flag) {
        write(&cli, &manifest);
        cli.run("policy install policy.wasm --yes").exits(1).stderr_has(name);
        assert_nothing_installed(&cli);
    }
}

#[test]
fn a_policy_that_needs_a_newer_host_is_told_so() {
    let cli = Cluster::shared().cli();
    let manifest = stub::manifest("sweep", &["read"]);
    let import = |interface: &str| {
        format!(
            r#"(import "kubectl-cleanup:policy/{interface}" (instance (export "later" (func))))"#
        )
    };
    let mut later_manifest = manifest.clone();
    later_manifest["grants"][0]["onlyOnSundays"] = true.into();
    let components = [
        stub::built_against("1.1.0", &import("host@1.1.0"), &manifest),
        stub::built_against("1.1.0", &import("events@1.1.0"), &manifest),
        stub::built_against("2.0.0", "", &manifest),
        stub::component(&later_manifest),
    ];
    for component in components {
        cli.write("policy.wasm", component);
        for arguments in ["./policy.wasm --dry-run", "policy install policy.wasm --yes"] {
            cli.run(arguments).exits(1).stderr_has("needs a newer kubectl-cleanup");
        }
    }

    // A later minor version that uses nothing new runs.
    cli.write("policy.wasm", stub::built_against("1.1.0", "", &manifest));
    cli.run("./policy.wasm --dry-run").succeeds();
}

#[test]
fn a_file_that_is_no_policy_is_refused() {
    let cli = Cli::without_kubeconfig();
    let whole = stub::component(&stub::manifest("sweep", &["read"]));
    let files = [
        (Vec::new(), "not a WebAssembly component"),
        (b"<html>Not Found</html>".to_vec(), "not a WebAssembly component"),
        (whole[..whole.len() / 2].to_vec(), "not a valid WebAssembly component"),
        (wat::parse_str("(component)").unwrap(), "not a policy"),
    ];
    for (bytes, cause) in files {
        cli.write("policy.wasm", bytes);
        cli.run("policy install policy.wasm --yes").exits(1).stderr_has(cause);
    }
    cli.run("policy install missing.wasm --yes").exits(1).stderr_has("missing.wasm");
    assert_nothing_installed(&cli);
}

#[test]
fn an_upgrade_asks_if_a_new_default_switches_a_grant_on() {
    let cli = Cli::without_kubeconfig();
    let with_default = |default: &str| {
        let mut manifest = stub::manifest("sweep", &["read"]);
        let parameter =
            json!({"name": "mode", "type": "string", "help": "How", "default": default});
        manifest["parameters"] = json!([parameter]);
        let when = json!({"parameter": "mode", "is": "thorough"});
        let grant = json!({"resources": ["secrets"], "verbs": ["read", "delete"], "when": when});
        manifest["grants"].as_array_mut().unwrap().push(grant);
        manifest
    };
    let gentle = install(&cli, &with_default("gentle"));
    write(&cli, &with_default("thorough"));
    cli.run("policy install policy.wasm").exits(3);
    assert_installed(&cli, &gentle);
}
