//! Regular expressions: `matches`, `find` and `findAll`.

use std::cell::RefCell;
use std::collections::HashMap;

use cel::common::types::{CelBool, CelInt, CelList, CelString};
use cel::common::value::Val;
use cel::{DeclarationError, Env, ExecutionError};
use regex_lite::Regex;
use serde::Deserialize;

/// Patterns may come from objects, so that each has another.
const MAX_REMEMBERED: usize = 256;

thread_local! {
    static COMPILED: RefCell<HashMap<String, Regex>> = RefCell::default();
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern(Regex);

impl Pattern {
    pub fn is_match(&self, text: &str) -> bool {
        self.0.is_match(text)
    }
}

impl TryFrom<String> for Pattern {
    type Error = regex_lite::Error;

    fn try_from(pattern: String) -> Result<Self, Self::Error> {
        Regex::new(&pattern).map(Self)
    }
}

pub fn declare(environment: &mut Env) -> Result<(), DeclarationError> {
    cel::add_overload!(environment, fn matches: (CelString, CelString) -> Result<CelBool>, id = "global")?;
    cel::add_member_overload!(environment, fn matches: (CelString, CelString) -> Result<CelBool>)?;
    cel::add_member_overload!(environment, fn find: (CelString, CelString) -> Result<CelString>)?;
    cel::add_member_overload!(environment, fn find_all: (CelString, CelString) -> Result<CelList>)?;
    cel::add_member_overload!(environment, fn find_some: (CelString, CelString, CelInt) -> Result<CelList>, name = "findAll")
}

fn with<T>(pattern: &CelString, apply: impl FnOnce(&Regex) -> T) -> Result<T, ExecutionError> {
    let pattern = pattern.inner();
    COMPILED.with_borrow_mut(|compiled| {
        if !compiled.contains_key(pattern) {
            let regex = Regex::new(pattern)
                .map_err(|why| ExecutionError::function_error(&format!("`{pattern}`"), why))?;
            if compiled.len() >= MAX_REMEMBERED {
                compiled.clear();
            }
            compiled.insert(pattern.to_owned(), regex);
        }
        Ok(apply(&compiled[pattern]))
    })
}

fn matches(text: &CelString, pattern: &CelString) -> Result<CelBool, ExecutionError> {
    with(pattern, |regex| regex.is_match(text.inner()).into())
}

fn find(text: &CelString, pattern: &CelString) -> Result<CelString<'static>, ExecutionError> {
    with(pattern, |regex| regex.find(text.inner()).map_or("", |it| it.as_str()).to_owned().into())
}

fn find_all(text: &CelString, pattern: &CelString) -> Result<CelList<'static>, ExecutionError> {
    find_some(text, pattern, &CelInt::from(-1))
}

/// A negative limit is none.
fn find_some(
    text: &CelString,
    pattern: &CelString,
    limit: &CelInt,
) -> Result<CelList<'static>, ExecutionError> {
    with(pattern, |regex| {
        let found = regex.find_iter(text.inner());
        let found = found.take(usize::try_from(*limit.inner()).unwrap_or(usize::MAX));
        let found =
            found.map(|it| Box::new(CelString::from(it.as_str().to_owned())) as Box<dyn Val>);
        found.collect::<Vec<_>>().into()
    })
}
