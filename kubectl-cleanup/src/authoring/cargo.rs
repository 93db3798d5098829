//! Builds an author's Rust project with their own toolchain.

use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use crate::support::failure::Failure;

const TARGET: &str = "wasm32-unknown-unknown";
const MANIFEST: &str = "Cargo.toml";

/// One line of what cargo reports; only those about artifacts have these fields.
#[derive(Deserialize)]
struct Artifact {
    manifest_path: PathBuf,
    filenames: Vec<PathBuf>,
}

/// The folder of the policy that the working directory is in.
pub fn project() -> Result<PathBuf> {
    let here = env::current_dir()?;
    let nearest = here
        .ancestors()
        .find_map(|folder| Some((folder, fs::read_to_string(folder.join(MANIFEST)).ok()?)));
    let cause = match nearest {
        Some((folder, manifest)) if manifest.contains("cdylib") => return Ok(folder.to_owned()),
        // Some other project, which could take minutes to fail.
        Some((folder, _)) => {
            format!("{} builds no `cdylib`, so it is not a policy", folder.join(MANIFEST).display())
        }
        None => format!("there is no {MANIFEST} in {} or above it", here.display()),
    };
    bail!(
        Failure::new(cause)
            .hint("go to the policy's folder; `kubectl cleanup policy new NAME` makes one")
    )
}

/// The path of the project's core module. The compiler's messages go to standard error.
pub fn build(project: &Path) -> Result<PathBuf> {
    check_target(project)?;
    let mut cargo = Command::new("cargo");
    cargo.args([
        "build",
        "--release",
        "--target",
        TARGET,
        "--message-format=json-render-diagnostics",
    ]);
    let built = run(cargo.current_dir(project))?;
    ensure!(built.status.success(), "cargo could not build the policy");

    let lines = built.stdout.split(|byte| *byte == b'\n');
    let artifacts = lines.filter_map(|line| serde_json::from_slice::<Artifact>(line).ok());
    let mut files = artifacts
        .filter(|it| it.manifest_path == project.join(MANIFEST))
        .flat_map(|it| it.filenames);
    let module = files.find(|file| file.extension() == Some("wasm".as_ref()));
    module.with_context(|| format!("{} builds no WebAssembly module", project.display()))
}

/// Otherwise every dependency fails with a page of errors.
fn check_target(project: &Path) -> Result<()> {
    let mut rustc = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()));
    let printed =
        run(rustc.args(["--print", "target-libdir", "--target", TARGET]).current_dir(project))?;
    ensure!(printed.status.success(), "rustc does not work");
    if !Path::new(String::from_utf8_lossy(&printed.stdout).trim()).is_dir() {
        let failure = Failure::new(format!("this Rust toolchain has no {TARGET} target"));
        bail!(failure.hint(format!("run `rustup target add {TARGET}`")));
    }
    Ok(())
}

fn run(command: &mut Command) -> Result<Output, Failure> {
    command.stderr(Stdio::inherit()).output().map_err(|error| {
        let failure =
            Failure::new(format!("cannot run {}: {error}", command.get_program().display()));
        failure.hint("install Rust, and put it on the PATH")
    })
}
