//! `cargo xtask dist`

use std::env::consts;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};
use e2e::{repository, tools};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::cargo::{self, Artifacts, HOST};

const VERSION: &str = concat!("v", env!("CARGO_PKG_VERSION"));
const UNIX_HELPER: &str = "#!/bin/sh\nexec kubectl cleanup __complete \"$@\"\n";
const WINDOWS_HELPER: &str = "@kubectl cleanup __complete %*\r\n";

#[derive(clap::Args)]
pub struct Arguments {
    /// The Rust target to pack for [default: this machine's]
    #[arg(long, value_name = "TRIPLE")]
    target: Option<String>,
    /// Pack this binary instead of making a release build
    #[arg(long, value_name = "PATH")]
    binary: Option<PathBuf>,
    /// Where the archives will be served; without it, krew needs `--archive`
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// The folder of the archives, all of which cleanup.yaml lists [default: target/dist]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

/// An operating system and an architecture, in Go's spelling.
struct Platform {
    os: &'static str,
    arch: &'static str,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let this_machine = format!("{}-{}", consts::ARCH, consts::OS);
    let platform = Platform::of(arguments.target.as_deref().unwrap_or(&this_machine))?;
    let binary = match &arguments.binary {
        Some(binary) => binary.clone(),
        None => build(arguments.target.as_deref(), &platform)?,
    };
    let folder = arguments.out.clone().unwrap_or_else(|| tools::target_dir().join("dist"));
    let archive = pack(&binary, &platform, &folder)?;

    let manifest = folder.join("cleanup.yaml");
    let base_url = arguments.base_url.as_deref().unwrap_or(".").trim_end_matches('/');
    fs::write(&manifest, krew_manifest(&folder, base_url)?)?;
    println!("{}\n{}", archive.display(), manifest.display());
    Ok(())
}

impl Platform {
    fn of(target: &str) -> Result<Self> {
        let has = |word| target.split('-').any(|part| part == word);
        let (os, arch) = match target.split('-').next() {
            Some("x86_64") if has("linux") => ("linux", "amd64"),
            Some("aarch64") if has("linux") => ("linux", "arm64"),
            Some("x86_64") if has("darwin") || has("macos") => ("darwin", "amd64"),
            Some("aarch64") if has("darwin") || has("macos") => ("darwin", "arm64"),
            Some("x86_64") if has("windows") => ("windows", "amd64"),
            _ => bail!("krew-manifest.yaml has no platform for {target}"),
        };
        Ok(Self { os, arch })
    }

    fn binary_name(&self) -> String {
        format!("{HOST}{}", if self.os == "windows" { ".exe" } else { "" })
    }

    /// The name and the text of the program that kubectl asks for completions.
    fn completion_helper(&self) -> (&'static str, &'static str) {
        match self.os {
            "windows" => ("kubectl_complete-cleanup.cmd", WINDOWS_HELPER),
            _ => ("kubectl_complete-cleanup", UNIX_HELPER),
        }
    }
}

fn build(target: Option<&str>, platform: &Platform) -> Result<PathBuf> {
    let mut build = tools::cargo();
    build.args(["build", "--locked", "--release", "--package", HOST]);
    build.args(target.map(|target| format!("--target={target}")));
    Artifacts::of(&mut build)?.file(HOST, &platform.binary_name())
}

/// The same binary gives the same archive: it holds no time and no owner.
fn pack(binary: &Path, platform: &Platform, folder: &Path) -> Result<PathBuf> {
    let binary = fs::read(binary).with_context(|| format!("cannot read {}", binary.display()))?;
    let (helper_name, helper) = platform.completion_helper();
    let files = [
        (platform.binary_name(), 0o755, binary),
        (helper_name.to_owned(), 0o755, helper.into()),
        ("LICENSE".to_owned(), 0o644, fs::read(repository().join("LICENSE"))?),
    ];

    fs::create_dir_all(folder)?;
    let path = folder.join(format!("{HOST}-{VERSION}-{}-{}.tar", platform.os, platform.arch));
    let mut archive = tar::Builder::new(File::create(&path)?);
    for (name, mode, contents) in files {
        let mut header = tar::Header::new_ustar();
        header.set_entry_type(tar::EntryType::Regular);
        header.set_mode(mode);
        header.set_size(contents.len() as u64);
        archive.append_data(&mut header, name, contents.as_slice())?;
    }
    archive.finish()?;
    // A compressor linked into this unoptimised program would take many times as long.
    cargo::run(Command::new("gzip").args(["--no-name", "--force"]).arg(&path))?;
    Ok(path.with_extension("tar.gz"))
}

/// The template, with the platforms whose archives are in the folder.
fn krew_manifest(folder: &Path, base_url: &str) -> Result<String> {
    let template = fs::read_to_string(repository().join("krew-manifest.yaml"))?;
    let mut manifest: Value = serde_saphyr::from_str(&template.replace("${VERSION}", VERSION))?;
    if let Some((project, _)) = base_url.split_once("/releases/") {
        manifest["spec"]["homepage"] = project.into();
    }
    let platforms = manifest["spec"]["platforms"].as_array_mut().context("it has no platforms")?;
    for mut platform in std::mem::take(platforms) {
        let name = platform["uri"].as_str().and_then(|uri| uri.strip_prefix("${BASE_URL}/"));
        let name = name.context("a platform's `uri` does not start with ${BASE_URL}/")?.to_owned();
        if folder.join(&name).exists() {
            let checksum = Sha256::digest(fs::read(folder.join(&name))?);
            platform["sha256"] = format!("{checksum:x}").into();
            platform["uri"] = format!("{base_url}/{name}").into();
            platforms.push(platform);
        }
    }
    Ok(serde_saphyr::to_string(&manifest)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_release_page_gives_the_homepage() {
        let (folder, project) = (tempfile::tempdir().unwrap(), "https://example.com/team/cleanup");
        let manifest = krew_manifest(folder.path(), &format!("{project}/releases/download/v1"));
        let manifest: Value = serde_saphyr::from_str(&manifest.unwrap()).unwrap();
        assert_eq!(manifest["spec"]["homepage"], project);
    }
}
