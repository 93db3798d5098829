//! What is measured, always with the default settings. Within a row the contenders take turns.

pub mod delete;
pub mod large;
pub mod largest;
pub mod one;
pub mod plan;
pub mod watch;

const POLICY: &str = "stale-local-pvs --storage-class local";
