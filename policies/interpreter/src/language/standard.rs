//! The parts of standard CEL that `cel` lacks, or does otherwise than the API server.

use cel::common::ast::{ComprehensionExpr, Expr, ListExpr, LiteralValue};
use cel::common::types::{CelDouble, CelDuration, CelString, CelTimestamp, DYN_TYPE};
use cel::common::value::{CowVal, Val};
use cel::parser::Macro;
use cel::{DeclarationError, Env, ExecutionError, IdedExpr};
use chrono::TimeDelta;

use super::tree::{node, pass_through};
use super::{ENVIRONMENT, values};

/// Go's, and days and weeks. A month has no one length, and `5M` is easily taken for minutes.
const UNITS: [&str; 9] = ["ns", "us", "µs", "ms", "s", "m", "h", "d", "w"];

const PARTS_OF_A_TIME: &str = "getFullYear getMonth getDayOfYear getDayOfMonth getDate \
    getDayOfWeek getHours getMinutes";

type Outcome<'b, 'v> = Result<CowVal<'b, 'v>, ExecutionError>;

pub fn declare(environment: &mut Env) -> Result<(), DeclarationError> {
    cel::add_overload!(environment, fn duration: (CelString) -> Result<CelDuration>, name = "@duration")?;
    let durations = vec![CelDuration::cel_type().to_owned()];
    environment.add_overload("@duration", "same", durations, |mut it| Ok(it.remove(0)))?;
    environment.add_overload("@string", "string", vec![DYN_TYPE], string)?;
    environment.add_overload("@utc", "utc", vec![DYN_TYPE], in_utc)?;
    environment.add_macro(Macro::receiver("bind", 3, |_, target, args| Ok(bind(target, args))))
}

pub fn prepare(tree: &mut Expr) {
    let Expr::Call(call) = tree else { return };
    match (call.func_name.as_str(), &mut call.target) {
        ("duration" | "string", None) => call.func_name.insert(0, '@'),
        (name, Some(time)) if PARTS_OF_A_TIME.split(' ').any(|part| part == name) => {
            pass_through("@utc", time);
        }
        _ => {}
    }
}

/// `cel.bind(name, value, result)` is a loop over nothing that begins with `name` set to `value`.
fn bind(target: &Option<IdedExpr>, args: &[IdedExpr]) -> Option<IdedExpr> {
    let [name, value, result] = args else { return None };
    let (Expr::Ident(library), Expr::Ident(variable)) = (&target.as_ref()?.expr, &name.expr) else {
        return None;
    };
    let empty_loop = ComprehensionExpr {
        iter_range: node(Expr::List(ListExpr::new(Vec::new()))),
        iter_var: "@none".to_owned(),
        iter_var2: None,
        accu_var: variable.clone(),
        accu_init: value.clone(),
        loop_cond: node(Expr::Literal(LiteralValue::Boolean(false.into()))),
        loop_step: name.clone(),
        result: result.clone(),
    };
    (library == "cel").then(|| node(Expr::Comprehension(Box::new(empty_loop))))
}

/// That of `cel` knows no days, and reads `1h7d` as an hour.
fn duration(text: &CelString) -> Result<CelDuration, ExecutionError> {
    let text = text.inner();
    let (sign, digits) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
    let mut units = digits.split(|c: char| c.is_ascii_digit() || c == '.');
    let has_known_units = units.all(|unit| unit.is_empty() || UNITS.contains(&unit));
    let length = humantime::parse_duration(digits).ok().filter(|_| has_known_units);
    let nanoseconds = length.and_then(|length| i64::try_from(length.as_nanos()).ok());
    nanoseconds.map(|count| TimeDelta::nanoseconds(sign * count).into()).ok_or_else(|| {
        ExecutionError::function_error("duration", format!("`{text}` is not like 90s, 1h30m or 7d"))
    })
}

fn string<'b, 'v>(arguments: Vec<CowVal<'b, 'v>>) -> Outcome<'b, 'v> {
    if let Some(number) = arguments[0].downcast_ref::<CelDouble>() {
        return Ok(CowVal::owned(CelString::from(as_go_writes(*number.inner()))));
    }
    // `cel` writes each time in UTC, and the server in the zone that it came with.
    if let Some(time) = arguments[0].downcast_ref::<CelTimestamp>().map(CelTimestamp::inner)
        && time.offset().local_minus_utc() != 0
    {
        let local = CelTimestamp::from(time.naive_local().and_utc().fixed_offset());
        let text =
            values::show(&local).unwrap_or_default().replace('Z', &time.offset().to_string());
        return Ok(CowVal::owned(CelString::from(text)));
    }
    let convert = ENVIRONMENT.find_overload("string", &arguments).ok_or_else(|| {
        let why = format!("a {} has no text", arguments[0].get_type().name());
        ExecutionError::function_error("string", why)
    })?;
    convert(arguments)
}

/// Go's `%g`: a million is `1e+06`.
fn as_go_writes(number: f64) -> String {
    if number.is_infinite() {
        return if number > 0.0 { "+Inf" } else { "-Inf" }.to_owned();
    }
    let scientific = format!("{number:e}");
    match scientific.split_once('e').map(|(digits, power)| (digits, power.parse::<i32>())) {
        Some((digits, Ok(power))) if !(-4..6).contains(&power) => format!("{digits}e{power:+03}"),
        _ => number.to_string(),
    }
}

/// `cel` takes the hour of a time in the zone that it was written in.
fn in_utc<'b, 'v>(mut arguments: Vec<CowVal<'b, 'v>>) -> Outcome<'b, 'v> {
    let value = arguments.remove(0);
    let time = value.downcast_ref::<CelTimestamp>().map(|it| it.inner().to_utc().fixed_offset());
    Ok(time.map_or(value, |time| CowVal::owned(CelTimestamp::from(time))))
}
