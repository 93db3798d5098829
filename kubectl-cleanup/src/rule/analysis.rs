//! Follows each value through a rule's expressions, to learn which fields they use.
//!
//! Only those fields are read, and to an expression a field that was not read is absent. So a
//! value that goes anywhere that cannot be followed is taken whole.

mod calls;
mod value;
mod walk;

use std::fmt;

use anyhow::{Result, bail};

use super::expression::Expression;
use super::kyverno::Home;
use super::{RuleBody, Targets};
use crate::model::ApiType;
use crate::support::failure::Failure;
use value::Value;
use walk::Walk;

const MAX_VARIABLES: usize = 100;

/// What a rule's expressions need.
#[derive(Default)]
pub struct Uses {
    pub mentions: Vec<Mention>,
    /// The types of `resource.get` and `resource.list`.
    pub lookups: Vec<(ApiType, Within)>,
    /// For each read, in which namespaces its objects are looked for.
    pub reads: Vec<Option<Within>>,
    pub namespace_object: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Within {
    /// The namespace of the object that is judged.
    Own,
    Namespace(String),
    Anywhere,
}

/// One use of a field.
pub struct Mention {
    pub path: Path,
    pub need: Need,
    /// `None` if the user did not write it.
    pub origin: Option<(Expression, u64)>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Path {
    pub root: Root,
    pub steps: Vec<Step>,
}

/// The objects that a path begins at.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Root {
    Target,
    Namespace,
    Read(usize),
    Lookup(usize),
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    Key(String),
    /// `"text" in x`, which asks for a key or for an item.
    Probe(String),
    /// `x[i]`: an item of a list, or a value of a map.
    Item,
    /// What a macro visits: an item of a list, or a key of a map.
    Member,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Need {
    /// Only that it is there, on the way to what is below it.
    Presence,
    Whole,
    /// It is compared with a value of this kind, whose text may be known.
    Equal(Kind, Option<String>),
    /// It is said to be less or more than this text.
    Ordered(String),
    /// It is the result of a condition.
    Truth,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Bool,
    Number,
    Text,
    Duration,
    Time,
    Quantity,
    List,
}

pub fn of(parts: &RuleBody) -> Result<Uses> {
    let mut uses = Uses { reads: vec![None; parts.reads.len()], ..Uses::default() };
    for (number, read) in parts.reads.iter().enumerate() {
        let object = [("object".to_owned(), Value::at(Root::Read(number)))];
        if let Some(by) = &read.by {
            Walk::new(parts, &mut uses, by, &object, &[]).whole()?;
        }
    }
    if let Some(newest) = &parts.keep_newest {
        Walk::new(parts, &mut uses, &newest.count, &[], &[]).whole()?;
        uses.note(Path::to(Root::Target, &["metadata", "creationTimestamp"]));
        uses.note(Path::to(
            Root::Target,
            &["metadata", "annotations", crate::model::FIRST_CREATED],
        ));
    }

    let mut names = own_names();
    names.extend(parts.reads.iter().enumerate().map(|(number, read)| {
        let objects = Value::list_of(Value::at(Root::Read(number)));
        (read.name.clone(), if read.by.is_some() { Value::index(number) } else { objects })
    }));
    let mut variables = Vec::new();
    for (name, expression) in &parts.variables {
        if variables.len() == MAX_VARIABLES {
            bail!("{}: a rule may have {MAX_VARIABLES} variables", expression.start());
        }
        let value = Walk::new(parts, &mut uses, expression, &names, &variables).value()?;
        variables.push((name.clone(), value));
    }
    for condition in parts.when.iter().chain(parts.unless.iter().map(|(condition, _)| condition)) {
        Walk::new(parts, &mut uses, condition, &names, &variables).condition()?;
    }
    let texts = parts.unless.iter().map(|(_, because)| because).chain([&parts.reason]);
    let groups = parts.keep_newest.iter().filter_map(|newest| newest.by.as_ref());
    for expression in texts.flat_map(|text| text.expressions()).chain(groups).chain(&parts.since) {
        Walk::new(parts, &mut uses, expression, &names, &variables).whole()?;
    }
    Ok(uses)
}

/// What a condition that the host has written needs, where `object` is one of these.
pub fn of_generated(condition: &Expression, object: Root) -> Result<Uses> {
    let (mut uses, mut names) = (Uses::default(), own_names());
    names.push(("object".to_owned(), Value::at(object)));
    Walk::new(&RuleBody::default(), &mut uses, condition, &names, &[]).condition()?;
    uses.mentions.iter_mut().for_each(|mention| mention.origin = None);
    Ok(uses)
}

fn own_names() -> Vec<(String, Value)> {
    let roots = [("object", Root::Target), ("namespaceObject", Root::Namespace)];
    roots.map(|(name, root)| (name.to_owned(), Value::at(root))).into()
}

impl RuleBody {
    pub(super) fn is_kyverno(&self) -> bool {
        matches!(self.targets, Targets::Matched(_))
    }

    pub(super) fn is_namespaced_kyverno(&self) -> bool {
        matches!(&self.targets, Targets::Matched(it) if matches!(it.home, Home::Namespace(_)))
    }
}

impl Uses {
    /// A field that the interpreter itself needs.
    fn note(&mut self, path: Path) {
        self.mentions.push(Mention { path, need: Need::Whole, origin: None });
    }
}

impl Within {
    fn or(self, other: Option<Self>) -> Self {
        if other.is_none_or(|other| other == self) { self } else { Self::Anywhere }
    }
}

impl Mention {
    /// A failure at the place where the user wrote the last name of this much of the path.
    pub fn failure(&self, depth: usize, message: impl fmt::Display) -> Failure {
        let name = match self.path.steps[..depth].last() {
            Some(Step::Key(name) | Step::Probe(name)) => name,
            _ => "",
        };
        match &self.origin {
            Some((expression, node)) => Failure::new(message).during(expression.place(*node, name)),
            None => Failure::new(message),
        }
    }
}

impl Path {
    fn to(root: Root, keys: &[&str]) -> Self {
        Self { root, steps: keys.iter().map(|key| Step::Key((*key).to_owned())).collect() }
    }

    fn and(&self, step: Step) -> Self {
        Self { root: self.root, steps: self.steps.iter().cloned().chain([step]).collect() }
    }
}

/// `spec.containers[].env["A.B"]`.
pub fn spell(steps: &[Step]) -> String {
    let spelled = steps.iter().map(|step| match step {
        Step::Key(key) | Step::Probe(key)
            if key.chars().all(|c| c.is_alphanumeric() || c == '_') =>
        {
            format!(".{key}")
        }
        Step::Key(key) | Step::Probe(key) => format!("[{key:?}]"),
        Step::Item | Step::Member => "[]".to_owned(),
    });
    spelled.collect::<String>().trim_start_matches('.').to_owned()
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Bool => "a boolean",
            Self::Number => "a number",
            Self::Text => "a string",
            Self::Duration => "a duration",
            Self::Time => "a timestamp",
            Self::Quantity => "a quantity",
            Self::List => "a list",
        })
    }
}
