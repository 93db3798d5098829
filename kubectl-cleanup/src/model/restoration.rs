//! How an object comes back from a journal.

use std::fmt::Debug;

use serde_json::Value;
use serde_json::value::RawValue;

use super::Target;
use crate::support::failure::Failure;

/// The object is read from disk only when it is sent, since a run may hold gigabytes of them.
pub trait Restoration: Debug + Send + Sync {
    fn request(&self) -> Result<RestoreRequest, Failure>;

    /// The patches that finish the job, once the object has been created with this UID. Each comes
    /// with what it is for.
    fn afterwards(&self, uid: &str) -> Vec<(Target, Value, &'static str)>;

    /// Gives up a value that the server's refusal says is taken. False if it names none.
    fn concede(&self, refusal: &str) -> bool;

    /// What was given up, and whether somebody had chosen it.
    fn concessions(&self) -> Vec<(String, bool)>;
}

pub enum RestoreRequest {
    Create(Box<RawValue>),
    /// It is there, and lacks something. The merge patch names the UID and version that it is for.
    Amend(Value),
}
