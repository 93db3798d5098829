//! `kubectl cleanup policy`.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};

use super::flags::FormatFlag;
use super::{authoring, load, names, rbac, sharing};
use crate::catalog::registry::Address;
use crate::catalog::{self, LoadedPolicy};
use crate::report::{policies, terminal};
use crate::support::failure::Failure;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the built-in and installed policies
    List(FormatFlag),
    /// Show a policy's digest, grants and parameters
    Show {
        /// A name, a path to a rule or a .wasm, or oci://REF@sha256:HEX
        policy: String,
        #[command(flatten)]
        format: FormatFlag,
    },
    #[command(flatten)]
    Authoring(authoring::Command),
    /// Install or upgrade a policy, after showing what it may do
    Install(Install),
    #[command(flatten)]
    Sharing(sharing::Command),
    /// Remove an installed policy
    Remove {
        /// Its name
        #[arg(value_name = "POLICY")]
        installed: String,
    },
    /// Print the smallest RBAC roles that a run needs
    #[command(disable_help_flag = true)]
    Rbac {
        /// The policy and the arguments of the run; --read-only, --service-account NAMESPACE:NAME, --role ROLE
        #[arg(value_name = "POLICY", trailing_var_arg = true, allow_hyphen_values = true)]
        words: Vec<String>,
    },
}

#[derive(clap::Args)]
pub struct Install {
    /// The rule or the component: a file, `-` for standard input, or oci://REGISTRY/REPOSITORY:TAG
    path: PathBuf,
    /// Refuse it unless its file has this digest
    #[arg(long, value_name = "HEX")]
    sha256: Option<String>,
    /// Approve its grants without asking
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    registry: sharing::RegistryFlags,
}

pub async fn run(command: Command) -> Result<u8> {
    match command {
        Command::List(format) => policies::print_list(&load::all(), format.output)?,
        Command::Show { policy, format } => {
            policies::print_one(&load::find(&policy).await?, format.output)?
        }
        Command::Authoring(command) => return authoring::run(command).await,
        Command::Install(args) => return install(args).await,
        Command::Sharing(command) => sharing::run(command).await?,
        Command::Remove { installed } => remove(&installed)?,
        Command::Rbac { words } => rbac::run(&words).await?,
    }
    Ok(0)
}

async fn install(Install { path, sha256, yes, registry }: Install) -> Result<u8> {
    let (path, bytes) = match load::as_address(&path) {
        Some(address) => {
            let (pinned, bytes) = registry.pull(address).await?;
            (pinned.to_string().into(), bytes)
        }
        None => (path.clone(), catalog::read_component(&path)?),
    };
    let digest = catalog::digest(&bytes);
    if let Some(expected) = sha256.as_deref().map(|hex| hex.trim_start_matches("sha256:")) {
        ensure!(
            expected.eq_ignore_ascii_case(&digest),
            "the digest of {} is sha256:{digest}, not sha256:{expected}",
            path.display()
        );
    }
    let entry = load::bytes(&path, bytes).await?;
    let (name, grants) = (&entry.manifest.name, &entry.manifest.grants);
    let earlier = catalog::installed(name).ok().flatten();
    if earlier.is_none() {
        names::check_manifest(&entry.manifest)
            .with_context(|| format!("cannot install {}", path.display()))?;
    }
    let scope =
        |entry: &LoadedPolicy| entry.rule_file().ok().flatten().map(|rule| rule.describe_scope());
    let has_same_scope = earlier.as_ref().is_some_and(|earlier| scope(earlier) == scope(&entry));
    // An artifact chooses its own name, so one from elsewhere is no upgrade.
    let other_source = earlier.as_ref().filter(|it| repository(it) != repository(&entry));
    let other_source = other_source.map(|it| repository(it).unwrap_or("a file".to_owned()));
    let earlier = earlier.map(|earlier| earlier.manifest);
    let widened: Vec<_> = earlier
        .iter()
        .flat_map(|earlier| {
            grants.iter().filter(|grant| !grant.is_within(&entry.manifest, earlier))
        })
        .collect();
    policies::show_for_approval(&entry, &widened);
    if let Some(source) = &other_source {
        terminal::warn(format!("it replaces the `{name}` that was installed from {source}"));
    }
    // A policy that stops heeding `-n`, takes younger objects or joins `scan` reaches further too.
    let reaches_no_further = earlier.is_some_and(|it| {
        widened.is_empty()
            && has_same_scope
            && other_source.is_none()
            && it.older_than_seconds.unwrap_or_default()
                <= entry.manifest.older_than_seconds.unwrap_or_default()
            && it.namespace == entry.manifest.namespace
            && (it.scan.is_some() || entry.manifest.scan.is_none())
    });
    let can_ask = terminal::can_ask() && path.as_os_str() != "-";
    if !(yes
        || reaches_no_further
        || (can_ask && terminal::confirm(&format!("Install {name}?")).await))
    {
        terminal::inform(if can_ask {
            "not installed"
        } else {
            "not installed: there is no terminal to ask on; pass `--yes` to approve these grants"
        });
        return Ok(3);
    }
    catalog::install(&entry)?;
    terminal::print(&format!("installed {name}@sha256:{digest}\n")).map(|()| 0)
}

fn repository(entry: &LoadedPolicy) -> Option<String> {
    Address::parse(entry.origin()?).ok().map(|address| address.repository())
}

fn remove(name: &str) -> Result<()> {
    let name = name.strip_prefix(names::PREFIX).unwrap_or(name);
    if !catalog::remove(name)? {
        let why = if names::built_in(name).is_some() {
            "is built in, and cannot be removed"
        } else {
            "is not installed"
        };
        bail!(
            Failure::new(format!("`{name}` {why}"))
                .hint("`kubectl cleanup policy list` shows the installed policies")
        );
    }
    terminal::print(&format!("removed {name}\n"))
}
