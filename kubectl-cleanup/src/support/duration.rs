//! Durations as people write and read them.

use std::time::Duration;

use anyhow::{Context, Result, ensure};

/// Longer than anyone means, and short enough to add to any clock.
pub const LONGEST: Duration = Duration::from_secs(100 * 366 * 86_400);

/// `90s`, `1h30m`, `7d`, `2w`, or `0`.
pub fn parse(text: &str) -> Result<Duration> {
    let duration = humantime::parse_duration(text)
        .ok()
        .context("expected a duration such as 90s, 1h30m or 7d")?;
    ensure!(duration <= LONGEST, "a duration may be at most 100 years");
    Ok(duration)
}

/// Exactly, as [`parse`] reads it.
pub fn exact(duration: Duration) -> String {
    humantime::format_duration(duration).to_string().replace(' ', "")
}

/// In one unit, like the AGE column of kubectl.
pub fn rough(duration: Duration) -> String {
    let seconds = duration.as_secs();
    let units = [(86_400, 'd'), (3_600, 'h'), (60, 'm')];
    let (size, unit) = units.into_iter().find(|(size, _)| seconds >= 2 * size).unwrap_or((1, 's'));
    format!("{}{unit}", seconds / size)
}

/// The time from `earlier` to `later`, or zero.
pub fn between(earlier: jiff::Timestamp, later: jiff::Timestamp) -> Duration {
    later.duration_since(earlier).try_into().unwrap_or_default()
}
