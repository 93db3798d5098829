//! The command line: reads it, puts the other modules together, and ends in an exit code.

mod apply;
mod authoring;
mod completion;
mod connect;
mod contexts;
mod delete;
mod flags;
mod help;
mod history;
mod journal_flags;
mod key;
mod launch;
mod load;
mod names;
mod parameters;
mod policy;
mod rbac;
mod request;
mod restore;
mod run;
mod run_file;
mod scan;
mod sharing;
mod signals;
mod values;
mod why;

use anyhow::Result;
use clap::{Command, CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::report::terminal;
use crate::support::failure::{Failure, Usage};

const NAME: &str = "kubectl cleanup";

#[derive(Parser)]
#[command(name = "kubectl-cleanup", bin_name = NAME, version, about = None)]
struct Cli {
    #[command(subcommand)]
    command: Builtin,
}

/// Any other first word is a policy.
#[derive(Subcommand)]
enum Builtin {
    /// Delete what `kubectl delete` would, in the right order, with a plan and undo
    Delete(Box<delete::Args>),
    /// Show what the everyday policies would delete, and change nothing
    Scan(scan::Args),
    /// Show who needs an object and what would go with it, and change nothing
    Why(why::Args),
    /// Run the policies that a file lists, as one run
    Run(run_file::Args),
    /// Run a saved plan, which is the `-o json` of a dry run
    Apply(apply::Args),
    /// List past runs, show one, find an object in them, or remove old journals
    History(history::Args),
    /// Recreate the objects that a run deleted, and take back its patches
    Restore(restore::Args),
    /// Print the public key that backups are encrypted to, and make the key if there is none
    Key(key::Args),
    /// List, inspect, install and write policies
    #[command(subcommand)]
    Policy(policy::Command),
    /// List the flags that all policies take
    Options,
    /// Print the completion script for a shell
    Completion(completion::Args),
}

/// Runs the process's command line, and gives its exit code.
pub fn main() -> u8 {
    // Policies compute on these threads too, and must not keep the network waiting.
    let threads = std::thread::available_parallelism().map_or(4, |cores| cores.get().clamp(4, 8));
    let mut code_of_misuse = 2;
    let result = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(threads)
        .enable_all()
        .build()
        .map_err(Into::into)
        .and_then(|runtime| {
            let result = runtime.block_on(dispatch(&mut code_of_misuse));
            runtime.shutdown_background();
            result
        });
    result.unwrap_or_else(|error| match error.downcast::<clap::Error>() {
        Ok(error) => {
            drop(error.print());
            if error.use_stderr() { code_of_misuse } else { 0 }
        }
        Err(error) => {
            let is_usage = error.chain().any(|cause| cause.is::<Usage>());
            terminal::complain(&error.into());
            if is_usage { code_of_misuse } else { 1 }
        }
    })
}

async fn dispatch(code_of_misuse: &mut u8) -> Result<u8> {
    let words = std::env::args_os().skip(1).map(|word| {
        word.into_string()
            .map_err(|word| Failure::new(format!("`{}` is not UTF-8", word.display())).usage())
    });
    let words: Vec<String> = words.collect::<Result<_, _>>()?;
    if completion::answer(&words)? {
        return Ok(0);
    }
    let (name, rest) = match take_name(&words) {
        Some((name, rest))
            if name == "help"
                && let Some((name, rest)) = take_name(&rest) =>
        {
            (name, [rest, vec!["--help".into()]].concat())
        }
        Some((name, rest)) if name != "help" => (name, rest),
        _ => return help::print(&words),
    };
    if name == crate::delete::NAME {
        // As kubectl.
        *code_of_misuse = 1;
    }
    if !names::is_subcommand(&name) {
        return run::run(&name, &rest).await;
    }
    let mut command = Cli::command();
    if name == crate::delete::NAME && help::is_asked_for(&rest) {
        command = command.mut_subcommand(&name, help::without_rare_flags);
    }
    let matches =
        command.no_binary_name(true).try_get_matches_from(std::iter::once(&name).chain(&rest))?;
    let (_, given) = matches.subcommand().expect("one is required");
    match Cli::from_arg_matches(&matches)?.command {
        Builtin::Delete(args) => delete::run(*args).await,
        Builtin::Scan(args) => scan::run(args, given).await,
        Builtin::Why(args) => why::run(args).await,
        Builtin::Run(args) => run_file::run(args, given).await,
        Builtin::Apply(args) => apply::run(args).await,
        Builtin::History(args) => history::run(args).await,
        Builtin::Key(args) => key::run(&args),
        Builtin::Restore(args) => restore::run(args).await,
        Builtin::Policy(command) => policy::run(command).await,
        Builtin::Options => help::print_options(),
        Builtin::Completion(args) => completion::print_script(&args),
    }
}

/// Finds the subcommand or the policy, which the host's flags may come before.
fn take_name(words: &[String]) -> Option<(String, Vec<String>)> {
    if words.first().is_some_and(|first| !first.starts_with('-')) {
        return Some((words[0].clone(), words[1..].to_vec()));
    }
    let mut host: Command = rbac::with_flags(flags::RunFlags::command());
    host.build();
    let takes_next = |word: &str| {
        host.get_arguments().any(|flag| {
            let is_named =
                flag.get_long().is_some_and(|long| word.strip_prefix("--") == Some(long))
                    || flag.get_short().is_some_and(|short| word == format!("-{short}"));
            is_named && flag.get_action().takes_values() && !flag.is_require_equals_set()
        })
    };
    let mut at = 0;
    while words.get(at)?.starts_with('-') && words[at] != "-" {
        at += 1 + usize::from(takes_next(&words[at]));
    }
    Some((words[at].clone(), [&words[at + 1..], &words[..at]].concat()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_commands_and_the_built_in_policies_are_well_formed() {
        completion::whole_command().debug_assert();
        for entry in crate::catalog::built_in() {
            assert!(
                entry
                    .manifest
                    .parameters
                    .iter()
                    .all(|it| it.positional || !names::is_host_flag(&it.name))
            );
        }
    }

    #[test]
    fn flags_may_come_before_the_name() {
        let words = |line: &str| line.split(' ').map(String::from).collect::<Vec<_>>();
        let taken = take_name(&words("--context scan --dry-run -n=a expired pods"));
        assert_eq!(taken, Some(("expired".into(), words("pods --context scan --dry-run -n=a"))));
        assert_eq!(take_name(&words("-n scan")), None);
    }
}
