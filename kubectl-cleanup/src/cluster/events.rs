//! Sends a [`KubernetesEvent`] to its cluster.

use std::time::Duration;

use http::Method;
use http::header::{ACCEPT, CONTENT_TYPE};

use super::connection::JSON;
use super::error::HttpError;
use super::pool::Purpose;
use super::{Clusters, url};
use crate::gate::events::KubernetesEvent;
use crate::model::ApiType;
use crate::support::failure::Failure;

const PATIENCE: Duration = Duration::from_secs(10);

impl Clusters {
    pub async fn publish(&self, event: &KubernetesEvent) -> Result<(), Failure> {
        let ((cluster, namespace), events) = (event.place(), ApiType::new("v1", "events"));
        let connection = self.to(cluster).map_err(|error| error.failure)?;
        let path = url::collection(cluster, &events, Some(namespace));
        let attempt = || async {
            connection.traffic.rate.take().await;
            let mut ticket = connection.ticket(Purpose::Request).await?;
            let head = connection.request(Method::POST, &path);
            let head = head.header(CONTENT_TYPE, JSON).header(ACCEPT, JSON);
            let body = event.event().to_string().into();
            connection.send(&mut ticket, head, body, PATIENCE).await?.whole().await.map(drop)
        };
        match HttpError::persist(attempt).await {
            // An earlier attempt has arrived, or the namespace has gone with its objects.
            Err(error) if matches!(error.code(), Some(404 | 409)) => Ok(()),
            Err(error) if error.to_string().contains("because it is being terminated") => Ok(()),
            sent => sent.map_err(|error| connection.explain(&error, "create", Some(&events))),
        }
    }
}
