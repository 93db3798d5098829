//! What the first release built and wrote, which every later one must read.
//!
//! The files in `frozen/` are never made again: if a test here fails, the host is wrong.

use std::fs;
use std::path::PathBuf;

use e2e::objects::{config_map, merged, name, namespace, uid};
use e2e::{Cli, Cluster, Fault, Proxy, Value, When, json, repository};

const DIGEST: &str = "203f943e300ebb10dadfd5cf961d4fea74a6556316d6e83c8f93972780c8f450";

fn frozen(file: &str) -> PathBuf {
    repository().join("tests/authoring/frozen").join(file)
}

pub fn component() -> Vec<u8> {
    fs::read(frozen(&format!("policies/frozen.{DIGEST}.wasm"))).unwrap()
}

/// The policy deletes nothing that is new, so this shows every object as old.
pub fn aged(cluster: &Cluster) -> Proxy {
    let proxy = Proxy::start(cluster);
    let backdate = Fault::edit_objects(|_, object| {
        object["metadata"]["creationTimestamp"] = json!("2020-01-01T00:00:00Z");
    });
    proxy.on(When::resource("configmaps").and(|request| !request.is_write()), backdate);
    proxy
}

/// A home in which the first release has installed the policy.
fn with_installed_policy(proxy: &Proxy) -> Cli {
    let cli = proxy.cli();
    fs::create_dir_all(cli.data_dir()).unwrap();
    cli.program("cp", "-R").arg(frozen("policies")).arg(cli.data_dir()).run().succeeds();
    cli
}

/// A new namespace with a ConfigMap for each fate. The one to delete is last, and has a finalizer.
fn litter(cluster: &Cluster, in_namespace: &str) -> [Value; 4] {
    cluster.create(&namespace(in_namespace));
    [("a", "keep"), ("b", "patch"), ("c", "copy"), ("d", "delete")].map(|(name, fate)| {
        let finalizers = (fate == "delete").then_some(["example.com/hold"]);
        let metadata = json!({"labels": {"batch": "first"}, "finalizers": finalizers});
        let patch = json!({"metadata": metadata, "data": {"fate": fate}});
        cluster.create(&merged(config_map(in_namespace, name), patch))
    })
}

#[track_caller]
fn assert_fates_are_met(cluster: &Cluster, [kept, patched, _, deleted]: &[Value; 4]) {
    assert_eq!(cluster.get(kept), *kept);
    assert_eq!(cluster.get(patched)["data"]["fate"], "patched");
    assert!(cluster.exists(&merged(kept.clone(), json!({"metadata": {"name": "copy"}}))));
    assert!(!cluster.exists(deleted));
}

#[test]
fn the_component_runs() {
    let cluster = Cluster::shared();
    let proxy = aged(cluster);
    let (cli, maps) = (proxy.cli(), litter(cluster, "frozen-component"));
    cli.write("frozen.wasm", component());
    let run = |more: &str| {
        cli.run(format!("./frozen.wasm configmaps -n frozen-component -o json {more}"))
    };

    assert_eq!(run("--dry-run").succeeds().step("d")["after"].as_array().unwrap().len(), 2);
    let done = run("--count 7 --age 2m --show-kept --yes")
        .succeeds()
        .has_steps("done", ["b", "copy", "d"]);
    assert_fates_are_met(cluster, &maps);
    assert_eq!(done.json()["policy"]["digest"], format!("sha256:{DIGEST}"));
    assert_eq!(done.json()["notes"], json!(["ConfigMap 7 120s 0"]));
    assert_eq!(done.json()["warnings"], json!(["a warning"]));
    assert_eq!(done.kept_reason("a"), "its fate");
    done.stderr_has("src/lib.rs:");

    cluster.patch(&maps[0], json!({"data": {"fate": "await"}}));
    let planned = run("--complain --dry-run").exits(1).says("a problem");
    assert_eq!(planned.step("a")["action"], "await");
}

#[test]
fn the_installed_policy_runs() {
    let cluster = Cluster::shared();
    let proxy = aged(cluster);
    let (cli, maps) = (with_installed_policy(&proxy), litter(cluster, "frozen-installed"));
    cli.run("policy list").succeeds().stdout_has(&DIGEST[..12]);
    cli.run(format!("frozen@sha256:{DIGEST} -n frozen-installed --yes")).succeeds();
    assert_fates_are_met(cluster, &maps);
}

#[test]
fn the_saved_plan_applies() {
    let cluster = Cluster::shared();
    let proxy = aged(cluster);
    let (cli, maps) = (with_installed_policy(&proxy), litter(cluster, "frozen-plan"));

    // The server and the UIDs are those of this test's cluster; the rest is as it was written.
    let mut text = fs::read_to_string(frozen("plan.json")).unwrap();
    let plan: Value = serde_json::from_str(&text).unwrap();
    text = text.replace(plan["clusters"][0]["server"].as_str().unwrap(), &proxy.url());
    for step in plan["steps"].as_array().unwrap() {
        if let Some(map) = maps.iter().find(|map| step["name"] == name(map)) {
            text = text.replace(step["uid"].as_str().unwrap(), uid(map));
        }
    }
    cli.write("plan.json", text);
    cli.run("apply plan.json --yes -o json").succeeds().has_steps("done", ["b", "copy", "d"]);
    assert_fates_are_met(cluster, &maps);
}

#[test]
fn the_journal_is_shown_and_restored() {
    let cluster = Cluster::shared();
    let cli = cluster.cli();
    let journal = frozen("journals").read_dir().unwrap().next().unwrap().unwrap();
    let text = fs::read_to_string(journal.path()).unwrap();
    let heading: Value = serde_json::from_str(text.lines().next().unwrap()).unwrap();
    let [run, server] = ["/run/run", "/run/clusters/0/server"]
        .map(|at| heading.pointer(at).unwrap().as_str().unwrap());
    fs::create_dir_all(cli.state_dir()).unwrap();
    fs::write(cli.state_dir().join(journal.file_name()), text.replace(server, cluster.url()))
        .unwrap();

    assert_eq!(cli.run("history -o json").succeeds().json()["runs"][0]["run"], run);
    cli.run(format!("history {run} -o json")).succeeds().has_steps("done", ["b", "copy", "d"]);
    cluster.create(&namespace("frozen-journal"));
    cli.run(format!("restore {run} --yes -o json")).succeeds().has_steps("done", ["d"]);
    assert_eq!(cluster.get(&config_map("frozen-journal", "d"))["data"]["fate"], "delete");
}

/// A file of `frozen/built-in`, with the server of the run that it records replaced by this one.
fn of_built_in(file: &str, cluster: &Cluster) -> String {
    let text = fs::read_to_string(frozen("built-in").join(file)).unwrap();
    let server = text.split('"').find(|word| word.starts_with("https://")).unwrap();
    text.replace(server, cluster.url())
}

#[test]
fn a_plan_of_an_older_built_in_applies_and_runs_only_what_it_holds() {
    let cluster = Cluster::shared();
    cluster.create(&namespace("frozen-built-in-plan"));
    let expired = json!({"metadata": {"annotations": {"kubectl-cleanup/expires": "2020-01-01"}}});
    let [saved, late] = ["saved", "late"].map(|name| {
        cluster.create(&merged(config_map("frozen-built-in-plan", name), expired.clone()))
    });
    let (cli, text) = (cluster.cli(), of_built_in("plan.json", cluster));
    let plan: Value = serde_json::from_str(&text).unwrap();
    cli.write("plan.json", text.replace(plan["steps"][0]["uid"].as_str().unwrap(), uid(&saved)));

    let run = cli.run("apply plan.json --yes -o json").exits(3).has_steps("done", ["saved"]);
    run.says("another release of");
    assert!(!cluster.exists(&saved) && cluster.is_alive(&late));
}

#[test]
fn a_namespace_that_an_older_built_in_deleted_is_restored() {
    let (cluster, cli) = (Cluster::shared(), Cluster::shared().cli());
    let file = "20261226T095206.893391Z-aff84947.jsonl";
    fs::create_dir_all(cli.state_dir()).unwrap();
    fs::write(cli.state_dir().join(file), of_built_in(file, cluster)).unwrap();

    let names = ["frozen-built-in-journal", "owner", "owned"];
    cli.run("restore last --yes -o json").succeeds().has_steps("done", names);
    let [owner, owned] = ["owner", "owned"].map(|name| cluster.get(&config_map(names[0], name)));
    assert_eq!(owned["metadata"]["ownerReferences"][0]["uid"], uid(&owner));
}
