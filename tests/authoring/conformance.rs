//! One policy in every language, held to the same cases. `python.rs` does so for Python, since it
//! has that component at hand.

use std::path::Path;

use e2e::{Cli, Value, json, repository};

use super::project::{Project, finish};

pub const RUST: &str = include_str!("conformance/lib.rs");
pub const GO: &str = include_str!("conformance/go/main.go");

pub fn passes(cli: &Cli, policy: &Path) {
    let cases = repository().join("tests/authoring/conformance/cases");
    let many = cli.write("many.yaml", many_pages().to_string());
    finish(cli.command("policy test").arg(policy).arg(cases).arg(many))
        .succeeds()
        .stdout_has("7 passed");
}

/// Several pages, which makes a collector run, with the one Pod that matters at their end.
fn many_pages() -> Value {
    let pod = |index: usize| {
        let labels = json!({"app": index.to_string(), "padding": "x".repeat(10_000)});
        let metadata =
            json!({"name": format!("p{index:03}"), "namespace": "default", "labels": labels});
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata})
    };
    let service = |app: &str| {
        let metadata = json!({"name": format!("s{app}"), "namespace": "default"});
        json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": {"selector": {"app": app}}})
    };
    let objects: Vec<_> = (0..500).map(pod).chain(["499", "500"].map(service)).collect();
    json!({"objects": objects, "expect": {"steps": [{"name": "s500"}], "kept": [{"name": "s499"}]}})
}

pub fn builds_and_passes(project: &Project) {
    project.run("policy build").succeeds();
    passes(&project.cli, &project.path("idle-services.wasm"));
}
