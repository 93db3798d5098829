//! `policy test` with a component that is already built.

use e2e::{Cli, Output, repository};

const VOLUMES: &str = "
objects:
  - {apiVersion: v1, kind: Node, metadata: {name: alive, labels: {kubernetes.io/hostname: alive}}}
  - apiVersion: v1
    kind: PersistentVolume
    metadata: {name: pv-1, creationTimestamp: 2029-12-31T00:00:00Z}
    spec:
      local: {path: /mnt/disk}
      storageClassName: local
      persistentVolumeReclaimPolicy: Delete
      nodeAffinity:
        required:
          nodeSelectorTerms:
            - matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [gone]}]
    status: {phase: Available}
";
const DELETED: &str = "expect: {steps: [{action: delete, name: pv-1}]}";

fn with_built_in(name: &str) -> Cli {
    let cli = Cli::without_kubeconfig();
    let built_in = repository().join(format!("kubectl-cleanup/embedded/policies/{name}.wasm"));
    cli.write("policy.wasm", std::fs::read(built_in).unwrap());
    cli
}

fn case(arguments: &str, rest: &str) -> String {
    format!("arguments: --storage-class local {arguments}\n{rest}{VOLUMES}")
}

fn test(case: impl AsRef<[u8]>) -> Output {
    let cli = with_built_in("stale-local-pvs");
    cli.write("cases/a.yaml", case);
    cli.run("policy test policy.wasm")
}

#[test]
fn a_failure_shows_the_difference() {
    let wrong_reason =
        test(case("", "expect: {steps: [{name: pv-1, reason: it is old}]}")).exits(1);
    let wrong_reason = wrong_reason.stdout_has("a.yaml").stdout_has("1 failed");
    let changed: Vec<_> = wrong_reason
        .stdout
        .lines()
        .map(str::trim)
        .filter(|line| line.contains("reason:"))
        .collect();
    assert!(changed[0].starts_with('-') && changed[0].ends_with("it is old"), "{wrong_reason}");
    assert!(changed[1].starts_with('+') && changed[1].contains("gone"), "{wrong_reason}");

    test(case("", "expect: {steps: []}")).exits(1).stdout_has("name: pv-1");
    test(case("", "expect: {steps: [{name: pv-1}, {name: pv-1}]}")).exits(1);
    test(case("", "expect: {steps: [{name: pv-1, acton: delete}]}")).exits(1).stdout_has("acton");
    test(case("--older-than 1w", "expect: {kept: []}")).exits(1).stdout_has("too recent");
}

#[test]
fn the_time_is_fixed_and_the_guard_is_real() {
    test(case("--older-than 1d", DELETED)).succeeds();
    let kept = "expect: {kept: [{name: pv-1}]}";
    test(case("--older-than 1d", &format!("now: 2029-12-31T23:59:59Z\n{kept}"))).succeeds();
    test(case("--exclude pv/pv-1", kept)).succeeds();
    let marked = "name: pv-1, labels: {kubectl-cleanup/keep: 'true'}, creation";
    test(case("", kept).replace("name: pv-1, creation", marked)).succeeds();
}

#[test]
fn an_error_fails_a_case_that_does_not_expect_it() {
    let without_nodes = |rest: &str| case("", rest).replace("kind: Node", "kind: Other");
    test(without_nodes("expect: {steps: []}")).exits(1).stdout_has("--allow-no-nodes");
    test(without_nodes("expect: {errors: [--allow-no-nodes]}")).succeeds();
    test(case("", "expect: {steps: [{name: pv-1}], errors: [anything]}")).exits(1);
    test(case("--no-such-flag", "expect: {}")).exits(1).stdout_has("--no-such-flag");
}

#[test]
fn a_case_can_hold_other_clusters() {
    let cli = Cli::without_kubeconfig();
    cli.write("policy.wasm", crate::authoring::frozen::component());
    let maps = "[{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: default}}]";
    let test = |cluster: &str| {
        let expect = "expect: {notes: [ConfigMap, 1 on far]}";
        cli.write("a.yaml", format!("objects: {maps}\nclusters: {{{cluster}: {maps}}}\n{expect}"));
        cli.run("policy test policy.wasm a.yaml")
    };
    test("far/clusters/a").succeeds();
    test("far/clusters/b").exits(1).stdout_has("far/clusters/a");
    test("nobody").exits(1).stdout_has("nobody");
}

#[test]
fn a_case_is_read_however_it_was_saved() {
    let clean = case("", DELETED);
    test(format!("\u{feff}# A comment\n---\n---\n{clean}---\n").replace('\n', "\r\n"))
        .succeeds()
        .stdout_has("1 passed");
    test(format!("{clean}---\n{clean}")).succeeds().stdout_has("2 passed");
    test(clean.replace("--storage-class local", "[--storage-class, local]")).succeeds();
}

#[test]
fn cases_are_found_in_files_and_folders_and_one_failure_stops_no_other() {
    let cli = with_built_in("stale-local-pvs");
    cli.write("more/a.yaml", case("", "expect: {}"));
    cli.write("more/deep/classes.txt", "local\n");
    cli.write("more/deep/b.yml", case("", DELETED).replace("class local", "class @classes.txt"));
    cli.write("c.yaml", case("", DELETED));
    cli.run("policy test policy.wasm more c.yaml").exits(1).stdout_has("2 passed, 1 failed");
}

#[test]
fn a_broken_or_missing_case_is_never_a_pass() {
    let broken = [
        (case("", ""), "expect"),
        (case("", "expect: {step: []}"), "step"),
        (case("", "expect: {steps: [{action: delete}]}"), "name"),
        (case("", "now: yesterday\nexpect: {}"), "now"),
        (case("'", "expect: {}"), "quote"),
        ("objects: [{kind: Node}]\nexpect: {}".to_owned(), "apiVersion"),
        ("expect: [".to_owned(), "line"),
        ("# Nothing yet\n".to_owned(), "no case"),
    ];
    for (text, cause) in broken {
        test(text).exits(1).stderr_has("a.yaml").stderr_has(cause);
    }
    let cli = with_built_in("stale-local-pvs");
    cli.run("policy test policy.wasm").exits(1).stderr_has("cases");
    cli.write("cases/notes.txt", "");
    cli.run("policy test policy.wasm").exits(1).stderr_has("no case");
}
