//! Users with few rights, and refusals.

use e2e::{Proxy, Value, When, json, rule};

use crate::command_line::litter::{Litter, VOLUMES};

fn least_rights() -> [Value; 2] {
    [rule("list", "", "nodes"), rule("list delete", "", VOLUMES)]
}

#[test]
fn listing_nodes_and_listing_and_deleting_volumes_is_enough() {
    let litter = Litter::new(3);
    let run = litter.cluster.user(least_rights()).cli().run(litter.policy("--yes -o json"));
    run.succeeds().has_steps("done", litter.names());
    litter.assert_cleaned();
}

#[test]
fn a_user_who_may_not_watch_still_sees_a_held_volume_go() {
    let litter = Litter::new(1);
    litter.hold(0);
    let mut run = litter.cluster.user(least_rights()).cli().spawn(litter.policy("--yes -o json"));
    run.wait_until("it is terminating", |_| !litter.cluster.is_alive(&litter.stale[0]));
    litter.release(0);
    run.wait().succeeds().has_steps("done", litter.names());
}

#[test]
fn a_user_who_cannot_list_nodes_deletes_nothing_and_is_told_what_is_missing() {
    let litter = Litter::new(1);
    let user = litter.cluster.user([rule("list watch delete", "", VOLUMES)]);
    let run = user.cli().run(litter.policy("--yes -o json")).exits(1).has_no_steps();
    run.stderr_has("`list` on `nodes`");
    litter.assert_untouched();
}

#[test]
fn a_reader_can_plan_and_not_delete() {
    let litter = Litter::new(1);
    let cli = litter.cluster.user([rule("list", "", "nodes persistentvolumes")]).cli();
    cli.run(litter.policy("--dry-run -o json")).succeeds().has_steps("planned", litter.names());
    for flag in ["--dry-run=server", "--yes"] {
        cli.run(litter.policy(flag)).exits(1).says("`delete` on `persistentvolumes`");
    }
    litter.assert_untouched();
}

#[test]
fn a_refused_delete_fails_that_volume_alone() {
    let litter = Litter::new(3);
    let mut delete = rule("delete", "", VOLUMES);
    delete["resourceNames"] = json!([litter.name(0), litter.name(2)]);
    let user = litter.cluster.user([rule("list watch", "", "nodes persistentvolumes"), delete]);
    let proxy = Proxy::start(litter.cluster);

    let run = user.through(&proxy).cli().run(litter.policy("--yes -o json")).exits(1);
    let run = run.has_steps("failed", [litter.name(1)]);
    assert!(run.step(litter.name(1))["detail"].to_string().contains("forbidden"), "{run}");
    run.has_steps("done", [litter.name(0), litter.name(2)]);
    assert_eq!(proxy.count(When::delete(VOLUMES).named(litter.name(1))), 1);
    litter.assert_left([1]);
}
