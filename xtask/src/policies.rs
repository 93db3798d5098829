//! `cargo xtask policies`: everything in `kubectl-cleanup/embedded`.
//!
//! It is checked in, so that `cargo install` needs no WebAssembly toolchain.

mod build;
mod digest;
pub mod sdk;

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use e2e::repository;

pub const TARGET: &str = "wasm32-unknown-unknown";

/// For each policy, the digest of its sources together with what was built from them.
const RECORD: &str = "digests.json";

#[derive(clap::Args)]
pub struct Arguments {
    /// The policies to build [default: all]
    names: Vec<String>,
    /// Build nothing, and fail if anything was not built from the present source
    #[arg(long, conflicts_with = "names")]
    check: bool,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    if arguments.check {
        return check_all();
    }
    let all = names()?;
    for name in &arguments.names {
        ensure!(all.contains(name), "there is no policy `{name}`; there are {}", all.join(", "));
    }
    for (file, contents) in sdk::files()? {
        write(file, &contents)?;
    }
    let mut failed = Vec::new();
    for name in if arguments.names.is_empty() { &all } else { &arguments.names } {
        if let Err(error) = refresh(name) {
            eprintln!("error: {error:#}");
            failed.push(name.as_str());
        }
    }
    for stray in strays(&all)? {
        fs::remove_file(stray)?;
    }
    ensure!(failed.is_empty(), "cannot build {}", failed.join(", "));
    Ok(())
}

pub fn check_all() -> Result<()> {
    let all = names()?;
    let mut stale: Vec<_> = strays(&all)?.iter().map(|path| path.display().to_string()).collect();
    for (file, contents) in sdk::files()? {
        if read(file) != contents {
            stale.push(file.to_owned());
        }
    }
    for name in all {
        if !is_current(&name, &digest::of_sources(&name)?) {
            stale.push(name);
        }
    }
    let stale = stale.join(", ");
    ensure!(
        stale.is_empty(),
        "not built from the present source: {stale}\nhint: run `cargo xtask policies`"
    );
    Ok(())
}

/// The built-in policies, by the names of their folders and packages.
pub fn names() -> Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(repository().join("policies"))? {
        let entry = entry?;
        if entry.path().join("Cargo.toml").is_file() && entry.file_name() != "sdk" {
            names.push(entry.file_name().to_string_lossy().into_owned());
        }
    }
    names.sort();
    Ok(names)
}

fn refresh(name: &str) -> Result<()> {
    let sources = digest::of_sources(name)?;
    if is_current(name, &sources) {
        return Ok(());
    }
    let [component, manifest] = outputs(name);
    let built = (build::component(name)?, build::manifest(name)?);
    write(&component, &built.0)?;
    write(&manifest, built.1.as_bytes())?;

    let (mut record, all) = (record(), names()?);
    record.insert(name.to_owned(), seal(name, &sources));
    record.retain(|name, _| all.contains(name));
    write(RECORD, format!("{}\n", serde_json::to_string_pretty(&record)?).as_bytes())
}

fn is_current(name: &str, sources: &str) -> bool {
    record().get(name) == Some(&seal(name, sources))
}

fn seal(name: &str, sources: &str) -> String {
    digest::of_parts(outputs(name).map(|file| read(&file)).into_iter().chain([sources.into()]))
}

fn record() -> BTreeMap<String, String> {
    serde_json::from_slice(&read(RECORD)).unwrap_or_default()
}

fn outputs(name: &str) -> [String; 2] {
    ["wasm", "json"].map(|extension| format!("policies/{name}.{extension}"))
}

/// The files of policies that no longer exist.
fn strays(names: &[String]) -> Result<Vec<PathBuf>> {
    let expected: Vec<_> =
        names.iter().flat_map(|name| outputs(name)).map(|f| embedded(&f)).collect();
    let entries = fs::read_dir(embedded("policies")).into_iter().flatten();
    let files = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    Ok(files.into_iter().filter(|file| !expected.contains(file)).collect())
}

fn embedded(file: &str) -> PathBuf {
    repository().join("kubectl-cleanup/embedded").join(file)
}

/// A missing file reads as empty, which is never current.
fn read(file: &str) -> Vec<u8> {
    fs::read(embedded(file)).unwrap_or_default()
}

/// Leaves an unchanged file alone, so that cargo does not rebuild the host.
fn write(file: &str, contents: &[u8]) -> Result<()> {
    if read(file) != contents {
        fs::create_dir_all(embedded("policies"))?;
        fs::write(embedded(file), contents).with_context(|| format!("cannot write {file}"))?;
        eprintln!("wrote kubectl-cleanup/embedded/{file} ({} bytes)", contents.len());
    }
    Ok(())
}
