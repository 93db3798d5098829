//! The YAML of a run file, with the line of every key.

use std::fmt;
use std::path::Path;

use anyhow::{Context, Result, bail};
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_saphyr::Spanned;

use crate::files::lists;
use crate::files::yaml::YamlFile;
use crate::support::failure::Failure;

const MAX_POLICIES: usize = 100;
const POLICY: &str = "policy";

pub struct Written {
    pub defaults: Vec<Setting>,
    pub policies: Vec<WrittenPolicy>,
}

pub struct WrittenPolicy {
    /// Its key is `policy`, and it has one value.
    pub reference: Setting,
    pub settings: Vec<Setting>,
}

#[derive(Clone)]
pub struct Setting {
    pub key: String,
    /// At least one, each as it would be typed.
    values: Vec<String>,
    is_list: bool,
    /// `cleanup.yaml:4:7`.
    pub place: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a run file, with `defaults` and `policies`")]
struct File {
    defaults: Option<Mapping>,
    policies: Spanned<Vec<Spanned<Mapping>>>,
}

struct Mapping(Vec<(Spanned<String>, Spanned<Value>)>);

enum Value {
    Nothing,
    Text(String),
    Flag(bool),
    /// It is taken as it is written: `1.10` and `010` are names too.
    Number,
    List(Vec<Spanned<Value>>),
}

pub fn parse(path: &Path, bytes: &[u8]) -> Result<Written> {
    let document = YamlFile::decode(&path.display().to_string(), bytes)?;
    let File { defaults, policies } = document.parse()?;
    if !(1..=MAX_POLICIES).contains(&policies.value.len()) {
        bail!("{}: a run file has from 1 to {MAX_POLICIES} policies", place(&document, &policies));
    }
    let defaults = defaults.map_or(Ok(Vec::new()), |it| it.settings(&document))?;
    let policies = policies.value.into_iter().map(|entry| {
        let start = place(&document, &entry);
        let mut settings = entry.value.settings(&document)?;
        let Some(at) = settings.iter().position(|it| it.key == POLICY) else {
            bail!("{start}: this entry has no `{POLICY}`");
        };
        match settings.remove(at) {
            reference if reference.is_list => bail!(reference.failure("an entry has one `policy`")),
            reference => Ok(WrittenPolicy { reference, settings }),
        }
    });
    Ok(Written { defaults, policies: policies.collect::<Result<_>>()? })
}

fn place<T>(document: &YamlFile, value: &Spanned<T>) -> String {
    format!("{}:{}:{}", document.name(), value.defined.line(), value.defined.column())
}

impl Setting {
    pub fn failure(&self, message: impl fmt::Display) -> Failure {
        self.blame(Failure::new(message))
    }

    /// Puts its place in front of an error.
    pub fn blame(&self, error: impl Into<Failure>) -> Failure {
        error.into().during(&self.place)
    }

    pub fn invalid(&self, why: anyhow::Error) -> Failure {
        self.blame(why.context(format!("`{}` cannot be `{}`", self.key, self.values.join(","))))
    }

    pub fn one(&self) -> Result<&str, Failure> {
        match self.is_list {
            true => Err(self.failure(format!("`{}` takes one value, not a list", self.key))),
            false => Ok(&self.values[0]),
        }
    }

    pub fn parse<T>(&self, parse: impl Fn(&str) -> Result<T>) -> Result<T, Failure> {
        parse(self.one()?).map_err(|why| self.invalid(why))
    }

    pub fn is_on(&self) -> Result<bool, Failure> {
        self.parse(|text| text.parse().ok().context("it is `true` or `false`"))
    }

    /// The path of an `@FILE` begins at this folder.
    pub fn items(&self, folder: &Path) -> Vec<String> {
        let items = self.values.iter().flat_map(|value| value.split(',')).map(str::trim);
        let beside_the_file =
            |item| lists::file_of(item).map(|path| format!("@{}", folder.join(path).display()));
        items.map(|item| beside_the_file(item).unwrap_or_else(|| item.to_owned())).collect()
    }
}

impl Mapping {
    fn settings(self, document: &YamlFile) -> Result<Vec<Setting>> {
        let settings = self.0.into_iter().map(|(key, value)| {
            let (place, key) = (place(document, &key), key.value);
            let (items, is_list) = match &value.value {
                Value::List(items) => (&items[..], true),
                _ => (std::slice::from_ref(&value), false),
            };
            let texts = items.iter().map(|item| match (&item.value, document.written(item)) {
                _ if document.has_lost_negation(item) => {
                    bail!("{place}: put the value of `{key}` in quotes, or YAML drops its `!`")
                }
                (Value::Text(text), _) if !text.trim().is_empty() => Ok(text.clone()),
                (Value::Flag(flag), _) => Ok(flag.to_string()),
                (Value::Number, Some(text)) => Ok(text.to_owned()),
                (Value::List(_), _) => bail!("{place}: `{key}` has a list within a list"),
                // It would silently drop a limit on what is deleted.
                _ => bail!("{place}: `{key}` has an empty value"),
            });
            let values = texts.collect::<Result<Vec<_>>>()?;
            if values.is_empty() {
                bail!("{place}: `{key}` is an empty list; fill it, or leave the key out");
            }
            Ok(Setting { key, values, is_list, place })
        });
        settings.collect()
    }
}

impl<'de> Deserialize<'de> for Mapping {
    fn deserialize<D: Deserializer<'de>>(yaml: D) -> Result<Self, D::Error> {
        struct Entries;
        impl<'de> Visitor<'de> for Entries {
            type Value = Mapping;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("keys and values, as in `{policy: finished, older-than: 3d}`")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Mapping, A::Error> {
                let entries = std::iter::from_fn(|| map.next_entry().transpose());
                entries.collect::<Result<_, _>>().map(Mapping)
            }
        }
        yaml.deserialize_any(Entries)
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(yaml: D) -> Result<Self, D::Error> {
        yaml.deserialize_any(ValueVisitor)
    }
}

struct ValueVisitor;

impl<'de> Visitor<'de> for ValueVisitor {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value as it would follow the flag, or a list of them")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Nothing)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Nothing)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Value, E> {
        Ok(Value::Flag(flag))
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(Value::Text(text.to_owned()))
    }

    fn visit_i64<E>(self, _: i64) -> Result<Value, E> {
        Ok(Value::Number)
    }

    fn visit_u64<E>(self, _: u64) -> Result<Value, E> {
        Ok(Value::Number)
    }

    fn visit_f64<E>(self, _: f64) -> Result<Value, E> {
        Ok(Value::Number)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Value, A::Error> {
        let items = std::iter::from_fn(|| list.next_element().transpose());
        items.collect::<Result<_, _>>().map(Value::List)
    }
}
