//! The seam through which all reads pass: a live cluster, or files.

use std::time::Duration;

use async_trait::async_trait;
use futures::stream::BoxStream;
use jiff::Timestamp;
use serde_json::value::RawValue;
use tokio::time::Instant;

use crate::model::{Cluster, Discovery, Query};
use crate::support::failure::Failure;

pub type Pages = BoxStream<'static, Result<Page, ReadError>>;
pub type Changes = BoxStream<'static, Result<Change, ReadError>>;

#[async_trait]
pub trait Source: Send + Sync {
    /// The time by the clock that stamps the objects.
    fn now(&self) -> Timestamp;

    /// The time by this machine's clock which, unlike an `Instant`, goes on while it sleeps.
    fn local_time(&self) -> Timestamp {
        Timestamp::now()
    }

    /// How long logins have held up its requests, in all.
    fn time_at_login(&self) -> Duration {
        Duration::ZERO
    }

    /// False for files.
    fn is_live(&self) -> bool {
        true
    }

    async fn discover(&self, cluster: &Cluster) -> Result<Discovery, ReadError>;

    /// Who the server says that the user is, if it tells.
    async fn username(&self, _: &Cluster) -> Option<String> {
        None
    }

    /// The OpenAPI v3 document of an API version, as JSON.
    async fn schemas(&self, _: &Cluster, api_version: &str) -> Result<Vec<u8>, ReadError> {
        Err(Cause::NotServed.with(Failure::new(format!("there is no schema of {api_version}"))))
    }

    /// One consistent list, as of no earlier than this call. It is whole if no item is an error.
    fn list(&self, query: &Query) -> Pages;

    /// The changes since a list's version. The server ends the stream after the given time.
    async fn watch(
        &self,
        query: &Query,
        since: &str,
        lasting: Duration,
    ) -> Result<Changes, ReadError>;
}

/// Measures how long reading takes, without the waits for a login. The limits on freshness grow
/// with that time, and a slow login is no reason to trust a list for longer.
pub struct Stopwatch<'a> {
    source: &'a dyn Source,
    pub began: Instant,
    at_login_before: Duration,
}

impl<'a> Stopwatch<'a> {
    pub fn start(source: &'a dyn Source) -> Self {
        Self { source, began: Instant::now(), at_login_before: source.time_at_login() }
    }

    pub fn read(&self) -> Duration {
        let at_login = self.source.time_at_login().saturating_sub(self.at_login_before);
        self.began.elapsed().saturating_sub(at_login)
    }
}

pub struct Page {
    pub kind: String,
    pub version: String,
    pub items: Vec<Box<RawValue>>,
}

pub enum Change {
    Stored(Box<RawValue>),
    Removed(Box<RawValue>),
    /// Nothing has changed up to this version.
    Bookmark(String),
}

/// A read that gave no answer. What it asked about is unknown, never absent.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ReadError {
    pub cause: Cause,
    pub failure: Failure,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    /// The verb is not allowed, for this user or for this type.
    Forbidden,
    NotServed,
    /// The list's snapshot or the watch's version is too old; starting over will help.
    Expired,
    /// The list started over after the reader had seen some of it.
    Restarted,
    /// No usable answer came.
    Unavailable,
}

impl Cause {
    pub fn with(self, failure: Failure) -> ReadError {
        ReadError { cause: self, failure }
    }
}

impl ReadError {
    pub fn unbound(role: &str) -> Self {
        let failure = Failure::new(format!("no cluster is bound to the role `{role}`"));
        Cause::Unavailable.with(failure.hint(format!("pass `--bind {role}=CONTEXT`")))
    }
}
