//! Kubernetes' semantic versions: `semver("1.2.3")`, or `semver("v1.2", true)` to be lenient.

use cel::common::types::{CelBool, CelInt, CelString};
use cel::{DeclarationError, Env, ExecutionError, add_member_overload, add_overload};
use semver::{BuildMetadata, Version};

use super::values::{is_not_one, opaque};

/// Without its build, which takes no part in any comparison.
#[derive(Debug, Clone, PartialEq)]
struct Semver(Version);

opaque!(Semver, "kubernetes.Semver");

pub fn declare(environment: &mut Env) -> Result<(), DeclarationError> {
    add_overload!(environment, fn strict: (CelString) -> Result<Semver>, name = "semver")?;
    add_overload!(environment, fn version: (CelString, CelBool) -> Result<Semver>, name = "semver")?;
    add_overload!(environment, fn is_strict: (CelString) -> CelBool, name = "isSemver")?;
    add_overload!(environment, fn is_semver: (CelString, CelBool) -> CelBool)?;
    add_member_overload!(environment, fn major: (Semver) -> CelInt)?;
    add_member_overload!(environment, fn minor: (Semver) -> CelInt)?;
    add_member_overload!(environment, fn patch: (Semver) -> CelInt)?;
    add_member_overload!(environment, fn is_less_than: (Semver, Semver) -> CelBool)?;
    add_member_overload!(environment, fn is_greater_than: (Semver, Semver) -> CelBool)?;
    add_member_overload!(environment, fn compare_to: (Semver, Semver) -> CelInt)
}

fn version(text: &CelString, is_lenient: &CelBool) -> Result<Semver, ExecutionError> {
    let written = if *is_lenient.inner() { tidied(text.inner()) } else { text.inner().to_owned() };
    let version = Version::parse(&written).map_err(|_| is_not_one("semver", text))?;
    Ok(Semver(Version { build: BuildMetadata::EMPTY, ..version }))
}

/// With three numbers, and with no `v` or leading zeros.
fn tidied(text: &str) -> String {
    let parts = text.strip_prefix('v').unwrap_or(text).splitn(3, '.').chain(["0", "0"]).take(3);
    let parts = parts.map(|part| match part.trim_start_matches('0') {
        rest if part.len() < 2 || rest.starts_with(|c: char| c.is_ascii_digit()) => {
            if rest.is_empty() { part } else { rest }.to_owned()
        }
        rest => format!("0{rest}"),
    });
    parts.collect::<Vec<_>>().join(".")
}

fn strict(text: &CelString) -> Result<Semver, ExecutionError> {
    version(text, &false.into())
}

fn is_semver(text: &CelString, is_lenient: &CelBool) -> CelBool {
    version(text, is_lenient).is_ok().into()
}

fn is_strict(text: &CelString) -> CelBool {
    strict(text).is_ok().into()
}

fn major(Semver(version): &Semver) -> CelInt {
    version.major.cast_signed().into()
}

fn minor(Semver(version): &Semver) -> CelInt {
    version.minor.cast_signed().into()
}

fn patch(Semver(version): &Semver) -> CelInt {
    version.patch.cast_signed().into()
}

fn is_less_than(left: &Semver, right: &Semver) -> CelBool {
    (left.0 < right.0).into()
}

fn is_greater_than(left: &Semver, right: &Semver) -> CelBool {
    (left.0 > right.0).into()
}

fn compare_to(left: &Semver, right: &Semver) -> CelInt {
    (left.0.cmp(&right.0) as i64).into()
}
