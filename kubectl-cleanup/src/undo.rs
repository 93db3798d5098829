//! Journals on disk: writing them, reading them, and taking back what they record.

pub mod history;
pub mod identity;
pub mod journal;
pub mod restore;
pub mod stored;
