//! The only requests that change a cluster. Each needs an [`Order`].

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::FutureExt;
use http::Method;
use http::header::{ACCEPT, CONTENT_TYPE};
use kube::api::{DeleteParams, Preconditions, PropagationPolicy};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::connection::{Connection, JSON, LONG_WAIT, Ticket};
use super::error::HttpError;
use super::pool::Purpose;
use super::{Clusters, url};
use crate::gate::order::{Order, Readiness, Setback, Sink, Wire, WriteError, Written};
use crate::model::Metadata;
use crate::model::{Action, Cluster, Propagation, Target, Verb};

const MERGE_PATCH: &str = "application/merge-patch+json";
/// No request leaves later than this after its step's last check.
const PROMPT: Duration = Duration::from_secs(2);

/// An object or a Status.
#[derive(Deserialize)]
struct Reply {
    kind: String,
    #[serde(default)]
    metadata: Metadata,
    #[serde(default)]
    details: Metadata,
}

struct Open {
    connection: Arc<Connection>,
    ticket: Ticket,
    checked: Instant,
}

/// A write that is known to fail.
struct Cut(WriteError);

impl Sink for Clusters {
    fn wire(&self, cluster: &Cluster) -> Readiness {
        let cut = |error| Readiness::Now(Box::new(Cut(error)));
        let connection = match self.to(cluster) {
            Ok(connection) => connection.clone(),
            Err(error) => return cut(Setback::Refused.with(error.failure)),
        };
        match connection.try_ticket() {
            Ok(Some(ticket)) => {
                Readiness::Now(Box::new(Open { connection, ticket, checked: Instant::now() }))
            }
            Ok(None) => Readiness::Later(
                async move { drop(connection.ticket(Purpose::Request).await) }.boxed(),
            ),
            Err(error) => cut(Setback::NotYet.with(connection.explain(&error, "write", None))),
        }
    }
}

#[async_trait]
impl Wire for Cut {
    async fn write(self: Box<Self>, _: &Order) -> Result<Written, WriteError> {
        Err(self.0)
    }
}

#[async_trait]
impl Wire for Open {
    async fn write(self: Box<Self>, order: &Order) -> Result<Written, WriteError> {
        let step = order.step();
        let mut writer =
            Writer { wire: *self, target: &step.target, rehearsal: order.is_rehearsal() };
        let (judged, verb) = (&step.target.object, step.action.verb());
        let written = match &step.action {
            Action::Delete { propagation, clear_finalizers: true }
                if !judged.finalizers.is_empty() =>
            {
                match writer.patch(json!({"metadata": {"finalizers": null}})).await {
                    Ok(cleared) => return writer.delete_cleared(*propagation, &cleared).await,
                    Err(error) => Err(error),
                }
            }
            Action::Delete { propagation, .. } => {
                writer.delete(*propagation, &judged.version).await
            }
            Action::Patch(patch) | Action::Revert(patch) => {
                writer.patch((**patch).clone()).await.map(Reply::stored)
            }
            Action::Create(object) | Action::Recreate(object) => writer.create(object).await,
            Action::Await => unreachable!("an await is never ordered"),
        };
        written.or_else(|error| writer.classify(error, verb))
    }
}

struct Writer<'a> {
    wire: Open,
    target: &'a Target,
    rehearsal: bool,
}

impl Writer<'_> {
    async fn delete(&mut self, how: Propagation, version: &str) -> Result<Written, HttpError> {
        let uid = &*self.target.object.uid;
        let options = DeleteParams {
            // The server ignores the query of a DELETE that has a body.
            dry_run: self.rehearsal,
            propagation_policy: Some(match how {
                Propagation::Background => PropagationPolicy::Background,
                Propagation::Foreground => PropagationPolicy::Foreground,
                Propagation::Orphan => PropagationPolicy::Orphan,
            }),
            preconditions: Some(Preconditions {
                uid: Some(uid.to_owned()),
                resource_version: Some(version.to_owned()),
            }),
            ..DeleteParams::default()
        };
        let reply = self.send(Method::DELETE, self.object_path(), JSON, &json!(options)).await?;
        let about = if reply.kind == "Status" { reply.details } else { reply.metadata };
        // An answer that does not show this object removed proves nothing; the view will.
        let removed = about.uid == uid && !about.is_terminating();
        Ok(if removed { Written::Gone } else { Written::Accepted })
    }

    async fn delete_cleared(
        &mut self,
        propagation: Propagation,
        cleared: &Reply,
    ) -> Result<Written, WriteError> {
        let judged = &self.target.object;
        if judged.terminating {
            return Ok(Written::Accepted);
        }
        // The new version is the judged one, but for the change just made.
        let version =
            if self.rehearsal { &*judged.version } else { &cleared.metadata.resource_version };
        let deleted = if self.wire.ticket.place.is_reusable().await {
            self.wire.connection.traffic.rate.take_on_credit();
            self.delete(propagation, version).await
        } else {
            Err(HttpError::Unsent)
        };
        let deleted = deleted.or_else(|error| self.classify(error, Verb::Delete));
        deleted.map_err(|error| WriteError { finalizers_cleared: !self.rehearsal, ..error })
    }

    async fn patch(&mut self, mut patch: Value) -> Result<Reply, HttpError> {
        patch["metadata"]["uid"] = json!(self.target.object.uid);
        patch["metadata"]["resourceVersion"] = json!(self.target.object.version);
        self.send(Method::PATCH, self.object_path(), MERGE_PATCH, &patch).await
    }

    async fn create(&mut self, object: &Value) -> Result<Written, HttpError> {
        self.send(Method::POST, self.collection_path(), JSON, object).await.map(Reply::stored)
    }

    async fn send(
        &mut self,
        method: Method,
        mut path: String,
        content_type: &str,
        body: &Value,
    ) -> Result<Reply, HttpError> {
        let Open { connection, ticket, checked } = &mut self.wire;
        if self.rehearsal {
            path.push_str("?dryRun=All");
        } else if checked.elapsed() > PROMPT {
            return Err(HttpError::Unsent);
        }
        let head = connection.request(method, &path);
        let head = head.header(CONTENT_TYPE, content_type).header(ACCEPT, JSON);
        let mut body = connection.send(ticket, head, body.to_string().into(), LONG_WAIT).await?;
        serde_json::from_slice(&body.whole().await?).map_err(|_| HttpError::Unintelligible)
    }

    fn collection_path(&self) -> String {
        url::collection(self.target.cluster(), self.target.api_type(), self.target.namespace())
    }

    fn object_path(&self) -> String {
        url::object(&self.collection_path(), &self.target.object.name)
    }

    fn classify(&self, error: HttpError, verb: Verb) -> Result<Written, WriteError> {
        if verb != Verb::Create && error.says_missing(self.target) {
            return Ok(Written::Gone);
        }
        let of = Some(self.target.api_type());
        let failure = self.wire.connection.explain(&error, &verb.to_string(), of);
        let setback = match (&error, error.code()) {
            (HttpError::Unsent, _) => Setback::Unsent,
            (_, Some(409)) => Setback::Conflict,
            (_, Some(429)) => Setback::Throttled(error.retry_after()),
            // The credentials are being renewed, and a new type takes a moment to be served.
            (_, Some(401)) => Setback::NotYet,
            (_, Some(404)) if verb == Verb::Create => Setback::NotYet,
            (_, Some(..500)) => Setback::Refused,
            _ => Setback::Unanswered,
        };
        Err(setback.with(failure))
    }
}

impl Reply {
    fn stored(self) -> Written {
        Written::Stored { version: self.metadata.resource_version }
    }
}
