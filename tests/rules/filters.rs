//! `--include`, `--include-namespace`, and `@FILE` for them and the exclusions.

use e2e::objects::*;
use e2e::*;

use crate::rules::support::*;

/// Two namespaces, in each of which `a`, `b-1` and `b-2` have expired.
fn expired() -> [String; 2] {
    [(); 2].map(|()| {
        let ns = config_maps(&[]);
        let mark = json!({"metadata": {"annotations": {"janitor/expires": "2020-01-01"}}});
        Cluster::shared()
            .create_all(["a", "b-1", "b-2"].map(|it| merged(config_map(&ns, it), mark.clone())));
        ns
    })
}

#[test]
fn only_what_is_included_and_not_excluded_goes() {
    let ([ns, other], cli) = (expired(), Cluster::shared().cli());
    cli.write("objects", "\u{feff}# from kubectl get -o name\r\nconfigmap/a\r\n\r\ncm/b-1\r\n");
    cli.write("namespaces", format!("{ns}\n"));
    cli.write("other", format!("{other}\n"));
    let cases: [(_, &[_]); _] = [
        (format!("--include-namespace {ns} --include 'cm/b-*'"), &["b-1", "b-2"]),
        (format!("--include-namespace {ns} --include 'cm/b-*' --exclude cm/b-1"), &["b-2"]),
        (format!("--include-namespace {ns} --include pod/a"), &[]),
        ("--include-namespace @namespaces --include @objects".to_owned(), &["a", "b-1"]),
        (
            format!(
                "--include-namespace {ns},{other} --exclude-namespace @other --exclude @objects"
            ),
            &["b-2"],
        ),
    ];
    for (flags, going) in cases {
        cli.run(format!("expired cm -A {flags} {PLAN}")).succeeds().has_steps("planned", going);
    }
    let out = cli.run(format!("expired cm -n {ns} --include cm/a,cm/typo {AT_ONCE}"));
    out.succeeds().has_steps("done", ["a"]).says("`--include cm/typo` matches nothing");
    assert!(exists(&ns, "b-1") && exists(&other, "a"));
}

#[test]
fn an_included_object_brings_what_must_go_before_it_and_not_the_reverse() {
    let plan = |object: &str| {
        let command = format!("finished --include {object} -o json -f");
        Cli::without_kubeconfig().command(command).arg(repository().join("examples/cluster")).run()
    };
    plan("job/migrate").succeeds().has_steps("planned", ["migrate", "migrate-x7k2p"]);
    plan("pod/migrate-x7k2p").succeeds().has_no_steps();
}

#[test]
fn a_list_that_spares_is_understood_or_refused_with_its_line() {
    let ns = config_maps(&["12", "15", "16"].map(|name| (name, json!({}))));
    let rule = "rule: a\ndelete: cm\nparameters: {open: {type: list}}\n\
        when: '!(object.metadata.name in params.open)'";
    let cli = with_rule(rule);
    let plan = |list: &str, flags: &str| {
        cli.write("list", list);
        cli.run(format!("./rule.yaml -n {ns} {flags} {PLAN}"))
    };
    for list in ["[12,15]", "\"12\"\r\n'15'\r\n", "12 #note\n15"] {
        plan(list, "--open @list").succeeds().has_steps("planned", ["16"]);
    }
    for list in ["1\n12 15", "1\n12\tfix\n15\tfeature"] {
        plan(list, "--open @list").exits(2).stderr_has("line 2");
    }
    plan("cm/15 #why", "--open 12 --exclude @list").succeeds().has_steps("planned", ["16"]);
    plan("", "--open '12 15'").exits(2).stderr_has("may not be one item");
}

#[test]
fn a_list_that_is_empty_or_wrong_is_refused() {
    let cli = Cluster::shared().cli();
    cli.write("empty", "# nothing\n");
    cli.write("bare", "settings\n");
    let slips = [
        "--include @empty",
        "--include ''",
        "--include-namespace @missing",
        "--exclude @bare",
        "--include nosuch/a",
    ];
    for slip in slips {
        cli.run(format!("expired cm -A {slip} --dry-run")).exits(2);
    }
}

#[test]
fn a_file_is_read_again_for_a_saved_plan_and_under_watch() {
    let ([ns, other], cli) = (expired(), Cluster::shared().cli());
    cli.write("spared", "cm/a\n");
    let plan = cli.run(format!("expired cm -n {ns} --exclude @spared {PLAN}"));
    cli.write("plan.json", plan.succeeds().has_steps("planned", ["b-1", "b-2"]).stdout);
    cli.write("spared", "cm/a\ncm/b-1\n");
    cli.run(format!("apply plan.json {AT_ONCE}")).succeeds().has_steps("done", ["b-2"]);

    let mut watch = cli.spawn(format!("expired cm -n {other} --exclude @spared --watch --yes"));
    watch.wait_for_stdout("b-2");
    cli.write("spared", "cm/a\ncm/b-1\ncm/c\n");
    let mark = json!({"metadata": {"annotations": {"janitor/expires": "2020-01-01"}}});
    for name in ["c", "d"] {
        Cluster::shared().create(&merged(config_map(&other, name), mark.clone()));
    }
    Cluster::shared().wait_until_gone(&config_map(&other, "d"));
    watch.stop(Signal::TERM).succeeds();
    assert!(exists(&other, "c"));
}
