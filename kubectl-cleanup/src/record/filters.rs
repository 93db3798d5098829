//! The user's limits on what a policy deletes. Flags, run files and saved plans all fill this type.

use serde::{Deserialize, Serialize};

use super::DeleteLimit;

/// As they were typed. A limit that this release does not know may narrow a deletion, so it is an error.
#[derive(Debug, Clone, Default, Serialize, Deserialize, clap::Args)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
#[command(next_help_heading = "Targets", about = None, long_about = None)]
pub struct FilterRecord {
    /// Delete only objects whose labels match
    #[arg(long, short = 'l')]
    pub selector: Option<String>,
    /// Delete only this object; NAME may be a glob, or NAMESPACE/NAME; may be repeated, or @FILE
    #[arg(long, value_name = "TYPE/NAME", value_delimiter = ',')]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub include: Vec<String>,
    /// Delete only in these namespaces; may be repeated, or @FILE
    #[arg(long, value_name = "GLOB", value_delimiter = ',')]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub include_namespace: Vec<String>,
    /// Never delete this object; NAME may be a glob; may be repeated, or @FILE
    #[arg(long, value_name = "TYPE/NAME", value_delimiter = ',')]
    pub exclude: Vec<String>,
    /// Never delete in these namespaces; may be repeated, or @FILE
    #[arg(long, value_name = "GLOB", value_delimiter = ',')]
    pub exclude_namespace: Vec<String>,
    /// Delete only objects at least this old, such as 90s, 1h30m or 7d
    #[arg(long, value_name = "DURATION")]
    pub older_than: Option<String>,
    /// Act only on objects that have qualified without a break for this long
    #[arg(long, value_name = "DURATION")]
    pub settle: Option<String>,
    /// Mark each object with a date this far ahead, and delete it in a run after that date
    #[arg(long, value_name = "DURATION")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notice: Option<String>,
    /// Keep each disk that would be destroyed for this long, so that `restore` brings its data back; 0 does not
    #[arg(long, value_name = "DURATION")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hold_disks: Option<String>,
    /// From 2, numbers a run file's entries that give notice with one policy and its arguments.
    #[arg(skip)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notice_tier: Option<usize>,
    /// Change nothing if the plan holds more deletes, or a larger share of a type; under --watch, for each minute
    #[arg(long, value_name = "N[%]")]
    pub max_deletes: Option<DeleteLimit>,
    /// Report each object's owner, from this label or annotation on it or its Namespace
    #[arg(long, value_name = "KEY", hide_short_help = true)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner_key: Option<String>,
    /// Lift the protection of system namespaces
    #[arg(long, hide_short_help = true)]
    pub allow_system: bool,
    /// Lift the protection of another tool's mark; may be repeated
    #[arg(long, value_name = "KEY", value_delimiter = ',', hide_short_help = true)]
    pub ignore_mark: Vec<String>,
    /// Refuse a delete if a type cannot be listed that it is `known` to take, or any type (`strict`); or only `warn`; or never look (`off`) [default: known]
    #[arg(long, value_name = "HOW", hide_short_help = true, hide_possible_values = true)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cascade_check: Option<CascadeCheck>,
}

/// What to do about the objects that a delete takes with it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum CascadeCheck {
    /// Delete nothing if the types that it is known to take cannot be listed, and warn of others.
    #[default]
    Known,
    /// Look for them, and warn if rights are too narrow for that.
    Warn,
    /// Delete nothing whose dependents cannot all be seen.
    Strict,
    /// Look only inside Namespaces and CRDs.
    Off,
}

impl FilterRecord {
    /// Each with the name of its flag.
    pub fn name_lists(&self) -> [(&'static str, &Vec<String>); 4] {
        [
            ("include", &self.include),
            ("include-namespace", &self.include_namespace),
            ("exclude", &self.exclude),
            ("exclude-namespace", &self.exclude_namespace),
        ]
    }
}
