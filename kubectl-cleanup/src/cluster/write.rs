//! The only requests that change a cluster. Each needs an [`Order`].

use std::sync::Arc;

use async_trait::async_trait;
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{Method, Request};
use serde::Deserialize;
use serde_json::{Value, json};

use super::connection::{Connection, JSON, LONG_WAIT};
use super::error::HttpError;
use super::{Clusters, url};
use crate::gate::order::{Order, Readiness, Setback, Sink, Wire, WriteError, Written};
use crate::model::Metadata;
use crate::model::source::ReadError;
use crate::model::{Action, Cluster, Propagation, Target, Verb};

const MERGE_PATCH: &str = "application/merge-patch+json";

/// An object or a Status.
#[derive(Deserialize)]
struct Reply {
    kind: String,
    #[serde(default)]
    metadata: Metadata,
    #[serde(default)]
    details: Metadata,
}

impl Sink for Clusters {
    fn wire(&self, cluster: &Cluster) -> Readiness {
        Readiness::Now(Box::new(Place(self.to(cluster).cloned())))
    }
}

struct Place(Result<Arc<Connection>, ReadError>);

#[async_trait]
impl Wire for Place {
    async fn write(self: Box<Self>, order: &Order) -> Result<Written, WriteError> {
        let step = order.step();
        let connection = &self.0.map_err(|error| Setback::Refused.with(error.failure))?;
        let writer = Writer { connection, target: &step.target, rehearsal: order.is_rehearsal() };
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
    connection: &'a Connection,
    target: &'a Target,
    rehearsal: bool,
}

impl Writer<'_> {
    async fn delete(&self, propagation: Propagation, version: &str) -> Result<Written, HttpError> {
        let uid = &*self.target.object.uid;
        let mut options = json!({
            "apiVersion": "v1",
            "kind": "DeleteOptions",
            "propagationPolicy": propagation,
            "preconditions": {"uid": uid, "resourceVersion": version},
        });
        if self.rehearsal {
            // The server ignores the query of a DELETE that has a body.
            options["dryRun"] = json!(["All"]);
        }
        let reply = self.send(Method::DELETE, self.object_path(), JSON, &options).await?;
        let about = if reply.kind == "Status" { reply.details } else { reply.metadata };
        // An answer that does not show this object removed proves nothing; the view will.
        let removed = about.uid == uid && !about.is_terminating();
        Ok(if removed { Written::Gone } else { Written::Accepted })
    }

    async fn delete_cleared(
        &self,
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
        let deleted = self
            .delete(propagation, version)
            .await
            .or_else(|error| self.classify(error, Verb::Delete));
        deleted.map_err(|error| WriteError { finalizers_cleared: !self.rehearsal, ..error })
    }

    async fn patch(&self, mut patch: Value) -> Result<Reply, HttpError> {
        patch["metadata"]["uid"] = json!(self.target.object.uid);
        patch["metadata"]["resourceVersion"] = json!(self.target.object.version);
        self.send(Method::PATCH, self.object_path(), MERGE_PATCH, &patch).await
    }

    async fn create(&self, object: &Value) -> Result<Written, HttpError> {
        self.send(Method::POST, self.collection_path(), JSON, object).await.map(Reply::stored)
    }

    async fn send(
        &self,
        method: Method,
        mut path: String,
        content_type: &str,
        body: &Value,
    ) -> Result<Reply, HttpError> {
        if self.rehearsal {
            path.push_str("?dryRun=All");
        }
        let head = Request::builder()
            .method(method)
            .uri(path)
            .header(CONTENT_TYPE, content_type)
            .header(ACCEPT, JSON);
        let body = self.connection.send(head, body.to_string().into(), LONG_WAIT).await?;
        let body = self.connection.read_body(body, LONG_WAIT).await?;
        serde_json::from_slice(&body).map_err(|_| HttpError::Unintelligible)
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
        let failure =
            self.connection.explain(&error, &verb.to_string(), Some(self.target.api_type()));
        let setback = match (&error, error.code()) {
            (_, Some(409)) => Setback::Conflict,
            (_, Some(429)) => Setback::Throttled(error.retry_after()),
            // Credentials may just have been renewed, and a new type takes a moment to be served.
            (HttpError::Unreachable(_), _) | (_, Some(401)) => Setback::NotYet,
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
