//! How long something takes that is done again and again.

use std::time::Duration;

/// One slow time proves nothing: it may have met an outage.
#[derive(Debug, Default, Clone, Copy)]
pub struct Timing {
    latest: Duration,
    usual: Duration,
}

impl Timing {
    pub fn of(time: Duration) -> Self {
        Self { latest: time, usual: time }
    }

    #[must_use]
    pub fn then(self, time: Duration) -> Self {
        Self { latest: time, usual: self.latest.min(time) }
    }

    /// The shorter of the last two times.
    pub fn usual(self) -> Duration {
        self.usual
    }
}
