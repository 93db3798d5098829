//! A run file is checked whole before a cluster is asked anything.

use e2e::*;

#[test]
fn a_mistake_names_its_line_and_nothing_is_read() {
    let proxy = Proxy::start(Cluster::shared());
    let cli = proxy.cli();
    let good = "policies:\n- policy: finished\n";
    let second = |rest: &str| format!("{good}- policy: {rest}\n");
    let default =
        |line: &str, policy: &str| format!("defaults:\n  {line}\n{good}- policy: {policy}\n");
    let cases = [
        (second("finishd"), 3, "did you mean `finished`"),
        (second("./absent.yaml"), 3, "absent.yaml"),
        (second("[finished, unused]"), 3, "one `policy`"),
        (second("finished\n  older-then: 3d"), 4, "did you mean `older-than`"),
        (second("finished\n  older-than: 3 days ago"), 4, "3 days ago"),
        (second("finished\n  older-than:"), 4, "empty value"),
        (second("finished\n  older-than: [1d, 2d]"), 4, "not a list"),
        (second("finished\n  older-than: 1d\n  older-than: 2d"), 5, "older-than"),
        (second("finished\n  selector: ''"), 4, "empty value"),
        (second("finished\n  selector: ! kept"), 4, "in quotes"),
        (second("finished\n  selector: !\tkept"), 4, "in quotes"),
        (second("finished\n  selector: !\n    kept"), 4, "in quotes"),
        (second("finished\n  selector: ! # not\n\n    # these\n    kept"), 4, "in quotes"),
        (second("finished\n  selector: ! |\n    kept"), 4, "in quotes"),
        (second("finished\n  selector: ! >2- # not\n\n    kept"), 4, "in quotes"),
        (second("finished\n  exclude-namespace: [a b]"), 4, "commas"),
        (default("selector: a", "where\n  targets: cm"), 6, "nothing says which"),
        (second("finished\n  include: []"), 4, "empty list"),
        (second("finished\n  exclude: {a: b}"), 4, "a list of them"),
        (second("finished\n  exclude: '@absent.txt'"), 4, "absent.txt"),
        (second("finished\n  all-namespaces: yes"), 4, "`true` or `false`"),
        (second("finished\n  namespace: a\n  all-namespaces: true"), 5, "cannot be used with"),
        (second("finished\n  max-deletes: -1"), 4, "-1"),
        (second("finished\n  timeout: 1m"), 4, "under `defaults`"),
        (second("unused\n  older-than: 1d\n  kinds: [cm, bogus]"), 5, "bogus"),
        (second("where\n  targets: pods\n  expression: object.("), 5, "expression"),
        (second("unused\n  after: finishd"), 4, "did you mean `finished`"),
        (second("unused\n  name: me\n  after: me"), 5, "no earlier entry"),
        (second("unused\n  name: finished"), 4, "is called `finished` too"),
        (second("unused\n  name: Two words"), 4, "Two words"),
        (default("after: finished", "unused"), 2, "for one entry"),
        (second("finished\n  yes: true"), 4, "cannot come from a file"),
        (format!("{good}- older-than: 1d\n"), 3, "no `policy`"),
        (format!("{good}- unused\n"), 3, "keys and values"),
        (format!("{good}default: {{}}\n"), 3, "default"),
        ("policies: []\n".to_owned(), 1, "from 1 to 100"),
        (format!("policies:\n{}", "- policy: finished\n".repeat(101)), 2, "from 1 to 100"),
        (default("yes: true", "unused"), 2, "cannot come from a file"),
        (default("no-backup: true", "unused"), 2, "cannot come from a file"),
        (default("server: https://127.0.0.1:1", "unused"), 2, "cannot come from a file"),
        (default("kubeconfig: other", "unused"), 2, "cannot come from a file"),
        (default("contexts: '*'", "unused"), 2, "cannot come from a file"),
        (default("timeout: soon", "unused"), 2, "soon"),
        (default("idle: 3d", "unused"), 2, "takes no `idle`"),
        (default("exclude-namespace: prod", "wait-pvs"), 2, "does not suit the policy at"),
        (default("namespace: web", "stale-local-pvs\n  storage-class: a"), 2, "does not suit"),
    ];
    for (text, line, cause) in cases {
        cli.write("cleanup.yaml", text);
        let output = cli.run("run cleanup.yaml --yes").exits(2);
        output.stderr_has(&format!("error: cleanup.yaml:{line}:")).stderr_has(cause);
    }
    assert_eq!(proxy.count(When::any()), 0);
}

#[test]
fn a_mistake_does_not_show_the_webhook() {
    let cli = Cli::without_kubeconfig();
    for defaults in ["\n  webhook:https://localhost/secret", " {webhook:https://localhost/secret}"]
    {
        cli.write("cleanup.yaml", format!("defaults:{defaults}\npolicies: [{{policy: finished}}]"));
        cli.run("run cleanup.yaml").exits(2).stderr_has("a space").never_says("secret");
    }
}

#[test]
fn a_default_that_is_also_a_parameter_must_say_which_it_is() {
    let cli = Cluster::shared().cli();
    let parameters = "parameters: {notice: {type: string, default: a}}";
    cli.write("rule.yaml", format!("rule: a\ndelete: cm\n{parameters}\nwhen: 'false'"));
    let run = |key: &str| {
        cli.write(
            "cleanup.yaml",
            format!("defaults: {{{key}: 1d}}\npolicies: [{{policy: rule.yaml}}]"),
        );
        cli.run("run cleanup.yaml --dry-run -o json")
    };
    run("notice").exits(2).stderr_has("host-notice");
    assert_eq!(run("host-notice").succeeds().json()["members"][0]["filters"]["notice"], "1d");
    cli.run("cleanup.yaml").exits(2).stderr_has("kubectl cleanup run cleanup.yaml");
}

#[test]
fn a_file_past_the_limits_is_refused() {
    let cli = Cli::without_kubeconfig();
    let deep = format!(
        "policies:\n- {{policy: finished, exclude: {}a{}}}",
        "[".repeat(99),
        "]".repeat(99)
    );
    let large = format!("policies:\n- policy: finished\n{}", "# padding\n".repeat(30_000));
    for (text, cause) in
        [(deep, "cleanup.yaml:2"), (large, "larger than"), (String::new(), "empty")]
    {
        cli.write("cleanup.yaml", text);
        cli.run("run cleanup.yaml --dry-run").exits(2).stderr_has(cause);
    }
}

#[test]
fn a_filter_on_the_command_line_is_refused_rather_than_ignored() {
    let cli = Cli::without_kubeconfig();
    cli.write("cleanup.yaml", "policies:\n- policy: finished\n");
    cli.run("run cleanup.yaml -n web --yes").exits(2).stderr_has("belongs in the file");
    cli.run("run cleanup.yaml --watch").exits(2).stderr_has("needs `--yes`");
    cli.run("run cleanup.yaml --bind hub=a").exits(2).stderr_has("has no role `hub`");
}

#[test]
fn a_value_means_what_it_would_on_the_command_line() {
    let cli = Cluster::shared().cli();
    let entry =
        "{policy: finished, namespace: 010, exclude-namespace: [1.10, 0x1f, no], max-deletes: 7}";
    cli.write("cleanup.yaml", format!("defaults: {{all-namespaces: true}}\npolicies: [{entry}]"));
    let plan = cli.run("run cleanup.yaml --dry-run -o json").succeeds().json();
    assert_eq!(plan["members"][0]["namespace"], "010");
    assert_eq!(plan["members"][0]["filters"]["excludeNamespace"], json!(["1.10", "0x1f", "no"]));
    assert_eq!(plan["members"][0]["filters"]["maxDeletes"], 7);
}
