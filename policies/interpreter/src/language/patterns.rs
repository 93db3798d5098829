//! Regular expressions: `matches`, `find` and `findAll`.

use std::cell::RefCell;
use std::collections::HashMap;

use cel::common::types::{CelBool, CelInt, CelList, CelString};
use cel::common::value::Val;
use cel::{DeclarationError, Env, ExecutionError};
use regex_lite::Regex;

/// Patterns may come from objects, so that each has another.
const MAX_REMEMBERED: usize = 256;

thread_local! {
    static COMPILED: RefCell<HashMap<String, Regex>> = RefCell::default();
}

pub fn declare(environment: &mut Env) -> Result<(), DeclarationError> {
    cel::add_overload!(environment, fn matches: (CelString, CelString) -> Result<CelBool>, id = "global")?;
    cel::add_member_overload!(environment, fn matches: (CelString, CelString) -> Result<CelBool>)?;
    cel::add_member_overload!(environment, fn find: (CelString, CelString) -> Result<CelString>)?;
    cel::add_member_overload!(environment, fn find_all: (CelString, CelString) -> Result<CelList>)?;
    cel::add_member_overload!(environment, fn find_some: (CelString, CelString, CelInt) -> Result<CelList>, name = "findAll")
}

/// Why the API server, which has Go's regular expressions, might find otherwise.
fn doubt(pattern: &str, text: &str) -> Option<&'static str> {
    let mut flags =
        pattern.split("(?").skip(1).filter_map(|rest| rest.split([')', ':', '<']).next());
    let has_case = |c: char| !c.is_ascii() && (c.is_lowercase() || c.is_uppercase());
    let escapes = |mark: &str| pattern.split(r"\\").any(|part| part.contains(mark));
    if flags.any(|flags| flags.contains('i'))
        && [pattern, text].iter().any(|it| it.contains(has_case))
    {
        Some("`(?i)` knows the case of ASCII letters alone")
    } else if escapes(r"\<") || escapes(r"\>") {
        Some("write `<` and `>` with no backslash")
    } else if text.contains('\x0b') && (escapes(r"\s") || escapes(r"\S")) {
        Some("it is unsure whether a vertical tab is a space")
    } else {
        None
    }
}

fn with<T>(
    pattern: &CelString,
    text: &CelString,
    apply: impl FnOnce(&Regex) -> T,
) -> Result<T, ExecutionError> {
    let pattern = pattern.inner();
    let unfit = |why: &dyn ToString| {
        ExecutionError::function_error(&format!("`{pattern}`"), why.to_string())
    };
    if let Some(why) = doubt(pattern, text.inner()) {
        return Err(unfit(&why));
    }
    COMPILED.with_borrow_mut(|compiled| {
        if !compiled.contains_key(pattern) {
            let regex = Regex::new(pattern).map_err(|why| unfit(&why))?;
            if compiled.len() >= MAX_REMEMBERED {
                compiled.clear();
            }
            compiled.insert(pattern.to_owned(), regex);
        }
        Ok(apply(&compiled[pattern]))
    })
}

fn matches(text: &CelString, pattern: &CelString) -> Result<CelBool, ExecutionError> {
    with(pattern, text, |regex| regex.is_match(text.inner()).into())
}

fn find(text: &CelString, pattern: &CelString) -> Result<CelString<'static>, ExecutionError> {
    with(pattern, text, |regex| {
        regex.find(text.inner()).map_or("", |it| it.as_str()).to_owned().into()
    })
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
    with(pattern, text, |regex| {
        let found = regex.find_iter(text.inner());
        let found = found.take(usize::try_from(*limit.inner()).unwrap_or(usize::MAX));
        let found =
            found.map(|it| Box::new(CelString::from(it.as_str().to_owned())) as Box<dyn Val>);
        found.collect::<Vec<_>>().into()
    })
}
