//! Completion, through kubectl's helper and through a shell's own script.

use e2e::{Cli, Cluster, Kubeconfig, json, repository};

use crate::authoring::stub;

/// Two contexts and an installed policy, with the helper set up as the docs say.
fn machine() -> Cli {
    let admin = Cluster::shared().admin();
    let cli = Kubeconfig::new().context("hub", &admin).context("member", &admin).cli();
    let mut manifest = stub::manifest("sweep", &["read"]);
    manifest["parameters"] =
        json!([{"name": "broom", "type": "string", "help": "Which", "choices": ["soft", "stiff"]}]);
    cli.write("sweep.wasm", stub::component(&manifest));
    cli.kubectl("cleanup policy install sweep.wasm --yes").run().succeeds();

    let page = std::fs::read_to_string(repository().join("docs/installing.md")).unwrap();
    let set_up: Vec<_> = page.lines().filter(|line| line.contains("~/.cargo/bin/")).collect();
    cli.program("sh", "-ec").arg(set_up.join("\n").replace(".cargo", ".local")).run().succeeds();
    cli
}

/// The words so far, the last one partial, and all that it can become.
const CASES: [(&str, &[&str]); 11] = [
    ("s", &["scan", "stale-local-pvs", "stuck", "sweep"]),
    ("policy r", &["rbac", "remove"]),
    ("policy show sw", &["sweep"]),
    ("policy remove s", &["sweep"]),
    ("stale-local-pvs --st", &["--storage-class"]),
    ("sweep --br", &["--broom"]),
    ("sweep --broom s", &["soft", "stiff"]),
    ("expired --older", &["--older-than"]),
    ("expired --context m", &["member"]),
    ("expired -o j", &["json"]),
    ("completion b", &["bash"]),
];

fn candidates(lines: &str) -> Vec<&str> {
    let lines = lines.lines().filter(|line| !line.starts_with(':'));
    let mut words: Vec<_> = lines.filter_map(|line| line.split('\t').next()).collect();
    words.sort();
    words
}

#[test]
fn kubectl_completes_through_the_helper() {
    let cli = machine();
    let complete =
        |words: &str| cli.kubectl(format!("__complete cleanup {words}")).run().succeeds();
    for (words, expected) in CASES {
        let answer = complete(words);
        assert_eq!(candidates(&answer.stdout), expected, "{answer}");
        assert!(answer.stdout.ends_with(":4\n"), "file names are turned off\n{answer}");
    }
    complete("''").stdout_has("history").stdout_has("expired").never_says("__complete\t");
    assert_eq!(candidates(&complete("expired --context ''").stdout), ["hub", "member"]);

    cli.write("other", Kubeconfig::new().context("far", &Cluster::shared().admin()).to_string());
    assert_eq!(candidates(&complete("expired --kubeconfig other --context ''").stdout), ["far"]);
}

#[test]
fn bash_completes_with_the_printed_script() {
    let cli = machine();
    let press_tab = r#"
        source <(kubectl cleanup completion bash)
        function=$(complete -p kubectl-cleanup | sed 's/.*-F \([^ ]*\).*/\1/')
        COMP_WORDS=(kubectl-cleanup "$@") COMP_CWORD=$# COMP_LINE="kubectl-cleanup $*" COMP_TYPE=9
        COMP_POINT=${#COMP_LINE}
        "$function" kubectl-cleanup "${COMP_WORDS[$#]}" "${COMP_WORDS[$# - 1]}"
        printf '%s\n' "${COMPREPLY[@]}""#;
    cli.write("press-tab", press_tab);
    for (words, expected) in CASES {
        let answer = cli.program("bash", format!("press-tab {words}")).run().succeeds();
        assert_eq!(candidates(&answer.stdout), expected, "{answer}");
    }
}

#[test]
fn each_shell_has_a_script() {
    let cli = Cli::without_kubeconfig();
    for shell in ["bash", "zsh", "fish", "powershell"] {
        cli.run(format!("completion {shell}")).succeeds().stdout_has("kubectl-cleanup");
    }
    cli.run("completion teletype").exits(2).stderr_has("bash");
}

#[test]
fn completion_is_quiet_about_a_broken_kubeconfig() {
    let cli = Cli::without_kubeconfig();
    cli.write(".kube/config", "contexts: [");
    let answer = cli.run("__complete expired --context ''").succeeds();
    assert_eq!((candidates(&answer.stdout).len(), answer.stderr.as_str()), (0, ""));
}
