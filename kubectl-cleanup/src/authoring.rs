//! Scaffolding, building and testing, for those who write policies.

pub mod cargo;
pub mod case;
mod expectation;
pub mod rules;
pub mod scaffold;
pub mod test;
mod world;
