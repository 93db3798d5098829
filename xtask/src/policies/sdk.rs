//! The interface and the SDKs, which `policy new` copies into an author's project.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use e2e::{repository, tools};
use walkdir::WalkDir;

const GO: &str = "policies/sdk/go";
const WIT: &str = "wit/policy.wit";

/// The embedded files, by name.
pub fn files() -> Result<[(&'static str, Vec<u8>); 3]> {
    Ok([
        ("policy.wit", fs::read(repository().join(WIT))?),
        ("sdk.tar", archive("", &sources()?)?),
        ("sdk-go.tar", archive(GO, &go_files()?)?),
    ])
}

/// The files that the SDK is built from, relative to the root of the checkout.
pub fn sources() -> Result<Vec<String>> {
    Ok([vec![WIT.to_owned()], crate_files("sdk")?].concat())
}

/// The manifest and the sources of a crate in `policies/`, in a fixed order.
pub fn crate_files(name: &str) -> Result<Vec<String>> {
    let manifest = format!("policies/{name}/Cargo.toml");
    Ok([vec![manifest], files_in(&format!("policies/{name}/src"))?].concat())
}

/// `go`, in the Go SDK's folder.
pub fn go() -> Result<Command> {
    let mut go = Command::new(tools::go()?.join("go"));
    go.current_dir(repository().join(GO)).env("GOWORK", "off").env("CGO_ENABLED", "0");
    Ok(go)
}

fn go_files() -> Result<Vec<String>> {
    Ok(files_in(GO)?.into_iter().filter(|file| !file.ends_with("_test.go")).collect())
}

fn files_in(folder: &str) -> Result<Vec<String>> {
    let mut files = Vec::new();
    for entry in WalkDir::new(repository().join(folder)).sort_by_file_name() {
        let entry = entry?;
        if entry.file_type().is_file() && !entry.file_name().to_string_lossy().starts_with('.') {
            files.push(entry.path().strip_prefix(repository())?.display().to_string());
        }
    }
    Ok(files)
}

/// The files lie in it as they do under `root`.
fn archive(root: &str, files: &[String]) -> Result<Vec<u8>> {
    let mut archive = tar::Builder::new(Vec::new());
    archive.mode(tar::HeaderMode::Deterministic);
    for file in files.iter().map(String::as_str).chain(["LICENSE"]) {
        let name = Path::new(file).strip_prefix(root).unwrap_or(file.as_ref());
        archive.append_path_with_name(repository().join(file), name)?;
    }
    Ok(archive.into_inner()?)
}
