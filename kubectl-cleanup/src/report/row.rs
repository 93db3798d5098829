//! One object in a plan, a report or the history.

use super::lines::StepKind;
use super::table::Table;
use crate::policy::Kept;
use crate::record::{Member, ObjectRecord, StepRecord};

/// A cell that is empty in every row is not shown.
#[derive(Default)]
pub struct Row {
    pub action: String,
    pub stage: String,
    pub outcome: String,
    pub context: String,
    pub cluster: String,
    pub namespace: String,
    pub object: String,
    pub owner: String,
    pub age: String,
    pub policy: String,
    pub reason: String,
    pub detail: String,
}

impl Row {
    pub fn new(
        action: impl ToString,
        object: &ObjectRecord,
        member: &Member,
        reason: String,
    ) -> Self {
        let cluster = Some(object.cluster()).filter(|cluster| !cluster.is_main());
        Self {
            action: action.to_string(),
            context: member.context.clone().unwrap_or_default(),
            cluster: cluster.map(|it| it.to_string()).unwrap_or_default(),
            namespace: object.namespace.clone().unwrap_or_default(),
            object: object.short_name(),
            policy: member.policy.clone().unwrap_or_default(),
            reason,
            ..Self::default()
        }
    }

    /// `first` is the heading over the actions.
    pub fn table(first: &str, rows: impl IntoIterator<Item = Self>) -> Table {
        let header = [
            first,
            "STAGE",
            "OUTCOME",
            "CONTEXT",
            "CLUSTER",
            "NAMESPACE",
            "OBJECT",
            "OWNER",
            "AGE",
            "POLICY",
            "REASON",
            "DETAIL",
        ];
        let cells = |it: Self| {
            [
                it.action,
                it.stage,
                it.outcome,
                it.context,
                it.cluster,
                it.namespace,
                it.object,
                it.owner,
                it.age,
                it.policy,
                it.reason,
                it.detail,
            ]
        };
        Table::new(header, rows.into_iter().map(cells))
    }
}

impl From<&StepRecord> for Row {
    fn from(step: &StepRecord) -> Self {
        Self {
            owner: step.owner.clone().unwrap_or_default(),
            detail: step.detail.clone().unwrap_or_default(),
            ..Self::new(StepKind::from(step), &step.object, &step.member, step.reason.clone())
        }
    }
}

impl From<&Kept> for Row {
    fn from(kept: &Kept) -> Self {
        Self::new("keep", &ObjectRecord::of(&kept.target), kept.member(), kept.reason.clone())
    }
}
