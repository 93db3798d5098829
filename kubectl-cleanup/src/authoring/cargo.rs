//! Builds an author's Rust project with their own toolchain.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use super::project::run;
use crate::catalog;
use crate::policy::wasm;
use crate::support::failure::Failure;

const TARGET: &str = "wasm32-unknown-unknown";
const HINT: &str = "install Rust, and put it on the PATH";
const MANIFEST: &str = "Cargo.toml";

/// One line of what cargo reports; only those about artifacts have these fields.
#[derive(Deserialize)]
struct Artifact {
    manifest_path: PathBuf,
    filenames: Vec<PathBuf>,
}

pub fn build(project: &Path) -> Result<Vec<u8>> {
    check_target(project)?;
    let mut cargo = Command::new("cargo");
    cargo.args([
        "build",
        "--release",
        "--target",
        TARGET,
        "--message-format=json-render-diagnostics",
    ]);
    let built = run(cargo.current_dir(project), HINT)?;
    ensure!(built.status.success(), "cargo could not build the policy");

    let lines = built.stdout.split(|byte| *byte == b'\n');
    let artifacts = lines.filter_map(|line| serde_json::from_slice::<Artifact>(line).ok());
    let mut files = artifacts
        .filter(|it| it.manifest_path == project.join(MANIFEST))
        .flat_map(|it| it.filenames);
    let module = files.find(|file| file.extension() == Some("wasm".as_ref()));
    let module =
        module.with_context(|| format!("{} builds no WebAssembly module", project.display()))?;
    Ok(wasm::as_component(&catalog::read_component(&module)?)?.into_owned())
}

/// Otherwise every dependency fails with a page of errors.
fn check_target(project: &Path) -> Result<()> {
    let mut rustc = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()));
    let printed = run(
        rustc.args(["--print", "target-libdir", "--target", TARGET]).current_dir(project),
        HINT,
    )?;
    ensure!(printed.status.success(), "rustc does not work");
    if !Path::new(String::from_utf8_lossy(&printed.stdout).trim()).is_dir() {
        let failure = Failure::new(format!("this Rust toolchain has no {TARGET} target"));
        bail!(failure.hint(format!("run `rustup target add {TARGET}`")));
    }
    Ok(())
}
