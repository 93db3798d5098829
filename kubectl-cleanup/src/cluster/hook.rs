//! Posts JSON to a webhook. Its URL is a credential, so no message holds any of it.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use http::header::CONTENT_TYPE;
use reqwest::{Client, Url, redirect};

use super::connection::JSON;
use super::error::{HttpError, Refusal};
use super::proxy;
use crate::support::failure::Failure;

const PATIENCE: Duration = Duration::from_secs(10);

pub struct Hook {
    url: Url,
    client: Client,
}

impl Hook {
    pub fn new(url: &str) -> Result<Self> {
        let url: Url = url.trim().parse().ok().context("it is not a URL")?;
        ensure!(matches!(url.scheme(), "http" | "https"), "it must begin with https:// or http://");
        let mut client =
            crate::support::http::client().timeout(PATIENCE).redirect(redirect::Policy::none());
        if url.scheme() == "http" {
            // Plain HTTP must work on a machine that has no authorities.
            client = client.tls_certs_only([]);
        }
        if !url.as_str().parse().is_ok_and(|url| proxy::variable_applies(&url)) {
            client = client.no_proxy();
        }
        Ok(Self { client: client.build()?, url })
    }

    pub async fn post(&self, json: String) -> Result<(), Failure> {
        HttpError::persist(|| self.attempt(json.clone())).await.map_err(|error| {
            let why =
                error.to_string().replace(self.url.host_str().unwrap_or_default(), "its host");
            match error.code() {
                Some(300..400) => Failure::new(why).hint("redirects are not followed"),
                _ => Failure::new(why),
            }
        })
    }

    async fn attempt(&self, json: String) -> Result<(), HttpError> {
        let request = self.client.post(self.url.clone()).header(CONTENT_TYPE, JSON).body(json);
        let answer = request.send().await.map_err(|error| match error.without_url() {
            error if error.is_timeout() => HttpError::Broken("no answer came in time".into()),
            error if error.is_connect() => HttpError::of_dialling(error.into()),
            error => HttpError::of_transport(error),
        })?;
        // Its body is left unread, since it may quote the URL.
        let refusal = || HttpError::Refused(Refusal::new(answer.status(), answer.headers(), &[]));
        answer.status().is_success().then_some(()).ok_or_else(refusal)
    }
}
