//! Rules: policies that are CEL expressions rather than components.
//!
//! A rule file, a Kyverno policy and the arguments of `where` each come to a [`Rule`]. The host
//! checks it and works out what it reads; one built-in component, the interpreter, evaluates it.
//!
//! ```text
//! file, kyverno, adhoc ─▶ Rule ─▶ resolve (discovery) ─▶ check (OpenAPI) ─▶ program ─▶ interpreter
//! ```

pub mod adhoc;
mod analysis;
mod check;
mod expression;
mod file;
mod interpreted;
mod kyverno;
mod program;
mod resolve;
mod schema;
mod selection;
#[cfg(test)]
mod tests;
mod vocabulary;

use anyhow::{Context, Result, bail};
use kube::core::Selector;
use serde::Deserialize;

use crate::files::yaml::{Word, YamlFile};
use crate::model::{Discovery, Propagation};
use crate::policy::Manifest;
use crate::policy::manifest::ParameterKind;
use crate::support::failure::Failure;
use analysis::Uses;
use expression::{Expression, Template};
pub use interpreted::Checked;
pub use resolve::{OutOfScope, Reach, Scope, find_type};
pub use selection::split as split_selector;

/// A rule whose expressions parse, and name only what exists in any cluster.
pub struct Rule {
    pub manifest: Manifest,
    parts: RuleBody,
    uses: Uses,
}

/// What a rule says, in whichever form it was written.
#[derive(Default)]
struct RuleBody {
    targets: Targets,
    /// Whether only the objects that the arguments of `where` name are meant.
    names_objects: bool,
    selector: Selector,
    parameters: Vec<Parameter>,
    reads: Vec<Read>,
    variables: Vec<(String, Expression)>,
    /// All must hold.
    when: Vec<Expression>,
    unless: Vec<(Expression, Template)>,
    reason: Template,
    since: Option<Expression>,
    keep_newest: Option<KeepNewest>,
    propagation: Propagation,
    notes: Vec<String>,
}

enum Targets {
    /// Types as kubectl names them.
    Named(Vec<Word>),
    Matched(kyverno::Constraints),
}

struct Parameter {
    /// As expressions spell it.
    name: String,
    flag: String,
    kind: ParameterKind,
}

struct Read {
    name: String,
    of: Word,
    selector: Selector,
    by: Option<Expression>,
    /// A cluster that lacks the type has no such objects.
    optional: bool,
}

struct KeepNewest {
    count: Expression,
    by: Option<Expression>,
}

impl Default for Targets {
    fn default() -> Self {
        Self::Named(Vec::new())
    }
}

impl Rule {
    /// Whether every object of its types qualifies, as for `where pods -l app=old`.
    pub fn is_unconditional(&self) -> bool {
        let RuleBody { targets, names_objects, selector, when, .. } = &self.parts;
        matches!(targets, Targets::Named(_))
            && !names_objects
            && selector.selects_all()
            && when.is_empty()
    }

    /// Reads a rule file or a Kyverno policy. `name` is what messages call the file.
    pub fn parse(name: &str, bytes: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase", expecting = "a rule, with `rule` and `delete`")]
        struct Heading {
            api_version: Option<String>,
            kind: Option<String>,
        }
        let read = || {
            let document = YamlFile::decode(name, bytes)?;
            let (manifest, parts) = match document.parse()? {
                Heading { api_version: Some(api_version), kind: Some(kind) } => {
                    kyverno::read(&document, &api_version, &kind)?
                }
                _ => file::read(&document)?,
            };
            Self::new(manifest, parts)
        };
        read().or_else(|error| bail!(Failure::from(error).usage()))
    }

    /// The manifest's grants name the types as well as they can be named with no cluster to ask.
    /// Those of a run are worked out again, from its cluster.
    fn new(manifest: Manifest, parts: RuleBody) -> Result<Self> {
        let uses = analysis::of(&parts)?;
        let mut rule = Self { manifest, parts, uses };
        rule.manifest.grants = rule.declared_grants(&Discovery::well_known())?;
        let json = serde_json::to_string(&rule.manifest)?;
        rule.manifest =
            Manifest::parse(&json).context("the rule's name or parameters are not valid")?;
        Ok(rule)
    }

    /// What `-n` and `-A` mean to it, as a sentence.
    pub fn describe_scope(&self) -> String {
        match &self.parts.targets {
            Targets::Named(_) => {
                "It deletes namespaced objects only in the namespace of the run, unless `-A` is given."
                    .to_owned()
            }
            Targets::Matched(constraints) => constraints.describe_scope(),
        }
    }
}
