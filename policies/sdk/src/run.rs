//! One evaluation: what it was asked, and all that it can do.

use std::fmt::Display;
use std::time::Duration;

use anyhow::{Error, Result};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::host::Host;
use crate::{
    Answer, Cluster, Discovery, Fields, Listing, Object, Outcome, Policy, Query, Step, StepId,
};

/// A policy's access to the clusters and to the plan.
pub struct Run<'a> {
    host: &'a dyn Host,
    request: Request,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Request {
    arguments: Value,
    namespace: Option<String>,
    now: Timestamp,
    run: String,
    part: Option<String>,
    roles: Vec<String>,
    #[serde(default)]
    older_than_seconds: f64,
}

impl Run<'_> {
    pub(crate) fn evaluate<P: Policy>(host: &dyn Host, request: &str) -> Result<Answer> {
        let run = Run { host, request: serde_json::from_str(request)? };
        P::parse(&run.request.arguments)?.evaluate(&run)
    }

    /// The namespace that `-n` or the context gives; `None` for all of them.
    pub fn namespace(&self) -> Option<&str> {
        self.request.namespace.as_deref()
    }

    /// The time of this evaluation, by the main cluster's clock.
    pub fn now(&self) -> Timestamp {
        self.request.now
    }

    /// What `--older-than` or its default gives. The host applies it to whatever is deleted.
    pub fn older_than(&self) -> Duration {
        Duration::from_secs_f64(self.request.older_than_seconds)
    }

    /// Eight hex digits that are the same in every evaluation of a run, and of its saved plan.
    pub fn id(&self) -> &str {
        &self.request.run
    }

    /// The name that was given to [`split`](Self::split); `None` in the first part.
    pub fn part(&self) -> Option<&str> {
        self.request.part.as_deref()
    }

    /// The roles that the user has bound, other than `main`.
    pub fn roles(&self) -> &[String] {
        &self.request.roles
    }

    /// Starts a list without waiting for it, so that several are fetched at once.
    ///
    /// Read the candidates to their end before opening the lists that they are judged by.
    /// Otherwise the host has to fetch those a second time before it writes.
    pub fn open<T: Fields>(&self, query: impl Into<Query>) -> Listing<T> {
        let mut query = query.into();
        query.fields.get_or_insert_with(T::wanted);
        let pages = self.host.list(&to_json(&query));
        Listing::new(query.api_type, pages)
    }

    /// Reads a whole list. If that fails, none of this evaluation's steps run, even if the policy
    /// goes on; use [`split`](Self::split) for what may fail alone.
    pub fn list<T: Fields>(&self, query: impl Into<Query>) -> Result<Vec<Object<T>>> {
        self.open(query).all()
    }

    /// Reads one object. `None` means that it does not exist, never that the read failed.
    pub fn get<T: Fields>(&self, query: impl Into<Query>, name: &str) -> Result<Option<Object<T>>> {
        Ok(self.list(Query { name: Some(name.to_owned()), ..query.into() })?.pop())
    }

    pub fn discover(&self, cluster: &Cluster) -> Result<Discovery> {
        let json = self.host.discover(&to_json(cluster)).map_err(Error::msg)?;
        Ok(serde_json::from_str(&json)?)
    }

    /// Adds a step to the plan. It runs only if it is approved and is still proposed by then.
    pub fn propose(&self, step: Step) -> StepId {
        StepId(self.host.propose(&to_json(&step)))
    }

    /// What has become of this step, if an earlier evaluation of the run proposed it.
    pub fn outcome(&self, step: &Step) -> Option<Outcome> {
        self.host.outcome_of(&to_json(step))
    }

    /// Says why a near candidate stays, for `--show-kept`.
    pub fn keep<T>(&self, object: &Object<T>, reason: impl Display) {
        self.host.keep(object.handle, &reason.to_string());
    }

    /// Holds back each step of this evaluation that would delete the object or take it along, as
    /// a Namespace takes what it holds. The reason is given for that step's target.
    pub fn protect<T>(&self, object: &Object<T>, reason: impl Display) {
        self.host.protect(object.handle, &reason.to_string());
    }

    /// Tells the user something, once in a run.
    pub fn note(&self, text: impl Display) {
        self.host.note(&text.to_string());
    }

    /// Warns the user, once in a run.
    pub fn warn(&self, text: impl Display) {
        self.host.warn(&text.to_string());
    }

    /// Reports a failure that makes the run exit 1 while its steps go on.
    pub fn problem(&self, text: impl Display) {
        self.host.problem(&text.to_string());
    }

    /// Under `--watch`, has this part evaluated again at that time. The earliest one wins.
    pub fn wake_at(&self, time: Timestamp) {
        self.host.wake_at(&time.to_string());
    }

    /// Has the policy evaluated once more, concurrently, with this name as its
    /// [`part`](Self::part). A part fails alone, under its name, and the run then exits 1.
    pub fn split(&self, part: &str) {
        self.host.split(part, false);
    }

    /// Like [`split`](Self::split), but the part's failure is only a warning.
    pub fn split_optional(&self, part: &str) {
        self.host.split(part, true);
    }
}

fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("the SDK's types have string keys only")
}
