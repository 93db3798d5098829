//! Runs by users who are not administrators.

use e2e::objects::*;
use e2e::*;

use crate::everyday::fixtures::*;

#[test]
fn each_policy_runs_with_the_roles_that_it_prints() {
    let cluster = cluster();
    let cases: [(_, &[_]); _] = [
        ("expired", &["stale"]),
        ("expired serviceaccounts", &["stale"]),
        ("finished", &["done", "done-pod"]),
        ("unused", &["orphan-map"]),
        ("unused configmaps,secrets,pvcs --local-evidence", &ORPHANS),
    ];
    for (policy, litter) in cases {
        let ns = littered_namespace(cluster);
        let arguments = format!("{policy} -n {ns}");
        let user = cluster.user_for(&ns, &arguments);

        let out = user.cli().run(format!("{arguments} {AT_ONCE}"));
        out.succeeds().has_steps("done", litter).never_says("forbidden");

        let may = |verb, resource, ns| cluster.allows(&user, verb, "", resource, Some(ns));
        assert!(!may("delete", "configmaps", "default"), "{policy}");
        assert!(!may("create", "pods", &ns), "{policy}");
        assert_eq!(may("list", "pods", "default"), policy == "unused", "{policy}");
        let deletes_secrets = policy == "expired" || policy.contains("secrets");
        assert_eq!(may("delete", "secrets", &ns), deletes_secrets, "{policy}");
    }
}

#[test]
fn the_further_policies_run_with_the_roles_that_they_print() {
    let cluster = cluster();
    let ns = cluster.namespace("further");
    let selects = json!({"spec": {"selector": {"app": "gone"}, "ports": [{"port": 80}]}});
    let volume = cluster.create(&released_volume(&unique("disk"), &ns, "gone"));
    cluster.create_all([object("v1 Service", &ns, "door", selects), replica_set(&ns, "empty", 0)]);
    eventually("it is released", || cluster.get(&volume)["status"]["phase"] == "Released");

    for (policy, litter) in
        [("dangling", "door"), ("revisions", "empty"), ("released-pvs", name(&volume))]
    {
        let arguments = format!("{policy} -n {ns}");
        let out = cluster.user_for(&ns, &arguments).cli().run(format!("{arguments} {AT_ONCE}"));
        out.succeeds().has_steps("done", [litter]).never_says("forbidden");
    }
}

#[test]
fn read_only_roles_are_enough_for_a_dry_run_and_no_more() {
    let cluster = cluster();
    let ns = littered_namespace(cluster);
    let cli = cluster.user_for(&ns, "finished -A --read-only").cli();

    cli.run("finished -A --older-than 0s --dry-run").succeeds().stdout_has(&ns);
    cli.run(format!("finished -n {ns} --older-than 0s --yes")).exits(1).says("delete");
    assert!(cluster.is_alive(&pod(&ns, "done-pod")));
}

#[test]
fn a_user_with_one_namespace_and_no_watch_can_run_all_three() {
    let cluster = cluster();
    let ns = littered_namespace(cluster);
    let cli = cluster.user_in(&ns, [rule("list delete", "*", "*")]).cli();

    cli.run("expired --yes -o json").succeeds().has_steps("done", ["stale"]);
    cli.run("finished --older-than 0s --yes -o json")
        .succeeds()
        .has_steps("done", ["done", "done-pod"]);

    let unused = format!("unused configmaps,secrets,pvcs {AT_ONCE}");
    cli.run(&unused).exits(1).has_no_steps().stderr_has("--local-evidence");
    cli.run(format!("{unused} --local-evidence")).succeeds().has_steps("done", ORPHANS);
}

#[test]
fn a_missing_verb_is_named() {
    let cluster = cluster();
    let ns = littered_namespace(cluster);
    let cli = cluster.user_in(&ns, [rule("list", "", "serviceaccounts")]).cli();

    cli.run("finished --yes").exits(1).stderr_has("cannot list jobs");
    cli.run("expired serviceaccounts --yes").exits(1).says("the right to list secrets");
    let cli = cluster.user_in(&ns, [rule("list", "", "serviceaccounts secrets")]).cli();
    cli.run("expired serviceaccounts --yes").exits(1).says("cannot delete");
    // Types that nobody named are only warned of.
    cli.run("expired --dry-run -o json")
        .succeeds()
        .has_steps("planned", ["stale"])
        .stderr_has("pods");
}
