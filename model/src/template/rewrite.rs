//! Copies a template's syntax tree, with a measurement of each value that could outgrow its parts or that is walked whole.
//!
//! Every kind of node is named here, so a new one in the engine does not compile until it has been thought about.

use minijinja::machinery::{
    Span,
    ast::{self, BinOpKind, CallArg, Expr, Spanned, Stmt, UnaryOpKind},
};

use super::measure::{FOUND_IN, INDEXED, MEASURED};

/// These filters look at no more than the top of their value, and give back a part of what they were given.
const SELECT: [&str; 6] = ["attr", "count", "d", "default", "first", "length"];
/// These give text or a number, which the engine counts.
const GIVE_TEXT: [&str; 12] =
    ["float", "format", "int", "join", "lower", "replace", "strftime", "string", "title", "tojson", "trim", "upper"];

/// Copies `$node` as the variant `$kind` of `$tree`, with these fields.
macro_rules! copy {
    ($tree:ident :: $kind:ident, $node:ident, { $($fields:tt)* }) => {
        $tree::$kind(Spanned::new(ast::$kind { $($fields)* }, $node.span()))
    };
}

pub(super) fn statement<'a>(node: &Stmt<'a>) -> Stmt<'a> {
    match node {
        Stmt::Template(it) => copy!(Stmt::Template, it, { children: body(&it.children) }),
        Stmt::EmitExpr(it) => copy!(Stmt::EmitExpr, it, { expr: value(&it.expr) }),
        Stmt::EmitRaw(it) => copy!(Stmt::EmitRaw, it, { raw: it.raw }),
        Stmt::ForLoop(it) => copy!(Stmt::ForLoop, it, {
            target: target(&it.target),
            iter: walked(&it.iter),
            filter_expr: it.filter_expr.as_ref().map(value),
            recursive: it.recursive,
            body: body(&it.body),
            else_body: body(&it.else_body),
        }),
        Stmt::IfCond(it) => copy!(Stmt::IfCond, it, {
            expr: value(&it.expr),
            true_body: body(&it.true_body),
            false_body: body(&it.false_body),
        }),
        Stmt::WithBlock(it) => copy!(Stmt::WithBlock, it, {
            assignments: it.assignments.iter().map(|(name, given)| (target(name), value(given))).collect(),
            body: body(&it.body),
        }),
        Stmt::Set(it) => copy!(Stmt::Set, it, { target: target(&it.target), expr: value(&it.expr) }),
        Stmt::SetBlock(it) => copy!(Stmt::SetBlock, it, {
            target: target(&it.target),
            filter: it.filter.as_ref().map(value),
            body: body(&it.body),
        }),
        Stmt::AutoEscape(it) => copy!(Stmt::AutoEscape, it, { enabled: value(&it.enabled), body: body(&it.body) }),
        Stmt::FilterBlock(it) => copy!(Stmt::FilterBlock, it, {
            filter: value(&it.filter),
            filter_span: it.filter_span,
            body: body(&it.body),
        }),
        Stmt::Block(it) => copy!(Stmt::Block, it, { name: it.name, required: it.required, body: body(&it.body) }),
        Stmt::Import(it) => copy!(Stmt::Import, it, { expr: value(&it.expr), name: target(&it.name) }),
        Stmt::FromImport(it) => copy!(Stmt::FromImport, it, {
            expr: value(&it.expr),
            names: it.names.iter().map(|(name, alias)| (target(name), alias.as_ref().map(target))).collect(),
        }),
        Stmt::Extends(it) => copy!(Stmt::Extends, it, { name: value(&it.name) }),
        Stmt::Include(it) => copy!(Stmt::Include, it, { name: value(&it.name), ignore_missing: it.ignore_missing }),
        Stmt::Macro(it) => Stmt::Macro(definition(it)),
        Stmt::CallBlock(it) => copy!(Stmt::CallBlock, it, {
            call: call(&it.call),
            call_expr_span: it.call_expr_span,
            macro_decl: definition(&it.macro_decl),
        }),
        Stmt::Continue(it) => copy!(Stmt::Continue, it, {}),
        Stmt::Break(it) => copy!(Stmt::Break, it, {}),
        Stmt::Do(it) => copy!(Stmt::Do, it, { call: call(&it.call) }),
    }
}

fn body<'a>(nodes: &[Stmt<'a>]) -> Vec<Stmt<'a>> {
    nodes.iter().map(statement).collect()
}

fn definition<'a>(it: &Spanned<ast::Macro<'a>>) -> Spanned<ast::Macro<'a>> {
    let (args, defaults) = (it.args.iter().map(target).collect(), it.defaults.iter().map(value).collect());
    Spanned::new(ast::Macro { name: it.name, args, defaults, body: body(&it.body) }, it.span())
}

/// What is assigned to.
fn target<'a>(node: &Expr<'a>) -> Expr<'a> {
    match node {
        Expr::List(it) => copy!(Expr::List, it, { items: it.items.iter().map(target).collect() }),
        Expr::Tuple(it) => copy!(Expr::Tuple, it, { items: it.items.iter().map(target).collect() }),
        other => value(other),
    }
}

/// A value that is only held or passed on. It is measured where it is made.
fn value<'a>(node: &Expr<'a>) -> Expr<'a> {
    let may_grow = match node {
        Expr::List(_) | Expr::Tuple(_) | Expr::Map(_) => node.as_const().is_none(),
        Expr::BinOp(it) => matches!(it.op, BinOpKind::Add | BinOpKind::Mul),
        Expr::Filter(it) => !SELECT.contains(&it.name) && !GIVE_TEXT.contains(&it.name),
        // A macro gives text, and `loop()` and `super()` must stand alone in their tags.
        Expr::Call(it) => match &it.expr {
            Expr::Var(function) => !matches!(function.id, "loop" | "super"),
            Expr::GetAttr(method) => method.name != "get",
            _ => true,
        },
        Expr::Slice(_) => true,
        _ => false,
    };
    if may_grow { walked(node) } else { unmeasured(node) }
}

/// A value that the engine may compare, hash or print whole.
fn walked<'a>(node: &Expr<'a>) -> Expr<'a> {
    if is_constant(node) { unmeasured(node) } else { filtered(MEASURED, unmeasured(node), node.span()) }
}

fn is_constant(node: &Expr<'_>) -> bool {
    matches!(node, Expr::Const(_))
}

fn filtered<'a>(name: &'static str, expr: Expr<'a>, span: Span) -> Expr<'a> {
    Expr::Filter(Spanned::new(ast::Filter { name, expr: Some(expr), args: Vec::new() }, span))
}

fn unmeasured<'a>(node: &Expr<'a>) -> Expr<'a> {
    match node {
        Expr::Var(it) => copy!(Expr::Var, it, { id: it.id }),
        Expr::Const(it) => copy!(Expr::Const, it, { value: it.value.clone() }),
        Expr::Slice(it) => copy!(Expr::Slice, it, {
            expr: indexed(&it.expr),
            start: it.start.as_ref().map(value),
            stop: it.stop.as_ref().map(value),
            step: it.step.as_ref().map(value),
        }),
        Expr::UnaryOp(it) => copy!(Expr::UnaryOp, it, {
            op: match it.op {
                UnaryOpKind::Not => UnaryOpKind::Not,
                UnaryOpKind::Neg => UnaryOpKind::Neg,
            },
            expr: value(&it.expr),
        }),
        Expr::BinOp(it) => operation(it),
        Expr::Compare(it) => copy!(Expr::Compare, it, {
            expr: walked(&it.expr),
            ops: it.ops.iter().map(|next| ast::CompareOp { op: next.op, expr: walked(&next.expr) }).collect(),
        }),
        Expr::IfExpr(it) => copy!(Expr::IfExpr, it, {
            test_expr: value(&it.test_expr),
            true_expr: value(&it.true_expr),
            false_expr: it.false_expr.as_ref().map(value),
        }),
        Expr::Filter(it) => {
            let operand = if SELECT.contains(&it.name) { value } else { walked };
            copy!(Expr::Filter, it, { name: it.name, expr: it.expr.as_ref().map(operand), args: arguments(&it.args, operand) })
        }
        Expr::Test(it) => {
            let operand = if it.args.is_empty() && !matches!(it.name, "lower" | "upper") { value } else { walked };
            let argument = if it.name == "in" { value } else { walked };
            copy!(Expr::Test, it, { name: it.name, expr: operand(&it.expr), args: arguments(&it.args, argument) })
        }
        Expr::GetAttr(it) => copy!(Expr::GetAttr, it, { expr: value(&it.expr), name: it.name }),
        Expr::GetItem(it) => {
            let is_by_name = matches!(&it.subscript_expr, Expr::Const(key) if key.value.as_str().is_some());
            let expr = if is_by_name { value(&it.expr) } else { indexed(&it.expr) };
            copy!(Expr::GetItem, it, { expr, subscript_expr: walked(&it.subscript_expr) })
        }
        Expr::Call(it) => Expr::Call(call(it)),
        Expr::List(it) => copy!(Expr::List, it, { items: it.items.iter().map(value).collect() }),
        Expr::Tuple(it) => copy!(Expr::Tuple, it, { items: it.items.iter().map(value).collect() }),
        Expr::Map(it) => copy!(Expr::Map, it, {
            keys: it.keys.iter().map(walked).collect(),
            values: it.values.iter().map(value).collect(),
        }),
    }
}

fn operation<'a>(it: &Spanned<ast::BinOp<'a>>) -> Expr<'a> {
    use BinOpKind::*;
    let (left, right) = match it.op {
        In => {
            return copy!(Expr::Test, it, { name: FOUND_IN, expr: value(&it.left), args: vec![CallArg::Pos(value(&it.right))] });
        }
        // What `~` gives is text, which the engine counts.
        Concat if matches!(&it.left, Expr::BinOp(left) if matches!(left.op, Concat)) => {
            (value(&it.left), walked(&it.right))
        }
        Concat => (walked(&it.left), walked(&it.right)),
        // A comparison ends with the smaller side.
        Eq | Ne | Lt | Lte | Gt | Gte if !is_constant(&it.left) && !is_constant(&it.right) => {
            (walked(&it.left), value(&it.right))
        }
        Eq | Ne | Lt | Lte | Gt | Gte | ScAnd | ScOr | Add | Sub | Mul | Div | FloorDiv | Rem | Pow => {
            (value(&it.left), value(&it.right))
        }
    };
    copy!(Expr::BinOp, it, { op: it.op, left, right })
}

/// `([x] | INDEXED)[0]`. The engine charges for each item of a list that a filter gives, and `x` may be a long one.
fn indexed<'a>(node: &Expr<'a>) -> Expr<'a> {
    let list = filtered(INDEXED, copy!(Expr::List, node, { items: vec![value(node)] }), node.span());
    copy!(Expr::GetItem, node, { expr: list, subscript_expr: copy!(Expr::Const, node, { value: 0.into() }) })
}

/// A macro only holds its arguments, and a method may walk them.
fn call<'a>(it: &Spanned<ast::Call<'a>>) -> Spanned<ast::Call<'a>> {
    let argument = if matches!(it.expr, Expr::Var(_)) { value } else { walked };
    Spanned::new(ast::Call { expr: value(&it.expr), args: arguments(&it.args, argument) }, it.span())
}

fn arguments<'a>(given: &[CallArg<'a>], copy: fn(&Expr<'a>) -> Expr<'a>) -> Vec<CallArg<'a>> {
    let argument = |argument: &CallArg<'a>| match argument {
        CallArg::Pos(node) => CallArg::Pos(copy(node)),
        CallArg::Kwarg(name, node) => CallArg::Kwarg(name, copy(node)),
        CallArg::PosSplat(node) => CallArg::PosSplat(walked(node)),
        CallArg::KwargSplat(node) => CallArg::KwargSplat(walked(node)),
    };
    given.iter().map(argument).collect()
}
