//! Requests to one API server, with time limits, retries for reads, and fresh credentials.

use std::collections::HashMap;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use backon::{ExponentialBuilder, Retryable};
use http::header::{ACCEPT, DATE, HeaderMap, USER_AGENT};
use http::{Request, Response, StatusCode};
use http_body_util::BodyExt;
use jiff::{SignedDuration, Timestamp};
use kube::Client;
use kube::client::Body;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout};

use super::error::{HttpError, Refusal};
use super::{ConnectionFlags, Traffic};
use crate::model::{ApiType, Cluster};
use crate::record::Endpoint;
use crate::support::duration;

pub const JSON: &str = "application/json";
/// For an answer that is small: a server that takes longer is hanging.
pub const SHORT_WAIT: Duration = Duration::from_secs(10);
pub const LONG_WAIT: Duration = Duration::from_secs(60);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Credentials are fetched again at most this often.
const RENEWAL_INTERVAL: Duration = Duration::from_secs(5);
const MAX_BODY_BYTES: usize = 1 << 30;
const PEEK_BYTES: usize = 2048;
/// The `Date` header counts whole seconds, and takes time to arrive.
const NEGLIGIBLE_SKEW_SECONDS: i64 = 5;

type Peek<'a> = &'a (dyn Fn(&[u8]) + Sync);

pub struct Connection {
    pub endpoint: Endpoint,
    pub namespace: String,
    /// What discovery has told of each type; a list of metadata does not say its kind.
    pub(super) kinds: Mutex<HashMap<(Cluster, ApiType), String>>,
    flags: ConnectionFlags,
    traffic: Traffic,
    client: tokio::sync::RwLock<(Client, Instant)>,
    reads: Semaphore,
    skew_seconds: AtomicI64,
}

impl Connection {
    pub async fn open(role: &str, flags: ConnectionFlags, traffic: Traffic) -> Result<Self> {
        let (client, endpoint) = build_client(role, &flags, &traffic.run).await?;
        Ok(Self {
            endpoint,
            namespace: Some(client.default_namespace())
                .filter(|name| !name.is_empty())
                .unwrap_or("default")
                .to_owned(),
            kinds: Mutex::default(),
            flags,
            client: (client, Instant::now()).into(),
            reads: Semaphore::new(traffic.concurrency),
            traffic,
            skew_seconds: AtomicI64::new(0),
        })
    }

    pub fn server_time(&self) -> Timestamp {
        let skew = SignedDuration::from_secs(self.skew_seconds.load(Ordering::Relaxed));
        Timestamp::now().checked_add(skew).unwrap_or(Timestamp::MAX)
    }

    /// Fetches a whole body, trying again after a passing failure.
    pub(super) async fn get(
        &self,
        path: &str,
        accept: &str,
        wait: Duration,
    ) -> Result<Vec<u8>, HttpError> {
        self.get_peeking(path, accept, wait, &|_| {}).await
    }

    /// Also shows the start of each attempt's body, as soon as that has come.
    pub(super) async fn get_peeking(
        &self,
        path: &str,
        accept: &str,
        wait: Duration,
        peek: Peek<'_>,
    ) -> Result<Vec<u8>, HttpError> {
        let attempt = || async {
            let _in_flight = self.reads.acquire().await;
            self.read_peeking(self.open_stream(path, accept, wait).await?, wait, peek).await
        };
        let pauses =
            ExponentialBuilder::new().with_min_delay(Duration::from_millis(120)).with_max_times(4);
        let began = Instant::now();
        attempt
            .retry(pauses)
            // A failure that was slow to come is not tried again, unless the server asked for it.
            .when(|error| {
                error.is_passing()
                    && (began.elapsed() < CONNECT_TIMEOUT || error.code() == Some(429))
            })
            .adjust(|error, pause| {
                pause.map(|pause| error.retry_after().unwrap_or_default().max(pause))
            })
            .notify(|error, pause| tracing::info!("GET {path}: {error}; trying again in {pause:?}"))
            .await
    }

    pub(super) async fn open_stream(
        &self,
        path: &str,
        accept: &str,
        wait: Duration,
    ) -> Result<Body, HttpError> {
        self.traffic.rate.take().await;
        self.send(Request::get(path).header(ACCEPT, accept), Vec::new(), wait).await
    }

    /// One attempt. Only a successful status is `Ok`.
    pub(super) async fn send(
        &self,
        head: http::request::Builder,
        body: Vec<u8>,
        wait: Duration,
    ) -> Result<Body, HttpError> {
        let request = head.body(Body::from(body)).map_err(HttpError::of_transport)?;
        let (method, uri, began) =
            (request.method().clone(), request.uri().clone(), Instant::now());
        let client = self.client.read().await.0.clone();
        let response = self.within(wait, client.send(request)).await?;
        let expired = client.valid_until().is_some_and(|until| until < Timestamp::now());
        if expired || response.as_ref().is_ok_and(|it| it.status() == StatusCode::UNAUTHORIZED) {
            self.renew_credentials().await;
        }
        let response: Response<Body> = response.map_err(HttpError::of_transport)?;
        let (head, body) = response.into_parts();
        tracing::info!(
            "{method} {}{uri} {} in {:.0?}",
            self.endpoint.server,
            head.status,
            began.elapsed()
        );
        self.note_skew(&head.headers);
        if head.status.is_success() {
            return Ok(body);
        }
        let body = self.read_body(body, SHORT_WAIT).await.unwrap_or_default();
        Err(HttpError::Refused(Refusal::new(head.status, &head.headers, &body)))
    }

    pub(super) async fn read_body(&self, body: Body, wait: Duration) -> Result<Vec<u8>, HttpError> {
        self.read_peeking(body, wait, &|_| {}).await
    }

    async fn read_peeking(
        &self,
        mut body: Body,
        wait: Duration,
        peek: Peek<'_>,
    ) -> Result<Vec<u8>, HttpError> {
        let mut bytes = Vec::new();
        while let Some(frame) = self.within(wait, body.frame()).await? {
            let frame = frame.map_err(HttpError::of_transport)?;
            let before = bytes.len();
            bytes.extend_from_slice(frame.data_ref().map_or(&[], |data| data));
            if before < PEEK_BYTES && bytes.len() >= PEEK_BYTES {
                peek(&bytes[..PEEK_BYTES]);
            }
            if bytes.len() > MAX_BODY_BYTES {
                return Err(HttpError::Unintelligible);
            }
        }
        Ok(bytes)
    }

    async fn within<T>(
        &self,
        wait: Duration,
        work: impl Future<Output = T>,
    ) -> Result<T, HttpError> {
        let wait = match self.flags.request_timeout {
            Some(Duration::ZERO) => duration::LONGEST,
            chosen => chosen.unwrap_or(wait),
        };
        timeout(wait, work).await.map_err(|_| HttpError::TimedOut(wait))
    }

    /// The next request then carries whatever the kubeconfig or its plugin gives now.
    async fn renew_credentials(&self) {
        let mut client = self.client.write().await;
        if client.1.elapsed() < RENEWAL_INTERVAL {
            return;
        }
        let flags = self.flags.clone().preferring(self.endpoint.context.as_ref());
        let renewed = build_client(&self.endpoint.role, &flags, &self.traffic.run).await.and_then(
            |(client, endpoint)| {
                ensure!(
                    endpoint == self.endpoint,
                    "the kubeconfig now selects another cluster or user"
                );
                Ok(client)
            },
        );
        match renewed {
            Ok(renewed) => client.0 = renewed,
            Err(error) => tracing::warn!("cannot renew the credentials: {error:#}"),
        }
        client.1 = Instant::now();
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

async fn build_client(
    role: &str,
    flags: &ConnectionFlags,
    run: &str,
) -> Result<(Client, Endpoint)> {
    let (mut config, endpoint) = flags.resolve(role)?;
    // kube's own retries would repeat a delete unseen, and stall on a dead API for minutes.
    config.default_retry = false;
    config.connect_timeout = Some(CONNECT_TIMEOUT);
    let agent = format!("kubectl-cleanup/{} (run {run})", env!("CARGO_PKG_VERSION"));
    config.headers.push((USER_AGENT, agent.try_into()?));
    // Exec plugins run, and block, in here.
    let client = tokio::task::spawn_blocking(move || Client::try_from(config)).await?;
    let client = client
        .map_err(|error| {
            let failure = crate::support::failure::Failure::new(
                error.to_string().lines().next().unwrap_or_default(),
            );
            failure.hint("see whether kubectl can use this context")
        })
        .with_context(|| format!("cannot get credentials for {}", endpoint.server))?;
    Ok((client, endpoint))
}
