//! Policies of one file that want the same objects.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use e2e::objects::*;
use e2e::*;

use crate::team::support::*;

#[test]
fn an_object_that_two_propose_is_deleted_by_one_request_and_counts_once() {
    let (cluster, ns) = (Cluster::shared(), unique("overlap"));
    let names = ["ab", "abc", "abd", "abe", "ba"];
    lettered(cluster, &ns, &names);
    let proxy = Proxy::start(cluster);
    proxy.on(When::delete("configmaps"), Fault::delay(Duration::from_millis(300)));
    let cli = with_file(proxy.cli(), &ns, &[entry('a', ""), entry('b', "")]);
    let output = cli.run(format!("run cleanup.yaml {AT_ONCE}")).succeeds().has_steps("done", names);
    assert_eq!(output.json()["steps"].as_array().unwrap().len(), names.len());
    assert_eq!(proxy.count(When::delete("configmaps")), names.len());
    cli.run(format!("restore last {AT_ONCE}")).succeeds().has_steps("done", names);
}

#[test]
fn nothing_is_written_before_every_policy_on_the_cluster_has_planned() {
    let (cluster, ns) = (Cluster::shared(), unique("overlap"));
    lettered(cluster, &ns, &["a"]);
    let proxy = Proxy::start(cluster);
    let (deletes, seen) =
        (proxy.on(When::delete("configmaps"), Fault::before(|_| {})), Arc::new(OnceLock::new()));
    let so_far = seen.clone();
    let dawdle = move |_: &Request| {
        std::thread::sleep(Duration::from_secs(2));
        so_far.get_or_init(|| deletes.hits());
    };
    proxy.on(When::list("secrets").once(), Fault::before(dawdle));
    let secrets = "  - {policy: where, targets: secrets, selector: none, cascade-check: 'off'}\n";
    let cli = with_file(proxy.cli(), &ns, &[entry('a', "cascade-check: 'off'"), secrets.into()]);
    cli.run(format!("run cleanup.yaml {AT_ONCE}")).succeeds().has_steps("done", ["a"]);
    assert_eq!(seen.get(), Some(&0));
}

#[test]
fn two_policies_cannot_share_out_the_owners_of_a_kept_object() {
    let (cluster, ns) = (Cluster::shared(), unique("overlap"));
    lettered(cluster, &ns, &["a", "b"]);
    let owners = ["a", "b"].map(|name| owner_reference(&cluster.get(&config_map(&ns, name))));
    let metadata = json!({"ownerReferences": owners, "labels": {"kubectl-cleanup/keep": "true"}});
    cluster.create(&merged(config_map(&ns, "kept"), json!({"metadata": metadata})));
    let cli = with_file(cluster.cli(), &ns, &[entry('a', ""), entry('b', "")]);
    cli.run(format!("run cleanup.yaml {AT_ONCE}")).succeeds().stdout_has("would take along");
    let left = remaining(cluster, &ns);
    assert!(left.len() >= 2, "it has lost both owners: {left:?}");
}

#[test]
fn an_object_that_two_would_delete_in_different_ways_gets_one_request() {
    let (cluster, ns) = (Cluster::shared(), unique("overlap"));
    lettered(cluster, &ns, &["a"]);
    let proxy = Proxy::start(cluster);
    proxy.on(When::watch("configmaps"), Fault::silence_watch());
    proxy.on(When::delete("configmaps"), Fault::delay(Duration::from_millis(300)));
    let cli = with_file(proxy.cli(), &ns, &[entry('a', ""), "  - {policy: ./other.yaml}\n".into()]);
    let rule = "rule: other\ndelete: configmaps\nwhen: object.metadata.name == 'a'\npropagation: Foreground\n";
    cli.write("other.yaml", rule);
    cli.run("run cleanup.yaml --yes --wait=false").succeeds();
    assert_eq!(proxy.count(When::delete("configmaps")), 1);
}

#[test]
fn a_step_that_is_struck_holds_back_the_owner_that_another_entry_would_delete() {
    let (cluster, ns) = (Cluster::shared(), unique("overlap"));
    lettered(cluster, &ns, &["a", "ax"]);
    let owner = owner_reference(&cluster.get(&config_map(&ns, "a")));
    let metadata = json!({"ownerReferences": [owner], "labels": {"b": "true"}});
    cluster.create(&merged(config_map(&ns, "owned"), json!({"metadata": metadata})));
    let cli = with_file(cluster.cli(), &ns, &[entry('a', ""), entry('b', "")]);

    let mut plan = cli.run(format!("run cleanup.yaml {PLAN}")).succeeds().json();
    plan["steps"].as_array_mut().unwrap().retain(|step| step["name"] != "owned");
    cli.write("plan.json", plan.to_string());
    cli.run(format!("apply plan.json {AT_ONCE}")).exits(3).has_steps("done", ["ax"]);
    assert_eq!(remaining(cluster, &ns), ["a", "owned"]);

    lettered(cluster, &ns, &["ay"]);
    let mut run =
        cli.command("run cleanup.yaml").env("EDITOR", "sed -i /configmap.owned/d").terminal();
    run.answer("e");
    run.wait().succeeds();
    assert_eq!(remaining(cluster, &ns), ["a", "owned"]);
}

#[test]
fn what_one_entry_keeps_and_another_deletes_is_not_reported_as_kept() {
    let (cluster, ns) = (Cluster::shared(), unique("overlap"));
    lettered(cluster, &ns, &["a", "ab"]);
    let cli = with_file(cluster.cli(), &ns, &[entry('a', "older-than: 1d"), entry('b', "")]);
    let plan = cli.run(format!("run cleanup.yaml {PLAN}")).succeeds().has_steps("planned", ["ab"]);
    assert_eq!(plan.kept_names(), ["a"]);
}
