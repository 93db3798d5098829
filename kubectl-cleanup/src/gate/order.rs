//! The seam through which all writes pass.

use std::time::Duration;

use async_trait::async_trait;
use futures::future::BoxFuture;

use crate::gate::approval::Approved;
use crate::gate::backup::Receipt;
use crate::model::{Cluster, Step};
use crate::support::failure::Failure;

/// A write that the guard has passed, the user has approved, and the journal has made undoable.
/// Each of those alone can build its part.
pub struct Order {
    approved: Approved,
    is_server_dry_run: bool,
}

impl Order {
    /// `None` if the receipt is for another version of the target, or its backup is gone.
    pub fn new(approved: Approved, receipt: &Receipt) -> Option<Self> {
        receipt.covers(approved.step()).then_some(Self { approved, is_server_dry_run: false })
    }

    /// For the server to check, and not to carry out. So it needs no backup.
    pub fn to_try(approved: Approved) -> Self {
        Self { approved, is_server_dry_run: true }
    }

    pub fn step(&self) -> &Step {
        self.approved.step()
    }

    /// Whether the server is only to say what it would do.
    pub fn is_server_dry_run(&self) -> bool {
        self.is_server_dry_run || self.approved.is_server_dry_run()
    }
}

pub trait Sink: Send + Sync {
    /// Asked right after a step's last check. Whatever a write could wait for, such as a login or
    /// a free connection, must come before that check, so the answer never takes time.
    fn slot(&self, cluster: &Cluster) -> Readiness;
}

pub enum Readiness {
    Now(Box<dyn WriteSlot>),
    /// Ask again, after a new check, when this has ended. It may be dropped.
    Later(BoxFuture<'static, ()>),
}

/// A place for one write that can leave at once.
#[async_trait]
pub trait WriteSlot: Send {
    /// One attempt, conditional on the target's UID and version. Whether to try again is the
    /// engine's decision, since the step may no longer hold by then.
    async fn write(self: Box<Self>, order: &Order) -> Result<Written, WriteError>;
}

#[derive(Debug, Clone)]
pub enum Written {
    /// The server says that the target no longer exists.
    Gone,
    /// The delete was taken, and the target may linger.
    Accepted,
    /// A patch or a create has made this version.
    Stored { version: String },
}

#[derive(Debug)]
pub struct WriteError {
    pub setback: Setback,
    pub failure: Failure,
    /// A delete that clears finalizers takes two requests, and the first one went through.
    pub finalizers_cleared: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Setback {
    /// The target is not the version that was judged, or the name to create is taken.
    Conflict,
    /// The server is too busy, and may say for how long.
    Throttled(Option<Duration>),
    /// It would have had to wait after all, and was not sent. This is no attempt.
    Unsent,
    /// It did not happen, but may in a moment.
    NotYet,
    /// It may or may not have happened.
    Unanswered,
    Refused,
}

impl Setback {
    pub fn with(self, failure: Failure) -> WriteError {
        WriteError { setback: self, failure, finalizers_cleared: false }
    }
}
