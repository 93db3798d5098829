//! The Deployment, the CronJob and their roles.

use e2e::*;

use crate::chart::release::Release;

#[test]
fn the_deployment_cleans_with_its_own_account_and_restarts_on_a_new_file() {
    let release = Release::prepare();
    let cluster = release.cluster;
    release.install("");
    let template = || release.get("/apis/apps/v1", "deployments")["spec"]["template"].clone();
    let mut run = release.start(&template());
    run.wait_for_stderr("watching");

    let scratch = release.map("scratch", json!({"use": "scratch"}));
    cluster.wait_until_gone(&release.map("old", json!({"kubectl-cleanup/ttl": "0s"})));
    run.wait_for_stdout("it is scratch {{ not a template }}");
    run.stop(Signal::TERM).succeeds();
    assert!(cluster.get(&scratch)["metadata"]["annotations"].to_string().contains("delete-after"));
    assert_eq!(cluster.list(&format!("/api/v1/namespaces/{}/events", release.ns)).len(), 2);

    let before = template();
    release.cli.write("cleanup.yaml", "policies: [{policy: finished}]");
    release.install("");
    assert_ne!(template(), before);

    let uninstall = format!("uninstall cleanup -n {}", release.home);
    release.cli.program(crate::chart::release::tool("helm"), uninstall).run().succeeds();
    assert!(cluster.is_alive(&release.get("/api/v1", "persistentvolumeclaims")));
}

#[test]
fn the_cron_job_cleans_and_has_just_the_printed_roles() {
    let release = Release::prepare();
    release.install("--set 'schedule=17 * * * *' --set webhook.secretName=hook");
    let old = release.map("old", json!({"kubectl-cleanup/ttl": "0s"}));
    let job = &release.get("/apis/batch/v1", "cronjobs")["spec"]["jobTemplate"]["spec"];
    release.start(&job["template"]).wait().succeeds();
    assert!(!release.cluster.exists(&old));
    let variables = job["template"]["spec"]["containers"][0]["env"].as_array().unwrap();
    let webhook = variables.iter().find(|it| it["name"] == "KUBECTL_CLEANUP_WEBHOOK").unwrap();
    assert_eq!(webhook["valueFrom"]["secretKeyRef"], json!({"name": "hook", "key": "url"}));

    let roles = |manifests: String| {
        let roles = yaml(&manifests).into_iter().filter(|it| it["rules"].is_array());
        Vec::from_iter(
            roles.map(|it| json!([it["kind"], it["metadata"]["namespace"], it["rules"]])),
        )
    };
    let printed = roles(release.cli.run("policy rbac cleanup.yaml").stdout);
    assert_eq!(roles(release.helm("template cleanup", "").succeeds().stdout), printed);
    assert_eq!(printed.len(), 2);
}

#[test]
fn the_notes_give_a_pod_that_exports_the_cron_jobs_journal() {
    let release = Release::prepare();
    let notes = release.helm("install cleanup", "--set schedule=@daily").succeeds().stdout;
    let line = notes.lines().find(|line| line.contains("kubectl run")).unwrap();
    let (export, restore) = line.trim().split_once(" | ").unwrap();
    assert_eq!(restore, "kubectl cleanup restore last --backup-dir -");
    // There is no kubelet to attach to, but the server admits the Pod.
    let export = export["kubectl ".len()..].replace("--rm --attach", "-o json");
    let spec = &release.cli.kubectl(export).run().succeeds().json()["spec"];
    assert_eq!(spec["volumes"][0]["persistentVolumeClaim"]["claimName"], "cleanup");
    assert_eq!(spec["containers"][0]["args"][1], "export");
}

#[test]
fn with_a_bucket_there_is_no_volume() {
    let flags = "--set journal.bucket=s3://team/journals --set journal.recipients={age1a,age1b}";
    let manifests = Release::prepare().helm("template cleanup", flags).succeeds();
    manifests.says("s3://team/journals").says("age1a,age1b").never_says("VolumeClaim");
}

#[test]
fn a_mistake_in_the_values_installs_nothing() {
    let release = Release::prepare();
    release.helm("lint --strict", "").succeeds();
    release.cli.write("empty", "");
    release.cli.write("other.yaml", "policies: [{policy: ./missing.yaml}]");
    for (flags, complaint) in [
        ("--set-file roles=empty", "policy rbac"),
        ("--set-file file=empty", "--set-file file="),
        ("--set shedule=@daily", "shedule"),
        ("--set schedule=@daily,serviceMonitor.enabled=true", "no metrics"),
        ("--set alerts.enabled=true", "serviceMonitor.enabled"),
        ("--set-file file=other.yaml", "the rule ./missing.yaml"),
        ("--set journal.bucket=/tmp", "bucket"),
    ] {
        release.helm("install cleanup", flags).exits(1).stderr_has(complaint);
    }
    let accounts = format!("/api/v1/namespaces/{}/serviceaccounts/cleanup", release.home);
    assert!(!release.cluster.exists(&accounts));
}

#[test]
fn its_version_is_the_programs() {
    let chart = std::fs::read_to_string(repository().join("kubectl-cleanup/chart/Chart.yaml"));
    let chart = &yaml(&chart.unwrap())[0];
    assert_eq!(chart["version"], env!("CARGO_PKG_VERSION"));
    assert_eq!(chart["appVersion"], concat!("v", env!("CARGO_PKG_VERSION")));
}
