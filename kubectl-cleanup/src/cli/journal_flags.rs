//! The flags, and the variables of the environment, that say where journals are and how they are
//! encrypted.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use clap::{Args, ValueHint};

use super::values::variable;
use crate::files::documents::{MAX_FILE_BYTES, read_bytes};
use crate::support::failure::Failure;
use crate::support::{dirs, duration};
use crate::undo::history::History;
use crate::undo::keys::Keys;
use crate::undo::store::{self, Bucket};

const RETENTION: Duration = Duration::from_secs(90 * 86_400);

/// For all that read or write journals.
#[derive(Args)]
pub struct JournalFlags {
    /// The folder of the journals, or s3://, gs:// or az://BUCKET/PATH [default: $KUBECTL_CLEANUP_BACKUP_DIR, or $XDG_STATE_HOME/kubectl-cleanup]
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath, global = true)]
    #[arg(hide_short_help = true)]
    backup_dir: Option<PathBuf>,
    /// The file with your private age key [default: $KUBECTL_CLEANUP_BACKUP_KEY, or $XDG_CONFIG_HOME/kubectl-cleanup/key.txt]
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, global = true)]
    #[arg(hide_short_help = true)]
    backup_key: Option<PathBuf>,
    /// Keep journals for this long [default: $KUBECTL_CLEANUP_BACKUP_RETENTION, or 90d]
    #[arg(long, value_name = "DURATION", value_parser = duration::parse, global = true)]
    #[arg(hide_short_help = true)]
    backup_retention: Option<Duration>,
}

impl JournalFlags {
    /// As the user has given it.
    pub fn place(&self) -> Option<PathBuf> {
        self.backup_dir
            .clone()
            .or_else(|| variable("KUBECTL_CLEANUP_BACKUP_DIR").map(PathBuf::from))
    }

    pub fn is_standard_input(&self) -> bool {
        self.backup_dir.as_deref() == Some(Path::new("-"))
    }

    pub async fn for_reading(&self) -> Result<History> {
        if !self.is_standard_input() {
            return self.for_writing(&[]);
        }
        let export = Bucket::of_export(read_bytes(Path::new("-"), MAX_FILE_BYTES)?).await?;
        Ok(History { store: Arc::new(export), keys: self.keys(&[])?.into() })
    }

    /// A restore from the standard input keeps its own journal in the default folder.
    pub fn for_writing(&self, recipients: &[String]) -> Result<History> {
        let place = self.place().filter(|_| !self.is_standard_input());
        let store = store::at(&place.map_or_else(dirs::state, Ok)?)?;
        Ok(History { store, keys: self.keys(recipients)?.into() })
    }

    pub fn keys(&self, recipients: &[String]) -> Result<Keys> {
        let named = || variable("KUBECTL_CLEANUP_BACKUP_KEY").map(PathBuf::from);
        Keys::load(self.backup_key.clone().or_else(named), recipients)
    }

    pub fn retention(&self) -> Result<Duration> {
        const NAME: &str = "KUBECTL_CLEANUP_BACKUP_RETENTION";
        let retention = match (self.backup_retention, variable(NAME)) {
            (None, Some(text)) => {
                duration::parse(&text).map_err(|it| Failure::from(it).during(NAME).usage())?
            }
            (given, _) => given.unwrap_or(RETENTION),
        };
        // To some tools 0 means for ever, and here it would remove every other backup.
        let refusal =
            Failure::new("journals cannot be kept for 0s").hint("give a long time, such as 3650d");
        Ok(Some(retention).filter(|it| !it.is_zero()).ok_or(refusal.usage())?)
    }
}
