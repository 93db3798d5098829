//! The cap that `--qps` puts on all requests of a run.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

#[derive(Debug, Default)]
pub struct RateLimit {
    interval: Duration,
    next: Mutex<Option<Instant>>,
}

impl RateLimit {
    pub fn per_second(requests: f64) -> Self {
        Self { interval: Duration::from_secs_f64(requests.recip()), next: Mutex::default() }
    }

    /// Takes a turn now, or says when the next one is. A write must not queue for its turn, since
    /// its evidence would age meanwhile.
    pub fn try_take(&self) -> Result<(), Instant> {
        let (mut next, now) = (self.next.lock(), Instant::now());
        if let Some(next) = next.filter(|next| *next > now) {
            return Err(next);
        }
        *next = Some(now + self.interval);
        Ok(())
    }

    /// Queues for a turn.
    pub async fn take(&self) {
        if !self.interval.is_zero() {
            let now = Instant::now();
            let turn = {
                let mut next = self.next.lock();
                let turn = next.map_or(now, |next| next.max(now));
                *next = Some(turn + self.interval);
                turn
            };
            sleep_until(turn).await;
        }
    }
}
