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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_date_is_read_only_if_it_can_mean_one_thing() {
        for (date, end) in [
            ("2030-01-31", Some("2030-02-01T00:00:00Z")),
            (" 2030-01-31T18:00:00+01:00\n", Some("2030-01-31T17:00:00Z")),
            ("2030-01-31T18:00", Some("2030-01-31T18:00:00Z")),
            ("2030-01-31T18:00[Asia/Tokyo]", None),
            ("30-01-31", None),
            ("2030-02-30", None),
            ("false", None),
            ("", None),
        ] {
            assert_eq!(end_of(date), end.map(|end| end.parse().unwrap()), "{date}");
        }
    }
}
