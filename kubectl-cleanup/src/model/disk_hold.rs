//! What `--hold-disks` writes on a volume. `released-pvs` reads the same annotations.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Object, Volume};
use crate::support::date;

const UNTIL: &str = "kubectl-cleanup/held-until";
/// The UID of the claim. A volume that has since been bound to another is no longer held.
const FOR_CLAIM: &str = "kubectl-cleanup/held-for-claim";

pub const ANNOTATIONS: [&str; 2] = [UNTIL, FOR_CLAIM];

/// When the disk of a held volume may be destroyed. A date that cannot be read never comes.
pub fn end(object: &Object) -> Option<Timestamp> {
    let volume = object.volume.as_ref().filter(|it| !it.destroys_disk)?;
    let until = object.annotations.get(UNTIL)?;
    (*object.annotations.get(FOR_CLAIM)? == *volume.claim.uid)
        .then(|| date::end_of(until).unwrap_or(Timestamp::MAX))
}

pub fn patch(volume: &Volume, until: Timestamp) -> Value {
    json!({
        "metadata": {"annotations": {UNTIL: until, FOR_CLAIM: volume.claim.uid}},
        "spec": {"persistentVolumeReclaimPolicy": "Retain"},
    })
}
