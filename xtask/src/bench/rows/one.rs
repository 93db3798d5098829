//! What someone feels who types `delete`.

use anyhow::Result;
use e2e::objects::config_map;
use e2e::{Invocation, unique};

use crate::bench::report::{Series, Target, heading};
use crate::bench::{Bench, fill, measure};

pub fn run(bench: &Bench) -> Result<()> {
    let (cluster, count) = (bench.cluster(), bench.count(300));
    heading(&format!("One ConfigMap, beside {count} custom types"));
    fill::custom_types(&cluster, count);
    let cli = bench.cli(&cluster.admin());
    let time = |run: Invocation| {
        cluster.ensure(&config_map("default", "one"));
        anyhow::Ok(measure::command(run)?.with_lines(1)?.seconds)
    };
    let cold = |run: Invocation| time(run.env("XDG_CACHE_HOME", cli.home().join(unique("cache"))));
    let delete = || cli.kubectl("cleanup delete cm one --yes -o name");
    let by_rule = || cli.kubectl("cleanup where cm/one --yes -o name");
    let kubectl = || cli.kubectl("delete cm one -o name");
    let [mut theirs, mut warm, mut first, mut rule, mut first_rule]: [Series; 5] =
        Default::default();
    [kubectl(), by_rule()].into_iter().try_for_each(|run| time(run).map(drop))?;
    // These are short, and so vary more.
    for _ in 0..bench.repeats * 3 {
        theirs.push(time(kubectl())?);
        warm.push(time(delete())?);
        first.push(cold(delete())?);
        rule.push(time(by_rule())?);
    }
    first_rule.push(cold(by_rule())?);
    theirs.show("`kubectl delete`", "s");
    warm.show("`kubectl cleanup delete`", "s");
    warm.over(&theirs).judge("It / kubectl", "times", Target::AtMost(2.5));
    first.over(&warm).judge("With an empty cache / warm", "times", Target::AtMost(2.0));
    rule.show("`where`", "s");
    first_rule.show("`where`, which first compiles the interpreter", "s");
    Ok(())
}
