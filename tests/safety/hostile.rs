//! A policy can do only what it declared, and can neither hang nor crash the host.

use e2e::objects::{config_map, merged};
use e2e::{Fault, Value, When, json};

use crate::safety::guest::{Guest, config_maps_in, query};
use crate::safety::scene::*;

const FOREVER: &str = "(loop $again (br $again))";

type Misdeed = fn(Guest) -> Guest;

/// It has proposed a valid delete, so that any misdeed after that has something to void.
fn deleter(scene: &Scene) -> Guest {
    Guest::granted("read delete", "configmaps").read(config_maps_in(&scene.name)).delete(0)
}

/// Each case is named by what the error must say.
fn assert_stopped(cases: &[(&'static str, Misdeed)]) {
    each(cases.iter().map(|case| (case.0, *case)), |(cause, misdeed)| {
        let scene = Scene::config_maps(1);
        let run = misdeed(deleter(&scene)).run(&scene.cli, "--yes -o json");
        let run = run.exits(1).has_no_steps().stderr_has(cause).never_says("panicked");
        scene.assert_no_writes(&run);
        let elsewhere = |it: &e2e::Request| it.verb != "discover" && it.resource != "configmaps";
        assert_eq!(scene.proxy.count(When::any().and(elsewhere)), 0, "{run}");
    });
}

fn reading(guest: Guest, patch: Value) -> Guest {
    guest.read(merged(query("configmaps"), patch))
}

fn creating(guest: Guest, namespace: &str, name: &str) -> Guest {
    let (of, body) = (&query("configmaps")["type"], config_map(namespace, name));
    guest.propose(json!({"action": "create", "type": of, "body": body}))
}

fn may(guest: Guest, verb: &str) -> Guest {
    guest.grant(json!({"verbs": [verb], "resources": ["configmaps"]}))
}

#[test]
fn without_a_misdeed_the_same_policy_deletes() {
    let scene = Scene::config_maps(1);
    scene.assert_deleted(&deleter(&scene).run(&scene.cli, "--yes -o json").succeeds(), [0]);
}

#[test]
fn a_policy_that_never_returns_is_stopped() {
    assert_stopped(&[
        ("time limit", |guest| guest.code(FOREVER)),
        ("time limit", |guest| guest.code("(call $block (call $timer (i64.const 3600000000000)))")),
    ]);
}

#[test]
fn a_policy_that_crashes_or_floods_is_stopped() {
    const STEP: &str = r#"{"action": "delete", "target": 0, "reason": "again"}"#;
    assert_stopped(&[
        ("unreachable", |guest| guest.code("unreachable")),
        ("stack", |guest| guest.code("(call $recurse)")),
        ("out of bounds", |guest| guest.code("(call $note (i32.const 16) (i32.const 0x1000000))")),
        ("memory limit", |guest| {
            guest.code("(loop $more (drop (memory.grow (i32.const 256))) (br $more))")
        }),
        ("steps, notes and parts", |guest| {
            guest.with_text("(loop $more (call $note TEXT) (br $more))", "again")
        }),
        ("steps, notes and parts", |guest| {
            guest.with_text("(loop $more (drop (call $propose TEXT)) (br $more))", STEP)
        }),
        ("steps and notes pass the limit", |guest| {
            guest.code(
                "(loop $more (call $note (i32.const 0x200000) (i32.const 0x100000)) (br $more))",
            )
        }),
        ("lists", |guest| {
            guest.with_text(
                "(loop $more (drop (call $open TEXT)) (br $more))",
                config_maps_in("default"),
            )
        }),
    ]);
}

#[test]
fn a_policy_that_goes_beyond_its_grants_is_stopped() {
    assert_stopped(&[
        ("no grant to read secrets", |guest| guest.read(query("secrets"))),
        ("no grant to read configmaps on other", |guest| {
            reading(guest, json!({"cluster": {"role": "other"}}))
        }),
        ("no grant to read configmaps on main/a", |guest| {
            reading(guest, json!({"cluster": {"role": "main", "prefix": "/a"}}))
        }),
        ("no grant to delete", |guest| {
            guest.manifest(json!({"grants": [{"verbs": ["read"], "resources": ["*"]}]}))
        }),
        ("no grant to patch", |guest| guest.patch(0, json!({"data": null}))),
        ("no grant to create", |guest| creating(guest, "default", "new")),
        ("no grant to clear-finalizers", |guest| {
            guest.propose(json!({"action": "delete", "target": 0, "clearFinalizers": true}))
        }),
        ("no grant to clear-finalizers", |guest| {
            may(guest, "patch").patch(0, json!({"metadata": {"finalizers": null}}))
        }),
    ]);
}

#[test]
fn a_policy_cannot_name_what_it_has_not_read_or_leave_a_path() {
    assert_stopped(&[
        ("has not read", |guest| guest.delete(2)),
        ("has not read", |guest| guest.with_text("(call $keep (i32.const -1) TEXT)", "mine")),
        ("has not been proposed", |guest| {
            guest.propose(json!({"action": "delete", "target": 1, "after": [1]}))
        }),
        ("unknown field `name`", |guest| {
            guest.propose(json!({"action": "delete", "target": 0, "name": "spared"}))
        }),
        ("has no reason", |guest| {
            guest.propose(json!({"action": "delete", "target": 1, "reason": " "}))
        }),
        ("metadata.resourceVersion", |guest| {
            may(guest, "patch").patch(0, json!({"metadata": {"resourceVersion": null}}))
        }),
        ("`..` is not a valid name", |guest| reading(guest, json!({"namespace": ".."}))),
        ("`../secrets` is not a valid name", |guest| reading(guest, json!({"name": "../secrets"}))),
        ("`%2e%2e` is not a valid name", |guest| creating(may(guest, "create"), "%2e%2e", "new")),
        ("not a valid resource", |guest| {
            reading(guest, json!({"type": {"resource": "configmaps/../secrets"}}))
        }),
        ("not a valid label", |guest| reading(guest, json!({"labels": {"a": "b&watch=true"}}))),
        ("not a valid path prefix", |guest| {
            let guest =
                guest.grant(json!({"verbs": ["read"], "resources": ["*"], "prefix": "/a/*"}));
            reading(guest, json!({"cluster": {"role": "main", "prefix": "/a/.."}}))
        }),
    ]);
}

#[test]
fn a_patch_cannot_hand_an_object_to_the_garbage_collector() {
    let scene = Scene::config_maps(1);
    let nobody = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "none", "uid": "none"});
    let guest = Guest::granted("read patch", "configmaps")
        .read(config_maps_in(&scene.name))
        .patch(0, json!({"metadata": {"ownerReferences": [nobody]}}));
    scene.assert_no_writes(&guest.run(&scene.cli, "--yes -o json").exits(1).has_no_steps());
}

#[test]
fn a_failed_read_voids_the_plan_of_a_policy_that_ignores_it() {
    let cases: [(_, (&str, Misdeed)); 3] = [
        ("swallowed", ("nodes", |guest| guest.read(query("nodes")))),
        (
            "never looked at",
            ("nodes", |guest| guest.with_text("(drop (call $open TEXT))", query("nodes"))),
        ),
        ("not served", ("gadgets", |guest| guest.read(query("gadgets")))),
    ];
    each(cases, |(resource, misdeed)| {
        let scene = Scene::config_maps(1);
        scene.proxy.on(When::list("nodes"), Fault::status(403));
        let guest = deleter(&scene).grant(json!({"verbs": ["read"], "resources": [resource]}));
        let run = misdeed(guest).run(&scene.cli, "--yes -o json").exits(1).has_no_steps();
        scene.assert_no_writes(&run.stderr_has(&format!("cannot list {resource}")));
    });
}

#[test]
fn a_policy_sees_no_secret_data_no_environment_and_no_files() {
    let scene = Scene::config_maps(0);
    let applied = "kubectl.kubernetes.io/last-applied-configuration";
    scene.cluster.create(&annotated(secret(&scene.name, "password"), applied, SECRET_DATA));
    let guest = Guest::granted("read", "secrets")
        .with_text(
            "(call $echo (call $open TEXT))",
            merged(query("secrets"), json!({"namespace": scene.name})),
        )
        .code("(call $variables (i32.const 0)) (call $expect-none)")
        .code("(call $arguments (i32.const 0)) (call $expect-none)")
        .code("(call $folders (i32.const 0)) (call $expect-none)");
    guest.run(&scene.cli, "--dry-run").succeeds().says("password").never_says(SECRET_DATA);
}

#[test]
fn a_policys_words_cannot_drive_the_terminal() {
    const WORDS: &str = "before\x1b[2J\x1b]0;title\x07\u{9b}1A\r\x08\u{202e}\nforged";
    let scene = Scene::config_maps(1);
    let mut guest = Guest::granted("read delete", "configmaps")
        .manifest(json!({"summary": WORDS, "help": WORDS, "version": WORDS}))
        .read(config_maps_in(&scene.name))
        .propose(json!({"action": "delete", "target": 0, "reason": WORDS, "tag": WORDS}))
        .with_text("(call $keep (i32.const 1) TEXT)", WORDS);
    for call in ["note", "warn", "problem"] {
        guest = guest.with_text(&format!("(call ${call} TEXT)"), WORDS);
    }
    // Debugging output may have several lines.
    let guest = guest.with_text("(call $log TEXT)", WORDS.replace('\n', " "));
    scene.cli.write("guest.wasm", guest.build());

    let commands = [
        "./guest.wasm --help",
        "policy show ./guest.wasm",
        "./guest.wasm --dry-run --show-kept -v 9",
        "./guest.wasm --dry-run --show-kept -o json",
        "./guest.wasm --dry-run --show-kept -o yaml",
        "./guest.wasm --yes",
        "history last",
    ];
    for command in commands {
        let run = scene.cli.run(command).says("before");
        let drives = |c: char| (c.is_control() && c != '\n') || c == '\u{202e}';
        assert!(
            !run.stdout.contains(drives) && !run.stderr.contains(drives),
            "{:?}",
            run.to_string()
        );
        let is_prose = command.contains("--help") || command.contains("policy show");
        assert!(is_prose || !run.to_string().contains("\nforged"), "{run}");
    }
}

#[test]
fn a_file_that_is_no_policy_is_refused_before_any_request() {
    let guest = || Guest::granted("read", "configmaps");
    let whole = guest().build();
    let newer = r#"(component (import "wasi:http/types@0.2.0" (instance (export "f" (func)))))"#;
    let cases = [
        ("empty", (Vec::new(), "not a WebAssembly component")),
        ("text", (b"#!/bin/sh\n".to_vec(), "not a WebAssembly component")),
        ("cut short", (whole[..whole.len() / 2].to_vec(), "not a valid WebAssembly component")),
        ("a plain module", (wat::parse_str("(module)").unwrap(), "not a policy")),
        ("another world", (wat::parse_str(newer).unwrap(), "not a policy")),
        ("no manifest", (guest().while_describing("unreachable").build(), "manifest")),
        (
            "an early call",
            (
                guest().while_describing("(call $note (i32.const 0) (i32.const 0))").build(),
                "outside `evaluate`",
            ),
        ),
        ("an unknown field", (guest().manifest(json!({"onlyOn": "fridays"})).build(), "onlyOn")),
        ("a path for a name", (guest().manifest(json!({"name": "../x"})).build(), "../x")),
    ];
    let scene = Scene::config_maps(0);
    each(cases, |(bytes, cause)| {
        let cli = scene.proxy.cli();
        cli.write("guest.wasm", bytes);
        cli.run("./guest.wasm --yes").exits(1).stderr_has("guest.wasm").stderr_has(cause);
    });
    assert_eq!(scene.proxy.count(When::any()), 0);
}
