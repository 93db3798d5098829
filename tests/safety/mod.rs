//! The promises of `docs/safety.md`, under faults.

mod bucket;
mod cascade;
mod clocks;
mod encryption;
mod files;
mod guest;
mod history;
mod hostile;
mod journal;
mod plans;
mod process;
mod protection;
mod races;
mod reads;
mod restore;
pub mod scene;
mod typos;
mod writes;
