//! Opens one socket to a server: through its proxy, with TLS, and in HTTP/2 if the server agrees.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use futures::FutureExt;
use futures::future::BoxFuture;
use http::Uri;
use hyper::client::conn::{http1, http2};
use hyper::rt::{Read, Write};
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::legacy::connect::{Connection, HttpConnector};
use hyper_util::client::proxy::matcher::Intercept;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::Config;
use kube::client::ConfigExt;
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tokio::time::timeout;
use tower::{BoxError, Service, ServiceExt};

use super::error::HttpError;
use super::proxy;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// For connecting, the proxy and TLS together.
const DIAL_TIMEOUT: Duration = Duration::from_secs(15);
/// A quiet socket is probed this often, and given up after as long again without an answer.
const KEEP_ALIVE: Duration = Duration::from_secs(15);
/// How much of an answer may be on its way, or unread.
const STREAM_WINDOW: u32 = 4 << 20;
/// So large that answers which are read slowly never hold up the others.
const SOCKET_WINDOW: u32 = 1 << 30;
const MAX_FRAME: u32 = 256 << 10;

pub type Payload = http_body_util::Full<bytes::Bytes>;

pub struct Dialer {
    server: Uri,
    proxy: Option<Intercept>,
    tls: ClientConfig,
    tls_name: Option<ServerName<'static>>,
    offers_http2: bool,
}

/// What takes the requests for a socket.
pub enum Link {
    Http1(http1::SendRequest<Payload>),
    Http2(Arc<Multiplexer>),
}

pub struct Multiplexer {
    pub sender: http2::SendRequest<Payload>,
    /// How many requests the server takes at once, as of the latest one.
    pub max_streams: Arc<AtomicUsize>,
}

/// Moves a socket's bytes, until it closes.
pub type Socket = BoxFuture<'static, ()>;

impl Dialer {
    pub fn new(config: &Config) -> Result<Self> {
        let tls_name = config.tls_server_name.clone().filter(|name| !name.is_empty());
        Ok(Self {
            server: config.cluster_url.clone(),
            proxy: config.proxy_url.as_ref().map(proxy::parse).transpose()?,
            tls: config.rustls_client_config().map_err(|error| anyhow!("{error}"))?,
            tls_name: tls_name.map(TryInto::try_into).transpose().context("bad TLS server name")?,
            // kubectl's own switch, for a gateway that offers HTTP/2 and gets it wrong.
            offers_http2: std::env::var_os("DISABLE_HTTP2").is_none_or(|value| value.is_empty()),
        })
    }

    pub fn has_client_certificate(&self) -> bool {
        self.tls.client_auth_cert_resolver.has_certs()
    }

    pub async fn dial(&self) -> Result<(Link, Socket), HttpError> {
        let dialled = timeout(DIAL_TIMEOUT, self.route()).await;
        let dialled = dialled.unwrap_or_else(|_| Err("the handshake timed out".into()));
        dialled.map_err(|error| HttpError::of_dialling(anyhow::Error::from_boxed(error)))
    }

    async fn route(&self) -> Result<(Link, Socket), BoxError> {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(KEEP_ALIVE));
        tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
        let Some(proxy) = &self.proxy else { return self.shake_hands(tcp).await };
        if proxy::is_socks(proxy) {
            let mut socks = SocksV5::new(proxy.uri().clone(), tcp);
            if let Some((user, password)) = proxy.raw_auth() {
                socks = socks.with_auth(user.to_owned(), password.to_owned());
            }
            self.shake_hands(socks).await
        } else {
            let mut tunnel = Tunnel::new(proxy.uri().clone(), self.secure(tcp, false));
            if let Some(login) = proxy.basic_auth() {
                tunnel = tunnel.with_auth(login.clone());
            }
            self.shake_hands(tunnel).await
        }
    }

    async fn shake_hands<C>(&self, connector: C) -> Result<(Link, Socket), BoxError>
    where
        C: Service<Uri, Future: Send + 'static, Error: Into<BoxError>>,
        C::Response: Connection + Read + Write + Send + Unpin + 'static,
    {
        let stream = self.secure(connector, self.offers_http2).oneshot(self.server.clone()).await?;
        if !stream.connected().is_negotiated_h2() {
            let (sender, socket) = http1::handshake(stream).await?;
            return Ok((Link::Http1(sender), socket.map(drop).boxed()));
        }
        let handshake = http2::Builder::new(TokioExecutor::new())
            .timer(TokioTimer::new())
            .initial_stream_window_size(STREAM_WINDOW)
            .initial_connection_window_size(SOCKET_WINDOW)
            .max_frame_size(MAX_FRAME)
            .keep_alive_interval(KEEP_ALIVE)
            .keep_alive_timeout(KEEP_ALIVE)
            .keep_alive_while_idle(true)
            .handshake(stream);
        let (sender, mut socket) = handshake.await?;
        let max_streams = Arc::new(AtomicUsize::new(socket.current_max_send_streams()));
        let link = Link::Http2(Arc::new(Multiplexer { sender, max_streams: max_streams.clone() }));
        let socket = std::future::poll_fn(move |context| {
            max_streams.store(socket.current_max_send_streams(), Ordering::Relaxed);
            socket.poll_unpin(context).map(drop)
        });
        Ok((link, socket.boxed()))
    }

    fn secure<C>(&self, connector: C, offers_http2: bool) -> HttpsConnector<C> {
        let mut tls =
            HttpsConnectorBuilder::new().with_tls_config(self.tls.clone()).https_or_http();
        if let Some(name) = &self.tls_name {
            tls = tls.with_server_name_resolver(FixedServerNameResolver::new(name.clone()));
        }
        if offers_http2 {
            tls.enable_all_versions().wrap_connector(connector)
        } else {
            tls.enable_http1().wrap_connector(connector)
        }
    }
}
