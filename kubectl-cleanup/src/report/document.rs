//! `-o json` and `-o yaml`.

use std::borrow::Cow;
use std::io::{BufWriter, Write};

use anyhow::Result;
use serde::Serialize;
use serde::ser::Serializer;

use super::terminal;
use crate::engine::{Held, Problem, Remark, Report, StepReport};
use crate::record::{Member, ObjectRecord, RunRecord, StepRecord};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Table,
    Json,
    Yaml,
    Name,
}

/// A run's report. That of a dry run is a saved plan.
#[derive(Serialize)]
pub struct Document<'a> {
    #[serde(flatten)]
    run: &'a RunRecord,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    members: &'a [RunRecord],
    steps: Steps<'a>,
    kept: KeptList<'a>,
    notes: Vec<&'a str>,
    warnings: Vec<&'a str>,
    errors: Vec<&'a Problem>,
}

/// Records are made one at a time, since a plan may have a hundred thousand.
struct Steps<'a>(&'a [StepReport], &'a [StepRecord]);

struct KeptList<'a> {
    held: &'a Held,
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
            members: &report.members,
            steps: Steps(&report.steps, lapsed),
            kept,
            notes,
            warnings,
            errors: report.errors().collect(),
        }
    }
}

impl Serialize for Steps<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.iter().map(StepReport::record).chain(self.1.iter().cloned()))
    }
}

impl Serialize for KeptList<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Held { protected, filtered, by_policy } = self.held;
        let kept = protected.iter().chain(filtered).chain(if self.by_policy_too {
            &by_policy[..]
        } else {
            &[]
        });
        serializer.collect_seq(kept.map(|it| KeptRecord {
            object: ObjectRecord::of(&it.target),
            member: it.member(),
            reason: &it.reason,
        }))
    }
}

impl Format {
    pub fn is_document(self) -> bool {
        matches!(self, Self::Json | Self::Yaml)
    }

    /// Prints one document, as YAML or else as JSON.
    pub fn print(self, document: &impl Serialize) -> Result<()> {
        terminal::unless_closed(self.write(document))
    }

    pub(super) fn write(self, document: &impl Serialize) -> std::io::Result<()> {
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
