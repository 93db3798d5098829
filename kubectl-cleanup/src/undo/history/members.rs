//! The past run of a group, each of whose members wrote files of its own.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};

use super::{PastRun, PastStep};
use crate::record::journal::Heading;

/// A step that several policies on a cluster proposed, as it came furthest.
pub(super) fn each_once(steps: Vec<PastStep>) -> Vec<PastStep> {
    let (mut once, mut positions) = (Vec::<PastStep>::new(), HashMap::new());
    let rank = |it: &PastStep| {
        (it.may_have_deleted(), !it.backups.is_empty(), it.record.outcome.progress(), it.uncertain)
    };
    for mut step in steps {
        match positions.entry((step.record.member.context.clone(), step.record.id.clone())) {
            Entry::Vacant(position) => {
                position.insert(once.len());
                once.push(step);
            }
            Entry::Occupied(position) => {
                let best = &mut once[*position.get()];
                if rank(&step) > rank(best) {
                    std::mem::swap(&mut step, best);
                }
                // Either may be the one that was sent.
                if step.may_have_deleted() {
                    best.contents.append(&mut step.contents);
                }
            }
        }
    }
    once
}

impl PastRun {
    /// Empty unless it ran under `--contexts`.
    pub fn contexts(&self) -> Vec<String> {
        let mut contexts = Vec::from_iter(
            self.members.iter().filter_map(|it| it.member.as_ref()?.context.clone()),
        );
        contexts.sort();
        contexts.dedup();
        contexts
    }

    /// What it did on each cluster, as a run of its own. A file whose first line is damaged does
    /// not say where it was written, so its steps are in none.
    pub fn by_context(self) -> BTreeMap<String, Self> {
        let Self { heading: Heading { user, .. }, members, steps, damage } = self;
        let mut runs = BTreeMap::new();
        for run in members {
            let Some(context) = run.member.as_ref().and_then(|it| it.context.clone()) else {
                continue;
            };
            let (heading, damage) = (Heading { run, user: user.clone() }, damage.clone());
            let run = Self { heading, members: Vec::new(), steps: Vec::new(), damage };
            runs.entry(context).or_insert(run);
        }
        for step in steps {
            if let Some(run) = step.record.member.context.as_ref().and_then(|it| runs.get_mut(it)) {
                run.steps.push(step);
            }
        }
        runs
    }
}
