//! Evaluates expressions about one object.

use std::any::Any;
use std::fmt;
use std::sync::{Arc, OnceLock};

use cel::common::traits::Indexer;
use cel::common::types::{CelBool, CelString, MAP_TYPE, Type};
use cel::common::value::{CowVal, Val};
use cel::{Context as Bindings, ExecutionError};
use kubectl_cleanup_sdk::anyhow::{Context, Result, anyhow};

use super::values::{self, Shared, value_basics};
use super::{ENVIRONMENT, Expression, Piece, Template, clock};
use crate::program::Source;

/// The names that are the same for every object.
#[derive(Clone)]
pub struct Globals(Arc<(Bindings<'static, 'static>, Vec<(String, Expression)>)>);

/// The names of one object. As a CEL value it is `variables`, each of which is worked out when it
/// is first used.
#[derive(Clone)]
pub struct Scope(Arc<Locals>);

struct Locals {
    globals: Globals,
    object: Shared,
    /// `None` if its Namespace was not found, which is not the same as having none.
    namespace: Option<Shared>,
    variables: Vec<OnceLock<Result<Box<dyn Val>, ExecutionError>>>,
}

impl Globals {
    pub fn new(names: Vec<(String, Shared)>, variables: Vec<(String, Expression)>) -> Self {
        let mut bindings = Bindings::with_env(ENVIRONMENT.clone());
        bindings.add_variable_as_val("now", Box::new(clock::now()));
        for (name, value) in names {
            bindings.add_variable_as_val(name, Box::new(value));
        }
        Self(Arc::new((bindings, variables)))
    }

    fn variables(&self) -> &[(String, Expression)] {
        &self.0.1
    }
}

impl Scope {
    pub fn new(globals: &Globals, object: Shared, namespace: Option<Shared>) -> Self {
        let variables = globals.variables().iter().map(|_| OnceLock::new()).collect();
        Self(Arc::new(Locals { globals: globals.clone(), object, namespace, variables }))
    }

    /// Evaluates an expression and takes its value. An error in either says where it is written.
    pub fn evaluate<T>(
        &self,
        expression: &Expression,
        take: impl FnOnce(&dyn Val) -> Result<T>,
    ) -> Result<T> {
        let value = self.resolve(expression).map_err(|error| anyhow!(explain(error)));
        value.and_then(|value| take(&*value)).with_context(|| expression.place.clone())
    }

    pub fn holds(&self, condition: &Expression) -> Result<bool> {
        clock::watch(condition.erratic);
        self.evaluate(condition, |value| {
            let kind = value.get_type().name();
            let truth = value.downcast_ref::<CelBool>().map(|it| *it.inner());
            truth.with_context(|| format!("the result must be a boolean, and its type is {kind}"))
        })
    }

    /// As with `&&`, one that is false settles it, whatever errors the others have.
    pub fn all_hold(&self, conditions: &[Expression]) -> Result<bool> {
        let mut result = Ok(true);
        for condition in conditions {
            match self.holds(condition) {
                Ok(false) => return Ok(false),
                other => result = result.and(other),
            }
        }
        result
    }

    pub fn admits(&self, source: &Source) -> Result<bool> {
        self.all_hold(source.scope.as_slice())
    }

    pub fn render(&self, template: &Template) -> Result<String> {
        let pieces = template.0.iter().map(|piece| match piece {
            Piece::Text(text) => Ok(text.clone()),
            Piece::Value(expression) => self.evaluate(expression, values::show_briefly),
        });
        pieces.collect()
    }

    fn resolve(&self, expression: &Expression) -> Result<Box<dyn Val>, ExecutionError> {
        let mut bindings = self.0.globals.0.0.new_inner_scope();
        bindings.add_variable_as_val("object", Box::new(self.0.object.clone()));
        if let Some(namespace) = &self.0.namespace {
            bindings.add_variable_as_val("namespaceObject", Box::new(namespace.clone()));
        }
        if !self.0.variables.is_empty() {
            bindings.add_variable_as_val("variables", Box::new(self.clone()));
        }
        cel::Value::resolve_val(&expression.tree, &bindings).map(CowVal::into_owned)
    }
}

fn explain(error: ExecutionError) -> String {
    match error {
        ExecutionError::NoSuchKey(key) => format!("no such key: {key}"),
        ExecutionError::UndeclaredReference(name) if *name == "namespaceObject" => {
            "its Namespace was not found".to_owned()
        }
        ExecutionError::FunctionError { function, message } => format!("{function}: {message}"),
        other => other.to_string(),
    }
}

impl Val for Scope {
    value_basics!(MAP_TYPE);

    fn as_indexer<'b, 'v>(&'b self) -> Option<&'b (dyn Indexer + 'v)>
    where
        Self: 'v,
    {
        Some(self)
    }
}

impl Indexer for Scope {
    fn get<'b, 'v>(&'b self, name: &dyn Val) -> Result<CowVal<'b, 'v>, ExecutionError>
    where
        Self: 'v,
    {
        let name = name.downcast_ref::<CelString>().map_or("", CelString::inner);
        let mut variables = self.0.globals.variables().iter().zip(&self.0.variables);
        let Some(((_, expression), value)) = variables.find(|((known, _), _)| known == name) else {
            return Err(ExecutionError::NoSuchKey(name.to_owned().into()));
        };
        let value = value.get_or_init(|| {
            clock::watch(expression.erratic);
            // Not as a missing key, which `has` would take for an answer.
            let named = |error| ExecutionError::function_error(&format!("variables.{name}"), error);
            self.resolve(expression).map_err(explain).map_err(named)
        });
        value.as_ref().map(|value| CowVal::Borrowed(&**value)).map_err(Clone::clone)
    }

    values::steal_by_copying!();
}

impl fmt::Debug for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("variables")
    }
}
