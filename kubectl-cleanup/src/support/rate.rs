//! The cap that `--qps` puts on all requests of a run.
//!
//! Reads and writes each book one turn ahead at most, so they alternate when both want more.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Mutex as Queue;
use tokio::time::{Instant, sleep_until};

#[derive(Debug, Default)]
pub struct RateLimit {
    interval: Duration,
    /// The first turn that nobody has booked.
    next: Mutex<Option<Instant>>,
    booked_for_a_write: Mutex<Option<Instant>>,
    /// The first and the last turn of the reads that have followed each other with no rest.
    reads: Queue<Option<(Instant, Instant)>>,
    watches: Queue<()>,
}

impl RateLimit {
    pub fn per_second(requests: f64) -> Self {
        Self { interval: Duration::from_secs_f64(requests.recip()), ..Self::default() }
    }

    /// Takes a turn now, or books one and says when to come back for it. A write must not queue,
    /// since its evidence would age meanwhile.
    pub fn try_take(&self) -> Result<(), Instant> {
        let mut booked = self.booked_for_a_write.lock();
        let turn = booked.take().unwrap_or_else(|| self.book());
        *booked = Some(turn).filter(|turn| *turn > Instant::now());
        booked.map_or(Ok(()), Err)
    }

    /// Counts a request that cannot wait; later ones make up for it.
    pub fn take_on_credit(&self) {
        self.book();
    }

    /// Queues for a turn. Gives how long reads have been taking every turn that they could get.
    pub async fn take(&self) -> Duration {
        if self.interval.is_zero() {
            return Duration::ZERO;
        }
        let mut streak = self.reads.lock().await;
        let turn = self.book();
        let unbroken = streak.filter(|(_, last)| turn <= *last + self.interval * 3);
        let first = unbroken.map_or(turn, |(first, _)| first);
        *streak = Some((first, turn));
        sleep_until(turn).await;
        turn - first
    }

    /// Like [`take`](Self::take), but only one of these at a time stands in the way of a list.
    pub async fn take_spare(&self) {
        let _first_in_line = self.watches.lock().await;
        self.take().await;
    }

    fn book(&self) -> Instant {
        let (mut next, now) = (self.next.lock(), Instant::now());
        let turn = next.map_or(now, |next| next.max(now));
        *next = Some(turn + self.interval);
        turn
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn writes_get_every_other_turn_however_many_reads_wait() {
        let (rate, began) = (Arc::new(RateLimit::per_second(1.0)), Instant::now());
        for _ in 0..100 {
            let rate = rate.clone();
            tokio::spawn(async move { rate.take().await });
        }
        tokio::task::yield_now().await;
        let mut turns = Vec::new();
        while turns.len() < 3 {
            match rate.try_take() {
                Ok(()) => turns.push(began.elapsed().as_secs()),
                Err(turn) => sleep_until(turn).await,
            }
        }
        assert_eq!(turns, [2, 4, 6]);
    }
}
