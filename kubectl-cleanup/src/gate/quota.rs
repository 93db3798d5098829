//! `--max-deletes`, for a whole run and for each minute.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::guard::Guarded;
use crate::model::{ApiType, Cluster};
use crate::record::DeleteLimit;
use crate::support::failure::Failure;

const MINUTE: Duration = Duration::from_secs(60);

/// The deletes that count together: those of one type or, for a plain number, all.
type Pool = Option<(Cluster, ApiType)>;

/// Of a whole run.
#[derive(Clone, Default)]
pub struct Quota {
    limit: Option<DeleteLimit>,
    /// How many deletes, and how many objects there were before them.
    spent: HashMap<Pool, (usize, usize)>,
}

/// Of a run that never ends.
pub struct MinuteQuota {
    limit: DeleteLimit,
    sent: HashMap<Pool, VecDeque<Instant>>,
}

impl Quota {
    pub fn new(limit: Option<DeleteLimit>) -> Self {
        Self { limit, spent: HashMap::new() }
    }

    pub fn spend(&mut self, step: &Guarded) {
        if let Some(limit) = self.limit.filter(|_| step.may_delete()) {
            let (deletes, peers) = self.spent.entry(pool(limit, step)).or_default();
            (*deletes, *peers) = (*deletes + 1, step.peers().max(*peers));
        }
    }

    /// Whether there is room for all of these.
    pub fn check(&self, steps: &[Arc<Guarded>]) -> Result<(), Failure> {
        let Some(limit) = self.limit else { return Ok(()) };
        let mut quota = self.clone();
        steps.iter().for_each(|step| quota.spend(step));
        let over = quota.spent.iter().filter(|(_, (count, peers))| *count > most(limit, *peers));
        let Some((pool, (deletes, peers))) = over.min() else { return Ok(()) };
        let what = match pool {
            Some((cluster, of)) => {
                format!("deletes {deletes} of the {peers} {of} in scope{}", cluster.mention())
            }
            None => format!("holds {deletes} deletes"),
        };
        Err(Failure::new(format!("the plan {what}, more than `--max-deletes {limit}`"))
            .hint("narrow the run or, if the plan is right, raise the limit"))
    }
}

impl MinuteQuota {
    pub fn new(limit: DeleteLimit) -> Self {
        Self { limit, sent: HashMap::new() }
    }

    /// If there is no room for this delete, says when there may be.
    pub fn check(&mut self, step: &Guarded, now: Instant) -> Result<(), Option<Instant>> {
        // A share of a few objects would round down to none, for ever.
        let least = matches!(self.limit, DeleteLimit::Percent(percent) if percent > 0.0);
        let most = most(self.limit, step.peers()).max(least.into());
        let sent = self.sent.entry(pool(self.limit, step)).or_default();
        while sent.pop_front_if(|sent| *sent + MINUTE <= now).is_some() {}
        if sent.len() < most { Ok(()) } else { Err(sent.front().map(|oldest| *oldest + MINUTE)) }
    }

    pub fn spend(&mut self, step: &Guarded, now: Instant) {
        self.sent.entry(pool(self.limit, step)).or_default().push_back(now);
    }
}

fn pool(limit: DeleteLimit, step: &Guarded) -> Pool {
    matches!(limit, DeleteLimit::Percent(_))
        .then(|| (step.target.cluster().clone(), step.target.api_type().clone()))
}

fn most(limit: DeleteLimit, peers: usize) -> usize {
    match limit {
        DeleteLimit::Count(count) => count,
        DeleteLimit::Percent(percent) => (peers as f64 * percent / 100.0) as usize,
    }
}
