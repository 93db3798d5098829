//! How fast writes go out: the user's limits, and the server's requests to slow down.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::Mode;
use super::ledger::Entry;
use super::recreation_backoff::RecreationBackoff;
use crate::gate::quota::MinuteQuota;
use crate::support::rate::RateLimit;

const DEFAULT_PAUSE: Duration = Duration::from_secs(1);
const MAX_PAUSES_IN_A_ROW: u32 = 12;

pub struct Throttle {
    pub(super) recreation: RecreationBackoff,
    ceiling: usize,
    /// Halves on a 429, and grows by one for each round of writes that has none.
    window: f64,
    in_flight: usize,
    paused_until: Option<Instant>,
    pauses_in_a_row: u32,
    rate: Arc<RateLimit>,
    quota: Option<MinuteQuota>,
}

impl Throttle {
    pub fn new(concurrency: usize, rate: Arc<RateLimit>, mode: Mode) -> Self {
        Self {
            recreation: RecreationBackoff::default(),
            ceiling: concurrency,
            window: concurrency as f64,
            in_flight: 0,
            paused_until: None,
            pauses_in_a_row: 0,
            rate,
            quota: (!mode.ends()).then(MinuteQuota::default),
        }
    }

    /// For writes that need no fresh evidence, and so may queue: how many at once, and how fast.
    pub fn limits(&self) -> (usize, Arc<RateLimit>) {
        (self.ceiling, self.rate.clone())
    }

    pub fn is_idle(&self) -> bool {
        self.in_flight == 0
    }

    /// Takes a place for one write. Otherwise says until when there is none, unless that depends
    /// on a write in flight. It counts against the limit of each policy that proposes it.
    pub(super) fn admit(&mut self, entry: &Entry) -> Result<(), Option<Instant>> {
        let now = Instant::now();
        if self.in_flight >= self.window as usize {
            return Err(None);
        }
        if self.paused_until.is_some_and(|until| now < until) {
            return Err(self.paused_until);
        }
        if let Some(quota) = &mut self.quota {
            entry.proposals().try_for_each(|(_, step)| quota.check(step, now))?;
        }
        self.rate.try_take()?;
        if let Some(quota) = &mut self.quota {
            entry.proposals().for_each(|(_, step)| quota.spend(step, now));
        }
        self.in_flight += 1;
        Ok(())
    }

    /// Gives a place back; `throttled` holds the Retry-After of a 429. False once the server has
    /// let nothing through for so long that going on would only add to its load.
    pub fn release(&mut self, throttled: Option<Option<Duration>>) -> bool {
        self.in_flight -= 1;
        let now = Instant::now();
        match throttled {
            Some(retry_after) => {
                // The writes that were in flight together are refused together.
                if self.paused_until.is_none_or(|until| until <= now) {
                    self.window = (self.window / 2.0).max(1.0);
                    self.pauses_in_a_row += 1;
                }
                self.paused_until =
                    self.paused_until.max(Some(now + retry_after.unwrap_or(DEFAULT_PAUSE)));
            }
            None => {
                self.window = (self.window + self.window.recip()).min(self.ceiling as f64);
                self.pauses_in_a_row = 0;
            }
        }
        self.pauses_in_a_row < MAX_PAUSES_IN_A_ROW
    }
}
