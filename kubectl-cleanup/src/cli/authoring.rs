//! `kubectl cleanup policy new`, `build` and `test`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::found::load_file;
use super::parameters::check_collisions;
use super::{Found, Invocation};
use crate::authoring::{cargo, case, scaffold, test};
use crate::policy::manifest::check_word;
use crate::policy::{Manifest, catalog};
use crate::report::terminal;
use crate::run::Spec;
use crate::support::failure::Failure;

const CASES: &str = "cases";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make a folder with a working policy in Rust, and a test case
    New {
        /// The name of the policy and of its folder
        name: String,
    },
    /// Build the policy in this folder, and print the path of its component
    Build,
    /// Run test cases through the sandbox and the guard, with no cluster
    Test {
        /// A .wasm in any language [default: build the policy in this folder]
        #[arg(value_hint = clap::ValueHint::AnyPath)]
        component: Option<PathBuf>,
        /// YAML files, or folders of them [default: cases]
        #[arg(value_hint = clap::ValueHint::AnyPath)]
        cases: Vec<PathBuf>,
    },
}

/// Gives the exit code.
pub async fn run(command: Command) -> Result<u8> {
    match command {
        Command::New { name } => {
            check_name(&name).map_err(|error| Failure::from(error).usage())?;
            scaffold::create(&name)?;
            terminal::print(&format!("created {name}\n"))?;
            terminal::inform(format!("next: cd {name} && kubectl cleanup policy test"));
        }
        Command::Build => {
            let component = build(&cargo::project()?).await?;
            terminal::print(&format!("{}\n", component.display()))?;
        }
        Command::Test { component, cases } => {
            return test(component.into_iter().chain(cases).collect()).await;
        }
    }
    Ok(0)
}

/// Refuses now what `install` would refuse later.
fn check_name(name: &str) -> Result<()> {
    check_word("name", name)?;
    let is_built_in = catalog::built_in().any(|entry| entry.manifest.name == name);
    ensure!(!is_built_in, "`{name}` is the name of a built-in policy");
    check_collisions(&Manifest { name: name.to_owned(), ..Manifest::default() })
}

/// Writes `NAME.wasm` into the project. Loading it first catches a manifest that the host refuses.
async fn build(project: &Path) -> Result<PathBuf> {
    let module = cargo::build(project)?;
    let path = project.join(format!("{}.wasm", load_file(&module).await?.entry.manifest.name));
    let module = catalog::read_component(&module)?;
    let component = wit_component::ComponentEncoder::default().module(&module)?.encode()?;
    std::fs::write(&path, component).with_context(|| format!("cannot write {}", path.display()))?;
    Ok(path)
}

/// The first path is the component only if it is named like one.
async fn test(mut paths: Vec<PathBuf>) -> Result<u8> {
    let (component, usual_cases) = match paths.first().and_then(|first| first.extension()) {
        Some(extension) if extension == "wasm" => (paths.remove(0), PathBuf::from(CASES)),
        _ => {
            let project = cargo::project().map_err(|error| {
                let hint =
                    "go to the policy's folder, or name its component: `policy test FILE.wasm`";
                Failure::from(error).hint(hint)
            })?;
            let from_here = project.strip_prefix(std::env::current_dir()?).unwrap_or(&project);
            (build(&project).await?, from_here.join(CASES))
        }
    };
    if paths.is_empty() {
        paths.push(usual_cases);
    }
    let mut cases = Vec::new();
    for path in &paths {
        cases.extend(case::read(path)?);
    }
    let policy = load_file(&component).await?;
    test::run(cases, async |words, roles| spec_of_case(&policy, words, roles).await).await
}

async fn spec_of_case(policy: &Found, words: &[String], roles: &[String]) -> Result<Spec> {
    let (invocation, flags) = Invocation::parse(policy.clone(), words)?;
    let reads_elsewhere = flags.unattended.watch
        || !flags.files.filename.is_empty()
        || !flags.clusters.bind.is_empty();
    ensure!(
        !reads_elsewhere,
        "a case is judged once, on its own objects: drop `--watch`, `-f` and `--bind`"
    );
    invocation.check_roles(roles, |role| format!("clusters: {{{role}: []}}"))?;
    invocation.compile().await
}
