//! From what the user typed to a policy that can run.

use std::path::Path;

use anyhow::{Result, bail};
use futures::future::try_join_all;

use super::names;
use crate::catalog;
use crate::catalog::registry::{Address, Transport};
use crate::catalog::{Form, LoadedPolicy, registry};
use crate::files::documents;
use crate::report::{terminal, with_spinner};
use crate::run::PolicyRequest;
use crate::support::failure::Failure;
use crate::support::suggestion::closest;

const COMPILING: &str = "compiling the policy, which is needed only once";

/// Words that people try for a command, whose nearest spelling would be one that deletes.
const SYNONYMS: [(&[&str], &str); 3] = [
    (&["undo", "undelete", "revert", "rollback", "recover"], "restore"),
    (&["log", "logs", "runs"], "history"),
    (&["plan", "check", "diff", "find", "get", "list"], "scan"),
];

/// Takes a name, `NAME@sha256:HEX`, a path, or `oci://REF@sha256:HEX`.
pub async fn find(reference: &str) -> Result<LoadedPolicy> {
    find_from(Path::new(""), reference).await
}

/// With a relative path beginning at this folder.
pub async fn find_from(folder: &Path, reference: &str) -> Result<LoadedPolicy> {
    if registry::is_address(reference) {
        return file(Path::new(reference)).await;
    }
    let (name, digest) = reference
        .split_once("@sha256:")
        .map_or((reference, None), |(name, digest)| (name, Some(digest)));
    if digest.is_some_and(|hex| hex::decode(hex).is_err() || hex.len() != 64) {
        bail!(Failure::new(format!("the digest in `{reference}` is not 64 hex digits")).usage());
    }
    let policy =
        if is_path(name) { file(&folder.join(name)).await? } else { by_name(name, digest)? };
    if let Some(expected) = digest.filter(|it| !it.eq_ignore_ascii_case(&policy.digest())) {
        bail!("the digest of {name} is sha256:{}, not sha256:{expected}", policy.digest());
    }
    Ok(policy)
}

pub fn is_path(name: &str) -> bool {
    name.ends_with(".wasm")
        || documents::is_document(Path::new(name))
        || name.contains(std::path::is_separator)
}

fn by_name(name: &str, digest: Option<&str>) -> Result<LoadedPolicy> {
    let installed = catalog::installed(name.strip_prefix(names::PREFIX).unwrap_or(name))?;
    match (names::built_in(name), installed, digest) {
        (Some(built_in), Some(installed), Some(digest)) => {
            Ok(if digest.eq_ignore_ascii_case(&installed.digest()) { installed } else { built_in })
        }
        // To guess would be to delete by the wrong policy.
        (Some(_), Some(installed), None) => {
            let own = names::of_policy(&installed);
            let failure = Failure::new(format!("`{name}` is both built in and installed"));
            bail!(
                failure.hint(format!("write `{own}` for the installed one, or remove it")).usage()
            )
        }
        (built_in, installed, _) => {
            Ok(built_in.or(installed).ok_or_else(|| unknown(name).usage())?)
        }
    }
}

/// The path may be `-`, or an address in a registry.
pub async fn file(path: &Path) -> Result<LoadedPolicy> {
    bytes(path, read(path).await?).await
}

pub async fn bytes(path: &Path, bytes: Vec<u8>) -> Result<LoadedPolicy> {
    with_spinner(COMPILING, catalog::load(path, bytes)).await
}

/// Compiles ahead of time, so that it can be done while the clusters are connected to.
pub async fn compile(requests: &[PolicyRequest]) -> Result<()> {
    let sandboxed = requests.iter().map(|it| &it.policy).filter(|it| it.form != Form::Delete);
    with_spinner(COMPILING, try_join_all(sandboxed.map(|it| it.sandbox()))).await.map(drop)
}

/// The policies that can be run by name. A damaged one gets a warning.
pub fn all() -> Vec<LoadedPolicy> {
    let warn = |error: &anyhow::Error| terminal::warn(format!("{error:#}"));
    catalog::all().into_iter().filter_map(|policy| policy.inspect_err(warn).ok()).collect()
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

fn unknown(name: &str) -> Failure {
    let policies: Vec<_> = catalog::all().iter().flatten().map(names::of_policy).collect();
    let known = policies
        .iter()
        .map(String::as_str)
        .chain(["scan", "why", "run", "apply", "history", "restore", "policy"]);
    let meant = SYNONYMS.iter().find(|(words, _)| words.contains(&name)).map(|(_, meant)| *meant);
    let hint = match meant.or(closest(name, known, 0.6)) {
        Some(close) => {
            format!("did you mean `{close}`? `kubectl cleanup policy list` shows all policies")
        }
        None => "`kubectl cleanup policy list` shows them all".to_owned(),
    };
    Failure::new(format!("there is no policy or command called `{name}`")).hint(hint)
}
