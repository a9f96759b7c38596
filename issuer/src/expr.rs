//! JMESPath expressions over items.

use std::borrow::Cow;

use jmespath::ast::Ast;

use crate::json::{self, Item};

/// A compiled expression. A plain field path is followed in the item's bytes, with no JMESPath.
#[derive(Debug)]
pub struct Expr {
    compiled: jmespath::Expression<'static>,
    path: Option<Vec<String>>,
}

impl Expr {
    pub fn new(text: &str) -> Result<Self, String> {
        let compiled = jmespath::compile(text).map_err(|error| error.to_string())?;
        Ok(Self { path: field_path(compiled.as_ast()), compiled })
    }

    /// The result as JSON on one line, `null` for no match. What the expression only selects is as it was written.
    pub fn eval<'a>(&self, item: Item<'a>) -> Result<Cow<'a, [u8]>, String> {
        if let Some([first, rest @ ..]) = self.path.as_deref() {
            let found =
                item.get(first).and_then(|top| rest.iter().try_fold(top, |value, name| json::field(value, name)));
            return Ok(Cow::Borrowed(found.unwrap_or(b"null")));
        }
        let tree: jmespath::Variable = serde_json::from_slice(item.text).map_err(|error| error.to_string())?;
        let result = self.compiled.search(tree).map_err(|error| error.reason.to_string())?;
        Ok(Cow::Owned(result.to_string().into_bytes()))
    }
}

fn field_path(ast: &Ast) -> Option<Vec<String>> {
    match ast {
        Ast::Field { name, .. } => Some(vec![name.clone()]),
        Ast::Subexpr { lhs, rhs, .. } => Some([field_path(lhs)?, field_path(rhs)?].concat()),
        _ => None,
    }
}
