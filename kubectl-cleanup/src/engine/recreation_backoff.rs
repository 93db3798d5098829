//! Under `--watch`, notices an object that something keeps putting back, and backs off.

use std::hash::{BuildHasher, RandomState};
use std::num::NonZero;
use std::time::Duration;

use lru::LruCache;
use tokio::time::Instant;

use crate::gate::guard::Guarded;
use crate::model::Step;
use crate::support::backoff;

/// A name may come back this often before it counts as a fight.
const FREE_ROUNDS: u32 = 3;
const FIRST_PAUSE: Duration = Duration::from_secs(30);
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);
/// A name that stays away this long after its pause starts afresh.
const PEACE: Duration = Duration::from_secs(600);
const REMEMBERED: NonZero<usize> = NonZero::new(8192).unwrap();

pub struct RecreationBackoff {
    /// By a hash of action and name: the rounds so far, and when the pause after the last ends.
    rounds: LruCache<u64, (u32, Instant)>,
    hasher: RandomState,
}

impl Default for RecreationBackoff {
    fn default() -> Self {
        Self { rounds: LruCache::new(REMEMBERED), hasher: RandomState::new() }
    }
}

impl RecreationBackoff {
    /// Counts a step that is done, and gives a warning when that makes it a fight.
    pub fn record(&mut self, step: &Guarded) -> Option<String> {
        // A notice that is taken back and given again is our own doing.
        if step.notice().is_some() {
            return None;
        }
        let now = Instant::now();
        let earlier = self.rounds.peek(&self.key(step)).filter(|(_, until)| now < *until + PEACE);
        let rounds = earlier.map_or(0, |(rounds, _)| *rounds) + 1;
        let excess = (rounds + 1).saturating_sub(FREE_ROUNDS);
        let pause = if excess > 0 {
            backoff::pause(excess, FIRST_PAUSE, LONGEST_PAUSE)
        } else {
            Duration::ZERO
        };
        self.rounds.put(self.key(step), (rounds, now + pause));
        (excess == 1 && !step.only_waits()).then(|| {
            format!(
                "something keeps recreating or reverting {}; backing off instead of fighting it",
                step.target
            )
        })
    }

    pub fn hold_until(&self, step: &Step) -> Option<Instant> {
        Some(self.rounds.peek(&self.key(step))?.1)
    }

    fn key(&self, step: &Step) -> u64 {
        let target = &step.target;
        self.hasher.hash_one((
            step.action.verb() as u8,
            target.cluster(),
            target.api_type(),
            target.namespace(),
            &target.object.name,
        ))
    }
}
