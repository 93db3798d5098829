//! Undo: a policy of the host's own, whose steps come from a journal. It goes through the same
//! loop as any other. It creates what is absent, takes back what is still as it was patched, and
//! overwrites nothing.

mod concessions;
mod facts;
mod mend;
mod order;
mod planning;
mod present;
mod recreate;
mod reversal;
mod selection;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use tokio::time::{Instant, sleep};

use super::history::{ObjectName, PastRun};
use crate::model::source::Source;
use crate::policy::{Answer, Kept, Policy, Request, Session};
use crate::support::failure::Failure;
use order::Order;
use planning::Planning;
use present::Present;
use selection::{Item, Selection};

/// What the objects in flight may add up to.
const BYTES_IN_FLIGHT: usize = 16 << 20;
/// How long a held volume may take to be bound to its claim again, and how often that is looked for.
const BINDING: Duration = Duration::from_secs(45);
const BINDING_POLL: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct Options {
    /// None means everything.
    pub names: Vec<ObjectName>,
    /// With no names, only what was in this namespace.
    pub namespace: Option<String>,
    /// Of namesakes, bring back the last.
    pub latest: bool,
    /// Bring objects back with the keep mark.
    pub keep: bool,
    /// Also bring back what had finished.
    pub finished: bool,
}

pub struct Restore {
    run: String,
    source: Arc<dyn Source>,
    /// Each comes after its owners, as far as cycles allow.
    items: Vec<Arc<Item>>,
    order: Order,
    /// The namesakes of items.
    passed_over: Vec<Kept>,
    options: Options,
    /// What of the journal cannot be read.
    problems: Vec<String>,
    has_planned: AtomicBool,
    awaits_bindings_since: OnceLock<Instant>,
}

impl Restore {
    /// What its runs record as their policy.
    pub const NAME: &str = "restore";

    pub fn new(past: PastRun, options: Options, source: Arc<dyn Source>) -> Result<Self> {
        let (run, damage) = (past.heading.run.run.clone(), past.damage.clone());
        let Selection { items, passed_over, mut problems } = selection::select(past, &options)?;
        problems.extend(damage.map(|it| format!("{it}, so what it recorded cannot be restored")));
        let items = order::owners_first(items);
        Ok(Self {
            order: Order::of(&items),
            items: items.into_iter().map(Arc::new).collect(),
            run,
            source,
            passed_over,
            options,
            problems,
            has_planned: false.into(),
            awaits_bindings_since: OnceLock::new(),
        })
    }

    /// The most writes in flight that keep memory bounded.
    pub fn concurrency(&self) -> usize {
        let largest = self.items.iter().map(|item| item.stored.size()).max().unwrap_or_default();
        (BYTES_IN_FLIGHT / largest.max(1)).max(1)
    }

    async fn plan(&self, session: &mut Session) -> Result<()> {
        session.said().problems.extend_from_slice(&self.problems);
        session.said().kept.extend_from_slice(&self.passed_over);
        loop {
            let present = Present::read(&*self.source, &self.items).await?;
            let planning = Planning::new(self, &present, session)?;
            if planning.awaits_a_binding()
                && self.awaits_bindings_since.get_or_init(Instant::now).elapsed() < BINDING
            {
                sleep(BINDING_POLL).await;
                continue;
            }
            // Later evaluations see less and less left to do, and would count differently.
            if !self.has_planned.swap(true, Ordering::Relaxed) {
                planning.introduce(session.said());
            }
            planning.propose(session);
            return Ok(());
        }
    }
}

#[async_trait]
impl Policy for Restore {
    async fn evaluate(
        &self,
        _: &Request,
        mut session: Session,
    ) -> (Session, Result<Answer, Failure>) {
        let planned = self.plan(&mut session).await;
        (session, planned.map(|()| Answer::Done).map_err(Failure::from))
    }
}
