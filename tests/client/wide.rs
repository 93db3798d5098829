//! A cluster with more types than the process may open files.

use std::sync::LazyLock;

use e2e::objects::{config_map, crd, merged};
use e2e::{Cluster, Proxy, Running, Signal, Value, When, eventually, json};

use crate::client::scene::{expired, with_few_files};

const TYPES: usize = 250;
const MAX_SOCKETS: usize = 32;

static WIDE: LazyLock<Cluster> = LazyLock::new(|| {
    let cluster = Cluster::start();
    let definition = |number| {
        crd(
            "wide.example.com/v1",
            &format!("Kind{number}"),
            &format!("kind{number}s"),
            "Namespaced",
        )
    };
    let last = definition(TYPES - 1);
    cluster.create_all((0..TYPES - 1).map(definition));
    cluster.install_crds([last]);
    cluster
});

fn of_the_last_type(namespace: &str, name: &str) -> Value {
    let of = json!({"apiVersion": "wide.example.com/v1", "kind": format!("Kind{}", TYPES - 1)});
    merged(config_map(namespace, name), of)
}

/// Checks the run's sockets for as long as it takes `condition` to hold.
fn with_few_sockets_until(run: &mut Running, what: &str, condition: impl Fn(&Running) -> bool) {
    run.wait_until(what, |run| {
        let files = std::fs::read_dir(format!("/proc/{}/fd", run.pid())).into_iter().flatten();
        let targets = files.flatten().filter_map(|file| file.path().read_link().ok());
        let sockets = targets.filter(|it| it.to_string_lossy().starts_with("socket:")).count();
        assert!(sockets <= MAX_SOCKETS, "{sockets} sockets");
        condition(run)
    });
}

/// The proxy speaks only HTTP/1.1.
#[test]
fn unused_reads_every_type_with_few_sockets_in_either_protocol() {
    let proxy = Proxy::start(&WIDE);
    for cli in [WIDE.cli(), proxy.cli()] {
        let ns = WIDE.namespace("unused");
        let [orphan, used] = ["orphan", "in-use"].map(|name| WIDE.create(&config_map(&ns, name)));
        WIDE.create(&merged(of_the_last_type(&ns, "user"), json!({"spec": {"map": "in-use"}})));
        let command = format!("unused -n {ns} --older-than 0s --settle 1s --yes");
        let mut run = with_few_files(&cli, &command).spawn();
        with_few_sockets_until(&mut run, "the orphan is deleted", |_| !WIDE.exists(&orphan));
        run.wait().succeeds();
        assert!(WIDE.is_alive(&used));
    }
}

#[test]
fn a_watch_misses_no_expiry_with_few_sockets_in_either_protocol() {
    let proxy = Proxy::start(&WIDE);
    for (cli, is_crowded) in [(WIDE.cli(), false), (proxy.cli(), true)] {
        let ns = WIDE.namespace("watched");
        let mut run = with_few_files(&cli, &format!("expired -n {ns} --watch --yes")).spawn();
        with_few_sockets_until(&mut run, "it watches", |run| run.stderr().contains("watching"));
        let late = WIDE.create(&expired(of_the_last_type(&ns, "late")));
        with_few_sockets_until(&mut run, "it is deleted", |_| !WIDE.exists(&late));
        let run = run.stop(Signal::TERM).succeeds();
        assert_eq!(run.stderr.contains("ulimit -n"), is_crowded, "{run}");
    }
}

#[test]
fn the_watches_of_many_types_last_minutes() {
    let (proxy, ns) = (Proxy::start(&WIDE), WIDE.namespace("idle"));
    let cli = proxy.cli();
    let script = format!(r#"-c 'ulimit -n 4096; exec "$0" expired -n {ns} --watch --yes'"#);
    let run = cli.program("sh", script).arg(e2e::binary()).spawn();
    let watches = || proxy.requests(When::any().verb("watch"));
    eventually("it watches every type", || watches().len() > TYPES);
    let seconds = watches().into_iter().map(|it| it.parameter("timeoutSeconds").parse::<f64>());
    let a_minute: f64 = seconds.map(|seconds| 60.0 / seconds.unwrap()).sum();
    assert!(a_minute <= 100.0, "{a_minute} watches a minute");
    run.stop(Signal::TERM).succeeds();
}
