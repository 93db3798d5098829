//! `kubectl cleanup run FILE`. A key of the file is a flag, and is read by the flag's own parser.

mod entry;
mod keys;
mod syntax;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Args as _, Command, FromArgMatches, ValueHint};

use super::flags::RunFlags;
use super::group::{self, Candidate};
use super::launch::launch;
use super::{Invocation, NAME, run};
use crate::catalog;
use crate::record::PolicyRecord;
use crate::support::failure::Failure;
use keys::Reach;
use syntax::{Setting, Written};

pub use syntax::is_run_file;

const FILE: &str = "file";

/// A file that has been checked whole.
pub struct RunFile {
    pub candidates: Vec<Candidate>,
    record: PolicyRecord,
    /// The defaults that hold for the run as a whole.
    run_wide: Vec<Setting>,
    folder: PathBuf,
}

/// Only its flags: the words are read again once the file has been.
#[derive(Clone)]
pub struct Args;

impl clap::Args for Args {
    fn augment_args(command: Command) -> Command {
        let file = Arg::new(FILE).value_name("FILE").required(true).value_hint(ValueHint::FilePath);
        let file = file.value_parser(clap::value_parser!(PathBuf));
        flags(command).arg(file.help("The run file, or `-` for standard input").help_heading(None))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Args {
    fn from_arg_matches(_: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self)
    }

    fn update_from_arg_matches(&mut self, _: &ArgMatches) -> Result<(), clap::Error> {
        Ok(())
    }
}

/// Adds the flags of a run. Those that belong in the file are there only to be refused.
pub fn flags(command: Command) -> Command {
    let about = command.get_about().cloned().unwrap_or_default();
    RunFlags::augment_args(command).about(about).mut_args(|flag| match keys::reach(&flag) {
        Reach::Policy => flag.hide(true),
        Reach::Run | Reach::CommandLine => flag,
    })
}

pub async fn run(words: &[String]) -> Result<u8> {
    let command = Args::augment_args(Command::new("run").bin_name(format!("{NAME} run")));
    let given = command.clone().no_binary_name(true).try_get_matches_from(words)?;
    let file = RunFile::load(given.get_one::<PathBuf>(FILE).expect("it is required")).await?;
    let flags = RunFlags::from_arg_matches(&file.complete(command, words)?)?;
    run::check(&flags)?;
    flags.clusters.start_logging();
    file.check_roles(&flags)?;
    let group = group::assemble(file.record, file.candidates, &flags).await?;
    launch(group, None, &flags.action, &flags.unattended, &flags.output).await
}

impl RunFile {
    /// Every mistake in it is one of usage.
    pub async fn load(path: &Path) -> Result<Self> {
        let bytes = catalog::read_component(path)?;
        Self::check(path, &bytes)
            .await
            .map_err(|error| without_webhook(error.into()).usage().into())
    }

    async fn check(path: &Path, bytes: &[u8]) -> Result<Self> {
        let Written { defaults, policies } = syntax::parse(path, bytes)?;
        let folder = path.parent().filter(|it| !it.as_os_str().is_empty());
        let folder = folder.unwrap_or(Path::new(".")).to_owned();
        let (run_wide, defaults) = keys::sort_defaults(defaults, &folder)?;
        let (mut candidates, mut namesakes) = (Vec::new(), HashMap::<_, usize>::new());
        for written in policies {
            let mut invocation = entry::invocation(written, &defaults, &folder).await?;
            invocation.filters.notice_tier = notice_tier(&invocation, &candidates);
            let name = invocation.manifest().name.clone();
            let label = match namesakes.entry(name.clone()).and_modify(|it| *it += 1).or_insert(1) {
                1 => name,
                number => format!("{name}#{number}"),
            };
            candidates.push(Candidate::new(Some(label), invocation));
        }
        let record = PolicyRecord {
            name: "run".to_owned(),
            version: String::new(),
            digest: format!("sha256:{}", catalog::digest(bytes)),
            path: Some(path.display().to_string()),
        };
        Ok(Self { candidates, record, run_wide, folder })
    }

    /// Reads a command line, with the file's run-wide defaults for the flags that it lacks.
    pub fn complete(&self, command: Command, words: &[String]) -> Result<ArgMatches> {
        let command = command.no_binary_name(true);
        let given = command.clone().try_get_matches_from(words)?;
        let is_given = |flag: &Arg| {
            given.value_source(flag.get_id().as_str()) == Some(ValueSource::CommandLine)
        };
        let mut all = Vec::new();
        for flag in keys::host_flags() {
            let long = flag.get_long().unwrap_or_default();
            if is_given(flag) && keys::reach(flag) == Reach::Policy {
                let failure =
                    Failure::new(format!("with a run file, `--{long}` belongs in the file"));
                bail!(
                    failure
                        .hint(format!("write `{long}:` under `defaults`, or for one policy"))
                        .usage()
                );
            }
            for setting in self.run_wide.iter().filter(|it| it.key == long && !is_given(flag)) {
                all.extend(keys::words(setting, flag, &self.folder)?);
            }
        }
        Ok(command.try_get_matches_from(all.iter().chain(words))?)
    }

    /// Each policy takes the roles that it has, and each role must be some policy's.
    fn check_roles(&self, flags: &RunFlags) -> Result<()> {
        let (roles, example) = run::given_roles(flags)?;
        let invocations = || self.candidates.iter().map(|it| &it.invocation);
        let is_unused = |role: &&String| !invocations().any(|it| it.manifest().has_role(role));
        if let Some(role) = roles.iter().find(is_unused) {
            bail!(Failure::new(format!("no policy of the file has a role `{role}`")).usage());
        }
        invocations().try_for_each(|invocation| {
            let own = roles.iter().filter(|role| invocation.manifest().has_role(role));
            invocation.check_roles(&Vec::from_iter(own.cloned()), example)
        })
    }
}

/// Entries that differ only in their filters would take each other's notices off.
fn notice_tier(invocation: &Invocation, earlier: &[Candidate]) -> Option<usize> {
    let giver = |it: &Invocation| {
        it.filters.notice.as_ref()?;
        Some((it.manifest().name.clone(), it.arguments.given().clone()))
    };
    let own = Some(giver(invocation)?);
    let alike = earlier.iter().filter(|it| giver(&it.invocation) == own).count();
    (alike > 0).then_some(alike + 1)
}

/// With no space after its key, the URL would be quoted as part of a mistake.
fn without_webhook(failure: Failure) -> Failure {
    match failure.message.split_once("webhook:http") {
        Some((before, _)) => {
            Failure::new(format!("{before}webhook:…")).hint("put a space after the colon")
        }
        None => failure,
    }
}
