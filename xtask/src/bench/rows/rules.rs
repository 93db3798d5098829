//! Rules: an expression over one type, a join of two, and what a run costs before it lists.

use anyhow::Result;
use e2e::{Cli, Cluster, repository, tools};

use crate::bench::report::{Series, Target, heading};
use crate::bench::{Bench, fill, floors, measure};

const RELEASED: &str = r#"where pv 'object.status.phase == "Released"' --dry-run -o name"#;
const JQ_FILTER: &str = r#".items[] | select(.status.phase == "Released") | .metadata.name"#;

pub fn run(bench: &Bench) -> Result<()> {
    released_volumes(bench)?;
    idle_previews(bench)?;
    start_up(bench)
}

fn released_volumes(bench: &Bench) -> Result<()> {
    let (cluster, count) = (bench.cluster(), bench.count(20_000));
    heading(&format!("`where` over {count} volumes"));
    let released = count / 4;
    fill::live_volumes(&cluster, released..count)?;
    fill::released_volumes(&cluster, 0..released)?;

    let (cli, jq) = (bench.cli(&cluster.admin()), tools::conda(&["jq"])?.join("jq"));
    let (mut plans, mut piped) =
        (Plans::new(&cluster, &cli, RELEASED, released)?, Series::default());
    for _ in 0..bench.repeats {
        plans.take_turn(&[fill::VOLUMES.into()])?;
        let pipe = cli.program("sh", r#"-c '"$0" get pv -o json | "$1" -r "$2"'"#);
        let pipe = pipe.arg(tools::kubernetes("kubectl")?).arg(&jq).arg(JQ_FILTER);
        piped.push(measure::command(pipe)?.with_lines(released)?.seconds);
    }
    piped.show("`kubectl get pv -o json` piped to jq", "s");
    plans.show(1.5);
    for Variant { label, seconds, megabytes, .. } in &plans.variants {
        megabytes.judge(&format!("Memory {label}"), "MB", Target::AtMost(100.0));
        let ratio = piped.over(seconds);
        ratio.judge(&format!("kubectl and jq / plan {label}"), "times", Target::AtLeast(10.0));
    }
    Ok(())
}

fn idle_previews(bench: &Bench) -> Result<()> {
    let (cluster, namespaces, pods) = (bench.cluster(), bench.count(2_000), bench.count(50_000));
    heading(&format!("`idle-previews` over {namespaces} namespaces and {pods} Pods"));
    let idle = fill::previews(&cluster, namespaces, pods)?;

    let (cli, rule) = (bench.cli(&cluster.admin()), "examples/rules/idle-previews.yaml");
    let command = format!("{} --older-than 0 --dry-run -o name", repository().join(rule).display());
    let mut plans = Plans::new(&cluster, &cli, &command, idle)?;
    for _ in 0..bench.repeats {
        plans.take_turn(&["/api/v1/namespaces", "/api/v1/pods"].map(String::from))?;
    }
    plans.show(2.0);
    for Variant { label, megabytes, .. } in &plans.variants {
        megabytes.show(&format!("Memory {label}"), "MB");
    }
    Ok(())
}

/// A dry run beside the raw lists that its rule reads.
struct Plans<'a> {
    cluster: &'a Cluster,
    cli: &'a Cli,
    steps: usize,
    floor: Series,
    variants: [Variant; 2],
}

#[derive(Default)]
struct Variant {
    label: &'static str,
    command: String,
    seconds: Series,
    megabytes: Series,
}

impl<'a> Plans<'a> {
    fn new(cluster: &'a Cluster, cli: &'a Cli, command: &str, steps: usize) -> Result<Self> {
        measure::command(cli.command(command))?;
        let variants = [("with the cascade check", "warn"), ("without it", "off")];
        let variants = variants.map(|(label, check)| {
            let command = format!("{command} --cascade-check={check}");
            Variant { label, command, ..Variant::default() }
        });
        Ok(Self { cluster, cli, steps, floor: Series::default(), variants })
    }

    fn take_turn(&mut self, lists: &[String]) -> Result<()> {
        self.floor.push(floors::raw_lists(&self.cluster.admin(), lists)?.seconds);
        for variant in &mut self.variants {
            let plan =
                measure::command(self.cli.command(&variant.command))?.with_lines(self.steps)?;
            variant.seconds.push(plan.seconds);
            variant.megabytes.push(plan.megabytes);
        }
        Ok(())
    }

    fn show(&self, most: f64) {
        self.floor.show("Raw lists", "s");
        for Variant { label, seconds, .. } in &self.variants {
            seconds.show(&format!("Plan {label}"), "s");
            let ratio = seconds.over(&self.floor);
            ratio.judge(&format!("Plan {label} / raw lists"), "times", Target::AtMost(most));
        }
    }
}

fn start_up(bench: &Bench) -> Result<()> {
    let cluster = bench.cluster();
    heading("Start-up of `where`, with 20 volumes");
    fill::released_volumes(&cluster, 0..20)?;
    let cli = bench.cli(&cluster.admin());

    let with_cache = |cli: &Cli, cache: usize| {
        let cache = cli.home().join(format!("cache-{cache}"));
        let run = measure::command(cli.command(RELEASED).env("XDG_CACHE_HOME", cache));
        anyhow::Ok(run?.with_lines(20)?.seconds)
    };
    let cold: Result<_> = (0..bench.repeats).map(|cache| with_cache(&cli, cache)).collect();
    Series(cold?).judge("With a cold cache", "s", Target::AtMost(3.0));

    let kubectl = || measure::command(cli.kubectl("get pv"));
    kubectl()?;
    let [mut ours, mut theirs]: [Series; 2] = Default::default();
    // These are short, and so vary more.
    for _ in 0..bench.repeats * 7 {
        ours.push(with_cache(&cli, 0)? * 1000.0);
        theirs.push(kubectl()?.seconds * 1000.0);
    }
    ours.show("With a warm cache", "ms");
    theirs.show("`kubectl get pv`", "ms");
    ours.over(&theirs).judge("Warm / kubectl", "times", Target::AtMost(1.0));
    Ok(())
}
