//! With its application gone, nothing handles a modern tracker's finalizer. It is cleared here, but
//! only once nothing is left that the tracker is the record of.

use kubectl_cleanup_sdk::prelude::*;

use crate::managed;
use crate::references::Finder;
use crate::wire::Managing;

const FINALIZER: &str = "resourcetracker.core.oam.dev/finalizer";
const MOST_NAMED: usize = 20;

pub fn release(finder: &Finder, tracker: &Object<Managing>) -> Result<()> {
    let (run, mut left) = (finder.run, Vec::new());
    let managed = managed::only_by(finder, tracker, &[])?;
    for managed in &managed {
        match &managed.let_go {
            Some(why) => run.keep(&managed.found.object, why),
            None => left.push(managed.to_string()),
        }
    }
    if left.is_empty() {
        let rest = match managed.len() {
            0 => "so is all that it managed",
            _ => "Vela would let go of all that is left",
        };
        delete(run, tracker, &format!("its application is gone, and {rest}"));
        return Ok(());
    }

    if left.len() > MOST_NAMED {
        let unnamed = left.split_off(MOST_NAMED).len();
        left.push(format!("and {unnamed} more"));
    }
    let why = format!("it still manages {}", left.join(", "));
    run.warn(format!("{tracker} stays: {why}"));
    run.keep(tracker, why);
    Ok(())
}

/// Only Vela's finalizer is taken off. Any other is its owner's to remove.
fn delete(run: &Run, tracker: &Object<Managing>, reason: &str) {
    let step = Step::delete(tracker, reason).sensitive(tracker.may_hold_a_secret());
    let (velas, others): (Vec<_>, Vec<_>) =
        tracker.metadata.finalizers.iter().partition(|finalizer| *finalizer == FINALIZER);
    run.propose(if velas.is_empty() {
        step
    } else if others.is_empty() {
        step.clearing_finalizers()
    } else {
        let patch = json!({"metadata": {"finalizers": others}});
        step.after([run.propose(Step::patch(tracker, patch, "nothing handles Vela's finalizer"))])
    });
}
