//! Reads the values of flags.

use anyhow::{Context, Result, ensure};

use crate::files::lists;
use crate::model::{MAIN, check_name};

/// Keeps the text, once it is known to parse.
pub fn checked<T>(parse: fn(&str) -> Result<T>) -> impl Fn(&str) -> Result<String> + Clone {
    move |text| parse(text).map(|_| text.to_owned())
}

/// What one item of a list stands for: itself, its file, or all that a pipe held.
pub type Listed = Vec<String>;

/// For an item that may be `@FILE`.
pub fn listed<T>(parse: fn(&str) -> Result<T>) -> impl Fn(&str) -> Result<Listed, String> + Clone {
    let read = move |text: &str| {
        let pinned = lists::pin(lists::item(text)?)?;
        for item in &pinned {
            lists::expand(item)?.iter().try_for_each(|item| parse(item).map(drop))?;
        }
        anyhow::Ok(pinned)
    };
    move |text| read(text).map_err(|error| format!("{error:#}"))
}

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

pub fn key(text: &str) -> Result<String> {
    let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
    ensure!(is_plain && !text.is_empty(), "expected the key of a label or an annotation");
    Ok(text.to_owned())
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
