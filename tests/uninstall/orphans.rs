//! What the real Helm and the real StatefulSet controller leave behind.

use e2e::objects::{config_map, crd, merged, object, pvc, workload};
use e2e::{Cli, Cluster, Options, Output, eventually, json, unique};

use super::stand_ins::as_file;
use crate::chart::release::tool;
use crate::safety::scene::{annotated, labelled};

struct Chart {
    cli: Cli,
    ns: String,
    definition: String,
}

impl Chart {
    fn new(cluster: &Cluster) -> Self {
        let (cli, ns) = (cluster.cli(), cluster.namespace("helm"));
        let group = format!("{ns}.example.com");
        let map = |name| labelled(config_map(&ns, name), "app.kubernetes.io/instance", &ns);
        let mount = json!({"volumes": [{"name": "v", "configMap": {"name": "mounted"}}]});
        let templates = [
            map("plain"),
            map("mounted"),
            annotated(map("hook"), "helm.sh/hook", "pre-install"),
            annotated(map("precious"), "helm.sh/resource-policy", "keep"),
            workload("Deployment", &ns, "server", mount),
        ];
        cli.write("chart/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}");
        cli.write(
            "chart/templates/all.yaml",
            as_file(&templates).replace("}}", "} }").replace("}}", "} }"),
        );
        cli.write(
            "chart/crds/widgets.yaml",
            crd(&format!("{group}/v1"), "Widget", "widgets", "Namespaced").to_string(),
        );
        Self { cli, ns, definition: format!("widgets.{group}") }
    }

    fn helm(&self, words: &str) -> Output {
        let words = words.replace("NAME", &self.ns);
        self.cli.program(tool("helm"), format!("{words} -n {}", self.ns)).run().succeeds()
    }

    fn orphans(&self, flags: &str) -> Output {
        self.cli
            .run(format!("orphans -n {} --older-than 0s --show-kept -o json {flags}", self.ns))
            .succeeds()
    }
}

/// One after the other, since a type that vanishes while it is read keeps what it might refer to.
#[test]
fn what_helm_and_stateful_sets_leave_is_found() {
    let cluster =
        Cluster::start_with(Options { controllers: true, workloads: true, ..Options::default() });
    what_an_uninstall_leaves_is_found_and_keep_marks_hold(&cluster);
    of_a_release_whose_records_are_lost_what_runs_stays_with_what_it_needs(&cluster);
    what_helm_template_made_is_never_an_orphan(&cluster);
    the_claims_of_a_set_are_found_once_it_and_its_pods_are_gone(&cluster);
}

fn what_an_uninstall_leaves_is_found_and_keep_marks_hold(cluster: &Cluster) {
    let chart = Chart::new(cluster);
    chart.helm("install NAME ./chart");
    chart.orphans("--dry-run").has_no_steps();
    chart.helm("uninstall NAME");
    chart.cli.run(format!("orphans -n {} --dry-run -o json", chart.ns)).succeeds().has_no_steps();

    let run = chart.orphans("--yes").has_steps("done", ["hook"]);
    assert!(run.kept_reason("precious").contains("resource-policy"), "{run}");
    let of_crds =
        format!("orphans -A crds --include crd/{} --older-than 0s --yes -o json", chart.definition);
    chart.cli.run(of_crds).succeeds().has_steps("done", [&chart.definition]);
}

fn of_a_release_whose_records_are_lost_what_runs_stays_with_what_it_needs(cluster: &Cluster) {
    let chart = Chart::new(cluster);
    chart.helm("install NAME ./chart");
    chart.cli.kubectl(format!("delete secrets -l owner=helm -n {}", chart.ns)).run().succeeds();
    // So far this is just what a release looks like that is stored in a database.
    let plan = chart.orphans("--dry-run").has_no_steps();
    assert!(plan.kept_reason("plain").contains("stored elsewhere"), "{plan}");

    Chart::new(cluster).helm("install NAME ./chart");
    let plan = chart.orphans("--dry-run").has_steps("planned", ["hook", "plain"]);
    assert!(
        plan.kept_reason("server").contains("running")
            && plan.kept_reason("mounted").contains("needs it"),
        "{plan}"
    );
    chart.orphans("deploy,cm --yes").has_steps("done", ["hook", "mounted", "plain", "server"]);
}

fn what_helm_template_made_is_never_an_orphan(cluster: &Cluster) {
    let chart = Chart::new(cluster);
    let manifests = chart.helm("template NAME ./chart").stdout;
    chart.cli.kubectl("apply -f -").stdin(manifests).run().succeeds();
    chart.orphans("--dry-run").has_no_steps();
}

fn the_claims_of_a_set_are_found_once_it_and_its_pods_are_gone(cluster: &Cluster) {
    let (cli, ns, class) = (cluster.cli(), cluster.namespace("sets"), unique("class"));
    let template = json!({"metadata": {"name": "data"}, "spec": pvc("", "", &class)["spec"]});
    let spec = json!({"spec": {"replicas": 1, "volumeClaimTemplates": [template]}});
    let set = cluster.create(&merged(workload("StatefulSet", &ns, "db", json!({})), spec));
    let pod = object("v1 Pod", &ns, "db-0", json!({}));
    eventually("it has a Pod", || cluster.exists(&pod));
    cluster.create(&labelled(pvc(&ns, "backup-of-2", &class), "team", "web"));
    let plan = || cli.run(format!("orphans -n {ns} --older-than 0s --dry-run -o json")).succeeds();

    cli.kubectl(format!("delete sts db -n {ns} --cascade=orphan")).run().succeeds();
    cluster.wait_until_gone(&set);
    assert!(plan().has_no_steps().kept_reason("data-db-0").contains("needs it"));
    cluster.delete(&pod);
    cluster.wait_until_gone(&pod);
    plan().has_steps("planned", ["data-db-0"]);
    cli.run(format!("scan -n {ns} --older-than 0s")).says("persistentvolumeclaim/data-db-0");
}
