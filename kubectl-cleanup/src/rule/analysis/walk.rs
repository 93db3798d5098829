//! One pass over one expression: names, fields and macros.

use std::fmt::Display;

use anyhow::{Result, bail};
use cel::IdedExpr;
use cel::common::ast::{ComprehensionExpr, EntryExpr, Expr, LiteralValue};

use super::value::Value;
use super::{Kind, Mention, Need, Path, Root, Step, Uses, Within};
use crate::policy::manifest::ParameterKind;
use crate::rule::expression::Expression;
use crate::rule::{RuleBody, vocabulary};
use crate::support::failure::Failure;
use crate::support::suggestion::suggestion;

/// A value that may be more fields than this, or deeper ones, is taken whole instead.
const MAX_ALTERNATIVES: usize = 32;
const MAX_STEPS: usize = 32;

pub struct Walk<'a> {
    pub(super) parts: &'a RuleBody,
    pub(super) uses: &'a mut Uses,
    expression: &'a Expression,
    /// The last of a name hides the others.
    names: Vec<(String, Value)>,
    /// How many of the names are the rule's, rather than a macro's.
    outer_names: usize,
    variables: &'a [(String, Value)],
}

impl<'a> Walk<'a> {
    pub fn new(
        parts: &'a RuleBody,
        uses: &'a mut Uses,
        expression: &'a Expression,
        names: &[(String, Value)],
        variables: &'a [(String, Value)],
    ) -> Self {
        Self { parts, uses, expression, names: names.to_vec(), outer_names: names.len(), variables }
    }

    pub fn value(&mut self) -> Result<Value> {
        self.visit(self.expression.tree())
    }

    pub fn whole(&mut self) -> Result<()> {
        let value = self.value()?;
        self.take_whole(&value);
        Ok(())
    }

    pub fn condition(&mut self) -> Result<()> {
        let value = self.value()?;
        let refusal = |what: &dyn Display| {
            Failure::new(format!("the result must be a boolean, and this is {what}"))
                .during(self.expression.start())
        };
        match value.kind {
            _ if value.optional => {
                bail!(refusal(&"an optional").hint("add `.orValue(false)` or `.hasValue()`"))
            }
            Some(kind) if kind != Kind::Bool => bail!(refusal(&kind)),
            _ => self.mention(&value, &Need::Truth, self.expression.tree()),
        }
        Ok(())
    }

    pub(super) fn visit(&mut self, node: &IdedExpr) -> Result<Value> {
        let value = match &node.expr {
            Expr::Literal(literal) => self.literal(node, literal)?,
            Expr::Ident(name) => self.name(node, name)?,
            Expr::Select(select) => {
                let value = self.select(node, &select.operand, &select.field)?;
                if select.test { Value::of(Some(Kind::Bool)) } else { value }
            }
            Expr::Call(call) => self.call(node, call)?,
            Expr::Comprehension(fold) => self.fold(fold)?,
            Expr::List(list) => {
                let mut items = Vec::new();
                for (place, item) in list.elements.iter().enumerate() {
                    let item = self.visit(item)?;
                    let is_unwrapped = list.optional_indices.contains(&place);
                    items.push(if is_unwrapped { item.optional(false) } else { item });
                }
                let items = items.into_iter().reduce(Value::or);
                items.map_or(Value::of(Some(Kind::List)), Value::list_of)
            }
            Expr::Map(map) => {
                for entry in &map.entries {
                    if let EntryExpr::MapEntry(entry) = &entry.expr {
                        self.visit_whole(&entry.key)?;
                        self.visit_whole(&entry.value)?;
                    }
                }
                Value::default()
            }
            Expr::Struct(_) | Expr::Unspecified => {
                bail!(self.failure(node, "", "a rule has no message types; write a map"))
            }
        };
        let contents = value.contents();
        if contents.len() > MAX_ALTERNATIVES || contents.iter().any(|it| it.steps.len() > MAX_STEPS)
        {
            self.take_whole(&value);
            return Ok(Value::default());
        }
        Ok(value)
    }

    pub(super) fn visit_whole(&mut self, node: &IdedExpr) -> Result<Value> {
        let value = self.visit(node)?;
        self.take_whole(&value);
        Ok(value)
    }

    pub(super) fn take_whole(&mut self, value: &Value) {
        value.contents().into_iter().for_each(|path| self.uses.note(path));
    }

    pub(super) fn mention(&mut self, value: &Value, need: &Need, node: &IdedExpr) {
        let mention = |path: &Path| Mention {
            path: path.clone(),
            need: need.clone(),
            origin: Some((self.expression.clone(), node.id)),
        };
        self.uses.mentions.extend(value.fields.iter().map(mention));
    }

    /// Goes a step down, and notes the fields that it comes to.
    pub(super) fn step(&mut self, from: &Value, step: &Step, node: &IdedExpr) -> Value {
        let below = from.below(step);
        self.mention(&below, &Need::Presence, node);
        let optional = from.optional || below.optional;
        below.optional(optional)
    }

    pub(super) fn select(&mut self, node: &IdedExpr, of: &IdedExpr, key: &str) -> Result<Value> {
        let (what, known): (_, Vec<_>) = match self.free_name(of) {
            Some("params") => {
                let parameters = self.parts.parameters.iter();
                ("parameter", parameters.map(|it| (&*it.name, parameter(it.kind))).collect())
            }
            Some("variables") => {
                ("variable", self.variables.iter().map(|it| (&*it.0, it.1.clone())).collect())
            }
            _ => {
                let of = self.visit(of)?;
                if of.kind == Some(Kind::List) || (!of.listings.is_empty() && key != "items") {
                    let failure = self.failure(node, key, format!("a list has no field `{key}`"));
                    bail!(failure.hint("look at its items, as in `.exists(item, …)`"));
                }
                return Ok(self.step(&of, &Step::Key(key.to_owned()), node));
            }
        };
        if let Some((_, value)) = known.iter().find(|(name, _)| *name == key) {
            return Ok(value.clone());
        }
        let dashed = known.iter().find(|(name, _)| name.starts_with(&format!("{key}-")));
        let hint = dashed.map(|(name, _)| format!("write `params[\"{name}\"]`"));
        let hint = hint.or_else(|| suggestion(key, known.iter().map(|(name, _)| *name)));
        bail!(Failure {
            hint,
            ..self.failure(node, key, format!("no {what} `{key}` is declared above"))
        })
    }

    /// The name that a node is, unless the rule or a macro has given it a value.
    pub(super) fn free_name<'n>(&self, node: &'n IdedExpr) -> Option<&'n str> {
        let Expr::Ident(name) = &node.expr else { return None };
        self.names.iter().all(|(bound, _)| bound != name).then_some(name)
    }

    /// The rule's own value for the name that a node is, unless a macro hides it.
    pub(super) fn outer_value(&self, node: &IdedExpr) -> Option<&Value> {
        let Expr::Ident(name) = &node.expr else { return None };
        let place = self.names.iter().rposition(|(bound, _)| bound == name)?;
        (place < self.outer_names).then(|| &self.names[place].1)
    }

    pub(super) fn look_in(&mut self, read: usize, within: Within) {
        self.uses.reads[read] = Some(within.or(self.uses.reads[read].take()));
    }

    pub(super) fn failure(&self, node: &IdedExpr, name: &str, message: impl Display) -> Failure {
        Failure::new(message).during(self.expression.place(node.id, name))
    }

    fn literal(&self, node: &IdedExpr, literal: &LiteralValue) -> Result<Value> {
        Ok(match literal {
            LiteralValue::String(text) => {
                let text = text.inner();
                if crate::view::COPIES.contains(&text) {
                    let message = format!("a rule never sees `{text}`, which may hold a secret");
                    bail!(self.failure(node, "", message));
                }
                Value { texts: [text.to_owned()].into(), ..Value::of(Some(Kind::Text)) }
            }
            LiteralValue::Boolean(_) => Value::of(Some(Kind::Bool)),
            LiteralValue::Int(_) | LiteralValue::UInt(_) | LiteralValue::Double(_) => {
                Value::of(Some(Kind::Number))
            }
            LiteralValue::Bytes(_) | LiteralValue::Null => Value::default(),
        })
    }

    fn name(&mut self, node: &IdedExpr, name: &str) -> Result<Value> {
        if let Some((_, value)) = self.names.iter().rfind(|(bound, _)| bound == name).cloned() {
            self.uses.namespace_object |= value.fields.iter().any(|it| it.root == Root::Namespace);
            value.indexes.iter().for_each(|read| self.look_in(*read, Within::Anywhere));
            return Ok(value);
        }
        let failure = |message: String| self.failure(node, name, message);
        match name {
            "now" => Ok(Value::of(Some(Kind::Time))),
            "params" | "variables" => bail!(failure(format!("expected `{name}.NAME`"))),
            _ if vocabulary::has(vocabulary::TYPES, name) => Ok(Value::default()),
            _ if vocabulary::has(vocabulary::NETWORK, name) => {
                bail!(self.needs_network(node, name))
            }
            _ => {
                let known = self.names.iter().map(|(name, _)| name.as_str());
                let hint = match name {
                    "metadata" | "spec" | "status" | "kind" => {
                        Some(format!("write `object.{name}`"))
                    }
                    "self" => Some("write `object`".to_owned()),
                    _ => suggestion(name, known.chain(["params", "now", "variables"])),
                };
                let hint = hint.or_else(|| Some("a string needs quotes".to_owned()));
                bail!(Failure { hint, ..failure(format!("nothing is called `{name}` here")) })
            }
        }
    }

    pub(super) fn needs_network(&self, node: &IdedExpr, name: &str) -> Failure {
        self.failure(node, "", format!("`{name}` is not supported: a rule cannot use the network"))
    }

    /// `cel.bind(name, value, result)`.
    pub(super) fn bind(&mut self, node: &IdedExpr, args: &[IdedExpr]) -> Result<Value> {
        let [IdedExpr { expr: Expr::Ident(name), .. }, value, result] = args else {
            bail!(self.failure(node, "", "`cel.bind` needs a name, a value and an expression"));
        };
        let value = self.visit(value)?;
        self.names.push((name.clone(), value));
        let result = self.visit(result);
        self.names.pop();
        result
    }

    /// Every other macro is one of these: `exists`, `filter`, `optMap` and the rest.
    fn fold(&mut self, fold: &ComprehensionExpr) -> Result<Value> {
        let range = self.visit(&fold.iter_range)?;
        if !range.indexes.is_empty() || !range.listings.is_empty() {
            let failure = self.failure(&fold.iter_range, "", "this is not a list");
            let index = !range.indexes.is_empty();
            bail!(failure.hint(if index {
                "give the index a key: `NAME[KEY]`"
            } else {
                "add `.items`"
            }));
        }
        let member = self.step(&range, &Step::Member, &fold.iter_range);
        let start = self.visit(&fold.accu_init)?;
        let outer = self.names.len();
        self.names
            .extend([(fold.accu_var.clone(), start.clone()), (fold.iter_var.clone(), member)]);
        let next = self.visit(&fold.loop_step)?;
        self.names.truncate(outer);
        self.names.push((fold.accu_var.clone(), start.or(next)));
        let result = self.visit(&fold.result);
        self.names.truncate(outer);
        result
    }
}

fn parameter(kind: ParameterKind) -> Value {
    match kind {
        ParameterKind::String => Value::of(Some(Kind::Text)),
        ParameterKind::List => Value::list_of(Value::of(Some(Kind::Text))),
        ParameterKind::Bool => Value::of(Some(Kind::Bool)),
        ParameterKind::Integer => Value::of(Some(Kind::Number)),
        ParameterKind::Duration => Value::of(Some(Kind::Duration)),
    }
}
