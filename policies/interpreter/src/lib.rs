//! Runs a rule. The host checks the rule's file, and hands over the [`Program`] that it comes to.

mod evidence;
mod judge;
mod language;
mod newest;
mod program;
mod reading;
mod tally;

use kubectl_cleanup_sdk::prelude::*;
use kubectl_cleanup_sdk::{Parameter, Parameters};
use serde::Deserialize;

use judge::{Judge, Verdict};
use language::clock;
use newest::Newest;
use program::{Names, Program};
use reading::{Reader, Unparsed};
use tally::Tally;

#[derive(Deserialize)]
pub struct Interpreter {
    program: Program,
    /// A target must be named by each of these.
    names: Vec<Names>,
    /// The values of the rule's parameters, by the names that its expressions use.
    params: Value,
    /// Whether the run has yet to plan anything. Later, the objects are those that it has left.
    untouched: bool,
}

impl Parameters for Interpreter {
    fn declare() -> Vec<Parameter> {
        Vec::new()
    }

    fn parse(arguments: &Value) -> Result<Self> {
        Ok(Self::deserialize(arguments)?)
    }
}

impl Policy for Interpreter {
    /// Each rule has a manifest of its own, which the host derives.
    fn manifest() -> Manifest {
        Manifest::new("interpreter", env!("CARGO_PKG_VERSION"), "Runs rules")
    }

    fn evaluate(&self, run: &Run) -> Result<Answer> {
        let program = &self.program;
        clock::set(run.now());
        let reader = Reader::new(run);

        // Evidence must be younger than what it is about. With none, judge the pages as they come.
        let mut candidates: Box<dyn Iterator<Item = _>> = Box::new(reader.open(&program.targets));
        if program.has_evidence() {
            candidates = Box::new(candidates.collect::<Result<Vec<_>>>()?.into_iter().map(Ok));
        }
        let judge = Judge::new(program, &self.params, &reader)?;

        let mut tally = Tally::new(&self.names);
        let mut newest = judge.newest_count()?.map(Newest::new);
        for candidate in candidates {
            let (target, object) = candidate?;
            if !tally.is_named(target, &object) {
                continue;
            }
            let verdict = judge.verdict(target, &object, &reader)?;
            tally.count(&object, &verdict);
            match (verdict, &mut newest) {
                (Verdict::OutOfScope | Verdict::Unqualified(None), _) => {}
                (Verdict::Unqualified(Some(reason)), _) => run.protect(&object, reason),
                (Verdict::Spared(reason), _) => spare(run, &object, &reason),
                (Verdict::Erred(error), _) => {
                    spare(run, &object, &format!("it cannot be judged: {error}"))
                }
                // One that is leaving already must not take the place of one that would stay.
                (Verdict::Qualified(step, Some(rank)), Some(newest)) if !object.terminating => {
                    newest.add(target, object, rank, *step);
                }
                (Verdict::Qualified(step, _), _) => drop(run.propose(*step)),
            }
        }
        newest.into_iter().for_each(|newest| newest.decide(run));

        tally.report(run, self.untouched);
        if self.untouched {
            reader.warn_of_doubts();
        }
        clock::next_change().into_iter().for_each(|time| run.wake_at(time));
        Ok(Answer::Done)
    }
}

export!(Interpreter);

/// Keeps an object, and with it any other target that would take it along.
fn spare(run: &Run, object: &Unparsed, reason: &str) {
    run.keep(object, reason);
    run.protect(object, reason);
}
