//! The value of `--max-deletes`.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Error};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// In JSON, a number or a text such as `20%`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "Value")]
pub enum DeleteLimit {
    Count(usize),
    /// Of the objects of each type that are in scope.
    Percent(f64),
}

impl FromStr for DeleteLimit {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let limit = match text.strip_suffix('%') {
            Some(percent) => {
                percent.parse().ok().filter(|it| (0.0..=100.0).contains(it)).map(Self::Percent)
            }
            None => text.parse().ok().map(Self::Count),
        };
        limit.context("expected a whole number, or a share from 0% to 100%")
    }
}

impl fmt::Display for DeleteLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count(count) => write!(f, "{count}"),
            Self::Percent(percent) => write!(f, "{percent}%"),
        }
    }
}

impl TryFrom<Value> for DeleteLimit {
    type Error = Error;

    fn try_from(json: Value) -> Result<Self, Error> {
        json.as_str().map_or_else(|| json.to_string().parse(), str::parse)
    }
}

impl From<DeleteLimit> for Value {
    fn from(limit: DeleteLimit) -> Self {
        match limit {
            DeleteLimit::Count(count) => count.into(),
            DeleteLimit::Percent(_) => limit.to_string().into(),
        }
    }
}
