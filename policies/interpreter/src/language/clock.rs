//! Time: `now`, `age` and `lastWrite`, and the next moment at which a verdict may change.
//!
//! Nothing happens in a cluster when an age passes. So each comparison with the clock on one side
//! works out when its two sides will meet, and `--watch` is woken then.

use std::cell::Cell;

use cel::common::ast::{CallExpr, Expr, LiteralValue, operators};
use cel::common::types::{CelDuration, CelInt, CelString, CelTimestamp, DYN_TYPE, INT_TYPE, Kind};
use cel::common::value::{CowVal, Val};
use cel::{DeclarationError, Env, ExecutionError, IdedExpr};
use chrono::{DateTime, TimeDelta};
use kubectl_cleanup_sdk::anyhow::{Context, Result, ensure};
use kubectl_cleanup_sdk::jiff::{SignedDuration, Timestamp};

use super::tree;

/// How often to look again at an expression like `now.getHours() < 6`.
const POLL: SignedDuration = SignedDuration::from_mins(1);
/// At the very moment that two sides meet, `>` is still false.
const MARGIN: SignedDuration = SignedDuration::from_millis(1);
const ORDERINGS: [&str; 4] =
    [operators::LESS, operators::LESS_EQUALS, operators::GREATER, operators::GREATER_EQUALS];

// CEL's functions are plain pointers, and an instance lives for one evaluation.
thread_local! {
    static NOW: Cell<Timestamp> = Cell::default();
    static NEXT_CHANGE: Cell<Option<SignedDuration>> = Cell::default();
}

pub fn set(now: Timestamp) {
    NOW.set(now);
    NEXT_CHANGE.set(None);
}

pub fn now() -> CelTimestamp {
    as_value(NOW.get())
}

fn as_value(time: Timestamp) -> CelTimestamp {
    let time = DateTime::from_timestamp(time.as_second(), time.subsec_nanosecond().unsigned_abs());
    time.unwrap_or_default().fixed_offset().into()
}

pub fn next_change() -> Option<Timestamp> {
    NOW.get().checked_add(NEXT_CHANGE.get()?).ok()
}

/// Notes that a verdict rests on an expression, which may be erratic.
pub fn watch(erratic: bool) {
    if erratic {
        expect_change(POLL);
    }
}

fn expect_change(after: SignedDuration) {
    NEXT_CHANGE.set(Some(NEXT_CHANGE.get().map_or(after, |earlier| earlier.min(after))));
}

/// The time that a value stands for: a timestamp, its text, or the creation of an object.
pub fn time_of(value: &dyn Val) -> Result<Timestamp> {
    if let Some(time) = value.downcast_ref::<CelTimestamp>() {
        let time = time.inner();
        let time = Timestamp::new(time.timestamp(), time.timestamp_subsec_nanos().try_into()?);
        return time.ok().context("the time is out of range");
    }
    if let Some(text) = value.downcast_ref::<CelString>().map(CelString::inner) {
        return text.parse().ok().with_context(|| format!("`{text}` is not an RFC 3339 time"));
    }
    let kind = value.get_type();
    ensure!(
        kind.kind() == Kind::Map,
        "expected an object or a time, and the type is {}",
        kind.name()
    );
    time_in_metadata(value, "creationTimestamp").context("the object has no creation time")?
}

fn time_in_metadata(object: &dyn Val, key: &str) -> Option<Result<Timestamp>> {
    let metadata = object.as_indexer()?.get(&CelString::from("metadata")).ok()?;
    Some(time_of(&*metadata.as_indexer()?.get(&CelString::from(key)).ok()?))
}

/// In its two largest units, such as `7d` or `1h30m`.
pub fn brief(length: &TimeDelta) -> String {
    let mut rest = length.num_seconds().unsigned_abs();
    let counts = [(86_400, 'd'), (3_600, 'h'), (60, 'm'), (1, 's')].map(|(size, unit)| {
        let count = rest / size;
        rest %= size;
        (count, unit)
    });
    let largest = counts.iter().skip_while(|(count, _)| *count == 0).take(2);
    let units =
        largest.filter(|(count, _)| *count > 0).map(|(count, unit)| format!("{count}{unit}"));
    match units.collect::<String>() {
        text if text.is_empty() => "0s".to_owned(),
        text if *length < TimeDelta::zero() => format!("-{text}"),
        text => text,
    }
}

pub fn declare(environment: &mut Env) -> Result<(), DeclarationError> {
    environment.add_overload("age", "age", vec![DYN_TYPE], age)?;
    environment.add_overload("lastWrite", "object", vec![DYN_TYPE], last_write)?;
    environment.add_overload("@compare", "compare", vec![DYN_TYPE, DYN_TYPE, INT_TYPE], compare)
}

/// The host gives the time only to a list that names it among its fields.
fn last_write<'b, 'v>(arguments: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let time = time_in_metadata(&*arguments[0], "lastWriteTime")
        .context("it needs an object, which the rule does not also use whole")
        .flatten();
    let time = time.map_err(|why| ExecutionError::function_error("lastWrite", why))?;
    Ok(CowVal::owned(as_value(time)))
}

fn age<'b, 'v>(arguments: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let time = time_of(&*arguments[0]).map_err(|why| ExecutionError::function_error("age", why))?;
    let age = NOW.get().duration_since(time);
    let age = TimeDelta::seconds(age.as_secs()) + TimeDelta::nanoseconds(age.subsec_nanos().into());
    Ok(CowVal::owned(CelDuration::from(age)))
}

/// Takes two sides, and by how many seconds the left one gains on the right one each second.
fn compare<'b, 'v>(arguments: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let (left, right) = (&*arguments[0], &*arguments[1]);
    let unfit = |why: String| ExecutionError::function_error("comparison", why);
    if let (Some(left), Some(right)) =
        (left.downcast_ref::<CelString>(), right.downcast_ref::<CelString>())
    {
        check_texts(left.inner(), right.inner()).map_err(unfit)?;
    }
    let order = left.as_comparer().and_then(|left| left.compare(right).ok()).ok_or_else(|| {
        let [left, right] =
            [left, right].map(|it| it.get_type().name().replace("google.protobuf.", ""));
        unfit(format!("cannot compare {left} with {right}"))
    })?;
    let gain = arguments[2].downcast_ref::<CelInt>().map_or(0, |gain| *gain.inner());
    let lead = right.as_subtractor().filter(|_| gain != 0).and_then(|right| right.sub(left).ok());
    let lead = lead.and_then(|lead| lead.downcast_ref::<CelDuration>()?.num_microseconds());
    if let Some(wait) = lead.map(|lead| lead / gain).filter(|wait| *wait >= 0) {
        expect_change(SignedDuration::from_micros(wait) + MARGIN);
    }
    Ok(CowVal::owned(CelInt::from(order as i64)))
}

/// As text, every time of this century comes before `30d`.
fn check_texts(left: &str, right: &str) -> Result<(), String> {
    let is_a_date = |text: &str| {
        let year = text.split('-').next().unwrap_or_default();
        year.len() == 4 && year.parse::<u16>().is_ok()
    };
    for (time, other) in [(left, right), (right, left)] {
        if !is_a_date(other) && !other.is_empty() && time.parse::<Timestamp>().is_ok() {
            return Err(format!("`{other}` is not a date; compare `age(…)` with a `duration(…)`"));
        }
    }
    Ok(())
}

/// Puts this module's functions into a tree, and says whether it is erratic: whether it uses the
/// clock in any way but comparing sums.
pub fn prepare(tree: &mut IdedExpr) -> bool {
    let mut erratic = false;
    rate(tree, &mut erratic) != 0 || erratic
}

/// How many seconds the value of a tree grows by each second.
fn rate(tree: &mut IdedExpr, erratic: &mut bool) -> i64 {
    let parts = match &mut tree.expr {
        Expr::Ident(name) => return i64::from(name == "now"),
        Expr::Call(call) if is_time_now(call) => {
            tree.expr = Expr::Ident("now".to_owned());
            return 1;
        }
        Expr::Call(call) => return rate_of_call(call, erratic),
        other => tree::parts(other),
    };
    for part in parts {
        *erratic |= rate(part, erratic) != 0;
    }
    0
}

fn rate_of_call(call: &mut CallExpr, erratic: &mut bool) -> i64 {
    let operands = call.target.as_deref_mut().into_iter().chain(&mut call.args);
    let rates: Vec<_> = operands.map(|operand| rate(operand, erratic)).collect();
    match (call.func_name.as_str(), &rates[..]) {
        ("age", [time]) => return 1 - time,
        (operators::ADD, [left, right]) => return left + right,
        (operators::SUBSTRACT, [left, right]) => return left - right,
        (operator, [left, right]) if ORDERINGS.contains(&operator) => {
            let number = |number: i64| tree::node(Expr::Literal(LiteralValue::Int(number.into())));
            let mut args = std::mem::take(&mut call.args);
            args.push(number(left - right));
            call.args = vec![tree::call("@compare", args), number(0)];
            return 0;
        }
        _ => {}
    }
    *erratic |= rates.iter().any(|rate| *rate != 0);
    0
}

/// Kyverno's name for the clock.
fn is_time_now(call: &CallExpr) -> bool {
    let target = call.target.as_ref().map(|target| &target.expr);
    call.func_name == "now" && matches!(target, Some(Expr::Ident(name)) if name == "time")
}
