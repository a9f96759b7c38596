//! Walks an expression's syntax tree. Every value along the way is JSON text.

use std::borrow::Cow;

use jmespath::ast::{Ast, Comparator};

use super::{
    functions,
    value::{equal, is_true, order, push_array, push_object},
};
use crate::json::{self, Item, elements};

pub type Outcome<'a> = Result<Cow<'a, [u8]>, String>;

pub const NULL: Cow<'static, [u8]> = Cow::Borrowed(b"null");

/// What `@` stands for. An item's fields are found without reading it again.
#[derive(Clone, Copy)]
pub enum Subject<'a> {
    Item(Item<'a>),
    Value(&'a [u8]),
}

pub fn eval<'a>(node: &Ast, subject: Subject<'a>) -> Outcome<'a> {
    let text = match subject {
        Subject::Item(item) => item.text,
        Subject::Value(text) => text,
    };
    let found = |value: Option<&'a [u8]>| value.map_or(NULL, Cow::Borrowed);
    Ok(match node {
        Ast::Identity { .. } => Cow::Borrowed(text),
        Ast::Literal { value, .. } => Cow::Owned(value.to_string().into_bytes()),
        Ast::Field { name, .. } => found(match subject {
            Subject::Item(item) => item.get(name),
            Subject::Value(text) => json::field(text, name),
        }),
        Ast::Index { idx, .. } => {
            let from_end = || elements(text).count().checked_sub(idx.unsigned_abs() as usize);
            found(usize::try_from(*idx).ok().or_else(from_end).and_then(|index| elements(text).nth(index)))
        }
        Ast::Subexpr { lhs, rhs, .. } => match eval(lhs, subject)? {
            Cow::Borrowed(left) => eval(rhs, Subject::Value(left))?,
            Cow::Owned(left) => Cow::Owned(eval(rhs, Subject::Value(&left))?.into_owned()),
        },
        Ast::Or { lhs, rhs, .. } | Ast::And { lhs, rhs, .. } => {
            let left = eval(lhs, subject)?;
            if is_true(&left) == matches!(node, Ast::Or { .. }) { left } else { eval(rhs, subject)? }
        }
        Ast::Not { node, .. } => boolean(!is_true(&eval(node, subject)?)),
        Ast::Condition { predicate, then, .. } => {
            if is_true(&eval(predicate, subject)?) {
                eval(then, subject)?
            } else {
                NULL
            }
        }
        Ast::Comparison { comparator, lhs, rhs, .. } => {
            compare(comparator, &eval(lhs, subject)?, &eval(rhs, subject)?).map_or(NULL, boolean)
        }
        Ast::ObjectValues { node, .. } => match eval(node, subject)? {
            object if object.starts_with(b"{") => array(json::members(&object).map(|(_, value)| value)),
            _ => NULL,
        },
        Ast::Projection { lhs, rhs, .. } => match eval(lhs, subject)? {
            list if list.starts_with(b"[") => {
                let each = elements(&list).map(|element| eval(rhs, Subject::Value(element)));
                array(each.collect::<Result<Vec<_>, _>>()?.iter().filter(|value| **value != NULL))
            }
            _ => NULL,
        },
        Ast::Flatten { node, .. } => match eval(node, subject)? {
            list if list.starts_with(b"[") => array(elements(&list).flat_map(flattened)),
            _ => NULL,
        },
        Ast::Slice { step: 0, .. } => return Err("a slice's step cannot be 0".into()),
        Ast::Slice { start, stop, step, .. } if text.starts_with(b"[") => slice(text, *start, *stop, *step),
        Ast::Slice { .. } => NULL,
        Ast::MultiList { .. } | Ast::MultiHash { .. } if text == b"null" => NULL,
        Ast::MultiList { elements, .. } => {
            array(elements.iter().map(|node| eval(node, subject)).collect::<Result<Vec<_>, _>>()?)
        }
        Ast::MultiHash { elements, .. } => {
            let fields = elements.iter().map(|pair| Ok((json::quoted(&pair.key), eval(&pair.value, subject)?)));
            let mut out = Vec::new();
            push_object(&mut out, fields.collect::<Result<Vec<_>, String>>()?);
            Cow::Owned(out)
        }
        Ast::Function { name, args, .. } => functions::call(name, args, subject)?,
        Ast::Expref { .. } => return Err("& can only stand before a function's argument".into()),
    })
}

/// An array's elements, or any other value itself.
pub fn flattened(value: &[u8]) -> impl Iterator<Item = &[u8]> {
    elements(value).chain((!value.starts_with(b"[")).then_some(value))
}

fn boolean(holds: bool) -> Cow<'static, [u8]> {
    Cow::Borrowed(if holds { b"true" } else { b"false" })
}

fn array(values: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Cow<'static, [u8]> {
    let mut out = Vec::new();
    push_array(&mut out, values);
    Cow::Owned(out)
}

fn compare(comparator: &Comparator, left: &[u8], right: &[u8]) -> Option<bool> {
    Some(match comparator {
        Comparator::Equal => equal(left, right),
        Comparator::NotEqual => !equal(left, right),
        Comparator::LessThan => order(left, right)?.is_lt(),
        Comparator::LessThanEqual => order(left, right)?.is_le(),
        Comparator::GreaterThan => order(left, right)?.is_gt(),
        Comparator::GreaterThanEqual => order(left, right)?.is_ge(),
    })
}

/// As Python slices a list.
fn slice(list: &[u8], start: Option<i32>, stop: Option<i32>, step: i32) -> Cow<'static, [u8]> {
    let mut all: Vec<_> = elements(list).collect();
    let length = all.len() as i64;
    let place = |index: i32| {
        let index = if index < 0 { i64::from(index) + length } else { i64::from(index) };
        (if step < 0 { length - 1 - index } else { index }).clamp(0, length) as usize
    };
    if step < 0 {
        all.reverse();
    }
    let range = start.map_or(0, place)..stop.map_or(all.len(), place);
    array(all.get(range).unwrap_or_default().iter().step_by(step.unsigned_abs() as usize))
}
