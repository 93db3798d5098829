//! The credentials in hand. They are renewed in the background, when they expire or are refused.

mod exec;
mod login;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use http::HeaderMap;
use jiff::{SignedDuration, Timestamp};
use kube::Config;
use tokio::sync::watch;
use tokio::time::Instant;

use super::ConnectionFlags;
use super::pool::Pool;
use super::warnings::Warnings;
use crate::record::Endpoint;
use login::Login;
pub use login::{OIDC_HINT, uses_oidc};

/// New credentials that turn out to be no better are not renewed again for this long.
const RENEWAL_INTERVAL: SignedDuration = SignedDuration::from_secs(5);

/// The headers that say who we are.
pub type Identity = Arc<HeaderMap>;

pub struct Credentials {
    state: watch::Sender<State>,
    /// A client certificate belongs to the sockets.
    pub pool: Arc<Pool>,
    flags: ConnectionFlags,
    endpoint: Endpoint,
    warnings: Arc<Warnings>,
}

struct State {
    config: Config,
    identity: Identity,
    good_until: Timestamp,
    was_refused: bool,
    /// Until then, a refusal leads to no renewal.
    rests_until: Timestamp,
    renewing_since: Option<Instant>,
    /// The time that earlier renewals took.
    renewals_took: Duration,
}

impl Credentials {
    pub async fn obtain(
        config: Config,
        flags: &ConnectionFlags,
        endpoint: &Endpoint,
        warnings: Arc<Warnings>,
    ) -> Result<Arc<Self>> {
        let Login { headers, dialer, expires } = Login::with(config.clone())
            .await
            .with_context(|| format!("cannot get credentials for {}", endpoint.server))?;
        let state = watch::Sender::new(State {
            config,
            identity: Arc::new(headers),
            good_until: good_until(expires),
            was_refused: false,
            rests_until: Timestamp::MIN,
            renewing_since: None,
            renewals_took: Duration::ZERO,
        });
        let (flags, endpoint) = (flags.clone(), endpoint.clone());
        Ok(Arc::new(Self { state, pool: Pool::new(dialer), flags, endpoint, warnings }))
    }

    /// `None` while they are being renewed.
    pub fn in_hand(self: &Arc<Self>) -> Option<Identity> {
        let mut identity = None;
        self.state.send_if_modified(|state| {
            if state.renewing_since.is_none() && Timestamp::now() < state.good_until {
                identity = Some(state.identity.clone());
            } else if state.renewing_since.is_none() {
                state.renewing_since = Some(Instant::now());
                tokio::spawn(self.clone().renew(state.config.clone(), state.was_refused));
            }
            false
        });
        identity
    }

    pub async fn identity(self: &Arc<Self>) -> Identity {
        let mut renewals = self.state.subscribe();
        loop {
            match self.in_hand() {
                Some(identity) => return identity,
                None => drop(renewals.changed().await),
            }
        }
    }

    pub fn time_renewing(&self) -> Duration {
        let state = self.state.borrow();
        state.renewals_took + state.renewing_since.map(|since| since.elapsed()).unwrap_or_default()
    }

    /// Takes note of a 401.
    pub fn refuse(&self, identity: &Identity) {
        self.state.send_if_modified(|state| {
            if Arc::ptr_eq(identity, &state.identity) {
                state.good_until = state.good_until.min(state.rests_until);
                state.was_refused = true;
            }
            false
        });
    }

    async fn renew(self: Arc<Self>, mut config: Config, was_refused: bool) {
        if was_refused {
            config = self.stored_now().unwrap_or(config);
        }
        let login = Login::with(config.clone()).await;
        let rests_until = Timestamp::now() + RENEWAL_INTERVAL;
        let (identity, good_until) = match login {
            Ok(Login { headers, dialer, expires }) => {
                if dialer.has_client_certificate() {
                    self.pool.start_over(dialer);
                }
                (Arc::new(headers), good_until(expires))
            }
            Err(error) => {
                self.warnings.once(format!("cannot renew the credentials: {error:#}"));
                (self.state.borrow().identity.clone(), rests_until)
            }
        };
        self.state.send_replace(State {
            config,
            identity,
            good_until,
            was_refused: false,
            rests_until,
            renewing_since: None,
            renewals_took: self.time_renewing(),
        });
    }

    /// The user may have logged in again, but a run never follows the kubeconfig elsewhere.
    fn stored_now(&self) -> Option<Config> {
        let flags = self.flags.clone().preferring(self.endpoint.context.as_ref());
        let (config, endpoint) = flags.resolve(&self.endpoint.role).ok()?;
        (endpoint == self.endpoint).then_some(config)
    }
}

/// Credentials that arrive expired get a chance, since it may be our clock that is wrong.
fn good_until(expires: Option<Timestamp>) -> Timestamp {
    let now = Timestamp::now();
    expires.map_or(Timestamp::MAX, |time| if time > now { time } else { now + RENEWAL_INTERVAL })
}
