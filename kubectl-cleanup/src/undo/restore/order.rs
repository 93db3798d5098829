//! The order in which objects come back.

use std::collections::{HashMap, HashSet};

use super::present::Location;
use crate::relations::kinds::POD;

use super::selection::Item;

/// These judge or count what is created after them, so they come last: a webhook whose server is
/// not back yet, or a quota that has not been added up, would refuse the rest.
const GATEKEEPERS: [&str; 5] = [
    "resourcequotas",
    "mutatingwebhookconfigurations.admissionregistration.k8s.io",
    "validatingwebhookconfigurations.admissionregistration.k8s.io",
    "validatingadmissionpolicybindings.admissionregistration.k8s.io",
    "apiservices.apiregistration.k8s.io",
];

pub fn is_gatekeeper(item: &Item) -> bool {
    GATEKEEPERS.iter().any(|resource| item.is(resource))
}

/// The order of creation. A controller makes a blank copy of whatever its object lacks, so what
/// holds data is created before its owners, and is adopted afterwards.
pub struct Order {
    /// By the position of each item.
    pub ranks: Vec<usize>,
    /// The items that each one must come after, as far as they rank before it.
    pub earlier: Vec<Vec<usize>>,
}

/// The positions of the deleted items.
struct Index<'a> {
    by_uid: HashMap<&'a str, usize>,
    by_place: HashMap<&'a Location, usize>,
}

impl<'a> Index<'a> {
    fn of(items: &'a [Item]) -> Self {
        let deleted = || items.iter().zip(0..).filter(|(item, _)| item.was_deleted);
        let by_uid = deleted().map(|(it, at)| (&*it.old_uid, at)).collect();
        Self { by_uid, by_place: deleted().map(|(it, at)| (&it.place, at)).collect() }
    }

    fn owners(&self, item: &Item) -> impl Iterator<Item = usize> {
        item.facts.owners.iter().filter_map(|it| self.by_uid.get(it["uid"].as_str()?).copied())
    }

    fn needs(&self, item: &Item) -> impl Iterator<Item = usize> {
        item.facts.needs.iter().filter_map(|it| self.by_place.get(it).copied())
    }
}

impl Order {
    /// Takes items that have their [owners first](owners_first).
    pub fn of(items: &[Item]) -> Self {
        let index = Index::of(items);
        let mut earlier = Vec::from_iter(items.iter().map(|item| {
            let owners = index.owners(item).filter(|_| !item.holds_data());
            Vec::from_iter(owners.chain(index.needs(item)))
        }));
        for (at, data) in items.iter().enumerate().filter(|(_, it)| it.holds_data()) {
            let (mut seen, mut unvisited) =
                (HashSet::from([at]), Vec::from_iter(index.owners(data)));
            while let Some(owner) = unvisited.pop() {
                if seen.insert(owner) {
                    earlier[owner].push(at);
                    unvisited.extend(index.owners(&items[owner]));
                }
            }
        }
        Self { ranks: ranks(items.len(), |at| earlier[at].clone()), earlier }
    }
}

/// What runs, or what an operator acts on, waits for all that holds data, owned or not.
pub fn wave(item: &Item) -> u8 {
    let of = item.target.api_type();
    u8::from(of.is_extension() || matches!(of.group(), "apps" | "batch") || POD.is(of))
}

/// A patch is taken back last, since that may wake a controller.
pub const LAST_WAVE: u8 = 2;

/// Each position comes after its earlier ones. A cycle is cut at one link.
fn ranks(count: usize, earlier: impl Fn(usize) -> Vec<usize>) -> Vec<usize> {
    let (mut is_seen, mut ranks, mut next_rank) = (vec![false; count], vec![0; count], 0);
    for start in 0..count {
        let mut path = Vec::new();
        let mut next = Some(start);
        loop {
            if let Some(at) = next.filter(|at| !std::mem::replace(&mut is_seen[*at], true)) {
                path.push((at, earlier(at)));
            }
            let Some((at, unvisited)) = path.last_mut() else { break };
            next = unvisited.pop();
            if next.is_none() {
                (ranks[*at], next_rank) = (next_rank, next_rank + 1);
                path.pop();
            }
        }
    }
    ranks
}

/// The order in which fates are decided: each item after its owners, and after what it needs.
pub fn owners_first(mut items: Vec<Item>) -> Vec<Item> {
    items.sort_by_key(is_gatekeeper);
    let index = Index::of(&items);
    // An owner may need its own dependent, and still decides that one's fate.
    let earlier = |at: usize| {
        let is_unowned = |other: &usize| items[*other].facts.owners.is_empty();
        index.needs(&items[at]).filter(is_unowned).chain(index.owners(&items[at])).collect()
    };
    let ranks = ranks(items.len(), earlier);
    let mut ranked: Vec<_> = ranks.into_iter().zip(items).collect();
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, item)| item).collect()
}
