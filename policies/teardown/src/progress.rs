//! What is still to go, and what will stay.

use std::collections::HashMap;

use kubectl_cleanup_sdk::prelude::*;
use kubectl_cleanup_sdk::{Discovery, Fields};

use crate::wire::Ties;

const SYSTEM: [&str; 3] = ["kube-system", "kube-public", "kube-node-lease"];

pub struct Progress<'a> {
    pub run: &'a Run<'a>,
    pub discovery: &'a Discovery,
    /// All that is proposed, by its target's UID.
    steps: HashMap<String, StepId>,
    has_failed_steps: bool,
    unfinished: usize,
    survivors: Vec<String>,
    failures: Vec<String>,
}

impl<'a> Progress<'a> {
    pub fn new(run: &'a Run<'a>, discovery: &'a Discovery) -> Self {
        Self {
            run,
            discovery,
            steps: HashMap::new(),
            has_failed_steps: false,
            unfinished: 0,
            survivors: Vec::new(),
            failures: Vec::new(),
        }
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
        let is_system = object.namespace.as_ref().is_some_and(|it| SYSTEM.contains(&&**it));
        match self.run.outcome(&step) {
            Some(Outcome::Skipped) if is_system => self.failures.push(format!(
                "{object} is left, in a system namespace; `--allow-system` lets it go"
            )),
            Some(Outcome::Skipped) => self.outlives(format!("{object}, which is held back")),
            Some(Outcome::Failed) => self.has_failed_steps = true,
            Some(Outcome::Done) => {}
            _ => self.unfinished += 1,
        }
        *self.steps.entry(object.uid.clone()).insert_entry(self.run.propose(step)).get()
    }

    /// Proposes a delete, unless an operator's resource that stays would make the object again. It
    /// is tied to the delete of such a resource, so that whatever keeps that keeps this too.
    pub fn delete<T>(&mut self, object: &Object<T>, ties: &Ties, mut step: Step) -> Option<StepId> {
        for owner in ties.owner_references.iter().filter(|it| it.controller && !is_built_in(it)) {
            match self.steps.get(&owner.uid) {
                Some(first) => step = step.after([*first]),
                // Its owner has gone in this run.
                None if self.run.outcome(&step).is_some_and(|it| it != Outcome::Skipped) => {}
                None => {
                    let OwnerReference { kind, name, .. } = owner;
                    self.leave(
                        object,
                        &format!("{kind} {name} would make it again; name that type to delete it"),
                    );
                    return None;
                }
            }
        }
        Some(self.propose(object, step))
    }

    pub fn fail(&mut self, why: String) {
        self.failures.push(why);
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

    pub fn has_succeeded(&self) -> bool {
        self.unfinished == 0 && self.failures.is_empty() && !self.has_failed_steps
    }

    pub fn answer(self) -> Answer {
        if self.unfinished > 0 {
            return Answer::Waiting(format!("{} objects to go", self.unfinished));
        }
        self.survivors
            .iter()
            .for_each(|it| self.run.warn(format!("this outlives the cluster: {it}")));
        self.failures.iter().for_each(|it| self.run.problem(it));
        Answer::Done
    }
}

fn is_built_in(owner: &OwnerReference) -> bool {
    matches!(&*owner.api_version, "v1" | "apps/v1" | "batch/v1")
}
