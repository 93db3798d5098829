//! Finding an object across runs, and telling namesakes apart.

use std::fs;

use e2e::objects::{config_map, merged};
use e2e::{Cli, Cluster, Value, json};

use super::scene::*;

fn holding(namespace: &str, text: &str) -> Value {
    merged(expired(config_map(namespace, "settings")), json!({"data": {"key": text}}))
}

#[test]
fn namesakes_are_told_apart_by_their_namespace() {
    let (cluster, cli) = (Cluster::shared(), Cluster::shared().cli());
    let [a, b] = ["a", "b"].map(|stem| cluster.namespace(stem));
    let maps = [&a, &b].map(|ns| cluster.create(&labelled(holding(ns, ns), "twin", &a)));
    let delete = format!("expired cm -A -l twin={a}");
    let only_b = cli.run(format!("{delete} --include cm/{b}/settings --dry-run -o json"));
    assert_eq!(only_b.has_steps("planned", ["settings"]).step("settings")["namespace"], *b);
    cli.run(format!("{delete} --yes")).succeeds();

    cli.run("history cm/settings").succeeds().says(&a).says(&b);
    cli.run("history cm/settings --saved").exits(2).says("-n");
    let saved = cli.run(format!("history configmap/settings -n {b} --saved -o json")).succeeds();
    assert_eq!(saved.json()["data"]["key"], *b);
    cli.run("history cm/setings").exits(1);

    cli.run(format!("restore last cm/settings -n {a} --yes")).succeeds();
    assert_eq!(maps.each_ref().map(|it| cluster.exists(it)), [true, false]);
}

/// One run deletes a ConfigMap, and then its blank replacement.
fn delete_twice(cli: &Cli) -> Value {
    let cluster = Cluster::shared();
    let ns = cluster.namespace("twice");
    let mut watcher = cli.spawn(format!("expired cm -n {ns} --watch --yes"));
    watcher.wait_for_stderr("watching");
    for text in ["precious", ""] {
        cluster.wait_until_gone(&cluster.create(&holding(&ns, text)));
    }
    watcher.stop(e2e::Signal::TERM).succeeds();
    holding(&ns, "")
}

#[test]
fn of_an_object_and_its_blank_replacement_the_first_comes_back() {
    let (cluster, cli) = (Cluster::shared(), Cluster::shared().cli());
    let map = delete_twice(&cli);
    let id = cli.run("history -o json").json().to_string();
    assert!(id.contains("expired"), "{id}");

    let saved = cli.run("history last cm/settings --saved -o json").succeeds().json();
    assert_eq!(saved["data"]["key"], "precious");
    cli.run("restore last --dry-run --latest").succeeds();
    cli.run("restore last --yes").succeeds().says("--latest");
    assert_eq!(cluster.get(&map)["data"]["key"], "precious");
}

#[test]
fn a_blank_replacement_does_not_stand_in_for_a_damaged_backup() {
    let (cluster, cli) = (Cluster::shared(), Cluster::shared().cli());
    let map = delete_twice(&cli);
    let journal = fs::read_dir(cli.state_dir()).unwrap().next().unwrap().unwrap().path();
    let text = fs::read_to_string(&journal).unwrap();
    fs::write(journal, text.replacen("\"precious\"", "\"precious", 1)).unwrap();

    cli.run("restore last --yes").exits(1).says("damaged").says("--latest");
    assert!(!cluster.exists(&map));
    cli.run("restore last --yes --latest").exits(1).says("damaged");
    assert_eq!(cluster.get(&map)["data"]["key"], "");
}

#[test]
fn a_run_records_the_user_that_the_server_sees() {
    let cluster = Cluster::shared();
    let ns = cluster.namespace("who");
    cluster.create(&holding(&ns, ""));
    let cli = cluster.tenant(&ns, "admin").cli();
    cli.run("expired cm --yes").succeeds();
    cli.run("history").succeeds().says(&format!("system:serviceaccount:{ns}:"));
}

#[test]
fn restored_objects_keep_their_place_in_time() {
    let (cluster, cli) = (Cluster::shared(), Cluster::shared().cli());
    let ns = cluster.namespace("newest");
    let mut last = Value::Null;
    for name in ["old", "new"] {
        // Creation times have whole seconds.
        e2e::eventually("a second has passed", || {
            let made = cluster.create(&config_map(&ns, name));
            let time = made["metadata"]["creationTimestamp"].clone();
            let is_later = time != last;
            if is_later {
                last = time
            } else {
                cluster.delete(&made)
            }
            is_later
        });
    }
    let prune = format!("where cm true -n {ns} --keep-newest 1 -o json");
    cli.run(format!("{prune} --yes")).succeeds().has_steps("done", ["old"]);
    cli.run("restore last --yes").succeeds();
    cli.run(format!("{prune} --dry-run")).succeeds().has_steps("planned", ["old"]);
}
