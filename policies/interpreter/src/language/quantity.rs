//! Kubernetes' quantities, such as `quantity("1.5Gi")`.

use std::any::Any;
use std::cmp::Ordering;

use cel::common::traits::{Adder, Comparer};
use cel::common::types::{CelBool, CelDouble, CelInt, CelString, Kind, Type};
use cel::common::value::{CowVal, StaticVal, Val};
use cel::{DeclarationError, Env, ExecutionError, add_member_overload, add_overload};

use super::values::value_basics;

const NANOS_IN_ONE: i128 = 1_000_000_000;
const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
const BINARY: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

/// In billionths, which is as fine as Kubernetes counts.
#[derive(Debug, Clone, Copy, PartialEq)]
struct Quantity(i128);

pub fn declare(environment: &mut Env) -> Result<(), DeclarationError> {
    add_overload!(environment, fn quantity: (CelString) -> Result<Quantity>)?;
    add_overload!(environment, fn whole: (CelInt) -> Quantity, name = "quantity")?;
    add_overload!(environment, fn is_quantity: (CelString) -> CelBool)?;
    add_member_overload!(environment, fn is_integer: (Quantity) -> CelBool)?;
    add_member_overload!(environment, fn as_integer: (Quantity) -> Result<CelInt>)?;
    add_member_overload!(environment, fn as_approximate_float: (Quantity) -> CelDouble)?;
    add_member_overload!(environment, fn sign: (Quantity) -> CelInt)?;
    add_member_overload!(environment, fn add: (Quantity, Quantity) -> Result<Quantity>)?;
    add_member_overload!(environment, fn add_whole: (Quantity, CelInt) -> Result<Quantity>, name = "add")?;
    add_member_overload!(environment, fn sub: (Quantity, Quantity) -> Result<Quantity>)?;
    add_member_overload!(environment, fn sub_whole: (Quantity, CelInt) -> Result<Quantity>, name = "sub")?;
    add_member_overload!(environment, fn is_less_than: (Quantity, Quantity) -> CelBool)?;
    add_member_overload!(environment, fn is_greater_than: (Quantity, Quantity) -> CelBool)?;
    add_member_overload!(environment, fn compare_to: (Quantity, Quantity) -> CelInt)
}

fn parse(text: &str) -> Option<Quantity> {
    let end = text.find(|c: char| c.is_ascii_alphabetic()).unwrap_or(text.len());
    let (number, suffix) = text.split_at(end);
    let (units, fraction) = number.split_once('.').unwrap_or((number, ""));
    let mut digits: i128 = format!("{units}{fraction}").parse().ok()?;
    if !fraction.bytes().all(|digit| digit.is_ascii_digit()) {
        return None;
    }
    let power_of_ten = if let Some(place) = BINARY.iter().position(|it| *it == suffix) {
        digits = digits.checked_mul(1 << (10 * (place + 1)))?;
        0
    } else if let Some(place) = DECIMAL.iter().position(|it| *it == suffix) {
        3 * place as i64 - 9
    } else {
        suffix.strip_prefix(['e', 'E'])?.parse::<i32>().ok()?.into()
    };
    let shift = power_of_ten + 9 - fraction.len() as i64;
    let scale = 10_i128.checked_pow(shift.unsigned_abs().try_into().ok()?)?;
    // What is finer than a billionth is rounded away from zero.
    let rounded = || digits / scale + (digits % scale).signum();
    Some(Quantity(if shift < 0 { rounded() } else { digits.checked_mul(scale)? }))
}

fn quantity(text: &CelString) -> Result<Quantity, ExecutionError> {
    parse(text.inner()).ok_or_else(|| {
        ExecutionError::function_error("quantity", format!("`{}` is not one", text.inner()))
    })
}

fn whole(count: &CelInt) -> Quantity {
    Quantity(i128::from(*count.inner()) * NANOS_IN_ONE)
}

fn is_quantity(text: &CelString) -> CelBool {
    parse(text.inner()).is_some().into()
}

fn is_integer(quantity: &Quantity) -> CelBool {
    as_integer(quantity).is_ok().into()
}

fn as_integer(Quantity(nanos): &Quantity) -> Result<CelInt, ExecutionError> {
    let count = i64::try_from(nanos / NANOS_IN_ONE).ok().filter(|_| nanos % NANOS_IN_ONE == 0);
    count
        .map(Into::into)
        .ok_or_else(|| ExecutionError::function_error("asInteger", "it is not one"))
}

fn as_approximate_float(Quantity(nanos): &Quantity) -> CelDouble {
    (*nanos as f64 / NANOS_IN_ONE as f64).into()
}

fn sign(quantity: &Quantity) -> CelInt {
    compare_to(quantity, &Quantity(0))
}

fn add(left: &Quantity, right: &Quantity) -> Result<Quantity, ExecutionError> {
    left.0.checked_add(right.0).map(Quantity).ok_or_else(too_large)
}

fn add_whole(left: &Quantity, right: &CelInt) -> Result<Quantity, ExecutionError> {
    add(left, &whole(right))
}

fn sub(left: &Quantity, right: &Quantity) -> Result<Quantity, ExecutionError> {
    left.0.checked_sub(right.0).map(Quantity).ok_or_else(too_large)
}

fn sub_whole(left: &Quantity, right: &CelInt) -> Result<Quantity, ExecutionError> {
    sub(left, &whole(right))
}

fn too_large() -> ExecutionError {
    ExecutionError::function_error("quantity", "it is too large")
}

fn is_less_than(left: &Quantity, right: &Quantity) -> CelBool {
    (left.0 < right.0).into()
}

fn is_greater_than(left: &Quantity, right: &Quantity) -> CelBool {
    (left.0 > right.0).into()
}

fn compare_to(left: &Quantity, right: &Quantity) -> CelInt {
    (left.0.cmp(&right.0) as i64).into()
}

fn other(value: &dyn Val) -> Result<Quantity, ExecutionError> {
    value.downcast_ref::<Quantity>().copied().ok_or_else(|| ExecutionError::UnexpectedType {
        got: value.get_type().name().to_owned(),
        want: "quantity".to_owned(),
    })
}

impl StaticVal for Quantity {}

impl Val for Quantity {
    value_basics!(Type::simple_type(Kind::Opaque, "quantity"));

    fn as_adder<'b, 'v>(&'b self) -> Option<&'b (dyn Adder + 'v)>
    where
        Self: 'v,
    {
        Some(self)
    }

    fn as_comparer(&self) -> Option<&dyn Comparer> {
        Some(self)
    }

    fn equals(&self, value: &dyn Val) -> bool {
        other(value) == Ok(*self)
    }
}

impl Adder for Quantity {
    fn add<'b, 'v>(&'b self, right: &(dyn Val + 'v)) -> Result<CowVal<'b, 'v>, ExecutionError>
    where
        Self: 'v,
    {
        add(self, &other(right)?).map(CowVal::owned)
    }
}

impl Comparer for Quantity {
    fn compare(&self, right: &dyn Val) -> Result<Ordering, ExecutionError> {
        Ok(self.0.cmp(&other(right)?.0))
    }
}
