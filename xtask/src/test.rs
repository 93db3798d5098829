//! `cargo xtask test`

use anyhow::Result;
use e2e::tools;

use crate::cargo::{self, HOST};
use crate::policies;

#[derive(clap::Args)]
pub struct Arguments {
    /// Run only this area of the end-to-end tests: a folder in tests/
    area: Option<String>,
    /// Run only the tests whose names hold this
    filter: Option<String>,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    policies::check_all()?;
    if arguments.area.is_none() {
        cargo::run(policies::sdk::go()?.args(["test", "./..."]))?;
    }
    tools::install_kubernetes()?;
    let binary = cargo::host_binary("dev")?;
    let test = |selection: &[&str]| {
        let mut test = tools::cargo();
        test.args(["test", "--no-fail-fast"]).args(selection).args(&arguments.filter);
        cargo::run(test.env("KUBECTL_CLEANUP_BIN", &binary))
    };
    match &arguments.area {
        Some(area) => test(&["--package", "e2e", "--test", area]),
        // Together, the other packages would add features to the host's dependencies, and wasmtime
        // and kube would be compiled a second time.
        None => test(&["--package", HOST]).and(test(&["--workspace", "--exclude", HOST])),
    }
}
