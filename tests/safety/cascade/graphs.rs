//! Random graphs of ownership, on which the real garbage collector has the last word.
//!
//! `CASCADE_GRAPHS=N` tries more of them.

use std::collections::{BTreeMap, BTreeSet};

use e2e::objects::{merged, name, owner_reference, uid};
use e2e::{Value, eventually, json};

use super::{GROUP, Shop};
use crate::safety::scene::*;

const OBJECTS: usize = 14;

/// Each object may be expired, marked or held by a finalizer, and have any others as owners.
fn build(shop: &Shop, random: &mut fastrand::Rng) {
    let objects = Vec::from_iter((0..OBJECTS).map(|at| {
        let kind = random.choice(["ConfigMap", "Run", "Replay"]).unwrap();
        let mut object = shop.object(kind, &format!("o{at}"));
        for (one_in, feature) in [(4, expired(json!({}))), (12, keep_mark()), (6, finalizer())] {
            if random.u8(..one_in) == 0 {
                object = merged(object, feature);
            }
        }
        shop.add(object)
    }));
    for object in &objects {
        let count = random.choice([0, 1, 1, 1, 1, 2, 2]).unwrap();
        let owners = random.choose_multiple(objects.iter().filter(|it| *it != object), count);
        let owners = Vec::from_iter(owners.into_iter().map(owner_reference));
        shop.cluster.patch(object, json!({"metadata": {"ownerReferences": owners}}));
    }
}

fn snapshot(shop: &Shop) -> BTreeMap<String, Value> {
    let ours = format!("/apis/{GROUP}");
    let types = [
        ("/api/v1", "configmaps", "ConfigMap"),
        (&ours, "runs", "Run"),
        (&ours, "replays", "Replay"),
    ];
    let mut objects = BTreeMap::new();
    for (root, resource, kind) in types {
        let typed =
            shop.all(root, resource).into_iter().map(|it| merged(shop.object(kind, name(&it)), it));
        objects.extend(typed.map(|it| (name(&it).to_owned(), it)));
    }
    objects
}

fn owners<'a>(object: &'a Value, field: &str) -> BTreeSet<&'a str> {
    let references = object["metadata"]["ownerReferences"].as_array().into_iter().flatten();
    references.map(|it| it[field].as_str().unwrap()).collect()
}

/// Plays the finalizers' controller, until the collector has no reference left to act on.
fn let_it_collect(shop: &Shop, mut has_ended: impl FnMut() -> bool) {
    eventually("the collector has finished", || {
        let (has_ended, now) = (has_ended(), snapshot(shop));
        let going = Vec::from_iter(
            now.values().filter(|it| it["metadata"]["deletionTimestamp"].is_string()),
        );
        for object in &going {
            let path = e2e::Locate::path(*object, shop.cluster);
            shop.cluster.request("PATCH", &path, &json!({"metadata": {"finalizers": null}}));
        }
        let uids: BTreeSet<_> = now.values().map(uid).collect();
        has_ended
            && going.is_empty()
            && now.values().all(|it| owners(it, "uid").is_subset(&uids))
            && now == snapshot(shop)
    });
}

/// Returns how many objects went along, and how many targets a dependent kept.
fn check(seed: u64) -> (u64, usize) {
    let shop = Shop::open();
    build(&shop, &mut fastrand::Rng::with_seed(seed));
    let before = snapshot(&shop);
    let command = format!("expired cm,runs,replays -n {} -o json", shop.name);
    let plan = shop.cli.run(format!("{command} --dry-run")).succeeds();
    let (mut shown, mut along) = (BTreeMap::<String, u64>::new(), 0);
    for step in plan.steps("planned") {
        *shown.entry(step["kind"].as_str().unwrap().into()).or_default() += 1;
        for (kind, count) in step["contents"].as_object().into_iter().flatten() {
            *shown.entry(kind.clone()).or_default() += count.as_u64().unwrap();
            along += count.as_u64().unwrap();
        }
    }

    let mut running = shop.cli.spawn(format!("{command} --yes"));
    let_it_collect(&shop, || !running.is_running());
    let (run, after) = (running.wait().succeeds(), snapshot(&shop));
    let mut vanished = BTreeMap::<String, u64>::new();
    for (name, object) in before.iter().filter(|(name, _)| !after.contains_key(*name)) {
        assert!(object["metadata"]["labels"][KEEP].is_null(), "{name} was marked\n{run}");
        *vanished.entry(object["kind"].as_str().unwrap().into()).or_default() += 1;
    }
    assert_eq!(vanished, shown, "{plan}\n{run}");

    if !vanished.is_empty() {
        let restore = shop.restore("").succeeds();
        let_it_collect(&shop, || true);
        let back = snapshot(&shop);
        assert!(back.keys().eq(before.keys()), "{:?}\n{run}\n{restore}", back.keys());
        for (name, was) in before.iter().filter(|(name, _)| !after.contains_key(*name)) {
            assert_eq!(
                owners(&back[name], "name"),
                owners(was, "name"),
                "{name}\n{run}\n{restore}"
            );
            assert_eq!(back[name]["metadata"]["finalizers"], was["metadata"]["finalizers"]);
        }
    }
    let is_unmarked = |name: &&String| before[*name]["metadata"]["labels"][KEEP].is_null();
    (along, plan.kept_names().iter().filter(is_unmarked).count())
}

#[test]
fn what_vanishes_is_what_the_plan_showed_and_all_of_it_comes_back() {
    let graphs = std::env::var("CASCADE_GRAPHS").map_or(12, |count| count.parse().unwrap());
    let seen = parking_lot::Mutex::new(Vec::new());
    each((0..graphs).map(|seed| (format!("seed {seed}"), seed)), |seed| {
        let found = check(seed);
        seen.lock().push(found);
    });
    let seen = seen.into_inner();
    assert!(seen.iter().any(|(along, _)| *along > 2) && seen.iter().any(|(_, kept)| *kept > 0));
}
