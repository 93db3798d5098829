//! Kubernetes' functions on lists and sets.

use std::cmp::Ordering;

use cel::common::functions::Function;
use cel::common::types::{CelBool, CelInt, CelOptional, DYN_TYPE, LIST_TYPE};
use cel::common::value::{CowVal, Val};
use cel::{DeclarationError, Env, ExecutionError};

use super::values::items;

type Outcome<'b, 'v> = Result<CowVal<'b, 'v>, ExecutionError>;

pub fn declare(environment: &mut Env) -> Result<(), DeclarationError> {
    let of_a_list: [(_, Function); 6] = [
        ("isSorted", is_sorted),
        ("sum", sum),
        ("min", |list| extreme("min", &*list[0], Ordering::Less)),
        ("max", |list| extreme("max", &*list[0], Ordering::Greater)),
        ("first", |list| optional(items(&*list[0]).next())),
        ("last", |list| optional(items(&*list[0]).last())),
    ];
    for (name, function) in of_a_list {
        environment.add_member_overload(name, "list", LIST_TYPE, vec![], function)?;
    }
    let of_an_item: [(_, Function); 2] = [
        ("indexOf", |it| position(places(&*it[0], &*it[1]).first())),
        ("lastIndexOf", |it| position(places(&*it[0], &*it[1]).last())),
    ];
    for (name, function) in of_an_item {
        environment.add_member_overload(name, "list", LIST_TYPE, vec![DYN_TYPE], function)?;
    }
    let of_two_sets: [(_, Function); 3] = [
        ("sets.contains", |it| truth(covers(&*it[0], &*it[1]))),
        ("sets.equivalent", |it| truth(covers(&*it[0], &*it[1]) && covers(&*it[1], &*it[0]))),
        ("sets.intersects", |it| truth(items(&*it[0]).any(|item| holds(&*it[1], item)))),
    ];
    for (name, function) in of_two_sets {
        environment.add_overload(name, "lists", vec![LIST_TYPE, LIST_TYPE], function)?;
    }
    Ok(())
}

fn is_sorted<'b, 'v>(list: Vec<CowVal<'b, 'v>>) -> Outcome<'b, 'v> {
    for (item, next) in items(&*list[0]).zip(items(&*list[0]).skip(1)) {
        if compare("isSorted", item, next)? == Ordering::Greater {
            return truth(false);
        }
    }
    truth(true)
}

fn sum<'b, 'v>(list: Vec<CowVal<'b, 'v>>) -> Outcome<'b, 'v> {
    let mut items = items(&*list[0]);
    let mut total =
        items.next().map_or_else(|| CelInt::from(0).clone_as_boxed(), Val::clone_as_boxed);
    for item in items {
        let unfit = || ExecutionError::function_error("sum", "the items cannot be added");
        total = total.as_adder().ok_or_else(unfit)?.add(item)?.into_owned();
    }
    Ok(total.into())
}

fn extreme<'b, 'v>(name: &str, list: &(dyn Val + 'v), wanted: Ordering) -> Outcome<'b, 'v> {
    let mut items = items(list);
    let mut best =
        items.next().ok_or_else(|| ExecutionError::function_error(name, "the list is empty"))?;
    for item in items {
        if compare(name, item, best)? == wanted {
            best = item;
        }
    }
    Ok(best.clone_as_boxed().into())
}

fn compare(name: &str, left: &dyn Val, right: &dyn Val) -> Result<Ordering, ExecutionError> {
    let unfit = || ExecutionError::function_error(name, "the items cannot be compared");
    left.as_comparer().ok_or_else(unfit)?.compare(right)
}

fn places(list: &dyn Val, wanted: &dyn Val) -> Vec<i64> {
    (0..).zip(items(list)).filter(|(_, item)| item.equals(wanted)).map(|(place, _)| place).collect()
}

fn holds(list: &dyn Val, wanted: &dyn Val) -> bool {
    items(list).any(|item| item.equals(wanted))
}

fn covers(list: &dyn Val, other: &dyn Val) -> bool {
    items(other).all(|item| holds(list, item))
}

fn position<'b, 'v>(place: Option<&i64>) -> Outcome<'b, 'v> {
    Ok(CowVal::owned(CelInt::from(place.copied().unwrap_or(-1))))
}

fn optional<'b, 'v>(item: Option<&(dyn Val + 'v)>) -> Outcome<'b, 'v> {
    Ok(CowVal::owned(
        item.map_or_else(CelOptional::none, |it| CelOptional::of(it.clone_as_boxed())),
    ))
}

fn truth<'b, 'v>(value: bool) -> Outcome<'b, 'v> {
    Ok(CowVal::owned(CelBool::from(value)))
}
