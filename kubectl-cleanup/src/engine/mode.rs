//! Every way in which a run under `--watch` differs from one that ends.

use std::time::Duration;

use crate::support::backoff;
use crate::view::Pace;

const FIRST_PAUSE: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Mode {
    Once {
        /// Whether to wait until deleted objects are gone.
        wait: bool,
        /// The longest time for which only waiting is left.
        timeout: Option<Duration>,
    },
    #[default]
    Watch,
}

/// Retrying.
impl Mode {
    /// Otherwise no failure is final: not a step's, a part's, or a busy server's.
    pub(super) fn gives_up(self) -> bool {
        self != Self::Watch
    }

    /// The pause before a step that has failed this often is tried again, if it is.
    pub(super) fn retries_step(self, failures: u32) -> Option<Duration> {
        (!self.gives_up()).then(|| backoff::pause(failures, FIRST_PAUSE, Duration::from_mins(10)))
    }

    /// How long a target that keeps changing is left alone, unless that is for good.
    pub(super) fn retries_unstable(self) -> Option<Duration> {
        (!self.gives_up()).then_some(Duration::from_mins(1))
    }

    /// The pause for a policy that broke down or could not start. No change to a list ends that.
    pub fn retries_policy(self, failures: u32) -> Option<Duration> {
        (!self.gives_up()).then(|| backoff::pause(failures, FIRST_PAUSE, Duration::from_mins(5)))
    }
}

/// Limits.
impl Mode {
    /// Whether it backs off from an object that keeps coming back. A run that ends cannot chase.
    pub(super) fn minds_recreation(self) -> bool {
        !self.ends()
    }

    /// Under `--watch` a step may stay open for days, so that is no reason for short watches.
    pub(super) fn pace(self, has_open_steps: bool) -> Pace {
        match self {
            Self::Once { .. } if has_open_steps => Pace::Alert,
            Self::Once { .. } => Pace::Patient,
            Self::Watch => Pace::Sparing,
        }
    }
}

/// Ending.
impl Mode {
    /// In a run that ends, a part that is done adds no more steps, and its times to wake do not count.
    /// `--max-deletes` limits such a run as a whole, and any other for each minute.
    pub fn ends(self) -> bool {
        self != Self::Watch
    }

    /// Whether steps and remarks are kept for a last report, rather than logged and forgotten.
    pub(super) fn remembers(self) -> bool {
        self.ends()
    }

    pub(super) fn waits(self) -> bool {
        matches!(self, Self::Once { wait: true, .. })
    }

    pub(super) fn timeout(self) -> Option<Duration> {
        match self {
            Self::Once { timeout, .. } => timeout,
            Self::Watch => None,
        }
    }
}
