//! The marks that say when an object expires, and where each belongs.

use kubectl_cleanup_sdk::prelude::*;

use crate::values::{self, Lifetime};

const PROPAGATION: &str = "cleanup.kyverno.io/propagation-policy";

const MARKS: [Mark; 5] = [
    Mark {
        key: "kubectl-cleanup/ttl",
        place: Place::Either,
        parse: values::duration,
        expected: "a duration such as 90m or 7d",
    },
    Mark {
        key: "kubectl-cleanup/expires",
        place: Place::Annotation,
        parse: values::time_or_date,
        expected: "a time such as 2030-01-31T18:00:00Z or 2030-01-31",
    },
    Mark {
        key: "janitor/ttl",
        place: Place::Annotation,
        parse: values::janitor_ttl,
        expected: "`forever`, or digits and one of s, m, h, d and w",
    },
    Mark {
        key: "janitor/expires",
        place: Place::Annotation,
        parse: values::janitor_expires,
        expected: "a time such as 2030-01-31T18:00:00Z, 2030-01-31T18:00 or 2030-01-31",
    },
    Mark {
        key: "cleanup.kyverno.io/ttl",
        place: Place::Label,
        parse: values::kyverno_ttl,
        expected: "a duration such as 1h30m, or a time such as 2030-01-31T180000Z or 2030-01-31",
    },
];

struct Mark {
    key: &'static str,
    place: Place,
    parse: fn(&str) -> Option<Lifetime>,
    expected: &'static str,
}

enum Place {
    Label,
    Annotation,
    Either,
}

pub struct Expiry {
    /// `key=value`.
    pub mark: String,
    /// `None` is never.
    pub time: Option<Timestamp>,
}

/// Every label and annotation that has a say.
pub fn keys<'a>() -> impl Iterator<Item = &'a str> {
    MARKS.iter().map(|mark| mark.key).chain([PROPAGATION])
}

/// The earliest of an object's marks, if it has any. Fails if one of them is faulty.
pub fn earliest(metadata: &Metadata, deployed: Option<&str>) -> Result<Option<Expiry>> {
    let mut expiries = Vec::new();
    for mark in &MARKS {
        for value in mark.place.values(mark.key, metadata)? {
            expiries.push(mark.expiry(value, || start(metadata, deployed))?);
        }
    }
    Ok(expiries.into_iter().min_by_key(|expiry| expiry.time.unwrap_or(Timestamp::MAX)))
}

/// When a TTL begins: at the creation, or at the time in the annotation `deployed` if that is later.
fn start(metadata: &Metadata, deployed: Option<&str>) -> Result<Option<Timestamp>> {
    let created = metadata.creation_timestamp;
    let Some(key) = deployed else { return Ok(created) };
    let Some(value) = metadata.annotation(key) else { return Ok(created) };
    match values::time_or_date(value) {
        Some(Lifetime::Until(deployed)) => Ok(created.max(Some(deployed))),
        _ => bail!("{key}={value:.64} is not a time such as 2030-01-31T18:00:00Z"),
    }
}

pub fn propagation(metadata: &Metadata) -> Result<Propagation> {
    match Place::Annotation.values(PROPAGATION, metadata)?.next() {
        None | Some("Background") => Ok(Propagation::Background),
        Some("Foreground") => Ok(Propagation::Foreground),
        Some("Orphan") => Ok(Propagation::Orphan),
        Some(other) => bail!("{PROPAGATION}={other:.64} is not Foreground, Background or Orphan"),
    }
}

impl Mark {
    fn expiry(&self, value: &str, start: impl Fn() -> Result<Option<Timestamp>>) -> Result<Expiry> {
        let mark = format!("{}={value:.64}", self.key);
        let time = match (self.parse)(value) {
            None => bail!("{mark} is not {}", self.expected),
            Some(Lifetime::Forever) => None,
            Some(Lifetime::Until(time)) => Some(time),
            Some(Lifetime::For(duration)) => {
                let start = start()?.with_context(|| format!("{mark} needs a creation time"))?;
                // Past the year 9999 is as good as never.
                start.checked_add(duration).ok()
            }
        };
        Ok(Expiry { mark, time })
    }
}

impl Place {
    fn values<'a>(
        &self,
        key: &str,
        metadata: &'a Metadata,
    ) -> Result<impl Iterator<Item = &'a str> + use<'a>> {
        match (self, metadata.label(key), metadata.annotation(key)) {
            (Self::Label, _, Some(_)) => bail!("{key} must be a label, not an annotation"),
            (Self::Annotation, Some(_), _) => bail!("{key} must be an annotation, not a label"),
            (_, label, annotation) => Ok(label.into_iter().chain(annotation)),
        }
    }
}
