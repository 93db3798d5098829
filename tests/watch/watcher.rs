//! A run under `--watch`, seen through its output and its metrics.

use std::ops::{Deref, DerefMut};

use e2e::objects::*;
use e2e::*;

pub struct Watcher {
    run: Running,
    pub address: String,
}

impl Watcher {
    /// Starts a run with `--watch` and metrics, and waits until it has seen the cluster.
    pub fn start(cli: &Cli, arguments: impl AsRef<str>) -> Self {
        let mut watcher = Self::serve(cli, arguments);
        watcher.wait_for_stderr("watching");
        watcher
    }

    /// Waits only for the metrics.
    pub fn serve(cli: &Cli, arguments: impl AsRef<str>) -> Self {
        let arguments = arguments.as_ref();
        let mut run = cli.spawn(format!("{arguments} --watch --metrics-addr 127.0.0.1:0"));
        let serving = run.wait_for_stderr("serving metrics on http://");
        let (_, address) = serving.split_once("http://").unwrap();
        Self { run, address: address.trim().to_owned() }
    }

    /// The status and the body at a path of the metrics server.
    pub fn fetch(&self, path: &str) -> (u16, String) {
        let config = ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build();
        let mut response =
            config.new_agent().get(format!("http://{}{path}", self.address)).call().unwrap();
        (response.status().as_u16(), response.body_mut().read_to_string().unwrap())
    }

    /// The sum of the series of `kubectl_cleanup_NAME` that have all these `key="value"` labels.
    pub fn sum(&self, name: &str, labels: &[&str]) -> f64 {
        let (_, text) = self.fetch("/metrics");
        let name = format!("kubectl_cleanup_{name}");
        text.lines()
            .filter_map(|line| line.rsplit_once(' '))
            .filter(|(series, _)| series.split('{').next() == Some(&name))
            .filter(|(series, _)| labels.iter().all(|label| series.contains(label)))
            .map(|(_, value)| value.parse::<f64>().unwrap())
            .sum()
    }

    pub fn metric(&self, name: &str) -> f64 {
        self.sum(name, &[])
    }

    /// Waits until this many steps are done, and checks that no more are.
    #[track_caller]
    pub fn wait_for_done(&self, count: u32) {
        let done = || self.sum("steps_total", &[r#"outcome="done""#]);
        eventually(&format!("{count} steps are done"), || done() >= count.into());
        assert_eq!(done(), f64::from(count));
    }

    #[track_caller]
    pub fn wait_until_blind(&self) {
        eventually("it knows that it is blind", || self.metric("blind") == 1.0);
        assert_eq!(self.fetch("/healthz").0, 503);
    }

    #[track_caller]
    pub fn wait_until_healthy(&self) {
        eventually("it is healthy", || self.fetch("/healthz").0 == 200);
        assert_eq!(self.metric("blind"), 0.0);
    }

    /// Ends the run as Kubernetes would, which is no failure.
    #[track_caller]
    pub fn terminate(self) -> Output {
        self.run.stop(Signal::TERM).succeeds()
    }
}

impl Deref for Watcher {
    type Target = Running;

    fn deref(&self) -> &Running {
        &self.run
    }
}

impl DerefMut for Watcher {
    fn deref_mut(&mut self) -> &mut Running {
        &mut self.run
    }
}

pub fn with_ttl(object: Value, ttl: &str) -> Value {
    merged(object, json!({"metadata": {"labels": {"kubectl-cleanup/ttl": ttl}}}))
}

pub fn expired_map(namespace: &str, name: &str) -> Value {
    with_ttl(config_map(namespace, name), "0s")
}

/// The names in the JSON lines with this outcome, sorted.
pub fn logged(out: &Output, outcome: &str) -> Vec<String> {
    let report = json!({"steps": out.json_lines()});
    Output { stdout: report.to_string(), ..out.clone() }.names(outcome)
}
