//! Plans and failures that a person can take in.

use e2e::objects::*;
use e2e::*;

use crate::everyday::fixtures::*;

fn expired_maps(ns: &str, count: usize) -> Vec<Value> {
    cluster().create_all((0..count).map(|number| expired(config_map(ns, &format!("map-{number}")))))
}

/// Answers `e` at the prompt, with a shell script as the editor.
fn edited(command: &str, script: &str) -> Running {
    let cli = cluster().cli();
    let editor = format!("sh {}", cli.write("editor", script).display());
    let mut run = cli.command(command).env("EDITOR", editor).terminal();
    run.answer("e");
    run
}

#[test]
fn a_long_plan_begins_and_ends_with_its_counts() {
    let ns = cluster().namespace("long");
    expired_maps(&ns, 60);
    let out = cluster().cli().run(format!("expired cm -n {ns} --dry-run")).succeeds();
    let rows: Vec<Vec<_>> =
        out.stdout.lines().map(|row| row.split_whitespace().collect()).collect();
    let count = ["to", "delete", &ns, "ConfigMap", "60"];
    assert!(rows[1] == count && rows[rows.len() - 1] == count, "{out}");
}

#[test]
fn rows_fit_the_terminal_and_lose_nothing() {
    let ns = cluster().namespace("wide");
    for name in ["short".to_owned(), "x".repeat(250)] {
        let mark = "kubectl-cleanup/expires";
        cluster().create(&annotated(config_map(&ns, &name), mark, "2020-01-01T00:00:00.000000Z"));
        let run = cluster().cli().command(format!("expired cm -n {ns} --dry-run"));
        let out = run.env("NO_COLOR", "1").whole_terminal().wait().succeeds();
        let plan = &out.stderr[out.stderr.find("ACTION").unwrap()..];
        // A name is never split, so that it can be copied.
        let fits = |row: &str| row.trim_end().len() <= 200 || row.split_whitespace().count() == 1;
        assert!(plan.lines().all(fits) && plan.contains(&name), "{out}");
    }
}

#[test]
fn only_the_lines_that_remain_in_the_editor_are_approved() {
    let cluster = cluster();
    let ns = cluster.namespace("edit");
    let maps = expired_maps(&ns, 4);
    let script =
        r#"sed -i -e /map-0/d -e '/map-1/s/^/# /' -e '/map-2/s/^delete/drop/' -e 's/$/\r/' "$1""#;

    edited(&format!("expired cm -n {ns} -o json"), script)
        .wait()
        .succeeds()
        .has_steps("done", ["map-3"]);

    let alive = maps.iter().map(|map| cluster.is_alive(map));
    assert_eq!(alive.collect::<Vec<_>>(), [true, true, true, false]);
}

#[test]
fn a_line_that_is_removed_holds_back_the_steps_tied_to_it() {
    let cluster = cluster();
    let ns = littered_namespace(cluster);
    cluster.create(&complete_job(&ns, "other", LONG_AGO));
    let command = format!("finished -n {ns} --older-than 0s -o json");
    for line in ["pod/done-pod", "job.batch/done"] {
        edited(&command, &format!(r#"sed -i '\,{line},d' "$1""#)).wait();
        assert!(
            cluster.is_alive(&pod(&ns, "done-pod")) && cluster.is_alive(&running_job(&ns, "done"))
        );
    }
    assert!(!cluster.exists(&running_job(&ns, "other")));
}

#[test]
fn a_slip_in_the_editor_approves_nothing() {
    let cluster = cluster();
    let ns = cluster.namespace("slip");
    let maps = expired_maps(&ns, 2);
    let command = format!("expired cm -n {ns}");
    for (script, why) in [
        (r#": > "$1""#, "not approved"),
        (r#"sed -i /map-0/d "$1"; exit 1"#, "the editor"),
        (r#"sed -i s/map-0/another/ "$1""#, "is no step of the plan"),
    ] {
        edited(&command, script).wait().exits(3).stderr_has(why);
    }
    // Such as one that opens a window and returns at once.
    let mut run = edited(&command, "true");
    run.answer("n");
    run.wait().exits(3).stderr_has("not saved");
    assert!(maps.iter().all(|map| cluster.is_alive(map)));
}

#[test]
fn the_same_failure_is_one_line_with_a_count() {
    let cluster = cluster();
    let ns = cluster.namespace("fold");
    expired_maps(&ns, 30);
    let cli = cluster.user_in(&ns, [rule("list", "", "configmaps")]).cli();
    let lines = |out: &Output, word| out.stderr.lines().filter(|it| it.contains(word)).count();

    let out = cli.run("expired --yes").exits(1).stderr_has("30 times");
    assert_eq!((lines(&out, "map-"), lines(&out, "v1/pods")), (1, 1), "{out}");
    assert!(out.stderr.lines().count() <= 8, "{out}");

    let report = cli.run("expired --yes -o json").exits(1);
    assert_eq!(report.steps("failed").len(), 30);
    assert!(report.json()["warnings"].as_array().unwrap().len() > 20, "{report}");
}
