//! What follows from an evaluation that has failed.

use tokio::time::Instant;

use super::evaluation::EvaluationFailure;
use super::parts::{Conclusion, Part, PartId};
use super::{Engine, Event, Remark};
use crate::model::Tick;
use crate::model::source::Cause;

impl Engine<'_> {
    pub(super) fn take_failure(
        &mut self,
        id: PartId,
        began: Tick,
        error: &EvaluationFailure,
        before: Option<&Conclusion>,
    ) {
        let part = &self.parts[id];
        // A part that only waits sits out a server's restart; the timeout bounds that.
        let is_patient = matches!(error, EvaluationFailure::Unread(_))
            && before.is_some()
            && !part.is_closed()
            && self.ledger[id].open.is_empty()
            && self.parts.below(id, &[]).is_empty();
        let is_final = self.mode.gives_up() && !is_patient;
        if is_final {
            self.remark(id.policy, part.remark_on(error.failure()));
            self.parts[id].close();
        } else if self.is_news(id, error, before) {
            let remark = match self.mode.gives_up() {
                true => Remark::warning(format!("{}; still waiting", error.failure())),
                false => part.remark_on(error.failure()),
            };
            let remark = remark.by(self.member(id.policy));
            self.reporter.event(Event::Remark(remark));
        }

        let why = "it could not be judged again";
        self.remove_parts_below(id, &[], why);
        let unproposed = self.ledger.judge(id, began, []);
        self.retire(id, unproposed, Some(why));
        let failures = self.parts[id].failures();
        match (error, self.mode.retries_policy(failures)) {
            (EvaluationFailure::Broken(_), Some(pause)) => {
                self.parts[id].evaluate_by(Instant::now() + pause)
            }
            // The type may be gone, or the whole server, which the parts above should learn now.
            (EvaluationFailure::Unread(_), Some(_)) if failures == 1 && before.is_some() => {
                let above = self.parts.lineage(id).skip(1).flat_map(Part::evidence);
                above
                    .filter(|it| !it.read.collection.is_refreshing())
                    .for_each(|it| it.read.collection.refresh_after(Tick::next()));
            }
            _ => {}
        }
    }

    /// A server that is down fails every part, again and again; that is one piece of news.
    fn is_news(&self, id: PartId, error: &EvaluationFailure, before: Option<&Conclusion>) -> bool {
        let is_outage = |error: &EvaluationFailure| matches!(error, EvaluationFailure::Unread(error) if error.cause == Cause::Unavailable);
        let said_before = match (before, error) {
            (
                Some(Conclusion::Failed(EvaluationFailure::Unread(_))),
                EvaluationFailure::Unread(_),
            ) => true,
            (Some(Conclusion::Failed(earlier)), _) => earlier == error,
            _ => false,
        };
        let optional = self.parts[id].optional;
        let mut others =
            self.parts.iter().filter(|(other, it)| *other != id && (optional || !it.optional));
        let said_elsewhere = self.ledger.is_planned()
            && is_outage(error)
            && others.any(|(_, it)| it.failure().is_some_and(is_outage));
        !said_before && !said_elsewhere
    }
}
