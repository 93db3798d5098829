//! `-o json`, `-o yaml` and `-o markdown`.

use std::borrow::Cow;
use std::io::{BufWriter, Write};

use anyhow::Result;
use serde::Serialize;
use serde::ser::Serializer;

use super::{lines, markdown, plan, terminal};
use crate::engine::{KeptObjects, Problem, Remark, Report, StepReport};
use crate::record::{Member, ObjectRecord, RunRecord, StepRecord};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Table,
    Json,
    Yaml,
    Name,
    Markdown,
}

/// A run's report. That of a dry run is a saved plan.
#[derive(Serialize)]
pub struct Document<'a> {
    #[serde(flatten)]
    run: &'a RunRecord,
    #[serde(skip_serializing_if = "Option::is_none")]
    members: Option<&'a [RunRecord]>,
    steps: Steps<'a>,
    kept: KeptList<'a>,
    notes: Vec<&'a str>,
    warnings: Vec<&'a str>,
    errors: Vec<&'a Problem>,
}

/// Records are made one at a time, since a plan may have a hundred thousand.
struct Steps<'a>(&'a [StepReport], &'a [StepRecord]);

struct KeptList<'a> {
    held: &'a KeptObjects,
    by_policy_too: bool,
}

#[derive(Serialize)]
struct KeptRecord<'a> {
    #[serde(flatten)]
    object: ObjectRecord,
    #[serde(flatten)]
    member: &'a Member,
    reason: &'a str,
}

impl<'a> Document<'a> {
    /// `lapsed` are the steps of a saved plan that were not proposed again.
    pub fn new(
        run: &'a RunRecord,
        report: &'a Report,
        lapsed: &'a [StepRecord],
        show_kept: bool,
    ) -> Self {
        let (mut notes, mut warnings) = (Vec::new(), Vec::new());
        for remark in &report.remarks {
            match remark {
                Remark::Note(text) => notes.push(text.as_str()),
                Remark::Warning(text) => warnings.push(text.as_str()),
                Remark::Error(_) => {}
            }
        }
        let kept = KeptList { held: &report.held, by_policy_too: show_kept };
        Self {
            run,
            members: report.members.as_deref(),
            steps: Steps(&report.steps, lapsed),
            kept,
            notes,
            warnings,
            errors: report.errors().collect(),
        }
    }

    pub(super) fn write(&self, format: Format) -> std::io::Result<()> {
        match format {
            Format::Markdown => terminal::write_stdout(&self.to_markdown()),
            _ => format.write(self),
        }
    }

    pub(super) fn to_markdown(&self) -> String {
        let (Self { run, steps: Steps(steps, lapsed), .. }, code) = (self, markdown::code);
        let kinds = steps.iter().map(|it| (lines::StepKind::from(&*it.step), it.outcome));
        let result =
            match lines::tally(kinds.chain(lapsed.iter().map(|it| (it.into(), it.outcome)))) {
                tally if !tally.is_empty() => tally,
                _ if self.errors.is_empty() => "nothing to do".to_owned(),
                _ => "failed".to_owned(),
            };
        let dry = if run.dry_run.is_some() { " (dry run)" } else { "" };
        let places = run.clusters.iter().map(|it| format!(" on {}", code(&lines::endpoint(it))));

        let explained = steps.iter().map(|it| (it.record(), plan::explain(&it.step)));
        let rows = explained.chain(lapsed.iter().map(|it| (it.clone(), it.reason.clone())));
        let rows = rows.map(|(step, reason)| {
            let [cluster, namespace, object] = plan::columns(&step.object);
            let step_is = lines::StepKind::from(&step).happened(step.outcome).to_owned();
            let [owner, detail] = [step.owner, step.detail].map(Option::unwrap_or_default);
            let [context, policy] = step.member.columns();
            [step_is, context, cluster, namespace, object, owner, policy, reason, detail]
        });
        let kept = self.kept.records().map(|KeptRecord { object, member, reason }| {
            let [cluster, namespace, object] = plan::columns(&object);
            let [context, policy] = member.columns();
            [context, cluster, namespace, object, policy, reason.to_owned()]
        });
        let errors = self.errors.iter().map(|it| markdown::item("**Error:**", &it.failure.message));
        let warnings = self.warnings.iter().map(|it| markdown::item("Warning:", it));
        let notes = self.notes.iter().map(|it| markdown::item("Note:", it));
        markdown::blocks([
            format!("### {}: {result}{dry}\n", code(&run.policy.name)),
            format!("Run {}{}.\n", code(&run.run), String::from_iter(places)),
            errors.chain(warnings).chain(notes).collect(),
            markdown::table(
                [
                    "Step",
                    "Context",
                    "Cluster",
                    "Namespace",
                    "Object",
                    "Owner",
                    "Policy",
                    "Reason",
                    "Detail",
                ],
                rows,
            ),
            markdown::table(["Context", "Cluster", "Namespace", "Kept", "Policy", "Reason"], kept),
        ])
    }
}

impl Serialize for Steps<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.iter().map(StepReport::record).chain(self.1.iter().cloned()))
    }
}

impl KeptList<'_> {
    fn records(&self) -> impl Iterator<Item = KeptRecord<'_>> {
        let KeptObjects { protected, filtered, by_policy } = self.held;
        let kept = protected.iter().chain(filtered).chain(if self.by_policy_too {
            &by_policy[..]
        } else {
            &[]
        });
        kept.map(|it| KeptRecord {
            object: ObjectRecord::of(&it.target),
            member: it.member(),
            reason: &it.reason,
        })
    }
}

impl Serialize for KeptList<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.records())
    }
}

impl Format {
    pub fn is_document(self) -> bool {
        matches!(self, Self::Json | Self::Yaml | Self::Markdown)
    }

    /// In Markdown, or else for a terminal.
    pub(super) fn table<const N: usize>(
        self,
        header: [&str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) -> String {
        match self {
            Self::Markdown => markdown::table(header, rows),
            _ => terminal::table(header, rows),
        }
    }

    /// Prints one document, as YAML or else as JSON.
    pub fn print(self, document: &impl Serialize) -> Result<()> {
        terminal::unless_closed(self.write(document))
    }

    fn write(self, document: &impl Serialize) -> std::io::Result<()> {
        if self == Self::Yaml {
            return terminal::write_stdout(&yaml(document));
        }
        let mut stdout = BufWriter::with_capacity(1 << 16, Escaping(std::io::stdout().lock()));
        serde_json::to_writer_pretty(&mut stdout, document)?;
        writeln!(stdout).and_then(|()| stdout.flush())
    }
}

pub fn json_line(document: &impl Serialize) -> String {
    escaped(&serde_json::to_string(document).expect("a report has string keys only")).into_owned()
        + "\n"
}

pub fn yaml(document: &impl Serialize) -> String {
    let options = serde_saphyr::ser_options! { prefer_block_scalars: false };
    let yaml = serde_saphyr::to_string_with_options(document, options)
        .expect("a report has string keys only");
    // The YAML writer leaves the marks that reorder text raw. JSON is YAML too, and escapes them.
    if yaml.lines().any(|line| line.contains(terminal::is_unsafe)) {
        json_line(document)
    } else {
        yaml
    }
}

/// JSON lets a string hold some characters that a terminal obeys. They can occur nowhere else in
/// it, so they are escaped wherever they stand.
fn escaped(json: &str) -> Cow<'_, str> {
    let needs_escape = |c: char| c > '~' && terminal::is_unsafe(c);
    if json.bytes().all(|byte| byte <= b'~') {
        return json.into();
    }
    json.chars()
        .map(|c| if needs_escape(c) { format!("\\u{:04x}", c as u32) } else { c.into() })
        .collect()
}

/// Takes whole characters, which is how serde_json writes and how a buffer passes that on.
struct Escaping<W>(W);

impl<W: Write> Write for Escaping<W> {
    fn write(&mut self, json: &[u8]) -> std::io::Result<usize> {
        self.0.write_all(escaped(&String::from_utf8_lossy(json)).as_bytes()).map(|()| json.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        self.0.flush()
    }
}
