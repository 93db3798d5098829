//! `--hold-disks`: each volume that a step would destroy is first set to `Retain`, with a date.

use std::time::Duration;

use jiff::Timestamp;

use super::Guarded;
use super::notice::after;
use crate::model::{Action, Step, disk_hold};

/// A hold that an interrupted run has left is renewed if it is short by more than this.
const SLACK: Duration = Duration::from_secs(3600);

/// The patches that must come before a step.
pub(super) fn hold(step: &mut Guarded, period: Duration, now: Timestamp) -> Vec<Guarded> {
    let until = after(now, period.saturating_add(step.settle));
    let volumes = step.spare_volumes().into_iter();
    let unheld =
        volumes.filter(|it| disk_hold::end(&it.object).is_none_or(|end| after(end, SLACK) < until));
    let patches = unheld.filter_map(|volume| {
        let patch = disk_hold::patch(volume.object.volume.as_ref()?, until);
        let reason = format!("its disk is held until {until}, since {} goes", step.target);
        let patch = Step::new(volume, Action::Patch(patch.into()), reason);
        Some(step.hold_first(Step { settle: step.settle, ..patch }, until))
    });
    patches.collect()
}
