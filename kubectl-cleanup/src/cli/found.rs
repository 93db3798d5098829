//! From what the user typed to a policy that can run.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::{names, run_file};
use crate::catalog::registry::{self, Address, Transport};
use crate::catalog::{self, Form, Home, LoadedPolicy};
use crate::files::documents;
use crate::policy::wasm::Sandbox;
use crate::report::with_spinner;
use crate::rule::Rule;
use crate::support::failure::Failure;

/// Words that people try for a command, whose nearest spelling would be one that deletes.
const SYNONYMS: [(&[&str], &str); 3] = [
    (&["undo", "undelete", "revert", "rollback", "recover"], "restore"),
    (&["log", "logs", "runs"], "history"),
    (&["plan", "check", "diff", "find", "get", "list"], "scan"),
];

/// A policy, which may not have been compiled yet.
#[derive(Clone)]
pub struct Found {
    pub entry: LoadedPolicy,
    sandbox: Option<Arc<Sandbox>>,
}

/// Takes a name, `NAME@sha256:HEX`, a path, or `oci://REF@sha256:HEX`.
pub async fn find(reference: &str) -> Result<Found> {
    find_from(Path::new(""), reference).await
}

/// With a relative path beginning at this folder.
pub async fn find_from(folder: &Path, reference: &str) -> Result<Found> {
    if registry::is_address(reference) {
        return load_file(Path::new(reference)).await;
    }
    let (name, digest) = reference
        .split_once("@sha256:")
        .map_or((reference, None), |(name, digest)| (name, Some(digest)));
    if digest.is_some_and(|hex| hex::decode(hex).is_err() || hex.len() != 64) {
        bail!(Failure::new(format!("the digest in `{reference}` is not 64 hex digits")).usage());
    }
    let is_path = name.ends_with(".wasm") || documents::is_document(Path::new(name));
    let found = if is_path || name.contains(std::path::is_separator) {
        let path = folder.join(name);
        load_file(&path).await.map_err(|error| match run_file::is_run_file(&path) {
            true => Failure::new(format!("{name} is a run file, not a policy"))
                .hint(format!("run it with `kubectl cleanup run {name}`"))
                .usage()
                .into(),
            false => error,
        })?
    } else {
        Found::from(catalog::find(name)?.ok_or_else(|| unknown(name).usage())?)
    };
    if let Some(expected) =
        digest.filter(|expected| !expected.eq_ignore_ascii_case(&found.entry.digest()))
    {
        bail!("the digest of {name} is sha256:{}, not sha256:{expected}", found.entry.digest());
    }
    Ok(found)
}

/// Reads a rule, or compiles a component and asks for its manifest; from `-` too.
pub async fn load_file(path: &Path) -> Result<Found> {
    load_bytes(path, read(path).await?).await
}

/// The path as an address in a registry, if it is one.
pub fn as_address(path: &Path) -> Option<&str> {
    path.to_str().filter(|text| registry::is_address(text))
}

/// A policy's file. From a registry it needs a digest, since anyone who can push can move a tag.
pub async fn read(path: &Path) -> Result<Vec<u8>> {
    let Some(text) = as_address(path) else { return catalog::read_component(path) };
    let address = Address::parse(text)?;
    if address.digest().is_none() {
        let failure = Failure::new(format!("{text} has no digest, and a tag can be moved"));
        let hint = format!("`kubectl cleanup policy pull {text}` prints its address with one");
        bail!(failure.hint(hint).usage());
    }
    Ok(with_spinner("pulling", registry::pull(&address, Transport::Https)).await?.1)
}

pub async fn load_bytes(path: &Path, bytes: Vec<u8>) -> Result<Found> {
    let found = load_recorded(path, bytes).await?;
    let name = &found.entry.manifest.name;
    let is_itself = |built_in: LoadedPolicy| built_in.digest() == found.entry.digest();
    if names::is_original_policy(name) && !catalog::built_in().any(is_itself) {
        bail!(
            "cannot load the policy {}: its name, `{name}`, is a built-in policy's",
            path.display()
        );
    }
    Ok(found)
}

/// For a component that a saved plan names by digest, which may be an earlier release's built-in.
pub async fn load_recorded(path: &Path, bytes: Vec<u8>) -> Result<Found> {
    let is_component =
        bytes.starts_with(b"\0asm") || path.extension().is_some_and(|it| it == "wasm");
    let rule =
        (!is_component).then(|| Rule::parse(&path.display().to_string(), &bytes)).transpose()?;
    let load = async {
        let (manifest, form, sandbox) = match rule {
            Some(rule) => (rule.manifest, Form::Rule, None),
            None => {
                let sandbox = compile(bytes.clone()).await?;
                (sandbox.describe().await?, Form::Component, Some(sandbox))
            }
        };
        names::check_collisions(&manifest)?;
        let home = match as_address(path) {
            Some(origin) => Home::Registry { origin: origin.to_owned(), bytes },
            None => Home::File { path: std::path::absolute(path)?, bytes },
        };
        anyhow::Ok(Found { entry: LoadedPolicy { manifest, home, form }, sandbox })
    };
    load.await.with_context(|| format!("cannot load the policy {}", path.display()))
}

async fn compile(bytes: impl AsRef<[u8]> + Send + 'static) -> Result<Arc<Sandbox>> {
    with_spinner("compiling the policy, which is needed only once", Sandbox::load(bytes))
        .await
        .map(Arc::new)
}

fn unknown(name: &str) -> Failure {
    let names: Vec<_> =
        catalog::all().into_iter().flatten().map(|entry| entry.manifest.name).collect();
    let names: Vec<_> = names
        .iter()
        .map(String::as_str)
        .chain(["scan", "run", "apply", "history", "restore", "policy"])
        .collect();
    let meant = SYNONYMS.iter().find(|(words, _)| words.contains(&name)).map(|(_, meant)| *meant);
    let hint = match meant.or(similar::get_close_matches(name, &names, 1, 0.6).pop()) {
        Some(close) => {
            format!("did you mean `{close}`? `kubectl cleanup policy list` shows all policies")
        }
        _ => "`kubectl cleanup policy list` shows them all".to_owned(),
    };
    Failure::new(format!("there is no policy or command called `{name}`")).hint(hint)
}

impl From<LoadedPolicy> for Found {
    fn from(entry: LoadedPolicy) -> Self {
        Self { entry, sandbox: None }
    }
}

impl Found {
    pub async fn compile(&mut self) -> Result<Arc<Sandbox>> {
        let sandbox = match self.sandbox.take() {
            Some(sandbox) => sandbox,
            None => compile(self.entry.component()?)
                .await
                .with_context(|| format!("cannot load the policy {}", self.entry.manifest.name))?,
        };
        Ok(self.sandbox.insert(sandbox).clone())
    }
}
