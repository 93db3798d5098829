//! A slow login, and a server that is busy or slow. Timers set these figures, so each is measured
//! once.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use anyhow::Result;
use e2e::{Cli, Cluster, Fault, Invocation, Kubeconfig, Proxy, Response, When, json};

use super::POLICY;
use crate::bench::report::{Series, Target, heading};
use crate::bench::{Bench, fill, measure};

pub fn run(bench: &Bench) -> Result<()> {
    let cluster = bench.cluster();
    heading("Logins, and a server that is busy or slow");
    fill::nodes(&cluster);
    let [busy, slow] = [7, 15].map(|seconds| Duration::from_secs(bench.count(seconds) as u64));
    beside_kubectl(bench, &cluster, &format!("429s for {busy:?}"), || busy_for(busy))?;
    beside_kubectl(bench, &cluster, &format!("A first page after {slow:?}"), || {
        Fault::delay(slow)
    })?;
    login(bench, &cluster)
}

fn beside_kubectl(
    bench: &Bench,
    cluster: &Cluster,
    label: &str,
    fault: impl Fn() -> Fault,
) -> Result<()> {
    let time = |command: fn(&Cli) -> Invocation| {
        let proxy = Proxy::start(cluster);
        proxy.on(When::list("persistentvolumes"), fault());
        anyhow::Ok(Series::from(measure::command(command(&bench.cli(&proxy.admin())))?.seconds))
    };
    time(|cli| cli.command(format!("{POLICY} --dry-run")))?.show(&format!("{label}: a plan"), "s");
    time(|cli| cli.kubectl("get pv"))?.show(&format!("{label}: `kubectl get pv`"), "s");
    Ok(())
}

fn busy_for(time: Duration) -> Fault {
    let began = OnceLock::new();
    let answer = Response::new(429, "text/plain", "Too many requests").header("retry-after", "1");
    Fault::respond_with(move |_| {
        (began.get_or_init(Instant::now).elapsed() < time).then(|| answer.clone())
    })
}

/// The plugin takes half a second, and its token has 50 s left.
fn login(bench: &Bench, cluster: &Cluster) -> Result<()> {
    let (count, version) = (bench.count(100), "client.authentication.k8s.io/v1");
    fill::stale_volumes(cluster, 0..count)?;
    let status = json!({"token": cluster.admin().token, "expirationTimestamp": "%s"});
    let credential = json!({"apiVersion": version, "kind": "ExecCredential", "status": status});
    let script =
        format!("echo >> logins; sleep 0.5; printf '{credential}' $(date -u -d 50sec +%FT%TZ)");
    let mut config = Kubeconfig::new().context("test", &cluster.admin());
    config.0["users"][0]["user"] = json!({"exec": {
        "apiVersion": version, "command": "sh", "args": ["-c", script], "interactiveMode": "Never",
    }});
    let logins = |cli: &Cli| {
        anyhow::Ok(Series::from(std::fs::read(cli.home().join("logins"))?.len() as f64))
    };

    let [theirs, ours] = [(); 2].map(|()| config.cli().with_binary(&bench.binary));
    measure::command(theirs.kubectl("get pv"))?;
    let run = measure::command(ours.command(format!("{POLICY} --yes -o name")))?;
    Series::from(run.with_lines(count)?.seconds)
        .show(&format!("{count} deletes, with a login"), "s");
    logins(&ours)?.judge("Runs of the plugin", "", Target::AtMost(1.0));
    logins(&theirs)?.show("Runs of the plugin for `kubectl get pv`", "");
    Ok(())
}
