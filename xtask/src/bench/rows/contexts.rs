//! A dry run on many clusters, beside the same on one.

use std::time::Duration;

use anyhow::Result;
use e2e::Kubeconfig;

use super::{NO_CASCADE_CHECK, POLICY, plan};
use crate::bench::report::{Series, Target, heading};
use crate::bench::{Bench, latency, measure};

const ROUND_TRIP: Duration = Duration::from_millis(50);

pub fn run(bench: &Bench) -> Result<()> {
    let count = bench.count(20);
    heading(&format!("Plan over 20 volumes in each of {count} clusters, {ROUND_TRIP:?} away"));
    let clusters = Vec::from_iter((0..count).map(|_| bench.cluster()));
    let (mut kubeconfig, mut stale) = (Kubeconfig::new(), 0);
    for (number, cluster) in clusters.iter().enumerate() {
        stale = plan::fill(cluster, 20)?;
        let far = latency::add(&cluster.admin(), ROUND_TRIP)?;
        kubeconfig = kubeconfig.context(&format!("c{number}"), &far);
    }
    let cli = kubeconfig.cli().with_binary(&bench.binary);

    for (label, flags) in [("without", NO_CASCADE_CHECK), ("with", "")] {
        let plan = |contexts: &str, count: usize| {
            let command = format!("{POLICY} --dry-run -o name {flags} --contexts '{contexts}'");
            measure::command(cli.command(command))?.with_lines(count * stale)
        };
        plan("*", count)?;
        let [mut one, mut all, mut own, mut others]: [Series; 4] = Default::default();
        for _ in 0..bench.repeats {
            one.push(plan("c0", 1)?.seconds);
            let before = measure::busy_seconds()?;
            let on_all = plan("*", count)?;
            others.push(measure::busy_seconds()? - before - on_all.processor_seconds);
            all.push(on_all.seconds);
            own.push(on_all.processor_seconds);
        }
        one.show(&format!("One context, {label} the cascade check"), "s");
        all.show(&format!("{count} contexts, {label} it"), "s");
        own.show("Processor time of the plugin in that", "s");
        others.show("Processor time of the servers and the links", "s");
        all.over(&one).judge(&format!("{count} / one, {label} it"), "times", Target::AtMost(2.0));
    }
    Ok(())
}
