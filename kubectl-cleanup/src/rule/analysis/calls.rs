//! What operators and functions do with the values that they are given.

use anyhow::{Result, bail};
use cel::IdedExpr;
use cel::common::ast::{CallExpr, Expr, LiteralValue, operators};

use super::value::Value;
use super::walk::Walk;
use super::{Kind, Need, Path, Root, Step, Within};
use crate::model::ApiType;
use crate::rule::vocabulary;
use crate::support::duration;
use crate::support::failure::Failure;
use crate::support::suggestion::suggestion;
use crate::view::LAST_WRITE;

const ORDERINGS: [&str; 4] =
    [operators::LESS, operators::LESS_EQUALS, operators::GREATER, operators::GREATER_EQUALS];

/// Go's, and days and weeks. The interpreter has the same list.
const UNITS: [&str; 9] = ["ns", "us", "µs", "ms", "s", "m", "h", "d", "w"];

impl Walk<'_> {
    pub(super) fn call(&mut self, node: &IdedExpr, call: &CallExpr) -> Result<Value> {
        let CallExpr { func_name: name, target, args } = call;
        let library = target.as_deref().and_then(|target| self.free_name(target));
        match (library, name.as_str(), &args[..]) {
            (Some("resource"), "get" | "list" | "Get" | "List", _) if self.parts.is_kyverno() => {
                self.lookup(node, name, args)
            }
            (Some("cel"), "bind", _) => self.bind(node, args),
            (Some(library), _, _) if vocabulary::has(vocabulary::NETWORK, library) => {
                bail!(self.needs_network(node, library))
            }
            (Some(library), _, _) if library == "resource" || vocabulary::is_library(library) => {
                self.function(node, &format!("{library}.{name}"), args.iter())
            }
            (_, operators::INDEX, [of, key]) => self.index(node, of, key),
            (_, operators::OPT_INDEX | operators::OPT_SELECT, [of, key]) => {
                Ok(self.index(node, of, key)?.optional(true))
            }
            (_, operators::CONDITIONAL, [condition, then, otherwise]) => {
                self.visit_whole(condition)?;
                Ok(self.visit(then)?.or(self.visit(otherwise)?))
            }
            (_, operators::EQUALS | operators::NOT_EQUALS, [left, right]) => {
                self.equality(node, left, right)
            }
            (_, operator, [left, right]) if ORDERINGS.contains(&operator) => {
                self.ordering(node, left, right)
            }
            (_, operators::IN, [item, container]) => self.membership(node, item, container),
            (_, operators::ADD, [left, right]) => self.sum(left, right),
            _ => self.function(node, name, target.as_deref().into_iter().chain(args)),
        }
    }

    fn index(&mut self, node: &IdedExpr, of: &IdedExpr, key: &IdedExpr) -> Result<Value> {
        if let Some(key) = text(key) {
            self.visit_literal(node, key)?;
            return self.select(node, of, key);
        }
        // `pods[object.metadata.namespace]`, where that is also what they are indexed by.
        let index = self.outer_value(of).filter(|of| !of.indexes.is_empty()).cloned();
        let is_by_namespace = |read: &usize| {
            let by = self.parts.reads[*read].by.as_ref();
            by.and_then(|by| namespace_of(by.tree())).is_some_and(|of| is_named(of, "object"))
        };
        let of = match index.filter(|of| of.indexes.iter().all(is_by_namespace)) {
            Some(index) if self.is_own_namespace(key) => {
                index.indexes.iter().for_each(|read| self.look_in(*read, Within::Own));
                index
            }
            _ => self.visit(of)?,
        };
        self.visit_whole(key)?;
        Ok(self.step(&of, &Step::Item, node))
    }

    fn visit_literal(&mut self, at: &IdedExpr, text: &str) -> Result<Value> {
        let expr = Expr::Literal(LiteralValue::String(text.to_owned().into()));
        self.visit(&IdedExpr { id: at.id, expr })
    }

    fn is_own_namespace(&self, node: &IdedExpr) -> bool {
        let object = namespace_of(node).and_then(|object| self.outer_value(object));
        object.is_some_and(|object| object.fields == Value::at(Root::Target).fields)
    }

    fn equality(&mut self, node: &IdedExpr, left: &IdedExpr, right: &IdedExpr) -> Result<Value> {
        let has_null = [left, right].iter().any(|it| it.expr == Expr::Literal(LiteralValue::Null));
        let (left, right) = (self.visit(left)?, self.visit(right)?);
        if has_null && (left.optional || right.optional) {
            bail!(self.failure(node, "", "an optional is never null").hint("use `.hasValue()`"));
        }
        if !has_null {
            self.compare(node, &left, &right)?;
        }
        Ok(Value::of(Some(Kind::Bool)))
    }

    fn ordering(&mut self, node: &IdedExpr, left: &IdedExpr, right: &IdedExpr) -> Result<Value> {
        let (left, right) = (self.visit_whole(left)?, self.visit_whole(right)?);
        for (this, other) in [(&left, &right), (&right, &left)] {
            for text in &other.texts {
                self.mention(this, &Need::Ordered(text.clone()), node);
            }
        }
        Ok(Value::of(Some(Kind::Bool)))
    }

    /// To CEL, values of different types are merely unequal, so `!=` would be true of everything.
    fn compare(&mut self, node: &IdedExpr, left: &Value, right: &Value) -> Result<()> {
        for (this, other) in [(left, right), (right, left)] {
            if this.optional && other.is_plain() {
                let failure = self.failure(node, "", "an optional never equals a plain value");
                bail!(failure.hint("add `.orValue(…)` to the side that has a `?`"));
            }
            self.take_whole(this);
            match (this.kind, other.kind) {
                (Some(this), Some(other)) if this != other => {
                    bail!(self.failure(node, "", format!("{this} never equals {other}")))
                }
                (_, Some(kind)) => {
                    for text in other.texts.iter().cloned().map(Some).chain([None]) {
                        self.mention(this, &Need::Equal(kind, text), node);
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn membership(&mut self, node: &IdedExpr, item: &IdedExpr, within: &IdedExpr) -> Result<Value> {
        let key = text(item);
        if let (Some(key), Some("params")) = (key, self.free_name(within)) {
            self.select(node, within, key)?;
            return Ok(Value::of(Some(Kind::Bool)));
        }
        let (value, container) = (self.visit_whole(item)?, self.visit(within)?);
        if let Some(items) = &container.items {
            self.compare(node, &value, items)?;
        }
        let fields = Value { fields: container.fields, ..Value::default() };
        if value.optional && fields.is_plain() {
            bail!(self.failure(node, "", "an optional is in no field").hint("add `.orValue(…)`"));
        }
        if let Some(key) = key {
            self.step(&fields, &Step::Probe(key.to_owned()), item);
        }
        self.take_whole(&fields);
        Ok(Value::of(Some(Kind::Bool)))
    }

    /// Lists are joined without being looked into.
    fn sum(&mut self, left: &IdedExpr, right: &IdedExpr) -> Result<Value> {
        let (left, right) = (self.visit(left)?, self.visit(right)?);
        let kind = left.kind.filter(|kind| *kind != Kind::Duration);
        let both = left.or(right);
        self.take_whole(&Value { items: None, ..both.clone() });
        let may_be_list = kind.is_none_or(|kind| kind == Kind::List);
        let items = may_be_list.then(|| Box::new(both.below(&Step::Item)));
        Ok(Value { items, ..Value::of(kind) })
    }

    /// `resource.get(apiVersion, resource, namespace, name)`, or `list` with perhaps labels for the
    /// name. A namespaced policy leaves the namespace out.
    fn lookup(&mut self, node: &IdedExpr, name: &str, args: &[IdedExpr]) -> Result<Value> {
        let is_get = name.eq_ignore_ascii_case("get");
        let is_namespaced = self.parts.is_namespaced_kyverno();
        let (place, last) = args.split_at(args.len().min(if is_namespaced { 2 } else { 3 }));
        let is_complete = (is_namespaced || place.len() == 3)
            && match last {
                [] => !is_get,
                [last] => is_get || (text(last).is_none() && namespace_of(last).is_none()),
                _ => false,
            };
        let api_type = match place {
            [version, resource, ..] if is_complete => {
                text(version).zip(text(resource)).map(|(version, it)| ApiType::new(version, it))
            }
            _ => None,
        };
        let Some(api_type) = api_type.filter(|api_type| api_type.check().is_ok()) else {
            let namespace =
                if is_namespaced { "no namespace in this policy" } else { "a namespace" };
            let last = if is_get { "a name" } else { "perhaps labels" };
            let needs = format!("a literal API version and resource, {namespace}, and {last}");
            bail!(self.failure(node, "", format!("`resource.{name}` takes {needs}")));
        };
        let within = match place.get(2).map(|namespace| (namespace, text(namespace))) {
            Some((_, Some(name))) if !name.is_empty() => Within::Namespace(name.to_owned()),
            Some((namespace, _)) if !self.is_own_namespace(namespace) => Within::Anywhere,
            _ => Within::Own,
        };
        args.iter().try_for_each(|argument| self.visit_whole(argument).map(drop))?;

        let lookups = &mut self.uses.lookups;
        let number =
            lookups.iter().position(|(known, _)| *known == api_type).unwrap_or_else(|| {
                lookups.push((api_type, within.clone()));
                lookups.len() - 1
            });
        lookups[number].1 = within.or(Some(lookups[number].1.clone()));
        if is_get {
            return Ok(Value::at(Root::Lookup(number)));
        }
        if !last.is_empty() {
            self.uses.note(Path::to(Root::Lookup(number), &["metadata", "labels"]));
        }
        Ok(Value { listings: [number].into(), ..Value::default() })
    }

    fn function<'n>(
        &mut self,
        node: &IdedExpr,
        name: &str,
        operands: impl Iterator<Item = &'n IdedExpr>,
    ) -> Result<Value> {
        let (kind, operands): (_, Vec<_>) = (self.result_of(node, name)?, operands.collect());
        let values: Vec<_> = operands.iter().map(|it| self.visit(it)).collect::<Result<_>>()?;
        // What is passed on, or only counted, need not be read whole.
        Ok(match (name, &values[..]) {
            ("dyn", [value]) => Value { kind: None, ..value.clone() },
            ("value", [value]) => value.clone().optional(false),
            ("optional.of", [value]) => value.clone().optional(true),
            ("optional.none", []) => Value::default().optional(true),
            ("or", [value, other]) => value.clone().or(other.clone()).optional(true),
            ("orValue", [value, other]) => value.clone().or(other.clone()).optional(other.optional),
            ("hasValue", [_]) => Value::of(kind),
            ("size", [value]) => {
                self.step(value, &Step::Member, node);
                Value::of(kind)
            }
            ("first" | "last", [list]) => self.step(list, &Step::Item, node).optional(true),
            ("slice" | "@sortByAssociatedKeys", [list, rest @ ..]) => {
                rest.iter().for_each(|value| self.take_whole(value));
                Value::list_of(self.step(list, &Step::Item, node))
            }
            ("age", [value]) => {
                for path in value.contents() {
                    let created = Path::to(path.root, &["metadata", "creationTimestamp"]);
                    self.uses.note(if path.steps.is_empty() { created } else { path });
                }
                Value::of(kind)
            }
            ("lastWrite", [object]) => {
                for path in object.contents() {
                    self.uses.note(Path::to(path.root, &["metadata", LAST_WRITE]));
                }
                Value::of(kind)
            }
            _ => {
                if let ("duration", [operand]) = (name, &operands[..])
                    && text(operand).is_some_and(|text| !is_duration(text))
                {
                    let message = "expected a duration such as 90s, 1h30m, 7d or 2w";
                    bail!(self.failure(operand, "", message));
                }
                values.iter().for_each(|value| self.take_whole(value));
                match (name, values.first()) {
                    ("optional.ofNonZeroValue", Some(value)) => value.clone().optional(true),
                    ("distinct" | "reverse", Some(list)) => {
                        let items = Some(Box::new(list.below(&Step::Item)));
                        Value { items, ..Value::default() }
                    }
                    ("flatten", Some(lists)) => {
                        let items = lists.below(&Step::Item).below(&Step::Item);
                        Value::list_of(if values.len() == 1 { items } else { Value::default() })
                    }
                    _ => Value::of(kind),
                }
            }
        })
    }

    /// Refuses a function that does not exist.
    fn result_of(&self, node: &IdedExpr, name: &str) -> Result<Option<Kind>> {
        use operators::*;
        if let Some((_, kind)) = vocabulary::functions().find(|(known, _)| *known == name) {
            return Ok(kind);
        }
        match name {
            LOGICAL_AND | LOGICAL_OR | LOGICAL_NOT => Ok(Some(Kind::Bool)),
            SUBSTRACT | MULTIPLY | DIVIDE | MODULO | NEGATE => Ok(None),
            // Only a macro can write these.
            _ if name.contains('@') => Ok(None),
            _ if vocabulary::has(vocabulary::NETWORK, name) => {
                bail!(self.needs_network(node, name))
            }
            _ if vocabulary::has(vocabulary::MACROS, name) => {
                let failure = self.failure(node, "", format!("`{name}` has the wrong arguments"));
                bail!(failure.hint("a macro takes one variable, as in `list.exists(x, x > 1)`"))
            }
            _ => {
                let known = vocabulary::functions().map(|(known, _)| known);
                let hint = suggestion(name, known.chain(vocabulary::MACROS.split_whitespace()));
                bail!(Failure {
                    hint,
                    ..self.failure(node, "", format!("there is no function `{name}`"))
                })
            }
        }
    }
}

fn text(node: &IdedExpr) -> Option<&str> {
    match &node.expr {
        Expr::Literal(LiteralValue::String(text)) => Some(text.inner()),
        _ => None,
    }
}

fn is_duration(text: &str) -> bool {
    let text = text.strip_prefix('-').unwrap_or(text);
    let mut units = text.split(|c: char| c.is_ascii_digit() || c == '.');
    units.all(|unit| unit.is_empty() || UNITS.contains(&unit)) && duration::parse(text).is_ok()
}

fn is_named(node: &IdedExpr, name: &str) -> bool {
    matches!(&node.expr, Expr::Ident(found) if found == name)
}

/// For `X.metadata.namespace`, the `X`.
fn namespace_of(node: &IdedExpr) -> Option<&IdedExpr> {
    ["namespace", "metadata"].iter().try_fold(node, |node, key| match &node.expr {
        Expr::Select(select) if select.field == *key && !select.test => Some(&*select.operand),
        _ => None,
    })
}
