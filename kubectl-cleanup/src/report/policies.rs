//! Policies, their grants, and the roles that they need.

use anyhow::Result;
use console::Term;
use serde::Serialize;

use super::Format;
use super::screen::fitted;
use super::table::Table;
use super::terminal::{self, safe, safe_lines};
use crate::catalog::{Form, LoadedPolicy};
use crate::policy::Manifest;
use crate::policy::manifest::{Grant, NamespaceUse};
use crate::record::FORMAT_VERSION;

/// Enough of a digest to tell policies apart by eye.
const SHORT_DIGEST: usize = 12;

#[derive(Serialize)]
struct PolicyRecord<'a> {
    #[serde(flatten)]
    manifest: &'a Manifest,
    source: &'static str,
    digest: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    origin: Option<&'a str>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Versioned<T> {
    format_version: u32,
    #[serde(flatten)]
    content: T,
}

#[derive(Serialize)]
struct Policies<'a> {
    policies: Vec<PolicyRecord<'a>>,
}

fn record(entry: &LoadedPolicy) -> PolicyRecord<'_> {
    PolicyRecord {
        manifest: &entry.manifest,
        source: entry.source(),
        digest: format!("sha256:{}", entry.digest()),
        origin: entry.origin(),
    }
}

pub fn print_list(entries: &[LoadedPolicy], format: Format) -> Result<()> {
    match format {
        Format::Json | Format::Yaml => {
            let content = Policies { policies: entries.iter().map(record).collect() };
            format.print(&Versioned { format_version: FORMAT_VERSION, content })
        }
        Format::Name => terminal::print(
            &entries.iter().map(|it| format!("{}\n", it.manifest.name)).collect::<String>(),
        ),
        Format::Table | Format::Markdown => {
            let rows = entries.iter().map(|entry| {
                let Manifest { name, version, summary, .. } = entry.manifest.clone();
                [
                    name,
                    version,
                    entry.source().to_owned(),
                    entry.digest().chars().take(SHORT_DIGEST).collect(),
                    summary,
                ]
            });
            terminal::print(
                &Table::new(["NAME", "VERSION", "SOURCE", "DIGEST", "SUMMARY"], rows)
                    .in_format(format),
            )
        }
    }
}

pub fn print_one(entry: &LoadedPolicy, format: Format) -> Result<()> {
    match format {
        Format::Json | Format::Yaml => {
            format.print(&Versioned { format_version: FORMAT_VERSION, content: record(entry) })
        }
        Format::Name | Format::Markdown => print_list(std::slice::from_ref(entry), format),
        Format::Table => {
            let Manifest { help, parameters, roles, .. } = &entry.manifest;
            let parameters = parameters.iter().map(|it| {
                let name =
                    if it.positional { it.name.to_uppercase() } else { format!("--{}", it.name) };
                [
                    name,
                    format!("{}{}", it.kind, if it.required { ", required" } else { "" }),
                    it.help.clone(),
                ]
            });
            let roles = roles.iter().map(|role| [role.name.clone(), role.help.clone()]);
            let sections = [
                fitted(&overview(entry, &[]), &Term::stdout()),
                fitted(&safe_lines(help), &Term::stdout()),
                Table::new(["PARAMETER", "TYPE", "HELP"], parameters).in_format(Format::Table),
                Table::new(["ROLE", "HELP"], roles).in_format(Format::Table),
                rule_text(entry)?,
            ];
            terminal::print(
                &sections.into_iter().filter(|it| !it.is_empty()).collect::<Vec<_>>().join("\n"),
            )
        }
    }
}

/// What a user is asked to trust at an install.
pub fn show_for_approval(entry: &LoadedPolicy, widened: &[&Grant]) {
    terminal::write_stderr(&fitted(&overview(entry, widened), &Term::stderr()));
}

pub fn print_manifests(objects: &[serde_json::Value]) -> Result<()> {
    terminal::print(&objects.iter().map(super::document::yaml).collect::<Vec<_>>().join("---\n"))
}

fn rule_text(entry: &LoadedPolicy) -> Result<String> {
    let text = (entry.form == Form::Rule).then(|| entry.bytes()).transpose()?.unwrap_or_default();
    let lines = encoding_rs::UTF_8.decode(&text).0;
    Ok(lines.lines().map(|line| format!("{}\n", safe(line))).collect())
}

fn overview(entry: &LoadedPolicy, widened: &[&Grant]) -> String {
    let Manifest { name, version, summary, grants, namespace, scan, .. } = &entry.manifest;
    let grants = grants.iter().map(|grant| {
        format!(
            "  {}{}\n",
            safe(&grant.to_string()),
            if widened.contains(&grant) { " (new)" } else { "" }
        )
    });
    let reach = match namespace {
        NamespaceUse::Targets => {
            "It writes only in the namespace of the run, unless `-A` is given."
        }
        _ => "`-n` does not limit where it writes.",
    };
    let reach = entry.rule_file().ok().flatten().map_or(reach.into(), |it| it.describe_scope());
    let scanned = if scan.is_some() { " `scan` runs it." } else { "" };
    let (source, digest) = (entry.source(), entry.digest());
    let origin =
        entry.origin().map(|origin| format!("from {}\n", safe(origin))).unwrap_or_default();
    format!(
        "{name} {} ({source}): {}\nsha256:{digest}\n{origin}\nIt may:\n{}{reach}{scanned}\n",
        safe(version),
        safe(summary),
        grants.collect::<String>()
    )
}
