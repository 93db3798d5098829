//! Policies in Go and Python from their scaffolds, and the conformance cases.

use e2e::objects::config_map;
use e2e::{Cli, Cluster, json, repository, tools};

use crate::authoring::conformance;
use crate::authoring::project::Project;

fn goes_from_scaffold_to_deletion(language: &'static str) -> Project {
    let cluster = Cluster::shared();
    let project = Project::in_language(cluster.cli(), "my-policy", language);
    let built = project.run("policy build").succeeds();
    let component = project.path("my-policy.wasm").canonicalize().unwrap();
    assert_eq!(built.stdout, format!("{}\n", component.display()));
    project.run("policy test my-policy.wasm").succeeds().stdout_has("1 passed");
    project.run("policy install my-policy.wasm --yes").succeeds().stderr_has("configmaps");

    let namespace = cluster.namespace(language);
    let [old, other] =
        ["old-1", "scratch-1"].map(|name| cluster.create(&config_map(&namespace, name)));
    let run = project.run(&format!("my-policy --prefix old- -n {namespace} --yes -o json"));
    run.succeeds().has_steps("done", ["old-1"]);
    assert!(!cluster.exists(&old) && cluster.is_alive(&other));
    project
}

#[test]
fn a_new_go_project_and_the_guides_policy_work() {
    let project = goes_from_scaffold_to_deletion("go");
    let page = std::fs::read_to_string(repository().join("docs/writing-policies.md")).unwrap();
    project.write("main.go", page.split("```go\n").nth(1).unwrap().split("```").next().unwrap());
    let job = |name: &str, suspend: bool, annotations| {
        let metadata = json!({"name": name, "namespace": "default", "annotations": annotations});
        json!({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": metadata, "spec": {"suspend": suspend}})
    };
    let owned = json!({"example.com/owner": "web"});
    let objects = [job("a", true, json!({})), job("b", true, owned), job("c", false, json!({}))];
    let expect =
        json!({"steps": [{"name": "a"}], "kept": [{"name": "b", "reason": "web owns it"}]});
    project.write("cases/scratch.yaml", &json!({"objects": objects, "expect": expect}).to_string());
    project.run("policy test").succeeds().stdout_has("1 passed");

    project.write("broken.go", "package main\n\nvar _ int = \"text\"\n");
    assert_eq!(project.run("policy build").exits(1).stderr_has("broken.go:3:").stdout, "");
    project.command("policy build").env("PATH", "").run().exits(1).stderr_has("install Go");
}

#[test]
fn a_new_python_project_works() {
    let project = goes_from_scaffold_to_deletion("python");
    project.command("policy build").env("PATH", "").run().exits(1).stderr_has("pip install");
}

#[test]
fn the_go_sdk_reaches_every_function_of_the_host() {
    let cluster = Cluster::shared();
    let project = Project::in_language(cluster.cli(), "probe", "go");
    project.write("main.go", include_str!("go/probe.go"));
    project.run("policy build").succeeds();
    let namespace = cluster.namespace("go-probe");
    let [old, marked] = ["old", "marked"].map(|name| cluster.create(&config_map(&namespace, name)));
    let probe = |more: &str| project.run(&format!("./probe.wasm -n {namespace} -o json {more}"));

    let run = probe("a,b --count 3 --idle 90m --older-than 0s --yes").succeeds();
    let run = run.has_steps("done", ["marked", "new", "old"]);
    run.says("[a b] 3 1h30m0s")
        .says("ConfigMap is served")
        .says("no widgets")
        .says("in the part extra");
    assert!(!cluster.exists(&old) && cluster.exists(&config_map(&namespace, "new")));
    assert_eq!(cluster.get(&marked)["data"]["mark"], json!("yes"));

    probe("fail --dry-run").exits(1).says("as asked \u{fffd}").has_no_steps();
    probe("problem --dry-run").exits(1).says("a problem");
    probe("misread --dry-run").exits(1).says("cannot understand configmaps");
    probe("nameless --dry-run").exits(1).has_no_steps();

    // Enough for the collector to switch goroutines in the middle of a page.
    let maps = (0..12_000).map(|at| config_map(&format!("n{}", at % 8), &format!("m{at}")));
    project.write("maps.json", &json!(Vec::from_iter(maps)).to_string());
    let together = project.run("./probe.wasm together,n0,n1,n2,n3,n4,n5,n6,n7 -A -f maps.json");
    together.succeeds().says(&format!("[{}]", ["1500"; 8].join(" ")));
    probe("panic --dry-run").exits(1).stderr_has("panic: as asked").stderr_has("main.go:");
}

#[test]
fn rust_conforms() {
    let project = Project::new(Cli::without_kubeconfig(), "idle-services");
    project.write("src/lib.rs", conformance::RUST);
    project.write("src/types.rs", include_str!("conformance/types.rs"));
    conformance::builds_and_passes(&project);
}

#[test]
fn go_conforms() {
    let project = Project::in_language(Cli::without_kubeconfig(), "idle-services", "go");
    project.write("main.go", conformance::GO);
    project.write("types.go", include_str!("conformance/go/types.go"));
    conformance::builds_and_passes(&project);
}

#[test]
fn a_rule_conforms() {
    let rule = repository().join("tests/authoring/conformance/idle-services.yaml");
    conformance::passes(&Cli::without_kubeconfig(), &rule);
}

#[test]
fn the_schemas_take_what_is_right_and_nothing_else() {
    let cli = Cli::without_kubeconfig();
    let validator = tools::pypi(&["check-jsonschema==0.*"]).unwrap().join("check-jsonschema");
    let refused = |schema: &str, documents: &[e2e::Value]| {
        let schema = repository().join(format!("wit/{schema}.schema.json"));
        let mut check = cli.program(&validator, "--output-format json --schemafile").arg(schema);
        for (index, document) in documents.iter().enumerate() {
            check = check.arg(cli.write(&format!("{index}.json"), document.to_string()));
        }
        let errors = check.run().json()["errors"].to_string();
        (0..documents.len()).filter(|index| errors.contains(&format!("/{index}.json"))).count()
    };

    let mut built_in = cli.run("policy list -o json").succeeds().json()["policies"].take();
    for policy in built_in.as_array_mut().unwrap() {
        policy.as_object_mut().unwrap().retain(|key, _| key != "source" && key != "digest");
    }
    assert_eq!(refused("manifest", built_in.as_array().unwrap()), 0);
    let wrong = [
        crate::authoring::stub::manifest("Capital", &["read"]),
        crate::authoring::stub::manifest("a", &["get"]),
    ];
    assert_eq!(refused("manifest", &wrong), wrong.len());

    let pods = json!({"apiVersion": "v1", "resource": "pods"});
    let right = [
        json!({"action": "delete", "reason": "a", "target": 0, "propagation": "Orphan", "takes": [1]}),
        json!({"action": "patch", "reason": "a", "target": 0, "body": {}, "after": [0]}),
        json!({"action": "create", "reason": "a", "type": pods, "body": {}, "cluster": {"role": "main"}}),
        json!({"action": "await", "reason": "a", "target": 0, "body": null}),
    ];
    assert_eq!(refused("step", &right), 0);
    let wrong = [
        json!({"action": "delete", "reason": " ", "target": 0}),
        json!({"action": "delete", "reason": "a"}),
        json!({"action": "delete", "reason": "a", "target": 0, "force": true}),
        json!({"action": "patch", "reason": "a", "target": 0}),
        json!({"action": "await", "reason": "a", "target": 0, "clearFinalizers": true}),
        json!({"action": "create", "reason": "a", "type": pods, "body": {}, "target": 0}),
    ];
    assert_eq!(refused("step", &wrong), wrong.len());
}
