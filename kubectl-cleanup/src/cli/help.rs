//! The help that `kubectl cleanup` alone prints.

use anyhow::Result;
use clap::CommandFactory;

use super::{Cli, NAME, names};
use crate::catalog::{self, Form};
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
        .partition(|(name, _)| ["scan", "why"].contains(&&**name));
    let (adhoc, policies): (Vec<_>, Vec<_>) =
        catalog::all().into_iter().flatten().partition(|entry| entry.form == Form::Where);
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
        "Deletes what a policy selects. It shows the plan, asks first, and keeps a backup.\n",
    );
    for (title, rows) in sections {
        text += &format!("\n{}\n", console::style(format!("{title}:")).bold());
        text.extend(rows.iter().map(|(name, about)| format!("  {name:width$}  {}\n", safe(about))));
    }
    text += &format!(
        "\nUsage: {NAME} POLICY [its arguments] [--dry-run | --yes]\n       {NAME} POLICY --help\n\nPOLICY is a name above, or the path of a rule file or a .wasm.\n"
    );
    terminal::print(&text).map(|()| 0)
}
