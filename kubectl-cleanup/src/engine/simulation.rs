//! The promises, checked on random histories: the real engine, view, gate and restore, against an
//! in-memory cluster with simulated time.
//!
//! `SIMULATION_SEED=N` replays one history and prints it; `SIMULATION_HISTORIES=N` runs more.

mod chaos;
mod disk;
mod history;
mod oracle;
mod policy;
mod world;
mod writes;

use std::collections::BTreeMap;

use history::Record;
use parking_lot::Mutex;

const HISTORIES: u64 = 2_000;
/// Histories that need a safeguard which the first 2,000 seldom do, as a longer search has shown.
const RARE_SEEDS: [u64; 11] =
    [9_574, 12_316, 14_192, 29_860, 34_137, 50_007, 53_444, 212_104, 377_089, 451_963, 818_957];
/// A simulation in which nothing happens would keep every promise.
const MUST_HAPPEN: [&str; 23] = [
    "two policies: Beside",
    "two policies: After",
    "delete",
    "patch",
    "half a delete",
    "slow login",
    "sleep",
    "kill",
    "restored",
    "marked namespace",
    "step after another part's",
    "delete after notice",
    "reprieve",
    "conflict",
    "lost answer",
    "failed read",
    "prompt",
    "skipped",
    "terminating",
    "exit 0",
    "exit 1",
    "exit 3",
    "exit 130",
];

/// How many histories had each kind of event, and which broke a promise.
#[derive(Default)]
struct Tally {
    happened: BTreeMap<String, usize>,
    broken: Vec<String>,
}

#[test]
fn every_history_keeps_the_promises() {
    let number = |name: &str| std::env::var(name).ok().map(|text| text.parse::<u64>().expect(name));
    if let Some(seed) = number("SIMULATION_SEED") {
        return assert_eq!(history::play(seed, true).violations, [""; 0]);
    }
    let seeds = (0..number("SIMULATION_HISTORIES").unwrap_or(HISTORIES)).chain(RARE_SEEDS);
    let (threads, tally) =
        (std::thread::available_parallelism().map_or(1, usize::from), Mutex::new(Tally::default()));
    std::thread::scope(|scope| {
        for share in (0..threads).map(|first| seeds.clone().skip(first).step_by(threads)) {
            scope.spawn(|| share.for_each(|seed| check(seed, &tally)));
        }
    });
    let Tally { happened, broken } = tally.into_inner();
    println!("{happened:#?}");
    assert!(broken.is_empty(), "{}", broken.join("\n"));
    for what in MUST_HAPPEN {
        let histories = happened.get(what).copied().unwrap_or_default();
        assert!(histories >= 10, "only {histories} histories have `{what}`");
    }
}

/// A long search goes on after a failure, and names each one at once.
fn check(seed: u64, tally: &Mutex<Tally>) {
    let played = std::panic::catch_unwind(|| history::play(seed, false));
    let Record { violations, happened } = played
        .unwrap_or_else(|_| Record { violations: vec!["no panic".into()], ..Record::default() });
    let mut tally = tally.lock();
    happened.into_iter().for_each(|what| *tally.happened.entry(what).or_default() += 1);
    if !violations.is_empty() {
        let failure = format!("SIMULATION_SEED={seed} breaks a promise: {violations:?}");
        println!("{failure}");
        tally.broken.push(failure);
    }
}
