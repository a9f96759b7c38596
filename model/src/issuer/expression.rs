//! Parses a JMESPath expression in a spec, and refuses one that is past the limits.

use std::mem;

use jmespath::ast::Ast;

use super::rules::Checked;
use crate::{Invalid, stack::on_large_stack};

const MAX_BYTES: usize = 4096;
const MAX_BRACKETS: usize = 64;
/// Of the syntax tree, in which a bracket takes up to three levels.
const MAX_DEPTH: usize = 200;
/// The parser recurses at most once for each byte, so up to this many need no stack of their own.
const SHORT_BYTES: usize = 64;
/// No item of a useful size is still within its limit after this many copies.
const MAX_COPIES: u64 = 1 << 20;

const TOO_LARGE: &str = "is past the limits of 4096 bytes and 64 levels of brackets, or has more than 200 operators one \
                         inside another; split it over several steps";

pub(crate) fn expression(field: &str, text: &str) -> Checked {
    parse_expression(text).map(drop).map_err(|message| Invalid::new(field, message))
}

/// The tree is shallow enough to be walked on any stack. An error follows the name of the field.
pub fn parse_expression(text: &str) -> Result<Ast, String> {
    let brackets = text.bytes().scan(0_usize, |depth, byte| {
        match byte {
            b'(' | b'[' | b'{' => *depth += 1,
            b')' | b']' | b'}' => *depth = depth.saturating_sub(1),
            _ => {}
        }
        Some(*depth)
    });
    if text.len() > MAX_BYTES || brackets.max().unwrap_or(0) > MAX_BRACKETS {
        return Err(TOO_LARGE.into());
    }
    let parse = || {
        let mut tree = jmespath::parse(text).map_err(|error| {
            format!(
                "{text:?} is not JMESPath: {} at column {}; put numbers in backticks (`0`), text in single quotes, and \
                 odd field names in double quotes",
                error.reason,
                error.column + 1
            )
        })?;
        if copies(&tree) > MAX_COPIES {
            return Err(format!("copies its value more than the limit of {MAX_COPIES} times; repeat @ less often"));
        }
        prepare(&mut tree, 0)?;
        Ok(tree)
    };
    if text.len() <= SHORT_BYTES {
        return parse();
    }
    on_large_stack(parse).map_err(|cause| format!("could not be parsed: {cause}"))?
}

/// Balances the chains, and checks the depth and the functions' names.
fn prepare(tree: &mut Ast, depth: usize) -> Result<(), String> {
    balance(tree);
    let children: Vec<&mut Ast> = match tree {
        _ if depth > MAX_DEPTH => return Err(TOO_LARGE.into()),
        Ast::Function { name, .. } if jmespath::DEFAULT_RUNTIME.get_function(name).is_none() => {
            return Err(format!("calls {name}(), which JMESPath lacks; correct the name"));
        }
        Ast::Function { args: nodes, .. } | Ast::MultiList { elements: nodes, .. } => nodes.iter_mut().collect(),
        Ast::MultiHash { elements, .. } => elements.iter_mut().map(|pair| &mut pair.value).collect(),
        Ast::Comparison { lhs, rhs, .. }
        | Ast::Condition { predicate: lhs, then: rhs, .. }
        | Ast::Projection { lhs, rhs, .. }
        | Ast::And { lhs, rhs, .. }
        | Ast::Or { lhs, rhs, .. }
        | Ast::Subexpr { lhs, rhs, .. } => vec![lhs, rhs],
        Ast::Expref { ast: node, .. }
        | Ast::Flatten { node, .. }
        | Ast::Not { node, .. }
        | Ast::ObjectValues { node, .. } => vec![node],
        Ast::Identity { .. } | Ast::Field { .. } | Ast::Index { .. } | Ast::Literal { .. } | Ast::Slice { .. } => {
            vec![]
        }
    };
    children.into_iter().try_for_each(|child| prepare(child, depth + 1))
}

/// `a || b || c` is parsed one level deeper for each link, and means the same however it is grouped. So do `&&` and `|`.
fn balance(tree: &mut Ast) {
    let join: fn(Box<Ast>, Box<Ast>) -> Ast = match tree {
        Ast::Or { .. } => |lhs, rhs| Ast::Or { offset: 0, lhs, rhs },
        Ast::And { .. } => |lhs, rhs| Ast::And { offset: 0, lhs, rhs },
        Ast::Subexpr { .. } => |lhs, rhs| Ast::Subexpr { offset: 0, lhs, rhs },
        _ => return,
    };
    let kind = mem::discriminant(tree);
    let (mut links, mut pending) = (Vec::new(), vec![mem::replace(tree, Ast::Identity { offset: 0 })]);
    while let Some(node) = pending.pop() {
        match (mem::discriminant(&node) == kind, node) {
            (true, Ast::Or { lhs, rhs, .. } | Ast::And { lhs, rhs, .. } | Ast::Subexpr { lhs, rhs, .. }) => {
                pending.extend([*rhs, *lhs]);
            }
            (_, link) => links.push(link),
        }
    }
    *tree = grouped(links, join);
}

fn grouped(mut links: Vec<Ast>, join: fn(Box<Ast>, Box<Ast>) -> Ast) -> Ast {
    if links.len() == 1 {
        return links.remove(0);
    }
    let right = links.split_off(links.len().div_ceil(2));
    join(Box::new(grouped(links, join)), Box::new(grouped(right, join)))
}

/// How many times the result is sure to hold the value that the expression is given.
fn copies(tree: &Ast) -> u64 {
    match tree {
        Ast::Identity { .. } => 1,
        Ast::MultiList { elements, .. } => elements.iter().map(copies).fold(0, u64::saturating_add),
        Ast::MultiHash { elements, .. } => elements.iter().map(|pair| copies(&pair.value)).fold(0, u64::saturating_add),
        // What one link makes is too large whether or not another keeps it.
        Ast::Subexpr { lhs, rhs, .. } => match (copies(lhs), copies(rhs)) {
            (left, right) if left.max(right) > MAX_COPIES => u64::MAX,
            (left, right) => left * right,
        },
        _ => 0,
    }
}
