//! `kubectl cleanup run FILE`. A key of the file is named like the flag that it stands for.

mod entry;
mod run_wide;
mod syntax;

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::{Arg, ArgMatches};

use super::flags::RunFlags;
use super::parameters::is_given;
use crate::catalog;
use crate::record::PolicyRecord;
use crate::run::PolicyRequest;
use crate::support::failure::Failure;
use syntax::{Setting, Written};

#[derive(clap::Args)]
#[group(skip)]
#[command(mut_args = hide_if_for_an_entry)]
pub struct Args {
    /// The run file, or `-` for standard input
    #[arg(value_hint = clap::ValueHint::FilePath)]
    file: PathBuf,
    #[command(flatten)]
    flags: RunFlags,
}

/// A file that has been checked whole.
pub struct RunFile {
    pub requests: Vec<PolicyRequest>,
    record: PolicyRecord,
    /// The defaults that hold for the run as a whole.
    run_wide: Vec<Setting>,
}

/// The flags that belong in the file are there only to be refused.
pub fn hide_if_for_an_entry(flag: Arg) -> Arg {
    if entry::FLAGS.contains(&flag) { flag.hide(true) } else { flag }
}

pub async fn run(Args { file, flags }: Args, given: &ArgMatches) -> Result<u8> {
    let file = RunFile::load(&file).await?;
    let flags = file.complete(flags, given)?;
    super::run::start(file.record, &file.requests, &flags).await
}

impl RunFile {
    /// Every mistake in it is one of usage.
    pub async fn load(path: &Path) -> Result<Self> {
        let bytes = catalog::read_component(path)?;
        let checked = Self::check(path, &bytes).await;
        Ok(checked
            .map_err(|error| unspaced_webhook(path, &bytes).unwrap_or(error.into()).usage())?)
    }

    async fn check(path: &Path, bytes: &[u8]) -> Result<Self> {
        let Written { defaults, policies } = syntax::parse(path, bytes)?;
        let folder =
            path.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let (run_wide, defaults): (Vec<_>, Vec<_>) =
            defaults.into_iter().partition(|it| run_wide::KEYS.contains(&&*it.key));
        let mut unused = <RunFlags as clap::Parser>::parse_from([""]);
        run_wide.iter().try_for_each(|setting| run_wide::apply(setting, &mut unused))?;
        let mut requests = Vec::new();
        for written in policies {
            let mut request = entry::request(written, &defaults, folder, &requests).await?;
            request.filters.notice_tier = notice_tier(&request, &requests);
            requests.push(request);
        }
        let record = PolicyRecord {
            name: "run".to_owned(),
            version: String::new(),
            digest: format!("sha256:{}", catalog::digest(bytes)),
            path: Some(path.display().to_string()),
        };
        Ok(Self { requests, record, run_wide })
    }

    /// Fills in the file's defaults for the flags that the command line lacks.
    pub fn complete(&self, mut flags: RunFlags, given: &ArgMatches) -> Result<RunFlags> {
        let misplaced = entry::FLAGS.iter().find(|flag| is_given(given, flag.get_id().as_str()));
        if let Some(long) = misplaced.and_then(Arg::get_long) {
            let failure = Failure::new(format!("with a run file, `--{long}` belongs in the file"));
            bail!(
                failure
                    .hint(format!("write `{long}:` under `defaults`, or for one policy"))
                    .usage()
            );
        }
        for setting in self.run_wide.iter().filter(|it| !is_given(given, &it.key.replace('-', "_")))
        {
            run_wide::apply(setting, &mut flags)?;
        }
        Ok(flags)
    }
}

/// Entries that differ only in their filters would take each other's notices off.
fn notice_tier(request: &PolicyRequest, earlier: &[PolicyRequest]) -> Option<usize> {
    let giver = |it: &PolicyRequest| {
        it.filters.notice.as_ref()?;
        Some((it.policy.manifest.name.clone(), it.arguments.given().clone()))
    };
    let own = Some(giver(request)?);
    let alike = earlier.iter().filter(|it| giver(it) == own).count();
    (alike > 0).then_some(alike + 1)
}

/// With no space after its key, the URL would be quoted as part of a mistake.
fn unspaced_webhook(path: &Path, bytes: &[u8]) -> Option<Failure> {
    let text = encoding_rs::UTF_8.decode(bytes).0;
    let line = 1 + text.lines().position(|line| line.contains("webhook:http"))?;
    Some(Failure::new(format!("{}:{line}: put a space after `webhook:`", path.display())))
}
