//! The host's side of one evaluation: what the policy has read, and what it has said.
//!
//! An `Err` of `anyhow` from any call means that the policy broke a rule, and must be stopped.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use parking_lot::RwLock;
use serde_json::{Map, Value};
use tokio::time::Instant;

use super::manifest::Right;
use super::proposal::Proposal;
use super::{Grants, parse_json};
use crate::model::source::{Cause, ReadError};
use crate::model::{Cluster, Discovery, Outcome, Protected, Query, Step, StepId, Target};
use crate::record::Member;
use crate::view::{Read, Reader, View};

const MAX_LISTS: usize = 10_000;
const MAX_OBJECTS: usize = 5_000_000;
/// Steps, keeps, lines and parts together: this many, and a few more for each object read.
const BASE_STATEMENTS: usize = 10_000;
const STATEMENTS_PER_OBJECT: usize = 4;
const MAX_BYTES_SAID: usize = 256 << 20;
const MAX_TEXT_BYTES: usize = 4096;

/// What has become of each step of the run so far.
pub type Outcomes = Arc<RwLock<HashMap<StepId, Outcome>>>;

pub struct Session {
    view: Arc<View>,
    grants: Grants,
    outcomes: Outcomes,
    readers: Vec<Reader>,
    /// The lists that the policy can do without, by number.
    optional: HashSet<u32>,
    /// Indexed by handle.
    objects: Vec<Target>,
    step_numbers: HashMap<StepId, u32>,
    protected: Protected,
    said: PolicyOutput,
    statements: usize,
    bytes_said: usize,
    waited: Duration,
}

#[derive(Debug, Default)]
pub struct PolicyOutput {
    pub steps: Vec<Step>,
    pub kept: Vec<Kept>,
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
    pub problems: Vec<String>,
    pub splits: Vec<Split>,
    pub wake_at: Option<Timestamp>,
    /// Output for the policy's author.
    pub printed: Vec<String>,
    /// How many objects each list gave, for explaining an empty result.
    pub looked_at: HashMap<u32, (String, usize)>,
}

#[derive(Debug, Clone)]
pub struct Kept {
    pub target: Target,
    pub reason: String,
    /// The policy that kept it, and its cluster.
    pub member: Option<Arc<Member>>,
}

impl Kept {
    pub fn new(target: Target, reason: String) -> Self {
        Self { target, reason, member: None }
    }

    pub fn member(&self) -> &Member {
        self.member.as_deref().unwrap_or(Member::NONE)
    }
}

#[derive(Debug, Clone)]
pub struct Split {
    pub name: String,
    pub optional: bool,
}

impl Session {
    pub fn new(view: Arc<View>, grants: Grants, outcomes: Outcomes) -> Self {
        Self {
            view,
            grants,
            outcomes,
            readers: Vec::new(),
            optional: HashSet::new(),
            objects: Vec::new(),
            step_numbers: HashMap::new(),
            protected: Protected::new(),
            said: PolicyOutput::default(),
            statements: 0,
            bytes_said: 0,
            waited: Duration::ZERO,
        }
    }

    /// Starts a list, and gives its number.
    pub fn open(&mut self, query: Query) -> Result<u32> {
        query.check()?;
        self.grants.check(Right::Read, &query.cluster, &query.api_type)?;
        let list = self.add_reader(self.view.list(&query))?;
        self.said.looked_at.insert(list, (query.describe(), 0));
        Ok(list)
    }

    /// Like [`open`](Self::open), for a list that may be refused for good, or not be served.
    pub fn open_optional(&mut self, query: Query) -> Result<u32> {
        self.open(query).inspect(|list| _ = self.optional.insert(*list))
    }

    /// Like [`open`](Self::open), for a query as a policy writes it.
    pub fn open_json(&mut self, json: &str) -> Result<u32> {
        let mut query: Map<String, Value> = parse_json("query", json)?;
        let optional = query.remove("optional").unwrap_or(false.into());
        let query = parse_json("query", &Value::from(query).to_string())?;
        match optional.as_bool().context("a query's `optional` is not a boolean")? {
            true => self.open_optional(query),
            false => self.open(query),
        }
    }

    /// The handles of a list's next objects.
    pub async fn next_page(&mut self, list: u32) -> Result<Result<Option<Range<u32>>, ReadError>> {
        let began = Instant::now();
        let page = self
            .readers
            .get_mut(list as usize)
            .context("it reads a list that it never opened")?
            .next_page()
            .await;
        self.waited += began.elapsed();
        let first = self.objects.len() as u32;
        let page = page.map(|page| {
            self.objects.extend(page?);
            let handles = first..self.objects.len() as u32;
            self.said.looked_at.entry(list).and_modify(|(_, count)| *count += handles.len());
            Some(handles)
        });
        ensure!(self.objects.len() <= MAX_OBJECTS, "it reads more than {MAX_OBJECTS} objects");
        Ok(page)
    }

    pub fn object(&self, handle: u32) -> Result<&Target> {
        self.objects.get(handle as usize).context("it names an object that it has not read")
    }

    /// The JSON that a list asked for, of one of its objects.
    pub fn fields(&self, list: u32, handle: u32) -> Result<String> {
        Ok(self.readers[list as usize].fields_of(&self.object(handle)?.object)?)
    }

    pub async fn discover(&mut self, cluster: &Cluster) -> Result<Result<Discovery, ReadError>> {
        cluster.check()?;
        self.grants.check_discovery(cluster)?;
        let (reader, began) = (self.add_reader(self.view.discovery(cluster))?, Instant::now());
        let discovery = self.readers[reader as usize].discovery().await;
        self.waited += began.elapsed();
        Ok(discovery)
    }

    /// Adds a step given as JSON, and gives its number.
    pub fn propose(&mut self, json: &str) -> Result<u32> {
        self.count(json.len())?;
        let step = parse_json::<Proposal>("step", json)?.into_step(self)?;
        Ok(self.add_step(step))
    }

    /// For the host's own policies, which need no checks.
    pub fn add_step(&mut self, step: Step) -> u32 {
        let steps = &mut self.said.steps;
        *self.step_numbers.entry(step.id).or_insert_with(|| {
            steps.push(step);
            steps.len() as u32 - 1
        })
    }

    pub fn outcome_of(&self, json: &str) -> Result<Option<Outcome>> {
        Ok(self.outcome(parse_json::<Proposal>("step", json)?.into_step(self)?.id))
    }

    pub fn outcome(&self, step: StepId) -> Option<Outcome> {
        self.outcomes.read().get(&step).copied()
    }

    pub fn keep(&mut self, target: Target, reason: String) -> Result<()> {
        let reason = self.accept(reason)?;
        self.said.kept.push(Kept::new(target, reason));
        Ok(())
    }

    pub fn protect(&mut self, target: Target, reason: String) -> Result<()> {
        let reason = self.accept(reason)?;
        let of_cluster = self.protected.entry(target.cluster().clone()).or_default();
        of_cluster.insert(target.object.uid.clone(), reason);
        Ok(())
    }

    /// Adds a line to the notes, the warnings or the problems.
    pub fn say(
        &mut self,
        lines: fn(&mut PolicyOutput) -> &mut Vec<String>,
        text: String,
    ) -> Result<()> {
        let text = self.accept(text)?;
        lines(&mut self.said).push(text);
        Ok(())
    }

    /// For the host's own additions, which no limit applies to.
    pub fn said(&mut self) -> &mut PolicyOutput {
        &mut self.said
    }

    pub fn wake_at(&mut self, time: Timestamp) {
        self.said.wake_at = Some(self.said.wake_at.map_or(time, |earlier| earlier.min(time)));
    }

    pub fn split(&mut self, name: String, optional: bool) -> Result<()> {
        ensure!((1..=MAX_TEXT_BYTES).contains(&name.len()), "a part's name is empty or too long");
        self.count(name.len())?;
        self.said.splits.push(Split { name, optional });
        Ok(())
    }

    pub fn objects_read(&self) -> usize {
        self.objects.len()
    }

    /// The time spent waiting for clusters.
    pub fn waited(&self) -> Duration {
        self.waited
    }

    /// For a policy that broke down: the lists that it left unfinished no longer matter.
    pub fn abandon_open_lists(&mut self) {
        self.readers.retain(Reader::has_ended);
        self.optional.clear();
    }

    /// Waits for every list that was opened, so that no failure goes unnoticed. The only one
    /// that does not count is the lasting refusal of an optional list.
    pub async fn finish(mut self) -> (Vec<Read>, PolicyOutput) {
        let protected = (!self.protected.is_empty()).then(|| Arc::new(self.protected));
        self.said.steps.iter_mut().for_each(|step| step.protected.clone_from(&protected));
        let reads = futures::future::join_all(self.readers.into_iter().map(Reader::finish)).await;
        let counts = |(read, list): &(Read, u32)| {
            let cause = read.result.as_ref().err().map(|error| error.cause);
            !(self.optional.contains(list)
                && matches!(cause, Some(Cause::Forbidden | Cause::NotServed)))
        };
        (reads.into_iter().zip(0..).filter(counts).map(|(read, _)| read).collect(), self.said)
    }

    pub(super) fn grants(&self) -> &Grants {
        &self.grants
    }

    pub(super) fn step_id(&self, number: u32) -> Result<StepId> {
        let step = self.said.steps.get(number as usize);
        Ok(step.context("a step comes after one that has not been proposed")?.id)
    }

    fn add_reader(&mut self, reader: Reader) -> Result<u32> {
        ensure!(self.readers.len() < MAX_LISTS, "it opens more than {MAX_LISTS} lists");
        self.readers.push(reader);
        Ok(self.readers.len() as u32 - 1)
    }

    fn accept(&mut self, text: String) -> Result<String> {
        self.count(text.len())?;
        Ok(shortened(text))
    }

    fn count(&mut self, bytes: usize) -> Result<()> {
        self.statements += 1;
        self.bytes_said += bytes;
        let limit = BASE_STATEMENTS + STATEMENTS_PER_OBJECT * self.objects.len();
        ensure!(self.statements <= limit, "it passes the limit of {limit} steps, notes and parts");
        let most = bytesize::ByteSize(MAX_BYTES_SAID as u64);
        ensure!(self.bytes_said <= MAX_BYTES_SAID, "its steps and notes pass the limit of {most}");
        Ok(())
    }
}

pub fn shortened(mut text: String) -> String {
    if text.len() > MAX_TEXT_BYTES {
        text = format!("{}…", &text[..text.floor_char_boundary(MAX_TEXT_BYTES)]);
    }
    text
}
