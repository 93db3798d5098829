//! What `scan` found, on one screen.

mod stakes;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::collections::HashSet;
use std::time::Duration;

use anyhow::Result;
use console::{Term, style};
use serde::Serialize;

use super::fold::fold;
use super::screen::{Screen, wrapped};
use super::table::Table;
use super::terminal::{self, counted, safe};
use super::{Document, Format, lines, plan};
use crate::engine::{Level, Remark, Report, StepReport};
use crate::gate::guard::Guarded;
use crate::policy::Manifest;
use crate::record::{FORMAT_VERSION, Member, RunRecord};
use crate::support::duration;
use crate::support::failure::Failure;
pub(super) use stakes::quantity;
use stakes::{Stakes, size, storage, unless_zero};

/// The height that a table may have where there is no screen, and on the smallest.
const ROWS_OFF_SCREEN: usize = 50;
const FEWEST_ROWS: usize = 20;
const INDENT: &str = "  ";
/// More findings of one policy are only counted.
const MOST_NAMED: usize = 10;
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
    freed_bytes: u64,
    billed_bytes: u64,
    load_balancers: usize,
    #[serde(flatten)]
    report: Document<'a>,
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
            terminal::print(&text(sections, omitted, show_kept, Screen::of(&Term::stdout())))
        }
        Format::Name => {
            let mut seen = HashSet::new();
            let steps = sections.iter().flat_map(|section| &section.report.steps);
            let steps = steps.filter(|it| it.step.held_until().is_none());
            let steps = steps.filter(|it| seen.insert((&it.step.member().context, it.step.id)));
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
            let policies = sections.iter().map(|it| (it, Stakes::of(it.steps())));
            let policies = policies.map(|(section, stakes)| SectionRecord {
                command: &section.command,
                storage_bytes: section.steps().map(storage).fold(0, u64::saturating_add),
                freed_bytes: stakes.freed,
                billed_bytes: stakes.billed,
                load_balancers: stakes.balancers,
                report: Document::new(&section.run, &section.report, &[], show_kept),
            });
            let policies = policies.collect();
            format.print(&Scan { format_version: FORMAT_VERSION, policies, not_checked: omitted })
        }
    }
}

fn text(
    sections: &[Section],
    omitted: &[String],
    show_kept: bool,
    screen: Option<Screen>,
) -> String {
    let line = |text: String| {
        wrapped(&safe(&text), screen.map_or(usize::MAX, |it| it.columns), "", INDENT)
    };
    let steps = || sections.iter().flat_map(Section::steps);
    let headline = Stakes::of(steps())
        .describe()
        .map(|it| style(line(format!("at stake: {it}"))).bold().to_string());
    let mut sorted = Vec::from_iter(sections);
    sorted.sort_by_cached_key(|it| Reverse((Stakes::of(it.steps()), it.found())));
    let bodies = sorted.into_iter().map(|it| (it, it.body(show_kept, screen)));
    let (bare, with_body): (Vec<_>, Vec<_>) =
        bodies.partition(|(it, body)| body.is_empty() || (!show_kept && it.has_only_warnings()));
    let names = Vec::from_iter(bare.iter().map(|(it, _)| &*it.label)).join(", ");
    let warnings = bare.iter().flat_map(|(it, _)| {
        Vec::from_iter(it.remarks().lines().map(|line| format!("{}: {line}", it.label)))
    });
    let closing = ((!bare.is_empty()).then(|| format!("nothing found: {names}")).into_iter())
        .chain(warnings)
        .chain([format!("this scan does not check: {}", omitted.join("; "))]);
    let blocks = (headline.into_iter().chain([stakes::by_owner(steps()).text(screen)]))
        .chain(
            with_body.iter().map(|(it, body)| format!("{}{body}", style(line(it.title())).bold())),
        )
        .chain([closing.map(line).collect()]);
    Vec::from_iter(blocks.filter(|it| !it.is_empty())).join("\n")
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
        self.steps().count() + self.report.held.findings.len()
    }

    pub fn has_failed(&self) -> bool {
        self.report.exit_code() != 0
    }

    fn steps(&self) -> impl Iterator<Item = &Guarded> {
        self.report.steps.iter().map(|report| &*report.step).filter(|it| it.held_until().is_none())
    }

    fn has_only_warnings(&self) -> bool {
        let Report { held, remarks, .. } = &self.report;
        let is_a_warning = |it: &Remark| it.level == Level::Warning;
        self.found() + held.protected.len() + held.filtered.len() == 0
            && remarks.iter().all(is_a_warning)
    }

    fn title(&self) -> String {
        let scope = match &self.run.namespace {
            first if self.report.members.iter().any(|run| run.namespace != *first) => {
                "each context's namespace".to_owned()
            }
            Some(name) => format!("namespace {name}"),
            None => "all namespaces".to_owned(),
        };
        let result = match self.found() {
            0 if self.has_failed() => "could not be checked".to_owned(),
            0 => "nothing found".to_owned(),
            found => format!("{found} found"),
        };
        format!("{}: {result} in {scope} ({})", self.run.policy.name, self.summary)
    }

    fn body(&self, show_kept: bool, screen: Option<Screen>) -> String {
        let (held, found, failed) = (&self.report.held, self.found(), self.has_failed());
        let most_rows =
            screen.map_or(ROWS_OFF_SCREEN, |it| it.rows.saturating_sub(3).max(FEWEST_ROWS));
        let inside =
            screen.map(|it| Screen { columns: it.columns.saturating_sub(INDENT.len()), ..it });
        let is_few = self.steps().count() <= MOST_NAMED;
        let mut body = if is_few { self.objects() } else { self.totals(most_rows) }.text(inside);
        if !show_kept {
            body += &plan::findings(held.findings.iter().take(most_rows)).text(inside);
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
        let columns = inside.map_or(usize::MAX, |it| it.columns);
        body.extend(self.remarks().lines().map(|it| wrapped(it, columns, "", INDENT)));
        if found > 0 || failed {
            // An error may ask for a flag that only the policy's own command takes.
            let purpose = if self.report.steps.is_empty() { "to try it alone" } else { "to clean" };
            body += &format!("{purpose}: {}\n", style(safe(&self.command)).cyan());
        }
        body.lines().map(|line| format!("{INDENT}{line}\n")).collect()
    }

    fn age(&self, step: &Guarded) -> Option<Duration> {
        step.aged_from().map(|since| duration::between(since, self.run.time))
    }

    fn objects(&self) -> Table {
        let cells = self.steps().map(|step| {
            [
                step.member().context.clone().unwrap_or_default(),
                step.target.namespace().unwrap_or_default().to_owned(),
                step.target.short_name(),
                self.age(step).map(duration::rough).unwrap_or_default(),
                size(storage(step)),
                step.reason.clone(),
            ]
        });
        Table::new(["CONTEXT", "NAMESPACE", "OBJECT", "AGE", "STORAGE", "REASON"], cells)
    }

    /// By namespace and kind.
    fn totals(&self, most_rows: usize) -> Table {
        let mut rows = BTreeMap::<_, Vec<_>>::new();
        for step in self.steps() {
            let context = step.member().context.as_deref().unwrap_or_default();
            let namespace = step.target.namespace().unwrap_or("(cluster)");
            rows.entry([context, namespace, &step.target.origin.kind]).or_default().push(step);
        }
        let bytes =
            |steps: &[&Guarded]| steps.iter().map(|it| storage(it)).fold(0, u64::saturating_add);
        let mut rows = Vec::from_iter(rows);
        rows.sort_by_cached_key(|(_, steps)| Reverse((bytes(steps), steps.len())));
        let rest: Vec<_> =
            rows.split_off(rows.len().min(most_rows)).into_iter().flat_map(|it| it.1).collect();
        rows.sort_by_key(|(place, _)| *place);
        rows.extend((!rest.is_empty()).then_some((["", "(others)", ""], rest)));
        let cells = rows.into_iter().map(|(place, steps)| {
            let ages = || steps.iter().filter_map(|it| self.age(it));
            let [oldest, newest] =
                [ages().max(), ages().min()].map(|it| it.map(duration::rough).unwrap_or_default());
            let [context, namespace, kind] = place.map(str::to_owned);
            let balancers = unless_zero(Stakes::of(steps.iter().copied()).balancers);
            [
                context,
                namespace,
                kind,
                steps.len().to_string(),
                oldest,
                newest,
                size(bytes(&steps)),
                balancers,
            ]
        });
        let header = [
            "CONTEXT",
            "NAMESPACE",
            "KIND",
            "COUNT",
            "OLDEST",
            "NEWEST",
            "STORAGE",
            "LOAD BALANCERS",
        ];
        Table::new(header, cells)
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
