//! A cluster with hundreds of CRDs, and a process that may open as few files as on macOS.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use e2e::objects::config_map;
use e2e::{Cli, Cluster, Invocation, Signal, json, unique};

use super::everyday::lists_of;
use crate::bench::report::{Series, Target, heading};
use crate::bench::{Bench, fill, floors, latency};

const UNUSED: &str = "unused --older-than 0s --settle 0s";

pub fn run(bench: &Bench) -> Result<()> {
    let (cluster, count) = (bench.cluster(), bench.count(250));
    heading(&format!("{count} CRDs, with `ulimit -n 256`"));
    fill::custom_types(&cluster, count);
    unused(bench, &cluster)?;
    idle(bench, &cluster);
    restless(bench, &cluster)
}

fn unused(bench: &Bench, cluster: &Cluster) -> Result<()> {
    let (cli, namespace) = (bench.cli(&cluster.admin()), littered(cluster));
    let lists = lists_of(bench, cluster, &format!("{UNUSED} -n {namespace} --dry-run"));
    let [mut floor, mut seconds, mut sockets]: [Series; 3] = Default::default();
    for _ in 0..bench.repeats {
        floor.push(floors::raw_lists(&cluster.admin(), &lists)?.seconds);
        let command = format!("{UNUSED} -n {} --yes -o json", littered(cluster));
        let (start, mut most) = (Instant::now(), 0);
        let mut run = with_few_files(bench, &cli, &command).spawn();
        while run.is_running() {
            most = most.max(open_sockets(run.pid()));
            sleep(Duration::from_millis(10));
        }
        seconds.push(start.elapsed().as_secs_f64());
        sockets.push(most as f64);
        ensure!(run.wait().succeeds().steps("done").len() == 5, "the run left ConfigMaps behind");
    }
    floor.show(&format!("The {} raw lists", lists.len()), "s");
    seconds.show("`unused --yes`", "s");
    sockets.judge("Its most sockets", "", Target::AtMost(32.0));
    Ok(())
}

fn idle(bench: &Bench, cluster: &Cluster) {
    let (cli, seconds) = (bench.cli(&cluster.admin()), bench.count(30) as u64);
    let mut watch = with_few_files(bench, &cli, "expired -A --watch --yes -v 1").spawn();
    watch.wait_for_stderr("watching");
    sleep(Duration::from_secs(seconds.min(5)));
    let before = requests(&watch.stderr());
    sleep(Duration::from_secs(seconds));
    let sockets = Series::from(open_sockets(watch.pid()) as f64);
    let log = watch.stop(Signal::TERM).succeeds().stderr;

    // Most watches outlast the measurement, so their rate comes from the times that they ask for.
    let first_wave = log.lines().filter(|line| is_request(line)).take(before as usize);
    let lengths =
        first_wave.filter_map(|line| line.split_once("timeoutSeconds=")?.1.split(' ').next());
    let a_minute: f64 = lengths.flat_map(str::parse).map(|length: f64| 60.0 / length).sum();
    Series::from(a_minute).judge("Watches of `expired --watch`", "a minute", Target::AtMost(100.0));
    Series::from(requests(&log) - before).show(&format!("Its requests in {seconds} idle s"), "");
    sockets.judge("Its sockets", "", Target::AtMost(32.0));
}

/// One candidate is rewritten twice a second, and the server is 50 ms away.
fn restless(bench: &Bench, cluster: &Cluster) -> Result<()> {
    let cli = bench.cli(&latency::add(&cluster.admin(), Duration::from_millis(50))?);
    let clean = |namespace: &str| {
        requests(&cli.run(format!("{UNUSED} -n {namespace} --yes -v 1")).succeeds().stderr)
    };
    let [mut calm, mut busy]: [Series; 2] = Default::default();
    for _ in 0..bench.repeats {
        calm.push(clean(&littered(cluster)));
        let (namespace, is_over) = (littered(cluster), AtomicBool::new(false));
        let path = format!("/api/v1/namespaces/{namespace}/configmaps/orphan-0");
        busy.push(scope(|threads| {
            threads.spawn(|| {
                let start = Instant::now();
                while !is_over.load(Ordering::Relaxed) && start.elapsed().as_secs() < 90 {
                    cluster.request("PATCH", &path, &json!({"data": {"key": unique("value")}}));
                    sleep(Duration::from_millis(500));
                }
            });
            let requests = clean(&namespace);
            is_over.store(true, Ordering::Relaxed);
            requests
        }));
    }
    calm.show("Requests of `unused --yes`, 50 ms away", "");
    busy.over(&calm).judge("With one candidate that keeps changing", "times", Target::AtMost(2.0));
    Ok(())
}

fn littered(cluster: &Cluster) -> String {
    let namespace = cluster.namespace("littered");
    cluster.create_all((0..5).map(|number| config_map(&namespace, &format!("orphan-{number}"))));
    namespace
}

fn with_few_files(bench: &Bench, cli: &Cli, arguments: &str) -> Invocation {
    cli.program("sh", format!(r#"-c 'ulimit -n 256; exec "$0" {arguments}'"#)).arg(&bench.binary)
}

fn open_sockets(pid: u32) -> usize {
    let files = std::fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
    let targets = files.filter_map(|file| file.path().read_link().ok());
    targets.filter(|target| target.to_string_lossy().starts_with("socket:")).count()
}

/// How many requests the log of `-v 1` shows.
fn requests(log: &str) -> f64 {
    log.lines().filter(|line| is_request(line)).count() as f64
}

fn is_request(line: &str) -> bool {
    line.contains(" INFO ") && line.contains(" https://")
}
