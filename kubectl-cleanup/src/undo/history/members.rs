//! A past run of several policies or clusters.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};

use super::{PastRun, PastStep};
use crate::record::journal::Heading;

/// Some journals have a file for each policy. A step that is in several counts as it came furthest.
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
            self.heading.members.iter().filter_map(|it| it.member.as_ref()?.context.clone()),
        );
        contexts.sort();
        contexts.dedup();
        contexts
    }

    /// What it did on each cluster, as a run of its own. A file whose first line is damaged does
    /// not say where it was written, so its steps are in none.
    pub fn by_context(self) -> BTreeMap<Option<String>, Self> {
        if self.contexts().is_empty() {
            return BTreeMap::from([(None, self)]);
        }
        let mut runs = BTreeMap::new();
        for run in self.heading.members {
            let context = run.member.as_ref().and_then(|it| it.context.clone());
            let heading = Heading { run, ..Heading::default() };
            runs.entry(context).or_insert(Self {
                heading,
                steps: Vec::new(),
                damage: self.damage.clone(),
            });
        }
        for step in self.steps {
            if let Some(run) = runs.get_mut(&step.record.member.context) {
                run.steps.push(step);
            }
        }
        runs
    }
}
