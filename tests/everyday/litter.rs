//! A cluster with every kind of litter, each beside a look-alike that is in use.

use std::collections::BTreeSet;

use e2e::objects::*;
use e2e::*;

use crate::everyday::fixtures::*;

/// Creates the objects, and returns them as stored.
fn fill(cluster: &Cluster) -> Vec<Value> {
    cluster.install_crds([crd("example.com/v1", "Database", "databases", "Namespaced")]);
    cluster.create_all(["shop", "fleet"].map(namespace));
    let job = |name| complete_job("shop", name, LONG_AGO);
    let of_shop = |object| labelled(object, "app.kubernetes.io/instance", "shop");
    let mut objects = yaml(include_str!("litter.yaml"));
    objects.extend([
        node("worker"),
        claim("shop", "uploads"),
        claim("shop", "old-uploads"),
        released_volume("old-disk", "shop", "retired"),
        released_volume("wanted-again", "shop", "uploads"),
        released_volume("young-disk", "shop", "retired"),
        local_pv("spare", "local", "worker"),
        job("old-job"),
        job("schema-setup"),
        of_shop(job("synced")),
        ended_pod("shop", "old-pod", "Failed", LONG_AGO),
        expired(pod("shop", "old-preview")),
        replica_set("shop", "old-replicas", 0),
        replica_set("shop", "replicas", 1),
    ]);
    objects.extend((1..=12).map(|number| {
        helm_revision("shop", number, if number == 12 { "deployed" } else { "superseded" })
    }));
    let stored = cluster.create_all(objects);
    for volume in stored.iter().filter(|it| it["spec"]["claimRef"].is_object()) {
        eventually("it is released", || cluster.get(volume)["status"]["phase"] == "Released");
    }
    stored
}

fn is_litter(name: &str) -> bool {
    name.starts_with("old-") || name.ends_with(".v1") || name.ends_with(".v2")
}

#[test]
fn scan_finds_all_the_litter_and_nothing_in_use_and_its_commands_clean_it() {
    let cluster = Cluster::start_with_controllers();
    let (litter, in_use): (Vec<_>, Vec<_>) =
        fill(&cluster).into_iter().partition(|object| is_litter(name(object)));
    let proxy = aged(&cluster);
    let cli = proxy.cli();

    let scan = cli.run("scan -A -o json").succeeds().json();
    let sections = scan["policies"].as_array().unwrap();
    let steps = sections.iter().flat_map(|section| section["steps"].as_array().unwrap());
    let found: BTreeSet<_> = steps.map(|step| step["name"].as_str().unwrap()).collect();
    assert_eq!(found, litter.iter().map(name).collect());

    let lists = proxy.requests(When::any().verb("list"));
    let is_whole = |list: &&Request| list.parameter("fieldSelector").is_empty();
    let first_pages =
        lists.iter().filter(is_whole).filter(|it| it.parameter("continue").is_empty());
    let mut paths = BTreeSet::new();
    // Shared lists do not hold who has written each object, which `orphans` asks of two types.
    let is_for_writers = |list: &Request| {
        let types = ["customresourcedefinitions", "persistentvolumeclaims"];
        types.contains(&&*list.resource) && list.header("accept").contains("Metadata")
    };
    for list in first_pages.filter(|it| !is_for_writers(it)) {
        assert!(paths.insert(&list.path), "{} was fetched twice", list.path);
    }

    cli.run("scan -A --fail-on-findings")
        .exits(3)
        .stdout_has("would free 1 load balancer; 100.0 GiB of disks would stay")
        .stdout_has("NetworkPolicies")
        .never_says("(others)");

    for section in sections.iter().filter(|section| section["steps"] != json!([])) {
        let command = section["command"].as_str().unwrap().strip_prefix("kubectl cleanup ");
        cli.run(format!("{} --settle 0s --yes --backup-secrets", command.unwrap())).succeeds();
    }
    assert_eq!(litter.iter().find(|object| cluster.exists(*object)), None);
    assert_eq!(in_use.iter().find(|object| !cluster.is_alive(*object)), None);
    cli.run("scan -A --fail-on-findings").succeeds();

    let guards =
        cli.run("dangling netpol,apiservice,validatingwebhookconfiguration -A --dry-run -o json");
    guards.succeeds().has_steps("planned", ["quarantine"]);
}
