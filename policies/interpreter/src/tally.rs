//! Counts what points to a mistake in the rule: errors, and names that nothing has.

use std::collections::BTreeSet;

use kubectl_cleanup_sdk::prelude::*;

use crate::judge::Verdict;
use crate::program::{Names, Source};
use crate::reading::Unparsed;

/// How many of the names that nothing has are spelled out.
const NAMES_SHOWN: usize = 5;

pub struct Tally<'a> {
    names: &'a [Names],
    unmatched: BTreeSet<&'a str>,
    judged: usize,
    erred: usize,
    first_error: Option<String>,
}

impl<'a> Tally<'a> {
    pub fn new(names: &'a [Names]) -> Self {
        let expected =
            names.iter().filter(|names| names.expected).flat_map(|names| names.exact.values());
        let unmatched = expected.map(String::as_str).collect();
        Self { names, unmatched, judged: 0, erred: 0, first_error: None }
    }

    pub fn is_named(&mut self, target: &Source, object: &Unparsed) -> bool {
        self.names.iter().all(|names| {
            let short = format!("{}/{}", target.resource, object.name);
            let long = format!("{}/{object}", target.resource);
            let exact = [&short, &long].into_iter().filter_map(|name| names.exact.get(name));
            let mut is_named = false;
            for written in exact {
                self.unmatched.remove(written.as_str());
                is_named = true;
            }
            is_named
        })
    }

    pub fn count(&mut self, object: &Unparsed, verdict: &Verdict) {
        self.judged += usize::from(!matches!(verdict, Verdict::OutOfScope));
        if let Verdict::Erred(error) = verdict {
            self.erred += 1;
            self.first_error.get_or_insert_with(|| format!("{object}: {error}"));
        }
    }

    /// Once a run has begun to delete, the objects that are left say nothing about the rule.
    pub fn report(self, run: &Run, untouched: bool) {
        match (self.first_error, self.erred) {
            (None, _) => {}
            (Some(first), erred) if untouched && erred == self.judged => {
                run.problem(format!("the rule fails on every object ({erred}), as on {first}"));
            }
            (Some(first), 1) => run.warn(format!("1 object cannot be judged, and is kept: {first}")),
            (Some(first), erred) => run.warn(format!(
                "{erred} objects cannot be judged, and are kept (`--show-kept` lists them); one is {first}"
            )),
        }
        if untouched && !self.unmatched.is_empty() {
            let shown: Vec<_> = self.unmatched.iter().copied().take(NAMES_SHOWN).collect();
            let more = match self.unmatched.len() - shown.len() {
                0 => String::new(),
                more => format!(" and {more} more"),
            };
            run.warn(format!("found nothing called {}{more}", shown.join(", ")));
        }
    }
}
