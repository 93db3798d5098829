//! What a run leaves on disk, and `history`.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use e2e::objects::{config_map, name, uid};
use e2e::{Cli, Fault, Signal, Value, When, binary, json};

use crate::safety::scene::*;

fn journals(cli: &Cli) -> Vec<PathBuf> {
    let entries = fs::read_dir(cli.state_dir()).into_iter().flatten();
    entries.map(|entry| entry.unwrap().path()).collect()
}

fn on_disk(cli: &Cli) -> String {
    journals(cli).iter().map(|path| fs::read_to_string(path).unwrap()).collect()
}

fn runs(cli: &Cli, flags: &str) -> Vec<Value> {
    let history = cli.run(format!("history -o json {flags}")).succeeds().json();
    history["runs"].as_array().unwrap().clone()
}

fn backdate(path: &PathBuf, days: u64) {
    let time = SystemTime::now() - Duration::from_secs(days * 86_400);
    File::open(path).unwrap().set_modified(time).unwrap();
}

#[test]
fn history_tells_who_did_what_where_and_why() {
    let scene = Scene::config_maps(2);
    scene.proxy.on(When::write().named(scene.names()[0]), Fault::status(403));
    let report = scene.run("--yes").exits(1).json();
    let id = report["run"].as_str().unwrap();

    let [run] = &runs(&scene.cli, "")[..] else { panic!("expected one run") };
    assert_eq!((&run["run"], &run["time"]), (&report["run"], &report["time"]));
    assert_eq!((&run["policy"]["name"], &run["deleted"]), (&json!("expired"), &json!(1)));
    assert_eq!(run["clusters"][0]["server"], scene.proxy.url());
    assert!(run["user"].is_string());
    scene.cli.run("history").succeeds().stdout_has(id).stdout_has("expired");

    assert_eq!(
        scene.cli.run(format!("history {id} -o json")).succeeds().json()["steps"],
        report["steps"]
    );
    scene
        .cli
        .run(format!("history {id}"))
        .succeeds()
        .stdout_has(scene.names()[1])
        .stdout_has("expired at");
    scene.cli.run("history 00000000").exits(1).stderr_has("00000000");

    let requests = scene.proxy.requests(When::any());
    assert!(requests.iter().all(|request| request.header("user-agent").contains(id)));
}

#[test]
fn a_run_that_writes_nothing_leaves_nothing() {
    let scene = Scene::config_maps(1);
    for (flags, code) in [("--dry-run", 0), ("--dry-run=server", 0), ("", 3), ("--yes -l a=b", 0)] {
        scene.run(flags).exits(code);
    }
    assert!(journals(&scene.cli).is_empty() && runs(&scene.cli, "").is_empty());
    scene.cli.run("restore last --yes").exits(1).stderr_has("no run");
}

#[test]
fn each_object_is_in_a_private_file_before_its_delete_is_sent() {
    let scene = Scene::config_maps(1);
    let gate = scene.proxy.on(When::write(), Fault::hang());
    let run = scene.cli.spawn(scene.command("--yes"));
    gate.wait_for_hits(1);

    let lines = on_disk(&scene.cli);
    let lines: Vec<Value> = lines.lines().map(|line| line.parse().unwrap()).collect();
    assert_eq!(lines[0]["run"]["formatVersion"], 1);
    let saved = &lines[1]["backup"]["object"];
    assert_eq!((uid(saved), &saved["data"]), (uid(&scene.targets[0]), &scene.targets[0]["data"]));
    let mode = |path: &PathBuf| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(&scene.cli.state_dir()), mode(&journals(&scene.cli)[0])), (0o700, 0o600));

    gate.lift();
    run.wait().succeeds();
}

#[test]
fn a_large_run_and_its_restore_make_no_read_for_each_object() {
    const COUNT: usize = 300;
    let scene = Scene::config_maps(COUNT);
    let reads = || When::any().and(|request| !request.is_write());
    scene.assert_deleted(&scene.run("--yes --cascade-check=off").succeeds(), 0..COUNT);
    assert_eq!(scene.proxy.count(When::write()), COUNT);
    assert!(scene.proxy.count(reads()) < 30, "{} reads", scene.proxy.count(reads()));

    scene.proxy.forget_requests();
    scene.cli.run("restore last --yes -o json").succeeds().has_steps("done", scene.names());
    assert!(scene.proxy.count(reads()) < 30, "{} reads", scene.proxy.count(reads()));
}

#[test]
fn a_secrets_data_is_written_only_with_consent() {
    let scene = Scene::config_maps(1);
    let command = |flags| format!("expired secrets,configmaps -n {} {flags}", scene.name);
    let create = || scene.cluster.create(&expired(secret(&scene.name, "password")));
    let password = create();

    let refused = scene.cli.run(command("--yes")).exits(1);
    scene.assert_no_writes(&refused.stderr_has("--backup-secrets").stderr_has("--no-backup"));
    scene.cli.run(command("--yes --no-backup")).succeeds();
    assert!(!scene.cluster.exists(&password) && !on_disk(&scene.cli).contains(SECRET_DATA));

    create();
    scene.cli.run(command("--yes --backup-secrets")).succeeds();
    for command in
        ["history last -o json", "restore last --dry-run -o json", "restore last --yes -v 9"]
    {
        scene.cli.run(command).succeeds().says(name(&password)).never_says(SECRET_DATA);
    }
    assert_eq!(scene.cluster.get(&password)["data"]["key"], SECRET_DATA);
}

#[test]
fn without_a_backup_the_run_is_still_recorded_and_restore_says_why_it_cannot() {
    let scene = Scene::config_maps(1);
    scene.assert_deleted(&scene.run("--yes --no-backup").succeeds(), [0]);
    assert_eq!(runs(&scene.cli, "")[0]["deleted"], 1);
    scene.proxy.forget_requests();
    scene.assert_no_writes(&scene.cli.run("restore last --yes").exits(1).says("backup"));
}

#[test]
fn backup_dir_moves_the_journal() {
    let scene = Scene::config_maps(1);
    scene.run("--yes --backup-dir undo").succeeds();
    assert_eq!((runs(&scene.cli, "").len(), runs(&scene.cli, "--backup-dir undo").len()), (0, 1));
    scene.cli.run("restore last --yes --backup-dir undo").succeeds();
    assert!(scene.cluster.exists(&scene.targets[0]));
}

#[test]
fn journals_are_kept_for_90_days_and_other_files_for_ever() {
    let scene = Scene::config_maps(0);
    let run = |days| {
        scene.cluster.create(&expired(config_map(&scene.name, "again")));
        let id = scene.run("--yes").succeeds().json()["run"].take();
        backdate(&journals(&scene.cli).into_iter().max().unwrap(), days);
        id
    };
    let ids = || Vec::from_iter(runs(&scene.cli, "").into_iter().map(|mut run| run["run"].take()));
    run(91);
    let recent = run(89);
    assert_eq!(ids(), std::slice::from_ref(&recent), "a run prunes");

    run(91);
    let foreign = scene.cli.write(".local/state/kubectl-cleanup/notes-1.jsonl", "mine");
    backdate(&foreign, 400);
    scene.cli.run("history prune").succeeds();
    assert_eq!(ids(), [recent]);
    scene.cli.run("history prune --older-than 1d").succeeds();
    assert_eq!(journals(&scene.cli), [foreign]);
}

#[test]
fn a_run_that_is_due_to_be_pruned_can_still_be_restored() {
    let scene = Scene::config_maps(2);
    scene.run("--yes").succeeds();
    let journal = journals(&scene.cli).remove(0);
    backdate(&journal, 91);
    let [first, second] = scene.names()[..] else { unreachable!() };
    let id = runs(&scene.cli, "")[0]["run"].as_str().unwrap().to_owned();
    let restore =
        |flags: &str| scene.cli.run(format!("restore {id} --yes -o json {flags}")).succeeds();
    restore(&format!("cm/{first}")).has_steps("done", [first]);
    restore("").has_steps("done", [second]);
}

#[test]
fn a_watch_whose_journal_is_removed_begins_another() {
    let scene = Scene::config_maps(1);
    let mut run = scene.cli.spawn(scene.command("--watch --yes -o json"));
    run.wait_for_stdout("\"done\"");
    scene.cli.run("history prune --older-than 0s").succeeds();
    assert!(journals(&scene.cli).is_empty());

    let later = scene.cluster.create(&expired(config_map(&scene.name, "later")));
    scene.cluster.wait_until_gone(&later);
    run.stop(Signal::TERM).succeeds();
    scene.cli.run("restore last --yes -o json").succeeds().has_steps("done", ["later"]);
}

#[test]
fn nothing_more_is_deleted_on_the_strength_of_a_journal_that_has_gone() {
    let scene = Scene::config_maps(3);
    let folder = scene.cli.state_dir();
    scene.during_first_delete(Duration::ZERO, move |_| fs::remove_dir_all(&folder).unwrap());
    scene.assert_deleted(&scene.run("--yes --concurrency 1").succeeds(), 0..3);
    let restored = scene.cli.run("restore last --yes -o json").names("done");
    assert!(
        scene.names()[1..].iter().all(|name| restored.contains(&name.to_string())),
        "{restored:?}"
    );
}

#[test]
fn a_full_disk_does_not_stop_a_restore() {
    let scene = Scene::config_maps(2);
    scene.run("--yes").succeeds();
    let before = journals(&scene.cli);
    let restore = format!("trap '' XFSZ; ulimit -f 0; {} restore last --yes", binary().display());
    // The limit would hold for output to a file too.
    let restore =
        scene.cli.program("sh", "-c").arg(format!("({restore} && echo passed) 2>&1 | cat"));
    let restore = restore.run().stdout_has("passed");
    assert!(scene.targets.iter().all(|it| scene.cluster.exists(it)), "{restore}");
    assert_eq!(journals(&scene.cli), before);
}

#[test]
fn a_damaged_line_is_named_and_costs_only_its_own_object() {
    let scene = Scene::config_maps(3);
    let id = |flags: &str| scene.run(flags).succeeds().json()["run"].as_str().unwrap().to_owned();
    let damaged = id(&format!("--yes --exclude configmap/{}", scene.names()[2]));
    let (path, text) = (journals(&scene.cli).remove(0), on_disk(&scene.cli));
    let sound = id("--yes");
    fs::write(&path, text.replacen("\"backup\"", "\"back", 1)).unwrap();

    let file = path.file_name().unwrap().to_str().unwrap();
    let run = scene.cli.run(format!("restore {damaged} --yes -o json")).exits(1);
    run.stderr_has(file).stderr_has("line 2").has_steps("done", &scene.names()[1..2]);
    scene.cli.run("history").stdout_has(&sound).stderr_has(file);
    scene.cli.run("restore last --yes -o json").succeeds().has_steps("done", &scene.names()[2..]);
}

#[test]
fn damage_inside_an_encrypted_object_costs_only_that_object() {
    let scene = Scene::config_maps(2);
    scene.cli.run("key").succeeds();
    scene.run("--yes").succeeds();
    let (path, mut text) = (journals(&scene.cli).remove(0), on_disk(&scene.cli));
    let at = text.find("\\n-----END AGE").unwrap() - 100;
    let at = at + text[at..].find(|c: char| c.is_ascii_uppercase()).unwrap();
    text.replace_range(at..=at, "0");
    fs::write(path, text).unwrap();

    let run = scene.cli.run("restore last --yes -o json").exits(1);
    run.stderr_has("is damaged").has_steps("done", &scene.names()[1..]);
}

#[test]
fn a_damaged_run_is_still_the_last_one() {
    let scene = Scene::config_maps(2);
    scene.run(&format!("--yes --exclude cm/{}", scene.names()[1])).succeeds();
    let id = scene.run("--yes").succeeds().json()["run"].take();
    let path = journals(&scene.cli).into_iter().max().unwrap();
    let text = fs::read_to_string(&path).unwrap().replacen('\n', "\n{damage\n", 1);
    fs::write(path, text).unwrap();

    assert_eq!(scene.cli.run("history -o json").says("damaged").json()["runs"][0]["run"], id);
    scene.cli.run("restore last --yes").exits(1).says("damaged");
    assert!(!scene.cluster.exists(&scene.targets[0]) && scene.cluster.exists(&scene.targets[1]));
}
