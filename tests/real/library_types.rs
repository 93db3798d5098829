//! The conformance policy with Kubernetes' own types, which take minutes to compile.

use std::fs;

use e2e::Cli;

use crate::conformance;
use crate::project::{Project, finish, with_toolchain};

#[test]
fn a_rust_policy_takes_k8s_openapi() {
    let project = Project::new(Cli::without_kubeconfig(), "idle-services");
    let manifest = fs::read_to_string(project.path("Cargo.toml")).unwrap();
    let with_types =
        "[dependencies]\nk8s-openapi = { version = \"0.29\", features = [\"latest\"] }";
    project.write("Cargo.toml", &manifest.replace("[dependencies]", with_types));
    project.write("src/lib.rs", conformance::RUST);
    project.write("src/types.rs", include_str!("library_types/types.rs"));
    conformance::builds_and_passes(&project);
}

#[test]
fn a_go_policy_takes_k8s_io_api() {
    let project = Project::in_language(Cli::without_kubeconfig(), "idle-services", "go");
    project.write("main.go", conformance::GO);
    project.write("types.go", include_str!("library_types/types.go"));
    let get = project.cli.program("go", "get k8s.io/api/core/v1@v0.36.2").in_dir("idle-services");
    finish(with_toolchain(&project.cli, "go", get)).succeeds();
    conformance::builds_and_passes(&project);
}
