//! Random graphs of objects, on which the real controllers have the last word.
//!
//! `CASCADE_GRAPHS=N` tries more of them.

use std::collections::{BTreeMap, BTreeSet};

use e2e::objects::{merged, name, owner_reference, uid};
use e2e::{Cli, Locate, Value, eventually_within, json, rule};

use super::{GROUP, SNAPSHOTS, Shop};
use crate::safety::scene::*;

const OWNERS: usize = 12;
/// The Pod collector looks every 20 s, and waits 40 s for a Node to return.
const COLLECTION: std::time::Duration = std::time::Duration::from_secs(180);

/// The API version, the resource and the kind.
const TYPES: [(&str, &str, &str); 9] = [
    ("v1", "configmaps", "ConfigMap"),
    (GROUP, "runs", "Run"),
    (GROUP, "replays", "Replay"),
    ("v1", "services", "Service"),
    ("v1", "nodes", "Node"),
    (SNAPSHOTS, "volumesnapshots", "VolumeSnapshot"),
    ("v1", "endpoints", "Endpoints"),
    ("v1", "pods", "Pod"),
    (SNAPSHOTS, "volumesnapshotcontents", "VolumeSnapshotContent"),
];
const TARGETS: usize = 6;

/// By kind and name.
type Objects = BTreeMap<(String, String), Value>;

#[derive(Debug)]
struct Variant {
    is_foreground: bool,
    has_nodes: bool,
    /// A type that the user may not list.
    hidden: Option<&'static str>,
}

impl Variant {
    fn of(seed: u64) -> Self {
        let hidden = ["endpoints", "volumesnapshotcontents", "configmaps", "pods"];
        Self {
            is_foreground: seed % 3 == 1,
            // They take a minute, so they run side by side.
            has_nodes: seed % 12 < 5,
            hidden: (seed % 3 == 2).then_some(hidden[(seed as usize / 3 + 3) % hidden.len()]),
        }
    }
}

/// Each object may be picked, marked or have a finalizer, and have others as owners.
fn build(shop: &Shop, variant: &Variant, random: &mut fastrand::Rng) {
    let kinds = ["ConfigMap", "Run", "Replay"];
    let mut objects = Vec::from_iter(
        (0..OWNERS).map(|at| shop.object(random.choice(kinds).unwrap(), &format!("o{at}"))),
    );
    objects.extend([shop.service("s1"), shop.service("s2")].concat());
    let may_be_owned = objects.len();
    objects.extend([shop.snapshot("kept", "Retain"), shop.snapshot("lost", "Delete")].concat());
    objects.extend(
        [shop.node("n1"), shop.node("n2")].concat().into_iter().filter(|_| variant.has_nodes),
    );

    let orphan = json!({"metadata": {"finalizers": ["orphan"]}});
    let objects = Vec::from_iter(objects.into_iter().zip(0..).map(|(mut object, at)| {
        let pick = labelled(json!({}), "picked", &shop.name);
        let features = match at {
            ..OWNERS => vec![(4, pick), (12, keep_mark()), (6, finalizer()), (6, orphan.clone())],
            _ => vec![(2, pick), (5, keep_mark())],
        };
        for (one_in, feature) in features {
            object = if random.u8(..one_in) == 0 { merged(object, feature) } else { object };
        }
        shop.add(labelled(object, "graph", &shop.name))
    }));
    for object in &objects[..may_be_owned] {
        // Out of sight, only what a kind is known to take is safe.
        let is_hidden =
            TYPES.iter().any(|it| object["kind"] == it.2 && variant.hidden == Some(it.1));
        let may_own = |it: &&Value| {
            *it != object
                && (!is_hidden || (it["apiVersion"] == GROUP && object["kind"] == "ConfigMap"))
        };
        let count = random.choice([0, 1, 1, 1, 1, 2, 2]).unwrap();
        let owners = random.choose_multiple(objects[..OWNERS].iter().filter(may_own), count);
        let owners = Vec::from_iter(owners.into_iter().map(owner_reference));
        shop.cluster.patch(object, json!({"metadata": {"ownerReferences": owners}}));
    }
}

fn snapshot(shop: &Shop) -> Objects {
    let mut objects = Objects::new();
    for (version, resource, kind) in TYPES {
        let root = if version == "v1" { "api" } else { "apis" };
        let path = format!("/{root}/{version}/{resource}?labelSelector=graph%3D{}", shop.name);
        for object in shop.cluster.list(&path) {
            let object = merged(object, json!({"apiVersion": version, "kind": kind}));
            objects.insert((kind.to_owned(), name(&object).to_owned()), object);
        }
    }
    objects
}

fn owners<'a>(object: &'a Value, field: &str) -> BTreeSet<&'a str> {
    let references = object["metadata"]["ownerReferences"].as_array().into_iter().flatten();
    references.map(|it| it[field].as_str().unwrap()).collect()
}

/// Plays the controllers of the finalizer and of snapshots, until none has anything left to do.
fn let_it_collect(shop: &Shop, mut has_ended: impl FnMut() -> bool) {
    eventually_within(COLLECTION, "the collectors have finished", || {
        let (has_ended, now) = (has_ended(), snapshot(shop));
        let has = |kind: &str, name: &Value| {
            name.as_str().is_none_or(|name| now.contains_key(&(kind.to_owned(), name.to_owned())))
        };
        let uids: BTreeSet<_> = now.values().map(uid).collect();
        let mut is_at_rest = has_ended;
        for object in now.values() {
            let (metadata, spec, path) =
                (&object["metadata"], &object["spec"], object.path(shop.cluster));
            let is_going = metadata["deletionTimestamp"].is_string();
            if is_going {
                let others = metadata["finalizers"].as_array().into_iter().flatten();
                let others = Vec::from_iter(others.filter(|it| *it != "example.com/hold"));
                let patch =
                    json!({"finalizers": others, "resourceVersion": metadata["resourceVersion"]});
                shop.cluster.request("PATCH", &path, &json!({"metadata": patch}));
            }
            let is_spent = spec["deletionPolicy"] == "Delete"
                && !has("VolumeSnapshot", &spec["volumeSnapshotRef"]["name"]);
            if is_spent {
                shop.cluster.request("DELETE", &path, &Value::Null);
            }
            is_at_rest &= !is_going && !is_spent && has("Node", &spec["nodeName"]);
            is_at_rest &= owners(object, "uid").is_subset(&uids);
        }
        // Most of the wait for the Pod collector should leave the processor to others.
        std::thread::sleep(std::time::Duration::from_millis(200));
        is_at_rest && now == snapshot(shop)
    });
}

fn user(shop: &Shop, hidden: Option<&str>) -> Cli {
    let Some(hidden) = hidden else { return shop.cli.clone() };
    let of_ours = TYPES
        .iter()
        .map(|(version, resource, _)| (version.rsplit_once('/').map_or("", |it| it.0), *resource));
    let others = [
        ("", "namespaces secrets persistentvolumeclaims"),
        ("apps", "*"),
        ("batch", "*"),
        ("discovery.k8s.io", "*"),
    ];
    let all = of_ours.chain(others).filter(|(_, resource)| *resource != hidden);
    shop.cluster.user(all.map(|(group, it)| rule("list watch delete", group, it))).cli()
}

/// Returns how many objects went along, and how many targets something else kept.
fn check(seed: u64) -> (usize, usize) {
    let (shop, variant) = (Shop::open(), Variant::of(seed));
    build(&shop, &variant, &mut fastrand::Rng::with_seed(seed));
    let (before, cli) = (snapshot(&shop), user(&shop, variant.hidden));
    let types = TYPES[..TARGETS].iter().map(|it| it.1).filter(|it| Some(*it) != variant.hidden);
    let rule = json!({
        "rule": "picked", "delete": Vec::from_iter(types), "selector": format!("picked={}", shop.name),
        "propagation": if variant.is_foreground { "Foreground" } else { "Background" },
    });
    cli.write("picked.yaml", rule.to_string());
    let plan = cli.run("./picked.yaml -A -o json --dry-run");
    let steps = plan.steps("planned");
    let taken = Vec::from_iter(steps.iter().flat_map(|it| it["takes"].as_array()).flatten());
    let named =
        |it: &Value| ["kind", "name"].map(|key| it[key].as_str().unwrap().to_owned()).into();
    let shown: BTreeSet<(_, _)> = steps.iter().chain(taken.iter().copied()).map(named).collect();

    let mut running = cli.spawn("./picked.yaml -A -o json --yes");
    let_it_collect(&shop, || !running.is_running());
    let (run, after) = (running.wait(), snapshot(&shop));
    assert!(run.code == Some(0) || run.stderr.contains(variant.hidden.unwrap_or("\0")), "{run}");
    let vanished: BTreeSet<_> =
        before.keys().filter(|it| !after.contains_key(*it)).cloned().collect();
    let is_marked = |key: &(String, String)| before[key]["metadata"]["labels"][KEEP].is_string();
    assert!(!vanished.iter().any(is_marked), "{variant:?} {vanished:?}\n{run}");
    // Whether a foreground delete reaches a dependent before its owner is gone is a race.
    let has_races = variant.is_foreground
        || variant.hidden.is_some()
        || steps.len() > 1 && has_orphans(&before);
    assert!(
        vanished == shown || (has_races && vanished.is_subset(&shown)),
        "{variant:?} {vanished:?}\n{plan}\n{run}"
    );

    if !vanished.is_empty() {
        let journals = cli.state_dir();
        let restore = shop.restore(&format!("--backup-dir {}", journals.display())).succeeds();
        let_it_collect(&shop, || true);
        let back = snapshot(&shop);
        for key in vanished.iter().filter(|(kind, _)| !kind.starts_with("VolumeSnapshot")) {
            let (was, is) =
                (&before[key], back.get(key).unwrap_or_else(|| panic!("{key:?}\n{restore}")));
            if !has_orphans(&before) && !variant.is_foreground {
                assert_eq!(owners(is, "name"), owners(was, "name"), "{key:?}\n{run}\n{restore}");
                assert_eq!(is["metadata"]["finalizers"], was["metadata"]["finalizers"]);
            }
        }
    }
    let kept = plan.json()["kept"]
        .as_array()
        .unwrap()
        .iter()
        .map(named)
        .filter(|it| !is_marked(it))
        .count();
    (taken.len(), kept)
}

fn has_orphans(objects: &Objects) -> bool {
    objects.values().any(|it| it["metadata"]["finalizers"] == json!(["orphan"]))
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
