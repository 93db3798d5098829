//! The help that `kubectl cleanup` alone prints.

use std::collections::HashSet;

use anyhow::Result;
use clap::{Arg, Command, CommandFactory};
use console::Term;

use super::flags::RunFlags;
use super::{Cli, NAME, names};
use crate::catalog::{self, Form};
use crate::report::screen::{Screen, wrapped};
use crate::report::terminal::{self, safe};

/// For a command line that names no policy and no subcommand.
pub fn print(words: &[String]) -> Result<u8> {
    if !words.iter().all(|word| matches!(word.as_str(), "help" | "-h" | "--help")) {
        // `--version`, or a mistake.
        Cli::command().no_binary_name(true).try_get_matches_from(words)?;
    }
    let command = Cli::command();
    let (scan, others): (Vec<_>, Vec<_>) = command
        .get_subcommands()
        .map(|it| {
            (it.get_name().to_owned(), it.get_about().map(ToString::to_string).unwrap_or_default())
        })
        .partition(|(name, _)| ["delete", "scan", "why"].contains(&&**name));
    let (adhoc, policies): (Vec<_>, Vec<_>) = catalog::all()
        .into_iter()
        .flatten()
        .filter(|it| it.form != Form::Delete)
        .partition(|it| it.form == Form::Where);
    let (everyday, special) = policies.into_iter().partition(|it| it.manifest.scan.is_some());
    let [adhoc, everyday, special]: [Vec<_>; 3] = [adhoc, everyday, special].map(|all| {
        all.into_iter().map(|it| (names::of_policy(&it), it.manifest.summary)).collect()
    });

    let sections: [(_, Vec<_>); 4] = [
        ("Start here", [scan, adhoc].concat()),
        ("Everyday policies", everyday),
        ("Other policies", special),
        ("Commands", others),
    ];
    let width = sections
        .iter()
        .flat_map(|(_, rows)| rows)
        .map(|(name, _)| name.len())
        .max()
        .unwrap_or_default();
    let mut text = String::from(
        "Deletes what a policy selects. It shows the plan, asks, and keeps a backup.\n",
    );
    let (columns, margin) = (Screen::columns_of(&Term::stdout()), " ".repeat(width + 4));
    for (title, rows) in sections {
        text += &format!("\n{}\n", console::style(format!("{title}:")).bold());
        text.extend(rows.iter().map(|(name, about)| {
            wrapped(&safe(about), columns, &format!("  {name:width$}  "), &margin)
        }));
    }
    text += &format!(
        "\nUsage: {NAME} POLICY [its arguments] [--dry-run | --yes]\n       {NAME} POLICY --help\n       {NAME} options\n\nPOLICY is a name above, or the path of a rule file or a .wasm.\n"
    );
    terminal::print(&text).map(|()| 0)
}

/// What a command's help leaves to `options`.
pub fn without_rare_flags(command: Command) -> Command {
    let is_rare = |flag: &Arg| {
        let is_of_connection = flag.get_help_heading() == Some("Connection");
        flag.is_hide_short_help_set() || (is_of_connection && flag.get_id() != "context")
    };
    let shared: HashSet<_> =
        names::flags_of::<RunFlags>().iter().map(|it| it.get_id().clone()).collect();
    let hide = |flag: Arg| match shared.contains(flag.get_id())
        && is_rare(&flag)
        && flag.get_id() != "bind"
    {
        true => flag.hide(true),
        false => flag,
    };
    command
        .mut_args(hide)
        .after_help(format!("`{NAME} options` lists the flags that all policies take."))
}

pub fn print_options() -> Result<u8> {
    let mut command = RunFlags::command().help_template("{all-args}").disable_help_flag(true);
    command = command.mut_args(|flag| flag.hide_short_help(false));
    terminal::print(&command.render_help().to_string()).map(|()| 0)
}

/// Only then are flags hidden, so that a typo still finds its flag.
pub fn is_asked_for(words: &[String]) -> bool {
    words.iter().any(|word| word == "-h" || word == "--help")
}
