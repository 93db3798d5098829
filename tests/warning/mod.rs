//! Telling people before and after a deletion, and the limits that a team sets.

mod events;
mod keep_until;
mod markdown;
mod notices;
mod roles;
mod scene;
mod shares;
mod webhook;
