//! The manifests in `examples/deploy`, and how a watch is started.

use e2e::objects::*;
use e2e::*;

use crate::watch::watcher::*;

const NAMESPACE: &str = "kubectl-cleanup";

fn install(cluster: &Cluster, manifests: &str) -> Vec<Value> {
    let strictly =
        |object: &Value| format!("{}?fieldValidation=Strict", cluster.collection(object));
    yaml(manifests).iter().map(|object| cluster.call("POST", &strictly(object), object)).collect()
}

fn example(file: &str) -> String {
    std::fs::read_to_string(repository().join("examples/deploy").join(file)).unwrap()
}

#[test]
fn the_examples_are_accepted_and_their_commands_run_with_the_roles_that_they_name() {
    let cluster = Cluster::shared();
    install(cluster, &example("namespace.yaml"));
    for (file, template) in
        [("deployment.yaml", "/spec/template"), ("cronjob.yaml", "/spec/jobTemplate/spec/template")]
    {
        let text = example(file);
        let objects = install(cluster, &text);
        let spec = &objects.last().unwrap().pointer(template).unwrap()["spec"];
        // The namespace enforces the restricted Pod Security Standard, on Pods only.
        cluster.create(&merged(pod(NAMESPACE, &unique("pod")), json!({"spec": spec})));
        let container = &spec["containers"][0];
        assert_eq!(container["securityContext"]["readOnlyRootFilesystem"], true);

        let (_, comment) = text.split_once("kubectl cleanup policy rbac").unwrap();
        let (arguments, _) = comment.split_once('|').unwrap();
        let arguments = arguments.replace("\\\n#", "");
        install(cluster, &cluster.cli().run(format!("policy rbac {arguments}")).succeeds().stdout);
        let user = cluster.service_account(NAMESPACE, spec["serviceAccountName"].as_str().unwrap());
        eventually("the roles hold", || {
            ["configmaps", "pods"].iter().any(|of| cluster.allows(&user, "delete", "", of, None))
        });

        // Other tests' objects are in this cluster, and a test listens on loopback only.
        let words: Vec<String> = serde_json::from_value(container["args"].clone()).unwrap();
        let command =
            words.join(" ").replace("--yes", "--dry-run").replace("0.0.0.0:8080", "127.0.0.1:0");
        let mut run = Cli::without_kubeconfig().in_pod(&user, &command).spawn();
        if command.contains("--watch") {
            run.wait_for_stderr("watching");
            run.signal(Signal::TERM);
        }
        run.wait().succeeds().never_says("forbidden");
    }
}

#[test]
fn the_journal_in_a_pod_is_restored_with_other_credentials() {
    let cluster = Cluster::shared();
    let ns = cluster.namespace("in-pod");
    let map = cluster.create(&expired_map(&ns, "regretted"));
    let account = cluster.user_in(&ns, [rule("list watch delete", "", "configmaps")]);
    let pod = Cli::without_kubeconfig();
    let run = |arguments: &str| pod.in_pod(&account, arguments).run();

    run("expired configmaps --yes -o json").succeeds().has_steps("done", ["regretted"]);
    run("restore last --yes").exits(1).says("create");
    run(&format!("restore last --yes --token {}", cluster.admin().token)).succeeds();
    assert!(cluster.is_alive(&map));
}

#[test]
fn the_metrics_are_served_only_where_asked() {
    let cluster = Cluster::shared();
    let ns = cluster.namespace("metrics");
    let (cli, command) = (cluster.cli(), format!("finished -n {ns} --yes"));

    let watcher = Watcher::start(&cli, &command);
    assert!(watcher.address.starts_with("127.0.0.1:"));
    assert_eq!(watcher.fetch("/other").0, 404);
    let taken = format!("--metrics-addr {}", watcher.address);
    cli.run(format!("{command} --watch {taken}")).exits(1).stderr_has(&watcher.address);
    cli.run(format!("{command} {taken}")).exits(2).stderr_has("--watch");

    let mut silent = cli.spawn(format!("{command} --watch"));
    silent.wait_for_stderr("watching");
    silent.stop(Signal::TERM).succeeds().never_says("metrics on");
}

#[test]
fn a_watch_needs_approval_in_advance() {
    Cluster::shared().cli().run("finished --watch").exits(2).stderr_has("--yes");
}
