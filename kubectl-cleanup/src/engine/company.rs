//! What the other runs on a cluster are about to delete. An object with two owners goes once both
//! have, so no run may judge its deletes as if it were alone.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::parts::PartId;
use crate::gate::guard::Verdict;
use crate::model::Target;

/// By run and part, the targets of the latest deletes to pass the guard.
type Doomed = HashMap<(usize, PartId), Vec<Target>>;

/// One run's place among the others.
#[derive(Clone, Default)]
pub struct Company {
    run: usize,
    doomed: Arc<Mutex<Doomed>>,
}

impl Company {
    /// The same company, for another run.
    pub fn for_run(&self, run: usize) -> Self {
        Self { run, doomed: self.doomed.clone() }
    }

    /// One run at a time judges these parts, given what the others delete.
    pub(super) fn judge(
        &self,
        parts: &[PartId],
        judge: impl FnOnce(Vec<Target>) -> Vec<Verdict>,
    ) -> Vec<Verdict> {
        let mut doomed = self.doomed.lock();
        let of_others = doomed.iter().filter(|((run, _), _)| *run != self.run);
        let verdicts = judge(of_others.flat_map(|(_, targets)| targets).cloned().collect());
        for (part, verdict) in parts.iter().zip(&verdicts) {
            let deletes = verdict.passed.iter().filter(|step| step.may_take_others());
            doomed.insert((self.run, *part), deletes.map(|step| step.target.clone()).collect());
        }
        verdicts
    }
}
