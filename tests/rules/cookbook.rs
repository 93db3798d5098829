//! The rules in `examples/rules`, and the schema for editors.

use std::path::PathBuf;

use e2e::objects::*;
use e2e::*;

use crate::rules::support::*;

fn examples() -> Vec<PathBuf> {
    let files =
        repository().join("examples/rules").read_dir().unwrap().map(|it| it.unwrap().path());
    let files: Vec<_> = files.filter(|path| path.is_file()).collect();
    assert!(files.len() >= 12);
    files
}

#[test]
fn each_example_passes_its_cases_and_is_in_the_cookbook() {
    let page = std::fs::read_to_string(repository().join("docs/rules.md")).unwrap();
    for path in examples() {
        Cli::without_kubeconfig()
            .command("policy test")
            .arg(&path)
            .run()
            .succeeds()
            .stdout_has("ok");
        let name = path.file_name().unwrap().to_str().unwrap();
        assert!(page.contains(&format!("examples/rules/{name}")), "{name}");
    }
}

#[test]
fn each_example_passes_the_schema_check_of_a_real_server() {
    let cluster = Cluster::start();
    let unapproved =
        json!({"metadata": {"annotations": {"api-approved.kubernetes.io": "unapproved"}}});
    cluster.install_crds([
        merged(
            crd("snapshot.storage.k8s.io/v1", "VolumeSnapshot", "volumesnapshots", "Namespaced"),
            unapproved,
        ),
        crd("tekton.dev/v1", "PipelineRun", "pipelineruns", "Namespaced"),
        crd("argoproj.io/v1alpha1", "Workflow", "workflows", "Namespaced"),
    ]);
    for path in examples() {
        let open = if path.ends_with("closed-previews.yaml") { "--open 1" } else { "" };
        cluster.cli().run(format!("{} {open} -A {PLAN}", path.display())).succeeds().has_no_steps();
    }
}

#[test]
fn the_json_schema_takes_the_examples_and_knows_the_same_keys_as_the_host() {
    let schema = repository().join("kubectl-cleanup/rule.schema.json");
    let validator = tools::pypi(&["check-jsonschema==0.*"]).unwrap().join("check-jsonschema");
    let cli = with_rule("rule: a\ndelete: pods\nwhen: true\nunknown: 1");
    let validate = || cli.program(&validator, "--schemafile").arg(&schema);
    let rules = examples().into_iter().filter(|path| !path.ends_with("test-pods.yaml"));
    rules.fold(validate(), Invocation::arg).run().succeeds();
    validate().arg("rule.yaml").run().exits(1).says("unknown");

    let refusal = cli.run("policy show rule.yaml").exits(2).stderr;
    let (_, listed) = refusal.lines().next().unwrap().split_once("expected one of ").unwrap();
    let mut keys: Vec<_> = listed.split(", ").collect();
    keys.sort();
    let schema: Value = serde_json::from_slice(&std::fs::read(schema).unwrap()).unwrap();
    let mut described: Vec<_> = schema["properties"].as_object().unwrap().keys().collect();
    described.sort();
    assert_eq!(keys, described);
}

/// The `sh` blocks of a page, as one script.
fn script(page: &str) -> String {
    let page = std::fs::read_to_string(repository().join("docs").join(page)).unwrap();
    let blocks = page.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    format!("set -e\n{}", blocks.collect::<String>())
}

#[test]
fn the_first_run_goes_as_its_page_says() {
    let cli = Cluster::shared().cli();
    cli.kubectl("version --client").run().succeeds();
    cli.write("tour.sh", script("first-run.md"));
    let mut reader = cli.program("sh", "tour.sh").terminal();
    for asked in 1..=3 {
        reader.wait_until("the next question", |it| it.stderr().matches("[y/N").count() == asked);
        assert_eq!(exists("tour", "report-1"), asked < 3);
        reader.press("y\n");
    }
    reader.wait().succeeds().says("kubectl cleanup expired -n tour").says("kubectl-cleanup/keep");
    let left = ["trial", "report-1", "report-2", "report-3"].map(|name| exists("tour", name));
    assert_eq!(left, [false, true, true, true]);
}
