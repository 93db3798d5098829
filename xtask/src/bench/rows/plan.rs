//! Dry runs over volumes, a quarter of which are stale.

use anyhow::Result;
use e2e::tools;

use super::POLICY;
use crate::bench::report::{Series, Target, heading};
use crate::bench::{Bench, fill, floors, measure};

/// Less than the policy checks, and it does not even list the Nodes.
const JQ_FILTER: &str = r#".items[]
    | select(.spec.local and .spec.storageClassName == "local" and .status.phase == "Available")
    | select(.spec.nodeAffinity.required.nodeSelectorTerms[0].matchExpressions[0].values[0]
        | startswith("dead"))
    | .metadata.name"#;

pub fn run(bench: &Bench) -> Result<()> {
    let (cluster, count) = (bench.cluster(), bench.count(20_000));
    heading(&format!("Plan over {count} volumes"));
    let (stale, globs) = (count / 4, bench.count(1_000));
    fill::nodes(&cluster);
    fill::live_volumes(&cluster, stale..count)?;
    fill::stale_volumes(&cluster, 0..stale)?;
    let cli = bench.cli(&cluster.admin());
    cli.write("globs", String::from_iter((0..globs).map(|at| format!("pv/d*-{at:06}\n"))));
    let plan = |words: &str, steps| {
        measure::command(cli.command(format!("{words} --dry-run -o name")))?.with_lines(steps)
    };
    let others = "where pv 'object.metadata.name.startsWith(\"dead\")' --exclude @globs";
    let both = || anyhow::Ok([plan("where @globs", globs)?, plan(others, stale - globs)?]);
    plan(POLICY, stale)?;
    both()?;

    let [mut floor, mut ours, mut megabytes, mut named, mut excluded]: [Series; 5] =
        Default::default();
    for _ in 0..bench.repeats {
        floor.push(floors::raw_lists(&cluster.admin(), &[fill::VOLUMES.into()])?.seconds);
        let run = plan(POLICY, stale)?;
        ours.push(run.seconds);
        megabytes.push(run.megabytes);
        let [by_name, by_exclusion] = both()?;
        named.push(by_name.seconds);
        excluded.push(by_exclusion.seconds);
    }
    let pipe = cli.program("sh", r#"-c '"$0" get pv -o json | "$1" -r "$2"'"#);
    let pipe = pipe.arg(tools::kubernetes("kubectl")?).arg(tools::conda(&["jq"])?.join("jq"));
    let kubectl = measure::command(pipe.arg(JQ_FILTER))?.with_lines(stale)?;

    floor.show("Raw list", "s");
    ours.show("`stale-local-pvs`", "s");
    ours.over(&floor).judge("It / raw list", "times", Target::AtMost(1.0));
    megabytes.show("Its memory", "MB");
    Series::from(kubectl.seconds).show("`kubectl get pv -o json` piped to jq", "s");
    Series::from(kubectl.megabytes).show("Memory of the larger of those", "MB");
    named.show(&format!("`where @FILE` with {globs} globs"), "s");
    named.over(&excluded).judge("It / `--exclude` with the same", "times", Target::AtMost(1.0));
    Ok(())
}
