//! A whole run of `stale-local-pvs --yes`: plan, backup, conditional deletes and waiting.

use anyhow::{Result, ensure};
use e2e::{Invocation, ObjectStore};

use super::POLICY;
use crate::bench::report::{Series, Target, heading};
use crate::bench::{Bench, fill, floors, measure};

/// The binary's default.
const IN_FLIGHT: usize = 128;

pub fn run(bench: &Bench) -> Result<()> {
    let (cluster, count, store) = (bench.cluster(), bench.count(5_000), ObjectStore::start());
    heading(&format!("Delete {count} volumes"));
    fill::nodes(&cluster);
    let cli = bench.cli(&cluster.admin());
    measure::command(cli.command(format!("{POLICY} --dry-run")))?;
    let command = |flags: &str| cli.command(format!("{POLICY} --yes -o name {flags}"));
    let rate = |run: Invocation| {
        fill::stale_volumes(&cluster, 0..count)?;
        let seconds = measure::command(run)?.with_lines(count)?.seconds;
        ensure!(!fill::has_stale_volumes(&cluster), "the run left volumes behind");
        Ok(count as f64 / seconds)
    };
    let paths =
        Vec::from_iter((0..count).map(|at| format!("{}/{}", fill::VOLUMES, fill::stale_name(at))));
    let [mut floor, mut ours, mut shared]: [Series; 3] = Default::default();
    for _ in 0..bench.repeats {
        fill::stale_volumes(&cluster, 0..count)?;
        floor.push(
            count as f64 / floors::bare_deletes(&cluster.admin(), &paths, IN_FLIGHT)?.seconds,
        );
        ours.push(rate(command(""))?);
        shared.push(rate(ObjectStore::reached_at(
            &store.url,
            command("--backup-dir s3://journals/bench"),
        ))?);
    }
    floor.show("Bare DELETE loop", "a second");
    ours.show("Run, with its plan, backup, preconditions and waiting", "a second");
    ours.over(&floor).judge("Run / bare loop", "times", Target::AtLeast(0.9));
    shared.over(&ours).judge(
        "With the journal in a bucket / in a folder",
        "times",
        Target::AtLeast(0.8),
    );
    Ok(())
}
