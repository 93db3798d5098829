//! Journals: writing them, keeping them, reading them, and taking back what they record.

pub mod history;
pub mod identity;
pub mod journal;
pub mod keys;
pub mod restore;
pub mod store;
pub mod stored;
