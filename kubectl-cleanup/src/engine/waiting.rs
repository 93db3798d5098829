//! What the view says of a step's target: that it is gone, or that it is still there.

use super::ledger::{AwaitedDeletion, Entry, Pending, Seq, State, UnansweredDelete};
use super::{Engine, Remark, StepReport, namespaces};
use crate::model::{Action, ApiType, Outcome, Query, Target, Tick, Verb};
use crate::support::failure::Failure;
use crate::view::{Presence, Subject, View};

impl Engine<'_> {
    pub(super) fn await_gone(&mut self, seq: Seq, doubt: Option<UnansweredDelete>) {
        let Some(pending) = self.ledger.pending(seq) else { return };
        let target = &pending.step.target;
        let query = &target.origin.query;
        // An object also leaves a list by ceasing to match its selector.
        let query = if let Some(with_conditions) = namespaces::query_for(target) {
            with_conditions
        } else if !query.has_selector() {
            query.clone()
        } else {
            Query::new(&query.cluster, &query.api_type).in_namespace(query.namespace.as_deref())
        };
        let list = self.view.collection(Subject::List(query));
        match &doubt {
            Some(doubt) => list.refresh_after(doubt.since),
            None if !list.is_origin_of(target) => list.refresh_after(target.object.seen),
            None => {}
        }
        pending.await_gone(AwaitedDeletion { list, doubt: doubt.map(Box::new) });
        self.timers.sweep_soon(self.ledger.leaving().len());
    }

    /// Ends a step that no longer holds, if it is pending and no other policy proposes it.
    pub(super) fn withdraw(&mut self, seq: Seq, reason: Option<&str>) {
        if let Some(pending) = self.ledger.pending(seq).and_then(Pending::unless_handed_over) {
            let step = &pending.step;
            let reason = reason.unwrap_or(match step.action {
                Action::Recreate(_) => "it no longer needs to be created",
                _ => "the policy no longer proposes it",
            });
            let presence =
                presence(&self.view, &step.target).filter(|_| step.action.verb() != Verb::Create);
            let is_gone = matches!(presence, Some(Presence::Gone));
            // What it waited for may have taken it along, or it has only left a selector's list.
            let may_have_been_taken = is_gone && pending.was_delayed && pending.receipt.is_some();
            // Only a new list can tell that, or what became of a delete whose answer was lost.
            if step.is_delete() && (pending.unanswered || may_have_been_taken) {
                let doubt =
                    UnansweredDelete { since: Tick::next(), withdrawn_because: reason.to_owned() };
                self.await_gone(seq, Some(doubt));
            } else if is_gone && !step.target.origin.query.has_selector() {
                pending.skip("it no longer exists");
            } else {
                pending.skip(reason);
            }
        }
        self.forget_if_over(seq);
    }

    pub(super) fn notice_gone(&mut self) {
        if self.timers.take_sweep() {
            self.sweep();
            self.say_what_holds_namespaces();
        }
    }

    /// Whether a list is about to tell what became of a delete whose answer was lost.
    pub(super) fn is_clearing_a_doubt(&self) -> bool {
        self.ledger.awaited_deletions().any(|(entry, AwaitedDeletion { list, doubt })| {
            doubt.is_some() && (list.is_refreshing() || fate(entry).is_some())
        })
    }

    fn say_what_holds_namespaces(&mut self) {
        for (entry, deletion) in self.ledger.awaited_deletions() {
            let target = &entry.step.target;
            if target.api_type().is(ApiType::NAMESPACES)
                && let Presence::Present(object) = deletion.list.presence_of(target)
                && let Some(hold) = namespaces::blockage(&object).filter(|hold| hold.may_last)
            {
                self.reporter.remark(
                    Remark::note(format!("waiting for {target}: {}", hold.text))
                        .by(entry.step.member()),
                );
            }
        }
    }

    pub(super) fn sweep(&mut self) {
        let fates =
            self.ledger.leaving().iter().filter_map(|seq| Some((*seq, fate(&self.ledger[*seq])?)));
        for (seq, fate) in fates.collect::<Vec<_>>() {
            let is_proposed = self.ledger.is_proposed(seq);
            let Some(leaving) = self.ledger.leaving_step(seq) else { continue };
            match fate {
                Fate::Gone => leaving.gone(),
                Fate::NeverDeleted(_) if is_proposed => leaving.recall().judge_again(),
                Fate::NeverDeleted(why) => leaving.recall().skip(&why),
            }
            self.forget_if_over(seq);
        }
    }

    fn forget_if_over(&mut self, seq: Seq) {
        let view = &self.view;
        self.ledger
            .forget_if_over(seq, |it| matches!(presence(view, it), Some(Presence::Present(_))));
    }
}

enum Fate {
    Gone,
    /// With the reason for which it was withdrawn.
    NeverDeleted(String),
}

fn fate(entry: &Entry) -> Option<Fate> {
    let State::Leaving(AwaitedDeletion { list, doubt }) = &entry.state else { return None };
    let doubt = doubt.as_ref().filter(|doubt| list.listed_from() > doubt.since);
    match list.presence_of(&entry.step.target) {
        Presence::Gone => Some(Fate::Gone),
        Presence::Present(object) if !object.terminating => {
            Some(Fate::NeverDeleted(doubt?.withdrawn_because.clone()))
        }
        _ => None,
    }
}

/// What the list that a target came from says of it now, if that list is still followed.
fn presence(view: &View, target: &Target) -> Option<Presence> {
    Some(view.existing(&Subject::List(target.origin.query.clone()))?.presence_of(target))
}

/// Reports an object that is still there at the end of the run, with what holds it.
pub fn lingering(entry: &Entry, deletion: &AwaitedDeletion, timed_out: bool) -> StepReport {
    let presence = deletion.list.presence_of(&entry.step.target);
    // Only the last look after a timeout gives a list that must show the delete.
    let is_fresh = timed_out && !deletion.list.is_refreshing();
    let seen_to_stay = is_fresh && matches!(presence, Presence::Present(_));
    let (object, doubt) = match presence {
        Presence::Present(object) => (object, None),
        Presence::Unknown(error) => (entry.step.target.object.clone(), error),
        Presence::Gone => (entry.step.target.object.clone(), None),
    };
    let is_in_doubt = deletion.doubt.is_some();
    let is_going = object.terminating || (entry.step.is_delete() && !is_in_doubt && !seen_to_stay);
    let (outcome, finalizers) = match (is_going, timed_out || is_in_doubt) {
        (true, _) => (Outcome::Terminating, object.finalizers.clone()),
        (false, true) => (Outcome::Failed, Box::default()),
        (false, false) => (Outcome::Planned, Box::default()),
    };
    let hold = namespaces::blockage(&object)
        .filter(|_| entry.step.target.api_type().is(ApiType::NAMESPACES));
    let detail = match doubt {
        Some(error) => error.failure.during("it has not been seen gone"),
        None if !is_going && is_in_doubt => Failure::new("it is not known whether it took effect"),
        None if !is_going => Failure::new("it still exists, and is not being deleted"),
        None => {
            let own =
                (!finalizers.is_empty()).then(|| format!("held by {}", finalizers.join(", ")));
            let causes = own.into_iter().chain(hold.map(|hold| hold.text));
            let causes = causes.reduce(|all, next| format!("{all}; {next}"));
            Failure::new(causes.as_deref().unwrap_or("it has not been seen gone yet"))
        }
    };
    StepReport { finalizers, ..entry.report(outcome, Some(detail)) }
}
