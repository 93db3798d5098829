//! The only requests that change a cluster. Each needs an [`Order`].

use std::fmt::Display;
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
use crate::gate::order::{Order, Readiness, Setback, Sink, WriteError, WriteSlot, Written};
use crate::model::{
    Action, Cluster, FollowUp, Metadata, Propagation, Restoration, RestoreRequest, Target, Verb,
};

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
    fn slot(&self, cluster: &Cluster) -> Readiness {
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
impl WriteSlot for Cut {
    async fn write(self: Box<Self>, _: &Order) -> Result<Written, WriteError> {
        Err(self.0)
    }
}

#[async_trait]
impl WriteSlot for Open {
    async fn write(self: Box<Self>, order: &Order) -> Result<Written, WriteError> {
        let step = order.step();
        let mut writer = Writer {
            slot: *self,
            target: &step.target,
            grace_seconds: step.grace_seconds,
            server_dry_run: order.is_server_dry_run(),
        };
        let (judged, verb) = (&step.target.object, step.action.verb());
        // A background delete drops the collector's own finalizers. If those are all, the server
        // refuses it whenever it is conditional on a version.
        let drops_all = |how: Propagation| {
            how == Propagation::Background
                && judged.finalizers.iter().all(|it| Propagation::asked_for_by(it).is_some())
        };
        let written = match &step.action {
            Action::Delete { propagation, clear_finalizers }
                if !judged.finalizers.is_empty()
                    && (*clear_finalizers || drops_all(*propagation)) =>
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
            Action::Create(object) => writer.create(object).await.map(Reply::stored),
            Action::Recreate(restoration) => return writer.revive(&**restoration).await,
            Action::Await => unreachable!("an await is never ordered"),
        };
        written.or_else(|error| writer.classify(error, verb))
    }
}

struct Writer<'a> {
    slot: Open,
    target: &'a Target,
    grace_seconds: Option<u32>,
    server_dry_run: bool,
}

impl Writer<'_> {
    async fn delete(&mut self, how: Propagation, version: &str) -> Result<Written, HttpError> {
        let uid = &*self.target.object.uid;
        let options = DeleteParams {
            // The server ignores the query of a DELETE that has a body.
            dry_run: self.server_dry_run,
            propagation_policy: Some(match how {
                Propagation::Background => PropagationPolicy::Background,
                Propagation::Foreground => PropagationPolicy::Foreground,
                Propagation::Orphan => PropagationPolicy::Orphan,
            }),
            preconditions: Some(Preconditions {
                uid: Some(uid.to_owned()),
                resource_version: Some(version.to_owned()),
            }),
            grace_period_seconds: self.grace_seconds,
        };
        let reply =
            self.send(Method::DELETE, object_path(self.target), JSON, json!(options)).await?;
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
            if self.server_dry_run { &*judged.version } else { &cleared.metadata.resource_version };
        let deleted = async {
            self.go_on().await?;
            self.delete(propagation, version).await
        };
        let deleted = deleted.await.or_else(|error| self.classify(error, Verb::Delete));
        deleted.map_err(|error| WriteError { finalizers_cleared: !self.server_dry_run, ..error })
    }

    async fn revive(&mut self, restoration: &dyn Restoration) -> Result<Written, WriteError> {
        let object =
            match restoration.request().map_err(|failure| Setback::Refused.with(failure))? {
                RestoreRequest::Create(object) => object,
                RestoreRequest::Amend(patch) => {
                    let amended = self.merge(self.target, &patch).await.map(Reply::stored);
                    return amended.or_else(|error| self.classify(error, Verb::Patch));
                }
            };
        let mut reply = match self.create(object).await {
            Ok(created) if self.server_dry_run => return Ok(created.stored()),
            Ok(created) => created,
            Err(error) => {
                return self.classify(error.clone(), Verb::Create).map_err(|mut failed| {
                    let message = error.to_string();
                    let code =
                        error.code().filter(|_| !message.contains(" cannot create resource"));
                    if code.is_some_and(|code| restoration.concede(&message, code)) {
                        failed.setback = Setback::Unsent;
                    } else if code == Some(403) {
                        // Admission, whose caches may not hold what has only just come back.
                        failed.setback = Setback::NotYet;
                    }
                    failed
                });
            }
        };
        let mut failures = Vec::new();
        for FollowUp { target, is_of_status, patch, purpose } in
            restoration.afterwards(&reply.metadata.uid)
        {
            // These finish a create that has happened, so they cannot come too late.
            self.slot.checked = Instant::now();
            let patched = async {
                self.go_on().await?;
                let path = object_path(&target) + if is_of_status { "/status" } else { "" };
                self.send(Method::PATCH, path, MERGE_PATCH, &patch).await
            };
            match patched.await {
                Ok(patched) if patched.metadata.uid == reply.metadata.uid => reply = patched,
                Ok(_) => {}
                Err(error) => {
                    let of = Some(target.api_type());
                    let failure = self.slot.connection.explain(&error, "patch", of);
                    let what = format!("it was created, but {purpose} could not be put back");
                    failures.push(failure.during(&what));
                }
            }
        }
        failures.into_iter().next().map_or(Ok(reply.stored()), |it| Err(Setback::Refused.with(it)))
    }

    /// Readies the slot for one more request of the same step.
    async fn go_on(&mut self) -> Result<(), HttpError> {
        if !self.slot.ticket.slot.is_reusable().await {
            return Err(HttpError::Unsent);
        }
        self.slot.connection.traffic.rate.take_on_credit();
        Ok(())
    }

    async fn patch(&mut self, mut patch: Value) -> Result<Reply, HttpError> {
        patch["metadata"]["uid"] = json!(self.target.object.uid);
        patch["metadata"]["resourceVersion"] = json!(self.target.object.version);
        self.merge(self.target, &patch).await
    }

    async fn merge(&mut self, target: &Target, patch: &Value) -> Result<Reply, HttpError> {
        self.send(Method::PATCH, object_path(target), MERGE_PATCH, patch).await
    }

    async fn create(&mut self, object: impl Display) -> Result<Reply, HttpError> {
        self.send(Method::POST, collection_path(self.target), JSON, object).await
    }

    async fn send(
        &mut self,
        method: Method,
        mut path: String,
        content_type: &str,
        body: impl Display,
    ) -> Result<Reply, HttpError> {
        let Open { connection, ticket, checked } = &mut self.slot;
        if self.server_dry_run {
            path.push_str("?dryRun=All");
        } else if checked.elapsed() > PROMPT {
            return Err(HttpError::Unsent);
        }
        let head = connection.request(method, &path);
        let head = head.header(CONTENT_TYPE, content_type).header(ACCEPT, JSON);
        let mut body = connection.send(ticket, head, body.to_string().into(), LONG_WAIT).await?;
        serde_json::from_slice(&body.whole().await?).map_err(|_| HttpError::Unintelligible)
    }

    fn classify(&self, error: HttpError, verb: Verb) -> Result<Written, WriteError> {
        if verb != Verb::Create && error.says_missing(self.target) {
            return Ok(Written::Gone);
        }
        let of = Some(self.target.api_type());
        let failure = self.slot.connection.explain(&error, &verb.to_string(), of);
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

fn collection_path(target: &Target) -> String {
    url::collection(target.cluster(), target.api_type(), target.namespace())
}

fn object_path(target: &Target) -> String {
    url::object(&collection_path(target), &target.object.name)
}

impl Reply {
    fn stored(self) -> Written {
        Written::Stored { version: self.metadata.resource_version }
    }
}
