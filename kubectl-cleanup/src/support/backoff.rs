//! The growing pauses between attempts.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};

/// The pause after this many failures in a row: `first`, doubling up to `longest`.
pub fn pause(failures: u32, first: Duration, longest: Duration) -> Duration {
    let pauses = ExponentialBuilder::new().with_min_delay(first).with_max_delay(longest);
    pauses.with_max_times(32).build().nth(failures.saturating_sub(1) as usize).unwrap_or(longest)
}
