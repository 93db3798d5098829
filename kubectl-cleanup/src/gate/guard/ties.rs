//! Finds the steps that `after` ties together.

use std::collections::HashMap;

use crate::model::Step;

/// For each step, the position of the first step that it is tied to, directly or not.
pub fn groups(steps: &[Step]) -> Vec<usize> {
    let mut parents: Vec<usize> = (0..steps.len()).collect();
    if steps.iter().any(|step| !step.after.is_empty()) {
        let positions: HashMap<_, _> =
            steps.iter().zip(0..).map(|(step, at)| (step.id, at)).collect();
        for (at, step) in steps.iter().enumerate() {
            for earlier in step.after.iter().filter_map(|id| positions.get(id)) {
                let (a, b) = (root(&mut parents, at), root(&mut parents, *earlier));
                parents[a.max(b)] = a.min(b);
            }
        }
    }
    (0..steps.len()).map(|at| root(&mut parents, at)).collect()
}

fn root(parents: &mut [usize], mut at: usize) -> usize {
    while parents[at] != at {
        parents[at] = parents[parents[at]];
        at = parents[at];
    }
    at
}
