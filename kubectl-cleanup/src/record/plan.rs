//! A saved plan, which is the report of a dry run.

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{DeleteLimit, FORMAT_VERSION, RunRecord, StepRecord, is_run_id};
use crate::support::failure::Failure;

#[derive(Deserialize)]
pub struct SavedPlan {
    #[serde(flatten)]
    pub run: RunRecord,
    /// The runs of a group.
    pub members: Option<Vec<RunRecord>>,
    pub steps: Vec<StepRecord>,
}

/// The user's limits on targets, as they were typed. One that this release does not know may
/// narrow a deletion, so it is an error.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct FilterRecord {
    pub selector: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub include: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub include_namespace: Vec<String>,
    pub exclude: Vec<String>,
    pub exclude_namespace: Vec<String>,
    pub older_than: Option<String>,
    pub settle: Option<String>,
    pub max_deletes: Option<DeleteLimit>,
    pub allow_system: bool,
    pub ignore_mark: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cascade_check: Option<CascadeCheck>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notice: Option<String>,
    /// From 2, numbers a run file's entries that give notice with one policy and its arguments.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notice_tier: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner_key: Option<String>,
}

/// What to do about the objects that a delete takes with it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CascadeCheck {
    /// Look for them, and warn if rights are too narrow for that.
    #[default]
    Warn,
    /// Delete nothing whose dependents cannot all be seen.
    Strict,
    /// Look only inside Namespaces and CRDs.
    Off,
}

impl SavedPlan {
    /// Takes the documents of a file.
    pub fn parse(documents: Vec<Value>) -> Result<Self> {
        let not_a_plan = |why: String| {
            Failure::new(why).hint("a plan is the output of a run with `--dry-run -o json`")
        };
        let [document] =
            documents.try_into().map_err(|_| not_a_plan("it is not one document".into()))?;
        let version = document["formatVersion"].as_u64();
        ensure!(
            version.is_none_or(|it| it == u64::from(FORMAT_VERSION)),
            "its format needs a newer kubectl-cleanup"
        );
        let plan: Self = serde_json::from_value(document)
            .map_err(|error| not_a_plan(format!("it is not a plan: {error}")))?;
        ensure!(is_run_id(&plan.run.run), "its run id is not eight hex digits");
        let Some(first) = plan.members.as_ref().map_or(Some(&plan.run), |all| all.first()) else {
            let failure = Failure::new("its dry run failed before any policy could start");
            bail!(failure.hint("its `errors` say why"));
        };
        if first.clusters.is_empty() {
            let failure = Failure::new("it was made from files, for no server");
            bail!(failure.hint("make the plan against the cluster"));
        }
        Ok(plan)
    }
}
