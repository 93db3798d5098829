//! Reads the values of flags.

use anyhow::{Context, Result, ensure};

use crate::model::{MAIN, check_name};

pub fn namespace(text: &str) -> Result<String> {
    ensure!(
        !text.contains([',', ' ', '*', '?', '[', '{']),
        "it takes one namespace by its exact name; for several, use `-A` with `--include-namespace`"
    );
    check_name(text).map(|()| text.to_owned())
}

pub fn binding(text: &str) -> Result<(String, String)> {
    let (role, context) = text
        .split_once('=')
        .filter(|(role, context)| !role.is_empty() && !context.is_empty())
        .context("expected ROLE=CONTEXT")?;
    ensure!(role != MAIN, "the main cluster is chosen with `--context`");
    Ok((role.to_owned(), context.to_owned()))
}

pub fn concurrency(text: &str) -> Result<usize> {
    text.parse()
        .ok()
        .filter(|it| (1..=1024).contains(it))
        .context("expected a whole number from 1 to 1024")
}

pub fn rate(text: &str) -> Result<f64> {
    text.parse()
        .ok()
        .filter(|rate| (0.001..=1e6).contains(rate))
        .context("expected a number from 0.001 to 1000000")
}

/// `:9090` means every interface, as it does to programs written in Go.
pub fn listen_address(text: &str) -> Result<String> {
    let parts = text.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok());
    let (host, port) = parts.context("expected HOST:PORT")?;
    Ok(format!("{}:{port}", if host.is_empty() { "0.0.0.0" } else { host }))
}

/// A variable of the environment. An empty one is not set.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}
