use serde_json::{Value, json};

use super::*;
use crate::gate::fixtures::{delete, edited, guard, judge};
use crate::gate::guard::Filters;
use crate::model::Outcome;

const DAY: Duration = Duration::from_secs(86_400);
const SHOWN: &str = "kubectl-cleanup/delete-after";
const GIVEN: &str = "kubectl-cleanup/notice";

fn notice(policy: &str, days: u32) -> Notice {
    Notice { period: DAY * days, policy: policy.into(), scope: String::new() }
}

fn day(number: u32) -> Timestamp {
    "2030-01-01T00:00:00Z".parse::<Timestamp>().unwrap() + DAY * number
}

fn served(notice: &Notice, steps: &[&Step], noticed: &[&Step], now: Timestamp) -> Verdict {
    let steps = steps.iter().copied().cloned().collect();
    let mut verdict = judge(&guard(Filters::default()), steps, &Default::default());
    let noticed = noticed.iter().map(|it| it.target.clone()).collect();
    notice.serve(
        &mut verdict,
        EarlierNotices { author: notice.author(None), noticed },
        &Default::default(),
        |_| None,
        now,
    );
    verdict
}

fn annotated(step: &Step, annotations: &Value) -> Step {
    let target = edited(step.target.clone(), |object| {
        for (key, value) in annotations.as_object().unwrap() {
            match value.as_str() {
                Some(value) => object.annotations.insert(key.clone(), value.into()),
                None => object.annotations.remove(key),
            };
        }
    });
    Step { target, ..step.clone() }
}

fn patched(step: &Step, verdict: &Verdict) -> Step {
    annotated(step, &verdict.passed[0].action.body().unwrap()["metadata"]["annotations"])
}

fn under_notice(notice: &Notice, step: &Step) -> Step {
    patched(step, &served(notice, &[step], &[], day(0)))
}

fn fate(notice: &Notice, step: &Step, now: Timestamp) -> &'static str {
    match &served(notice, &[step], &[], now).passed[..] {
        [] => "waits",
        [step] if step.is_delete() => "goes",
        _ => "gets notice",
    }
}

#[test]
fn nothing_shortens_a_notice() {
    let week = notice("a", 7);
    let given = under_notice(&week, &delete("pods/web/a", json!({})));
    let copy = annotated(&delete("pods/web/b", json!({})), &json!(given.target.object.annotations));
    let changed = Notice { scope: "other arguments".into(), ..notice("a", 7) };
    let showing = |date: Value| annotated(&given, &json!({SHOWN: date}));
    let backdated = given.target.object.annotations[GIVEN].replace("2030-", "2020-");
    let cases = [
        (&week, given.clone(), 6, "waits"),
        (&week, given.clone(), 7, "goes"),
        (&notice("a", 1), given.clone(), 6, "waits"),
        (&notice("a", 9), given.clone(), 8, "waits"),
        (&notice("b", 7), given.clone(), 8, "gets notice"),
        (&week, copy, 8, "gets notice"),
        (&week, showing(json!(day(1))), 6, "waits"),
        (&week, showing(json!(day(20))), 19, "waits"),
        (&week, showing(json!(day(20))), 20, "goes"),
        (&week, showing(json!("2030-01-20")), 19, "waits"),
        (&week, showing(json!("2030-01-20")), 20, "goes"),
        (&week, showing(json!("2030-01-20T18:00:00")), 19, "waits"),
        (&week, given.clone(), 100, "goes"),
        (&changed, given.clone(), 7, "goes"),
        (&changed, given.clone(), 8, "gets notice"),
        (&week, showing(json!("soon")), 8, "gets notice"),
        (&week, showing(Value::Null), 8, "gets notice"),
        (&week, annotated(&given, &json!({GIVEN: null})), 8, "gets notice"),
        (&week, annotated(&given, &json!({GIVEN: "{"})), 8, "gets notice"),
        (&week, annotated(&given, &json!({GIVEN: backdated})), 8, "gets notice"),
    ];
    for (at, (notice, step, today, expected)) in cases.into_iter().enumerate() {
        assert_eq!(fate(notice, &step, day(today)), expected, "case {at}");
    }
}

#[test]
fn each_policy_keeps_its_own_notice_on_one_object() {
    let (slow, quick) = (notice("slow", 7), notice("quick", 2));
    let both = under_notice(&quick, &under_notice(&slow, &delete("pods/web/a", json!({}))));
    assert_eq!(both.target.object.annotations[SHOWN], day(2).to_string());
    assert_eq!([&slow, &quick].map(|it| fate(it, &both, day(3))), ["waits", "goes"]);

    let one = patched(&both, &served(&quick, &[], &[&both], day(1)));
    assert_eq!(one.target.object.annotations[SHOWN], day(7).to_string());
    let none = patched(&one, &served(&slow, &[], &[&one], day(1)));
    assert!(none.target.object.annotations.is_empty());
}

#[test]
fn steps_that_are_tied_wait_for_the_last_notice() {
    let week = notice("a", 7);
    let claim = under_notice(&week, &delete("persistentvolumeclaims/web/a", json!({})));
    let volume = Step { after: vec![claim.id], ..delete("persistentvolumes/a", json!({})) };
    let verdict = served(&week, &[&claim, &volume], &[&claim], day(8));
    let [only] = &verdict.passed[..] else { panic!("{:?}", verdict.passed) };
    assert!(only.notice().is_some() && only.after.is_empty() && !only.may_delete());
    assert_eq!(verdict.held_steps, [claim.id, volume.id]);
}

#[test]
fn a_notice_is_the_same_step_on_any_day() {
    let step = delete("pods/web/a", json!({}));
    let on = |today| served(&notice("a", 7), &[&step], &[], day(today)).passed.remove(0);
    assert_eq!(on(0).record(Outcome::Planned).identity(), on(3).id);
}
