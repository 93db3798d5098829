//! Holds the fields that a rule names against the types that it reads. A misspelt field is absent
//! from every object, so `!has(…)` of it would be true of them all.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value};

use super::analysis::{Kind, Mention, Need, Step, spell};
use super::schema::{Below, Cursor};
use crate::model::{ApiType, ServedType};
use crate::support::failure::Failure;
use crate::support::suggestion::{closest, suggestion};

/// How like one of a field's values a string must be to count as a misspelling of it.
const TYPO: f32 = 0.75;

/// A type, and its schema if there is one.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub served: &'a ServedType,
    pub schema: Option<Cursor<'a>>,
}

/// Where a path leads in a schema.
#[derive(Default)]
struct Trail<'a> {
    end: Option<Cursor<'a>>,
    /// The steps up to the last key that the schema cannot vouch for.
    unchecked: usize,
    /// The steps that lead through structures and lists that the schema declares.
    lists: BTreeSet<usize>,
}

impl Trail<'_> {
    fn is_at_a_time(&self, mention: &Mention) -> bool {
        self.end.is_some_and(|end| end.schema.format.as_deref() == Some("date-time"))
            || spell(&mention.path.steps) == "metadata.creationTimestamp"
    }
}

/// Such a text, like `2030` or `2030-01-07`, sorts among times as the time that it stands for.
fn begins_a_date(text: &str) -> bool {
    let year = text.split('-').next().unwrap_or_default();
    year.len() == 4 && year.parse::<u16>().is_ok()
}

/// Refuses what is wrong of every one of these types, and warns of what is wrong of some.
pub fn verify<'a>(
    mentions: impl Iterator<Item = &'a Mention>,
    subjects: &[Subject],
    warnings: &mut Vec<String>,
) -> Result<(), Failure> {
    for mention in mentions.filter(|mention| mention.origin.is_some()) {
        let mut faults = Vec::new();
        for subject in subjects {
            refuse_hidden(mention, subject.served)?;
            match subject.follow(mention).and_then(|trail| subject.compare(mention, &trail)) {
                Ok(doubt) => warnings.extend(doubt.filter(|doubt| !warnings.contains(doubt))),
                Err(fault) => faults.push(fault),
            }
        }
        let is_wrong_of_all = faults.len() == subjects.len();
        // One that has a suggestion is of the type that was meant.
        match faults.into_iter().min_by_key(|fault| fault.hint.is_none()) {
            Some(fault) if is_wrong_of_all => return Err(fault),
            Some(fault) if !warnings.contains(&fault.message) => warnings.push(fault.message),
            _ => {}
        }
    }
    Ok(())
}

/// The host keeps these from every policy, so a rule would take them for absent.
pub fn refuse_hidden(mention: &Mention, served: &ServedType) -> Result<(), Failure> {
    let key = |depth: usize| match mention.path.steps.get(depth) {
        Some(Step::Key(key) | Step::Probe(key)) => key.as_str(),
        Some(Step::Item | Step::Member) => "*",
        None => "",
    };
    match (key(0), key(1)) {
        ("data" | "stringData" | "*", _) if served.api_type.is(ApiType::SECRETS) => {
            Err(mention.failure(1, "a rule never sees a Secret's data"))
        }
        ("metadata", name @ ("resourceVersion" | "managedFields")) => {
            Err(mention.failure(2, format!("a rule never sees `metadata.{name}`")))
        }
        _ => Ok(()),
    }
}

impl<'a> Subject<'a> {
    /// The tree of fields to read.
    pub fn fields<'m>(&self, mentions: impl Iterator<Item = &'m Mention>) -> Value {
        let mut tree = Value::Object(Map::new());
        for mention in mentions {
            let lists = self.follow(mention).unwrap_or_default().lists;
            let (mut node, mut is_whole) = (&mut tree, mention.need != Need::Presence);
            for (depth, step) in mention.path.steps.iter().enumerate() {
                match step {
                    _ if node.is_boolean() => break,
                    // Cut down to one key, a map that lacks it would look as if it were not there.
                    Step::Key(key) if depth == 1 && matches!(&**key, "labels" | "annotations") => {
                        node = &mut node[key];
                        *node = true.into();
                    }
                    Step::Key(key) => {
                        node = &mut node[key];
                        if node.is_null() {
                            *node = Value::Object(Map::new());
                        }
                    }
                    _ if lists.contains(&depth) => {}
                    _ => {
                        is_whole = true;
                        break;
                    }
                }
            }
            if is_whole {
                *node = true.into();
            }
        }
        tree
    }

    /// The paths that only the objects themselves can confirm, by how they are spelled.
    pub fn unchecked<'m>(
        &self,
        mentions: impl Iterator<Item = &'m Mention>,
    ) -> BTreeMap<String, Vec<Option<&'m str>>> {
        let paths = mentions.filter(|mention| mention.origin.is_some()).filter_map(|mention| {
            let steps = &mention.path.steps[..self.follow(mention).ok()?.unchecked];
            (!steps.is_empty()).then_some(steps)
        });
        let paths: BTreeSet<_> = paths.collect();
        // In order, a path comes right before those that continue it.
        let next = paths.iter().skip(1).map(Some).chain([None]);
        let longest = paths
            .iter()
            .zip(next)
            .filter(|(path, next)| !next.is_some_and(|it| it.starts_with(path)));
        let keys = |steps: &'m [Step]| {
            let keys = steps.iter().map(|step| match step {
                Step::Key(key) | Step::Probe(key) => Some(key.as_str()),
                Step::Item | Step::Member => None,
            });
            keys.collect()
        };
        longest.map(|(steps, _)| (spell(steps), keys(steps))).collect()
    }

    fn follow(&self, mention: &Mention) -> Result<Trail<'a>, Failure> {
        let steps = &mention.path.steps;
        let mut trail = Trail { end: self.schema, ..Trail::default() };
        for (depth, step) in steps.iter().enumerate() {
            let cursor = trail.end.take();
            match cursor.map_or(Below::Free(None), |cursor| cursor.below(step)) {
                Below::Declared(below) => {
                    if cursor.is_some_and(|cursor| cursor.is("array")) {
                        trail.lists.insert(depth);
                    }
                    trail.end = Some(below);
                }
                Below::Free(below) => {
                    let is_map = cursor.is_some() || self.is_label_map(&steps[..depth]);
                    if matches!(step, Step::Key(_)) || (matches!(step, Step::Probe(_)) && is_map) {
                        trail.unchecked = depth + 1;
                    }
                    trail.end = below;
                }
                Below::Leaf => break,
                Below::Unknown => return Err(self.unknown(mention, depth, cursor)),
            }
        }
        Ok(trail)
    }

    fn is_label_map(&self, steps: &[Step]) -> bool {
        matches!(steps, [_, Step::Key(key)] if key == "labels" || key == "annotations")
    }

    fn unknown(&self, mention: &Mention, depth: usize, above: Option<Cursor>) -> Failure {
        let steps = &mention.path.steps;
        let message = format!("{} has no field `{}`", self.served.kind, spell(&steps[..=depth]));
        let hint = above.zip(steps.get(depth)).and_then(|(above, step)| {
            let (Step::Key(key) | Step::Probe(key)) = step else { return None };
            let parent = spell(&steps[..depth]);
            match above.schema.kind.as_deref() {
                Some("array") => Some(format!("`{parent}` is a list; try `.exists(item, …)`")),
                _ => suggestion(key, above.schema.properties.keys().map(String::as_str)),
            }
        });
        Failure { hint, ..mention.failure(depth + 1, message) }
    }

    /// Checks what a field is compared with. A string that is merely not among its values is only
    /// a doubt, since another version of Kubernetes may have it.
    fn compare(&self, mention: &Mention, trail: &Trail) -> Result<Option<String>, Failure> {
        let field = || format!("`{}` of {}", spell(&mention.path.steps), self.served.kind);
        let failure = |message: String| mention.failure(0, message);
        if let Need::Ordered(text) = &mention.need
            && trail.is_at_a_time(mention)
            && !begins_a_date(text)
        {
            let failure = failure(format!("{} is a time, and {text:?} is not a date", field()));
            return Err(failure.hint("for an age, write `age(…) > duration(\"30d\")`"));
        }
        let Some(end) = trail.end else { return Ok(None) };
        let (actual, called) = match end.schema.kind.as_deref() {
            Some("string") => (Some(Kind::Text), Kind::Text.to_string()),
            Some("integer" | "number") => (Some(Kind::Number), Kind::Number.to_string()),
            Some("boolean") => (Some(Kind::Bool), Kind::Bool.to_string()),
            Some("array") => (Some(Kind::List), Kind::List.to_string()),
            Some("object") => (None, "a map".to_owned()),
            _ => return Ok(None),
        };
        match &mention.need {
            Need::Truth if actual != Some(Kind::Bool) => {
                Err(failure(format!("the result must be a boolean, and {} is {called}", field())))
            }
            Need::Equal(kind, _) if actual != Some(*kind) => {
                Err(failure(format!("{} is {called}, which never equals {kind}", field())))
            }
            Need::Equal(_, Some(text)) => {
                let choices: Vec<_> = end.schema.choices.iter().filter_map(Value::as_str).collect();
                if choices.is_empty() || text.is_empty() || choices.contains(&text.as_str()) {
                    return Ok(None);
                }
                let failure = failure(format!("{} is never {text:?}", field()));
                match closest(text, choices.iter().copied(), TYPO) {
                    Some(close) => Err(failure.hint(format!("did you mean {close:?}?"))),
                    None => Ok(Some(format!("{failure}; it is one of {}", choices.join(", ")))),
                }
            }
            _ => Ok(None),
        }
    }
}
