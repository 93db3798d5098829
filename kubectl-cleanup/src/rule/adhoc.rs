//! `where`: a rule that is given on the command line.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::expression::{Expression, Template, in_one_line};
use super::{KeepNewest, Rule, RuleBody, Targets};
use crate::files::yaml::Word;
use crate::policy::{Manifest, Resolved};
use crate::support::failure::Failure;

pub const NAME: &str = "where";
/// The positional parameter, whose last word may be the expression.
pub const TARGETS: &str = "targets";
pub const EXPRESSION: &str = "expression";

pub const USAGE: &str = "kubectl cleanup where TYPE[,TYPE...] [EXPRESSION] [OPTIONS]
       kubectl cleanup where TYPE/NAME... [EXPRESSION] [OPTIONS]";

const HELP: &str = r#"The expression is CEL. It sees `object`, `namespaceObject`, `now` and `age(object)`.

  kubectl cleanup where pv 'object.status.phase == "Released"' --older-than 30d
  kubectl cleanup where pods,jobs -n ci -l team=web
  kubectl cleanup where 'configmap/report-*' --keep-newest 5

Its fields are checked against the cluster's schema first, and an object on which it fails is kept."#;

pub fn manifest() -> Manifest {
    let manifest = json!({
        "name": NAME,
        "version": env!("CARGO_PKG_VERSION"),
        "summary": "Delete the objects that an expression, a selector or their names pick",
        "help": HELP,
        "namespace": "targets",
        "parameters": [
            {"name": TARGETS, "type": "list", "required": true, "positional": true,
                "valueName": "TYPE[/NAME]",
                "help": "Types, or objects whose names may be globs; then what must be true of each"},
            {"name": EXPRESSION, "type": "string", "valueName": "CEL",
                "help": "The expression, if it is not given by position"},
            {"name": "all", "type": "bool",
                "help": "Every object of the types, with no expression or selector"},
            {"name": "keep-newest", "type": "integer", "valueName": "N",
                "help": "Spare the newest N that qualify, of each type in each namespace"},
            {"name": "by", "type": "string", "valueName": "CEL",
                "help": "With --keep-newest: spare N for each value of this expression"},
        ],
        "grants": [{"resources": ["*"], "verbs": ["read", "delete"], "narrowedBy": TARGETS}],
    });
    serde_json::from_value(manifest).expect("a test checks the built-in manifests")
}

/// Tells the targets from the expression, in whose commas and slashes there is no list.
pub fn split(words: &[String]) -> Result<(Vec<String>, Option<String>)> {
    let (targets, rest) = words.split_at(words.len().min(1));
    let (more, rest) = rest.split_at(rest.iter().take_while(|word| is_object(word)).count());
    if let [_, extra, ..] = rest {
        let failure = Failure::new(format!("`{extra}` is a word too many"));
        bail!(failure.hint("put the expression in single quotes, and name objects as TYPE/NAME"));
    }
    let targets = targets.iter().chain(more).flat_map(|word| word.split(','));
    Ok((targets.map(|target| target.trim().to_owned()).collect(), rest.first().cloned()))
}

/// Whether a word after the first names objects, rather than being the expression.
pub fn is_object(word: &str) -> bool {
    let is_type = |of: &str| of.chars().all(|c| c.is_ascii_alphanumeric() || ".-".contains(c));
    let names = word.split_once('/').filter(|(of, _)| is_type(of) && !of.starts_with("object."));
    word.starts_with('@') || (names.is_some() && !word.contains(char::is_whitespace))
}

/// `is_filtered` says whether `-l` or `--include` picks the objects.
pub fn rule(arguments: &Resolved, is_filtered: bool) -> Result<Rule> {
    build(arguments, is_filtered).or_else(|error| bail!(Failure::from(error).usage()))
}

fn build(arguments: &Resolved, is_filtered: bool) -> Result<Rule> {
    let expression = |key: &str, called: &str| {
        let source = arguments.get(key).and_then(Value::as_str);
        source.map(|source| Expression::parse(Word::alone(called, source))).transpose()
    };
    let targets = targets(arguments)?;
    let names_objects = targets.iter().any(|(_, name)| name.is_some());
    if names_objects && let Some((of, _)) = targets.iter().find(|(_, name)| name.is_none()) {
        let failure = Failure::new(format!("`{of}` is a whole type, among single objects"));
        bail!(failure.hint("name either types, or objects as TYPE/NAME"));
    }

    let example = targets.first().map_or("", |(of, _)| of);
    let source = arguments.get(EXPRESSION).and_then(Value::as_str).unwrap_or_default();
    let is_name = source.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-' | '*'));
    if is_name && !matches!(source, "" | "true" | "false") {
        let failure = Failure::new(format!("`{source}` is not an expression"));
        bail!(
            failure
                .hint(format!("name an object as `{example}/{source}`, and types as `pods,jobs`"))
        );
    }
    let when = expression(EXPRESSION, "expression")?;
    let reason = match &when {
        Some(when) => in_one_line(when),
        None if names_objects => "it is named".to_owned(),
        None if is_filtered => "it is selected".to_owned(),
        None if arguments.get("all") == Some(&Value::Bool(true)) => "`--all` covers it".to_owned(),
        None => {
            let failure = Failure::new(format!("nothing says which {example} to delete"));
            bail!(failure.hint("give an expression, `-l SELECTOR`, TYPE/NAME or `--all`"))
        }
    };
    let keep_newest = match (arguments.get("keep-newest"), expression("by", "--by")?) {
        (Some(count), _) if count.as_u64().is_none() => bail!("`--keep-newest` cannot be negative"),
        (Some(count), by) => {
            let count = Expression::generated("--keep-newest", &count.to_string())?;
            Some(KeepNewest { count, by })
        }
        (None, Some(_)) => bail!("`--by` needs `--keep-newest`"),
        (None, None) => None,
    };
    let types: BTreeSet<_> = targets.iter().map(|(of, _)| *of).collect();
    let parts = RuleBody {
        targets: Targets::Named(types.into_iter().map(|of| Word::alone("", of)).collect()),
        names_objects,
        when: when.into_iter().collect(),
        reason: Template::plain(reason),
        keep_newest,
        ..RuleBody::default()
    };
    Rule::new(Manifest { parameters: Vec::new(), ..manifest() }, parts)
}

/// Each type, perhaps with the glob of a name.
pub(super) fn targets(arguments: &Resolved) -> Result<Vec<(&str, Option<&str>)>> {
    let written = arguments.get(TARGETS).and_then(Value::as_array).into_iter().flatten();
    written.filter_map(Value::as_str).map(target).collect()
}

fn target(text: &str) -> Result<(&str, Option<&str>)> {
    let (of, name) = text.split_once('/').map_or((text, None), |(of, name)| (of, Some(name)));
    if name.is_some_and(|name| name.is_empty() || name.contains('/')) {
        bail!("`{text}` is not TYPE/NAME");
    }
    name.map(globset::Glob::new).transpose()?;
    Ok((of, name))
}
