//! `-o json`, `-o yaml` and `-o markdown`.

use std::borrow::Cow;
use std::io::{BufWriter, Write};

use anyhow::Result;
use serde::Serialize;
use serde::ser::Serializer;

use super::row::Row;
use super::{lines, markdown, plan, terminal};
use crate::engine::{KeptObjects, Level, Remark, Report, StepReport};
use crate::policy::Kept;
use crate::record::{Member, ObjectRecord, RunRecord, StepRecord};
use crate::support::failure::Failure;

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
    members: &'a [RunRecord],
    steps: Steps<'a>,
    kept: KeptList<'a>,
    notes: Vec<String>,
    warnings: Vec<String>,
    errors: Vec<ErrorRecord<'a>>,
}

#[derive(Serialize)]
struct ErrorRecord<'a> {
    #[serde(flatten)]
    failure: Failure,
    #[serde(skip_serializing_if = "Option::is_none")]
    part: Option<&'a str>,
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
        let texts = |level| report.remarks_of(level).map(Remark::to_string).collect();
        let errors = report.errors().map(|error| ErrorRecord {
            failure: Failure { message: error.to_string(), ..error.failure.clone() },
            part: error.part.as_deref(),
        });
        let kept = KeptList { held: &report.held, by_policy_too: show_kept };
        Self {
            run,
            members: &report.members,
            steps: Steps(&report.steps, lapsed),
            kept,
            notes: texts(Level::Note),
            warnings: texts(Level::Warning),
            errors: errors.collect(),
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
            let action = lines::StepKind::from(&step).happened(step.outcome).to_owned();
            Row { action, reason, ..Row::from(&step) }
        });
        let errors = self.errors.iter().map(|it| markdown::item("**Error:**", &it.failure.message));
        let warnings = self.warnings.iter().map(|it| markdown::item("Warning:", it));
        let notes = self.notes.iter().map(|it| markdown::item("Note:", it));
        markdown::blocks([
            format!("### {}: {result}{dry}\n", code(&run.policy.name)),
            format!("Run {}{}.\n", code(&run.run), String::from_iter(places)),
            errors.chain(warnings).chain(notes).collect(),
            Row::table("STEP", rows).markdown(),
            plan::kept(self.kept.iter()).markdown(),
        ])
    }
}

impl Serialize for Steps<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer
            .collect_seq(self.0.iter().map(StepReport::full_record).chain(self.1.iter().cloned()))
    }
}

impl KeptList<'_> {
    fn iter(&self) -> impl Iterator<Item = &Kept> {
        let KeptObjects { protected, filtered, by_policy, findings } = self.held;
        let on_request = by_policy.iter().filter(|_| self.by_policy_too);
        protected.iter().chain(filtered).chain(on_request).chain(findings)
    }
}

impl Serialize for KeptList<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter().map(|it| KeptRecord {
            object: ObjectRecord::of(&it.target),
            member: it.member(),
            reason: &it.reason,
        }))
    }
}

impl Format {
    pub fn is_document(self) -> bool {
        matches!(self, Self::Json | Self::Yaml | Self::Markdown)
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
