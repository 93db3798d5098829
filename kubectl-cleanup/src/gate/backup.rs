//! Puts objects on disk before they are changed.

mod originals;
mod secrets;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt::Debug;
use std::sync::Arc;

use async_trait::async_trait;
use futures::StreamExt;
use futures::future::join_all;
use futures::stream::{self, BoxStream};
use serde_json::value::RawValue;

use crate::gate::approval::{Approved, secrets_need_a_key};
use crate::gate::guard::Guarded;
use crate::model::source::Source;
use crate::model::{Outcome, StepId, Target, key};
use crate::record::ObjectRecord;
use crate::record::journal::{Content, Continuation, Ending, Line};
use crate::support::failure::Failure;
use originals::Search;

const DISK_HINT: &str =
    "choose another place with `--backup-dir`, or pass `--no-backup` to go without undo";

/// What goes with the steps of one batch is in memory at once. A step is never split.
const MAX_CONTENTS_IN_A_BATCH: usize = 10_000;
const MAX_BYTES_IN_A_BATCH: usize = 16 << 20;

/// Where a run's lines are kept, in the order of the calls.
#[async_trait]
pub trait Journal: Send + Sync {
    /// When this succeeds, the lines survive a crash of the machine.
    async fn store(&self, lines: Vec<Line>) -> anyhow::Result<Arc<dyn StoredLines>>;

    /// For lines that may be lost in a crash. They are dropped if nothing has been stored yet.
    fn append(&self, lines: &mut dyn Iterator<Item = Line>) -> anyhow::Result<()>;

    /// Sends the appended lines that it still holds back.
    async fn close(&self) -> anyhow::Result<()> {
        Ok(())
    }
}

/// The lines of one call of [`Journal::store`].
pub trait StoredLines: Debug + Send + Sync {
    /// Whether a restore would still find them. Anyone may remove a journal at any time.
    fn exist(&self) -> bool;
}

#[derive(Clone, Default)]
pub struct Backup {
    journal: Option<Arc<dyn Journal>>,
    /// `None` for `--no-backup`, which journals the steps alone, and only if it can.
    source: Option<Arc<dyn Source>>,
}

/// Proof that a step's target, at the judged version, is on disk or need not be.
#[derive(Debug, Clone)]
pub struct Receipt {
    step: StepId,
    version: Box<str>,
    /// The version of each object that was known to go with it, by UID.
    contents: BTreeMap<Box<str>, Box<str>>,
    /// Its first backup, and those that continue it. Empty if the step may go ahead without.
    lines: Vec<Arc<dyn StoredLines>>,
}

/// A step to back up, with the receipt of its last backup, which need not be repeated.
#[derive(Clone)]
pub struct Request {
    approved: Approved,
    earlier: Option<Receipt>,
}

#[derive(Debug, Clone)]
pub enum SaveError {
    /// The target is gone, or is not the version that was judged.
    Changed,
    /// It would put a Secret's data on disk in clear.
    Sensitive(Failure),
    Failed(Failure),
}

pub type Batch = Vec<(Approved, Result<Receipt, SaveError>)>;
pub type Batches = BoxStream<'static, Batch>;

/// A step's target, or `None` if the step alone is journalled.
type ToSave = Result<Option<Box<RawValue>>, SaveError>;

/// A backup that is under way. Steps are known by their number in `steps`.
struct Saving {
    backup: Backup,
    steps: Vec<Request>,
    found: Vec<(usize, ToSave)>,
    searches: Vec<Search>,
}

impl Backup {
    pub fn new(journal: Option<Arc<dyn Journal>>, source: Option<Arc<dyn Source>>) -> Self {
        Self { journal, source }
    }

    /// Answers once for each step. A batch holds a page of each list, so that the first writes
    /// need not wait for the last page.
    pub fn save(&self, steps: Vec<Request>) -> Batches {
        let (mut found, mut by_list) = (Vec::new(), HashMap::<_, Vec<_>>::new());
        for (number, Request { approved, .. }) in steps.iter().enumerate() {
            let step = approved.step();
            if self.source.is_none() || !step.is_backed_up() {
                found.push((number, Ok(None)));
            } else if let Some(secret) = step.secret().filter(|_| !approved.may_save_secrets()) {
                found.push((number, Err(SaveError::Sensitive(secrets_need_a_key(secret)))));
            } else {
                by_list.entry(&step.target.origin.query).or_default().push((number, &step.target));
            }
        }
        let searches = by_list.into_iter().filter_map(|(list, targets)| {
            Some(Search::start(self.source.as_deref()?, list, &targets))
        });
        let saving = Saving { backup: self.clone(), searches: searches.collect(), steps, found };
        stream::unfold(saving, Saving::next_batch).boxed()
    }

    /// Records how steps ended, in a run that has begun to write.
    pub fn record(&self, endings: impl Iterator<Item = Ending>) -> Result<(), Failure> {
        let Some(journal) = &self.journal else { return Ok(()) };
        self.if_needed(journal.append(&mut endings.map(Line::Outcome)))
    }

    /// At the end of the run.
    pub async fn close(&self) -> Result<(), Failure> {
        let Some(journal) = &self.journal else { return Ok(()) };
        self.if_needed(journal.close().await)
    }

    fn if_needed(&self, written: anyhow::Result<()>) -> Result<(), Failure> {
        written.or_else(|error| self.source.as_ref().map_or(Ok(()), |_| Err(error.into())))
    }

    /// Costs one flush, and one fetch for each type of what goes with the steps.
    async fn save_batch(&self, steps: Vec<(Request, ToSave)>) -> Batch {
        let saved = steps.iter().filter(|(_, object)| matches!(object, Ok(Some(_))));
        let wanted: Vec<_> =
            saved.flat_map(|(request, _)| request.contents_to_save()).cloned().collect();
        let contents = match &self.source {
            Some(source) => originals::contents(&**source, &wanted).await,
            None => Ok(HashMap::new()),
        };
        let (mut results, mut lines) = (Vec::with_capacity(steps.len()), Vec::new());
        for (request, object) in steps {
            let line = object.and_then(|object| request.line(object, &contents));
            results.push((request, line.map(|line| lines.push(line))));
        }
        let stored = match &self.journal {
            Some(journal) if !lines.is_empty() => journal.store(lines).await.map(Some),
            _ => Ok(None),
        };
        let stored = stored.map_err(|why| SaveError::Failed(Failure::from(why).hint(DISK_HINT)));
        let answers = results.into_iter().map(|(Request { approved, earlier }, result)| {
            let is_needed = self.source.is_some() && approved.step().needs_its_backup();
            let lines = if is_needed { stored.clone() } else { Ok(None) };
            let receipt = result.and(lines).map(|lines| {
                let all = earlier.into_iter().flat_map(|it| it.lines).chain(lines);
                Receipt::of(approved.step(), all.collect())
            });
            (approved, receipt)
        });
        answers.collect()
    }
}

impl Request {
    pub fn new(approved: Approved, earlier: Option<&Receipt>) -> Self {
        let is_a_base = |it: &&Receipt| {
            it.step == approved.step().id && !it.contents.is_empty() && !it.lines.is_empty()
        };
        Self { earlier: earlier.filter(is_a_base).filter(|it| it.is_stored()).cloned(), approved }
    }

    /// Whether it only adds to an earlier backup.
    pub fn continues(&self) -> bool {
        self.earlier.is_some()
    }

    fn contents_to_save(&self) -> impl Iterator<Item = &Target> {
        let is_saved = |it: &Target| {
            let saved = self.earlier.as_ref().and_then(|all| all.contents.get(&it.object.uid));
            saved == Some(&it.object.version)
        };
        self.approved.step().contents().iter().filter(move |it| !is_saved(it))
    }

    fn check(&self, target: &Target, json: &RawValue) -> Result<(), SaveError> {
        match self.approved.may_save_secrets() || !secrets::embeds_a_secret(target, json) {
            true => Ok(()),
            false => Err(SaveError::Sensitive(secrets_need_a_key(target))),
        }
    }

    fn line(
        &self,
        object: Option<Box<RawValue>>,
        fetched: &Result<originals::Contents, SaveError>,
    ) -> Result<Line, SaveError> {
        let (step, mut contents) = (self.approved.step(), Vec::new());
        object.iter().try_for_each(|json| self.check(&step.target, json))?;
        for target in self.contents_to_save().filter(|_| object.is_some()) {
            let whole = fetched.as_ref().map_err(SaveError::clone)?.get(&key(target)).cloned();
            whole.iter().try_for_each(|json| self.check(target, json))?;
            contents.extend(whole.map(|object| Content { of: ObjectRecord::of(target), object }));
        }
        let continues = self.earlier.as_ref().map(|earlier| {
            let now: HashSet<_> = step.contents().iter().map(|it| &it.object.uid).collect();
            let without = earlier.contents.keys().filter(|uid| !now.contains(uid));
            Continuation { without: without.cloned().collect() }
        });
        let (step, object) = (step.record(Outcome::Planned), object.map(Arc::from));
        Ok(Line::Backup { step, object, contents, continues })
    }
}

impl Saving {
    /// What goes with a batch takes lists of its own, so such a batch is made worth them.
    fn wants_more(&self) -> bool {
        let (mut contents, mut bytes) = (0, 0);
        for (number, object) in &self.found {
            contents += self.steps[*number].approved.step().contents().len();
            bytes += object.iter().flatten().map(|json| json.get().len()).sum::<usize>();
        }
        let has_room =
            (1..MAX_CONTENTS_IN_A_BATCH).contains(&contents) && bytes < MAX_BYTES_IN_A_BATCH;
        !self.searches.is_empty() && (self.found.is_empty() || has_room)
    }

    async fn next_batch(mut self) -> Option<(Batch, Self)> {
        if self.found.is_empty() && self.searches.is_empty() {
            return None;
        }
        while self.wants_more() {
            let originals = join_all(self.searches.iter_mut().map(Search::advance)).await;
            self.searches.retain(|search| !search.is_over());
            self.found
                .extend(originals.into_iter().flatten().map(|(number, it)| (number, it.map(Some))));
            self.found.sort_by_key(|(number, _)| *number);
        }
        let mut room = MAX_CONTENTS_IN_A_BATCH;
        let fitting = self.found.iter().take_while(|(number, _)| {
            let contents = self.steps[*number].approved.step().contents().len();
            let left = room.saturating_sub(contents);
            std::mem::replace(&mut room, left) > 0
        });
        let found = self.found.drain(..fitting.count());
        let steps = found.map(|(number, it)| (self.steps[number].clone(), it)).collect();
        Some((self.backup.save_batch(steps).await, self))
    }
}

impl SaveError {
    pub(super) fn unread(failure: Failure) -> Self {
        Self::Failed(failure.during("cannot back it up"))
    }
}

impl Receipt {
    fn of(step: &Guarded, lines: Vec<Arc<dyn StoredLines>>) -> Self {
        let contents = step.contents().iter().map(|it| &it.object);
        let contents = contents.map(|it| (it.uid.clone(), it.version.clone())).collect();
        Self { step: step.id, version: step.target.object.version.clone(), contents, lines }
    }

    pub fn covers(&self, step: &Guarded) -> bool {
        self.step == step.id
            && self.version == step.target.object.version
            && step.contents().iter().all(|inside| self.contents.contains_key(&inside.object.uid))
            && self.is_stored()
    }

    fn is_stored(&self) -> bool {
        self.lines.iter().all(|lines| lines.exist())
    }
}
