//! The policies that can be run by name: those built in, and those that the user has installed.
//! Their manifests are stored beside them, so that help and listing compile nothing.

mod compiled;
mod file;
pub mod registry;

pub use file::{FileKind, load};

use std::borrow::Cow;
use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::rule::{Rule, adhoc};
use crate::files::documents;
use crate::policy::manifest::check_word;
use crate::policy::{Manifest, Resolved};
use crate::record::PolicyRecord;
use crate::support::dirs;
use crate::support::failure::Failure;

use crate::delete;

pub const MAX_COMPONENT_BYTES: u64 = 128 << 20;
const FORMAT_VERSION: u32 = 1;

/// Each built-in policy's manifest and component; see `build.rs`.
static BUILT_IN: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/built_in.rs"));
static INTERPRETER: &[u8] = include_bytes!("../embedded/policies/interpreter.wasm");

#[derive(Clone)]
pub struct LoadedPolicy {
    pub manifest: Manifest,
    pub home: Home,
    pub form: Form,
}

/// What the bytes of a policy are.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Form {
    #[default]
    Component,
    /// A rule file, or a Kyverno policy.
    Rule,
    /// The interpreter, whose rule is in its arguments.
    #[serde(skip)]
    Where,
    /// `delete`, which has none.
    #[serde(skip)]
    Delete,
}

#[derive(Clone)]
pub enum Home {
    BuiltIn(&'static [u8]),
    Installed { digest: String, origin: Option<String> },
    File { path: PathBuf, bytes: Vec<u8> },
    Registry { origin: String, bytes: Vec<u8> },
}

/// The file `<name>.json` of an installed policy. Its bytes are `<name>.<digest>.wasm` or `.yaml`,
/// so that replacing this one file makes an upgrade.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Record {
    format_version: u32,
    sha256: String,
    manifest: Value,
    #[serde(default)]
    form: Form,
    #[serde(skip_serializing_if = "Option::is_none")]
    origin: Option<String>,
}

impl LoadedPolicy {
    /// The SHA-256 of its bytes, in hex.
    pub fn digest(&self) -> String {
        match &self.home {
            Home::BuiltIn(bytes) => digest(bytes),
            Home::File { bytes, .. } | Home::Registry { bytes, .. } => digest(bytes),
            Home::Installed { digest, .. } => digest.clone(),
        }
    }

    /// What runs in the sandbox.
    fn component(&self) -> Result<Cow<'static, [u8]>> {
        if self.form == Form::Rule { Ok(INTERPRETER.into()) } else { self.bytes() }
    }

    /// `is_filtered` says whether the run's filters pick its objects.
    pub fn rule(&self, arguments: &Resolved, is_filtered: bool) -> Result<Option<Rule>> {
        match self.form {
            Form::Where => adhoc::rule(arguments, is_filtered).map(Some),
            _ => self.rule_file(),
        }
    }

    pub fn rule_file(&self) -> Result<Option<Rule>> {
        let name = match &self.home {
            Home::File { path, .. } => path.file_name().unwrap_or_default().to_string_lossy(),
            _ => self.manifest.name.as_str().into(),
        };
        (self.form == Form::Rule).then(|| Rule::parse(&name, &self.bytes()?)).transpose()
    }

    pub fn bytes(&self) -> Result<Cow<'static, [u8]>> {
        match &self.home {
            Home::BuiltIn(bytes) => Ok(Cow::Borrowed(bytes)),
            Home::File { bytes, .. } | Home::Registry { bytes, .. } => Ok(bytes.clone().into()),
            Home::Installed { digest: expected, .. } => {
                let path = bytes_path(&self.manifest.name, expected, self.form)?;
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
            Home::Registry { .. } => "registry",
        }
    }

    /// Where in a registry it came from, with the digest that it has there.
    pub fn origin(&self) -> Option<&str> {
        match &self.home {
            Home::Installed { origin, .. } => origin.as_deref(),
            Home::Registry { origin, .. } => Some(origin),
            Home::BuiltIn(_) | Home::File { .. } => None,
        }
    }
}

pub fn digest(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

pub fn read_component(path: &Path) -> Result<Vec<u8>> {
    documents::read_bytes(path, MAX_COMPONENT_BYTES)
}

pub fn built_in() -> impl Iterator<Item = LoadedPolicy> {
    let components = BUILT_IN.iter().map(|(manifest, component)| LoadedPolicy {
        manifest: Manifest::parse(manifest).expect("a test checks the built-in manifests"),
        home: Home::BuiltIn(component),
        form: Form::Component,
    });
    let home = Home::BuiltIn(INTERPRETER);
    components.chain([
        LoadedPolicy { manifest: delete::manifest(), home: Home::BuiltIn(&[]), form: Form::Delete },
        LoadedPolicy { manifest: adhoc::manifest(), home, form: Form::Where },
    ])
}

/// The built-in policies, then the installed ones. One that is damaged does not hide the others.
pub fn all() -> Vec<Result<LoadedPolicy>> {
    let files = folder().into_iter().flat_map(fs::read_dir).flatten().flatten();
    let mut names: Vec<_> = files
        .filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".json")?.to_owned()))
        .collect();
    names.sort();
    built_in().map(Ok).chain(names.iter().filter_map(|name| installed(name).transpose())).collect()
}

pub fn installed(name: &str) -> Result<Option<LoadedPolicy>> {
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
        let home = Home::Installed { digest: record.sha256, origin: record.origin };
        Ok(Some(LoadedPolicy { manifest, home, form: record.form }))
    };
    read().with_context(|| format!("cannot read the installed policy {}", path.display()))
}

pub fn install(entry: &LoadedPolicy) -> Result<()> {
    let (manifest, folder, sha256) = (&entry.manifest, folder()?, entry.digest());
    let store = |path: PathBuf, bytes: &[u8]| -> Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(&folder)?;
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        Ok(())
    };
    let write = || {
        dirs::create_private(&folder)?;
        let path = bytes_path(&manifest.name, &sha256, entry.form)?;
        store(path.clone(), &entry.bytes()?)?;
        let record = Record {
            format_version: FORMAT_VERSION,
            sha256,
            manifest: serde_json::to_value(manifest)?,
            form: entry.form,
            origin: entry.origin().map(str::to_owned),
        };
        store(record_path(&manifest.name)?, &serde_json::to_vec_pretty(&record)?)?;
        remove_bytes(&manifest.name, Some(&path))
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
    remove_bytes(name, None).map(|()| true)
}

fn remove_bytes(name: &str, except: Option<&Path>) -> Result<()> {
    for file in fs::read_dir(folder()?)? {
        let path = file?.path();
        let file_name = path.file_name().unwrap_or_default().to_string_lossy();
        if file_name.starts_with(&format!("{name}."))
            && (file_name.ends_with(".wasm") || file_name.ends_with(".yaml"))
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

fn bytes_path(name: &str, digest: &str, form: Form) -> Result<PathBuf> {
    let extension = if form == Form::Rule { "yaml" } else { "wasm" };
    Ok(folder()?.join(format!("{name}.{digest}.{extension}")))
}

impl LoadedPolicy {
    pub fn record(&self) -> PolicyRecord {
        let Manifest { name, version, .. } = &self.manifest;
        let path = match &self.home {
            Home::File { path, .. } => Some(path.display().to_string()),
            Home::Registry { origin, .. } => Some(origin.clone()),
            _ => None,
        };
        let digest = format!("sha256:{}", self.digest());
        PolicyRecord { name: name.clone(), version: version.clone(), digest, path }
    }
}
