//! `kubectl cleanup key`.

use anyhow::Result;

use super::journal_flags::JournalFlags;
use crate::report::terminal;

#[derive(clap::Args)]
#[group(skip)]
#[command(mut_arg("backup_dir", |flag| flag.hide(true)))]
#[command(mut_arg("backup_retention", |flag| flag.hide(true)))]
pub struct Args {
    #[command(flatten)]
    journal: JournalFlags,
}

pub fn run(args: &Args) -> Result<u8> {
    let keys = args.journal.keys(&[])?;
    let verb = if keys.can_encrypt() { "is" } else { "is now" };
    keys.ensure_own()?;
    terminal::inform(format!(
        "your private key {verb} in {}; keep a copy, since no backup can be read without it",
        keys.file()?.display()
    ));
    terminal::print(&String::from_iter(keys.public().iter().map(|it| format!("{it}\n"))))
        .map(|()| 0)
}
