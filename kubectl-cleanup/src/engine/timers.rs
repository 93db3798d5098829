//! When the loop must turn again, and what the passing of time has to tell it.

use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

use crate::files::lists;
use crate::support::duration;

const UNNOTICED_SLEEP: Duration = Duration::from_secs(2);
const ARGUMENT_POLL: Duration = Duration::from_secs(2);
/// Checking an awaited object takes about a microsecond; this keeps that to a few percent.
const PAUSE_PER_AWAITED: Duration = Duration::from_micros(20);

/// Far less than the time for which a change may go unjudged.
const HEAD_START: Duration = Duration::from_millis(100);

pub struct Timers {
    head_start_ends: Option<Instant>,
    /// How long only waiting has been left, which is what `--timeout` limits.
    pub waited: Duration,
    alarm: Option<Instant>,
    /// Set while the view has news that the awaited objects have not been checked against.
    next_sweep: Option<Instant>,
    last_sweep: Option<Instant>,
    last_turn: (Instant, Timestamp),
    /// When the `@FILE` arguments were last read, and what they held.
    arguments: Option<(Instant, Vec<Option<Vec<String>>>)>,
}

impl Timers {
    pub fn new(local_time: Timestamp) -> Self {
        Self {
            waited: Duration::ZERO,
            alarm: None,
            head_start_ends: None,
            next_sweep: None,
            last_sweep: None,
            last_turn: (Instant::now(), local_time),
            arguments: None,
        }
    }

    pub fn wake_by(&mut self, time: Instant) {
        keep_earliest(&mut self.alarm, time);
    }

    /// True for a moment from the first call on.
    pub fn has_head_start(&mut self) -> bool {
        let end = *self.head_start_ends.get_or_insert_with(|| Instant::now() + HEAD_START);
        let has_time = Instant::now() < end;
        if has_time {
            self.wake_by(end);
        }
        has_time
    }

    pub fn take_alarm(&mut self) -> Instant {
        self.alarm.take().unwrap_or_else(|| Instant::now() + duration::LONGEST)
    }

    /// The clock that measures a list's age stands still while a laptop's lid is closed.
    pub fn has_slept(&mut self, local_time: Timestamp) -> bool {
        let now = Instant::now();
        let (then, earlier) = std::mem::replace(&mut self.last_turn, (now, local_time));
        duration::between(earlier, local_time) > now - then + UNNOTICED_SLEEP
    }

    /// A list given as `@FILE` is evidence too, and makes no event when it changes.
    pub fn have_files_changed<'a>(&mut self, files: impl Iterator<Item = &'a str>) -> bool {
        let (now, mut changed) = (Instant::now(), false);
        if self.arguments.as_ref().is_none_or(|(read_at, _)| now >= *read_at + ARGUMENT_POLL) {
            let held: Vec<_> = files.map(|item| lists::expand(item).ok()).collect();
            changed = self.arguments.as_ref().is_some_and(|(_, before)| *before != held);
            self.arguments = Some((now, held));
        }
        if let Some((read_at, _)) = self.arguments.as_ref().filter(|(_, held)| !held.is_empty()) {
            keep_earliest(&mut self.alarm, *read_at + ARGUMENT_POLL);
        }
        changed
    }

    pub fn sweep_soon(&mut self, awaited: usize) {
        if awaited > 0 {
            let pause = PAUSE_PER_AWAITED * awaited as u32;
            let time = self.last_sweep.map_or_else(Instant::now, |last| last + pause);
            keep_earliest(&mut self.next_sweep, time);
            self.wake_by(time);
        }
    }

    /// Whether to check the awaited objects now.
    pub fn take_sweep(&mut self) -> bool {
        let now = Instant::now();
        let is_due = self.next_sweep.take_if(|time| *time <= now).is_some();
        match self.next_sweep {
            Some(time) => self.wake_by(time),
            None if is_due => self.last_sweep = Some(now),
            None => {}
        }
        is_due
    }
}

pub fn keep_earliest(slot: &mut Option<Instant>, time: Instant) {
    *slot = Some(slot.map_or(time, |earlier| earlier.min(time)));
}
