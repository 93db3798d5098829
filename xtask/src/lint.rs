//! `cargo xtask lint`

use std::process::Command;

use anyhow::Result;
use e2e::{repository, tools};

use crate::{cargo, policies};

const DENY_WARNINGS: [&str; 3] = ["--", "-D", "warnings"];

pub fn run() -> Result<()> {
    cargo::run(tools::cargo().args(["fmt", "--all", "--check"]))?;
    python()?;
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

/// The example is checked against the bindings of the present WIT.
fn python() -> Result<()> {
    let (bin, scratch) = (tools::python()?, tempfile::tempdir()?);
    let tool = |name: &str| {
        let mut command = Command::new(bin.join(name));
        command.current_dir(repository().join("examples/python-policy"));
        command
    };
    let sources = ["--no-cache", "--config=pyproject.toml", ".", "../../tests"];
    cargo::run(tool("ruff").arg("check").args(sources))?;
    cargo::run(tool("ruff").args(["format", "--check"]).args(sources))?;

    let bindings = scratch.path().join("bindings");
    let generate = ["--wit-path=../../wit", "--world=cleanup-policy", "bindings"];
    cargo::run(tool("componentize-py").args(generate).arg(&bindings))?;
    cargo::run(tool("mypy").env("MYPYPATH", bindings).env("MYPY_CACHE_DIR", scratch.path()))
}
