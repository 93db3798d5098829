//! The vocabulary that the other modules share. Nothing here does I/O.

mod address;
mod discovery;
pub mod disk_hold;
#[cfg(test)]
pub mod fixtures;
mod link;
mod metadata;
mod names;
mod notice;
mod object;
mod query;
mod restoration;
mod selector;
pub mod source;
mod step;
mod volume;

pub use address::{ApiType, Cluster, MAIN, check_name};
pub use discovery::{Discovery, ServedType, UnavailableGroup};
pub use link::{Link, Relation};
pub use metadata::{Metadata, expiry_mark, metadata_of};
pub use names::{Globs, NameFilter, Objects};
pub use notice::{Given, Notices};
#[cfg(test)]
pub use object::Owner;
pub use object::{Key, Object, Origin, Target, Tick, key};
pub use query::{Fields, Query};
pub use restoration::{FIRST_CREATED, FollowUp, Restoration, RestoreRequest};
pub use selector::parse_selector;
pub use step::{
    Action, Identity, Outcome, Propagation, Protected, Step, StepId, Verb, invites_deletion,
};
pub use volume::{Disk, Volume};
