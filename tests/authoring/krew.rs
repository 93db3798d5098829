//! `cargo xtask dist`, with krew itself, and the release workflow.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;

use e2e::objects::{local_pv, name, node};
use e2e::{Cli, Cluster, Invocation, Value, repository, tools, unique, yaml};
use sha2::{Digest, Sha256};

use crate::authoring::project::finish;
use crate::authoring::stub;

fn dist(binary: &Path, folder: &Path, more: &[&str]) -> Value {
    let mut xtask = tools::xtask();
    xtask.args(["dist", "--binary"]).arg(binary).arg("--out").arg(folder).args(more);
    let output = xtask.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    yaml(&fs::read_to_string(folder.join("cleanup.yaml")).unwrap()).remove(0)
}

fn text(value: &Value) -> &str {
    value.as_str().filter(|text| !text.is_empty()).unwrap_or_else(|| panic!("no text: {value}"))
}

fn archive_name(platform: &Value) -> &str {
    text(&platform["uri"]).rsplit('/').next().unwrap()
}

/// Checks the manifest against the archives, and gives each platform as `os/arch`.
fn validate(cli: &Cli, manifest: &Value, folder: &Path) -> Vec<String> {
    assert_eq!(manifest["apiVersion"], "krew.googlecontainertools.github.com/v1alpha2");
    assert_eq!(manifest["kind"], "Plugin");
    assert_eq!(manifest["metadata"]["name"], "cleanup");
    let spec = &manifest["spec"];
    assert_eq!(spec["version"], concat!("v", env!("CARGO_PKG_VERSION")));
    assert!(!text(&spec["shortDescription"]).contains(['\r', '\n']));
    assert!(text(&spec["description"]).len() > text(&spec["shortDescription"]).len());

    let mut selected = Vec::new();
    for platform in spec["platforms"].as_array().unwrap() {
        let labels = &platform["selector"]["matchLabels"];
        assert_eq!(labels.as_object().unwrap().len(), 2);
        let selector = format!("{}/{}", text(&labels["os"]), text(&labels["arch"]));
        assert!(!selected.contains(&selector), "two platforms select {selector}");
        selected.push(selector);

        let archive = folder.join(archive_name(platform));
        assert_eq!(
            platform["sha256"],
            format!("{:x}", Sha256::digest(fs::read(&archive).unwrap()))
        );
        let bin = text(&platform["bin"]);
        assert_eq!(bin.ends_with(".exe"), labels["os"] == "windows");
        let listing = cli.program("tar", "-tvzf").arg(archive).run().succeeds().stdout;
        let entries: Vec<_> =
            listing.lines().map(|line| (&line[..10], line.rsplit(' ').next().unwrap())).collect();
        let helper = format!(
            "kubectl_complete-cleanup{}",
            if labels["os"] == "windows" { ".cmd" } else { "" }
        );
        assert_eq!(
            entries,
            [("-rwxr-xr-x", bin), ("-rwxr-xr-x", &helper), ("-rw-r--r--", "LICENSE")]
        );
    }
    selected
}

/// Serves the files of a folder on loopback, as a release page would, and gives its URL.
fn serve(folder: PathBuf) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().map(Result::unwrap) {
            let lines = BufReader::new(&stream).lines().map(Result::unwrap);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let file = fs::read(folder.join(&head[0].split(' ').nth(1).unwrap()[1..])).unwrap();
            write!(stream, "HTTP/1.0 200 OK\r\nContent-Length: {}\r\n\r\n", file.len()).unwrap();
            stream.write_all(&file).unwrap();
        }
    });
    url
}

/// A program on a machine whose only `kubectl-cleanup` is the one that krew has installed.
fn with_krew(cli: &Cli, program: &str, arguments: &str) -> Invocation {
    let kubectl = tools::kubernetes("kubectl").unwrap().parent().unwrap().to_owned();
    let system = ["/usr/bin", "/bin"].map(PathBuf::from);
    let own = [
        cli.home().join(".krew/bin"),
        cli.home().join(".local/bin"),
        tools::krew().unwrap(),
        kubectl,
    ];
    cli.program(program, arguments)
        .env("PATH", std::env::join_paths(own.iter().chain(&system)).unwrap())
        // Neither krew's releases nor its central index are asked for.
        .env("KREW_NO_UPGRADE_CHECK", "1")
        .env("KREW_DEFAULT_INDEX_URI", cli.home().join("index"))
}

/// Commits the manifest to a custom index.
fn publish(cli: &Cli, manifest: &Value) {
    cli.write("index/plugins/cleanup.yaml", manifest.to_string());
    let commit = "-c user.name=test -c user.email=test@example.com commit --message Publish";
    for words in ["init", "add .", commit] {
        cli.program("git", words).in_dir("index").run().succeeds();
    }
}

#[test]
fn krew_installs_upgrades_and_uninstalls_it() {
    let cluster = Cluster::shared();
    let cli = cluster.cli();
    let kubectl = |arguments: &str| finish(with_krew(&cli, "kubectl", arguments));
    let folder = cli.home().join("dist");
    let mut manifest = dist(&e2e::binary(), &folder, &["--base-url", &serve(folder.clone())]);
    assert_eq!(validate(&cli, &manifest, &folder).len(), 1);

    kubectl("cleanup --version").exits(1);
    let archive = archive_name(&manifest["spec"]["platforms"][0]);
    let install = format!("krew install --manifest=dist/cleanup.yaml --archive=dist/{archive}");
    kubectl(&install).succeeds().says("kubectl cleanup scan");
    let class = unique("class");
    cluster.ensure(&node("alive"));
    let stale = cluster.create(&local_pv(&unique("pv"), &class, "gone"));
    let run = kubectl(&format!("cleanup stale-local-pvs --storage-class {class} --yes -o json"));
    run.succeeds().has_steps("done", [name(&stale)]);
    assert!(!cluster.exists(&stale));
    cli.write("sweep.wasm", stub::component(&stub::manifest("sweep", &["read"])));
    kubectl("cleanup policy install sweep.wasm --yes").succeeds();
    let copy_helper = text(&manifest["spec"]["caveats"]).lines().last().unwrap().to_owned();
    cli.program("sh", "-c").arg(copy_helper).run().succeeds();

    let history =
        kubectl("cleanup history -o json").succeeds().stdout_has("stale-local-pvs").stdout;
    let is_as_before = || {
        assert_eq!(kubectl("cleanup history -o json").succeeds().stdout, history);
        kubectl("cleanup sweep --dry-run").succeeds();
        kubectl("__complete cleanup swe").succeeds().stdout_has("sweep");
    };
    is_as_before();

    let version = std::mem::replace(&mut manifest["spec"]["version"], "v0.0.1".into());
    publish(&cli, &manifest);
    kubectl(&format!("krew index add mine {}", cli.home().join("index").display())).succeeds();
    kubectl("krew uninstall cleanup").succeeds();
    kubectl("cleanup --version").exits(1);
    kubectl("krew install mine/cleanup").succeeds();
    manifest["spec"]["version"] = version.clone();
    publish(&cli, &manifest);
    kubectl("krew upgrade").succeeds().says("Upgraded plugin: mine/cleanup");
    let program = fs::canonicalize(cli.home().join(".krew/bin/kubectl-cleanup")).unwrap();
    assert!(program.parent().unwrap().ends_with(text(&version)));
    is_as_before();
    kubectl("cleanup restore last --yes").succeeds();
    assert!(cluster.exists(&local_pv(name(&stale), &class, "gone")));
}

#[test]
fn the_workflows_targets_pass_krews_validator() {
    let cli = Cli::without_kubeconfig();
    let folder = cli.home().join("dist");
    let workflow = fs::read_to_string(repository().join(".github/workflows/release.yml")).unwrap();
    let matrix = yaml(&workflow).remove(0)["jobs"]["build"]["strategy"]["matrix"]["include"].take();
    let (mut manifest, url) = (Value::Null, serve(folder.clone()));
    for target in matrix.as_array().unwrap().iter().map(|build| text(&build["target"])) {
        let more = ["--target", target, "--base-url", &format!("{url}/")];
        manifest = dist(&cli.write("binary", target), &folder, &more);
    }

    let all = ["linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64", "windows/amd64"];
    assert_eq!(validate(&cli, &manifest, &folder), all);
    for platform in manifest["spec"]["platforms"].as_array().unwrap() {
        assert_eq!(platform["uri"], format!("{url}/{}", archive_name(platform)));
    }
    let validator = with_krew(&cli, "validate-krew-manifest", "-manifest dist/cleanup.yaml");
    finish(validator).succeeds().says("all 5 spec.platforms installed fine");
}

#[test]
fn the_workflow_passes_actionlint() {
    let bin = tools::linters().unwrap();
    let mut actionlint = Command::new(bin.join("actionlint"));
    actionlint
        .env("PATH", tools::path_with(&bin))
        .arg(repository().join(".github/workflows/release.yml"));
    let output = actionlint.output().unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&[output.stdout, output.stderr].concat())
    );
}
