//! `--max-deletes`, for a whole run and for each minute.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::guard::Guarded;
use crate::model::{ApiType, Cluster};
use crate::record::{DeleteLimit, Member};
use crate::support::failure::Failure;

const MINUTE: Duration = Duration::from_secs(60);

/// The deletes that count together: those of one policy and, for a share, of one type.
type Pool = (Arc<Member>, Option<(Cluster, ApiType)>);

/// Of a whole run: how many deletes there are, and how many objects there were before them.
#[derive(Clone, Default)]
pub struct Quota(HashMap<Pool, (usize, usize)>);

/// Of a run that never ends: when each delete was sent.
#[derive(Default)]
pub struct MinuteQuota(HashMap<Pool, VecDeque<Instant>>);

impl Quota {
    pub fn spend(&mut self, step: &Guarded) {
        if let Some(limit) = step.max_deletes() {
            let (deletes, peers) = self.0.entry(pool(limit, step)).or_default();
            (*deletes, *peers) = (*deletes + 1, step.peers().max(*peers));
        }
    }

    /// Whether there is room for all of these.
    pub fn check(&self, steps: &[Arc<Guarded>]) -> Result<(), Failure> {
        let mut quota = self.clone();
        steps.iter().for_each(|step| quota.spend(step));
        for (step, limit) in steps.iter().filter_map(|step| Some((step, step.max_deletes()?))) {
            let pool = pool(limit, step);
            let (deletes, peers) = quota.0[&pool];
            let what = match pool.1 {
                _ if deletes <= most(limit, peers) => continue,
                Some((cluster, of)) => {
                    format!("deletes {deletes} of the {peers} {of} in scope{}", cluster.mention())
                }
                None => format!("holds {deletes} deletes"),
            };
            return Err(Failure::new(format!(
                "the plan {what}, more than `--max-deletes {limit}`"
            ))
            .hint("narrow the run or, if the plan is right, raise the limit"));
        }
        Ok(())
    }
}

impl MinuteQuota {
    /// If there is no room for this step, says when there may be.
    pub fn check(&mut self, step: &Guarded, now: Instant) -> Result<(), Option<Instant>> {
        let Some(limit) = step.max_deletes() else { return Ok(()) };
        // A share of a few objects would round down to none, for ever.
        let least = matches!(limit, DeleteLimit::Percent(percent) if percent > 0.0);
        let most = most(limit, step.peers()).max(least.into());
        let sent = self.0.entry(pool(limit, step)).or_default();
        while sent.pop_front_if(|sent| *sent + MINUTE <= now).is_some() {}
        if sent.len() < most { Ok(()) } else { Err(sent.front().map(|oldest| *oldest + MINUTE)) }
    }

    pub fn spend(&mut self, step: &Guarded, now: Instant) {
        if let Some(limit) = step.max_deletes() {
            self.0.entry(pool(limit, step)).or_default().push_back(now);
        }
    }
}

fn pool(limit: DeleteLimit, step: &Guarded) -> Pool {
    let of = || (step.target.cluster().clone(), step.target.api_type().clone());
    (step.member().clone(), matches!(limit, DeleteLimit::Percent(_)).then(of))
}

fn most(limit: DeleteLimit, peers: usize) -> usize {
    match limit {
        DeleteLimit::Count(count) => count,
        DeleteLimit::Percent(percent) => (peers as f64 * percent / 100.0) as usize,
    }
}
