//! The vocabulary that the other modules share. Nothing here does I/O.

mod address;
mod discovery;
mod metadata;
mod notice;
mod object;
mod query;
mod revival;
mod selector;
pub mod source;
mod step;

pub use address::{ApiType, Cluster, MAIN, check_name};
pub use discovery::{Discovery, ServedType, UnavailableGroup};
pub use metadata::{Metadata, metadata_of, parse_object};
pub use notice::{Given, Notices};
pub use object::{Object, Origin, Owner, Target, Tick};
pub use query::{Fields, Query};
pub use revival::{Revival, Revive};
pub use selector::parse_selector;
pub use step::{Action, Identity, Outcome, Propagation, Step, StepId, Verb, invites_deletion};
