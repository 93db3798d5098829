use std::sync::LazyLock;

use e2e::objects::*;
use e2e::*;

pub const PLAN: &str = "--dry-run -o json";
pub const AT_ONCE: &str = "--yes -o json";

/// Beside [`Cluster::shared`].
pub fn other_cluster() -> &'static Cluster {
    static OTHER: LazyLock<Cluster> = LazyLock::new(Cluster::start);
    &OTHER
}

/// ConfigMaps, each with the label `LETTER: "true"` for every letter of its name.
pub fn lettered(cluster: &Cluster, ns: &str, names: &[&str]) {
    cluster.ensure(&namespace(ns));
    for name in names {
        let labels = Value::from_iter(name.chars().map(|letter| (letter.to_string(), "true")));
        cluster.create(&merged(config_map(ns, name), json!({"metadata": {"labels": labels}})));
    }
}

pub fn remaining(cluster: &Cluster, ns: &str) -> Vec<String> {
    let all = cluster.list(&format!("/api/v1/namespaces/{ns}/configmaps"));
    all.iter().map(|it| name(it).to_owned()).filter(|it| it != "kube-root-ca.crt").collect()
}

/// An entry of a run file that deletes the ConfigMaps with this letter.
pub fn entry(letter: char, more: &str) -> String {
    format!("  - {{policy: where, targets: [configmaps], selector: {letter}=true, {more}}}\n")
}

/// Writes `cleanup.yaml`.
pub fn with_file(cli: Cli, ns: &str, entries: &[String]) -> Cli {
    let text = format!("defaults: {{namespace: {ns}}}\npolicies:\n{}", entries.concat());
    cli.write("cleanup.yaml", text);
    cli
}

/// `CONTEXT/NAME` for each step with this outcome, sorted.
pub fn placed(output: &Output, outcome: &str) -> Vec<String> {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let steps = output.steps(outcome).into_iter();
    let mut all: Vec<_> =
        steps.map(|it| format!("{}/{}", text(&it["context"]), text(&it["name"]))).collect();
    all.sort();
    all
}
