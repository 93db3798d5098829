//! The values of a policy's parameters.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::manifest::{Manifest, Parameter, ParameterKind};
use crate::files::lists;
use crate::model::Discovery;
use crate::support::duration;

/// Every parameter that has a value, with defaults filled in and files read.
pub type Resolved = BTreeMap<String, Value>;

/// The arguments as given, in which a list's item may be `@FILE`.
#[derive(Debug, Clone, Default)]
pub struct Arguments {
    parameters: Vec<Parameter>,
    given: BTreeMap<String, Value>,
}

impl Arguments {
    pub fn new(manifest: &Manifest, mut given: BTreeMap<String, Value>) -> Result<Self> {
        for (name, value) in &mut given {
            let Some(parameter) = manifest.parameters.iter().find(|it| it.name == *name) else {
                bail!("{} has no parameter `{name}`", manifest.name);
            };
            ensure!(
                parameter.kind.admits(value),
                "{} must be a {}",
                spelling(parameter),
                parameter.kind
            );
            *value = map_items(value, lists::pin)?;
        }
        let arguments = Self { parameters: manifest.parameters.clone(), given };
        arguments.resolve()?;
        Ok(arguments)
    }

    /// What a saved plan records.
    pub fn given(&self) -> &BTreeMap<String, Value> {
        &self.given
    }

    /// The items of all its lists, as they were given.
    pub fn list_items(&self) -> impl Iterator<Item = &str> {
        self.given.values().filter_map(Value::as_array).flatten().filter_map(Value::as_str)
    }

    /// Reads each `@FILE` again.
    pub fn resolve(&self) -> Result<Resolved> {
        let mut resolved = Resolved::new();
        for parameter in &self.parameters {
            let value = match self.given.get(&parameter.name) {
                Some(given) => check(parameter, map_items(given, lists::expand)?)?,
                None if parameter.required => bail!("{} is required", spelling(parameter)),
                None => parameter.default.clone(),
            };
            if !value.is_null() {
                resolved.insert(parameter.name.clone(), value);
            }
        }
        Ok(resolved)
    }
}

impl Parameter {
    /// Its value, from the words that were typed for it. Only a list has several.
    pub fn read(&self, words: &[String]) -> Result<Value> {
        let word = words.last().map_or("", String::as_str);
        let value = match self.kind {
            ParameterKind::String => word.into(),
            ParameterKind::Bool => (word == "true").into(),
            ParameterKind::Integer => {
                word.parse::<i64>().ok().context("expected a whole number")?.into()
            }
            ParameterKind::Duration => duration::parse(word)?.as_secs_f64().into(),
            ParameterKind::List => {
                let items = words.iter().flat_map(|word| word.split(',')).map(lists::item);
                map_items(&items.collect::<Result<_>>()?, lists::pin)?
            }
        };
        check(self, map_items(&value, lists::expand)?)?;
        Ok(value)
    }
}

fn check(parameter: &Parameter, mut value: Value) -> Result<Value> {
    // Usually the command that made it failed; and to an optional list, none means "all".
    let is_empty = value == "" || value.as_array().is_some_and(Vec::is_empty);
    ensure!(!is_empty, "{} is empty", spelling(parameter));
    let items = match &mut value {
        Value::Array(items) => items,
        one => std::slice::from_mut(one),
    };
    let choices = &parameter.choices;
    for item in items.iter_mut().filter(|_| !choices.is_empty()) {
        let Value::String(word) = item else { continue };
        let Some(choice) = choice_meant(word, choices) else {
            bail!("{} cannot be `{word}`; choose from {}", spelling(parameter), choices.join(", "));
        };
        word.clone_from(choice);
    }
    Ok(value)
}

/// A choice that names a type may be written in any way that kubectl takes: `cm` is `configmaps`.
fn choice_meant<'a>(word: &str, choices: &'a [String]) -> Option<&'a String> {
    choices.iter().find(|choice| *choice == word).or_else(|| {
        let types = Discovery::well_known();
        // Such as `pvcs`, which kubectl does not know.
        let plural = |name: &str| types.called(name.strip_suffix('s')?).next();
        let type_of = |name| Some(&types.called(name).next().or_else(|| plural(name))?.api_type);
        let meant = type_of(word)?;
        choices.iter().find(|choice| type_of(choice) == Some(meant))
    })
}

fn spelling(parameter: &Parameter) -> String {
    if parameter.positional {
        parameter.name.to_uppercase()
    } else {
        format!("`--{}`", parameter.name)
    }
}

/// Replaces each item of a list, and drops the empty ones.
fn map_items(value: &Value, replace: fn(&str) -> Result<Vec<String>>) -> Result<Value> {
    let Some(items) = value.as_array() else { return Ok(value.clone()) };
    let items = items.iter().filter_map(Value::as_str).filter(|item| !item.is_empty());
    Ok(items.map(replace).collect::<Result<Vec<_>>>()?.concat().into())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn open(contents: &str) -> Result<Value> {
        let manifest = json!({"name": "a", "version": "1", "summary": "", "grants": [],
            "parameters": [{"name": "open", "type": "list", "help": ""}]});
        let file = tempfile::NamedTempFile::new()?;
        std::fs::write(&file, contents)?;
        let given = [("open".to_owned(), json!([format!("@{}", file.path().display())]))];
        let arguments = Arguments::new(&Manifest::parse(&manifest.to_string())?, given.into())?;
        Ok(arguments.resolve()?["open"].clone())
    }

    #[test]
    fn a_list_file_is_read_however_it_was_saved() {
        for contents in ["1\n2", "\u{feff}1\r\n2\r\n", "# open\n\n 1 # mine\n2\n", "1, 2"] {
            assert_eq!(open(contents).unwrap(), json!(["1", "2"]), "{contents:?}");
        }
        // To drop what may be an item, or to keep it with its sign, could widen a deletion.
        assert!(format!("{:#}", open("#12").unwrap_err()).contains("line 1"));
    }

    #[test]
    fn an_empty_list_file_is_refused() {
        assert!(open("\n# none\n").unwrap_err().to_string().contains("is empty"));
    }
}
