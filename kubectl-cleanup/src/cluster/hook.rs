//! Posts JSON to a webhook. Its URL is a credential, so no message holds any of it.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use base64::prelude::*;
use http::header::{AUTHORIZATION, CONTENT_TYPE, HOST, USER_AGENT};
use http::{Request, Uri};
use percent_encoding::percent_decode_str;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use super::connection::JSON;
use super::dial::{Dialer, Link};
use super::error::{HttpError, Refusal};
use super::proxy;
use crate::support::failure::Failure;

const PATIENCE: Duration = Duration::from_secs(10);

pub struct Hook {
    url: Uri,
    dialer: Dialer,
}

impl Hook {
    pub fn new(url: &str) -> Result<Self> {
        let url: Uri = url.trim().parse().ok().context("it is not a URL")?;
        ensure!(
            matches!(url.scheme_str(), Some("http" | "https")),
            "it must begin with https:// or http://"
        );
        let mut config = kube::Config::new(url.clone());
        config.proxy_url = proxy::of_environment().filter(|_| proxy::variable_applies(&url));
        // Plain HTTP must work on a machine that has no authorities.
        config.root_cert = (url.scheme_str() == Some("http")).then(Vec::new);
        Ok(Self { dialer: Dialer::new(&config)?.without_http2(), url })
    }

    pub async fn post(&self, json: String) -> Result<(), Failure> {
        let attempt = || async {
            let answer = timeout(PATIENCE, self.attempt(json.clone())).await;
            answer.unwrap_or_else(|_| Err(HttpError::Broken("no answer came in time".into())))
        };
        HttpError::persist(attempt).await.map_err(|error| {
            let why = error.to_string().replace(self.url.host().unwrap_or_default(), "its host");
            match error.code() {
                Some(300..400) => Failure::new(why).hint("redirects are not followed"),
                _ => Failure::new(why),
            }
        })
    }

    async fn attempt(&self, json: String) -> Result<(), HttpError> {
        let (Link::Http1(mut sender), socket) = self.dialer.dial().await? else {
            unreachable!("HTTP/2 was not offered")
        };
        let _socket = AbortOnDropHandle::new(tokio::spawn(socket));
        let authority = self.url.authority().map_or("", |it| it.as_str());
        let (login, host) = authority.rsplit_once('@').unwrap_or(("", authority));
        let query = self.url.query().map(|query| format!("?{query}")).unwrap_or_default();
        let mut request = Request::post(format!("{}{query}", self.url.path()))
            .header(HOST, host)
            .header(CONTENT_TYPE, JSON)
            .header(USER_AGENT, concat!("kubectl-cleanup/", env!("CARGO_PKG_VERSION")));
        if !login.is_empty() {
            let login = BASE64_STANDARD.encode(Vec::from_iter(percent_decode_str(login)));
            request = request.header(AUTHORIZATION, format!("Basic {login}"));
        }
        let request = request.body(json.into()).map_err(HttpError::of_transport)?;
        let answer = sender.send_request(request).await.map_err(HttpError::of_transport)?;
        // Its body is left unread, since it may quote the URL.
        let refusal = || HttpError::Refused(Refusal::new(answer.status(), answer.headers(), &[]));
        answer.status().is_success().then_some(()).ok_or_else(refusal)
    }
}
