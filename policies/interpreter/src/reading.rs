//! Reads lists as CEL values, and notices the fields that no object has.

use std::cell::RefCell;
use std::collections::BTreeMap;

use cel::common::types::CelString;
use cel::common::value::Val;
use kubectl_cleanup_sdk::WholeJson;
use kubectl_cleanup_sdk::prelude::*;

use crate::language::values::{self, Shared};
use crate::program::Source;

/// An object whose fields are still text, which is the cheapest way to hold it.
pub type Unparsed = Object<WholeJson>;

pub struct Reader<'a> {
    run: &'a Run<'a>,
    /// For each unchecked field of an object that was looked at, whether any object has had it.
    seen: RefCell<BTreeMap<&'a str, bool>>,
}

impl<'a> Reader<'a> {
    pub fn new(run: &'a Run<'a>) -> Self {
        Self { run, seen: RefCell::default() }
    }

    /// Starts all of these lists at once, and gives their objects one list after another.
    pub fn open<S: IntoIterator<Item = &'a Source>>(
        &self,
        sources: S,
    ) -> impl Iterator<Item = Result<(&'a Source, Unparsed)>> + use<'a, S> {
        let open = |source: &'a Source| {
            self.run.open::<WholeJson>(source.query.clone()).map(move |it| Ok((source, it?)))
        };
        sources.into_iter().map(open).collect::<Vec<_>>().into_iter().flatten()
    }

    pub fn parse(&self, source: &'a Source, object: &Unparsed) -> Result<Shared> {
        let value = values::parse_object(&object.0, &source.identity).context("it is malformed")?;
        let mut seen = self.seen.borrow_mut();
        for (written, path) in &source.unchecked {
            let seen = seen.entry(written).or_default();
            *seen = *seen || has(&value, path);
        }
        Ok(value)
    }

    pub fn warn_of_absent_fields(&self) {
        for (field, _) in self.seen.borrow().iter().filter(|(_, seen)| !**seen) {
            self.run.warn(format!("no object has {field}; is it spelled correctly?"));
        }
    }
}

fn has(value: &dyn Val, path: &[Option<String>]) -> bool {
    let Some((step, rest)) = path.split_first() else { return true };
    let below = |key: &dyn Val| {
        value.as_indexer().is_some_and(|map| map.get(key).is_ok_and(|found| has(&*found, rest)))
    };
    match step {
        Some(key) => below(&CelString::from(key.as_str())),
        None if values::is_list(value) => values::items(value).any(|item| has(item, rest)),
        None => values::items(value).any(below),
    }
}
