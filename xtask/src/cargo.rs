//! Running cargo and other programs.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use e2e::tools;
use serde_json::Value;

use crate::package;

pub const HOST: &str = "kubectl-cleanup";

/// Runs a command on our own streams, and fails if it does.
pub fn run(command: &mut Command) -> Result<()> {
    output(command.stdout(Stdio::inherit())).map(drop)
}

/// Runs a command, and returns its standard output.
pub fn output(command: &mut Command) -> Result<String> {
    let words = std::iter::once(command.get_program()).chain(command.get_args());
    let line = words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
    let output = command.stderr(Stdio::inherit()).output();
    let output = output.with_context(|| format!("cannot run `{line}`"))?;
    ensure!(output.status.success(), "`{line}` failed");
    Ok(String::from_utf8(output.stdout)?)
}

/// The files that a `cargo build` made or found fresh.
pub struct Artifacts(Vec<Value>);

impl Artifacts {
    pub fn of(build: &mut Command) -> Result<Self> {
        let messages = output(build.arg("--message-format=json-render-diagnostics"))?;
        Ok(Self(messages.lines().map(serde_json::from_str).collect::<Result<_, _>>()?))
    }

    /// The file of a crate whose name ends in `suffix`.
    pub fn file(&self, crate_name: &str, suffix: &str) -> Result<PathBuf> {
        let files = self.0.iter().filter(|message| message["target"]["name"] == crate_name);
        let files = files.filter_map(|message| message["filenames"].as_array()).flatten();
        let file = files.filter_map(Value::as_str).find(|file| file.ends_with(suffix));
        file.map(PathBuf::from).with_context(|| format!("cargo built no {suffix} of {crate_name}"))
    }
}

/// The binary that `KUBECTL_CLEANUP_BIN` names, or else a new build in this profile.
pub fn host_binary(profile: &str) -> Result<PathBuf> {
    host_binary_with(profile, &["--package", HOST])
}

/// The same, built in one go with the packages and targets of a `selection`.
pub fn host_binary_with(profile: &str, selection: &[&str]) -> Result<PathBuf> {
    if std::env::var_os("KUBECTL_CLEANUP_BIN").is_some() {
        return Ok(e2e::binary());
    }
    let mut build = tools::cargo();
    build.args(["build", "--bin", HOST, "--profile", profile]).args(selection);
    let built = Artifacts::of(&mut build)?.file(HOST, HOST)?;
    package::check(&built)?;
    // A copy, since any later build in this target folder replaces the original.
    let folder = tools::target_dir().join("xtask").join(profile);
    std::fs::create_dir_all(&folder)?;
    std::fs::copy(built, folder.join("new"))?;
    std::fs::rename(folder.join("new"), folder.join(HOST))?;
    Ok(folder.join(HOST))
}
