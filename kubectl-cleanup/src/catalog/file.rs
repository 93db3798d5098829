//! Says what kind of file the user has named, and loads it if it is a policy.

use serde::de::IgnoredAny;
use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, bail};

use super::compiled::compile;
use super::{Form, Home, LoadedPolicy, digest, read_component, registry};
use crate::files::yaml::YamlFile;
use crate::rule::Rule;
use crate::support::failure::Failure;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FileKind {
    Component,
    /// A rule file, or a Kyverno policy.
    Rule,
    RunFile,
}

/// Keys that one kind of YAML file has at its top.
const TELLING_KEYS: [(&str, FileKind); 5] = [
    ("policies", FileKind::RunFile),
    ("defaults", FileKind::RunFile),
    ("rule", FileKind::Rule),
    ("delete", FileKind::Rule),
    ("apiVersion", FileKind::Rule),
];

impl FileKind {
    /// A pipe has no kind, since to read it would use it up.
    pub fn at(path: &Path) -> Option<Self> {
        Self::of(path, &path.is_file().then(|| read_component(path))?.ok()?)
    }

    /// A file with mistakes has a kind too, so that the right reader reports them.
    fn of(path: &Path, bytes: &[u8]) -> Option<Self> {
        if bytes.starts_with(b"\0asm") || path.extension().is_some_and(|it| it == "wasm") {
            return Some(Self::Component);
        }
        let keys = YamlFile::decode("", bytes)
            .and_then(|yaml| yaml.parse::<HashMap<String, IgnoredAny>>());
        let has = |key: &str| match &keys {
            Ok(keys) => keys.contains_key(key),
            Err(_) => encoding_rs::UTF_8
                .decode(bytes)
                .0
                .lines()
                .any(|line| line.starts_with(&format!("{key}:"))),
        };
        TELLING_KEYS.into_iter().find(|(key, _)| has(key)).map(|(_, kind)| kind)
    }
}

/// Reads a rule, or compiles a component and asks for its manifest. The path may be an address in a registry.
pub async fn load(path: &Path, bytes: Vec<u8>) -> Result<LoadedPolicy> {
    let name = path.display().to_string();
    let (manifest, form) = match FileKind::of(path, &bytes) {
        Some(FileKind::Component) => {
            let sandbox = compile(digest(&bytes), || Ok(bytes.clone().into()));
            let manifest = async { sandbox.await?.describe().await }.await;
            (manifest.with_context(|| format!("cannot load the policy {name}"))?, Form::Component)
        }
        Some(FileKind::RunFile) => {
            let failure = Failure::new(format!("{name} is a run file, not a policy"));
            bail!(failure.hint(format!("run it with `kubectl cleanup run {name}`")).usage())
        }
        Some(FileKind::Rule) | None => (Rule::parse(&name, &bytes)?.manifest, Form::Rule),
    };
    let home = match registry::is_address(&name) {
        true => Home::Registry { origin: name, bytes },
        false => Home::File { path: std::path::absolute(path)?, bytes },
    };
    Ok(LoadedPolicy { manifest, home, form })
}
