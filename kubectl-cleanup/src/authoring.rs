//! Scaffolding, building and testing, for those who write policies.

mod cargo;
pub mod case;
mod expectation;
mod go;
pub mod project;
mod python;
pub mod rules;
pub mod scaffold;
pub mod test;
mod world;
