//! `cargo xtask lint`

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use e2e::{repository, tools};

use crate::{cargo, policies};

const DENY_WARNINGS: [&str; 3] = ["--", "-D", "warnings"];

pub fn run() -> Result<()> {
    cargo::run(tools::cargo().args(["fmt", "--all", "--check"]))?;
    python()?;
    go()?;
    shell()?;
    let native = ["clippy", "--locked", "--workspace", "--all-targets", "--test=real"];
    cargo::run(tools::cargo().args(native).args(DENY_WARNINGS))?;

    // Much of the SDK is compiled for WebAssembly alone.
    let mut wasm = tools::wasm_cargo()?;
    wasm.args([
        "clippy",
        "--locked",
        "--target",
        policies::TARGET,
        "--package=kubectl-cleanup-sdk",
    ]);
    wasm.args(policies::names()?.iter().map(|name| format!("--package={name}")));
    cargo::run(wasm.args(DENY_WARNINGS))
}

fn shell() -> Result<()> {
    let mut shellcheck = Command::new(tools::linters()?.join("shellcheck"));
    cargo::run(shellcheck.args([".ci/run", "xtask/no-compiler.sh"]).current_dir(repository()))
}

/// A template as `policy new` would write it.
fn from_template(template: &str, folder: &Path) -> Result<PathBuf> {
    let text =
        fs::read_to_string(repository().join(format!("kubectl-cleanup/templates/{template}.in")))?;
    let path = folder.join(Path::new(template).file_name().unwrap_or_default());
    fs::write(&path, text.replace("{{name}}", "example"))?;
    Ok(path)
}

fn go() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let template = from_template("go/main.go", scratch.path())?;
    let mut gofmt = Command::new(tools::go()?.join("gofmt"));
    gofmt.args(["-d", "policies/sdk/go", "tests"]).arg(&template).current_dir(repository());
    let difference = gofmt.output()?;
    let said = String::from_utf8([difference.stdout, difference.stderr].concat())?;
    ensure!(said.is_empty(), "gofmt would change:\n{said}");

    // The SDK has other files in the sandbox than outside. Files that are named are checked as
    // part of its module, so they can import it.
    cargo::run(policies::sdk::go()?.args(["vet", "./..."]))?;
    let tests = repository().join("tests/authoring");
    for files in [
        vec!["./...".into()],
        vec![template],
        vec![tests.join("go/probe.go")],
        vec![tests.join("conformance/go/main.go"), tests.join("conformance/go/types.go")],
    ] {
        let mut vet = policies::sdk::go()?;
        cargo::run(
            vet.args(["vet", "-trimpath"]).args(files).env("GOOS", "wasip1").env("GOARCH", "wasm"),
        )?;
    }
    Ok(())
}

/// The example and the template are checked against the bindings of the present WIT.
fn python() -> Result<()> {
    let (bin, scratch) = (tools::python()?, tempfile::tempdir()?);
    let tool = |name: &str| {
        let mut command = Command::new(bin.join(name));
        command.current_dir(repository().join("examples/python-policy"));
        command
    };
    let template = from_template("python/app.py", scratch.path())?;
    let sources = ["--no-cache", "--config=pyproject.toml", ".", "../../tests"];
    cargo::run(tool("ruff").arg("check").args(sources).arg(&template))?;
    cargo::run(tool("ruff").args(["format", "--check"]).args(sources).arg(&template))?;

    let bindings = scratch.path().join("bindings");
    let generate = ["--wit-path=../../wit", "--world=cleanup-policy", "bindings"];
    cargo::run(tool("componentize-py").args(generate).arg(&bindings))?;
    for file in [Path::new("app.py"), &template] {
        cargo::run(
            tool("mypy").arg(file).env("MYPYPATH", &bindings).env("MYPY_CACHE_DIR", scratch.path()),
        )?;
    }
    Ok(())
}
