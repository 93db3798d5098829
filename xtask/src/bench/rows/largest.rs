//! The most Pods that Kubernetes supports, and what reading them costs everybody else.

use std::collections::BTreeSet;
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use e2e::{Cli, Cluster, Invocation};

use crate::bench::measure;
use crate::bench::report::{Series, Target, heading};
use crate::bench::{Bench, fill, floors};

const COMMANDS: [&str; 3] =
    ["scan -A --older-than 0s", "why cm/config-000001 -n team-000001", "teardown -A --dry-run"];

pub fn run(bench: &Bench) -> Result<()> {
    let tenth = at_size(bench, &bench.cluster(), bench.count(15_000), bench.repeats)?;
    // Measured once: it takes minutes.
    let cluster = bench.cluster();
    let whole = at_size(bench, &cluster, bench.count(150_000), 1)?;
    for ((command, tenth), whole) in COMMANDS.iter().zip(tenth).zip(whole) {
        whole.over(&tenth).judge(&format!("Growth of `{command}`"), "times", Target::AtMost(10.0));
    }
    let cli = bench.cli(&cluster.admin());
    show_cost(&cluster, "`scan`", cli.command(COMMANDS[0]))?;
    show_cost(&cluster, "`kubectl get pods -A -o name`", cli.kubectl("get pods -A -o name"))
}

/// Gives the times of each command.
fn at_size(bench: &Bench, cluster: &Cluster, pods: usize, repeats: usize) -> Result<[Series; 3]> {
    let namespaces = pods.div_ceil(30).max(2);
    heading(&format!("{pods} Pods in {namespaces} namespaces"));
    fill::workloads(cluster, pods, namespaces * 3, namespaces)?;
    let cli = bench.cli(&cluster.admin());
    let lists = lists_of_a_scan(&cli);
    cli.run("teardown -n default --dry-run").succeeds();

    let (mut floor, mut seconds, mut megabytes) = <(Series, [Series; 3], [Series; 3])>::default();
    for _ in 0..repeats {
        floor.push(floors::raw_lists(&cluster.admin(), &lists)?.seconds);
        for (at, command) in COMMANDS.into_iter().enumerate() {
            let run = measure::command(cli.command(command))?;
            seconds[at].push(run.seconds);
            megabytes[at].push(run.megabytes);
        }
    }
    floor.show(&format!("The {} raw lists of `scan`", lists.len()), "s");
    seconds[0].over(&floor).judge("`scan` / its raw lists", "times", Target::AtMost(1.15));
    for (at, command) in COMMANDS.into_iter().enumerate() {
        seconds[at].show(&format!("`{command}`"), "s");
        megabytes[at].judge("Its memory", "MB", Target::AtMost(500.0));
    }
    Ok(seconds)
}

/// Learnt from the log of a scan of an empty namespace, which also warms the caches.
fn lists_of_a_scan(cli: &Cli) -> Vec<String> {
    let log = cli.run("scan -n default -v 1").stderr;
    let urls = log.split_whitespace().filter_map(|word| word.strip_prefix("https://"));
    let paths =
        urls.filter_map(|url| url[url.find('/')?..].split_once("limit=")?.0.split('?').next());
    let paths = paths.map(|path| path.replace("/namespaces/default/", "/"));
    BTreeSet::from_iter(paths).into_iter().collect()
}

/// Shows what a command costs the server, and another client that gets one object at a time.
fn show_cost(cluster: &Cluster, label: &str, command: Invocation) -> Result<()> {
    let server = fresh_server(cluster)?;
    let probe = || {
        sleep(Duration::from_millis(20));
        let start = Instant::now();
        cluster.get("/api/v1/namespaces/default");
        start.elapsed().as_secs_f64() * 1000.0
    };
    let usual = Series((0..50).map(|_| probe()).collect());
    let (before, mut latency) = (measure::usage_of(server)?, Series::default());
    let mut peak = before.1;
    let run = scope(|threads| {
        let run = threads.spawn(|| measure::command(command));
        while latency.0.is_empty() || !run.is_finished() {
            latency.push(probe());
            peak = peak.max(measure::usage_of(server)?.1);
        }
        run.join().expect("it does not panic")
    })?;
    Series::from(measure::usage_of(server)?.0 - before.0)
        .show(&format!("{label}: the server's processor time"), "s");
    Series::from(before.1).show("The server's memory before", "MB");
    Series::from(peak).show("Its peak", "MB");
    Series::from(run.processor_seconds).show("The client's processor time", "s");
    usual.show("Another client's usual latency", "ms");
    latency.over(&usual).judge("Its latency meanwhile / usual", "times", Target::AtMost(2.0));
    Ok(())
}

/// A server keeps the memory that earlier lists took, which would hide what the next one takes.
/// Gives the process ID of a new one, once that has filled its caches.
fn fresh_server(cluster: &Cluster) -> Result<u32> {
    cluster.restart_api_server();
    let server = cluster.api_server_pid().context("the server is not running")?;
    loop {
        let (before, _) = measure::usage_of(server)?;
        sleep(Duration::from_secs(1));
        if measure::usage_of(server)?.0 - before < 0.1 {
            return Ok(server);
        }
    }
}
