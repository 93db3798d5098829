//! Finds evidence by key, so that a join takes time in proportion to its two sides: the index of
//! `read`, and Kyverno's `resource`.

use std::any::Any;
use std::collections::HashMap;
use std::sync::Arc;

use cel::common::ast::{Expr, operators};
use cel::common::functions::Function;
use cel::common::traits::{Container, Indexer, Sizer};
use cel::common::types::{CelInt, CelString, DYN_TYPE, Kind, MAP_TYPE, Type};
use cel::common::value::{CowVal, StaticVal, Val};
use cel::{DeclarationError, Env, ExecutionError};

use super::tree::pass_through;
use super::values::{self, Shared, items, steal_by_copying, value_basics};

#[derive(Debug, Clone)]
pub struct Index {
    groups: Arc<HashMap<String, Shared>>,
    /// What a key that no object has gives: an empty list, unless it is asked for with `?`.
    missing: Option<Shared>,
}

impl Index {
    pub fn new(groups: HashMap<String, Vec<Shared>>) -> Self {
        let groups = groups.into_iter().map(|(key, objects)| (key, Shared::list(objects)));
        Self { groups: Arc::new(groups.collect()), missing: Some(Shared::list([])) }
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

    fn group(&self, key: String) -> Result<&Shared, ExecutionError> {
        let group = self.groups.get(&key).or(self.missing.as_ref());
        group.ok_or_else(|| ExecutionError::NoSuchKey(key.into()))
    }
}

impl StaticVal for Index {}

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
        Ok(CowVal::Borrowed(self.group(Self::key(key)?)?))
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
    /// That of a namespaced policy, whose calls name none.
    home: Option<String>,
    by_name: HashMap<(String, String), Shared>,
    /// The empty namespace has them all.
    by_namespace: Index,
}

impl Resources {
    /// Takes each object with its namespace and its name.
    pub fn add(
        &mut self,
        called: (String, String),
        home: Option<String>,
        objects: Vec<(String, String, Shared)>,
    ) {
        let (mut by_name, mut groups) = (HashMap::new(), HashMap::<_, Vec<_>>::new());
        for (namespace, name, object) in objects {
            groups.entry(String::new()).or_default().push(object.clone());
            if !namespace.is_empty() {
                groups.entry(namespace.clone()).or_default().push(object.clone());
            }
            by_name.insert((namespace, name), object);
        }
        self.0.insert(called, Listed { home, by_name, by_namespace: Index::new(groups) });
    }
}

impl StaticVal for Resources {}

const RESOURCES: Type = Type::simple_type(Kind::Opaque, "resource");

impl Val for Resources {
    value_basics!(RESOURCES);
}

pub fn declare(environment: &mut Env) -> Result<(), DeclarationError> {
    for (name, function) in [("Get", get as Function), ("get", get), ("List", list), ("list", list)]
    {
        for count in 2..=4 {
            let (id, arguments) = (count.to_string(), (0..count).map(|_| DYN_TYPE).collect());
            environment.add_member_overload(name, &id, RESOURCES, arguments, function)?;
        }
    }
    environment.add_overload("@asked", "asked", vec![DYN_TYPE], |mut arguments| {
        let value = arguments.remove(0);
        let index = value.downcast_ref::<Index>().map(|it| Index { missing: None, ..it.clone() });
        Ok(index.map_or(value, CowVal::owned))
    })
}

/// Lets `index[?key]`, `index.?key` and `has(index.key)` see that no object has a key.
pub fn prepare(tree: &mut Expr) {
    let asked = match tree {
        Expr::Select(select) if select.test => &mut *select.operand,
        Expr::Call(call)
            if matches!(&*call.func_name, operators::OPT_INDEX | operators::OPT_SELECT) =>
        {
            &mut call.args[0]
        }
        _ => return,
    };
    pass_through("@asked", asked);
}

fn get<'b, 'v>(arguments: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let (listed, namespace, name) = place(&arguments)?;
    let (resource, name) = (text(&*arguments[2]), name.map(text).unwrap_or_default());
    let found = listed.by_name.get(&(namespace.clone(), name.clone()));
    found
        .cloned()
        .map(CowVal::owned)
        .ok_or_else(|| failure(format!("{resource} `{name}` not found in namespace `{namespace}`")))
}

fn list<'b, 'v>(arguments: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let (listed, namespace, labels) = place(&arguments)?;
    let mut objects = listed.by_namespace.group(namespace)?.clone();
    if let Some(labels) = labels {
        if labels.get_type().kind() != Kind::Map {
            return Err(failure("the labels must be a map"));
        }
        let matching = items(&objects).filter(|object| has_labels(*object, labels));
        let matching: Vec<_> = matching.map(Val::clone_as_boxed).collect();
        objects = Shared::new(cel::common::types::CelList::from(matching));
    }
    Ok(CowVal::owned(Shared::map([("items".into(), objects.clone_as_boxed())].into())))
}

/// The objects and the namespace that a call is about, and the argument that follows them.
fn place<'a, 'v>(
    arguments: &'a [CowVal<'_, 'v>],
) -> Result<(&'a Listed, String, Option<&'a (dyn Val + 'v)>), ExecutionError> {
    let called = (text(&*arguments[1]), text(&*arguments[2]));
    let listed = arguments[0].downcast_ref::<Resources>().and_then(|all| all.0.get(&called));
    let listed = listed.ok_or_else(|| failure("that type was not read"))?;
    let mut rest = arguments[3..].iter().map(|argument| &**argument);
    let written = || Some(rest.next()?.downcast_ref::<CelString>()?.inner().to_owned());
    let namespace = listed.home.clone().or_else(written);
    Ok((listed, namespace.ok_or_else(|| failure("the namespace must be a string"))?, rest.next()))
}

fn failure(why: impl ToString) -> ExecutionError {
    ExecutionError::function_error("resource", why)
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
