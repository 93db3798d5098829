//! The host's flags, in the groups that commands share.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use clap::{ArgAction, Args, Parser, ValueEnum, ValueHint};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::journal_flags::JournalFlags;
use super::values::{binding, concurrency, listen_address, namespace, rate, variable};
use crate::cluster::{ConnectionFlags, Traffic};
use crate::model::MAIN;
use crate::record::FilterRecord;
use crate::report::{Format, WebhookFormat};
use crate::run::Scope;
use crate::support::duration;
use crate::support::failure::Failure;
use crate::support::rate::RateLimit;

#[derive(Parser)]
pub struct RunFlags {
    #[command(flatten)]
    pub scope: ScopeFlags,
    #[command(flatten)]
    pub filters: FilterRecord,
    #[command(flatten)]
    pub action: ActionFlags,
    #[command(flatten)]
    pub unattended: WatchFlags,
    #[command(flatten)]
    pub output: OutputFlags,
    #[command(flatten)]
    pub files: FileFlags,
    #[command(flatten)]
    pub contexts: ContextsFlag,
    #[command(flatten)]
    pub clusters: ClusterFlags,
}

#[derive(Clone, Args)]
#[command(next_help_heading = "Targets")]
pub struct ScopeFlags {
    /// The namespace [default: the context's]
    #[arg(long, short, value_parser = namespace)]
    pub namespace: Option<String>,
    /// All namespaces, and cluster-scoped objects too
    #[arg(long, short = 'A', conflicts_with = "namespace")]
    pub all_namespaces: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Acting")]
pub struct ActionFlags {
    /// Show the plan and change nothing; `server` also has the server check each write
    #[arg(long, value_name = "WHERE", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "client")]
    pub dry_run: Option<DryRun>,
    /// Approve without asking
    #[arg(long, short)]
    pub yes: bool,
    /// Wait until deleted objects are gone
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, num_args = 0..=1)]
    #[arg(require_equals = true, default_value = "true", default_missing_value = "true")]
    #[arg(hide_possible_values = true, hide_short_help = true)]
    pub wait: bool,
    /// The longest wait once only waiting is left; 0 is no limit
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = duration::parse)]
    pub timeout: Duration,
    /// Keep no copies of the objects, so that the run cannot be undone
    #[arg(long, hide_short_help = true)]
    pub no_backup: bool,
    /// Encrypt the backup to this public age key, and to your own; may be repeated [default: $KUBECTL_CLEANUP_BACKUP_RECIPIENTS]
    #[arg(long, value_name = "KEY", value_delimiter = ',', hide_short_help = true)]
    pub backup_recipient: Vec<String>,
    /// With no key, let the backup hold the data of Secrets in clear
    #[arg(long, conflicts_with = "no_backup", hide_short_help = true)]
    pub backup_secrets: bool,
    /// Record a Kubernetes Event for each notice and deletion
    #[arg(long, hide_short_help = true)]
    pub events: bool,
    /// Post what was done to this URL, as JSON [default: $KUBECTL_CLEANUP_WEBHOOK]
    #[arg(long, value_name = "URL", hide_short_help = true)]
    pub webhook: Option<String>,
    /// What the webhook is sent; `text` suits Slack and Google Chat
    #[arg(long, value_name = "FORMAT", default_value = "json", hide_short_help = true)]
    pub webhook_format: WebhookFormat,
    #[command(flatten)]
    pub journal: JournalFlags,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum DryRun {
    Client,
    Server,
    None,
}

#[derive(Default, Args)]
#[command(next_help_heading = "Acting")]
pub struct WatchFlags {
    /// Keep running and act on changes; needs --yes or --dry-run
    #[arg(long)]
    pub watch: bool,
    /// Serve /metrics and /healthz here
    #[arg(long, value_name = "HOST:PORT", requires = "watch", value_parser = listen_address)]
    #[arg(hide_short_help = true)]
    pub metrics_addr: Option<String>,
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct FormatFlag {
    /// The format of the result
    #[arg(long, short, value_name = "FORMAT", default_value = "table")]
    pub output: Format,
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct OutputFlags {
    #[command(flatten)]
    pub format: FormatFlag,
    /// Also show what was looked at and kept, and why
    #[arg(long)]
    pub show_kept: bool,
    /// Name all that goes with each step, even in a long plan
    #[arg(long, hide_short_help = true)]
    pub tree: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Files")]
pub struct FileFlags {
    /// Judge a file, a folder or `-` instead of a cluster, as a dry run; may be repeated
    #[arg(long, short, value_name = "[ROLE=]PATH", value_hint = ValueHint::AnyPath)]
    #[arg(conflicts_with = "bind")]
    pub filename: Vec<String>,
    /// Take a type that the files lack as empty, not unknown; may be repeated
    #[arg(
        long,
        value_name = "TYPE",
        value_delimiter = ',',
        requires = "filename",
        hide_short_help = true
    )]
    pub assume_empty: Vec<String>,
}

#[derive(Args)]
#[command(next_help_heading = "Connection")]
pub struct ContextsFlag {
    /// Every kubeconfig context whose name matches, side by side; may be repeated
    #[arg(long, value_name = "GLOB", value_delimiter = ',')]
    pub contexts: Vec<String>,
}

#[derive(Args)]
#[command(next_help_heading = "Connection")]
pub struct ClusterFlags {
    /// Give a role a kubeconfig context; may be repeated
    #[arg(long, value_name = "ROLE=CONTEXT", value_parser = binding)]
    pub bind: Vec<(String, String)>,
    /// The most reads, and the most writes, in flight
    #[arg(long, value_name = "N", default_value = "128")]
    #[arg(value_parser = concurrency, hide_short_help = true)]
    pub concurrency: usize,
    /// The most requests a second [default: no limit]
    #[arg(long, value_name = "N", value_parser = rate, hide_short_help = true)]
    pub qps: Option<f64>,
    /// Log to stderr: from 1 each request, from 4 each evaluation too
    #[arg(
        short = 'v',
        long = "v",
        value_name = "LEVEL",
        default_value = "0",
        hide_short_help = true
    )]
    pub verbosity: u8,
    #[command(flatten)]
    pub connection: ConnectionFlags,
}

impl ScopeFlags {
    pub fn chosen(&self) -> Scope {
        match &self.namespace {
            Some(name) => Scope::Named(name.clone()),
            None if self.all_namespaces => Scope::All,
            None => Scope::Default,
        }
    }
}

impl ActionFlags {
    pub fn recipients(&self) -> Vec<String> {
        let listed = variable("KUBECTL_CLEANUP_BACKUP_RECIPIENTS").unwrap_or_default();
        let listed =
            listed.split(|c: char| c == ',' || c.is_whitespace()).filter(|it| !it.is_empty());
        let given = Some(self.backup_recipient.clone()).filter(|it| !it.is_empty());
        given.unwrap_or_else(|| listed.map(str::to_owned).collect())
    }
    pub fn dry_run(&self) -> Option<DryRun> {
        self.dry_run.filter(|it| *it != DryRun::None)
    }

    /// An empty flag switches off the environment's.
    pub fn webhook(&self) -> Option<String> {
        let url = self.webhook.clone().or_else(|| std::env::var("KUBECTL_CLEANUP_WEBHOOK").ok());
        url.filter(|url| !url.is_empty())
    }
}

impl FileFlags {
    pub fn by_role(&self) -> impl Iterator<Item = (&str, &Path)> {
        self.filename.iter().map(|text| match text.split_once('=') {
            Some((role, path))
                if !Path::new(text).exists() && !role.contains(std::path::is_separator) =>
            {
                (role, Path::new(path))
            }
            _ => (MAIN, Path::new(text)),
        })
    }

    /// The roles that are fed, other than the main one.
    pub fn roles(&self) -> Vec<String> {
        let roles: BTreeSet<_> =
            self.by_role().map(|(role, _)| role).filter(|role| *role != MAIN).collect();
        roles.into_iter().map(str::to_owned).collect()
    }
}

impl ClusterFlags {
    pub fn bindings(&self) -> Result<BTreeMap<String, String>> {
        let mut bindings = BTreeMap::new();
        for (role, context) in &self.bind {
            if bindings.insert(role.clone(), context.clone()).is_some() {
                bail!(Failure::new(format!("the role `{role}` is bound twice")).usage());
            }
        }
        Ok(bindings)
    }

    pub fn traffic(&self, run: &str) -> Traffic {
        let rate = Arc::new(self.qps.map(RateLimit::per_second).unwrap_or_default());
        let warn = |text: &str| crate::report::terminal::warn(text);
        Traffic { run: run.to_owned(), concurrency: self.concurrency, rate, warn }
    }

    /// Only this crate logs, at any level: kube's own messages can quote a Secret.
    pub fn start_logging(&self) {
        let level = match self.verbosity {
            0 => Level::WARN,
            1..4 => Level::INFO,
            4.. => Level::DEBUG,
        };
        let lines = tracing_subscriber::fmt::layer()
            .with_target(false)
            .log_internal_errors(false)
            .with_writer(std::io::stderr);
        drop(
            tracing_subscriber::registry()
                .with(lines)
                .with(Targets::new().with_target("kubectl_cleanup", level))
                .try_init(),
        );
    }
}
