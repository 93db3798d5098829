//! A dry run on many clusters, beside the same on one.

use std::time::Duration;

use anyhow::Result;
use e2e::{Fault, Kubeconfig, Proxy, When};

use super::{POLICY, plan};
use crate::bench::report::{Series, Target, heading};
use crate::bench::{Bench, latency, measure};

const CONTEXTS: usize = 20;
const ROUND_TRIP: Duration = Duration::from_millis(50);

pub fn run(bench: &Bench) -> Result<()> {
    let cluster = bench.cluster();
    heading(&format!("Plan over 20 volumes in each of {CONTEXTS} contexts, {ROUND_TRIP:?} away"));
    let stale = plan::fill(&cluster, 20)?;

    // Each proxy passes for a cluster of its own.
    let proxies = Vec::from_iter((0..CONTEXTS).map(|_| Proxy::start(&cluster)));
    let mut kubeconfig = Kubeconfig::new();
    for (number, proxy) in proxies.iter().enumerate() {
        let asks_which =
            |request: &e2e::Request| request.parameter("fieldSelector").ends_with("=kube-system");
        let own_id =
            Fault::edit_objects(move |_, it| it["metadata"]["uid"] = number.to_string().into());
        proxy.on(When::list("namespaces").and(asks_which), own_id);
        kubeconfig =
            kubeconfig.context(&format!("c{number}"), &latency::add(&proxy.admin(), ROUND_TRIP)?);
    }
    let cli = kubeconfig.cli().with_binary(&bench.binary);

    for (label, flags) in [("without", "--cascade-check=off"), ("with", "")] {
        let plan = |contexts: &str, count: usize| {
            let command = format!("{POLICY} --dry-run -o name {flags} --contexts '{contexts}'");
            anyhow::Ok(measure::command(cli.command(command))?.with_lines(count * stale)?.seconds)
        };
        plan("c0", 1)?;
        let [mut one, mut all]: [Series; 2] = Default::default();
        for _ in 0..bench.repeats {
            one.push(plan("c0", 1)?);
            all.push(plan("*", CONTEXTS)?);
        }
        one.show(&format!("One context, {label} the search for dependents"), "s");
        all.show(&format!("{CONTEXTS} contexts, {label} it"), "s");
        all.over(&one).judge(
            &format!("{CONTEXTS} / one, {label} it"),
            "times",
            Target::AtMost(2.0),
        );
    }
    Ok(())
}
