//! A note, a warning or an error of a run.

use std::fmt;
use std::fmt::Display;
use std::sync::Arc;

use crate::record::Member;
use crate::support::failure::Failure;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Remark {
    pub level: Level,
    /// The policy and the cluster that it is about.
    pub member: Option<Arc<Member>>,
    /// The part of the policy that it came from.
    pub part: Option<String>,
    /// The object or the type that it is about, or nothing. Remarks that differ only in this are
    /// shown as one.
    pub subject: String,
    pub failure: Failure,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Level {
    Note,
    Warning,
    Error,
}

impl Remark {
    pub fn new(level: Level, failure: Failure) -> Self {
        Self { level, member: None, part: None, subject: String::new(), failure }
    }

    pub fn note(text: impl Display) -> Self {
        Self::new(Level::Note, Failure::new(text))
    }

    pub fn warning(text: impl Display) -> Self {
        Self::new(Level::Warning, Failure::new(text))
    }

    pub fn error(failure: Failure) -> Self {
        Self::new(Level::Error, failure)
    }

    /// A policy has only text to give, and names its subject as in `Pod a/b: it is stuck`.
    pub fn of_policy(level: Level, text: &str) -> Self {
        let parts = text.split_once(": ").filter(|(subject, _)| !subject.is_empty());
        let (subject, rest) = parts.unwrap_or(("", text));
        Self { subject: subject.to_owned(), ..Self::new(level, Failure::new(rest)) }
    }

    pub fn by(self, member: &Arc<Member>) -> Self {
        Self { member: Some(member.clone()), ..self }
    }

    /// `[finished on prod] `, to begin a line with.
    pub fn prefix(&self) -> String {
        self.member.as_deref().map(Member::prefix).unwrap_or_default()
    }
}

/// Without its hint.
impl Display for Remark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let colon = if self.subject.is_empty() { "" } else { ": " };
        write!(f, "{}{}{colon}{}", self.prefix(), self.subject, self.failure)
    }
}
