//! A dry run of `stale-local-pvs`, where a quarter of the volumes are stale.

use anyhow::Result;
use e2e::{Access, Cluster, tools};

use super::everyday::metadata_lists_of;
use super::{NO_CASCADE_CHECK, POLICY};
use crate::bench::report::{Series, Target, heading};
use crate::bench::{Bench, fill, floors, measure};

/// Less than the policy checks, and it does not even list the Nodes.
const JQ_FILTER: &str = r#".items[]
    | select(.spec.local and .spec.storageClassName == "local" and .status.phase == "Available")
    | select(.spec.nodeAffinity.required.nodeSelectorTerms[0].matchExpressions[0].values[0]
        | startswith("dead"))
    | .metadata.name"#;

pub fn beside_floors(bench: &Bench) -> Result<()> {
    let (cluster, count) = (bench.cluster(), bench.count(20_000));
    heading(&format!("Plan over {count} volumes"));
    let stale = fill(&cluster, count)?;

    let (cli, jq) = (bench.cli(&cluster.admin()), tools::conda(&["jq"])?.join("jq"));
    let (mut seconds, mut megabytes) = (Series::default(), Series::default());
    let plans = Plans::measure(bench, &cluster, &cluster.admin(), stale, || {
        let pipe = cli.program("sh", r#"-c '"$0" get pv -o json | "$1" -r "$2"'"#);
        let pipe = pipe.arg(tools::kubernetes("kubectl")?).arg(&jq).arg(JQ_FILTER);
        let kubectl = measure::command(pipe)?.with_lines(stale)?;
        seconds.push(kubectl.seconds);
        megabytes.push(kubectl.megabytes);
        Ok(())
    })?;

    plans.show(Target::AtMost(1.1));
    seconds.show("`kubectl get pv -o json` piped to jq", "s");
    seconds.over(&plans.seconds).judge("kubectl and jq / plan", "times", Target::AtLeast(8.0));
    plans.megabytes.judge("Memory of the plan", "MB", Target::AtMost(60.0));
    megabytes.show("Memory of the larger of kubectl and jq", "MB");
    Ok(())
}

pub fn at_two_sizes(bench: &Bench) -> Result<()> {
    let counts = [10_000, 100_000].map(|count| bench.count(count));
    heading(&format!("Plan over {} and {} volumes", counts[0], counts[1]));
    let at = |count| {
        let cluster = bench.cluster();
        let plans =
            Plans::measure(bench, &cluster, &cluster.admin(), fill(&cluster, count)?, || Ok(()))?;
        plans.floor.show(&format!("Raw list of {count}"), "s");
        plans.seconds.show(&format!("Plan over {count}"), "s");
        plans.megabytes.judge(&format!("Memory for {count}"), "MB", Target::AtMost(250.0));
        anyhow::Ok(plans)
    };
    let (small, large) = (at(counts[0])?, at(counts[1])?);
    large.floor.over(&small.floor).show("Growth of the raw list's time", "times");
    large.seconds.over(&small.seconds).judge("Growth of time", "times", Target::AtMost(10.0));
    large.megabytes.over(&small.megabytes).judge("Growth of memory", "times", Target::AtMost(10.0));
    Ok(())
}

/// Returns how many of the volumes are stale.
pub fn fill(cluster: &Cluster, count: usize) -> Result<usize> {
    let stale = count / 4;
    fill::nodes(cluster);
    fill::live_volumes(cluster, stale..count)?;
    fill::stale_volumes(cluster, 0..stale)?;
    Ok(stale)
}

#[derive(Default)]
pub struct Plans {
    floor: Series,
    seconds: Series,
    megabytes: Series,
    /// The same with the cascade check, whose floor has its lists too.
    checking: [Series; 3],
}

impl Plans {
    /// Takes turns with the raw list and with `another` contender.
    pub fn measure(
        bench: &Bench,
        cluster: &Cluster,
        access: &Access,
        stale: usize,
        mut another: impl FnMut() -> Result<()>,
    ) -> Result<Self> {
        let (cli, mut plans) = (bench.cli(access), Self::default());
        let command = format!("{POLICY} --dry-run -o name");
        let plan =
            |flags| measure::command(cli.command(format!("{command} {flags}")))?.with_lines(stale);
        let checked = metadata_lists_of(bench, cluster, &command);
        plan(NO_CASCADE_CHECK)?;
        for _ in 0..bench.repeats {
            let raw = floors::raw_lists(access, &[fill::VOLUMES.into()])?.seconds;
            let alone = plan(NO_CASCADE_CHECK)?;
            plans.floor.push(raw);
            plans.seconds.push(alone.seconds);
            plans.megabytes.push(alone.megabytes);
            let [floor, seconds, megabytes] = &mut plans.checking;
            floor.push(raw + floors::metadata_lists(access, &checked)?.seconds);
            let checking = plan("")?;
            seconds.push(checking.seconds);
            megabytes.push(checking.megabytes);
            another()?;
        }
        Ok(plans)
    }

    pub fn show(&self, target: Target) {
        self.floor.show("Raw list", "s");
        self.seconds.show("Plan", "s");
        self.seconds.over(&self.floor).judge("Plan / raw list", "times", target);
        let [floor, seconds, megabytes] = &self.checking;
        floor.show("Raw list, and the raw metadata lists of the cascade check", "s");
        seconds.show("Plan with the cascade check", "s");
        seconds.over(floor).judge("Plan with the cascade check / all those lists", "times", target);
        megabytes.show("Memory of the plan with the cascade check", "MB");
    }
}
