//! Spares the newest of the objects that qualify.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use kubectl_cleanup_sdk::prelude::*;

use crate::program::Source;
use crate::reading::Unparsed;

pub struct Rank {
    pub group: Option<String>,
    pub created: Timestamp,
}

/// `restore` writes this: when the object was first created and, after a space, its name.
const FIRST_CREATED: &str = "kubectl-cleanup/first-created";

/// A restored object keeps its place in time. One that has only copied its annotations does not.
pub fn first_created(object: &Unparsed) -> Option<Timestamp> {
    let json = Some(&object.fields.0).filter(|json| json.contains(FIRST_CREATED))?;
    let fields: Value = kubectl_cleanup_sdk::serde_json::from_str(json).ok()?;
    let (time, name) =
        fields["metadata"]["annotations"][FIRST_CREATED].as_str()?.split_once(' ')?;
    time.parse().ok().filter(|_| name == object.name)
}

/// The type, the namespace, and what `by` gave.
type Group<'a> = (&'a str, Option<String>, Option<String>);

pub struct Newest<'a> {
    count: usize,
    groups: BTreeMap<Group<'a>, Vec<(Timestamp, Unparsed, Step)>>,
}

impl<'a> Newest<'a> {
    pub fn new(count: usize) -> Self {
        Self { count, groups: BTreeMap::new() }
    }

    pub fn add(&mut self, target: &'a Source, object: Unparsed, rank: Rank, step: Step) {
        let group = (&*target.resource, object.namespace.clone(), rank.group);
        self.groups.entry(group).or_default().push((rank.created, object, step));
    }

    pub fn decide(self, run: &Run) {
        for ((_, _, group), mut members) in self.groups {
            // Creation times are whole seconds. Within one, `run-10` counts as later than `run-9`.
            members.sort_by_cached_key(|(created, object, _)| {
                Reverse((*created, object.name.len(), object.name.clone()))
            });
            let of = group.map(|group| format!(" of {group}")).unwrap_or_default();
            let reason = match self.count {
                1 => format!("it is the newest{of}"),
                count => format!("it is among the newest {count}{of}"),
            };
            for (place, (_, object, step)) in members.into_iter().enumerate() {
                if place < self.count {
                    crate::spare(run, &object, &reason);
                } else {
                    run.propose(step);
                }
            }
        }
    }
}
