//! A saved plan, which is the report of a dry run.

use anyhow::{Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value;

use super::{FORMAT_VERSION, RunRecord, StepRecord, is_run_id};
use crate::support::failure::Failure;

#[derive(Deserialize)]
pub struct SavedPlan {
    #[serde(flatten)]
    pub run: RunRecord,
    members: Option<Vec<RunRecord>>,
    pub steps: Vec<StepRecord>,
}

impl SavedPlan {
    /// Each policy on each cluster. A plan of one policy on one cluster describes it at its top.
    pub fn members(&self) -> &[RunRecord] {
        match self.members.as_deref() {
            None | Some([RunRecord { member: None, .. }]) => std::slice::from_ref(&self.run),
            Some(members) => members,
        }
    }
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
        let Some(first) = plan.members().first() else {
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
