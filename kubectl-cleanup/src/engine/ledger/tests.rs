use std::time::Duration;

use futures::StreamExt;
use serde_json::json;

use super::*;
use crate::files::Files;
use crate::gate::approval::{Approvals, Consent};
use crate::gate::backup::Backup;
use crate::gate::fixtures::{delete, guard, judge};
use crate::gate::order::Setback;
use crate::support::failure::Failure;
use crate::view::{Subject, View};

const ONCE: Mode = Mode::Once { wait: true, timeout: Some(Duration::ZERO) };

/// Takes one step through these transitions. Gives its outcome, what is derived from its state,
/// and the outcomes that were announced.
async fn play(mode: Mode, script: &str) -> String {
    let steps = vec![delete("pods/web/a", json!({}))];
    let step = judge(&guard(Default::default()), steps, &Default::default()).passed.remove(0);
    let view = View::new(Arc::new(Files::default()), Default::default());
    let list = view.collection(Subject::List(step.target.origin.query.clone()));
    let (mut ledger, part, why) = (Ledger::new(mode), PartId::default(), || Failure::new("why"));
    ledger.judge(part, Tick::next(), [step.clone()]);
    let (seq, mut flight) = (ledger.take_unreviewed()[0], None);

    for word in script.split_whitespace() {
        match word {
            "propose" => drop(ledger.judge(part, Tick::next(), [step.clone()])),
            "land" => _ = ledger.land(flight.take().unwrap(), None),
            "lose" => {
                _ = ledger.land(flight.take().unwrap(), Some(&Setback::Unanswered.with(why())))
            }
            "gone" => ledger.leaving_step(seq).unwrap().gone(),
            "recall" => _ = ledger.leaving_step(seq).unwrap().recall(),
            "saved" => {
                let approved = Approvals::new(Consent::Standing).release(&step).unwrap();
                let (_, receipt) = Backup::default()
                    .save(vec![crate::gate::backup::Request::new(approved, None)])
                    .concat()
                    .await
                    .remove(0);
                ledger.saved(&step.id, receipt.ok());
            }
            _ => {
                let pending = ledger.pending(seq).expect(script);
                match word {
                    "admit" => pending.admit(),
                    "save" => pending.expect_receipt(),
                    "send" => flight = Some(pending.send()),
                    "await" => {
                        pending.await_gone(AwaitedDeletion { list: list.clone(), doubt: None })
                    }
                    "done" => pending.done(None),
                    "withhold" => pending.withhold(),
                    "skip" => pending.skip("why"),
                    "fail" => pending.fail(why()),
                    "conflict" => pending.conflict(why()),
                    "retry" => pending.retry(why()),
                    _ => panic!("{word}"),
                }
            }
        }
    }

    let outcome = ledger.outcomes().read()[&step.id];
    let derived = [
        (ledger.open() > 0, " open"),
        (ledger[part].sending > 0, " sending"),
        (!ledger.leaving().is_empty(), " leaving"),
        (ledger[part].has_withheld, " withheld"),
        (ledger.has_unreviewed(), " unreviewed"),
        (ledger[seq].receipt.is_some(), " receipt"),
    ];
    let announced = ledger.take_news().into_iter().filter_map(|news| match news {
        News::Outcome(it) => {
            Some(format!(" >{}{}", it.report.outcome, if it.uncertain { "?" } else { "" }))
        }
        _ => None,
    });
    let derived: String =
        derived.iter().filter(|(holds, _)| *holds).map(|(_, word)| *word).collect();
    format!("{outcome}{derived}{}", String::from_iter(announced))
}

#[tokio::test]
async fn each_transition_keeps_the_queues_and_the_outcomes_in_step() {
    let cases = [
        ("", "planned open"),
        ("send", "planned open sending"),
        ("send land done", "done >done"),
        ("send land await", "terminating leaving"),
        ("send land await gone", "done >done"),
        ("send lose await recall", "planned open"),
        ("send lose skip", "skipped >skipped?"),
        ("withhold", "planned withheld"),
        ("withhold propose", "planned withheld"),
        ("done propose", "done >done"),
        ("fail propose", "failed >failed"),
        ("skip propose", "planned open unreviewed >skipped"),
        ("admit skip propose", "planned open >skipped"),
        ("conflict conflict conflict conflict", "planned open"),
        ("conflict conflict conflict conflict conflict", "failed >failed"),
        ("retry retry retry retry retry", "failed >failed"),
    ];
    for (script, expected) in cases {
        assert_eq!(play(ONCE, script).await, expected, "{script}");
    }
}

#[tokio::test]
async fn a_failure_is_not_final_under_watch_and_is_announced_once() {
    assert_eq!(play(Mode::Watch, "fail fail").await, "failed open >failed");
    assert_eq!(play(Mode::Watch, "fail send land done").await, "done >failed >done");
}

#[tokio::test]
async fn a_receipt_is_void_once_the_journal_has_an_outcome_after_its_backup() {
    let cases = [
        ("save saved", "planned open receipt"),
        ("saved", "planned open"),
        ("save saved fail", "failed open >failed"),
        ("save fail saved", "failed open >failed"),
        ("save saved fail save saved", "failed open receipt >failed"),
        ("admit save skip propose saved", "planned open >skipped"),
    ];
    for (script, expected) in cases {
        assert_eq!(play(Mode::Watch, script).await, expected, "{script}");
    }
}
