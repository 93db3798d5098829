//! The one rule for a name that both the host and a policy have: the host keeps it, and the
//! policy's is written with `policy.` in front.

use clap::Arg;
use std::sync::LazyLock;

use anyhow::{Result, bail, ensure};
use clap::{Args, Command, Subcommand};

use super::flags::RunFlags;
use crate::catalog;
use crate::catalog::{Home, LoadedPolicy};
use crate::policy::Manifest;

pub const PREFIX: &str = "policy.";

pub fn is_subcommand(name: &str) -> bool {
    super::Builtin::has_subcommand(name) || name == "help"
}

pub fn built_in(name: &str) -> Option<LoadedPolicy> {
    catalog::built_in().find(|policy| policy.manifest.name == name)
}

/// The flags that a group of them declares.
pub fn flags_of<Group: Args>() -> Vec<Arg> {
    Group::augment_args(Command::new("")).get_arguments().cloned().collect()
}

pub fn is_host_flag(name: &str) -> bool {
    static FLAGS: LazyLock<Vec<Arg>> = LazyLock::new(flags_of::<RunFlags>);
    FLAGS.iter().filter_map(Arg::get_long).chain(["help", "version"]).any(|flag| flag == name)
}

/// What the user types to run this policy.
pub fn of_policy(
    LoadedPolicy { manifest: Manifest { name, .. }, home, .. }: &LoadedPolicy,
) -> String {
    let is_taken =
        !matches!(home, Home::BuiltIn(_)) && (is_subcommand(name) || built_in(name).is_some());
    if is_taken { format!("{PREFIX}{name}") } else { name.clone() }
}

/// The flag of a parameter, without its dashes.
pub fn of_parameter(name: &str) -> String {
    if is_host_flag(name) { format!("{PREFIX}{name}") } else { name.to_owned() }
}

/// A new policy must choose a name that is free.
pub fn check_name(name: &str) -> Result<()> {
    ensure!(!is_subcommand(name), "its name, `{name}`, is a subcommand's");
    ensure!(built_in(name).is_none(), "its name, `{name}`, is a built-in policy's");
    Ok(())
}

pub fn check_manifest(Manifest { name, parameters, .. }: &Manifest) -> Result<()> {
    if let Some(taken) = parameters.iter().find(|it| !it.positional && is_host_flag(&it.name)) {
        bail!("its parameter `--{}` collides with a flag of the host", taken.name);
    }
    check_name(name)
}
