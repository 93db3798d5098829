//! One API server, and one attempt at a request to it.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use anyhow::Result;
use http::header::{DATE, HeaderMap, USER_AGENT};
use http::request::Builder;
use http::{Method, Request, StatusCode};
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout};

use super::body::Body;
use super::credentials::{self, Credentials, Identity};
use super::error::{HttpError, Refusal};
use super::pool::{Purpose, Slot};
use super::warnings::Warnings;
use super::{ConnectionFlags, Traffic};
use crate::model::{ApiType, Cluster};
use crate::record::Endpoint;
use crate::support::duration;

pub const JSON: &str = "application/json";
/// The API server gives up on a request after this long.
pub const LONG_WAIT: Duration = Duration::from_secs(60);
/// For this long, a failure to connect is taken to hold still.
const RECENT: Duration = Duration::from_millis(500);
/// The `Date` header counts whole seconds, and takes time to arrive.
const NEGLIGIBLE_SKEW_SECONDS: i64 = 5;

pub struct Connection {
    pub endpoint: Endpoint,
    pub namespace: String,
    /// What discovery has told of each type; a list of metadata does not say its kind.
    pub(super) kinds: Mutex<HashMap<(Cluster, ApiType), String>>,
    pub(super) traffic: Traffic,
    pub(super) warnings: Arc<Warnings>,
    pub(super) credentials: Arc<Credentials>,
    pub(super) uses_oidc: bool,
    pub(super) compresses: bool,
    pub(super) reads: Semaphore,
    request_timeout: Option<Duration>,
    skew_seconds: AtomicI64,
}

/// All that a request needs to go on the wire at once.
pub struct Ticket {
    pub identity: Identity,
    pub slot: Slot,
}

impl Connection {
    pub async fn open(role: &str, flags: ConnectionFlags, traffic: Traffic) -> Result<Self> {
        let (config, endpoint) = flags.resolve(role)?;
        let warnings = Arc::new(Warnings::new(traffic.warn));
        let namespace = Some(&*config.default_namespace).filter(|name| !name.is_empty());
        Ok(Self {
            namespace: namespace.unwrap_or("default").to_owned(),
            uses_oidc: credentials::uses_oidc(&config.auth_info),
            compresses: !config.disable_compression,
            credentials: Credentials::obtain(config, &flags, &endpoint, warnings.clone()).await?,
            endpoint,
            kinds: Mutex::default(),
            warnings,
            reads: Semaphore::new(traffic.concurrency),
            traffic,
            request_timeout: flags.request_timeout,
            skew_seconds: AtomicI64::new(0),
        })
    }

    pub fn server_time(&self) -> Timestamp {
        let skew = SignedDuration::from_secs(self.skew_seconds.load(Ordering::Relaxed));
        Timestamp::now().checked_add(skew).unwrap_or(Timestamp::MAX)
    }

    /// Waits for a login and for a socket, if need be.
    pub(super) async fn ticket(&self, purpose: Purpose) -> Result<Ticket, HttpError> {
        loop {
            self.credentials.identity().await;
            let slot = self.credentials.pool.slot(purpose).await?;
            if let Some(identity) = self.credentials.in_hand() {
                return Ok(Ticket { identity, slot });
            }
        }
    }

    /// Never waits. If there is no ticket, what is missing is being got in the background.
    pub(super) fn try_ticket(&self) -> Result<Option<Ticket>, HttpError> {
        let Some(identity) = self.credentials.in_hand() else { return Ok(None) };
        let since = Instant::now().checked_sub(RECENT).unwrap_or_else(Instant::now);
        let slot = self.credentials.pool.try_slot(Purpose::Request, since)?;
        Ok(slot.map(|slot| Ticket { identity, slot }))
    }

    pub(super) fn request(&self, method: Method, path: &str) -> Builder {
        let (version, run) = (env!("CARGO_PKG_VERSION"), &self.traffic.run);
        Request::builder()
            .method(method)
            .uri(format!("{}{path}", self.endpoint.server))
            .header(USER_AGENT, format!("kubectl-cleanup/{version} (run {run})"))
    }

    /// Only a successful status is `Ok`. The ticket must outlive the reading of the body.
    pub(super) async fn send(
        &self,
        ticket: &mut Ticket,
        head: Builder,
        body: Vec<u8>,
        wait: Duration,
    ) -> Result<Body, HttpError> {
        let mut request = head.body(body.into()).map_err(HttpError::of_transport)?;
        request.headers_mut().extend(HeaderMap::clone(&ticket.identity));
        let (method, uri) = (request.method().clone(), request.uri().clone());
        let (wait, began) = (self.limit(wait), Instant::now());
        let response = timeout(wait, ticket.slot.send(request)).await;
        let response = response.map_err(|_| HttpError::TimedOut(wait))??;
        let (status, headers) = (response.status(), response.headers());
        tracing::info!("{method} {uri} {status} in {:.0?}", began.elapsed());
        self.note_skew(headers);
        // Those on reads are about types that the user never asked for.
        if method != Method::GET {
            self.warnings.relay(headers);
        }
        if status == StatusCode::UNAUTHORIZED {
            self.credentials.refuse(&ticket.identity);
        }
        if status.is_success() {
            return Ok(Body::new(response, self.limit(LONG_WAIT)));
        }
        let headers = headers.clone();
        let body = Body::new(response, wait).whole().await.unwrap_or_default();
        Err(HttpError::Refused(Refusal::new(status, &headers, &body)))
    }

    fn limit(&self, by_default: Duration) -> Duration {
        match self.request_timeout {
            Some(Duration::ZERO) => duration::LONGEST,
            chosen => chosen.unwrap_or(by_default),
        }
    }

    fn note_skew(&self, headers: &HeaderMap) {
        let date = headers.get(DATE).map(|date| date.as_bytes());
        let parser = jiff::fmt::rfc2822::DateTimeParser::new();
        if let Some(date) = date.and_then(|date| parser.parse_timestamp(date).ok()) {
            let skew = date.duration_since(Timestamp::now()).as_secs();
            if (skew - self.skew_seconds.load(Ordering::Relaxed)).abs() >= NEGLIGIBLE_SKEW_SECONDS {
                self.skew_seconds.store(skew, Ordering::Relaxed);
            }
        }
    }
}
