//! JMESPath expressions over items. They are evaluated on the item's bytes, so only the values that an expression
//! names are looked at, and what it selects stays as it was written.

mod budget;
mod eval;
mod functions;
mod number;
mod value;

#[cfg(test)]
mod tests;

use std::borrow::Cow;

use jmespath::ast::Ast;

pub(crate) use self::{
    eval::flattened,
    number::Number,
    value::{is_true, kind, order, push_array, push_object},
};
use crate::json::Item;

/// A compiled expression.
#[derive(Debug)]
pub struct Expr(Ast);

impl Expr {
    pub fn new(text: &str) -> Result<Self, String> {
        sluice_model::issuer::parse_expression(text).map(Self)
    }

    /// The result as JSON on one line, `null` for no match. What the expression only selects is as it was written.
    pub fn eval<'a>(&self, item: Item<'a>) -> Result<Cow<'a, [u8]>, String> {
        eval::eval(&self.0, eval::Subject::Item(item), &budget::Budget::new(item.text.len()))
    }
}
