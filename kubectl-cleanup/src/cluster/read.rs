//! A GET, with its wait for a turn and its further attempts.

use std::time::Duration;

use http::Method;
use http::header::{ACCEPT, ACCEPT_ENCODING};
use tokio::sync::SemaphorePermit;
use tokio::time::{Instant, sleep, timeout};

use super::body::Body;
use super::connection::{Connection, Ticket};
use super::error::HttpError;
use super::pool::Purpose;
use crate::support::backoff;

/// For an answer to begin. It ends before the server's own minute, which a run would otherwise
/// spend on each API service that hangs.
pub const FIRST_WAIT: Duration = Duration::from_secs(40);
/// A watch has nothing to fetch before it answers.
const WATCH_WAIT: Duration = Duration::from_secs(10);
/// After the server has asked us to come back; kubectl does so as often.
const MAX_INVITED_RETRIES: u32 = 10;
const MAX_RETRIES: u32 = 4;
/// A failure that took this long to come is not tried again, and such a wait is worth a word.
const SLOW: Duration = Duration::from_secs(5);
/// If lists wait for turns for this long, the first is stale before the last is in.
const STALE_IN_QUEUE: Duration = Duration::from_secs(10);

pub struct Read<'a> {
    connection: &'a Connection,
    path: String,
    accept: &'a str,
    wait: Duration,
    purpose: Purpose,
    invited_retries: u32,
    retries: u32,
    was_unauthorized: bool,
}

/// An answer that is arriving, and what it occupies meanwhile.
pub struct Answer<'a> {
    pub body: Body,
    pub ticket: Ticket,
    _in_flight: Option<SemaphorePermit<'a>>,
}

impl Connection {
    pub(super) fn read<'a>(&'a self, path: String, accept: &'a str, wait: Duration) -> Read<'a> {
        Read {
            connection: self,
            path,
            accept,
            wait,
            purpose: Purpose::Request,
            invited_retries: 0,
            retries: 0,
            was_unauthorized: false,
        }
    }

    pub(super) async fn open_watch<'a>(
        &'a self,
        path: String,
        accept: &'a str,
    ) -> Result<Answer<'a>, HttpError> {
        Read { purpose: Purpose::Watch, ..self.read(path, accept, WATCH_WAIT) }.open().await
    }

    /// Fetches a small body whole.
    pub(super) async fn get(&self, path: String, accept: &str) -> Result<Vec<u8>, HttpError> {
        let mut read = self.read(path, accept, FIRST_WAIT);
        loop {
            let body = read.open().await?.body.whole().await;
            match body {
                Err(error) => read.pause_after(error).await?,
                whole => return whole,
            }
        }
    }

    /// Whether an answer may stay unread for a while, without keeping other reads waiting.
    pub(super) fn has_reads_to_spare(&self) -> bool {
        self.reads.available_permits() > (self.traffic.concurrency / 2).max(1)
            && self.credentials.pool.free_sockets() > 1
    }

    /// Whether other reads may be waiting for what an answer occupies.
    pub(super) fn is_congested(&self) -> bool {
        self.reads.available_permits() == 0 || self.credentials.pool.free_sockets() == 0
    }
}

impl<'a> Read<'a> {
    /// Tries until an answer begins.
    pub async fn open(&mut self) -> Result<Answer<'a>, HttpError> {
        loop {
            let in_flight = self.turn().await;
            let began = Instant::now();
            let error = match self.attempt().await {
                Ok((body, ticket)) => return Ok(Answer { body, ticket, _in_flight: in_flight }),
                Err(error) => error,
            };
            drop(in_flight);
            let is_stuck = matches!(error, HttpError::Unreachable(_)) || error.code() >= Some(500);
            if is_stuck && began.elapsed() >= SLOW {
                return Err(error);
            }
            self.pause_after(error).await?;
        }
    }

    /// Gives the error back if another attempt is not worth it.
    pub async fn pause_after(&mut self, error: HttpError) -> Result<(), HttpError> {
        let Connection { warnings, endpoint, .. } = self.connection;
        let is_invited = error.code() == Some(429) || error.retry_after().is_some();
        let (retries, most) = match error.code() {
            // The next attempt waits for new credentials.
            Some(401) if !std::mem::replace(&mut self.was_unauthorized, true) => return Ok(()),
            _ if !error.is_passing() => return Err(error),
            _ if is_invited => (&mut self.invited_retries, MAX_INVITED_RETRIES),
            _ => (&mut self.retries, MAX_RETRIES),
        };
        *retries += 1;
        if *retries > most {
            return Err(error);
        }
        let pause = backoff::pause(*retries, Duration::from_millis(120), Duration::from_secs(2))
            .max(error.retry_after().unwrap_or_default());
        if is_invited && (*retries > 2 || pause >= SLOW) {
            warnings.once(format!("{} is too busy, and asks us to wait", endpoint.server));
        }
        tracing::info!("GET {}: {error}; trying again in {pause:?}", self.path);
        sleep(pause).await;
        Ok(())
    }

    async fn turn(&self) -> Option<SemaphorePermit<'a>> {
        let Connection { reads, traffic, warnings, .. } = self.connection;
        if self.purpose == Purpose::Watch {
            traffic.rate.take_spare().await;
            return None;
        }
        let in_flight = reads.acquire().await.ok();
        if traffic.rate.take().await > STALE_IN_QUEUE {
            warnings.once(
                "`--qps` is too low to keep the lists fresh, so changes are noticed late and \
                 writes are slow; raise it, or narrow the run"
                    .to_owned(),
            );
        }
        in_flight
    }

    async fn attempt(&self) -> Result<(Body, Ticket), HttpError> {
        let connection = self.connection;
        let mut ticket = connection.ticket(self.purpose).await?;
        let mut head = connection.request(Method::GET, &self.path).header(ACCEPT, self.accept);
        // Compression would hold back a watch's events.
        if connection.compresses && self.purpose == Purpose::Request {
            head = head.header(ACCEPT_ENCODING, "gzip");
        }
        let body = {
            let mut sent =
                std::pin::pin!(connection.send(&mut ticket, head, Vec::new(), self.wait));
            match timeout(SLOW, &mut sent).await {
                Ok(body) => body,
                Err(_) => {
                    let server = &connection.endpoint.server;
                    connection.warnings.once(format!("{server} is slow to answer; still waiting"));
                    sent.await
                }
            }
        };
        Ok((body?, ticket))
    }
}
