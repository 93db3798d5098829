//! How fresh one state of a list is.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::model::Tick;

/// A stretch of time in which a collection looks the same to policies. An evaluation holds the
/// epoch of each list that it read, and so learns both that a list has changed and that a later
/// list has found it unchanged.
#[derive(Debug, Clone, Default)]
pub struct Epoch(Arc<Mutex<Freshness>>);

#[derive(Debug, Clone, Copy, Default)]
pub struct Freshness {
    /// The start of the latest full list that this state is no older than.
    pub listed_from: Tick,
    /// When the server last vouched for this state. `None` once its watch has broken.
    pub confirmed: Option<Instant>,
    /// The earliest time at which the change that ended this state may have happened.
    pub ended: Option<Instant>,
}

impl Epoch {
    pub fn get(&self) -> Freshness {
        *self.0.lock()
    }

    pub fn confirm(&self, at: Option<Instant>) {
        self.0.lock().confirmed = at;
    }

    pub fn relisted(&self, from: Tick, at: Instant) {
        *self.0.lock() = Freshness { listed_from: from, confirmed: Some(at), ended: None };
    }

    /// Another epoch that is as fresh.
    pub fn copy(&self) -> Self {
        Self(Arc::new(Mutex::new(self.get())))
    }

    /// Ends this epoch and begins the next, which is as fresh.
    pub fn advance(&mut self, changed_at: Instant) {
        let next = self.copy();
        std::mem::replace(self, next).0.lock().ended = Some(changed_at);
    }
}
