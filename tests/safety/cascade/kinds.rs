//! What goes with no owner reference, what covers a volume, and rights too narrow to see either.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use e2e::objects::{config_map, merged, name, namespace, pvc, workload};
use e2e::{Value, eventually, eventually_some, json, rule};

use super::Shop;
use crate::safety::scene::*;

fn taken_names(step: &Value) -> Vec<&str> {
    step["takes"].as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap()).collect()
}

#[test]
fn a_mark_on_what_a_controller_would_remove_keeps_its_taker() {
    type Pair = fn(&Shop) -> [Value; 2];
    let cases: [(&str, Pair); 3] = [
        ("a Service", |shop| shop.service("db")),
        ("a Node", |shop| shop.node("worker")),
        ("a snapshot", |shop| shop.snapshot("nightly", "Delete")),
    ];
    each(cases, |pair| {
        let shop = Shop::open();
        let [taker, taken] = pair(&shop).map(|it| shop.add(it));
        let cli = shop.cluster.admin().in_namespace(&shop.name).cli();
        let command = format!("where {}/{}", taker["kind"].as_str().unwrap(), name(&taker));
        let plan = cli.run(format!("{command} --dry-run -o json")).succeeds();
        assert_eq!(taken_names(&plan.step(name(&taker))), [name(&taken)]);

        shop.cluster.patch(&taken, keep_mark());
        let run = cli.run(format!("{command} --yes -o json")).succeeds().has_no_steps();
        assert!(run.kept_reason(name(&taker)).contains(KEEP), "{run}");
    });
}

#[test]
fn a_service_comes_back_with_its_endpoints() {
    let shop = Shop::open();
    let [_, endpoints] = shop.service("db").map(|it| shop.add(it));
    shop.cli.run(format!("where svc/db -n {} --yes", shop.name)).succeeds();
    shop.cluster.wait_until_gone(&endpoints);
    shop.restore("").succeeds();
    assert_eq!(shop.cluster.get(&endpoints)["subsets"], endpoints["subsets"]);
}

#[test]
fn a_foreground_delete_reaches_past_an_orphan_finalizer() {
    let shop = Shop::open();
    let owner = shop.add(config_map(&shop.name, "owner"));
    let orphaning = json!({"metadata": {"finalizers": ["orphan"]}});
    let child = shop.add(merged(owned_by(config_map(&shop.name, "child"), &owner), orphaning));
    shop.add(merged(owned_by(config_map(&shop.name, "marked"), &child), keep_mark()));
    let plan = |how: &str| {
        let when = "object.metadata.name == 'owner'";
        shop.cli.write("r.yaml", format!("rule: r\ndelete: cm\nwhen: {when}\npropagation: {how}"));
        shop.cli.run(format!("./r.yaml -n {} --dry-run -o json", shop.name)).succeeds()
    };
    plan("Background").has_steps("planned", ["owner"]);
    assert!(plan("Foreground").has_no_steps().kept_reason("owner").contains("/marked"));
}

#[test]
fn a_mark_on_a_claim_or_its_namespace_covers_the_volume() {
    let shop = Shop::open();
    let (claim, volume) = shop.claim("data", "Retain");
    let delete = format!("where pv/{} --yes -o json", name(&volume));
    let is_kept_for = |command: &str, whose: &str| {
        let run = shop.cli.run(command).succeeds().has_no_steps();
        assert!(run.kept_reason(name(&volume)).contains(whose), "{run}");
    };
    shop.cluster.patch(&claim, keep_mark());
    is_kept_for(&delete, "/data is marked");

    let blind = shop.cluster.user([rule("list watch delete", "", "persistentvolumes")]);
    blind.cli().run(&delete).exits(1).has_no_steps().says("persistentvolumeclaims");

    shop.cluster.delete(&claim);
    eventually("it is released", || shop.cluster.get(&volume)["status"]["phase"] == "Released");
    let provisioned = annotated(json!({}), "pv.kubernetes.io/provisioned-by", "disk.example.com");
    shop.cluster.patch(&volume, provisioned);
    shop.cluster.patch(&namespace(&shop.name), keep_mark());
    is_kept_for(&delete, "the namespace of its claim");
    let reclaim = format!(
        "released-pvs --reclaim -n {} --older-than 0s --yes --show-kept -o json",
        shop.name
    );
    is_kept_for(&reclaim, "the namespace of its claim");
    assert_eq!(shop.cluster.get(&volume)["spec"]["persistentVolumeReclaimPolicy"], "Retain");
}

#[test]
fn what_a_rule_spares_holds_back_its_owner() {
    let unless = "unless: [{if: 'has(object.metadata.labels.hold)', because: it is on legal hold}]";
    let cases = [
        ("it qualifies too", (format!("when: 'true'\n{unless}"), "legal hold")),
        ("it does not", (format!("when: object.metadata.name == 'run-1'\n{unless}"), "legal hold")),
        ("the newest", ("keepNewest: {count: 1}".to_owned(), "newest")),
    ];
    each(cases, |(body, cause)| {
        let shop = Shop::open();
        let labelled = |name| labelled(shop.object("Run", name), "app", "x");
        let owner = shop.add(labelled("run-1"));
        let held = json!({"metadata": {"labels": {"hold": "yes"}}});
        let child = shop.add(merged(owned_by(labelled("run-2"), &owner), held));
        shop.cli.write("r.yaml", format!("rule: r\ndelete: runs\n{body}"));
        let run = shop.cli.run(format!("./r.yaml -n {} --yes -o json", shop.name));
        assert!(run.succeeds().has_no_steps().kept_reason("run-1").contains(cause));
        assert!(shop.cluster.is_alive(&owner) && shop.cluster.is_alive(&child));
    });
}

#[test]
fn what_goes_with_its_owner_is_not_reported_as_kept() {
    let shop = Shop::open();
    let owner = shop.add(labelled(expired(shop.object("Run", "owner")), "pick", "me"));
    shop.add(owned_by(expired(shop.object("Run", "child")), &owner));
    let plan = shop.expire("runs", "-l pick=me --dry-run --show-kept -o json").succeeds();
    assert_eq!(taken_names(&plan.step("owner")), ["child"]);
    assert!(!plan.kept_names().contains(&"child".to_owned()), "{plan}");
}

/// An expired StatefulSet, and a claim that it owns.
fn database(shop: &Shop) -> (Value, Value) {
    let set = merged(
        workload("StatefulSet", &shop.name, "db", json!({})),
        json!({"spec": {"replicas": 0}}),
    );
    let set = shop.add(expired(set));
    let claim = shop.add(owned_by(pvc(&shop.name, "data", "none"), &set));
    (set, claim)
}

#[test]
fn the_printed_roles_see_what_a_kind_is_known_to_take() {
    let shop = Shop::open();
    let (set, claim) = database(&shop);
    shop.cluster.patch(&claim, keep_mark());
    let arguments = format!("expired statefulsets -n {}", shop.name);
    shop.cli.run(format!("policy rbac {arguments}")).succeeds().never_says("*");
    let run = shop
        .cluster
        .user_for(&shop.name, &arguments)
        .cli()
        .run(format!("{arguments} --yes -o json"));
    assert!(run.succeeds().has_no_steps().kept_reason("db").contains("/data, which stays"));
    assert!(shop.cluster.is_alive(&set));
}

#[test]
fn without_those_rights_the_error_names_them_and_warn_accepts_the_risk() {
    let shop = Shop::open();
    let (set, _) = database(&shop);
    let cli = shop.cluster.user_in(&shop.name, [rule("list delete", "apps", "statefulsets")]).cli();
    let refused = cli.run("expired sts --yes -o json").exits(1).has_no_steps();
    refused.stderr_has("controllerrevisions.apps, persistentvolumeclaims, pods");
    assert!(shop.cluster.is_alive(&set));
    cli.run("expired sts --yes --cascade-check=warn").succeeds().says("cannot look for dependents");
    assert!(!shop.cluster.is_alive(&set));
}

#[test]
fn a_tenant_deletes_workloads_but_no_claim_whose_volume_is_out_of_sight() {
    let shop = Shop::open();
    database(&shop);
    shop.deployment("web");
    shop.claim("bound", "Delete");
    let cli = shop.cluster.tenant(&shop.name, "admin").cli();
    cli.run("where sts/db deploy/web --yes -o json").succeeds().has_steps("done", ["db", "web"]);
    cli.run("where pvc/bound --yes -o json").exits(1).has_no_steps().says("persistentvolumes");
}

#[test]
fn a_namespace_that_keeps_filling_is_deleted_and_each_object_is_saved_once() {
    let shop = Shop::open();
    let filled = |at: usize| {
        merged(
            config_map(&shop.name, &format!("c{at}")),
            json!({"data": {"key": "x".repeat(4000)}}),
        )
    };
    shop.cluster.create_all((0..300).map(filled));
    let is_over = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let path = shop.cluster.collection(&filled(0));
            for at in (300..).take_while(|_| !is_over.load(Ordering::Relaxed)) {
                shop.cluster.request("POST", &path, &filled(at));
                // This sets the rate, and waits for nothing.
                std::thread::sleep(Duration::from_millis(25));
            }
        });
        let command = format!("where ns/{} --yes --wait=false -o json", shop.name);
        let run = shop.cli.run(command);
        is_over.store(true, Ordering::Relaxed);
        run.succeeds().has_steps("terminating", [&shop.name]);
    });
    let journal = shop.cli.state_dir().read_dir().unwrap().next().unwrap().unwrap();
    let text = std::fs::read_to_string(journal.path()).unwrap();
    assert_eq!(text.matches(r#""name":"c0","uid""#).count(), 1);

    shop.cluster.wait_until_gone(&namespace(&shop.name));
    let restore = shop.restore("").succeeds();
    let last = eventually_some("they are back", || shop.cluster.find(&filled(299)));
    assert!(last["data"] == filled(0)["data"] && restore.names("done").len() > 300);
}
