//! What `scan` found, on one screen.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use bytesize::ByteSize;
use console::style;
use serde::Serialize;

use super::terminal::{self, counted, safe, table};
use super::{Document, Format, lines, plan};
use crate::engine::{Remark, Report};
use crate::model::Step;
use crate::record::{FORMAT_VERSION, RunRecord};
use crate::support::duration;

const MAX_ROWS: usize = 6;
const MAX_REMARKS: usize = 3;

pub struct Section {
    pub run: RunRecord,
    pub summary: String,
    /// The command that would carry this section out.
    pub command: String,
    pub report: Report,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Scan<'a> {
    format_version: u32,
    policies: Vec<SectionRecord<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct SectionRecord<'a> {
    command: &'a str,
    storage_bytes: u64,
    #[serde(flatten)]
    report: Document<'a>,
}

#[derive(Default)]
struct Row {
    count: usize,
    ages: Vec<Duration>,
    bytes: u64,
}

pub fn print(sections: &[Section], format: Format, show_kept: bool) -> Result<()> {
    match format {
        Format::Table => {
            for cluster in sections.iter().take(1).flat_map(|section| &section.run.clusters) {
                terminal::inform(format!("on {}; nothing is changed", lines::endpoint(cluster)));
            }
            terminal::print(
                &sections
                    .iter()
                    .map(|section| section.render(show_kept))
                    .collect::<Vec<_>>()
                    .join("\n"),
            )?;
            if sections.iter().any(|section| section.run.namespace.is_some()) {
                terminal::inform("`-A` scans all namespaces");
            }
            Ok(())
        }
        Format::Name => {
            let steps = sections.iter().flat_map(|section| &section.report.steps);
            terminal::print(
                &steps
                    .map(|step| format!("{}\n", safe(&lines::name(&step.record()))))
                    .collect::<String>(),
            )
        }
        Format::Json | Format::Yaml => {
            let policies = sections.iter().map(|section| SectionRecord {
                command: &section.command,
                storage_bytes: section.steps().map(storage_bytes).fold(0, u64::saturating_add),
                report: Document::new(&section.run, &section.report, &[], show_kept),
            });
            format.print(&Scan { format_version: FORMAT_VERSION, policies: policies.collect() })
        }
    }
}

impl Section {
    fn steps(&self) -> impl Iterator<Item = &Step> {
        self.report.steps.iter().map(|report| &**report.step)
    }

    fn render(&self, show_kept: bool) -> String {
        let (held, found) = (&self.report.held, self.report.steps.len());
        let scope = self
            .run
            .namespace
            .as_ref()
            .map_or("all namespaces".to_owned(), |name| format!("namespace {name}"));
        let mut body = self.findings();
        let held_back = held.protected.len() + held.filtered.len();
        if held_back > 0 && !show_kept {
            body += &format!(
                "{} held back by age, filters or marks (`--show-kept` says why)\n",
                counted(held_back, "object")
            );
        }
        body += &plan::kept(
            held.protected
                .iter()
                .chain(&held.filtered)
                .chain(&held.by_policy)
                .filter(|_| show_kept),
        );
        body += &self.remarks();
        let failed = self.report.exit_code() != 0;
        if found > 0 || failed {
            // An error may ask for a flag that only the policy's own command takes.
            let purpose = if found > 0 { "to clean" } else { "to try it alone" };
            body += &format!("{purpose}: {}\n", style(safe(&self.command)).cyan());
        }
        let result = match found {
            0 if failed => "could not be checked".to_owned(),
            0 => "nothing found".to_owned(),
            found => format!("{found} found"),
        };
        let title = format!("{}: {result} in {scope}", self.run.policy.name);
        let indented: String = body.lines().map(|line| format!("  {line}\n")).collect();
        format!("{} ({})\n{indented}", style(safe(&title)).bold(), safe(&self.summary))
    }

    fn findings(&self) -> String {
        let mut rows: BTreeMap<(&str, &str), Row> = BTreeMap::new();
        for step in self.steps() {
            let row = rows
                .entry((step.target.namespace().unwrap_or("(cluster)"), &step.target.origin.kind))
                .or_default();
            row.count += 1;
            row.bytes = row.bytes.saturating_add(storage_bytes(step));
            row.ages.extend(step.aged_from().map(|since| duration::between(since, self.run.time)));
        }
        let mut rows: Vec<_> = rows.into_iter().collect();
        rows.sort_by_key(|(_, row)| Reverse((row.bytes, row.count)));
        let rest = rows.split_off(rows.len().min(MAX_ROWS));
        rows.sort_by_key(|(place, _)| *place);
        let rest = (!rest.is_empty()).then(|| {
            let count = rest.iter().map(|(_, row)| row.count).sum();
            let bytes = rest.iter().map(|(_, row)| row.bytes).fold(0, u64::saturating_add);
            (
                ("(others)", ""),
                Row {
                    count,
                    bytes,
                    ages: rest.into_iter().flat_map(|(_, row)| row.ages).collect(),
                },
            )
        });
        let cells = rows.into_iter().chain(rest).map(|((namespace, kind), row)| {
            let age =
                |age: Option<&Duration>| age.copied().map(duration::rough).unwrap_or_default();
            let storage =
                if row.bytes > 0 { ByteSize(row.bytes).to_string() } else { String::new() };
            [
                namespace.to_owned(),
                kind.to_owned(),
                row.count.to_string(),
                age(row.ages.iter().max()),
                age(row.ages.iter().min()),
                storage,
            ]
        });
        table(["NAMESPACE", "KIND", "COUNT", "OLDEST", "NEWEST", "STORAGE"], cells)
    }

    fn remarks(&self) -> String {
        let errors = self.report.errors().map(|problem| {
            let hint =
                problem.failure.hint.as_ref().map(|hint| format!("  hint: {}\n", safe(hint)));
            format!("not checked: {}\n{}", safe(&problem.failure.message), hint.unwrap_or_default())
        });
        let warnings = self.report.remarks.iter().filter_map(|remark| match remark {
            Remark::Warning(text) => Some(format!("warning: {}\n", safe(text))),
            _ => None,
        });
        let mut remarks: Vec<_> = errors.chain(warnings).collect();
        // Parts end in any order. "not checked" sorts first.
        remarks.sort();
        let unshown = remarks.split_off(remarks.len().min(MAX_REMARKS)).len();
        remarks
            .extend((unshown > 0).then(|| format!("and {unshown} more; `-o json` has them all\n")));
        remarks.concat()
    }
}

fn storage_bytes(step: &Step) -> u64 {
    step.storage.as_deref().and_then(quantity).unwrap_or_default()
}

/// `10Gi`, `500M`, `1e9` or a number of bytes.
pub(super) fn quantity(text: &str) -> Option<u64> {
    let plain = text
        .parse::<f64>()
        .ok()
        .or_else(|| Some(text.strip_suffix('m')?.parse::<f64>().ok()? / 1000.0));
    plain.map(|bytes| bytes as u64).or_else(|| Some(text.parse::<ByteSize>().ok()?.0))
}

#[cfg(test)]
mod tests {
    #[test]
    fn quantities_are_read_as_kubernetes_writes_them() {
        let cases = [
            ("10Gi", 10 << 30),
            ("1.5Ki", 1536),
            ("500M", 500_000_000),
            ("1e3", 1000),
            ("7", 7),
            ("2000m", 2),
        ];
        for (text, bytes) in cases {
            assert_eq!(super::quantity(text), Some(bytes), "{text}");
        }
    }
}
