//! The mark `kubectl-cleanup/keep-until`.

use e2e::objects::*;
use e2e::*;

use crate::warning::scene::*;

const KEEP_UNTIL: &str = "kubectl-cleanup/keep-until";

#[test]
fn it_protects_until_its_date_and_for_ever_if_that_cannot_be_read() {
    let scene = Scene::new();
    let dates = [("past", time(-60)), ("future", time(3600)), ("typo", "next week".into())];
    for (name, date) in dates {
        scene.annotate(&scene.expired(name), json!({KEEP_UNTIL: date}));
    }
    scene.label(&scene.expired("day"), json!({KEEP_UNTIL: "2999-01-31"}));
    let both = json!({KEEP_UNTIL: "2020-01-31", "kubectl-cleanup/keep": "true"});
    scene.label(&scene.expired("both"), both);

    let run = scene.run("--yes -o json").succeeds().has_steps("done", ["past"]);
    assert_eq!(run.kept_names(), ["both", "day", "future", "typo"]);
    assert!(run.kept_reason("typo").contains("not a date"), "{run}");
}

#[test]
fn a_watch_deletes_when_that_of_the_namespace_runs_out() {
    let scene = Scene::new();
    let until = time(4);
    scene.annotate(&namespace(&scene.ns), json!({KEEP_UNTIL: until}));
    let map = scene.expired("old");
    let watch = scene.cli.spawn(scene.command("--watch --yes"));
    scene.cluster.wait_until_gone(&map);
    assert!(time(0) >= until);
    watch.stop(Signal::TERM).succeeds();
}
