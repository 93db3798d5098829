//! Compiles kcp and its syncer from their Go module, into the tools cache.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use e2e::{Value, tools};

const MODULE: &str = "github.com/kcp-dev/kcp";
/// Later releases have no syncer.
const VERSION: &str = "v0.11.0";
/// The Kubernetes that it forks.
const KUBERNETES: &str = "v1.24.3";

/// The path of `kcp` or `syncer`.
pub fn program(name: &str) -> PathBuf {
    let bin = tools::install_once("go", &["kcp", VERSION], build);
    bin.unwrap_or_else(|error| panic!("{error:#}")).join(name)
}

/// `go install` refuses a module that replaces others, as this one does. So it is built where it
/// was downloaded, with a copy of its `go.mod`.
fn build(prefix: &Path) -> Result<()> {
    fs::create_dir_all(prefix)?;
    let source = download(prefix)?;
    for file in ["go.mod", "go.sum"] {
        fs::write(prefix.join(file), fs::read(source.join(file))?)?;
    }
    // A module's archive leaves out the modules in its folders.
    let apis = format!("-replace={MODULE}/pkg/apis={MODULE}/pkg/apis@{VERSION}");
    tools::run(go(prefix).args(["mod", "edit", &apis]))?;

    let version = format!("gitVersion={KUBERNETES}+kcp-{VERSION}");
    let link = format!(
        "-ldflags=-s -w -checklinkname=0 \
         -X k8s.io/component-base/version.{version} -X k8s.io/client-go/pkg/version.{version}"
    );
    // Unoptimised code compiles sooner.
    let flags = ["-mod=mod", "-trimpath", "-gcflags=all=-N -l -dwarf=false", &link];
    let mut build = go(&source);
    build.arg("build").args(flags).arg("-modfile").arg(prefix.join("go.mod"));
    tools::run(build.arg("-o").arg(prefix.join("bin/")).args(["./cmd/kcp", "./cmd/syncer"]))
}

fn download(folder: &Path) -> Result<PathBuf> {
    let module = format!("{MODULE}@{VERSION}");
    let output = go(folder).args(["mod", "download", "-json", &module]).output();
    let output = output.context("cannot run `go`: install Go 1.23 or later")?;
    let answer: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
    let source = answer["Dir"].as_str().with_context(|| {
        let stderr = String::from_utf8_lossy(&output.stderr);
        format!("cannot download {module}: {}", answer["Error"].as_str().unwrap_or(&stderr))
    })?;
    Ok(source.into())
}

fn go(folder: &Path) -> Command {
    let mut go = Command::new("go");
    go.current_dir(folder).env("CGO_ENABLED", "0").env("GOWORK", "off");
    go
}
