//! What is still to go, and what will stay.

use std::collections::HashSet;

use kubectl_cleanup_sdk::prelude::*;
use kubectl_cleanup_sdk::{Discovery, Fields};

use crate::wire::Ties;

pub struct Progress<'a> {
    pub run: &'a Run<'a>,
    pub discovery: &'a Discovery,
    /// The UIDs of all that is proposed.
    doomed: HashSet<String>,
    unfinished: usize,
    survivors: Vec<String>,
    failures: Vec<String>,
}

impl<'a> Progress<'a> {
    pub fn new(run: &'a Run<'a>, discovery: &'a Discovery) -> Self {
        let (doomed, survivors, failures) = Default::default();
        Self { run, discovery, doomed, unfinished: 0, survivors, failures }
    }

    /// At the version that the cluster prefers. `None` if it has no such type.
    pub fn served(&self, of: &Type) -> Result<Option<Type>> {
        if let Some(down) = self.discovery.unavailable.iter().find(|it| it.group == of.group()) {
            bail!("cannot look for {of}, as its API group does not answer: {}", down.reason);
        }
        Ok(self.discovery.find(&of.to_string()).map(|it| it.api_type.clone()))
    }

    /// The objects in scope.
    pub fn list<T: Fields>(&self, of: Type) -> Result<Vec<Object<T>>> {
        let query = self.served(&of)?.map(|it| it.in_namespace(self.run.namespace()));
        query.map_or(Ok(Vec::new()), |it| self.run.list(it))
    }

    pub fn propose<T>(&mut self, object: &Object<T>, step: Step) -> StepId {
        let is_system = object.namespace.as_ref().is_some_and(|it| it.starts_with("kube-"));
        match self.run.outcome(&step) {
            Some(Outcome::Skipped) if is_system => self.failures.push(format!(
                "{object} is left, in a system namespace; `--allow-system` lets it go"
            )),
            Some(Outcome::Skipped) => self.outlives(format!("{object}, which is held back")),
            Some(Outcome::Done | Outcome::Failed) => {}
            _ => self.unfinished += 1,
        }
        self.doomed.insert(object.uid.clone());
        self.run.propose(step)
    }

    /// Why something would make the object again.
    pub fn maker(&self, ties: &Ties) -> Option<String> {
        let mut owners = ties.owner_references.iter().filter(|it| it.controller);
        let owner = owners.find(|it| !is_built_in(it) && !self.doomed.contains(&it.uid))?;
        Some(format!(
            "{} {} would make it again; name that type to delete it",
            owner.kind, owner.name
        ))
    }

    /// For an object that should have gone.
    pub fn leave<T>(&mut self, object: &Object<T>, why: &str) {
        self.run.keep(object, why);
        self.run.warn(format!("{object} stays: {why}"));
        self.failures.push(format!("{object} is left: {why}"));
    }

    pub fn outlives(&mut self, what: String) {
        self.survivors.push(what);
    }

    pub fn is_done(&self) -> bool {
        self.unfinished == 0
    }

    pub fn answer(self) -> Answer {
        if !self.is_done() {
            return Answer::Waiting(format!("{} objects to go", self.unfinished));
        }
        self.survivors
            .iter()
            .for_each(|it| self.run.warn(format!("this outlives the cluster: {it}")));
        self.failures.iter().for_each(|it| self.run.problem(it));
        Answer::Done
    }
}

pub fn is_built_in(owner: &OwnerReference) -> bool {
    matches!(&*owner.api_version, "v1" | "apps/v1" | "batch/v1")
}
