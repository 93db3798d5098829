//! One run or a group of them, for whoever carries either out.

use super::group::Group;
use super::{Run, RunOptions};
use crate::engine::{Interruption, Observer, Report};
use crate::record::{RunRecord, StepRecord};

pub enum Work<'a> {
    One(Box<Run>),
    Group(Box<Group<'a>>),
}

impl From<Run> for Work<'_> {
    fn from(run: Run) -> Self {
        Self::One(run.into())
    }
}

impl<'a> From<Group<'a>> for Work<'a> {
    fn from(group: Group<'a>) -> Self {
        Self::Group(group.into())
    }
}

impl Work<'_> {
    pub fn record(&mut self) -> &mut RunRecord {
        match self {
            Self::One(run) => &mut run.record,
            Self::Group(group) => &mut group.record,
        }
    }

    pub fn is_live(&self) -> bool {
        match self {
            Self::One(run) => run.is_live(),
            Self::Group(group) => group.is_live,
        }
    }

    pub fn diagnoses(&self) -> bool {
        match self {
            Self::One(run) => run.diagnoses,
            Self::Group(group) => group.diagnoses,
        }
    }

    /// With a saved plan, only its steps may be approved.
    pub async fn execute(
        self,
        saved_plan: Option<&[StepRecord]>,
        conduct: RunOptions,
        observer: &mut dyn Observer,
        interruption: Interruption,
    ) -> Report {
        match self {
            Self::One(mut run) => {
                run.only = saved_plan.map(|it| it.iter().map(StepRecord::identity).collect());
                run.execute(conduct, observer, interruption).await
            }
            Self::Group(group) => group.execute(saved_plan, conduct, observer, interruption).await,
        }
    }
}
