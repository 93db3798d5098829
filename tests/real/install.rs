//! Installing with stock Rust, which has no WebAssembly target.
//!
//! Both installs share the workspace's target folder and profiles, so that the dependencies are
//! compiled once.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use e2e::objects::{local_pv, name, node};
use e2e::{Cluster, repository, tools, unique};
use parking_lot::Mutex;

const PACKAGE: &str = "kubectl-cleanup";

#[test]
fn cargo_install_from_git_gives_a_working_plugin() {
    let folder = tempfile::tempdir().unwrap();
    let clone = committed_copy(folder.path());
    let binary =
        install(folder.path(), &["--git", &format!("file://{}", clone.display()), PACKAGE]);
    fs::remove_dir_all(clone).unwrap();
    assert_does_the_job(&binary);
}

#[test]
fn the_crate_that_cargo_packages_holds_all_that_it_needs() {
    let folder = tempfile::tempdir().unwrap();
    let packaged = folder.path().join("package");
    let package = ["package", "--locked", "--no-verify", "--allow-dirty", "--package", PACKAGE];
    run(tools::cargo().args(package).arg("--target-dir").arg(folder.path()));
    let stem = format!("{PACKAGE}-{}", env!("CARGO_PKG_VERSION"));
    run(Command::new("tar").args(["-xzf", &format!("{stem}.crate")]).current_dir(&packaged));

    // A package leaves the workspace's profiles behind.
    let manifest = fs::read_to_string(repository().join("Cargo.toml")).unwrap();
    let profiles = packaged.join("profiles.toml");
    fs::write(&profiles, &manifest[manifest.find("[profile.").unwrap()..]).unwrap();

    let [source, profiles] = [packaged.join(stem), profiles].map(|path| path.display().to_string());
    let binary = install(folder.path(), &["--path", &source, "--config", &profiles]);
    fs::remove_dir_all(packaged).unwrap();
    assert_does_the_job(&binary);
}

/// A repository whose one commit holds the work tree as it is now.
fn committed_copy(folder: &Path) -> PathBuf {
    let copy = folder.join("repository");
    run(Command::new("git").args(["init", "--quiet"]).arg(&copy));
    let git = |arguments: &[&str]| {
        let mut git = Command::new("git");
        git.env("GIT_DIR", copy.join(".git")).env("GIT_WORK_TREE", repository());
        git.env("GIT_CONFIG_GLOBAL", "/dev/null").current_dir(repository());
        run(git
            .args(["-c", "user.name=test", "-c", "user.email=test@example.invalid"])
            .args(arguments));
    };
    git(&["add", "--all"]);
    git(&["commit", "--quiet", "--message=Copy the work tree"]);
    copy
}

fn install(folder: &Path, source: &[&str]) -> PathBuf {
    // Both builds leave their binary at the same path, from which cargo copies it without a lock.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock();
    let mut cargo = tools::cargo();
    cargo.args(["install", "--locked", "--debug"]).args(source).env("CARGO_INCREMENTAL", "0");
    run(cargo.arg("--root").arg(folder).arg("--target-dir").arg(tools::target_dir()));
    folder.join("bin").join(PACKAGE)
}

fn assert_does_the_job(binary: &Path) {
    let (cluster, class) = (Cluster::shared(), unique("class"));
    cluster.ensure(&node("alive"));
    let [stale, live] =
        ["gone", "alive"].map(|node| cluster.create(&local_pv(&unique(node), &class, node)));
    let cli = cluster.cli().with_binary(binary);
    let run =
        cli.kubectl(format!("cleanup stale-local-pvs --storage-class {class} --yes -o json")).run();
    run.succeeds().has_steps("done", [name(&stale)]);
    assert!(!cluster.exists(&stale) && cluster.is_alive(&live));
}

#[track_caller]
fn run(command: &mut Command) {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}\n{}", String::from_utf8_lossy(&output.stderr));
}
