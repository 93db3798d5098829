//! Kubernetes' quantities, such as `quantity("1.5Gi")`.

use std::any::Any;
use std::cmp::Ordering;

use cel::common::traits::{Adder, Comparer};
use cel::common::types::{CelBool, CelDouble, CelInt, CelString, Kind, Type};
use cel::common::value::{CowVal, StaticVal, Val};
use cel::{DeclarationError, Env, ExecutionError, add_member_overload, add_overload};

use super::values::{is_not_one, value_basics};

const NANOS_IN_ONE: i128 = 1_000_000_000;
const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
const BINARY: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

#[derive(Debug, Clone, Copy)]
struct Quantity {
    /// Billionths, which is as fine as Kubernetes counts.
    nanos: i128,
    /// Whether Kubernetes is sure to hold it as an integer. That depends on how it was written:
    /// there `1000m`, `1.5Gi` and `100Ti` are not integers.
    is_plain: bool,
}

pub fn declare(environment: &mut Env) -> Result<(), DeclarationError> {
    add_overload!(environment, fn quantity: (CelString) -> Result<Quantity>)?;
    add_overload!(environment, fn whole: (CelInt) -> Quantity, name = "quantity")?;
    add_overload!(environment, fn is_quantity: (CelString) -> CelBool)?;
    add_member_overload!(environment, fn is_integer: (Quantity) -> Result<CelBool>)?;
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
    // How many digits Kubernetes takes before it turns to big decimals.
    let mut room = 18;
    let power_of_ten = if let Some(place) = BINARY.iter().position(|it| *it == suffix) {
        digits = digits.checked_mul(1 << (10 * (place + 1)))?;
        room = 11_usize.saturating_sub(3 * place);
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
    let nanos = if shift < 0 { rounded() } else { digits.checked_mul(scale)? };
    Some(Quantity { nanos, is_plain: shift >= 9 && number.len() <= room })
}

fn quantity(text: &CelString) -> Result<Quantity, ExecutionError> {
    parse(text.inner()).ok_or_else(|| is_not_one("quantity", text))
}

fn whole(count: &CelInt) -> Quantity {
    Quantity { nanos: i128::from(*count.inner()) * NANOS_IN_ONE, is_plain: true }
}

fn is_quantity(text: &CelString) -> CelBool {
    parse(text.inner()).is_some().into()
}

fn is_integer(quantity: &Quantity) -> Result<CelBool, ExecutionError> {
    let is_whole = as_integer(quantity).is_ok();
    if is_whole && !quantity.is_plain {
        let why = "it is whole, but Kubernetes may deny that because of how it is written";
        return Err(ExecutionError::function_error("isInteger", why));
    }
    Ok(is_whole.into())
}

fn as_integer(Quantity { nanos, .. }: &Quantity) -> Result<CelInt, ExecutionError> {
    let count = i64::try_from(nanos / NANOS_IN_ONE).ok().filter(|_| nanos % NANOS_IN_ONE == 0);
    count
        .map(Into::into)
        .ok_or_else(|| ExecutionError::function_error("asInteger", "it is not one"))
}

fn as_approximate_float(Quantity { nanos, .. }: &Quantity) -> CelDouble {
    (*nanos as f64 / NANOS_IN_ONE as f64).into()
}

fn sign(quantity: &Quantity) -> CelInt {
    (quantity.nanos.signum() as i64).into()
}

fn add(left: &Quantity, right: &Quantity) -> Result<Quantity, ExecutionError> {
    combined(left, right, i128::checked_add)
}

fn add_whole(left: &Quantity, right: &CelInt) -> Result<Quantity, ExecutionError> {
    add(left, &whole(right))
}

fn sub(left: &Quantity, right: &Quantity) -> Result<Quantity, ExecutionError> {
    combined(left, right, i128::checked_sub)
}

fn sub_whole(left: &Quantity, right: &CelInt) -> Result<Quantity, ExecutionError> {
    sub(left, &whole(right))
}

fn combined(
    left: &Quantity,
    right: &Quantity,
    operation: fn(i128, i128) -> Option<i128>,
) -> Result<Quantity, ExecutionError> {
    let too_large = || ExecutionError::function_error("quantity", "it is too large");
    let nanos = operation(left.nanos, right.nanos).ok_or_else(too_large)?;
    Ok(Quantity { nanos, is_plain: left.is_plain && right.is_plain })
}

fn is_less_than(left: &Quantity, right: &Quantity) -> CelBool {
    (left.nanos < right.nanos).into()
}

fn is_greater_than(left: &Quantity, right: &Quantity) -> CelBool {
    (left.nanos > right.nanos).into()
}

fn compare_to(left: &Quantity, right: &Quantity) -> CelInt {
    (left.nanos.cmp(&right.nanos) as i64).into()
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
        other(value).is_ok_and(|other| other.nanos == self.nanos)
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
        Ok(self.nanos.cmp(&other(right)?.nanos))
    }
}
