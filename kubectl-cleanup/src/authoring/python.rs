//! Builds a Python project with componentize-py.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use super::project::{WIT, WORLD, run};
use crate::catalog;

pub fn build(project: &Path) -> Result<Vec<u8>> {
    let scratch = tempfile::tempdir()?;
    let (wit, output) = (scratch.path().join("policy.wit"), scratch.path().join("policy.wasm"));
    fs::write(&wit, WIT)?;
    let mut componentize = Command::new("componentize-py");
    componentize.args(["--quiet", "--world", WORLD, "--wit-path"]).arg(wit);
    componentize.args(["componentize", "app", "--output"]).arg(&output).current_dir(project);
    let built = run(&mut componentize, "run `pip install 'componentize-py==0.25.*'`")?;
    ensure!(built.status.success(), "componentize-py could not build the policy");
    catalog::read_component(&output)
}
