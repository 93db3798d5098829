//! Whether a judgement is still good enough to act on.

use std::time::Duration;

use tokio::time::Instant;

use super::{Conclusion, Judged, Part, PartId, Parts};
use crate::engine::evaluation::Evidence;
use crate::model::{Target, Tick};
use crate::view::Presence;

/// How long a change to what a part read may go unjudged while its writes go on.
const UNJUDGED_LIMIT: Duration = Duration::from_secs(2);
/// How long a list is trusted with no word from its server.
const UNCONFIRMED_LIMIT: Duration = Duration::from_secs(10);
/// After each evaluation, writes get at least this long, or a busy cluster would starve them.
const SHORTEST_TURN: Duration = Duration::from_millis(50);

impl Part {
    /// Notes the end of a patch or a create, which a lagging watch may not show yet.
    pub fn wrote(&mut self) {
        self.written_at = Tick::next();
    }

    /// Whether its latest evaluation is sure to have seen its own patches and creates.
    pub fn has_seen_its_writes(&self) -> bool {
        self.judged.as_ref().is_some_and(|judged| judged.began > self.written_at)
            && self.evidence().all(|it| it.read.freshness().listed_from > self.written_at)
    }

    /// Stops its steps until it has been evaluated again.
    pub fn distrust(&mut self) {
        self.distrusted_at = Tick::next();
        self.evaluate_by(Instant::now());
    }

    pub fn list_again_after(&self, tick: Tick) {
        self.evidence().for_each(|it| it.read.collection.refresh_after(tick));
    }

    /// After a conflict: has the target's list fetched again, unless it already shows the change.
    pub fn look_again_at(&self, target: &Target) {
        let origin =
            self.evidence().map(|it| &it.read.collection).find(|it| it.is_origin_of(target));
        match origin.map(|origin| (origin, origin.presence_of(target))) {
            Some((_, Presence::Gone)) => {}
            Some((_, Presence::Present(now))) if now.version != target.object.version => {}
            Some((origin, _)) => origin.refresh_after(Tick::next()),
            None => self.list_again_after(Tick::next()),
        }
    }
}

impl Parts {
    pub fn distrust_all(&mut self) {
        self.all.values_mut().for_each(Part::distrust);
    }

    /// Whether a part's steps may be sent now. If a list is in doubt, it is fetched again.
    pub fn is_current(&self, id: PartId, now: Instant) -> bool {
        if self.lineage(id).any(|part| trusted_judgement(part).is_none()) {
            return false;
        }
        let trust = Trust::of(self.all_evidence(id));
        let is_trusted = |list: &Evidence, confirmed: Option<Instant>| {
            confirmed.is_some_and(|at| now < at + trust.in_list(list))
        };
        let stale =
            self.all_evidence(id).filter(|it| !is_trusted(it, it.read.collection.rely_on(now)));
        if let Some(delay) = stale.map(|it| it.read.collection.list_time()).max() {
            // Along go the lists that would be stale by the time those are in, or the run might
            // never have them all fresh at once.
            let is_due = |list: &&Evidence| match list.read.collection.rely_on(now) {
                Some(confirmed) => confirmed + trust.in_list(list) <= now + delay,
                // One that has failed needs an evaluation instead, which is on its way.
                None => list.read.freshness().ended.is_none(),
            };
            if !self.is_fetching_evidence(id) {
                let due = self.all_evidence(id).filter(is_due);
                due.for_each(|it| it.read.collection.refresh_after(Tick::next()));
            }
            return false;
        }
        self.lineage(id).filter_map(|part| Some((part, trusted_judgement(part)?))).all(
            |(part, judged)| {
                part.evidence().all(|it| {
                    is_trusted(it, it.read.freshness().confirmed)
                        && is_judged_in_time(it, judged, now)
                })
            },
        )
    }

    /// Whether the view knows of a later version of a target than the one that was judged.
    pub fn has_moved_on(&self, id: PartId, target: &Target) -> bool {
        let mut lists = self.all_evidence(id).map(|it| &it.read.collection);
        let presence = lists.find(|it| it.is_origin_of(target)).map(|it| it.presence_of(target));
        matches!(presence, Some(Presence::Present(now)) if now.version != target.object.version)
    }

    /// The lists that began before this version of a target was first seen, and so cannot be
    /// evidence against it. Its own list is covered by the write's precondition.
    pub fn older_evidence<'a>(
        &'a self,
        id: PartId,
        target: &'a Target,
    ) -> impl Iterator<Item = &'a Evidence> {
        self.all_evidence(id).filter(|it| {
            it.read.freshness().listed_from < target.object.seen
                && !it.read.collection.is_origin_of(target)
        })
    }

    /// Has those lists fetched again. False if a fresh one has already differed, so that what the
    /// target waits for is an evaluation.
    pub fn renew_evidence(&self, id: PartId, target: &Target) -> bool {
        let mut fetching = false;
        for evidence in self.older_evidence(id, target) {
            evidence.read.collection.refresh_after(target.object.seen);
            fetching |= evidence.read.collection.is_refreshing();
        }
        fetching || self.older_evidence(id, target).next().is_none()
    }

    pub fn is_fetching_evidence(&self, id: PartId) -> bool {
        self.all_evidence(id).any(|it| it.read.collection.is_refreshing())
    }

    fn all_evidence(&self, id: PartId) -> impl Iterator<Item = &Evidence> {
        self.lineage(id).flat_map(Part::evidence)
    }
}

/// How long lists are trusted with no word from their server. A slow one needs more time, or it
/// would be stale on arrival. So do lists that are fetched together, if most of them are slow.
struct Trust {
    time_of_policy_lists: Duration,
    time_of_cascade_lists: Duration,
}

impl Trust {
    fn of<'a>(evidence: impl Iterator<Item = &'a Evidence>) -> Self {
        let (search, policy) = evidence.partition(|it| it.is_of_cascade_check);
        // The upper quartile, which is never the slowest of several.
        let time_of_most = |lists: Vec<&Evidence>| {
            let mut times = Vec::from_iter(lists.iter().map(|it| it.read.collection.list_time()));
            times.sort_unstable();
            times.get(times.len().saturating_sub(1) * 3 / 4).copied().unwrap_or_default()
        };
        Self {
            time_of_policy_lists: time_of_most(policy),
            time_of_cascade_lists: time_of_most(search),
        }
    }

    fn in_list(&self, list: &Evidence) -> Duration {
        let of_its_kind = if list.is_of_cascade_check {
            self.time_of_cascade_lists
        } else {
            self.time_of_policy_lists
        };
        UNCONFIRMED_LIMIT.max(list.read.collection.list_time().max(of_its_kind) * 2)
    }
}

fn trusted_judgement(part: &Part) -> Option<&Judged> {
    part.judged.as_ref().filter(|it| {
        it.began > part.distrusted_at && !matches!(it.conclusion, Conclusion::Failed(_))
    })
}

fn is_judged_in_time(evidence: &Evidence, judged: &Judged, now: Instant) -> bool {
    let Some(changed) = evidence.read.freshness().ended else { return true };
    // A change that the run cannot have made itself, such as a Node's return, stops it sooner.
    let has_its_turn = evidence.is_in_flux || now < judged.ended + judged.cost.max(SHORTEST_TURN);
    has_its_turn && now < changed + UNJUDGED_LIMIT.max(judged.took.usual() * 2)
}
