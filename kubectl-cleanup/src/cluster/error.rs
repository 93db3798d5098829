//! Why a request got no good answer, in words for the user.

use std::fmt;
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use http::StatusCode;
use http::header::{HeaderMap, RETRY_AFTER};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Status;

use crate::model::Target;
use crate::support::duration;

const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(60);
const MAX_QUOTED_CHARS: usize = 200;

#[derive(Debug, Clone)]
pub enum HttpError {
    Refused(Refusal),
    /// No connection could be made, so the request was not sent.
    Unreachable(String),
    /// Its socket had closed, or its time had passed.
    Unsent,
    /// No socket can be spared for one more watch.
    Crowded,
    /// The answer was lost or cut short.
    Broken(String),
    /// A first page was cut short after some of it had been passed on.
    SnapshotLost(String),
    TimedOut(Duration),
    /// A successful status, with a body that is not what was asked for.
    Unintelligible,
}

#[derive(Debug, Clone)]
pub struct Refusal {
    pub code: StatusCode,
    pub retry_after: Option<Duration>,
    pub message: String,
    /// The resource and the object that a `NotFound` names.
    missing: Option<(String, String)>,
}

impl Refusal {
    pub fn new(code: StatusCode, headers: &HeaderMap, body: &[u8]) -> Self {
        let seconds = headers.get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        let retry_after =
            seconds.map(|seconds| Duration::from_secs(seconds).min(LONGEST_RETRY_AFTER));
        let status: Status = serde_json::from_slice(body).unwrap_or_default();
        let not_found =
            code == StatusCode::NOT_FOUND && status.reason.as_deref() == Some("NotFound");
        let missing =
            status.details.and_then(|details| details.kind.zip(details.name)).filter(|_| not_found);
        let message = status.message.unwrap_or_else(|| {
            let text = String::from_utf8_lossy(body);
            let plain = text.lines().next().filter(|line| !line.starts_with(['<', '{']));
            plain.unwrap_or_default().chars().take(MAX_QUOTED_CHARS).collect()
        });
        Self { code, retry_after, message, missing }
    }
}

impl HttpError {
    pub fn of_transport(error: impl Into<anyhow::Error>) -> Self {
        Self::Broken(error.into().root_cause().to_string())
    }

    pub fn of_dialling(error: anyhow::Error) -> Self {
        Self::Unreachable(error.root_cause().to_string())
    }

    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Refused(refusal) => Some(refusal.code.as_u16()),
            _ => None,
        }
    }

    /// Whether the server says that this very object does not exist. Any other 404 may be about
    /// the type, the path, or a gateway on the way.
    pub fn says_missing(&self, target: &Target) -> bool {
        let Self::Refused(Refusal { missing: Some((resource, name)), .. }) = self else {
            return false;
        };
        *resource == target.api_type().resource && **name == *target.object.name
    }

    pub fn retry_after(&self) -> Option<Duration> {
        match self {
            Self::Refused(refusal) => refusal.retry_after,
            _ => None,
        }
    }

    /// Whether the same request may well get another answer in a moment.
    pub fn is_passing(&self) -> bool {
        matches!(self, Self::Unreachable(_) | Self::Unsent | Self::Broken(_))
            || matches!(self.code(), Some(429 | 500..))
    }

    /// Makes up to five attempts, for a request that rests on no evidence and so may wait.
    pub async fn persist<F: Future<Output = Result<(), Self>>>(
        attempt: impl FnMut() -> F,
    ) -> Result<(), Self> {
        let pauses = ExponentialBuilder::new().with_min_delay(Duration::from_millis(250));
        attempt
            .retry(pauses.with_max_times(4))
            .when(Self::is_passing)
            .adjust(|error, pause| pause.map(|pause| error.retry_after().unwrap_or(pause)))
            .await
    }
}

impl fmt::Display for HttpError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused(Refusal { code, message, .. }) if message.is_empty() => {
                write!(f, "{code}")
            }
            Self::Refused(Refusal { code, message, .. }) => write!(f, "{message} ({code})"),
            Self::Unreachable(cause) => write!(f, "the server cannot be reached: {cause}"),
            Self::Unsent => f.write_str("the request could not be sent in time"),
            Self::Crowded => f.write_str("there are too few sockets to watch everything"),
            Self::Broken(cause) | Self::SnapshotLost(cause) => {
                write!(f, "the connection broke: {cause}")
            }
            Self::TimedOut(after) => write!(f, "no answer within {}", duration::exact(*after)),
            Self::Unintelligible => f.write_str("the answer is not what a Kubernetes API sends"),
        }
    }
}
