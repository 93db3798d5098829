//! Prometheus, configured as its operator would from the ServiceMonitor and the PrometheusRule.

use std::process::{Command, Stdio};

use e2e::objects::{crd, merged};
use e2e::*;

use crate::chart::release::{Release, tool};

const API: &str = "/apis/monitoring.coreos.com/v1";

struct Prometheus {
    port: Port,
    _process: Process,
}

impl Prometheus {
    fn start(release: &Release, target: &str) -> Self {
        let endpoint = &release.get(API, "servicemonitors")["spec"]["endpoints"][0];
        let config = json!({
            "global": {"scrape_interval": "500ms", "evaluation_interval": "500ms"},
            "rule_files": ["alerts.json"],
            "scrape_configs": [{
                "job_name": release.get("/api/v1", "services")["metadata"]["name"],
                "metrics_path": endpoint["path"],
                "static_configs": [{"targets": [target], "labels": {"namespace": release.home}}],
            }],
        });
        release.cli.write("alerts.json", release.get(API, "prometheusrules")["spec"].to_string());
        release.cli.write("prometheus.yml", config.to_string());
        let (port, mut command) = (Port::reserve(), Command::new(tool("prometheus")));
        command.arg(format!("--web.listen-address={port}")).current_dir(release.cli.home());
        Self { port, _process: Process::spawn(command.stderr(Stdio::null())) }
    }

    fn finds(&self, query: &str) -> bool {
        let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
        let request = agent.get(format!("http://{}/api/v1/query", self.port)).query("query", query);
        let Ok(mut answer) = request.call() else { return false };
        let answer: Value = serde_json::from_reader(answer.body_mut().as_reader()).unwrap();
        answer["data"]["result"][0].is_object()
    }

    fn wait_for_alert(&self, name: &str) {
        eventually(name, || self.finds(&format!("ALERTS{{alertname='KubectlCleanup{name}'}}")));
    }
}

#[test]
fn prometheus_scrapes_it_and_each_alert_is_raised_by_its_cause() {
    let release = Release::prepare();
    let cluster = release.cluster;
    let kinds = [("ServiceMonitor", "servicemonitors"), ("PrometheusRule", "prometheusrules")];
    cluster.install_crds(
        kinds.map(|(kind, plural)| crd("monitoring.coreos.com/v1", kind, plural, "Namespaced")),
    );
    release.install("--set serviceMonitor.enabled=true,alerts.enabled=true");
    let template = &release.get("/apis/apps/v1", "deployments")["spec"]["template"];
    let service = release.get("/api/v1", "services");
    let (selector, labels) = (&service["spec"]["selector"], &template["metadata"]["labels"]);
    assert_eq!(merged(labels.clone(), selector.clone()), *labels);
    assert!(
        selector["app.kubernetes.io/instance"].is_string()
            && labels["kubectl-cleanup/keep"] == "true"
    );

    let mut run = release.start(template);
    let serving = run.wait_for_stderr("serving metrics on http://");
    let prometheus = Prometheus::start(&release, serving.split_once("http://").unwrap().1.trim());
    release.map("old", json!({"kubectl-cleanup/ttl": "0s"}));
    eventually("a delete is counted", || {
        prometheus.finds("kubectl_cleanup_steps_total{policy='expired', outcome='done'} == 1")
    });
    eventually("all is well", || !prometheus.finds("ALERTS"));

    let roles = format!("/apis/rbac.authorization.k8s.io/v1/namespaces/{}/roles", release.ns);
    let role = format!("{roles}/{}", objects::name(&cluster.list(&roles)[0]));
    let account = cluster.service_account(&release.home, "cleanup");
    cluster.patch(&role, json!({"rules": [rule("list watch", "", "configmaps")]}));
    eventually("the right is lost", || {
        !cluster.allows(&account, "delete", "", "configmaps", Some(&release.ns))
    });
    release.map("undeletable", json!({"kubectl-cleanup/ttl": "0s"}));
    prometheus.wait_for_alert("StepsFail");
    cluster.patch(&role, json!({"rules": []}));
    prometheus.wait_for_alert("Blind");
    run.stop(Signal::TERM);
    prometheus.wait_for_alert("Down");
}
