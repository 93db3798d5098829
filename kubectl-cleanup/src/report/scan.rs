//! What `scan` found, on one screen.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use anyhow::Result;
use bytesize::ByteSize;
use console::{Term, style};
use serde::Serialize;

use super::fold::fold;
use super::table::{Screen, Table};
use super::terminal::{self, counted, safe};
use super::{Document, Format, lines, plan};
use crate::engine::{Level, Report, StepReport};
use crate::gate::guard::Guarded;
use crate::model::Step;
use crate::policy::Manifest;
use crate::record::{FORMAT_VERSION, Member, RunRecord};
use crate::support::duration;
use crate::support::failure::Failure;

/// The height that a table may have where there is no screen, and on the smallest.
const ROWS_OFF_SCREEN: usize = 50;
const FEWEST_ROWS: usize = 20;
const INDENT: &str = "  ";
/// The tag of a step that gives one up.
const LOAD_BALANCER: &str = "load-balancer";
const MAX_REMARKS: usize = 3;

/// What one policy has found, on all clusters.
pub struct Section {
    label: String,
    run: RunRecord,
    summary: String,
    /// The command that would carry this section out.
    command: String,
    pub report: Report,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Scan<'a> {
    format_version: u32,
    policies: Vec<SectionRecord<'a>>,
    not_checked: &'a [String],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct SectionRecord<'a> {
    command: &'a str,
    storage_bytes: u64,
    load_balancers: usize,
    #[serde(flatten)]
    report: Document<'a>,
}

/// The findings of one kind in one namespace.
#[derive(Default)]
struct Totals {
    count: usize,
    ages: Vec<Duration>,
    bytes: u64,
    balancers: usize,
}

pub fn print(
    sections: &[Section],
    omitted: &[String],
    format: Format,
    show_kept: bool,
) -> Result<()> {
    match format {
        Format::Table => {
            let runs = sections.iter().take(1).flat_map(|it| &it.report.members);
            for cluster in runs.flat_map(|run| &run.clusters) {
                terminal::inform(format!("on {}; nothing is changed", lines::endpoint(cluster)));
            }
            let screen = Screen::of(&Term::stdout());
            let (with_body, bare): (Vec<_>, Vec<_>) = sections
                .iter()
                .map(|section| section.render(show_kept, screen))
                .partition(|text| text.lines().count() > 1);
            let closing = at_stake(sections) + &not_checked(omitted, screen);
            let blocks = with_body.into_iter().chain([bare.concat(), closing]);
            terminal::print(&Vec::from_iter(blocks.filter(|it| !it.is_empty())).join("\n"))
        }
        Format::Name => {
            let steps = sections.iter().flat_map(|section| &section.report.steps);
            terminal::print(
                &steps
                    .map(|step| format!("{}\n", safe(&lines::name(&step.record()))))
                    .collect::<String>(),
            )
        }
        Format::Markdown => {
            let reports = sections.iter().map(|Section { run, report, .. }| {
                Document::new(run, report, &[], show_kept).to_markdown()
            });
            let omitted = omitted.iter().map(|it| super::markdown::item("Not checked:", it));
            terminal::print(&super::markdown::blocks(reports.chain([omitted.collect()])))
        }
        Format::Json | Format::Yaml => {
            let policies = sections.iter().map(|section| SectionRecord {
                command: &section.command,
                storage_bytes: section.steps().map(storage_bytes).fold(0, u64::saturating_add),
                load_balancers: section.steps().filter(|it| is_load_balancer(it)).count(),
                report: Document::new(&section.run, &section.report, &[], show_kept),
            });
            let policies = policies.collect();
            format.print(&Scan { format_version: FORMAT_VERSION, policies, not_checked: omitted })
        }
    }
}

/// What costs money, with each object counted once.
fn at_stake(sections: &[Section]) -> String {
    let mut seen = HashSet::new();
    let steps = sections.iter().flat_map(Section::steps);
    let steps: Vec<_> = steps.filter(|step| seen.insert(&step.target.object.uid)).collect();
    let bytes = steps.iter().map(|step| storage_bytes(step)).fold(0, u64::saturating_add);
    let balancers = steps.iter().filter(|step| is_load_balancer(step)).count();
    let stakes = [
        (bytes > 0).then(|| format!("{} of storage", ByteSize(bytes))),
        (balancers > 0).then(|| counted(balancers, "load balancer")),
    ];
    match Vec::from_iter(stakes.into_iter().flatten()).join(", ") {
        stakes if stakes.is_empty() => stakes,
        stakes => format!("{}\n", style(format!("at stake: {stakes}")).bold()),
    }
}

fn not_checked(omitted: &[String], screen: Option<Screen>) -> String {
    let text = safe(&format!("this scan does not check: {}", omitted.join("; "))).into_owned();
    screen.map_or(text.clone(), |screen| textwrap::fill(&text, screen.columns)) + "\n"
}

impl Section {
    pub fn new(label: &str, manifest: &Manifest, command: String, scan: &RunRecord) -> Self {
        let mut run = scan.clone();
        run.policy.name.clone_from(&manifest.name);
        Self {
            label: label.to_owned(),
            run,
            summary: manifest.summary.clone(),
            command,
            report: Report::default(),
        }
    }

    /// Takes its policy's share of the scan's report, and says whether the policy applied anywhere.
    pub fn take_share(&mut self, whole: &Report) -> bool {
        let is_own = |member: &Member| member.policy.as_ref() == Some(&self.label);
        // The section's title names the policy already.
        let unlabelled = |member: &Member| Member { policy: None, ..member.clone() };
        let own = &mut self.report;
        for report in &whole.steps {
            let step =
                report.duplicates.iter().chain([&report.step]).find(|it| is_own(it.member()));
            own.steps.extend(step.map(|step| StepReport { step: step.clone(), ..report.clone() }));
        }
        own.held = whole.held.matching(|kept| is_own(kept.member()));
        own.held.iter_mut().for_each(|kept| kept.member = Some(unlabelled(kept.member()).into()));
        own.remarks.extend(whole.remarks.iter().filter_map(|remark| {
            let member = remark.member.as_deref().filter(|it| is_own(it))?;
            Some(remark.clone().by(&unlabelled(member).into()))
        }));
        own.members.extend(whole.members.iter().filter_map(|run| {
            let member = unlabelled(run.member.as_ref().filter(|it| is_own(it))?);
            Some(RunRecord { member: member.context.is_some().then_some(member), ..run.clone() })
        }));
        if let Some(first) = own.members.first() {
            let clusters = if first.member.is_some() { Vec::new() } else { first.clusters.clone() };
            self.run = RunRecord { member: None, clusters, ..first.clone() };
        }
        !own.members.is_empty() || !own.remarks.is_empty()
    }

    pub fn found(&self) -> usize {
        self.report.steps.len() + self.report.held.findings.len()
    }

    pub fn has_failed(&self) -> bool {
        self.report.exit_code() != 0
    }

    fn steps(&self) -> impl Iterator<Item = &Guarded> {
        self.report.steps.iter().map(|report| &*report.step)
    }

    fn render(&self, show_kept: bool, screen: Option<Screen>) -> String {
        let (held, found, failed) = (&self.report.held, self.found(), self.has_failed());
        let most_rows =
            screen.map_or(ROWS_OFF_SCREEN, |it| it.rows.saturating_sub(3).max(FEWEST_ROWS));
        let inside =
            screen.map(|it| Screen { columns: it.columns.saturating_sub(INDENT.len()), ..it });
        let scope = match &self.run.namespace {
            first if self.report.members.iter().any(|run| run.namespace != *first) => {
                "each context's namespace".to_owned()
            }
            Some(name) => format!("namespace {name}"),
            None => "all namespaces".to_owned(),
        };
        let mut body = self.findings(most_rows);
        if !show_kept {
            body += &plan::kept(held.findings.iter().take(most_rows)).text(inside);
            let unshown = held.findings.len().saturating_sub(most_rows);
            body.extend((unshown > 0).then(|| format!("and {unshown} more\n")));
        }
        let held_back = held.protected.len() + held.filtered.len();
        if held_back > 0 && !show_kept {
            body += &format!(
                "{} held back by age, filters or marks (`--show-kept` says why)\n",
                counted(held_back, "object")
            );
        }
        body += &plan::kept(held.iter().filter(|_| show_kept)).text(inside);
        body += &self.remarks();
        if found > 0 || failed {
            // An error may ask for a flag that only the policy's own command takes.
            let purpose = if self.report.steps.is_empty() { "to try it alone" } else { "to clean" };
            body += &format!("{purpose}: {}\n", style(safe(&self.command)).cyan());
        }
        let result = match found {
            0 if failed => "could not be checked".to_owned(),
            0 => "nothing found".to_owned(),
            found => format!("{found} found"),
        };
        let title = format!("{}: {result} in {scope}", self.run.policy.name);
        let indented: String = body.lines().map(|line| format!("{INDENT}{line}\n")).collect();
        format!("{} ({})\n{indented}", style(safe(&title)).bold(), safe(&self.summary))
    }

    fn findings(&self, most_rows: usize) -> String {
        let mut rows: BTreeMap<(&str, &str, &str), Totals> = BTreeMap::new();
        for step in self.steps() {
            let context = step.member().context.as_deref().unwrap_or_default();
            let row = rows
                .entry((
                    context,
                    step.target.namespace().unwrap_or("(cluster)"),
                    &step.target.origin.kind,
                ))
                .or_default();
            row.count += 1;
            row.balancers += usize::from(is_load_balancer(step));
            row.bytes = row.bytes.saturating_add(storage_bytes(step));
            row.ages.extend(step.aged_from().map(|since| duration::between(since, self.run.time)));
        }
        let mut rows: Vec<_> = rows.into_iter().collect();
        rows.sort_by_key(|(_, row)| Reverse((row.bytes, row.count)));
        let rest = rows.split_off(rows.len().min(most_rows));
        rows.sort_by_key(|(place, _)| *place);
        let rest = (!rest.is_empty()).then(|| {
            let count = rest.iter().map(|(_, row)| row.count).sum();
            let bytes = rest.iter().map(|(_, row)| row.bytes).fold(0, u64::saturating_add);
            (
                ("", "(others)", ""),
                Totals {
                    count,
                    bytes,
                    balancers: rest.iter().map(|(_, row)| row.balancers).sum(),
                    ages: rest.into_iter().flat_map(|(_, row)| row.ages).collect(),
                },
            )
        });
        let cells = rows.into_iter().chain(rest).map(|((context, namespace, kind), row)| {
            let age =
                |age: Option<&Duration>| age.copied().map(duration::rough).unwrap_or_default();
            let storage =
                if row.bytes > 0 { ByteSize(row.bytes).to_string() } else { String::new() };
            [
                context.to_owned(),
                namespace.to_owned(),
                kind.to_owned(),
                row.count.to_string(),
                age(row.ages.iter().max()),
                age(row.ages.iter().min()),
                storage,
                if row.balancers > 0 { row.balancers.to_string() } else { String::new() },
            ]
        });
        Table::new(
            [
                "CONTEXT",
                "NAMESPACE",
                "KIND",
                "COUNT",
                "OLDEST",
                "NEWEST",
                "STORAGE",
                "LOAD BALANCERS",
            ],
            cells,
        )
        .text(None)
    }

    fn remarks(&self) -> String {
        let errors = fold(self.report.errors()).into_iter().map(|Failure { message, hint }| {
            let hint = hint.map(|hint| format!("  hint: {}\n", safe(&hint)));
            format!("not checked: {}\n{}", safe(&message), hint.unwrap_or_default())
        });
        let warnings = fold(self.report.remarks_of(Level::Warning)).into_iter();
        let warnings = warnings.map(|it| format!("warning: {}\n", safe(&it.message)));
        let notes = self
            .report
            .remarks_of(Level::Note)
            .map(|it| format!("note: {}\n", safe(&it.to_string())));
        let mut remarks: Vec<_> = errors.chain(warnings).chain(notes).collect();
        // Parts end in any order. "not checked" sorts first.
        remarks.sort();
        let unshown = remarks.split_off(remarks.len().min(MAX_REMARKS)).len();
        remarks
            .extend((unshown > 0).then(|| format!("and {unshown} more; `-o json` has them all\n")));
        remarks.concat()
    }
}

/// What the policy says that the target holds, or else the volumes that would go with it.
fn storage_bytes(step: &Guarded) -> u64 {
    let volumes = step.cascade().into_iter().flat_map(|cascade| &cascade.volumes);
    let taken = volumes.filter_map(|volume| quantity(&volume.storage)).fold(0, u64::saturating_add);
    step.storage.as_deref().and_then(quantity).unwrap_or(taken)
}

fn is_load_balancer(step: &Step) -> bool {
    step.tag.as_deref() == Some(LOAD_BALANCER)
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
