//! The sockets to one server, and the places for requests on them.
//!
//! A request takes its place before it is sent, so that none ever queues inside a connection.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};

use http::header::HOST;
use http::{HeaderValue, Request, Response};
use hyper::body::Incoming;
use hyper::client::conn::http1;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::dial::{Dialer, Link, Multiplexer, Payload};
use super::error::HttpError;

pub struct Pool {
    state: Mutex<State>,
    changed: Notify,
    max_sockets: usize,
}

struct State {
    dialer: Arc<Dialer>,
    /// HTTP/1.1 sockets that carry nothing at present.
    idle: Vec<http1::SendRequest<Payload>>,
    /// HTTP/2 sockets. Each place on one holds a clone.
    shared: Vec<Arc<Multiplexer>>,
    /// Whether the latest socket spoke HTTP/1.1.
    is_one_at_a_time: bool,
    /// Open, or being dialled.
    sockets: usize,
    dialling: usize,
    requests: usize,
    watches: usize,
    failure: Option<(Instant, HttpError)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Request,
    /// It keeps its place for minutes.
    Watch,
}

/// Room for one request at a time, which goes on the wire at once.
pub struct Slot {
    pool: Arc<Pool>,
    dialer: Arc<Dialer>,
    purpose: Purpose,
    /// `None` only while it is dropped.
    link: Option<Link>,
}

impl Pool {
    pub fn new(dialer: Dialer) -> Arc<Self> {
        let state = Mutex::new(State {
            dialer: Arc::new(dialer),
            idle: Vec::new(),
            shared: Vec::new(),
            is_one_at_a_time: false,
            sockets: 0,
            dialling: 0,
            requests: 0,
            watches: 0,
            failure: None,
        });
        Arc::new(Self { state, changed: Notify::new(), max_sockets: max_sockets() })
    }

    /// Later requests go on new sockets. Those under way end on theirs.
    pub fn start_over(&self, dialer: Dialer) {
        self.update(|state| {
            state.dialer = Arc::new(dialer);
            state.idle.clear();
            state.shared.clear();
        });
    }

    /// Those that are idle, or may yet be dialled.
    pub fn free_sockets(&self) -> usize {
        let state = self.state.lock();
        self.max_sockets.saturating_sub(state.sockets) + state.idle.len()
    }

    pub async fn slot(self: &Arc<Self>, purpose: Purpose) -> Result<Slot, HttpError> {
        let since = Instant::now();
        loop {
            let changed = self.changed.notified();
            match self.try_slot(purpose, since)? {
                Some(slot) => return Ok(slot),
                None => changed.await,
            }
        }
    }

    /// A place that is free now. If there is none, a socket is dialled in the background, unless
    /// that has failed `since`.
    pub fn try_slot(
        self: &Arc<Self>,
        purpose: Purpose,
        since: Instant,
    ) -> Result<Option<Slot>, HttpError> {
        let mut state = self.state.lock();
        // A third of the room stays free for lists and writes.
        let room = self.max_sockets.saturating_mul(state.places_on_a_socket());
        if purpose == Purpose::Watch && state.watches >= room - room.div_ceil(3) {
            return Err(HttpError::Crowded);
        }
        if let Some(link) = state.free_link() {
            *state.taken(purpose) += 1;
            let (pool, dialer) = (self.clone(), state.dialer.clone());
            return Ok(Some(Slot { pool, dialer, purpose, link: Some(link) }));
        }
        match &state.failure {
            // A request under way will soon leave its place.
            Some((at, _)) if *at >= since && state.requests > 0 => {}
            Some((at, error)) if *at >= since => return Err(error.clone()),
            _ if state.sockets >= self.max_sockets => {}
            _ if state.dialling > if state.is_one_at_a_time { state.requests } else { 0 } => {}
            _ => {
                state.sockets += 1;
                state.dialling += 1;
                tokio::spawn(serve_socket(Arc::downgrade(self), state.dialer.clone()));
            }
        }
        Ok(None)
    }

    fn update(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.state.lock());
        self.changed.notify_waiters();
    }
}

/// One socket's life, from dialling to its end.
async fn serve_socket(pool: Weak<Pool>, dialer: Arc<Dialer>) {
    let (link, socket) = match dialer.dial().await {
        Ok((link, socket)) => (Ok(link), Some(socket)),
        Err(error) => (Err(error), None),
    };
    if let Some(pool) = pool.upgrade() {
        pool.update(|state| {
            state.dialling -= 1;
            match link {
                Ok(link) => state.add(link, &dialer),
                Err(error) => state.failure = Some((Instant::now(), error)),
            }
        });
    }
    if let Some(socket) = socket {
        socket.await;
    }
    if let Some(pool) = pool.upgrade() {
        pool.update(|state| state.sockets -= 1);
    }
}

impl State {
    fn add(&mut self, link: Link, dialer: &Arc<Dialer>) {
        self.is_one_at_a_time = matches!(link, Link::Http1(_));
        match link {
            _ if !Arc::ptr_eq(dialer, &self.dialer) => {}
            Link::Http1(sender) => self.idle.push(sender),
            Link::Http2(shared) => self.shared.push(shared),
        }
    }

    fn free_link(&mut self) -> Option<Link> {
        self.idle.retain(|sender| !sender.is_closed());
        self.shared.retain(|it| !it.sender.is_closed());
        let places = self.places_on_a_socket();
        let shared = self.shared.iter().find(|it| Arc::strong_count(it) <= places);
        shared.cloned().map(Link::Http2).or_else(|| self.idle.pop().map(Link::Http1))
    }

    /// A new socket has not heard the server's limit yet, so the lowest one counts for all.
    fn places_on_a_socket(&self) -> usize {
        let limits = self.shared.iter().map(|it| it.max_streams.load(Ordering::Relaxed));
        limits.min().unwrap_or(if self.is_one_at_a_time { 1 } else { usize::MAX })
    }

    fn taken(&mut self, purpose: Purpose) -> &mut usize {
        match purpose {
            Purpose::Request => &mut self.requests,
            Purpose::Watch => &mut self.watches,
        }
    }
}

impl Slot {
    pub async fn send(
        &mut self,
        mut request: Request<Payload>,
    ) -> Result<Response<Incoming>, HttpError> {
        let sent = match self.link.as_mut().expect("it is not being dropped") {
            Link::Http2(shared) => shared.sender.clone().try_send_request(request).await,
            Link::Http1(sender) => {
                let uri = std::mem::take(request.uri_mut()).into_parts();
                let host = uri.authority.and_then(|host| HeaderValue::from_str(host.as_str()).ok());
                request.headers_mut().extend(host.map(|host| (HOST, host)));
                *request.uri_mut() = uri.path_and_query.map(Into::into).unwrap_or_default();
                sender.try_send_request(request).await
            }
        };
        sent.map_err(|mut error| match error.take_message() {
            Some(_) => HttpError::Unsent,
            None => HttpError::of_transport(error.into_error()),
        })
    }

    /// Whether it can take another request, once the answer to the last one has been read.
    pub async fn is_reusable(&mut self) -> bool {
        match self.link.as_mut().expect("it is not being dropped") {
            Link::Http1(sender) => sender.ready().await.is_ok(),
            Link::Http2(shared) => !shared.sender.is_closed(),
        }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let (pool, dialer, purpose) = (self.pool.clone(), self.dialer.clone(), self.purpose);
        let leave = move |link: Option<Link>| {
            pool.update(|state| {
                *state.taken(purpose) -= 1;
                link.into_iter().for_each(|link| state.add(link, &dialer));
            });
        };
        match self.link.take() {
            Some(Link::Http1(sender)) if sender.is_ready() => leave(Some(Link::Http1(sender))),
            // One that was left in the middle of an answer closes instead.
            Some(Link::Http1(mut sender)) => drop(tokio::spawn(async move {
                leave(sender.ready().await.is_ok().then_some(Link::Http1(sender)));
            })),
            shared => {
                drop(shared);
                leave(None);
            }
        }
    }
}

/// A tenth of the files that the process may open. HTTP/2 needs only a few of those.
fn max_sockets() -> usize {
    #[cfg(unix)]
    let files = rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
    #[cfg(not(unix))]
    let files: Option<u64> = None;
    (files.unwrap_or(u64::MAX) / 10).clamp(3, 1000) as usize
}
