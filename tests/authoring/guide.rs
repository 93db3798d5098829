//! The guide, followed word for word, and the example that it builds.

use std::fs;

use e2e::objects::{config_map, merged, name, namespace};
use e2e::{Cluster, json, repository};

use crate::authoring::project::{finish, with_rust};

/// The fenced blocks of the guide's numbered steps, each with its language.
fn blocks() -> Vec<(String, String)> {
    let guide = fs::read_to_string(repository().join("docs/writing-policies.md")).unwrap();
    let (steps, _) = guide.split_once("## The Rust SDK").unwrap();
    let fenced = steps.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap());
    fenced.map(|(language, text)| (language.to_owned(), text.to_owned())).collect()
}

#[test]
fn the_guide_leads_to_an_installed_policy_that_deletes_closed_previews() {
    let (cluster, example) =
        (Cluster::shared_with_controllers(), repository().join("examples/preview-namespaces"));
    let [closed, open] = ["11", "12"].map(|number| {
        let labels = json!({"metadata": {"labels": {"example.com/pull-request": number}}});
        cluster.create(&merged(namespace(&format!("preview-{number}")), labels))
    });
    let inside = cluster.create(&config_map(name(&closed), "settings"));

    let mut script = String::from("set -e\n");
    for (language, text) in blocks() {
        let file = match language.as_str() {
            "sh" => {
                script += &text;
                continue;
            }
            "rust" => "src/lib.rs",
            "yaml" => "cases/closed.yaml",
            _ => continue,
        };
        assert_eq!(text, fs::read_to_string(example.join(file)).unwrap(), "the guide's {file}");
        script += &format!("cat > {file} <<'END'\n{text}END\n");
    }
    let cli = cluster.cli();
    cli.kubectl("cleanup --help").run().succeeds();
    cli.write("guide.sh", script);
    let mut reader = with_rust(&cli, cli.program("sh", "guide.sh")).terminal();
    let asks = || reader.stderr().contains("[y/N]") || !reader.is_running();
    e2e::eventually_within(std::time::Duration::from_secs(900), "the question of `install`", asks);
    reader.answer("y");
    reader.wait().succeeds().stdout_has("1 passed");
    assert!(cluster.is_alive(&closed));

    let all_cases = cli
        .command("policy test preview-namespaces/preview-namespaces.wasm")
        .arg(example.join("cases"));
    finish(all_cases).succeeds().stdout_has("4 passed");

    let sweep =
        |more: &str| cli.run(format!("preview-namespaces --open @open.txt --yes -o json {more}"));
    cli.write("open.txt", "");
    sweep("--older-than 0").exits(2).stderr_has("is empty");
    cli.write("open.txt", "12\r\n15\r\n");
    sweep("").succeeds().has_no_steps();
    sweep("--older-than 0").succeeds().has_steps("done", [name(&closed)]);
    assert!(!cluster.exists(&closed) && !cluster.exists(&inside) && cluster.is_alive(&open));
}
