//! The formats of the report.

use e2e::objects::{name, uid};
use e2e::{Cli, json, yaml};

use crate::command_line::litter::Litter;

const ESCAPE: char = '\x1b';

#[test]
fn json_has_the_documented_fields() {
    let litter = Litter::new(1);
    for (flag, outcome) in [("--dry-run", "planned"), ("--yes", "done")] {
        let run = litter.cluster.cli().run(litter.policy(format!("{flag} -o json"))).succeeds();
        let (report, step) = (run.json(), run.step(litter.name(0)));
        assert_eq!(report["formatVersion"], 1);
        assert_eq!(report["policy"]["name"], "stale-local-pvs");
        assert!(report["run"].is_string(), "{run}");
        for list in ["kept", "notes", "errors"] {
            assert_eq!(report[list], json!([]), "{run}");
        }
        let expected = json!({
            "action": "delete", "cluster": "main", "apiVersion": "v1", "kind": "PersistentVolume",
            "uid": uid(&litter.stale[0]), "namespace": null, "outcome": outcome,
            "reason": format!("Available, and its node {} no longer exists", litter.node),
        });
        for (field, value) in expected.as_object().unwrap() {
            assert_eq!(&step[field], value, "{field}\n{run}");
        }
    }
}

#[test]
fn yaml_holds_the_same_steps_as_json() {
    let litter = Litter::new(2);
    let plan = |format| litter.cluster.cli().run(litter.policy(format!("--dry-run -o {format}")));
    let [document] = &yaml(&plan("yaml").succeeds().stdout)[..] else { panic!("one document") };
    assert_eq!(
        document["steps"],
        plan("json").has_steps("planned", litter.names()).json()["steps"]
    );
}

#[test]
fn name_prints_a_line_for_each_step_and_nothing_else() {
    let litter = Litter::new(2);
    let expected: Vec<_> = litter.names().iter().map(|n| format!("persistentvolume/{n}")).collect();
    for flag in ["--dry-run --show-kept", "--yes"] {
        let run = litter.cluster.cli().run(litter.policy(format!("{flag} -o name"))).succeeds();
        let mut lines: Vec<_> = run.stdout.lines().collect();
        lines.sort();
        assert_eq!(lines, expected, "{run}");
    }
    assert_eq!(litter.cluster.cli().run(litter.policy("--yes -o name")).succeeds().stdout, "");
}

#[test]
fn the_table_is_the_default_and_gives_each_reason() {
    let litter = Litter::new(1);
    for flags in ["--dry-run", "--dry-run -o table"] {
        let run = litter.cluster.cli().run(litter.policy(flags)).succeeds();
        let row = run.stdout.lines().find(|line| line.contains(litter.name(0)));
        assert!(row.is_some_and(|row| row.contains("no longer exists")), "{run}");
        run.never_says(name(&litter.live)).never_says(&ESCAPE.to_string());
    }
}

#[test]
fn show_kept_says_why_a_volume_stays() {
    let litter = Litter::new(1);
    let (cli, live) = (litter.cluster.cli(), name(&litter.live));
    let run = cli.run(litter.policy("--dry-run --show-kept -o json")).succeeds();
    assert_eq!(run.kept_reason(live), "its node alive exists");
    cli.run(litter.policy("--dry-run --show-kept"))
        .stdout_has(live)
        .stdout_has("its node alive exists");
    let narrowed = format!("--dry-run --show-kept --include pv/{}", litter.name(0));
    cli.run(litter.policy(&narrowed)).stdout_has(litter.name(0)).never_says(live);
}

#[test]
fn at_80_columns_the_terminal_has_no_word_to_split() {
    let litter = Litter::new(1);
    let cli = litter.cluster.cli();
    let commands = [
        (String::new(), 0),
        ("policy show unused".to_owned(), 0),
        (litter.policy("--dry-run --show-kept"), 0),
        (litter.policy(format!("--dry-run --exclude pv/{}", "no-such-volume-".repeat(3))), 0),
        (format!("delete {} x", "no-such-type-".repeat(4)), 1),
        (litter.policy("--yes"), 0),
        ("history last".to_owned(), 0),
        (format!("history pv/{}", litter.name(0)), 0),
    ];
    for (words, code) in commands {
        let script = format!("stty cols 80; exec {} {words}", e2e::binary().display());
        let run = cli.program("sh", "-c").arg(script).env("NO_COLOR", "1").whole_terminal();
        let run = run.wait().exits(code);
        // The spinner draws over its own line.
        let mut lines = run.stderr.lines().filter(|line| !line.contains(ESCAPE));
        assert!(lines.all(|line| line.trim_end().chars().count() <= 80), "{run}");
    }
}

#[test]
fn a_terminal_has_colour_unless_no_color_is_set() {
    let litter = Litter::new(1);
    let is_coloured = |cli: e2e::Invocation| {
        let shown = cli.whole_terminal().wait().succeeds().stderr;
        let is_style = |sequence: &str| {
            sequence
                .trim_start_matches(|c: char| "[;".contains(c) || c.is_ascii_digit())
                .starts_with('m')
        };
        shown.split(ESCAPE).skip(1).any(is_style)
    };
    let plan = || litter.cluster.cli().command(litter.policy("--dry-run"));
    assert!(is_coloured(plan()));
    assert!(!is_coloured(plan().env("NO_COLOR", "1")));
}

#[test]
fn a_wait_shows_progress_on_a_terminal_and_leaves_stdout_to_the_report() {
    let litter = Litter::new(1);
    litter.hold(0);
    let mut run = litter.cluster.cli().terminal(litter.policy("--yes -o json"));
    run.wait_until("it shows the wait", |run| run.stderr().to_lowercase().contains("waiting"));
    litter.release(0);
    run.wait().succeeds().has_steps("done", litter.names());
}

#[test]
fn verbose_logs_go_to_stderr_without_the_token() {
    let litter = Litter::new(1);
    let run = litter.cluster.cli().run(litter.policy("--dry-run -o json -v 9")).succeeds();
    let run = run.has_steps("planned", litter.names()).stderr_has("/api/v1/nodes");
    run.never_says(&litter.cluster.admin().token);
}

#[test]
fn errors_leave_stdout_empty() {
    let run = Cli::without_kubeconfig().run("stale-local-pvs --storage-class local").exits(1);
    assert_eq!(run.stderr_has("kubeconfig").stderr_has("hint:").stdout, "");
}
