//! A step as a policy writes it, and the checks that make it a [`Step`].

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::Session;
use super::manifest::Right;
use super::session::shortened;
use crate::model::{
    Action, ApiType, Cluster, Object, Origin, Propagation, Query, Step, Target, Verb, check_name,
};

/// Metadata that says which object this is, or that only the server sets.
const IDENTITY: [&str; 6] =
    ["name", "generateName", "namespace", "uid", "resourceVersion", "deletionTimestamp"];
const MAX_TAG_BYTES: usize = 63;
const MAX_SETTLE: Duration = Duration::from_secs(86_400);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Proposal {
    action: Verb,
    reason: String,
    target: Option<u32>,
    cluster: Option<Cluster>,
    #[serde(rename = "type")]
    api_type: Option<ApiType>,
    body: Option<Box<Value>>,
    propagation: Option<Propagation>,
    #[serde(default)]
    clear_finalizers: bool,
    since: Option<Timestamp>,
    #[serde(default)]
    settle_seconds: f64,
    tag: Option<Box<str>>,
    storage: Option<Box<str>>,
    #[serde(default)]
    after: Vec<u32>,
    #[serde(default)]
    takes: Vec<u32>,
    #[serde(default)]
    sensitive: bool,
    not_restored: Option<String>,
    #[serde(default)]
    unless_needed: bool,
}

impl Proposal {
    pub fn into_step(mut self, session: &Session) -> Result<Step> {
        let verb = self.action;
        let (target, action) = self.take_action(session)?;
        let unused = self.target.is_some()
            || self.cluster.is_some()
            || self.api_type.is_some()
            || self.body.is_some();
        let options = self.propagation.is_some()
            || self.clear_finalizers
            || !self.takes.is_empty()
            || self.unless_needed
            || self.not_restored.is_some();
        ensure!(
            !unused && (verb == Verb::Delete || !options),
            "a step has fields that a {verb} does not take"
        );
        for right in rights_needed(&action) {
            session.grants().check(right, target.cluster(), target.api_type())?;
        }
        ensure!(!self.reason.trim().is_empty(), "its {verb} of {target} has no reason");
        let short =
            |text: &Option<Box<str>>| text.as_ref().is_none_or(|text| text.len() <= MAX_TAG_BYTES);
        ensure!(
            short(&self.tag) && short(&self.storage),
            "a tag or a quantity is longer than {MAX_TAG_BYTES} bytes"
        );
        let settle =
            Duration::try_from_secs_f64(self.settle_seconds).ok().filter(|it| *it <= MAX_SETTLE);

        let takes = self.takes.iter().map(|handle| {
            let taken = session.object(*handle)?;
            session.grants().check(Right::Delete, taken.cluster(), taken.api_type())?;
            Ok(taken.clone())
        });

        Ok(Step {
            takes: takes.collect::<Result<_>>()?,
            since: self.since,
            is_sensitive: self.sensitive,
            unless_needed: self.unless_needed,
            not_restored: self.not_restored.map(|why| shortened(why).into()),
            settle: settle.context("a step's `settleSeconds` is negative or more than a day")?,
            tag: self.tag,
            storage: self.storage,
            after: self
                .after
                .iter()
                .map(|number| session.step_id(*number))
                .collect::<Result<_>>()?,
            ..Step::new(target, action, shortened(self.reason))
        })
    }

    fn take_action(&mut self, session: &Session) -> Result<(Target, Action)> {
        let verb = self.action;
        let mut target = || {
            session
                .object(self.target.take().with_context(|| format!("a {verb} has no target"))?)
                .cloned()
        };
        let mut body = || {
            self.body
                .take()
                .filter(|it| it.is_object())
                .with_context(|| format!("a {verb} needs a body"))
        };
        Ok(match verb {
            Verb::Await => (target()?, Action::Await),
            Verb::Delete => {
                let propagation = self.propagation.unwrap_or_default();
                (target()?, Action::Delete { propagation, clear_finalizers: self.clear_finalizers })
            }
            Verb::Patch => {
                let patch = body()?;
                check_patch(&patch)?;
                (target()?, Action::Patch(patch))
            }
            Verb::Create => {
                let (object, cluster) = (body()?, self.cluster.take().unwrap_or_default());
                let api_type = self.api_type.take().context("a create has no type")?;
                (Target::to_create(&cluster, &api_type, &object)?, Action::Create(object))
            }
        })
    }
}

fn rights_needed(action: &Action) -> impl Iterator<Item = Right> {
    let right = match action.verb() {
        Verb::Delete => Right::Delete,
        Verb::Patch => Right::Patch,
        Verb::Create => Right::Create,
        Verb::Await => Right::Read,
    };
    let patches =
        |field| matches!(action, Action::Patch(patch) if patch["metadata"].get(field).is_some());
    let finalizers =
        (action.clears_finalizers() || patches("finalizers")).then_some(Right::ClearFinalizers);
    // The garbage collector deletes an object that is given an owner which does not exist.
    let owners = patches("ownerReferences").then_some(Right::Delete);
    std::iter::once(right).chain(finalizers).chain(owners)
}

fn check_patch(patch: &Value) -> Result<()> {
    let Some(metadata) = patch.get("metadata") else { return Ok(()) };
    ensure!(metadata.is_object(), "a patch replaces all of `metadata`");
    if let Some(field) = IDENTITY.iter().find(|field| metadata.get(field).is_some()) {
        bail!("a patch sets `metadata.{field}`");
    }
    Ok(())
}

impl Target {
    /// Where an object that does not exist yet would be.
    pub fn to_create(cluster: &Cluster, api_type: &ApiType, object: &Value) -> Result<Self> {
        let text = |pointer: &str| object.pointer(pointer).and_then(Value::as_str);
        let (Some(kind), Some(name)) = (text("/kind"), text("/metadata/name")) else {
            bail!("an object to create has no `kind` or no `metadata.name`");
        };
        let namespace = text("/metadata/namespace");
        let query = Query::new(cluster, api_type).in_namespace(namespace);
        query.check()?;
        check_name(name)?;
        let object =
            Object { name: name.into(), namespace: namespace.map(Box::from), ..Object::default() };
        Ok(Self {
            origin: Arc::new(Origin { query, kind: kind.to_owned() }),
            object: Arc::new(object),
        })
    }
}
