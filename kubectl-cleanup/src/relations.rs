//! How objects bear on each other. Nothing here does I/O, and what is known of each kind is a table.
//!
//! | Relation | Meaning | Where |
//! |---|---|---|
//! | A *takes* B | Deleting A removes B | [`takes`] |
//! | A *needs* B | A refers to B, and may stop working without it | [`needs`] |
//! | A *is held by* B | A cannot finish going until B acts or goes | [`holds`] |
//!
//! From these follows what must go before what, in [`precedence`].

mod disks;
mod effects;
mod graph;
pub mod holds;
pub mod kinds;
mod links;
mod mentions;
mod needs;
pub mod precedence;
pub mod reading;
mod selections;
mod takes;

pub use disks::DisksInUse;
pub use effects::{Impact, effect};
pub use graph::{Graph, TOKEN_ACCOUNT_UID};
pub use links::{at_path, linked_fields, links, present_links};
pub use mentions::NameSearch;
pub use takes::{Cascade, Going};
