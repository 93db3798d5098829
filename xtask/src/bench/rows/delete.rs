//! A whole run of `stale-local-pvs --yes`: plan, backup, conditional deletes and waiting.

use anyhow::{Result, ensure};
use e2e::{Access, Cluster};

use super::{NO_CASCADE_CHECK, POLICY};
use crate::bench::report::{Series, Target, heading};
use crate::bench::{Bench, fill, floors, measure};

const CONCURRENCIES: [usize; 5] = [16, 32, 64, 128, 256];

pub fn beside_floors(bench: &Bench) -> Result<()> {
    let (cluster, count) = (bench.cluster(), bench.count(5_000));
    heading(&format!("Delete {count} volumes"));
    fill::nodes(&cluster);
    let ours = beside_bare_loop(bench, &cluster, &cluster.admin(), count)?;

    // Measured once: a timer sets this rate.
    let count = bench.count(100);
    fill::stale_volumes(&cluster, 0..count)?;
    let delete = bench.cli(&cluster.admin()).kubectl("delete pv --all");
    let seconds = measure::command(delete)?.with_lines(count)?.seconds;
    let kubectl = Series::from(count as f64 / seconds);
    kubectl.show(&format!("`kubectl delete` on {count}, which limits its own rate"), "a second");
    ours.over(&kubectl).judge("Run / kubectl", "times", Target::AtLeast(100.0));
    Ok(())
}

/// Returns the run's rates.
pub fn beside_bare_loop(
    bench: &Bench,
    cluster: &Cluster,
    access: &Access,
    count: usize,
) -> Result<Series> {
    let bare = |count: usize, concurrency| {
        fill::stale_volumes(cluster, 0..count)?;
        let path = |number| format!("{}/{}", fill::VOLUMES, fill::stale_name(number));
        let paths: Vec<_> = (0..count).map(path).collect();
        anyhow::Ok(count as f64 / floors::bare_deletes(access, &paths, concurrency)?.seconds)
    };
    let mut best = (0.0, 0);
    for concurrency in CONCURRENCIES {
        let rate = bare(count / 2, concurrency)?;
        if rate > best.0 {
            best = (rate, concurrency);
        }
    }

    let (cli, (_, concurrency)) = (bench.cli(access), best);
    measure::command(cli.command(format!("{POLICY} --dry-run")))?;
    let run = |flags: &str| {
        fill::stale_volumes(cluster, 0..count)?;
        let run = measure::command(cli.command(format!("{POLICY} --yes -o name {flags}")))?;
        ensure!(!fill::has_stale_volumes(cluster), "the run left volumes behind");
        run.with_lines(count)
    };
    let [mut floor, mut ours, mut checking, mut megabytes]: [Series; 4] = Default::default();
    for _ in 0..bench.repeats {
        floor.push(bare(count, concurrency)?);
        let alone = run(NO_CASCADE_CHECK)?;
        megabytes.push(alone.megabytes);
        ours.push(count as f64 / alone.seconds);
        checking.push(count as f64 / run("")?.seconds);
    }
    floor.show(&format!("Bare DELETE loop at its best, {concurrency} in flight"), "a second");
    ours.show("Run, with its plan, backup, preconditions and waiting", "a second");
    ours.over(&floor).judge("Run / bare loop", "times", Target::AtLeast(0.9));
    checking.show("Run with the cascade check", "a second");
    checking.over(&floor).show("Run with the cascade check / bare loop", "times");
    megabytes.show("Memory of the run", "MB");
    Ok(ours)
}
