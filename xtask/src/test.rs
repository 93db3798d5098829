//! `cargo xtask test`

use anyhow::Result;
use e2e::tools;

use crate::{cargo, policies};

const THREADS: &str = "RUST_TEST_THREADS";

#[derive(clap::Args)]
pub struct Arguments {
    /// Run only this area of the end-to-end tests: a folder in tests/
    area: Option<String>,
    /// Run only the tests whose names hold this
    filter: Option<String>,
    /// Only build them
    #[arg(long)]
    no_run: bool,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    policies::check_all()?;
    if arguments.area.is_none() {
        cargo::run(policies::sdk::go()?.args(["test", "./..."]))?;
    }
    tools::install_kubernetes()?;
    // Cargo chooses features for all that it builds together. With one selection for the binary and
    // the tests, each dependency is compiled once.
    let (target, filter) = match (arguments.area.as_deref(), &arguments.filter) {
        (Some("real"), filter) => (Some("real"), filter.clone()),
        (Some(area), filter) => (Some("e2e"), filter.clone().or(Some(format!("{area}::")))),
        (None, _) => (None, None),
    };
    let selection = match target {
        Some(target) => vec!["--workspace", "--test", target],
        None => vec!["--workspace", "--tests"],
    };
    let binary = cargo::host_binary_with("dev", &selection)?;
    if arguments.no_run {
        return Ok(());
    }
    let mut test = tools::cargo();
    test.args(["test", "--no-fail-fast", "--workspace"]);
    test.args(target.iter().flat_map(|target| ["--test", target])).args(filter);
    if std::env::var_os(THREADS).is_none() {
        // The tests spend about half of their time waiting.
        test.env(THREADS, (2 * std::thread::available_parallelism()?.get()).min(16).to_string());
    }
    test.env("KUBECTL_CLEANUP_XTASK", std::env::current_exe()?);
    cargo::run(test.env("KUBECTL_CLEANUP_BIN", &binary))
}
