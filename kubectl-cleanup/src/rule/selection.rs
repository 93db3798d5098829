//! Selectors and names, as the interpreter takes them.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use globset::Glob;
use kube::core::Expression as Term;
use serde::Serialize;
use serde_json::json;

use super::{Reach, Rule, adhoc};
use crate::model::{ApiType, Globs, NameFilter, Target};
use crate::policy::Resolved;

/// Objects by `RESOURCE/NAME`, each with what to call it if it names nothing.
#[derive(Default, Serialize)]
pub struct Names {
    exact: BTreeMap<String, String>,
    /// By resource. The host matches these, which is much faster than in the sandbox.
    #[serde(skip)]
    globs: BTreeMap<String, Globs>,
    expected: bool,
}

impl Names {
    /// The lists that a target must be in. The guard enforces the user's `filter`, but a rule must
    /// know it too, or it would count objects that it leaves out among the newest.
    pub fn of_run(
        rule: &Rule,
        reach: &Reach,
        arguments: &Resolved,
        filter: &NameFilter,
    ) -> Result<Vec<Self>> {
        let mut lists = Vec::new();
        if rule.parts.names_objects {
            let objects = adhoc::targets(arguments)?.into_iter().map(|(of, name)| {
                let named = reach.resources.get(of).cloned().zip(name.map(str::to_owned));
                named
                    .with_context(|| format!("`{of}` was not among the objects when the run began"))
            });
            lists.push(Self { expected: true, ..Self::new(objects.collect::<Result<_>>()?)? });
        }
        if let Some(included) = &filter.included {
            let objects = included.iter().flat_map(|(resource, globs)| {
                globs.written.iter().map(|name| (resource.clone(), name.clone()))
            });
            lists.push(Self::new(objects.collect())?);
        }
        // Other objects are counted namespace by namespace anyway.
        if let Some(Globs { written: globs, .. }) = &filter.included_namespaces {
            let any = [String::from("*")];
            let objects = reach.targets.iter().flat_map(|(served, _)| {
                let globs = if served.api_type.is(ApiType::NAMESPACES) { &globs[..] } else { &any };
                globs.iter().map(|glob| (served.api_type.to_string(), glob.clone()))
            });
            lists.push(Self::new(objects.collect())?);
        }
        Ok(lists)
    }

    fn new(objects: Vec<(String, String)>) -> Result<Self> {
        let (mut names, mut globs) = (Self::default(), BTreeMap::<_, Vec<_>>::new());
        for (resource, name) in objects {
            if name.contains(['*', '?', '[', '{', '\\']) {
                globs.entry(resource).or_default().push(Glob::new(&name)?);
            } else {
                let written = format!("{resource}/{name}");
                names.exact.insert(written.clone(), written);
            }
        }
        for (resource, globs) in globs {
            names.globs.insert(resource, Globs::new(globs)?);
        }
        Ok(names)
    }

    pub fn has_globs(&self) -> bool {
        !self.globs.is_empty()
    }

    /// Turns the globs into the names of these objects. One that matches none stays as a name.
    pub fn spell_out(&mut self, objects: &[Target]) {
        for (resource, globs) in std::mem::take(&mut self.globs) {
            let mut unmatched: BTreeSet<_> = (0..globs.written.len()).collect();
            for object in objects.iter().filter(|it| it.is(&resource)) {
                let matching = globs.matching_object(object.namespace(), &object.object.name);
                matching.iter().for_each(|at| _ = unmatched.remove(at));
                let place = object.namespace().map(|it| format!("{it}/")).unwrap_or_default();
                let name = || format!("{resource}/{place}{}", object.object.name);
                self.exact.extend(matching.first().map(|_| (name(), name())));
            }
            let unmatched =
                unmatched.into_iter().map(|at| format!("{resource}/{}", globs.written[at]));
            self.exact.extend(unmatched.map(|it| (it.clone(), it)));
        }
    }
}

/// Splits a selector into the labels that a list can ask the server for, and CEL for the rest.
pub fn split(terms: impl IntoIterator<Item = Term>) -> (BTreeMap<String, String>, Vec<String>) {
    let (mut labels, mut rest) = (BTreeMap::new(), Vec::new());
    for term in terms {
        match term {
            Term::Equal(key, value) if !labels.contains_key(&key) => {
                drop(labels.insert(key, value))
            }
            term => rest.push(term),
        }
    }
    (labels, labels_of("object", rest))
}

/// A CEL condition for each term.
pub fn labels_of(object: &str, terms: impl IntoIterator<Item = Term>) -> Vec<String> {
    let label = |key: &str| format!("{object}.?metadata.labels[?{}]", json!(key));
    let among = |key: &str, values: Vec<String>| {
        let values: Vec<_> =
            values.iter().map(|it| format!("optional.of({})", json!(it))).collect();
        format!("({} in [{}])", label(key), values.join(", "))
    };
    let conditions = terms.into_iter().map(|term| match term {
        Term::Equal(key, value) => among(&key, vec![value]),
        Term::NotEqual(key, value) => format!("!{}", among(&key, vec![value])),
        Term::In(key, values) => among(&key, Vec::from_iter(values)),
        Term::NotIn(key, values) => format!("!{}", among(&key, Vec::from_iter(values))),
        Term::Exists(key) => format!("{}.hasValue()", label(&key)),
        Term::DoesNotExist(key) => format!("!{}.hasValue()", label(&key)),
    });
    conditions.collect()
}

pub fn is_one_of(names: &[&String]) -> String {
    format!("object.metadata.name in {}", json!(names))
}
