//! Completion, for kubectl's `kubectl_complete-cleanup` and for shells. Both ask this binary, so
//! they know the installed policies and the kubeconfig's contexts.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::builder::PossibleValuesParser;
use clap::{Arg, Command, CommandFactory};
use clap_complete::env::Shells;
use clap_complete::{ArgValueCandidates, CompleteEnv, CompletionCandidate};

use super::{Cli, names, parameters};
use crate::catalog::{self, Home};
use crate::cluster::ConnectionFlags;
use crate::gate::guard::foreign_marks;
use crate::report::terminal::{self, safe};

const BINARY: &str = "kubectl-cleanup";
/// A shell's script sets this to its own name when it asks.
const SHELL_VARIABLE: &str = "KUBECTL_CLEANUP_COMPLETE";
/// Tells kubectl not to offer file names as well.
const NO_FILES: &str = ":4";

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// The script completes `kubectl-cleanup`; for `kubectl cleanup`, put `kubectl_complete-cleanup` on PATH
    #[arg(value_parser = PossibleValuesParser::new(Shells::builtins().names()))]
    shell: String,
}

pub fn print_script(Args { shell }: &Args) -> Result<u8> {
    let mut script = Vec::new();
    let shells = Shells::builtins();
    shells.completer(shell).context("the shell is not known")?.write_registration(
        SHELL_VARIABLE,
        BINARY,
        BINARY,
        BINARY,
        &mut script,
    )?;
    terminal::print(&String::from_utf8(script)?).map(|()| 0)
}

/// Answers a request for completions, if this is one.
pub fn answer(words: &[String]) -> Result<bool> {
    let folder = std::env::current_dir().ok();
    let called = std::env::args_os().next().map(PathBuf::from).unwrap_or_default();
    let typed = match words.split_first() {
        _ if called.file_stem().is_some_and(|stem| stem == "kubectl_complete-cleanup") => words,
        Some((first, typed)) if first == "__complete" => typed,
        _ => {
            let asked = CompleteEnv::with_factory(whole_command).var(SHELL_VARIABLE).bin(BINARY);
            return Ok(asked.try_complete(std::env::args_os(), folder.as_deref())?);
        }
    };
    let mut line: Vec<OsString> = std::iter::once(BINARY)
        .chain(typed.iter().map(String::as_str))
        .map(OsString::from)
        .collect();
    line.extend(typed.is_empty().then(OsString::new));
    let (last, at) = (typed.last().map_or("", String::as_str), line.len() - 1);
    // kubectl wants the value alone after `--flag=`, and flags only after a dash.
    let flag = last
        .split_inclusive('=')
        .next()
        .filter(|it| it.starts_with("--") && it.ends_with('='))
        .unwrap_or_default();
    let candidates =
        clap_complete::engine::complete(&mut whole_command(), line, at, folder.as_deref())
            .unwrap_or_default();
    let lines = candidates.iter().filter(|it| !it.is_hide_set()).filter_map(|candidate| {
        let value = candidate
            .get_value()
            .to_str()
            .filter(|value| last.starts_with('-') || !value.starts_with('-'))?;
        let help = candidate
            .get_help()
            .map(|help| format!("\t{}", safe(&help.to_string())))
            .unwrap_or_default();
        Some(format!("{}{help}\n", safe(value.strip_prefix(flag).unwrap_or(value))))
    });
    terminal::print(&format!("{}{NO_FILES}\n", lines.collect::<String>())).map(|()| true)
}

/// The subcommands, and each policy as one more.
pub fn whole_command() -> Command {
    let policies: Vec<_> = catalog::all().into_iter().flatten().collect();
    let runs = || policies.iter().map(parameters::command);
    let rbac = |_| {
        Command::new("rbac")
            .about("Print the smallest RBAC roles that a run needs")
            .subcommands(runs().map(super::rbac::with_flags))
    };
    with_candidates(
        Cli::command()
            .subcommands(runs())
            .mut_subcommand("policy", |policy| policy.mut_subcommand("rbac", rbac)),
    )
}

fn with_candidates(command: Command) -> Command {
    let offer = |flag: Arg, values: fn() -> Vec<String>| {
        flag.add(ArgValueCandidates::new(move || {
            values().into_iter().map(CompletionCandidate::new).collect()
        }))
    };
    let command = command.mut_args(|flag| match flag.get_id().as_str() {
        "context" => offer(flag, contexts),
        "policy" if flag.is_positional() => {
            offer(flag, || catalog::all().iter().flatten().map(names::of_policy).collect())
        }
        "ignore_mark" => offer(flag, || foreign_marks().map(str::to_owned).collect()),
        "installed" => offer(flag, || {
            let entries = catalog::all().into_iter().flatten();
            let installed = entries.filter(|entry| matches!(entry.home, Home::Installed { .. }));
            installed.map(|entry| entry.manifest.name).collect()
        }),
        _ => flag,
    });
    command.mut_subcommands(with_candidates)
}

/// Those of the kubeconfig that the line being completed names.
fn contexts() -> Vec<String> {
    let words: Vec<_> =
        std::env::args_os().map(|word| word.to_string_lossy().into_owned()).collect();
    let after_flag =
        words.windows(2).find(|pair| pair[0] == "--kubeconfig").map(|pair| pair[1].as_str());
    let path =
        after_flag.or_else(|| words.iter().find_map(|word| word.strip_prefix("--kubeconfig=")));
    ConnectionFlags::with_kubeconfig(path.map(PathBuf::from)).contexts()
}
