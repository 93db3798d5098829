//! Reads lists as CEL values, and notices what may be misspelt: a field that no object has, or a
//! selector that none matches.

use std::cell::RefCell;
use std::collections::BTreeMap;

use cel::common::types::CelString;
use cel::common::value::Val;
use kubectl_cleanup_sdk::WholeJson;
use kubectl_cleanup_sdk::prelude::*;

use crate::language::values::{self, Shared};
use crate::program::{Read, Source};

/// An object whose fields are still text, which is the cheapest way to hold it.
pub type Unparsed = Object<WholeJson>;

pub struct Reader<'a> {
    run: &'a Run<'a>,
    /// For each unchecked field of an object that was looked at, whether any object has had it.
    seen: RefCell<BTreeMap<&'a str, bool>>,
    doubts: RefCell<Vec<String>>,
}

impl<'a> Reader<'a> {
    pub fn new(run: &'a Run<'a>) -> Self {
        Self { run, seen: RefCell::default(), doubts: RefCell::default() }
    }

    /// Starts all of these lists at once, and gives their objects one list after another.
    pub fn open<S: IntoIterator<Item = &'a Source>>(
        &self,
        sources: S,
    ) -> impl Iterator<Item = Result<(&'a Source, Unparsed)>> + use<'a, S> {
        let open = |source: &'a Source| self.list(source, source.query.clone());
        sources.into_iter().map(open).collect::<Vec<_>>().into_iter().flatten()
    }

    /// An optional type is looked for at each evaluation, since it may be installed at any time.
    pub fn open_evidence(
        &self,
        Read { source, optional, .. }: &'a Read,
    ) -> Result<impl Iterator<Item = Result<(&'a Source, Unparsed)>> + use<'a>> {
        let mut query = Some(source.query.clone());
        if *optional {
            let (types, resource) = (self.run.discover(&Cluster::main())?, &source.resource);
            let group = resource.split_once('.').map_or("", |(_, group)| group);
            if let Some(down) = types.unavailable.iter().find(|down| down.group == group) {
                bail!("cannot look for {resource}, as {group} does not answer: {}", down.reason);
            }
            query = query.zip(types.find(resource)).map(|(query, it)| query.of(&it.api_type));
            if query.is_none() {
                self.run.note(format!("there is no type {resource} here, so it has no objects"));
            }
        }
        Ok(query.map(|query| self.list(source, query)).into_iter().flatten())
    }

    fn list(
        &self,
        source: &'a Source,
        query: Query,
    ) -> impl Iterator<Item = Result<(&'a Source, Unparsed)>> + use<'a> {
        self.run.open::<WholeJson>(query).map(move |object| Ok((source, object?)))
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

    pub fn doubt(&self, doubt: String) {
        self.doubts.borrow_mut().push(doubt);
    }

    pub fn warn_of_doubts(&self) {
        let absent = self.seen.take().into_iter().filter(|(_, seen)| !seen);
        let absent = absent.map(|(field, _)| format!("no object has {field}"));
        for doubt in self.doubts.take().into_iter().chain(absent) {
            self.run.warn(format!("{doubt}; is it spelled correctly?"));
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
