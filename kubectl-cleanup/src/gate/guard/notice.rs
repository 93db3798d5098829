//! `--notice`: the guard's last stage, which makes a delete wait until its target has carried a
//! date for long enough.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use jiff::{RoundMode, Timestamp, TimestampRound, Unit};
use sha2::{Digest, Sha256};

use super::{Guarded, HeldBack, Verdict};
use crate::model::key;
use crate::model::{Action, Given, Notices, Step, Target};
use crate::record::{Member, NoticeRecord, listed};

/// Another command's notice that is this overdue no longer counts: nobody has been there to take it
/// off, so its object may have stopped qualifying in between.
const ABANDONED: Duration = Duration::from_secs(86_400);

#[derive(Debug, Clone)]
pub struct Notice {
    pub period: Duration,
    /// The notices that it honours.
    pub policy: String,
    /// What the run looks at. To a run that looks elsewhere nothing here qualifies, so a notice is
    /// taken off only by the run, and the part of it, that gave it.
    pub scope: String,
}

/// Where one part of a run stands with its earlier notices.
#[derive(Default)]
pub struct EarlierNotices {
    pub author: String,
    /// The objects that carry one. Empty unless the part has judged them all.
    pub noticed: Vec<Target>,
}

impl Notice {
    pub fn author(&self, part: Option<&str>) -> String {
        let text = format!("{}\n{}", self.scope, part.unwrap_or_default());
        hex::encode(&Sha256::digest(text)[..6])
    }

    pub fn was_given_by(&self, author: &str, target: &Target) -> bool {
        self.given_to(target).is_some_and(|given| given.author == author)
    }

    /// Turns each delete that is not due into a notice or a wait, with all that is tied to it, and
    /// takes the notice off what no longer qualifies.
    pub(super) fn serve(
        &self,
        verdict: &mut Verdict,
        earlier_notices: EarlierNotices,
        member: &Arc<Member>,
        owner_of: impl Fn(&Target) -> Option<Box<str>>,
        now: Timestamp,
    ) {
        let passed = std::mem::take(&mut verdict.passed);
        let deletes = || passed.iter().filter(|step| step.may_delete());
        let due = |step: &Guarded| self.due(&step.target, &earlier_notices.author, now);
        let is_early = |step: &Guarded| {
            step.may_delete() && !step.only_waits() && due(step).is_none_or(|due| now < due)
        };
        let early: HashSet<_> = deletes().filter(|it| is_early(it)).map(|it| it.group()).collect();
        let mut served = HashSet::new();
        for step in &passed {
            let hold = match due(step) {
                _ if !early.contains(&step.group()) => {
                    verdict.passed.push(step.clone());
                    continue;
                }
                _ if step.held_until().is_some() => continue,
                _ if !is_early(step) => HeldBack::Protected(
                    "it goes only together with an object under notice".into(),
                    None,
                ),
                Some(due) => HeldBack::Protected(
                    format!("it has notice until {due}: {}", with_what_it_destroys(step)),
                    Some(due),
                ),
                None => {
                    verdict.held_steps.push(step.id);
                    if served.insert(key(&step.target)) {
                        verdict.passed.push(Arc::new(self.give(
                            step,
                            &earlier_notices.author,
                            now,
                        )));
                    }
                    continue;
                }
            };
            verdict.hold(Step::clone(step), hold, true, now);
        }

        // What could not be judged may well still qualify.
        let noticed = earlier_notices.noticed.iter().filter(|_| verdict.problems.is_empty());
        served.extend(deletes().map(|step| key(&step.target)));
        let spared = noticed.filter(|it| !it.object.terminating && served.insert(key(it)));
        for (at, target) in spared.enumerate() {
            let mut lift = self.lift(target, member, usize::MAX - at, now);
            lift.owner = owner_of(target);
            verdict.passed.push(Arc::new(lift));
        }
    }

    fn given_to(&self, target: &Target) -> Option<Given> {
        Notices::on(&target.object)?.by_policy.remove(&self.policy)
    }

    /// Both the date that was promised and this run's own period must have passed.
    fn due(&self, target: &Target, author: &str, now: Timestamp) -> Option<Timestamp> {
        let given = self.given_to(target)?;
        let due = given.until.max(after(given.at, self.period));
        (given.author == author || now < after(due, ABANDONED)).then_some(due)
    }

    fn give(&self, delete: &Guarded, author: &str, now: Timestamp) -> Guarded {
        let object = &delete.target.object;
        // The patch may have to settle first, and our clock may be behind the server's.
        let at = after(now.max(object.created.unwrap_or(now)), delete.settle);
        let until = after(at, self.period);
        let mut notices = Notices::on(object).unwrap_or_else(|| Notices::none_on(object));
        notices.by_policy.insert(self.policy.clone(), Given { at, until, author: author.into() });
        let patch = Action::Patch(notices.patch(now).into());
        let step = Step {
            since: delete.since,
            settle: delete.settle,
            tag: delete.tag.clone(),
            ..Step::new(delete.target.clone(), patch, with_what_it_destroys(delete))
        };
        let mut notice =
            Guarded::of_notice(step, delete.member(), delete.group(), self.record(Some(until)));
        notice.owner.clone_from(&delete.owner);
        notice
    }

    fn lift(&self, target: &Target, member: &Arc<Member>, group: usize, now: Timestamp) -> Guarded {
        let object = &target.object;
        let mut notices = Notices::on(object).unwrap_or_else(|| Notices::none_on(object));
        notices.by_policy.remove(&self.policy);
        let patch = Action::Patch(notices.patch(now).into());
        let step = Step::new(target.clone(), patch, "it no longer qualifies".to_owned());
        Guarded::of_notice(step, member, group, self.record(None))
    }

    fn record(&self, delete_after: Option<Timestamp>) -> NoticeRecord {
        NoticeRecord { policy: self.policy.clone(), delete_after }
    }
}

/// Whoever hears of a notice must learn all that is at stake.
fn with_what_it_destroys(delete: &Guarded) -> String {
    let mut reason = delete.reason.clone();
    if let Some(cascade) = delete.cascade().filter(|it| !it.counts.is_empty()) {
        reason += &format!("; the delete will take {}", cascade.counted());
    }
    if let Some(cascade) = delete.cascade().filter(|it| !it.volumes.is_empty()) {
        reason += &format!("; the data of volume {} will be destroyed", listed(&cascade.volumes));
    }
    if let Some(cascade) = delete.cascade().filter(|it| !it.held.is_empty()) {
        reason += &format!("; volume {} will be held, and then destroyed", listed(&cascade.held));
    }
    reason
}

/// In whole seconds, and never sooner.
pub(super) fn after(time: Timestamp, period: Duration) -> Timestamp {
    let up = TimestampRound::new().smallest(Unit::Second).mode(RoundMode::Ceil);
    time.checked_add(period).and_then(|time| time.round(up)).unwrap_or(Timestamp::MAX)
}

#[cfg(test)]
mod tests;
