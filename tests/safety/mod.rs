//! The promises of `docs/safety.md`, under faults.

mod cascade;
mod clocks;
mod files;
mod guest;
mod hostile;
mod journal;
mod plans;
mod process;
mod protection;
mod races;
mod reads;
mod restore;
mod scene;
mod typos;
mod writes;
