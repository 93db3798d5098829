//! `stale-local-pvs --watch`: how soon it acts, and what it costs over time.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Result;
use e2e::objects::{local_pv, node};
use e2e::{Cluster, Signal, Value, unique};

use super::POLICY;
use crate::bench::report::{Series, Target, heading};
use crate::bench::{Bench, fill, measure};

pub fn run(bench: &Bench) -> Result<()> {
    heading("`--watch`, from a Node's deletion to its volume's");
    let cluster = bench.cluster();
    fill::nodes(&cluster);
    let (few, many) = (bench.count(20_000), bench.count(100_000));
    for (numbers, most) in [(0..few, 0.15), (few..many, 0.3)] {
        let count = numbers.end;
        fill::live_volumes(&cluster, numbers)?;
        let mut watch = bench.cli(&cluster.admin()).spawn(format!("{POLICY} --watch --yes"));
        watch.wait_for_stderr("watching");
        let before = lists_served(&cluster);
        sleep(Duration::from_secs(bench.count(10) as u64));
        Series::from(lists_served(&cluster) - before).judge("Idle", "lists", Target::AtMost(0.0));
        let reactions = Series((0..bench.repeats * 2).map(|_| reaction(&cluster)).collect());
        reactions.judge(&format!("Among {count} volumes"), "s", Target::AtMost(most));
        Series::from(measure::usage_of(watch.pid())?.1).show("Memory", "MB");
        watch.stop(Signal::TERM).succeeds();
    }
    Ok(())
}

fn reaction(cluster: &Cluster) -> f64 {
    let name = unique("doomed");
    let node = cluster.create(&node(&name));
    let volume = cluster.create(&local_pv(&name, fill::CLASS, &name));
    // The evaluation that these two cause is not part of the reaction.
    sleep(Duration::from_secs(2));
    let start = Instant::now();
    cluster.delete(&node);
    while cluster.exists(&volume) && start.elapsed() < Duration::from_secs(60) {
        sleep(Duration::from_millis(5));
    }
    start.elapsed().as_secs_f64()
}

/// How many lists of volumes and Nodes the API server has counted.
fn lists_served(cluster: &Cluster) -> f64 {
    let metrics = cluster.request("GET", "/metrics", &Value::Null).text();
    let counters = metrics.lines().filter(|line| {
        line.starts_with("apiserver_request_total{")
            && line.contains(r#"verb="LIST""#)
            && (line.contains(r#"="persistentvolumes""#) || line.contains(r#"="nodes""#))
    });
    counters.filter_map(|line| line.rsplit(' ').next()?.parse::<f64>().ok()).sum()
}
