//! A Secret is never lost, and never lies on disk in clear.

use e2e::objects::{config_map, merged};
use e2e::{Cli, Cluster, Value, json, tools};

use super::scene::*;

fn journals(cli: &Cli) -> String {
    let files = cli.state_dir().read_dir().into_iter().flatten();
    files.map(|it| std::fs::read_to_string(it.unwrap().path()).unwrap()).collect()
}

/// An expired ConfigMap that owns a Secret, and the command that deletes it.
fn owner_of_a_secret(cluster: &Cluster) -> (Value, Value, String) {
    let ns = cluster.namespace("keys");
    let owner = cluster.create(&expired(config_map(&ns, "owner")));
    let secret = cluster.create(&owned_by(secret(&ns, "password"), &owner));
    (owner, secret, format!("expired cm -n {ns}"))
}

#[test]
fn an_unattended_run_needs_only_a_public_key_and_the_stock_tool_reads_its_backup() {
    let cluster = Cluster::shared_with_controllers();
    let (owner, secret, delete) = owner_of_a_secret(cluster);
    let (job, laptop) = (cluster.cli(), cluster.cli());
    job.run(format!("{delete} --yes")).exits(1).stderr_has("--backup-recipient");
    assert!(cluster.is_alive(&owner) && !job.home().join(".config").exists());

    let public = laptop.run("key").succeeds().stdout;
    let run = job.command(format!("{delete} --yes"));
    run.env("KUBECTL_CLEANUP_BACKUP_RECIPIENTS", public.trim()).run().succeeds();
    cluster.wait_until_gone(&secret);
    assert!(!journals(&job).contains(SECRET_DATA));
    job.run("history last").succeeds().says("owner");
    job.run("restore last --yes").exits(1).says("--backup-key");

    let lines = journals(&job);
    let mut lines = lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let sealed = lines.find_map(|it| it["backup"]["object"].as_str().map(str::to_owned)).unwrap();
    let age = tools::conda(&["age=1.3"]).unwrap().join("age");
    let opened = laptop.program(age, "-d -i .config/kubectl-cleanup/key.txt").stdin(sealed).run();
    assert_eq!(opened.succeeds().json()["metadata"]["uid"], owner["metadata"]["uid"]);

    let export = job.run("history export").succeeds().stdout;
    laptop.command("restore last --yes --backup-dir -").stdin(export).run().succeeds();
    assert_eq!(cluster.get(&secret)["data"]["key"], SECRET_DATA);
}

#[test]
fn a_yes_at_the_prompt_makes_the_key() {
    let cluster = Cluster::shared_with_controllers();
    let ((_, secret, delete), cli) = (owner_of_a_secret(cluster), cluster.cli());
    for (answer, has_key) in [("n", false), ("y", true)] {
        let mut run = cli.terminal(&delete);
        run.answer(answer);
        run.wait().says("key.txt");
        assert_eq!(cli.home().join(".config/kubectl-cleanup/key.txt").exists(), has_key);
    }
    cluster.wait_until_gone(&secret);
    assert!(!journals(&cli).contains(SECRET_DATA));
    cli.run("restore last --yes").succeeds();
    assert_eq!(cluster.get(&secret)["data"]["key"], SECRET_DATA);
}

#[test]
fn a_secret_inside_another_object_counts_too() {
    let (cluster, inner) = (Cluster::shared(), secret("x", "inner"));
    let as_yaml = format!("apiVersion: v1\nkind: Secret\ndata:\n  key: {SECRET_DATA}\n");
    for text in [inner.to_string(), as_yaml] {
        let (ns, cli) = (cluster.namespace("embedded"), cluster.cli());
        let outer = merged(expired(config_map(&ns, "outer")), json!({"data": {"manifest": text}}));
        let outer = cluster.create(&outer);
        cli.run(format!("expired cm -n {ns} --yes")).exits(1).says("--backup-secrets");
        assert!(cluster.is_alive(&outer) && !journals(&cli).contains(SECRET_DATA));
        cli.run(format!("expired cm -n {ns} --yes --backup-secrets")).succeeds();
        assert!(journals(&cli).contains(SECRET_DATA));
    }
}

#[test]
fn a_private_key_in_the_wrong_place_is_not_echoed() {
    let cli = Cluster::shared().cli();
    let run = cli.run("expired cm --yes --backup-recipient AGE-SECRET-KEY-1QQQ");
    run.exits(2).says("public key").never_says("1QQQ");
}
