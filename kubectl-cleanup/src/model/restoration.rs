//! How an object comes back from a journal.

use std::fmt::Debug;

use serde_json::Value;
use serde_json::value::RawValue;

use super::Target;
use crate::support::failure::Failure;

/// The object is read from disk only when it is sent, since a run may hold gigabytes of them.
pub trait Restoration: Debug + Send + Sync {
    fn request(&self) -> Result<RestoreRequest, Failure>;

    /// The patches that finish the job, once the object has been created with this UID.
    fn afterwards(&self, uid: &str) -> Vec<FollowUp>;

    /// Gives up a value that the server or admission once chose, and now refuses with this message
    /// and status code. False if there is none to give up.
    fn concede(&self, refusal: &str, code: u16) -> bool;

    /// What was given up, and whether somebody had chosen it.
    fn concessions(&self) -> Vec<(String, bool)>;
}

/// On a restored object: when it was first created and, after a space, its name. Controllers and
/// people copy annotations to other objects, which the name tells.
pub const FIRST_CREATED: &str = "kubectl-cleanup/first-created";

pub struct FollowUp {
    pub target: Target,
    /// Whether it goes to the status subresource.
    pub is_of_status: bool,
    pub patch: Value,
    /// What it puts back.
    pub purpose: &'static str,
}

pub enum RestoreRequest {
    Create(Box<RawValue>),
    /// It is there, and lacks something. The merge patch names the UID and version that it is for.
    Amend(Value),
}
