//! The volumes that `--hold-disks` has set to `Retain`, whose disks go once their dates have passed.

use kubectl_cleanup_sdk::prelude::*;

use crate::wire::Volume;
use crate::{Claims, reclaim};

const UNTIL: &str = "kubectl-cleanup/held-until";
const FOR_CLAIM: &str = "kubectl-cleanup/held-for-claim";
const MOST_NAMED: usize = 5;

/// A volume that has since been bound to another claim is not held. A date that cannot be read
/// never comes.
pub fn end(volume: &Volume) -> Option<Timestamp> {
    let until = volume.metadata.annotation(UNTIL)?;
    let is_for_its_claim = volume.metadata.annotation(FOR_CLAIM)? == volume.spec.claim_ref.uid;
    is_for_its_claim.then(|| until.parse().unwrap_or(Timestamp::MAX))
}

pub fn judge(run: &Run, volumes: &[&Object<Volume>], claims: &Claims) {
    let mut held = Vec::new();
    for (volume, end) in volumes.iter().filter_map(|it| Some((*it, end(it)?))) {
        if run.now() < end {
            let size = volume.spec.capacity.storage.as_deref().unwrap_or_default();
            held.push(format!("{volume} ({size}) until {end}"));
            run.keep(volume, format!("its disk is held until {end}"));
            run.wake_at(end);
        } else if let Some(why) = claims.wanting(volume) {
            run.keep(volume, why);
        } else {
            // The hold was its time to wait, so its age counts from its creation.
            reclaim(run, volume, None);
        }
    }
    let unnamed = held.split_off(held.len().min(MOST_NAMED)).len();
    held.extend((unnamed > 0).then(|| format!("{unnamed} more")));
    if !held.is_empty() {
        run.note(format!("disks are held, and still billed: {}", held.join(", ")));
    }
}
