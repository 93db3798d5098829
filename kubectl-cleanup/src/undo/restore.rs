//! Undo: a policy of the host's own, whose steps come from a journal. It goes through the same
//! loop as any other. It creates what is absent, patches what is unchanged, and overwrites nothing.

mod facts;
mod mend;
mod order;
mod planning;
mod present;
mod recreate;
mod selection;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use async_trait::async_trait;

use super::history::PastRun;
use crate::model::source::Source;
use crate::policy::{Answer, Policy, Request, Session};
use crate::support::failure::Failure;
use planning::Planning;
use present::Present;
use selection::Item;
pub use selection::mentions;

/// What the objects in flight may add up to.
const BYTES_IN_FLIGHT: usize = 16 << 20;

#[derive(Default)]
pub struct Options {
    /// `TYPE/NAME`; none means everything.
    pub names: Vec<String>,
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
    options: Options,
    damage: Option<String>,
    has_planned: AtomicBool,
}

impl Restore {
    /// What its runs record as their policy.
    pub const NAME: &str = "restore";

    pub fn new(past: PastRun, options: Options, source: Arc<dyn Source>) -> Result<Self> {
        let (run, damage) = (past.heading.run.run.clone(), past.damage.clone());
        let items = order::owners_first(selection::select(past, &options.names)?);
        let items = items.into_iter().map(Arc::new).collect();
        Ok(Self { run, source, items, options, damage, has_planned: false.into() })
    }

    /// The most writes in flight that keep memory bounded.
    pub fn concurrency(&self) -> usize {
        let largest = self.items.iter().map(|item| item.stored.size()).max().unwrap_or_default();
        (BYTES_IN_FLIGHT / largest.max(1)).max(1)
    }

    async fn plan(&self, session: &mut Session) -> Result<()> {
        let incomplete = |damage| format!("{damage}, so what it recorded cannot be restored");
        session.said().problems.extend(self.damage.as_ref().map(incomplete));
        let present = Present::read(&*self.source, &self.items).await?;
        let planning = Planning::new(self, &present, session)?;
        // Later evaluations see less and less left to do, and would count differently.
        if !self.has_planned.swap(true, Ordering::Relaxed) {
            planning.introduce(session.said());
        }
        planning.propose(session);
        Ok(())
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
