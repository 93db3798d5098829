//! The order in which objects come back.

use std::collections::HashMap;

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

/// Sorts so that each item comes after what it needs and after its owners. A cycle is cut at one
/// link, and a step never waits for a later one.
pub fn owners_first(mut items: Vec<Item>) -> Vec<Item> {
    items.sort_by_key(is_gatekeeper);
    let by_uid: HashMap<_, _> = items.iter().zip(0..).map(|(it, at)| (&*it.old_uid, at)).collect();
    let by_place: HashMap<_, _> = items.iter().zip(0..).map(|(it, at)| (&it.place, at)).collect();
    let earlier = |at: usize| {
        let facts = &items[at].facts;
        let owners = facts.owners.iter().filter_map(|owner| by_uid.get(owner["uid"].as_str()?));
        Vec::from_iter(owners.chain(facts.needs.iter().filter_map(|it| by_place.get(it))).copied())
    };

    let (mut is_seen, mut ranks, mut next_rank) =
        (vec![false; items.len()], vec![0; items.len()], 0);
    for start in 0..items.len() {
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
    let mut ranked: Vec<_> = ranks.into_iter().zip(items).collect();
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, item)| item).collect()
}
