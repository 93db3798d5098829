//! The process is interrupted or killed, or loses its disk or its output.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::Duration;

use e2e::{Fault, Request, Response, Signal, Value, When, binary, eventually, json};
use parking_lot::RwLock;

use crate::safety::scene::{Scene, each};

/// The policy lists metadata alone, and the backup whole objects.
fn list_for_the_backup() -> When {
    When::list("configmaps").and(|it| !it.header("accept").contains("PartialObjectMetadata"))
}

#[test]
fn a_signal_lets_the_delete_in_flight_finish_and_starts_no_other() {
    each([("SIGINT", (Signal::INT, 130)), ("SIGTERM", (Signal::TERM, 143))], |(signal, code)| {
        let scene = Scene::config_maps(3);
        let gate = scene.proxy.on(When::write(), Fault::hang());
        let mut run = scene.cli.spawn(scene.command("--yes --concurrency 1 -o json"));
        gate.wait_for_hits(1);
        run.signal(signal);
        run.wait_for_stderr("interrupted");
        gate.lift();

        let run = run.wait().exits(code).has_steps("planned", &scene.names()[1..]);
        scene.assert_deleted(&run, [0]);
        scene
            .cli
            .run("restore last --yes -o json")
            .succeeds()
            .has_steps("done", &scene.names()[..1]);
    });
}

#[test]
fn a_second_signal_does_not_wait_for_a_server_that_hangs() {
    let scene = Scene::config_maps(1);
    let gate = scene.proxy.on(When::write(), Fault::hang());
    let mut run = scene.cli.spawn(scene.command("--yes"));
    gate.wait_for_hits(1);
    run.signal(Signal::INT);
    run.wait_for_stderr("interrupted");
    run.signal(Signal::INT);
    run.wait_within(Duration::from_secs(30)).exits(130);
}

#[test]
fn after_sigkill_at_any_moment_restore_brings_everything_back() {
    const COUNT: usize = 24;
    let random = RandomState::new();
    let moments = (0..8).map(|round| {
        // The first rounds die around the backup, and the others among the deletes.
        let number = random.hash_one(round) as usize;
        let writes = if round < 2 { 0 } else { 1 + number % COUNT };
        let delay = Duration::from_micros((number >> 8) as u64 % 20_000);
        (format!("{delay:?} after {writes} writes"), (writes, delay))
    });
    each(moments, |(writes, delay)| {
        let scene = Scene::config_maps(COUNT);
        // Closing this waits for the deletes that the dead process left on their way.
        let open = Arc::new(RwLock::new(true));
        let (api, is_open) = (scene.cluster.api(), open.clone());
        let forward = Fault::respond_with(move |delete| {
            let is_open = is_open.read();
            Some(if *is_open {
                api.request("DELETE", &delete.path, &delete.json())
            } else {
                Response::failure(503, "closed")
            })
        });
        scene.proxy.on(When::delete("configmaps"), forward);

        let run = scene.cli.spawn(scene.command("--yes --concurrency 3"));
        scene.proxy.wait_for(When::list("namespaces"));
        eventually("the moment has come", || scene.proxy.count(When::write()) >= writes);
        std::thread::sleep(delay);
        run.stop(Signal::KILL);
        *open.write() = false;

        let gone = scene.gone();
        scene.cli.run("history").succeeds();
        let restore = scene.cli.run("restore last --yes -o json");
        if !gone.is_empty() {
            restore.succeeds().has_steps("done", gone);
        }
        let back = |target: &Value| scene.cluster.get(target)["data"] == target["data"];
        assert!(scene.targets.iter().all(back));
    });
}

#[test]
fn a_backup_folder_that_cannot_be_written_stops_every_delete() {
    let scene = Scene::config_maps(2);
    // Permissions would not stop a test that runs as root.
    scene.cli.write("file", "");
    let run = scene.run("--yes --backup-dir file/undo").exits(1).has_steps("failed", scene.names());
    scene.assert_no_writes(&run.says("file/undo").says("--no-backup"));
    scene.assert_deleted(&scene.run("--yes --backup-dir file/undo --no-backup").succeeds(), 0..2);
}

#[test]
fn a_disk_that_fills_up_in_the_middle_of_the_backup_stops_every_delete() {
    let scene = Scene::config_maps(20);
    let large = json!({"data": {"key": "x".repeat(100_000)}});
    scene.targets.iter().for_each(|target| drop(scene.cluster.patch(target, large.clone())));
    // Compiles the policy while there is room.
    scene.run("--dry-run").succeeds();
    let limited = r#"-c 'trap "" XFSZ; ulimit -f 1024; exec "$@"' sh"#;
    let command = format!("{limited} '{}' {}", binary().display(), scene.command("--yes -o json"));
    let run = scene.cli.program("sh", command).run().exits(1).has_steps("failed", scene.names());
    scene.assert_no_writes(&run.says("cannot write the journal"));
    scene.cli.run("history").succeeds();
}

#[test]
fn an_object_that_cannot_be_fetched_for_the_backup_stays() {
    let scene = Scene::config_maps(1);
    scene.proxy.on(list_for_the_backup(), Fault::status(500));
    let run = scene.run("--yes").exits(1).has_steps("failed", scene.names());
    scene.assert_no_writes(&run.says("cannot back it up"));
}

#[test]
fn a_backup_that_fails_on_a_later_page_deletes_only_what_it_saved() {
    const FIRST_PAGE: usize = 500;
    let scene = Scene::config_maps(FIRST_PAGE + 20);
    let is_first_page = |it: &Request| it.parameter("continue").is_empty();
    scene.proxy.on(list_for_the_backup().and(move |it| !is_first_page(it)), Fault::status(500));
    let (saved, unsaved) = (&scene.names()[..FIRST_PAGE], &scene.names()[FIRST_PAGE..]);

    let run = scene.run("--yes").exits(1).has_steps("failed", unsaved);
    scene.assert_deleted(&run.says("cannot back it up"), 0..FIRST_PAGE);
    let backups = scene.proxy.count(list_for_the_backup().and(is_first_page));
    assert_eq!(backups, 1, "one plan is backed up with one list");
    scene.cli.run("restore last --yes -o json").succeeds().has_steps("done", saved);
}

#[test]
fn a_closed_stdout_is_never_a_success_and_loses_no_backup() {
    each(["table", "name", "json"].map(|format| (format, format)), |format| {
        let scene = Scene::config_maps(3);
        let command = scene.command(&format!("--yes --concurrency 1 -o {format}"));
        let run = scene.cli.command(command).closed_stdout().run().never_says("panicked");
        assert!(run.code.is_some_and(|code| code != 0), "{run}");
        scene.cli.run("restore last --yes");
        assert!(scene.targets.iter().all(|target| scene.cluster.exists(target)), "{run}");
    });
}
