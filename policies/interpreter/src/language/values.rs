//! CEL values from JSON, and as text.

use std::any::Any;
use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::Arc;

use cel::ExecutionError;
use cel::common::traits::{Adder, Container, Indexer, Iterable, Sizer, Zeroer};
use cel::common::types::{
    CelBool, CelDouble, CelDuration, CelInt, CelList, CelMap, CelMapKey, CelNull, CelOptional,
    CelString, DYN_TYPE, Kind, Type,
};
use cel::common::value::{Builtin, BuiltinRef, CowVal, Val};
use kubectl_cleanup_sdk::anyhow::{Context, Result};
use kubectl_cleanup_sdk::serde_json::{self, Value};
use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, SeqAccess, Visitor};

use super::{ENVIRONMENT, clock};

/// The part of `impl Val` that is the same for any type that can be cloned.
macro_rules! value_basics {
    ($type:expr) => {
        fn get_type(&self) -> &Type {
            Self::cel_type()
        }

        fn cel_type() -> &'static Type {
            static TYPE: Type = $type;
            &TYPE
        }

        fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v>
        where
            Self: 'v,
        {
            Box::new(self.clone())
        }

        fn as_any(&self) -> Option<&dyn Any> {
            Some(self)
        }
    };
}

macro_rules! steal_by_copying {
    () => {
        fn steal<'v>(self: Box<Self>, key: &dyn Val) -> Result<Box<dyn Val + 'v>, ExecutionError>
        where
            Self: 'v,
        {
            self.get(key).map(CowVal::into_owned)
        }
    };
}

/// Makes a type a CEL value with no operator but `==`.
macro_rules! opaque {
    ($type:ty, $name:literal) => {
        const _: () = {
            use std::any::Any;

            use cel::common::types::{Kind, Type};
            use cel::common::value::{StaticVal, Val};

            impl StaticVal for $type {}

            impl Val for $type {
                $crate::language::values::value_basics!(Type::simple_type(Kind::Opaque, $name));

                fn equals(&self, other: &dyn Val) -> bool {
                    other.downcast_ref::<Self>() == Some(self)
                }
            }
        };
    };
}

pub(super) use {opaque, steal_by_copying, value_basics};

/// A value that costs nothing to copy. `cel` copies each item that a macro visits, and whatever
/// an optional holds.
#[derive(Debug, Clone)]
pub struct Shared(Arc<dyn Val>);

type Entries = HashMap<CelMapKey<'static>, Box<dyn Val>>;

impl Shared {
    pub fn new(value: impl Val + 'static) -> Self {
        Self(Arc::new(value))
    }

    pub fn list(items: impl IntoIterator<Item = Self>) -> Self {
        let items = items.into_iter().map(|item| Box::new(item) as Box<dyn Val>);
        Self::new(CelList::from(items.collect::<Vec<_>>()))
    }

    pub fn map(entries: Entries) -> Self {
        Self::new(CelMap::from(entries))
    }
}

pub fn parse_object(json: &str, identity: &BTreeMap<String, String>) -> Result<Shared> {
    let Fields(mut fields) = serde_json::from_str(json)?;
    for (key, value) in identity {
        fields.insert(key.clone().into(), Box::new(CelString::from(value.clone())));
    }
    Ok(Shared::map(fields))
}

pub fn parameters(values: &Value, durations: &[String]) -> Result<Shared> {
    let Fields(mut fields) = Fields::deserialize(values)?;
    for name in durations {
        if let Some(seconds) = values[name].as_f64() {
            let length =
                chrono::Duration::from_std(std::time::Duration::try_from_secs_f64(seconds)?);
            let length = length.ok().context("a duration is too long")?;
            fields.insert(name.clone().into(), Box::new(CelDuration::from(length)));
        }
    }
    Ok(Shared::map(fields))
}

/// The error of a function that reads a text, such as `quantity`.
pub fn is_not_one(function: &str, text: &CelString) -> ExecutionError {
    ExecutionError::function_error(function, format!("`{}` is not one", text.inner()))
}

pub fn is_list(value: &dyn Val) -> bool {
    value.get_type().kind() == Kind::List
}

/// The items of a list, or the keys of a map.
pub fn items<'b, 'v: 'b>(value: &'b (dyn Val + 'v)) -> impl Iterator<Item = &'b (dyn Val + 'v)> {
    let mut items = value.as_iterable().map(Iterable::iter);
    std::iter::from_fn(move || items.as_mut()?.next())
}

/// As text that is the same for equal values, and differs for others of the same type.
pub fn show(value: &dyn Val) -> Result<String> {
    if let Some(optional) = value.downcast_ref::<CelOptional>() {
        return optional.option().map_or(Ok("(none)".to_owned()), show);
    }
    let quoted = |item: &dyn Val| match item.downcast_ref::<CelString>() {
        Some(text) => Ok(format!("{:?}", text.inner())),
        None => show(item),
    };
    match (value.get_type().kind(), value.as_indexer()) {
        (Kind::NullType, _) => Ok("null".to_owned()),
        (Kind::List, _) => {
            Ok(format!("[{}]", items(value).map(quoted).collect::<Result<Vec<_>>>()?.join(", ")))
        }
        (Kind::Map, Some(map)) => {
            let entry = |key| Ok(format!("{}: {}", quoted(key)?, quoted(&*map.get(key)?)?));
            let mut entries = items(value).map(entry).collect::<Result<Vec<_>>>()?;
            entries.sort();
            Ok(format!("{{{}}}", entries.join(", ")))
        }
        _ => {
            let (arguments, kind) = (vec![CowVal::Borrowed(value)], value.get_type().name());
            let convert = ENVIRONMENT.find_overload("string", &arguments);
            let text = convert.with_context(|| format!("a {kind} cannot be shown"))?(arguments)?;
            Ok(text.downcast_ref::<CelString>().map_or("", CelString::inner).to_owned())
        }
    }
}

/// For a sentence, where a duration is `7d` rather than `604800s`.
pub fn show_briefly(value: &dyn Val) -> Result<String> {
    value.downcast_ref::<CelDuration>().map_or_else(|| show(value), |it| Ok(clock::brief(it)))
}

impl Val for Shared {
    fn get_type(&self) -> &Type {
        self.0.get_type()
    }

    fn cel_type() -> &'static Type {
        &DYN_TYPE
    }

    fn as_adder<'b, 'v>(&'b self) -> Option<&'b (dyn Adder + 'v)>
    where
        Self: 'v,
    {
        self.0.as_adder()
    }

    fn as_container(&self) -> Option<&dyn Container> {
        self.0.as_container()
    }

    fn as_indexer<'b, 'v>(&'b self) -> Option<&'b (dyn Indexer + 'v)>
    where
        Self: 'v,
    {
        self.0.as_indexer()
    }

    fn into_indexer<'v>(self: Box<Self>) -> Option<Box<dyn Indexer + 'v>>
    where
        Self: 'v,
    {
        Some(self)
    }

    fn as_iterable<'b, 'v>(&'b self) -> Option<&'b (dyn Iterable + 'v)>
    where
        Self: 'v,
    {
        self.0.as_iterable()
    }

    fn as_sizer(&self) -> Option<&dyn Sizer> {
        self.0.as_sizer()
    }

    fn as_zeroer(&self) -> Option<&dyn Zeroer> {
        self.0.as_zeroer()
    }

    fn equals(&self, other: &dyn Val) -> bool {
        self.0.equals(other)
    }

    fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v>
    where
        Self: 'v,
    {
        Box::new(self.clone())
    }

    fn as_any(&self) -> Option<&dyn Any> {
        self.0.as_any()
    }

    /// Without this, `[1] == shared` would be false while `shared == [1]` is true.
    fn as_builtin<'b, 'v>(&'b self) -> BuiltinRef<'b, 'v>
    where
        Self: 'v,
    {
        self.0.as_builtin()
    }

    /// `cel` panics unless this answers whenever `as_builtin` does.
    fn into_builtin<'v>(self: Box<Self>) -> Option<Builtin<'v>>
    where
        Self: 'v,
    {
        self.0.clone_as_boxed().into_builtin()
    }
}

impl Indexer for Shared {
    fn get<'b, 'v>(&'b self, key: &dyn Val) -> Result<CowVal<'b, 'v>, ExecutionError>
    where
        Self: 'v,
    {
        let neither = || ExecutionError::function_error("[]", "it is neither a list nor a map");
        self.0.as_indexer().ok_or_else(neither)?.get(key)
    }

    steal_by_copying!();
}

/// A JSON object, without its nulls: to Kubernetes they are the same as absent.
struct Fields(Entries);

struct Parsed(Box<dyn Val>);

impl<'de> Deserialize<'de> for Fields {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        json.deserialize_map(FieldsVisitor)
    }
}

impl<'de> Deserialize<'de> for Parsed {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        json.deserialize_any(ValueVisitor).map(Self)
    }
}

struct FieldsVisitor;

impl<'de> Visitor<'de> for FieldsVisitor {
    type Value = Fields;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut json: A) -> Result<Fields, A::Error> {
        let mut fields = Entries::new();
        while let Some((key, value)) = json.next_entry::<String, Option<Parsed>>()? {
            fields.extend(value.map(|Parsed(value)| (key.into(), value)));
        }
        Ok(Fields(fields))
    }
}

struct ValueVisitor;

impl<'de> Visitor<'de> for ValueVisitor {
    type Value = Box<dyn Val>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any JSON")
    }

    fn visit_map<A: MapAccess<'de>>(self, json: A) -> Result<Self::Value, A::Error> {
        Ok(Box::new(Shared::map(FieldsVisitor.visit_map(json)?.0)))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut json: A) -> Result<Self::Value, A::Error> {
        let mut items = Vec::new();
        while let Some(Parsed(item)) = json.next_element()? {
            items.push(item);
        }
        Ok(Box::new(Shared::new(CelList::from(items))))
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(Box::new(CelNull))
    }

    fn visit_bool<E>(self, value: bool) -> Result<Self::Value, E> {
        Ok(Box::new(CelBool::from(value)))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Self::Value, E> {
        Ok(Box::new(CelInt::from(value)))
    }

    fn visit_u64<E: serde::de::Error>(self, value: u64) -> Result<Self::Value, E> {
        i64::try_from(value).map_or(Self.visit_f64(value as f64), |value| Self.visit_i64(value))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Self::Value, E> {
        Ok(Box::new(CelDouble::from(value)))
    }

    fn visit_str<E>(self, value: &str) -> Result<Self::Value, E> {
        Ok(Box::new(CelString::from(value.to_owned())))
    }
}
