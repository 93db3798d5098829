//! Deletes that take dependents with them.

use anyhow::{Result, ensure};

use super::everyday::lists_of;
use crate::bench::report::{Series, Target, heading};
use crate::bench::{Bench, fill, floors, measure};

const COMMAND: &str = "expired deployments";
/// With the built-in ones, about a hundred types have namespaces.
const CUSTOM_TYPES: usize = 70;

pub fn run(bench: &Bench) -> Result<()> {
    let (cluster, count) = (bench.cluster(), bench.count(1_000));
    heading(&format!("{count} Deployments with {} dependents", count * 10));
    fill::custom_types(&cluster, bench.count(CUSTOM_TYPES));
    fill::expired_deployments(&cluster, count);
    let (cli, dry_run) = (bench.cli(&cluster.admin()), format!("{COMMAND} --dry-run"));
    let lists = lists_of(bench, &cluster, &dry_run);

    let [mut floor, mut seconds, mut megabytes]: [Series; 3] = Default::default();
    for _ in 0..bench.repeats {
        floor.push(floors::metadata_lists(&cluster.admin(), &lists)?.seconds);
        let plan = measure::command(cli.command(&dry_run))?;
        ensure!(plan.stdout.matches("9 Pods").count() == count, "the plan lacks dependents");
        seconds.push(plan.seconds);
        megabytes.push(plan.megabytes);
    }
    floor.show(&format!("The {} raw metadata lists", lists.len()), "s");
    seconds.show("Plan", "s");
    seconds.over(&floor).judge("Plan / raw metadata lists", "times", Target::AtMost(2.0));
    megabytes.judge("Memory of the plan", "MB", Target::AtMost(100.0));

    // Measured once, since it uses the objects up.
    let run =
        measure::command(cli.command(format!("{COMMAND} --yes -o name")))?.with_lines(count)?;
    Series::from(run.seconds).show("Run, with the backup of every dependent", "s");
    Series::from(run.megabytes).show("Memory of the run", "MB");
    Ok(())
}
