//! Decides about one object.

use std::collections::HashMap;

use cel::common::types::{CelInt, CelNull};
use kubectl_cleanup_sdk::prelude::*;

use crate::evidence::Evidence;
use crate::language::values::{self, Shared};
use crate::language::{Globals, Scope, clock};
use crate::newest::{self, Rank};
use crate::program::{Program, Source};
use crate::reading::{Reader, Unparsed};

pub enum Verdict {
    /// The rule is not about it.
    OutOfScope,
    /// With the reason for which `unless` would have spared it anyway.
    Unqualified(Option<String>),
    Spared(String),
    Erred(String),
    /// It has a rank if the rule keeps the newest.
    Qualified(Box<Step>, Option<Rank>),
}

pub struct Judge<'a> {
    program: &'a Program,
    globals: Globals,
    namespaces: HashMap<String, Shared>,
}

impl<'a> Judge<'a> {
    /// Reads the evidence.
    pub fn new(program: &'a Program, params: &Value, reader: &Reader<'a>) -> Result<Self> {
        let params = ("params".to_owned(), values::parameters(params, &program.durations)?);
        let Evidence { mut names, namespaces } =
            Evidence::read(program, &Globals::new(vec![params.clone()], Vec::new()), reader)?;
        names.push(params);
        Ok(Self { program, globals: Globals::new(names, program.variables.clone()), namespaces })
    }

    pub fn newest_count(&self) -> Result<Option<usize>> {
        let scope = Scope::new(&self.globals, Shared::new(CelNull), None);
        let counts = self.program.keep_newest.as_ref().map(|newest| {
            scope.evaluate(&newest.count, |value| {
                let count = value.downcast_ref::<CelInt>().map(|it| *it.inner());
                let count = count.and_then(|count| u64::try_from(count).ok());
                let count =
                    count.context("the number to keep must be a whole number, 0 or more")?;
                Ok(count.try_into().unwrap_or(usize::MAX))
            })
        });
        counts.transpose()
    }

    /// An `Err` voids the evaluation.
    pub fn verdict(
        &self,
        target: &'a Source,
        object: &Unparsed,
        reader: &Reader<'a>,
    ) -> Result<Verdict> {
        let erred = |error| Ok(Verdict::Erred(format!("{error:#}")));
        let value = match reader.parse(target, object) {
            Ok(value) => value,
            Err(error) => return erred(error),
        };
        let namespace = match &object.namespace {
            Some(name) => self.namespaces.get(name).cloned(),
            None if target.is_of_namespaces => self.namespaces.get(&object.name).cloned(),
            None => Some(Shared::new(CelNull)),
        };
        let scope = Scope::new(&self.globals, value.clone(), namespace);
        let verdict = match self.decide(target, object, &scope) {
            Ok(verdict) => verdict,
            Err(error) => return erred(error),
        };
        match (verdict, &self.program.keep_newest) {
            (Verdict::Qualified(step, _), Some(newest)) => {
                let group = newest.by.as_ref().map(|by| scope.evaluate(by, values::show));
                let group = group.transpose();
                let group =
                    group.with_context(|| format!("cannot group {} {object}", target.resource))?;
                match clock::time_of(&value) {
                    Ok(created) => {
                        let created = newest::first_created(object).unwrap_or(created);
                        Ok(Verdict::Qualified(step, Some(Rank { group, created })))
                    }
                    Err(error) => erred(error),
                }
            }
            (verdict, _) => Ok(verdict),
        }
    }

    fn exception(&self, scope: &Scope) -> Result<Option<String>> {
        for (condition, because) in &self.program.unless {
            if scope.holds(condition)? {
                return scope.render(because).map(Some);
            }
        }
        Ok(None)
    }

    fn decide(&self, target: &Source, object: &Unparsed, scope: &Scope) -> Result<Verdict> {
        let program = self.program;
        if !scope.admits(target)? {
            return Ok(Verdict::OutOfScope);
        }
        if !scope.all_hold(&program.when)? {
            // An exception may rely on `when`, and so fail on other objects.
            return Ok(Verdict::Unqualified(self.exception(scope).ok().flatten()));
        }
        if let Some(reason) = self.exception(scope)? {
            return Ok(Verdict::Spared(reason));
        }
        let reason = scope.render(&program.reason)?;
        ensure!(!reason.trim().is_empty(), "its reason comes out empty");
        let mut step = Step::delete(object, reason).propagation(match &*program.propagation {
            "Foreground" => Propagation::Foreground,
            "Orphan" => Propagation::Orphan,
            _ => Propagation::Background,
        });
        if let Some(since) = &program.since {
            step = step.since(scope.evaluate(since, clock::time_of)?);
        }
        Ok(Verdict::Qualified(Box::new(step), None))
    }
}
