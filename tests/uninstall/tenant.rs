//! Someone with the stock `admin` or `edit` role in one namespace.

use e2e::objects::{config_map, workload};
use e2e::{Cluster, json, yaml};

use crate::chart::release::tool;
use crate::safety::scene::each;

#[test]
fn a_tenant_scans_asks_deletes_and_restores() {
    each([("admin", "admin"), ("edit", "edit")], |role| {
        let cluster = Cluster::shared_with_controllers();
        let ns = cluster.namespace("tenant");
        let cli = cluster.tenant(&ns, role).cli();
        let litter = cluster.create(&config_map(&ns, "litter"));
        cluster.create(&config_map(&ns, "settings"));
        let mount = json!({"volumes": [{"name": "v", "configMap": {"name": "settings"}}]});
        let web = cluster.create(&workload("Deployment", &ns, "web", mount));

        for flags in ["", "--local-evidence"] {
            let scan = cli.run(format!("scan --older-than 0s {flags}")).succeeds();
            scan.says("configmap/litter").says("unused all -n").says("--local-evidence");
        }
        cli.run("why cm/settings").succeeds().says("deployment.apps/web");
        let unused = "unused all --local-evidence --older-than 0s --settle 0s --yes -o json";
        cli.run(unused).succeeds().has_steps("done", ["litter"]);
        cli.run("restore last --yes").succeeds();
        cli.run("delete deploy web --yes").succeeds();
        assert!(!cluster.exists(&web));
        cli.run("restore last --yes").succeeds();
        assert!(cluster.is_alive(&web) && cluster.is_alive(&litter));
    });
}

#[test]
fn a_tenant_installs_the_chart_with_the_roles_that_are_printed() {
    let cluster = Cluster::shared_with_controllers();
    let ns = cluster.namespace("tenant");
    let cli = cluster.tenant(&ns, "admin").cli();
    let policies =
        "[{policy: finished}, {policy: expired, types: [configmaps]}, {policy: revisions}]";
    cli.write("cleanup.yaml", format!("defaults: {{namespace: {ns}}}\npolicies: {policies}"));
    let roles = cli.run("policy rbac cleanup.yaml").succeeds().stdout;
    assert!(yaml(&roles).iter().all(|it| it["metadata"]["namespace"] == *ns), "{roles}");
    cli.write("roles.yaml", roles);
    let values = "--set-file file=cleanup.yaml --set-file roles=roles.yaml --set image.repository=example.com/image";
    let chart = e2e::repository().join("kubectl-cleanup/chart");
    cli.program(tool("helm"), format!("install cleanup -n {ns} {values}"))
        .arg(chart)
        .run()
        .succeeds();
}
