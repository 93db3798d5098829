//! `policy new` and `policy build`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use e2e::objects::config_map;
use e2e::{Cli, Cluster, repository};

use crate::authoring::project::Project;

#[test]
fn a_new_project_builds_passes_its_case_and_deletes() {
    let cluster = Cluster::shared();
    let project = Project::new(cluster.cli(), "my-policy");
    assert!(!project.path("").starts_with(repository()) && project.path("README.md").is_file());

    let built = project.run("policy build").succeeds().never_says("warning");
    let component = project.path("my-policy.wasm").canonicalize().unwrap();
    assert_eq!(built.stdout, format!("{}\n", component.display()));
    assert!(fs::read(&component).unwrap().starts_with(b"\0asm\x0d"), "a component, not a module");
    project.run("policy test").succeeds().stdout_has("1 passed");
    project.command("policy test").in_dir("my-policy/src").run().succeeds().stdout_has("1 passed");

    let namespace = cluster.namespace("scaffold");
    let [scratch, other] =
        ["scratch-1", "settings"].map(|name| cluster.create(&config_map(&namespace, name)));
    let run = project.run(&format!("./my-policy.wasm -n {namespace} --yes -o json"));
    run.succeeds().has_steps("done", ["scratch-1"]);
    assert!(!cluster.exists(&scratch) && cluster.is_alive(&other));
}

#[test]
fn mistakes_prints_and_panics_reach_the_author_with_file_and_line() {
    let project = Project::new(Cluster::shared().cli(), "clumsy");
    let source = fs::read_to_string(project.path("src/lib.rs")).unwrap();
    let (before, after) = source.split_once("        for map in").unwrap();
    let line = before.lines().count() + 1;
    let insert =
        |code: &str| project.write("src/lib.rs", &format!("{before}{code}\nfor map in{after}"));

    insert("let _: u8 = \"text\";");
    let broken = project.run("policy build").exits(1).stderr_has(&format!("src/lib.rs:{line}:"));
    assert_eq!(broken.stdout, "");

    insert(
        "println!(\"looking for {}\", self.prefix);\nassert!(dbg!(self.prefix.len()) > 99, \"too short\");",
    );
    for arguments in ["policy test", "./clumsy.wasm --dry-run"] {
        project
            .run(arguments)
            .exits(1)
            .stderr_has(&format!("src/lib.rs:{line}: looking for scratch-"))
            .stderr_has(&format!("src/lib.rs:{}: self.prefix.len() = 8", line + 1))
            .stderr_has(&format!("panicked at src/lib.rs:{}:", line + 1))
            .stderr_has("too short")
            .says("the policy crashed");
    }
}

#[test]
fn a_missing_target_gets_the_command_that_adds_it() {
    let project = Project::new(Cli::without_kubeconfig(), "no-target");
    // The real compiler, with a sysroot that has no target, whichever this machine's has.
    let sysroot = Command::new("rustc").args(["--print", "sysroot"]).output().unwrap().stdout;
    let bin = Path::new(str::from_utf8(&sysroot).unwrap().trim()).join("bin");
    let script = format!("#!/bin/sh\nexec '{}/rustc' --sysroot \"$HOME\" \"$@\"\n", bin.display());
    let rustc = project.cli.write("rustc", script);
    fs::set_permissions(&rustc, fs::Permissions::from_mode(0o755)).unwrap();

    for arguments in ["policy build", "policy test"] {
        let run = project
            .command(arguments)
            .env("PATH", e2e::tools::path_with(&bin))
            .env("RUSTC", &rustc)
            .run();
        assert_eq!(run.exits(1).stderr_has("rustup target add wasm32-unknown-unknown").stdout, "");
    }
}

#[test]
fn building_says_what_it_lacks() {
    let project = Project::new(Cli::without_kubeconfig(), "lacking");
    project.command("policy build").in_dir(".").run().exits(1).stderr_has("policy new");
    project.command("policy build").env("PATH", "").run().exits(1).stderr_has("install Rust");

    project.cli.write("Cargo.toml", "[workspace]\n");
    project.cli.write("python/app.py", "");
    let inside_another_project = project.command("policy test").in_dir("python").run();
    inside_another_project.exits(1).stderr_has("not a policy").stderr_has("policy test FILE.wasm");
}

#[test]
fn new_refuses_a_name_that_could_never_run() {
    let cli = Cli::without_kubeconfig();
    for name in ["My_Policy", "../out", "a/b", "1st", "expired", "scan", "policy"] {
        cli.run(format!("policy new {name}")).exits(2).stderr_has(name);
        assert!(!cli.home().join(name).exists(), "{name}");
    }
}

#[test]
fn new_overwrites_nothing() {
    let cli = Cli::without_kubeconfig();
    let readme = cli.write("mine/README.md", "precious");
    cli.run("policy new mine").exits(1).stderr_has("exists");
    assert_eq!(fs::read_to_string(readme).unwrap(), "precious");
    assert_eq!(cli.home().join("mine").read_dir().unwrap().count(), 1);
}
