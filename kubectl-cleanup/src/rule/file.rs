//! The format of a rule file. **Frozen:** keys may only be added, here and in `rule.schema.json`.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use kube::core::Selector;
use serde::Deserialize;
use serde_json::Value;
use serde_saphyr::Spanned;

use super::expression::{Expression, Template, in_one_line};
use super::{KeepNewest, Parameter, Read, RuleBody, Targets, vocabulary};
use crate::files::yaml::{Word, YamlFile, present};
use crate::model::{Propagation, parse_selector};
use crate::policy::manifest::{self, Manifest, NamespaceUse, ParameterKind, Scan, check_word};
use crate::support::duration;

type Text = Spanned<String>;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct File {
    rule: Text,
    version: Option<String>,
    summary: Option<String>,
    help: Option<String>,
    scan: Option<bool>,
    delete: Spanned<Types>,
    #[serde(default, deserialize_with = "present")]
    selector: Option<Text>,
    #[serde(default)]
    parameters: BTreeMap<String, Spanned<WrittenParameter>>,
    #[serde(default)]
    read: BTreeMap<String, Spanned<WrittenRead>>,
    #[serde(default)]
    variables: Vec<Variable>,
    #[serde(default, deserialize_with = "present")]
    when: Option<Text>,
    #[serde(default)]
    unless: Vec<Exception>,
    reason: Option<Text>,
    #[serde(default, deserialize_with = "present")]
    older_than: Option<Text>,
    #[serde(default, deserialize_with = "present")]
    since: Option<Text>,
    #[serde(default, deserialize_with = "present")]
    keep_newest: Option<Newest>,
    #[serde(default)]
    propagation: Propagation,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "`delete` must be a type, such as `pods`, or a list of them")]
enum Types {
    One(String),
    Several(Vec<String>),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenParameter {
    #[serde(rename = "type")]
    kind: ParameterKind,
    #[serde(default)]
    help: String,
    #[serde(default)]
    default: Value,
    required: Option<bool>,
    #[serde(default)]
    choices: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenRead {
    #[serde(rename = "type")]
    of: Text,
    #[serde(default, deserialize_with = "present")]
    selector: Option<Text>,
    #[serde(default, deserialize_with = "present")]
    by: Option<Text>,
    #[serde(default)]
    optional: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Variable {
    name: Text,
    expression: Text,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Exception {
    #[serde(rename = "if")]
    condition: Text,
    because: Option<Text>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Newest {
    count: Text,
    #[serde(default, deserialize_with = "present")]
    by: Option<Text>,
}

pub fn read(document: &YamlFile) -> Result<(Manifest, RuleBody)> {
    let file: File = document.parse()?;
    let name = document.word(&file.rule)?;
    check_word("name", &name.text).map_err(|error| name.failure(error))?;
    let limits = [&file.when, &file.selector, &file.older_than];
    if limits.iter().all(|limit| limit.is_none()) && file.keep_newest.is_none() {
        let message = "the rule has no `when`, `selector`, `olderThan` or `keepNewest`";
        bail!(name.failure(message).hint("to delete every object of the type, write `when: true`"));
    }

    let expression = |text: &Text| Expression::parse(document.word(text)?);
    let optional = |text: &Option<Text>| text.as_ref().map(expression).transpose();
    let template = |text: &Option<Text>, otherwise: String| match text {
        Some(text) => Template::parse(&document.word(text)?),
        None => Ok(Template::plain(otherwise)),
    };
    let types = types(document, &file.delete)?;
    let listed = types.iter().map(|of| of.text.as_str()).collect::<Vec<_>>().join(", ");
    let parameters = file.parameters.iter().map(|(name, it)| parameter(document, name, it));
    let (parameters, flags): (_, Vec<_>) = parameters.collect::<Result<_>>()?;
    let reads = file.read.iter().map(|(name, read)| {
        check_name(&document.word_at(read, name), vocabulary::is_taken(name))?;
        let WrittenRead { of, selector: labels, by, optional: may_lack } = &read.value;
        let (of, selector) = (document.word(of)?, selector(document, labels)?);
        Ok(Read { name: name.clone(), of, selector, by: optional(by)?, optional: *may_lack })
    });
    let unless = file.unless.iter().map(|Exception { condition, because }| {
        let condition = expression(condition)?;
        let because = template(because, in_one_line(&condition))?;
        Ok((condition, because))
    });
    let keep_newest = file.keep_newest.as_ref().map(|Newest { count, by }| {
        anyhow::Ok(KeepNewest { count: expression(count)?, by: optional(by)? })
    });
    let when = optional(&file.when)?;
    let plain_reason =
        when.as_ref().map_or(format!("the rule {} selects it", name.text), in_one_line);
    let parts = RuleBody {
        targets: Targets::Named(types),
        selector: selector(document, &file.selector)?,
        parameters,
        reads: reads.collect::<Result<_>>()?,
        variables: variables(document, &file.variables)?,
        when: when.into_iter().collect(),
        unless: unless.collect::<Result<_>>()?,
        reason: template(&file.reason, plain_reason)?,
        since: optional(&file.since)?,
        keep_newest: keep_newest.transpose()?,
        propagation: file.propagation,
        ..RuleBody::default()
    };

    let older_than = file.older_than.as_ref().map(|text| {
        let word = document.word(text)?;
        let age = duration::parse(&word.text).map_err(|error| word.failure(error))?;
        anyhow::Ok(age.as_secs_f64().ceil() as u32)
    });
    let needs_arguments = flags.iter().any(|flag| flag.required);
    if needs_arguments && file.scan == Some(true) {
        bail!(name.failure("`scan` cannot run a rule that has a required parameter"));
    }
    let manifest = Manifest {
        name: name.text,
        version: file.version.unwrap_or_else(|| "0".to_owned()),
        summary: file.summary.map_or(format!("Deletes {listed} by a rule"), |it| it.trim().into()),
        help: file.help.unwrap_or_default(),
        parameters: flags,
        namespace: NamespaceUse::Targets,
        older_than_seconds: older_than.transpose()?,
        scan: file.scan.unwrap_or(!needs_arguments).then(Scan::default),
        ..Manifest::default()
    };
    Ok((manifest, parts))
}

pub fn variables(document: &YamlFile, written: &[Variable]) -> Result<Vec<(String, Expression)>> {
    let mut variables: Vec<(String, _)> = Vec::new();
    for Variable { name, expression } in written {
        let name = document.word(name)?;
        check_name(&name, variables.iter().any(|(earlier, _)| *earlier == name.text))?;
        variables.push((name.text, Expression::parse(document.word(expression)?)?));
    }
    Ok(variables)
}

fn types(document: &YamlFile, written: &Spanned<Types>) -> Result<Vec<Word>> {
    let names: Vec<_> = match &written.value {
        Types::One(names) => names.split(',').map(str::trim).collect(),
        Types::Several(names) => names.iter().map(|name| name.trim()).collect(),
    };
    if names.is_empty() || names.contains(&"") {
        bail!(document.word_at(written, "").failure("`delete` lacks a type"));
    }
    Ok(names.into_iter().map(|name| document.word_at(written, name)).collect())
}

fn selector(document: &YamlFile, text: &Option<Text>) -> Result<Selector> {
    let Some(text) = text else { return Ok(Selector::default()) };
    let word = document.word(text)?;
    Ok(parse_selector(&word.text).map_err(|error| word.failure(error))?)
}

fn check_name(name: &Word, is_taken: bool) -> Result<()> {
    let text = &name.text;
    let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if !is_plain || !text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') {
        bail!(name.failure(format!("the name `{text}` must be letters, digits and underscores")));
    }
    if is_taken {
        bail!(name.failure(format!("the name `{text}` is taken")));
    }
    Ok(())
}

fn parameter(
    document: &YamlFile,
    name: &str,
    written: &Spanned<WrittenParameter>,
) -> Result<(Parameter, manifest::Parameter)> {
    let WrittenParameter { kind, help, default, required, choices } = &written.value;
    let (word, kind) = (document.word_at(written, name), *kind);
    let dashed = name.chars().flat_map(|c| match c {
        'A'..='Z' => vec!['-', c.to_ascii_lowercase()],
        '_' => vec!['-'],
        _ => vec![c],
    });
    let flag: String = dashed.collect();
    let default = check_word("parameter", &flag).and_then(|()| match (kind, default) {
        (_, Value::Null) => Ok(Value::Null),
        (ParameterKind::Duration, text) => {
            let length = duration::parse(text.as_str().unwrap_or(&text.to_string()));
            Ok(length.with_context(|| format!("the default of `{name}`"))?.as_secs_f64().into())
        }
        (_, value) if kind.admits(value) => Ok(value.clone()),
        _ => bail!("the default of `{name}` is not of the type {kind}; a string may need quotes"),
    });
    let default = default.map_err(|error| word.failure(format!("{error:#}")))?;
    let declared = manifest::Parameter {
        name: flag.clone(),
        kind,
        help: help.clone(),
        required: required.unwrap_or(default.is_null() && kind != ParameterKind::Bool),
        positional: false,
        default,
        value_name: None,
        choices: choices.clone(),
    };
    Ok((Parameter { name: name.to_owned(), flag, kind }, declared))
}
