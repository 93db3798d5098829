//! The policies that can be run by name: those built in, and those that the user has installed.
//! Their manifests are stored beside them, so that help and listing compile nothing.

use std::borrow::Cow;
use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::manifest::{Manifest, check_word};
use crate::files::documents;
use crate::support::dirs;
use crate::support::failure::Failure;

const MAX_COMPONENT_BYTES: u64 = 128 << 20;
const FORMAT_VERSION: u32 = 1;

/// Each built-in policy's manifest and component; see `build.rs`.
static BUILT_IN: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/built_in.rs"));

#[derive(Clone)]
pub struct Entry {
    pub manifest: Manifest,
    pub home: Home,
}

#[derive(Clone)]
pub enum Home {
    BuiltIn(&'static [u8]),
    Installed { digest: String },
    File { path: PathBuf, bytes: Vec<u8> },
}

/// The file `<name>.json` of an installed policy. Its component is `<name>.<digest>.wasm`, so
/// that replacing this one file makes an upgrade.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Record {
    format_version: u32,
    sha256: String,
    manifest: Value,
}

impl Entry {
    /// The component's SHA-256, in hex.
    pub fn digest(&self) -> String {
        match &self.home {
            Home::BuiltIn(bytes) => digest(bytes),
            Home::File { bytes, .. } => digest(bytes),
            Home::Installed { digest } => digest.clone(),
        }
    }

    pub fn component(&self) -> Result<Cow<'static, [u8]>> {
        match &self.home {
            Home::BuiltIn(bytes) => Ok(Cow::Borrowed(bytes)),
            Home::File { bytes, .. } => Ok(bytes.clone().into()),
            Home::Installed { digest: expected } => {
                let path = component_path(&self.manifest.name, expected)?;
                let bytes = read_component(&path)?;
                if digest(&bytes) != *expected {
                    let failure = Failure::new(format!(
                        "{} has changed since it was installed",
                        path.display()
                    ));
                    bail!(failure.hint("install the policy again"));
                }
                Ok(bytes.into())
            }
        }
    }

    pub fn source(&self) -> &'static str {
        match self.home {
            Home::BuiltIn(_) => "built-in",
            Home::Installed { .. } => "installed",
            Home::File { .. } => "file",
        }
    }
}

pub fn digest(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

pub fn read_component(path: &Path) -> Result<Vec<u8>> {
    documents::read_bytes(path, MAX_COMPONENT_BYTES)
}

pub fn built_in() -> impl Iterator<Item = Entry> {
    BUILT_IN.iter().map(|(manifest, component)| Entry {
        manifest: Manifest::parse(manifest).expect("a test checks the built-in manifests"),
        home: Home::BuiltIn(component),
    })
}

/// The built-in policies, then the installed ones. One that is damaged does not hide the others.
pub fn all() -> Vec<Result<Entry>> {
    let files = folder().into_iter().flat_map(fs::read_dir).flatten().flatten();
    let mut names: Vec<_> = files
        .filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".json")?.to_owned()))
        .collect();
    names.sort();
    built_in().map(Ok).chain(names.iter().filter_map(|name| installed(name).transpose())).collect()
}

/// What the user has installed comes first: a later release may bring a built-in namesake, and
/// must not change what their command does.
pub fn find(name: &str) -> Result<Option<Entry>> {
    Ok(installed(name)?.or_else(|| built_in().find(|entry| entry.manifest.name == name)))
}

pub fn installed(name: &str) -> Result<Option<Entry>> {
    let (Ok(()), Ok(path)) = (check_word("name", name), record_path(name)) else { return Ok(None) };
    let read = || {
        let json = match fs::read(&path) {
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                return Ok(None);
            }
            result => result?,
        };
        let record: Record = serde_json::from_slice(&json)?;
        ensure!(record.format_version == FORMAT_VERSION, "it needs a newer kubectl-cleanup");
        let manifest = Manifest::parse(&record.manifest.to_string())?;
        ensure!(manifest.name == name && hex::decode(&record.sha256).is_ok(), "it is damaged");
        Ok(Some(Entry { manifest, home: Home::Installed { digest: record.sha256 } }))
    };
    read().with_context(|| format!("cannot read the installed policy {}", path.display()))
}

pub fn install(manifest: &Manifest, component: &[u8]) -> Result<()> {
    let (folder, sha256) = (folder()?, digest(component));
    let store = |path: PathBuf, bytes: &[u8]| -> Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(&folder)?;
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        Ok(())
    };
    let write = || {
        dirs::create_private(&folder)?;
        let path = component_path(&manifest.name, &sha256)?;
        store(path.clone(), component)?;
        let record = Record {
            format_version: FORMAT_VERSION,
            sha256,
            manifest: serde_json::to_value(manifest)?,
        };
        store(record_path(&manifest.name)?, &serde_json::to_vec_pretty(&record)?)?;
        remove_components(&manifest.name, Some(&path))
    };
    write().with_context(|| format!("cannot install into {}", folder.display()))
}

/// Says whether there was such a policy. A damaged one can be removed too.
pub fn remove(name: &str) -> Result<bool> {
    let path = record_path(name)?;
    if check_word("name", name).is_err() || !path.exists() {
        return Ok(false);
    }
    fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display()))?;
    remove_components(name, None).map(|()| true)
}

fn remove_components(name: &str, except: Option<&Path>) -> Result<()> {
    for file in fs::read_dir(folder()?)? {
        let path = file?.path();
        let file_name = path.file_name().unwrap_or_default().to_string_lossy();
        if file_name.starts_with(&format!("{name}."))
            && file_name.ends_with(".wasm")
            && Some(&*path) != except
        {
            fs::remove_file(path)?;
        }
    }
    Ok(())
}

fn folder() -> Result<PathBuf> {
    Ok(dirs::data()?.join("policies"))
}

fn record_path(name: &str) -> Result<PathBuf> {
    Ok(folder()?.join(format!("{name}.json")))
}

fn component_path(name: &str, digest: &str) -> Result<PathBuf> {
    Ok(folder()?.join(format!("{name}.{digest}.wasm")))
}
