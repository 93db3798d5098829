//! From the members' reports to the group's.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::Arc;

use crate::engine::{KeptObjects, Remark, Report};
use crate::record::{Member, RunRecord};

/// A member's part in a report.
pub struct Share {
    pub member: Arc<Member>,
    /// `None` if it could not start.
    pub record: Option<RunRecord>,
    pub report: Report,
}

/// A reason to leave a cluster out that is no failure.
#[derive(Debug)]
pub struct Skipped(pub String);

/// What to say of a cluster that was not opened.
pub fn remark_on(error: anyhow::Error) -> Remark {
    match error.downcast() {
        Ok(Skipped(why)) => Remark::Warning(why),
        Err(error) => Remark::error(error.into()),
    }
}

/// A step that several policies proposed is there once, as it came furthest.
pub fn merge(shares: impl IntoIterator<Item = Share>) -> Report {
    let (mut all, mut members) = (Report::default(), Vec::new());
    let (mut positions, mut looked_at) = (HashMap::new(), BTreeMap::<_, usize>::new());
    for Share { member, record, mut report } in shares {
        let context = member.context.as_deref().map(Arc::<str>::from);
        for step in report.steps {
            step.step.sign(&member);
            match positions.entry((context.clone(), step.step.id)) {
                Entry::Vacant(position) => {
                    position.insert(all.steps.len());
                    all.steps.push(step);
                }
                Entry::Occupied(position) => {
                    let known = &mut all.steps[*position.get()];
                    if step.outcome.progress() > known.outcome.progress() {
                        *known = step;
                    }
                }
            }
        }
        for (list, count) in report.looked_at {
            let most = looked_at.entry((list, context.clone())).or_default();
            *most = count.max(*most);
        }
        sign_held(&mut report.held, &member);
        all.held.append(report.held);
        all.remarks.extend(report.remarks.into_iter().map(|it| sign_remark(it, &member)));
        members.extend(record.map(|it| RunRecord { member: Some((*member).clone()), ..it }));
        all.unapproved |= report.unapproved;
        all.interrupted = all.interrupted.or(report.interrupted);
    }
    for ((list, _), count) in looked_at {
        *all.looked_at.entry(list).or_default() += count;
    }
    Report { members: Some(members), ..all }
}

pub(super) fn sign_held(
    KeptObjects { protected, filtered, by_policy }: &mut KeptObjects,
    member: &Arc<Member>,
) {
    for kept in [protected, filtered, by_policy].into_iter().flatten() {
        kept.member = Some(member.clone());
    }
}

pub(super) fn sign_remark(mut remark: Remark, member: &Member) -> Remark {
    let text = match &mut remark {
        Remark::Note(text) | Remark::Warning(text) => text,
        Remark::Error(problem) => &mut problem.failure.message,
    };
    text.insert_str(0, &member.prefix());
    remark
}

impl fmt::Display for Skipped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Skipped {}
