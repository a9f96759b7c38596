//! Checks a JMESPath expression in a spec.

use jmespath::ast::Ast;

use super::rules::{Checked, require};
use crate::Invalid;

const MAX_EXPRESSION_BYTES: usize = 4096;
const MAX_EXPRESSION_DEPTH: usize = 64;

pub(crate) fn expression(field: &str, text: &str) -> Checked {
    let nesting = text.bytes().scan(0_usize, |depth, byte| {
        match byte {
            b'(' | b'[' | b'{' => *depth += 1,
            b')' | b']' | b'}' => *depth = depth.saturating_sub(1),
            _ => {}
        }
        Some(*depth)
    });
    let small = text.len() <= MAX_EXPRESSION_BYTES && nesting.max().unwrap_or(0) <= MAX_EXPRESSION_DEPTH;
    require(small, field, "is past the limits of 4096 bytes and 64 levels; split it over several steps")?;
    let tree = jmespath::parse(text).map_err(|error| {
        let message = format!(
            "{text:?} is not JMESPath: {} at column {}; put numbers in backticks (`0`), text in single quotes, and \
             odd field names in double quotes",
            error.reason,
            error.column + 1
        );
        Invalid::new(field, message)
    })?;
    match unknown_function(&tree) {
        Some(name) => Err(Invalid::new(field, format!("calls {name}(), which JMESPath lacks; correct the name"))),
        None => Ok(()),
    }
}

fn unknown_function(tree: &Ast) -> Option<&str> {
    match tree {
        Ast::Function { name, .. } if jmespath::DEFAULT_RUNTIME.get_function(name).is_none() => Some(name),
        Ast::Function { args: nodes, .. } | Ast::MultiList { elements: nodes, .. } => {
            nodes.iter().find_map(unknown_function)
        }
        Ast::MultiHash { elements, .. } => elements.iter().find_map(|pair| unknown_function(&pair.value)),
        Ast::Comparison { lhs, rhs, .. }
        | Ast::Condition { predicate: lhs, then: rhs, .. }
        | Ast::Projection { lhs, rhs, .. }
        | Ast::And { lhs, rhs, .. }
        | Ast::Or { lhs, rhs, .. }
        | Ast::Subexpr { lhs, rhs, .. } => unknown_function(lhs).or_else(|| unknown_function(rhs)),
        Ast::Expref { ast: node, .. }
        | Ast::Flatten { node, .. }
        | Ast::Not { node, .. }
        | Ast::ObjectValues { node, .. } => unknown_function(node),
        Ast::Identity { .. } | Ast::Field { .. } | Ast::Index { .. } | Ast::Literal { .. } | Ast::Slice { .. } => None,
    }
}
