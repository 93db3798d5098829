//! `kubectl cleanup policy new`, `build` and `test`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::{load, names, request};
use crate::authoring::project::Project;
use crate::authoring::{case, rules, scaffold, test};
use crate::catalog::{FileKind, LoadedPolicy};
use crate::policy::manifest::check_word;
use crate::report::terminal;
use crate::run::PolicyRequest;
use crate::support::failure::Failure;

const CASES: &str = "cases";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make a folder with a working policy, and a test case
    New {
        /// The name of the policy and of its folder
        name: String,
        /// What to write it in; a rule needs nothing to be built
        #[arg(long, default_value = "rust")]
        language: scaffold::Language,
    },
    /// Build the policy in this folder, and print the path of its component
    Build,
    /// Run test cases through the sandbox and the guard, with no cluster
    Test {
        /// A rule, or a .wasm in any language [default: the policy in this folder]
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
        Command::New { name, language } => {
            check_word("name", &name)
                .and_then(|()| names::check_name(&name))
                .map_err(|error| Failure::from(error).usage())?;
            scaffold::create(&name, language)?;
            terminal::print(&format!("created {name}\n"))?;
            terminal::suggest("next", &format!("cd {name} && kubectl cleanup policy test"));
        }
        Command::Build => {
            let component = build(&Project::here()?).await?;
            terminal::print(&format!("{}\n", component.display()))?;
        }
        Command::Test { component, cases } => {
            return test(component.into_iter().chain(cases).collect()).await;
        }
    }
    Ok(0)
}

/// Writes `NAME.wasm` into the project. Loading it first catches a manifest that the host refuses.
async fn build(project: &Project) -> Result<PathBuf> {
    let component = project.build()?;
    let name = load::bytes(&project.folder, component.clone()).await?.manifest.name;
    let path = project.folder.join(format!("{name}.wasm"));
    std::fs::write(&path, component).with_context(|| format!("cannot write {}", path.display()))?;
    Ok(path)
}

/// The first path is the policy only if it is named like a component, or reads like a rule.
async fn test(mut paths: Vec<PathBuf>) -> Result<u8> {
    let (component, usual_cases) = match paths.first() {
        Some(first)
            if first.extension().is_some_and(|it| it == "wasm")
                || load::as_address(first).is_some() =>
        {
            (paths.remove(0), PathBuf::from(CASES))
        }
        Some(first) if FileKind::at(first) == Some(FileKind::Rule) => {
            let cases = rules::cases_of(first, CASES);
            (paths.remove(0), cases)
        }
        _ if let Some(rule) = rules::only_one_here() => {
            let cases = rules::cases_of(&rule, CASES);
            (rule, cases)
        }
        _ => {
            let project = Project::here().map_err(|error| {
                let hint =
                    "go to the policy's folder, or name its rule or component: `policy test FILE.wasm`";
                Failure::from(error).hint(hint)
            })?;
            let from_here =
                project.folder.strip_prefix(std::env::current_dir()?).unwrap_or(&project.folder);
            (build(&project).await?, from_here.join(CASES))
        }
    };
    if paths.is_empty() {
        paths.push(usual_cases);
    }
    let (policy, mut cases) = (load::file(&component).await?, Vec::new());
    for path in &paths {
        cases.extend(case::read(path)?);
    }
    test::run(cases, |words, roles| request_of_case(&policy, words, roles)).await
}

fn request_of_case(
    policy: &LoadedPolicy,
    words: &[String],
    roles: &[String],
) -> Result<PolicyRequest> {
    let (request, flags) = request::parse(policy.clone(), words)?;
    let reads_elsewhere = flags.unattended.watch
        || !flags.files.filename.is_empty()
        || !flags.clusters.bind.is_empty();
    ensure!(
        !reads_elsewhere,
        "a case is judged once, on its own objects: drop `--watch`, `-f` and `--bind`"
    );
    request::check_roles(std::slice::from_ref(&request), roles, |role| {
        format!("clusters: {{{role}: []}}")
    })?;
    Ok(request)
}
