//! Dates as people write them on objects.

use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};

/// A day counts whole, and a time with no zone is in UTC.
pub fn end_of(date: &str) -> Option<Timestamp> {
    let date = date.trim();
    let civil = || match Date::strptime("%Y-%m-%d", date) {
        Ok(day) => (date.len() == 10).then(|| DateTime::from(day).saturating_add(1.day())),
        Err(_) => date.parse().ok().filter(|_| date.contains(':') && !date.contains('[')),
    };
    date.parse()
        .ok()
        .or_else(|| Some(TimeZone::UTC.to_timestamp(civil()?).unwrap_or(Timestamp::MAX)))
}
