//! Dry runs, the prompt and `--yes`.

use e2e::objects::local_pv;
use e2e::{Proxy, When, json, unique};

use crate::command_line::litter::{Litter, VOLUMES};

#[test]
fn kubectl_runs_the_plugin_and_it_deletes_exactly_the_stale_volumes() {
    let litter = Litter::new(3);
    let run = litter.cluster.cli().kubectl(format!("cleanup {}", litter.policy("--yes"))).run();
    run.succeeds().stdout_has(litter.name(0)).stdout_has(litter.name(2)).says("deleted");
    litter.assert_cleaned();
}

#[test]
fn each_delete_is_conditional_on_the_object_that_was_judged() {
    let litter = Litter::new(1);
    let proxy = Proxy::start(litter.cluster);
    let report = proxy.cli().run(litter.policy("-y -o json")).succeeds().json();

    let [delete] = &proxy.requests(When::write())[..] else { panic!("expected one write") };
    let judged = &litter.stale[0]["metadata"];
    let preconditions = json!({"uid": judged["uid"], "resourceVersion": judged["resourceVersion"]});
    assert_eq!(delete.json()["preconditions"], preconditions);
    assert!(delete.header("user-agent").contains(report["run"].as_str().unwrap()));
}

#[test]
fn a_dry_run_sends_no_write_even_with_yes() {
    let litter = Litter::new(2);
    let proxy = Proxy::start(litter.cluster);
    for flags in ["--dry-run", "--dry-run=client", "--dry-run --yes"] {
        let run = proxy.cli().run(litter.policy(format!("{flags} -o json")));
        run.succeeds().has_steps("planned", litter.names());
    }
    assert_eq!(proxy.count(When::write()), 0);
}

#[test]
fn a_server_dry_run_asks_the_server_and_changes_nothing() {
    let litter = Litter::new(2);
    let proxy = Proxy::start(litter.cluster);
    let run = proxy.cli().run(litter.policy("--dry-run=server -o json"));
    run.succeeds().has_steps("planned", litter.names());

    let deletes = proxy.requests(When::delete(VOLUMES));
    assert_eq!(deletes.len(), 2);
    assert!(deletes.iter().all(|delete| delete.json()["dryRun"] == json!(["All"])));
    litter.assert_untouched();
}

#[test]
fn without_a_terminal_or_yes_the_plan_is_shown_and_the_exit_is_3() {
    let litter = Litter::new(1);
    let piped = litter.cluster.cli().command(litter.policy("")).stdin("y\n").run();
    piped.exits(3).stdout_has(litter.name(0)).stderr_has("--yes");
    litter.assert_untouched();
}

#[test]
fn the_prompt_shows_plan_context_and_server_and_asks_once() {
    let litter = Litter::new(2);
    let mut run = litter.cluster.cli().command(litter.policy("")).whole_terminal();
    run.wait_for_prompt();
    let shown = run.stderr();
    for expected in [litter.name(0), litter.name(1), &litter.node, "test", litter.cluster.url()] {
        assert!(shown.contains(expected), "expected {expected} in\n{shown}");
    }
    litter.assert_untouched();

    run.answer("y");
    run.wait().succeeds();
    litter.assert_cleaned();
}

#[test]
fn any_answer_but_yes_changes_nothing() {
    let litter = Litter::new(1);
    for answer in ["n", ""] {
        let mut run = litter.cluster.cli().terminal(litter.policy("-o json"));
        run.answer(answer);
        run.wait().exits(3).has_steps("planned", litter.names());
    }
    litter.assert_untouched();
}

#[test]
fn ctrl_c_at_the_prompt_changes_nothing() {
    let litter = Litter::new(1);
    let mut run = litter.cluster.cli().terminal(litter.policy(""));
    run.wait_for_prompt();
    run.press("\x03");
    run.wait().exits(130);
    litter.assert_untouched();
}

#[test]
fn a_yes_covers_only_what_was_shown() {
    let litter = Litter::new(1);
    let mut run = litter.cluster.cli().terminal(litter.policy("-o json"));
    run.wait_for_prompt();
    let late = litter.cluster.create(&local_pv(&unique("late"), &litter.class, &litter.node));
    run.answer("y");
    run.wait().succeeds().has_steps("done", litter.names());
    assert!(litter.cluster.is_alive(&late));
}

#[test]
fn nothing_to_do_needs_no_approval_and_says_what_was_looked_at() {
    let litter = Litter::new(0);
    let run = litter.cluster.cli().terminal(litter.policy("")).wait();
    run.succeeds().never_says("[y/N]").says(VOLUMES);
}
