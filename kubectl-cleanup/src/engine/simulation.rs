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

const HISTORIES: u64 = 2_000;
/// Rare histories, with slow logins and lost answers, that a longer search has turned up.
const RARE_SEEDS: [u64; 5] = [14_192, 29_860, 34_137, 50_007, 53_444];
/// A simulation in which nothing happens would keep every promise.
const MUST_HAPPEN: [&str; 19] = [
    "delete",
    "patch",
    "half a delete",
    "slow login",
    "sleep",
    "kill",
    "restored",
    "marked namespace",
    "step after another part's",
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

#[test]
fn every_history_keeps_the_promises() {
    let number = |name: &str| std::env::var(name).ok().map(|text| text.parse::<u64>().expect(name));
    if let Some(seed) = number("SIMULATION_SEED") {
        check(seed, true);
        return;
    }
    let seeds = 0..number("SIMULATION_HISTORIES").unwrap_or(HISTORIES);
    let seeds = seeds.chain(RARE_SEEDS);
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    let happened: Vec<_> = std::thread::scope(|scope| {
        let shares = (0..threads).map(|first| seeds.clone().skip(first).step_by(threads));
        let workers: Vec<_> = shares
            .map(|share| scope.spawn(|| share.map(|seed| check(seed, false)).collect::<Vec<_>>()))
            .collect();
        workers
            .into_iter()
            .flat_map(|worker| worker.join().expect("a history broke a promise"))
            .collect()
    });
    for what in MUST_HAPPEN {
        let histories = happened.iter().filter(|happened| happened.contains(what)).count();
        assert!(histories >= 5, "only {histories} histories have `{what}`");
    }
}

fn check(seed: u64, verbose: bool) -> history::Happened {
    let history::Record { violations, happened } = history::play(seed, verbose);
    assert!(violations.is_empty(), "SIMULATION_SEED={seed} breaks a promise: {violations:?}");
    happened
}
