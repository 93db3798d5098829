//! Builds a Go project with the stock compiler. That makes a module for WASI's first version,
//! which an adapter turns into a component.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME as ADAPTER_NAME,
    WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER as ADAPTER,
};
use wit_component::{ComponentEncoder, StringEncoding};

use super::project::{WIT, WORLD, run};
use crate::catalog;

pub fn build(project: &Path) -> Result<Vec<u8>> {
    let scratch = tempfile::tempdir()?;
    let output = scratch.path().join("module.wasm");
    let mut go = Command::new("go");
    go.args(["build", "-buildmode=c-shared", "-trimpath", "-buildvcs=false", "-ldflags=-s", "-o"]);
    go.arg(&output).env("GOOS", "wasip1").env("GOARCH", "wasm").current_dir(project);
    let built = run(&mut go, "install Go 1.24 or later, and put it on the PATH")?;
    ensure!(built.status.success(), "go could not build the policy");

    let (mut module, mut wit) = (catalog::read_component(&output)?, wit_parser::Resolve::new());
    let package = wit.push_str("policy.wit", WIT)?;
    let world = wit.select_world(&[package], Some(WORLD))?;
    wit_component::embed_component_metadata(&mut module, &wit, world, StringEncoding::UTF8, false)?;
    ComponentEncoder::default().module(&module)?.adapter(ADAPTER_NAME, ADAPTER)?.encode()
}
