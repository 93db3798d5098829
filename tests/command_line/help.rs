//! Help, wrong usage, and choosing a policy.

use std::fs;

use e2e::{Cli, Cluster, Proxy, When, repository};

use crate::command_line::litter::Litter;

const BUILT_IN: [&str; 8] = [
    "expired",
    "finished",
    "fleet-drain",
    "stale-local-pvs",
    "unused",
    "upsync-orphans",
    "vela-trackers",
    "wait-pvs",
];

fn component() -> Vec<u8> {
    fs::read(repository().join("kubectl-cleanup/embedded/policies/stale-local-pvs.wasm")).unwrap()
}

#[test]
fn help_speaks_of_kubectl_cleanup_and_shows_parameters_as_flags() {
    let cli = Cli::without_kubeconfig();
    cli.run("--help").succeeds().stdout_has("kubectl cleanup").stdout_has("stale-local-pvs");
    let help = cli.run("stale-local-pvs --help").succeeds();
    let help =
        help.stdout_has("kubectl cleanup stale-local-pvs").stdout_has("--storage-class <NAME>");
    help.stdout_has("The storage classes whose").stdout_has("--dry-run").never_says("--kubeconfig");
    cli.run("options").succeeds().stdout_has("--kubeconfig").stdout_has("--backup-dir");
    cli.run("delete --help").succeeds().stdout_has("--grace-period").never_says("--kubeconfig");
}

#[test]
fn policies_are_listed_and_shown_with_their_grants() {
    let cli = Cli::without_kubeconfig();
    BUILT_IN
        .into_iter()
        .fold(cli.run("policy list").succeeds(), |list, name| list.stdout_has(name));
    let shown = cli.run("policy show stale-local-pvs").succeeds().stdout_has("storage-class");
    shown.stdout_has("persistentvolumes").stdout_has("nodes").stdout_has("delete");
}

#[test]
fn help_and_listing_compile_nothing_and_a_run_does() {
    let litter = Litter::new(0);
    let cli = litter.cluster.cli();
    let cache = cli.home().join("cache");
    let compiles = |arguments: &str| {
        cli.command(arguments).env("XDG_CACHE_HOME", &cache).run().succeeds();
        cache.exists() && !cli.program("find", "cache -type f").run().succeeds().stdout.is_empty()
    };
    for arguments in ["--help", "unused --help", "policy list", "policy show stale-local-pvs"] {
        assert!(!compiles(arguments), "{arguments}");
    }
    assert!(compiles(&litter.policy("--dry-run")));
}

#[test]
fn a_path_to_a_component_runs_like_a_built_in_policy() {
    let litter = Litter::new(1);
    let cli = litter.cluster.cli();
    cli.write("mine.wasm", component());
    cli.run("./missing.wasm").exits(1).stderr_has("cannot read ./missing.wasm");
    cli.run("./mine.wasm --help").succeeds().stdout_has("--storage-class");
    let run = cli.run(format!("mine.wasm --storage-class {} --yes -o json", litter.class));
    run.succeeds().has_steps("done", litter.names());
    litter.assert_cleaned();
}

#[test]
fn wrong_usage_exits_2_names_the_mistake_and_sends_nothing() {
    let proxy = Proxy::start(Cluster::shared());
    let cli = proxy.cli();
    let flags = [
        ("--frobnicate", "--frobnicate"),
        ("-o xml", "xml"),
        ("--dry-run=maybe", "maybe"),
        ("--older-than soon", "soon"),
        ("--settle -1s", "-1"),
        ("--timeout 5x", "5x"),
        ("--max-deletes many", "many"),
        ("--concurrency 0", "--concurrency"),
        ("--qps fast", "fast"),
        ("-l 'tier in (a'", "tier in (a"),
        ("--exclude pv-1", "TYPE/NAME"),
        ("--exclude-namespace '['", "--exclude-namespace"),
        ("--bind nonsense", "--bind"),
        ("--as-group admins", "--as"),
        ("-n default", "-n"),
        ("-A", "-A"),
    ];
    let flags = flags
        .map(|(flags, named)| (format!("stale-local-pvs --storage-class x --yes {flags}"), named));
    let commands = [
        ("stale-local-pvs --yes", "--storage-class"),
        ("stale-local-pv", "stale-local-pvs"),
        ("policy show no-such-policy", "no-such-policy"),
        ("wait-pvs -l tier=gold", "--selector"),
        ("wait-pvs --older-than 1h", "--older-than"),
        ("stale-local-pvs --storage-class x --watch", "--yes"),
    ];
    for (arguments, named) in flags.into_iter().chain(commands.map(|(a, named)| (a.into(), named)))
    {
        assert_eq!(cli.run(arguments).exits(2).stderr_has(named).stdout, "");
    }
    assert_eq!(proxy.count(When::any()), 0);
}
