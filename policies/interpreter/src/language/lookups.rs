//! Finds evidence by key, so that a join takes time in proportion to its two sides: the index of
//! `read`, and Kyverno's `resource`.

use std::any::Any;
use std::collections::HashMap;

use cel::common::traits::{Container, Indexer, Sizer};
use cel::common::types::{CelInt, CelString, Kind, MAP_TYPE, STRING_TYPE, Type};
use cel::common::value::{CowVal, StaticVal, Val};
use cel::{DeclarationError, Env, ExecutionError};

use super::values::{self, Shared, items, steal_by_copying, value_basics};

/// A key that no object has gives an empty list.
#[derive(Debug, Clone)]
pub struct Index {
    groups: HashMap<String, Shared>,
    empty: Shared,
}

impl Index {
    pub fn new(groups: HashMap<String, Vec<Shared>>) -> Self {
        let groups = groups.into_iter().map(|(key, objects)| (key, Shared::list(objects)));
        Self { groups: groups.collect(), empty: Shared::list([]) }
    }

    /// Keys are compared as text, so that `80` finds `"80"` rather than nothing.
    pub fn key(value: &dyn Val) -> Result<String, ExecutionError> {
        let kind = value.get_type();
        let is_plain = matches!(kind.kind(), Kind::String | Kind::Int | Kind::UInt | Kind::Boolean);
        is_plain.then(|| values::show(value).ok()).flatten().ok_or_else(|| {
            let why =
                format!("a key must be a string, an integer or a boolean, not {}", kind.name());
            ExecutionError::function_error("index", why)
        })
    }

    fn group(&self, key: &str) -> &Shared {
        self.groups.get(key).unwrap_or(&self.empty)
    }
}

impl Val for Index {
    value_basics!(MAP_TYPE);

    fn as_container(&self) -> Option<&dyn Container> {
        Some(self)
    }

    fn as_indexer<'b, 'v>(&'b self) -> Option<&'b (dyn Indexer + 'v)>
    where
        Self: 'v,
    {
        Some(self)
    }

    fn as_sizer(&self) -> Option<&dyn Sizer> {
        Some(self)
    }
}

impl Container for Index {
    fn contains(&self, key: &dyn Val) -> Result<bool, ExecutionError> {
        Ok(self.groups.contains_key(&Self::key(key)?))
    }
}

impl Indexer for Index {
    fn get<'b, 'v>(&'b self, key: &dyn Val) -> Result<CowVal<'b, 'v>, ExecutionError>
    where
        Self: 'v,
    {
        Ok(CowVal::Borrowed(self.group(&Self::key(key)?)))
    }

    steal_by_copying!();
}

impl Sizer for Index {
    fn size(&self) -> CelInt {
        (self.groups.len() as i64).into()
    }
}

/// By API version and resource.
#[derive(Debug, Clone, Default)]
pub struct Resources(HashMap<(String, String), Listed>);

#[derive(Debug, Clone)]
struct Listed {
    by_name: HashMap<(String, String), Shared>,
    /// The empty namespace has them all.
    by_namespace: Index,
}

impl Resources {
    /// Takes each object with its namespace and its name.
    pub fn add(&mut self, called: (String, String), objects: Vec<(String, String, Shared)>) {
        let (mut by_name, mut groups) = (HashMap::new(), HashMap::<_, Vec<_>>::new());
        for (namespace, name, object) in objects {
            groups.entry(String::new()).or_default().push(object.clone());
            if !namespace.is_empty() {
                groups.entry(namespace.clone()).or_default().push(object.clone());
            }
            by_name.insert((namespace, name), object);
        }
        self.0.insert(called, Listed { by_name, by_namespace: Index::new(groups) });
    }
}

impl StaticVal for Resources {}

const RESOURCES: Type = Type::simple_type(Kind::Opaque, "resource");

impl Val for Resources {
    value_basics!(RESOURCES);
}

pub fn declare(environment: &mut Env) -> Result<(), DeclarationError> {
    let place = || vec![STRING_TYPE, STRING_TYPE, STRING_TYPE];
    let and = |last| place().into_iter().chain([last]).collect();
    environment.add_member_overload("Get", "get", RESOURCES, and(STRING_TYPE), get)?;
    environment.add_member_overload("List", "all", RESOURCES, place(), list)?;
    environment.add_member_overload("List", "labelled", RESOURCES, and(MAP_TYPE), list)
}

fn get<'b, 'v>(arguments: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let [resource, namespace, name] = [2, 3, 4].map(|place| text(&*arguments[place]));
    let found = listed(&arguments)?.by_name.get(&(namespace.clone(), name.clone()));
    found.cloned().map(CowVal::owned).ok_or_else(|| {
        let why = format!("{resource} `{name}` not found in namespace `{namespace}`");
        ExecutionError::function_error("resource.Get", why)
    })
}

fn list<'b, 'v>(arguments: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let mut objects = listed(&arguments)?.by_namespace.group(&text(&*arguments[3])).clone();
    if let Some(labels) = arguments.get(4) {
        let matching = items(&objects).filter(|object| has_labels(*object, &**labels));
        let matching: Vec<_> = matching.map(Val::clone_as_boxed).collect();
        objects = Shared::new(cel::common::types::CelList::from(matching));
    }
    Ok(CowVal::owned(Shared::map([("items".into(), objects.clone_as_boxed())].into())))
}

fn listed<'a>(arguments: &'a [CowVal<'_, '_>]) -> Result<&'a Listed, ExecutionError> {
    let called = (text(&*arguments[1]), text(&*arguments[2]));
    let listed = arguments[0].downcast_ref::<Resources>().and_then(|all| all.0.get(&called));
    listed.ok_or_else(|| ExecutionError::function_error("resource", "that type was not read"))
}

fn has_labels(object: &dyn Val, wanted: &dyn Val) -> bool {
    let has = |key: &dyn Val| {
        let metadata = object.as_indexer()?.get(&CelString::from("metadata")).ok()?;
        let labels = metadata.as_indexer()?.get(&CelString::from("labels")).ok()?;
        Some(
            text(&*labels.as_indexer()?.get(key).ok()?)
                == text(&*wanted.as_indexer()?.get(key).ok()?),
        )
    };
    items(wanted).all(|key| has(key) == Some(true))
}

fn text(value: &dyn Val) -> String {
    values::show(value).unwrap_or_default()
}
