//! What goes with a delete is shown, guarded and backed up.

use e2e::objects::{config_map, merged, name, owner_reference, uid};
use e2e::{Proxy, Value, When, json, rule, unique};

use super::{GROUP, Shop};
use crate::safety::guest::{Guest, config_maps_in};
use crate::safety::scene::*;

/// An expired Run that owns a ConfigMap, which owns another.
fn family(shop: &Shop) -> [Value; 3] {
    let run = shop.add(expired(shop.object("Run", "build")));
    let child = shop.add(owned_by(config_map(&shop.name, "child"), &run));
    let grandchild = shop.add(owned_by(config_map(&shop.name, "grandchild"), &child));
    [run, child, grandchild]
}

#[test]
fn a_deployment_goes_and_comes_back_with_what_it_owns() {
    let shop = Shop::open();
    let web = shop.cluster.patch(&shop.deployment("web"), expired(json!({})));
    let notes = shop.add(owned_by(config_map(&shop.name, "notes"), &web));
    shop.expire("deploy", "--dry-run").succeeds().says("2 Pods").says("1 ReplicaSet");
    let run = shop.expire("deploy", "--yes -o json").succeeds();
    assert_eq!(run.step("web")["contents"], json!({"ConfigMap": 1, "Pod": 2, "ReplicaSet": 1}));
    shop.cluster.wait_until_gone(&notes);
    e2e::eventually("the Pods are gone", || shop.all("/api/v1", "pods").is_empty());

    shop.restore("").succeeds();
    shop.wait_for_pods(&web);
    let owners = &shop.cluster.get(&notes)["metadata"]["ownerReferences"];
    assert_eq!(owners[0]["uid"], uid(&shop.cluster.get(&web)));
    assert_eq!(shop.all("/apis/apps/v1", "replicasets").len(), 1);
    assert_eq!(shop.all("/api/v1", "pods").len(), 2);
}

#[test]
fn a_protected_or_excluded_dependent_keeps_its_owner() {
    let helm = annotated(json!({}), "helm.sh/resource-policy", "keep");
    let cases = [
        (KEEP, (keep_mark(), "", KEEP)),
        ("helm", (helm, "", "helm.sh/resource-policy")),
        ("excluded", (json!({}), "--exclude cm/grand*", "exclude")),
    ];
    each(cases, |(mark, flags, cause)| {
        let shop = Shop::open();
        let [owner, _, grandchild] = family(&shop);
        shop.cluster.patch(&grandchild, mark);
        let run = shop.expire("runs", &format!("--yes -o json --show-kept {flags}")).succeeds();
        let reason = run.has_no_steps().kept_reason("build");
        assert!(reason.contains("/grandchild") && reason.contains(cause), "{reason}");
        assert!(shop.cluster.is_alive(&owner));
    });
}

#[test]
fn the_policys_own_list_is_searched_and_not_fetched_again() {
    let shop = Shop::open();
    let owner = shop.add(expired(shop.object("Run", "build")));
    let marked = shop.add(merged(shop.object("Run", "audit"), keep_mark()));
    let proxy = Proxy::start(shop.cluster);
    let command = format!("expired runs -n {}", shop.name);
    proxy.cli().run(format!("{command} --dry-run -o json")).has_steps("planned", ["build"]);
    assert_eq!(proxy.count(When::list("runs")), 1);

    // The policy asks for no owner references, and still a new one is a change.
    let mut run = shop.cli.spawn(format!("{command} --watch --dry-run -o json"));
    run.wait_for_stdout(r#""outcome":"planned""#);
    shop.cluster.patch(&marked, owned_by(json!({}), &owner));
    assert!(run.wait_for_stdout(r#""outcome":"skipped""#).contains("/audit, which stays"));
}

#[test]
fn a_delete_that_orphans_takes_nothing() {
    let shop = Shop::open();
    let owner = shop.add(config_map(&shop.name, "a"));
    let marked = shop.add(merged(owned_by(config_map(&shop.name, "b"), &owner), keep_mark()));
    let guest = Guest::granted("read delete", "configmaps")
        .read(config_maps_in(&shop.name))
        .propose(json!({"action": "delete", "target": 0, "propagation": "Orphan"}));
    let run = guest.run(&shop.cli, "--yes -o json").succeeds().has_steps("done", ["a"]);
    assert!(run.step("a")["contents"].is_null() && shop.cluster.is_alive(&marked));
}

#[test]
fn a_mark_that_a_dependent_gets_during_the_prompt_counts() {
    let shop = Shop::open();
    let [owner, _, grandchild] = family(&shop);
    let mut run = shop.cli.terminal(format!("expired runs -n {} -o json", shop.name));
    run.wait_for_prompt();
    shop.cluster.patch(&grandchild, keep_mark());
    run.answer("y");
    run.wait().has_steps("skipped", ["build"]).says("/grandchild");
    assert!(shop.cluster.is_alive(&owner));
}

#[test]
fn the_dependents_of_a_cluster_scoped_owner_may_be_anywhere() {
    let (shop, tenant) = (Shop::open(), unique("tenant"));
    let owner = json!({"apiVersion": GROUP, "kind": "Tenant", "metadata": {"name": tenant}});
    let owner = shop.add(expired(owner));
    let staying = shop.add(config_map(&shop.name, "staying"));
    let owners = json!({"metadata": {"ownerReferences": [owner_reference(&owner), owner_reference(&staying)]}});
    let shared = shop.add(merged(merged(config_map(&shop.name, "shared"), owners), keep_mark()));
    let own = shop.add(owned_by(config_map(&shop.name, "own"), &owner));

    let run = shop.cli.run("expired tenants -A --yes -o json").succeeds();
    assert_eq!(run.step(&tenant)["contents"], json!({"ConfigMap": 1}));
    shop.cluster.wait_until_gone(&own);
    assert!(shop.cluster.is_alive(&shared));
}

#[test]
fn data_that_will_be_destroyed_is_named_and_its_volumes_mark_counts() {
    let shop = Shop::open();
    let ((claim, volume), (retained, _)) =
        (shop.claim("data", "Delete"), shop.claim("archive", "Retain"));
    let owner = shop.add(expired(shop.object("Run", "build")));
    for claim in [&claim, &retained] {
        shop.cluster.patch(claim, owned_by(json!({}), &owner));
    }
    let plan = shop.expire("runs", "--dry-run -o json").succeeds();
    assert_eq!(
        plan.step("build")["destroys"],
        json!([{"name": name(&volume), "storage": "500Gi"}])
    );
    shop.expire("runs", "--dry-run").says(name(&volume)).says("500Gi").says("destroyed");
    let mut asking = shop.cli.terminal(format!("expired runs -n {}", shop.name));
    asking.answer("n");
    let asked = asking.wait().exits(3);
    assert!(asked.stderr.contains("500Gi"), "{asked}");

    shop.cluster.patch(&volume, keep_mark());
    let run = shop.expire("runs", "--yes -o json").succeeds().has_no_steps();
    assert!(run.kept_reason("build").contains(name(&volume)), "{run}");

    shop.cluster.patch(&volume, labelled(json!({}), KEEP, "false"));
    shop.expire("runs", "--yes").succeeds();
    let journal = shop.cli.state_dir().read_dir().unwrap().next().unwrap().unwrap();
    assert!(std::fs::read_to_string(journal.path()).unwrap().contains("volumeHandle"));
}

#[test]
fn with_rights_too_narrow_to_look_it_refuses_unless_told_otherwise() {
    let shop = Shop::open();
    let [owner, ..] = family(&shop);
    let user =
        shop.cluster.user_in(&shop.name, [rule("list watch delete", "work.example.com", "runs")]);
    let run = |flags: &str| user.cli().run(format!("expired runs -o json {flags}"));
    const WARNING: &str = "cannot look for dependents";

    run("--yes --cascade-check=strict").exits(1).has_no_steps();
    run("--yes").exits(1).has_no_steps().stderr_has("persistentvolumeclaims");
    assert!(shop.cluster.is_alive(&owner));
    run("--dry-run --cascade-check=off").succeeds().never_says(WARNING);
    let done = run("--yes --cascade-check=warn").succeeds().has_steps("done", ["build"]);
    assert_eq!(done.json()["warnings"].to_string().matches(WARNING).count(), 1, "{done}");
}

#[test]
fn the_search_lists_metadata_once_and_only_where_the_targets_are() {
    let shop = Shop::open();
    family(&shop);
    let proxy = Proxy::start(shop.cluster);
    let run = |flags| {
        proxy.cli().run(format!("expired runs -n {} --dry-run {flags}", shop.name)).succeeds()
    };
    run("--cascade-check=off");
    assert_eq!(proxy.count(When::list("configmaps")), 0);

    run("");
    for resource in ["configmaps", "secrets", "replays"] {
        let [list] = &proxy.requests(When::list(resource))[..] else {
            panic!("lists of {resource}")
        };
        assert!(
            list.header("accept").contains("PartialObjectMetadataList")
                && list.namespace == shop.name
        );
    }
    assert_eq!(proxy.count(When::list("tenants")), 0);
}

#[test]
fn files_are_searched_too() {
    let shop = Shop::open();
    let [owner, child, grandchild] = family(&shop);
    let judge = |objects: [&Value; 3]| {
        shop.cli.write(
            "all.json",
            json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string(),
        );
        shop.cli.run("expired runs -f all.json -o json").succeeds()
    };
    assert_eq!(
        judge([&owner, &child, &grandchild]).step("build")["contents"],
        json!({"ConfigMap": 2})
    );
    judge([&owner, &child, &merged(grandchild, keep_mark())]).has_no_steps();
}
