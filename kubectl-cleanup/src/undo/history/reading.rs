//! From a run's lines to what became of each of its steps.

use std::collections::{HashMap, HashSet};
use std::io::BufRead;
use std::sync::Arc;

use anyhow::{Result, ensure};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::model::{Outcome, Verb, invites_deletion};
use crate::record::journal::{Content, Ending, Heading, Line};
use crate::record::{FORMAT_VERSION, Member, RunRecord, StepRecord};
use crate::undo::keys::Keys;
use crate::undo::store::OpenFile;
use crate::undo::stored::{Opened, Stored};

pub struct PastRun {
    /// That of its first file, with the members of all its files.
    pub heading: Heading,
    pub steps: Vec<PastStep>,
    /// Names the first line that could not be read. The others still count.
    pub damage: Option<String>,
}

pub struct PastStep {
    pub record: StepRecord,
    /// The target at each attempt, as it was judged.
    pub backups: Vec<Stored>,
    pub contents: Vec<Content<Stored>>,
    pub version_after: Option<String>,
    /// The run was killed, or an answer was lost, so the outcome may be behind the truth.
    pub uncertain: bool,
}

#[derive(Default)]
pub struct JournalReader {
    heading: Option<Heading>,
    steps: Vec<PastStep>,
    members: Vec<RunRecord>,
    /// Whose file is being read.
    member: Member,
    positions: HashMap<(Member, String), usize>,
    /// The steps of which an attempt got no answer.
    unanswered: HashSet<(Member, String)>,
    damage: Option<String>,
}

impl JournalReader {
    /// `place` is what messages call the file.
    pub(super) fn add_file(
        &mut self,
        place: &str,
        mut file: Box<dyn OpenFile>,
        keys: &Arc<Keys>,
    ) -> Result<()> {
        let (mut line, mut start) = (Vec::new(), 0);
        self.member = Member::default();
        for number in 1.. {
            start += line.len() as u64;
            line.clear();
            file.read_until(b'\n', &mut line)?;
            if number == 1 {
                let header: Value = serde_json::from_slice(&line).unwrap_or_default();
                let version = header["run"]["formatVersion"].as_u64();
                let is_known = version.is_none_or(|it| it == u64::from(FORMAT_VERSION));
                ensure!(is_known, "it needs a newer kubectl-cleanup");
            }
            let locate = |json: &RawValue| {
                let offset = start + (json.get().as_ptr().addr() - line.as_ptr().addr()) as u64;
                Arc::new(Opened(file.keep(offset, json.get()), keys.clone())) as Stored
            };
            match serde_json::from_slice(&line) {
                Ok(line) => self.add(line, locate),
                // A run that was killed may leave half a line, whose step was never sent.
                Err(_) if !line.ends_with(b"\n") => break,
                // The parser's message could quote a Secret.
                Err(_) => {
                    self.damage.get_or_insert(format!("line {number} of {place} is damaged"));
                }
            }
        }
        Ok(())
    }

    pub fn add<Object>(&mut self, line: Line<Object>, store: impl Fn(Object) -> Stored) {
        match line {
            Line::Run(mut heading) => {
                let mut members = std::mem::take(&mut heading.members);
                if members.is_empty() && heading.run.member.is_some() {
                    members.push(heading.run.clone());
                }
                for member in members {
                    if self.members.iter().all(|known| known.member != member.member) {
                        self.members
                            .push(RunRecord { clusters: heading.run.clusters.clone(), ..member });
                    }
                }
                self.member = heading.run.member.clone().unwrap_or_default();
                self.heading.get_or_insert(heading);
            }
            Line::Backup { step, object, contents, continues } => {
                let past = self.step(step);
                past.backups.extend(object.map(&store));
                let outdated = continues.as_ref().map(|it| {
                    let renewed = contents.iter().map(|it| &*it.of.uid);
                    HashSet::<_>::from_iter(it.without.iter().map(Box::as_ref).chain(renewed))
                });
                past.contents
                    .retain(|it| outdated.as_ref().is_some_and(|all| !all.contains(&*it.of.uid)));
                let contents =
                    contents.into_iter().map(|it| Content { of: it.of, object: store(it.object) });
                past.contents.extend(contents);
                past.uncertain = true;
            }
            Line::Outcome(Ending { step, resource_version, uncertain }) => {
                // When a step comes round again, what it did or may have done before still counts.
                let key = (self.member.clone(), step.id.clone());
                let earlier = self.positions.get(&key).map(|at| self.steps[*at].record.outcome);
                let stands = match earlier {
                    Some(Outcome::Terminating) => step.outcome != Outcome::Done,
                    earlier => earlier == Some(Outcome::Done),
                };
                if !stands {
                    self.unanswered.extend(uncertain.then(|| key.clone()));
                    let uncertain = self.unanswered.contains(&key);
                    let past = self.step(step);
                    (past.version_after, past.uncertain) = (resource_version, uncertain);
                }
            }
        }
    }

    /// `None` if there was no whole line.
    pub fn finish(self, if_damaged: Heading) -> Option<PastRun> {
        let Self { heading, members, steps, damage, .. } = self;
        let heading = heading.or((damage.is_some() || !steps.is_empty()).then_some(if_damaged))?;
        let steps = if members.len() > 1 { super::members::each_once(steps) } else { steps };
        Some(PastRun { heading: Heading { members, ..heading }, steps, damage })
    }

    fn step(&mut self, mut record: StepRecord) -> &mut PastStep {
        // Older journals name the member only in their first line, and say this only in words.
        if record.member == *Member::NONE {
            record.member = self.member.clone();
        }
        record.finalizers_cleared |=
            record.detail.as_ref().is_some_and(|it| it.contains("finalizers were cleared"));
        let at = *self
            .positions
            .entry((self.member.clone(), record.id.clone()))
            .or_insert(self.steps.len());
        match self.steps.get_mut(at) {
            Some(past) => past.record = record,
            None => self.steps.push(PastStep {
                record,
                backups: Vec::new(),
                contents: Vec::new(),
                version_after: None,
                uncertain: false,
            }),
        }
        &mut self.steps[at]
    }
}

impl PastStep {
    pub fn may_have_deleted(&self) -> bool {
        let StepRecord { action, object, body, may_delete, outcome, .. } = &self.record;
        // Older journals do not say it of a patch.
        let invites = |patch| *may_delete || invites_deletion(&object.api_type(), patch);
        let deletes = *action == Verb::Delete
            || (*action == Verb::Patch && body.as_ref().is_some_and(invites));
        deletes && (outcome.is_carried_out() || self.uncertain)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gate::fixtures::delete;

    #[test]
    fn a_later_outcome_does_not_hide_a_delete() {
        use Outcome::*;
        let cases: [(&[_], _); 6] = [
            (&[(Skipped, false)], false),
            (&[(Failed, false), (Skipped, false)], false),
            (&[(Failed, false), (Done, false)], true),
            (&[(Done, false), (Skipped, false)], true),
            (&[(Terminating, false), (Skipped, false)], true),
            (&[(Skipped, true), (Skipped, false)], true),
        ];
        for (endings, expected) in cases {
            let mut reading = JournalReader::default();
            for &(outcome, uncertain) in endings {
                let step = StepRecord::of(&delete("pods/a/b", serde_json::json!({})), outcome);
                let ending = Ending { step, resource_version: None, uncertain };
                reading.add(Line::Outcome(ending), |json: Arc<RawValue>| Arc::new(json));
            }
            assert_eq!(reading.steps[0].may_have_deleted(), expected, "{endings:?}");
        }
    }
}
