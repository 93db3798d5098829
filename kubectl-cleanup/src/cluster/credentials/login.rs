//! Turns the user of a kubeconfig into headers and a client certificate, once.

use anyhow::{Context, Result, anyhow, bail};
use base64::prelude::*;
use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderValue, Request, Response};
use jiff::{SignedDuration, Timestamp};
use kube::Config;
use kube::client::{Body, ConfigExt};
use kube::config::AuthInfo;
use secrecy::ExposeSecret;
use tokio::runtime::Handle;
use tower::{BoxError, Layer, ServiceExt, service_fn};

use super::exec;
use crate::cluster::dial::Dialer;
use crate::support::failure::Failure;

/// A refresh token may be good for one use, and only kubectl stores the next one.
pub const OIDC_HINT: &str =
    "run `kubectl get --raw /api`, which renews the id-token, and try again";
/// The kubelet replaces a Pod's token long before it expires.
const TOKEN_FILE_LIFE: SignedDuration = SignedDuration::from_secs(60);

pub struct Login {
    pub headers: HeaderMap,
    pub dialer: Dialer,
    pub expires: Option<Timestamp>,
}

impl Login {
    pub async fn with(config: Config) -> Result<Self> {
        tokio::task::spawn_blocking(|| Self::blocking(config)).await?
    }

    fn blocking(mut config: Config) -> Result<Self> {
        let expires = settle(&mut config.auth_info)?;
        let token = config.auth_info.token.take();
        let mut headers = Handle::current().block_on(other_headers(&config))?;
        if let Some(token) = token {
            let token = token.expose_secret().trim_start_matches('\u{feff}').trim();
            let mut bearer = HeaderValue::try_from(format!("Bearer {token}"))
                .map_err(|_| anyhow!("the token has a line break or a control character in it"))?;
            bearer.set_sensitive(true);
            headers.entry(AUTHORIZATION).or_insert(bearer);
        }
        config.auth_info.auth_provider = None;
        Ok(Self { headers, dialer: Dialer::new(&config)?, expires })
    }
}

pub fn uses_oidc(user: &AuthInfo) -> bool {
    user.auth_provider.as_ref().is_some_and(|provider| provider.name == "oidc")
}

/// Puts what a file or a plugin gives in their place, and says how long that is good for. Left to
/// kube, they would be read and run while a request waits.
fn settle(user: &mut AuthInfo) -> Result<Option<Timestamp>> {
    let (file, plugin) = (user.token_file.take().filter(|path| !path.is_empty()), user.exec.take());
    user.token.take_if(|token| token.expose_secret().is_empty());
    if uses_oidc(user) {
        let stored = user.auth_provider.take().and_then(|mut oidc| oidc.config.remove("id-token"));
        let Some(token) = stored.filter(|token| !token.is_empty()) else {
            bail!(Failure::new("the kubeconfig holds no id-token").hint(OIDC_HINT));
        };
        user.token = Some(token.into());
    }
    if user.token.is_some() || user.username.is_some() || user.auth_provider.is_some() {
        return Ok(None);
    }
    if let Some(path) = file {
        let token = std::fs::read_to_string(&path);
        user.token =
            Some(token.with_context(|| format!("cannot read the token file {path}"))?.into());
        return Ok(Some(Timestamp::now() + TOKEN_FILE_LIFE));
    }
    let Some(plugin) = plugin else { return Ok(None) };
    let issued = exec::run(&plugin)?;
    user.token = issued.token.map(Into::into);
    if let Some((certificate, key)) = issued.client_certificate_data.zip(issued.client_key_data) {
        user.client_certificate_data = Some(BASE64_STANDARD.encode(certificate));
        user.client_key_data = Some(BASE64_STANDARD.encode(key).into());
    }
    Ok(issued.expiration_timestamp)
}

/// What kube adds to a request: impersonation, a password, or an older provider's token.
async fn other_headers(config: &Config) -> Result<HeaderMap> {
    // Later lines may quote a credential.
    let failure = |error: &dyn std::error::Error| {
        Failure::new(error.to_string().lines().next().unwrap_or_default())
            .hint("see whether kubectl can use this context")
    };
    let echo = service_fn(|request: Request<Body>| async {
        Ok::<_, BoxError>(Response::new(request.into_parts().0.headers))
    });
    let echo = config.extra_headers_layer().map_err(|error| failure(&error))?.layer(echo);
    let blank = Request::new(Body::empty());
    let echoed = match config.auth_layer().map_err(|error| failure(&error))? {
        Some(login) => login.layer(echo).oneshot(blank).await,
        None => echo.oneshot(blank).await,
    };
    Ok(echoed.map_err(|error| failure(&*error))?.into_body())
}
