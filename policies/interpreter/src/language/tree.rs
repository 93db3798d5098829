//! Changes to a parsed expression. `cel` lets no function be replaced, so calls are redirected to
//! functions whose names begin with `@`, which no user can write.

use cel::IdedExpr;
use cel::common::ast::{CallExpr, EntryExpr, Expr};

/// Changes each node, the innermost first.
pub fn visit(tree: &mut IdedExpr, changes: &[fn(&mut Expr)]) {
    parts(&mut tree.expr).into_iter().for_each(|part| visit(part, changes));
    changes.iter().for_each(|change| change(&mut tree.expr));
}

pub fn parts(tree: &mut Expr) -> Vec<&mut IdedExpr> {
    match tree {
        Expr::Call(call) => call.target.as_deref_mut().into_iter().chain(&mut call.args).collect(),
        Expr::Select(select) => vec![&mut select.operand],
        Expr::List(list) => list.elements.iter_mut().collect(),
        Expr::Map(map) => {
            let entries = map.entries.iter_mut().flat_map(|entry| match &mut entry.expr {
                EntryExpr::MapEntry(entry) => vec![&mut entry.key, &mut entry.value],
                EntryExpr::StructField(field) => vec![&mut field.value],
            });
            entries.collect()
        }
        Expr::Comprehension(it) => {
            vec![&mut it.iter_range, &mut it.accu_init, &mut it.loop_step, &mut it.result]
        }
        Expr::Ident(_) | Expr::Literal(_) | Expr::Struct(_) | Expr::Unspecified => Vec::new(),
    }
}

pub fn node(expr: Expr) -> IdedExpr {
    IdedExpr { id: 0, expr }
}

pub fn call(function: &str, args: Vec<IdedExpr>) -> IdedExpr {
    node(Expr::Call(CallExpr { func_name: function.to_owned(), target: None, args }))
}

/// Turns `operand` into `function(operand)`.
pub fn pass_through(function: &str, operand: &mut IdedExpr) {
    *operand = call(function, vec![std::mem::replace(operand, node(Expr::Unspecified))]);
}
