//! Who gets a name that both a policy and the host want.
//!
//! A policy may not take one of the host's original names. Any name that the host has gained since
//! may already have been some policy's, so there the policy comes first. **These lists never grow.**

use anyhow::{Result, ensure};

use crate::catalog;
use crate::policy::Manifest;

const SUBCOMMANDS: &str = "apply completion help history policy restore scan";
const POLICIES: &str =
    "expired finished fleet-drain stale-local-pvs unused upsync-orphans vela-trackers wait-pvs";
const FLAGS: &str = "all-namespaces allow-system as as-group as-uid assume-empty backup-dir \
    backup-secrets bind certificate-authority client-certificate client-key cluster concurrency \
    context dry-run exclude exclude-namespace filename help ignore-mark insecure-skip-tls-verify \
    kubeconfig max-deletes metrics-addr namespace no-backup older-than output qps request-timeout \
    selector server settle show-kept timeout tls-server-name token user v version wait watch yes";

fn has(names: &str, name: &str) -> bool {
    names.split_whitespace().any(|known| known == name)
}

pub fn check_collisions(manifest: &Manifest) -> Result<()> {
    let name = &manifest.name;
    ensure!(!has(SUBCOMMANDS, name), "its name, `{name}`, is a subcommand's");
    for flag in flags_of(manifest) {
        ensure!(!has(FLAGS, flag), "its parameter `--{flag}` collides with a flag of the host");
    }
    Ok(())
}

pub fn is_original_policy(name: &str) -> bool {
    has(POLICIES, name)
}

/// One that is damaged counts, so that its user gets an error rather than another command.
pub fn is_installed_over_subcommand(name: &str) -> bool {
    !has(SUBCOMMANDS, name) && !matches!(catalog::installed(name), Ok(None))
}

/// What a flag of the host is called beside this policy's parameters.
pub fn host_flag(manifest: &Manifest, flag: &str) -> String {
    match flags_of(manifest).any(|own| own == flag) {
        true => host_flag(manifest, &format!("host-{flag}")),
        false => flag.to_owned(),
    }
}

/// The same, for a whole word such as `--include=pod/a`.
pub fn host_word(manifest: &Manifest, word: &str) -> String {
    let (flag, value) = word.split_at(word.find('=').unwrap_or(word.len()));
    format!("--{}{value}", host_flag(manifest, flag.trim_start_matches("--")))
}

fn flags_of(manifest: &Manifest) -> impl Iterator<Item = &str> {
    manifest.parameters.iter().filter(|it| !it.positional).map(|it| it.name.as_str())
}
