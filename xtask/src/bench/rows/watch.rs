//! `stale-local-pvs --watch`: how soon it acts, and what it costs over time.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Result;
use e2e::objects::{local_pv, node};
use e2e::{Cluster, Running, Signal, Value, eventually, unique};

use super::{NO_CASCADE_CHECK, POLICY};
use crate::bench::report::{Series, Target, heading};
use crate::bench::{Bench, fill, measure};

const ROUNDS: usize = 20;

pub fn run(bench: &Bench) -> Result<()> {
    let (cluster, count) = (bench.cluster(), bench.count(20_000));
    heading(&format!("`--watch` among {count} volumes"));
    fill::nodes(&cluster);
    fill::live_volumes(&cluster, 0..count)?;
    let start = |flags: &str| {
        let mut watch =
            bench.cli(&cluster.admin()).spawn(format!("{POLICY} --watch --yes {flags}"));
        watch.wait_for_stderr("watching");
        watch
    };
    let reactions = || Series((0..bench.repeats * 2).map(|_| reaction(&cluster)).collect());
    let watch = start(NO_CASCADE_CHECK);
    reactions().judge("From a Node's deletion to its volume's", "s", Target::AtMost(0.1));
    watch.stop(Signal::TERM).succeeds();
    let mut watch = start("");

    let (idle, before) = (bench.count(30) as u64, lists_served(&cluster));
    sleep(Duration::from_secs(idle));
    let lists = Series::from(lists_served(&cluster) - before);
    lists.judge(&format!("Idle for {idle} s"), "lists", Target::AtMost(0.0));

    reactions().show("The reaction with the cascade check", "s");

    churn(bench, &cluster, &mut watch)?;
    watch.stop(Signal::TERM).succeeds();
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

/// Stale volumes keep coming, and the policy deletes them.
fn churn(bench: &Bench, cluster: &Cluster, watch: &mut Running) -> Result<()> {
    let batch = bench.count(50_000).div_ceil(ROUNDS);
    let mut sizes = Vec::new();
    for round in 0..ROUNDS {
        // Not with `fill`: its objects share versions, so a watch that resumes could skip some.
        cluster.create_all((0..batch).map(|number| {
            local_pv(&fill::stale_name(round * batch + number), fill::CLASS, "gone")
        }));
        eventually("the volumes are deleted", || !fill::has_stale_volumes(cluster));
        sizes.push(measure::resident_megabytes(watch.pid())?);
    }
    // The first quarter is the allocator's, to reach its working size.
    let [early, late] =
        [1, 3].map(|quarter| Series(sizes[quarter * ROUNDS / 4..][..ROUNDS / 4].into()));
    let total = batch * ROUNDS;
    early.show(&format!("Memory in the second quarter of {total} creations and deletions"), "MB");
    late.show("Memory in the last quarter", "MB");
    late.over(&early).judge("Growth of memory", "times", Target::AtMost(1.1));
    Ok(())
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
