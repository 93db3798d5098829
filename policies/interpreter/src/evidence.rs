//! What a rule reads besides its targets. An object of these that cannot be understood voids the
//! evaluation, since to leave it out would be to take it for absent.

use std::collections::{BTreeSet, HashMap};

use cel::common::types::CelOptional;
use cel::common::value::Val;
use kubectl_cleanup_sdk::anyhow;
use kubectl_cleanup_sdk::prelude::*;

use crate::language::lookups::{Index, Resources};
use crate::language::values::{self, Shared};
use crate::language::{Globals, Scope};
use crate::program::{Program, Read};
use crate::reading::{Reader, Unparsed};

#[derive(Default)]
pub struct Evidence {
    /// What each name under `read` stands for, and `resource`.
    pub names: Vec<(String, Shared)>,
    pub namespaces: HashMap<String, Shared>,
}

impl Evidence {
    pub fn read<'a>(program: &'a Program, globals: &Globals, reader: &Reader<'a>) -> Result<Self> {
        let mut reads = Vec::new();
        for read in &program.reads {
            reads.push((read, reader.open_evidence(read)?));
        }
        let lookups: Vec<_> =
            program.lookups.iter().map(|it| (it, reader.open([&it.source]))).collect();
        let namespaces = reader.open(&program.namespaces);
        let parse = |listed: Result<(_, Unparsed)>| {
            let (source, object) = listed?;
            let value = reader.parse(source, &object);
            anyhow::Ok((value.with_context(|| format!("{} {object}", source.resource))?, object))
        };

        let mut evidence = Self::default();
        for (read, objects) in reads {
            let (value, count) = gather(read, objects.map(parse), globals)?;
            if let (Some(selector), 0) = (&read.selector, count) {
                let (name, resource) = (&read.name, &read.source.resource);
                reader.doubt(format!("`{name}` is empty, since no {resource} match `{selector}`"));
            }
            evidence.names.push((read.name.clone(), value));
        }
        let mut resources = Resources::default();
        for (lookup, objects) in lookups {
            let objects = objects.map(parse).map(|parsed| {
                parsed.map(|(value, it)| (it.namespace.unwrap_or_default(), it.name, value))
            });
            resources.add(
                lookup.called.clone(),
                lookup.home.clone(),
                objects.collect::<Result<_>>()?,
            );
        }
        if !program.lookups.is_empty() {
            evidence.names.push(("resource".to_owned(), Shared::new(resources)));
        }
        for parsed in namespaces.map(parse) {
            let (value, object) = parsed?;
            evidence.namespaces.insert(object.name, value);
        }
        Ok(evidence)
    }
}

/// A list of the objects or, with `by`, an index of them; and how many the selector matches.
fn gather(
    read: &Read,
    objects: impl Iterator<Item = Result<(Shared, Unparsed)>>,
    globals: &Globals,
) -> Result<(Shared, usize)> {
    let (mut list, mut groups, mut count) = (Vec::new(), HashMap::<_, Vec<_>>::new(), 0);
    for parsed in objects {
        let (value, object) = parsed?;
        let scope = Scope::new(globals, value.clone(), None);
        let mut file = || {
            if !scope.admits(&read.source)? {
                return Ok(());
            }
            count += 1;
            let Some(by) = &read.by else {
                list.push(value.clone());
                return Ok(());
            };
            let mut keys = BTreeSet::new();
            scope.evaluate(by, |value| add_keys(value, &mut keys))?;
            keys.into_iter().for_each(|key| groups.entry(key).or_default().push(value.clone()));
            anyhow::Ok(())
        };
        file().with_context(|| format!("cannot index {} {object}", read.source.resource))?;
    }
    let value =
        if read.by.is_some() { Shared::new(Index::new(groups)) } else { Shared::list(list) };
    Ok((value, count))
}

/// A list gives several keys, and an empty optional none.
fn add_keys(value: &dyn Val, keys: &mut BTreeSet<String>) -> Result<()> {
    if let Some(optional) = value.downcast_ref::<CelOptional>() {
        optional.option().map_or(Ok(()), |value| add_keys(value, keys))
    } else if values::is_list(value) {
        values::items(value).try_for_each(|item| add_keys(item, keys))
    } else {
        keys.insert(Index::key(value)?);
        Ok(())
    }
}
