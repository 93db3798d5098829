//! The objects and namespaces that the user includes and excludes.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Context, Result, ensure};
use globset::{Glob, GlobSet, GlobSetBuilder};

use crate::model::{ApiType, Step, Target};

/// `None` includes everything.
#[derive(Debug, Default)]
pub struct NameFilter {
    pub included: Option<Objects>,
    pub included_namespaces: Option<Globs>,
    pub excluded: Objects,
    pub excluded_namespaces: Globs,
}

/// By resource, as [`ApiType::is`] takes it.
pub type Objects = BTreeMap<String, Globs>;

/// A file may hold thousands, which are matched in one go.
#[derive(Debug, Default)]
pub struct Globs {
    pub written: Vec<String>,
    set: GlobSet,
    has_namespaces: bool,
}

impl Globs {
    pub fn new(globs: impl IntoIterator<Item = Glob>) -> Result<Self> {
        let (mut written, mut set) = (Vec::new(), GlobSetBuilder::new());
        for glob in globs {
            written.push(glob.glob().to_owned());
            set.add(glob);
        }
        let has_namespaces = written.iter().any(|it| it.contains('/'));
        Ok(Self { written, set: set.build()?, has_namespaces })
    }

    pub fn parse(text: &str) -> Result<Glob> {
        ensure!(!text.trim().is_empty(), "it is empty");
        let is_one = !text.trim().contains(char::is_whitespace);
        ensure!(is_one, "no namespace has a space in its name; put commas between several");
        Ok(Glob::new(text.trim())?)
    }

    /// `TYPE/NAME` or `TYPE/NAMESPACE/NAME`, where all after the type is a glob.
    pub fn parse_object(text: &str) -> Result<(&str, Glob)> {
        let parts = text.trim().split_once('/');
        let parts = parts.filter(|(of, name)| {
            !of.is_empty()
                && name.split('/').all(|it| !it.is_empty())
                && name.split('/').count() <= 2
        });
        let (type_name, name) = parts.with_context(|| {
            format!("expected TYPE/NAME, such as configmap/settings, not `{text}`")
        })?;
        Ok((type_name, Glob::new(name.trim())?))
    }

    /// The places of those that match.
    pub fn matching(&self, name: &str) -> Vec<usize> {
        self.set.matches(name)
    }

    /// The same for an object. Only a glob with a slash is about its namespace too.
    pub fn matching_object(&self, namespace: Option<&str>, name: &str) -> Vec<usize> {
        let whole = namespace.filter(|_| self.has_namespaces).map(|it| format!("{it}/{name}"));
        let by_both = whole.iter().flat_map(|it| self.matching(it));
        by_both.filter(|at| self.written[*at].contains('/')).chain(self.matching(name)).collect()
    }
}

impl NameFilter {
    /// The places of the deletes that `--include` leaves out. It includes what has to go before an
    /// object that it names, such as a Job's Pods. Steps come after those that they wait for.
    pub fn unnamed(&self, steps: &[Step]) -> Vec<usize> {
        let Some(objects) = &self.included else { return Vec::new() };
        let (mut needed, mut unnamed) = (HashSet::new(), Vec::new());
        for (place, step) in steps.iter().enumerate().rev() {
            if has(objects, &step.target) || needed.contains(&step.id) {
                needed.extend(step.after.iter().copied());
            } else if step.may_delete() {
                unnamed.push(place);
            }
        }
        unnamed
    }

    /// Whether `--include` names it, or was not given.
    pub fn includes(&self, target: &Target) -> bool {
        self.included.as_ref().is_none_or(|objects| has(objects, target))
    }

    /// Only the target of a step has to be included, not what goes along with it.
    pub fn leaves_out(&self, target: &Target) -> Option<String> {
        let globs = self.included_namespaces.as_ref()?;
        let is_covered = namespace_of(target).is_some_and(|name| globs.set.is_match(name));
        (!is_covered).then(|| "`--include-namespace` does not cover it".to_owned())
    }

    pub fn excludes(&self, target: &Target) -> Option<String> {
        if has(&self.excluded, target) {
            return Some("`--exclude` names it".to_owned());
        }
        let first = *self.excluded_namespaces.matching(namespace_of(target)?).first()?;
        Some(format!("`--exclude-namespace {}` covers it", self.excluded_namespaces.written[first]))
    }
}

fn has(objects: &Objects, target: &Target) -> bool {
    let names_it =
        |it: &Globs| !it.matching_object(target.namespace(), &target.object.name).is_empty();
    objects.iter().any(|(resource, globs)| target.is(resource) && names_it(globs))
}

/// A Namespace counts as being in itself, and a volume as being in that of its claim.
fn namespace_of(target: &Target) -> Option<&str> {
    if target.api_type().is(ApiType::NAMESPACES) {
        Some(&target.object.name)
    } else {
        target.namespace().or(target.object.claimed_in())
    }
}
