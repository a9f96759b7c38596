//! Walks an expression's syntax tree. Every value along the way is JSON text.

use std::borrow::Cow;

use jmespath::ast::{Ast, Comparator};

use super::{
    budget::Budget,
    functions,
    value::{equal, is_true, order},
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

/// Whoever asks for a value may walk it, so each is paid for as it is handed over.
pub fn eval<'a>(node: &Ast, subject: Subject<'a>, budget: &Budget) -> Outcome<'a> {
    let result = apply(node, subject, budget)?;
    budget.walk(result.len())?;
    Ok(result)
}

fn apply<'a>(node: &Ast, subject: Subject<'a>, budget: &Budget) -> Outcome<'a> {
    let text = match subject {
        Subject::Item(item) => item.text,
        Subject::Value(text) => text,
    };
    let of = |node| eval(node, subject, budget);
    match node {
        Ast::Identity { .. } => Ok(Cow::Borrowed(text)),
        Ast::Literal { value, .. } => Ok(Cow::Owned(value.to_string().into_bytes())),
        Ast::Field { name, .. } => Ok(found(match subject {
            Subject::Item(item) => item.get(name),
            Subject::Value(text) => budget.walk(text.len()).map(|()| json::field(text, name))?,
        })),
        Ast::Index { idx, .. } => budget.walk(text.len()).map(|()| index(text, *idx)),
        Ast::Subexpr { lhs, rhs, .. } => match of(lhs)? {
            Cow::Borrowed(left) => apply(rhs, Subject::Value(left), budget),
            Cow::Owned(left) => apply(rhs, Subject::Value(&left), budget).and_then(|right| budget.own(right)),
        },
        Ast::Or { lhs, rhs, .. } | Ast::And { lhs, rhs, .. } => match of(lhs)? {
            left if is_true(&left) == matches!(node, Ast::Or { .. }) => Ok(left),
            _ => apply(rhs, subject, budget),
        },
        Ast::Not { node, .. } => of(node).map(|value| boolean(!is_true(&value))),
        Ast::Condition { predicate, then, .. } if is_true(&of(predicate)?) => apply(then, subject, budget),
        Ast::Condition { .. } => Ok(NULL),
        Ast::Comparison { comparator, lhs, rhs, .. } => {
            Ok(compare(comparator, &of(lhs)?, &of(rhs)?).map_or(NULL, boolean))
        }
        Ast::ObjectValues { node, .. } => match of(node)? {
            object if object.starts_with(b"{") => budget.array(json::members(&object).map(|(_, value)| Ok(value))),
            _ => Ok(NULL),
        },
        Ast::Projection { lhs, rhs, .. } => match of(lhs)? {
            list if list.starts_with(b"[") => {
                let each = elements(&list).map(|element| eval(rhs, Subject::Value(element), budget));
                budget.array(each.filter(|value| !value.as_ref().is_ok_and(|value| *value == NULL)))
            }
            _ => Ok(NULL),
        },
        Ast::Flatten { node, .. } => match of(node)? {
            list if list.starts_with(b"[") => budget.array(elements(&list).flat_map(flattened).map(Ok)),
            _ => Ok(NULL),
        },
        Ast::Slice { step: 0, .. } => Err("a slice's step cannot be 0".into()),
        Ast::Slice { start, stop, step, .. } if text.starts_with(b"[") => slice(text, *start, *stop, *step, budget),
        Ast::Slice { .. } => Ok(NULL),
        Ast::MultiList { .. } | Ast::MultiHash { .. } if text == b"null" => Ok(NULL),
        Ast::MultiList { elements, .. } => budget.array(elements.iter().map(of)),
        Ast::MultiHash { elements, .. } => {
            budget.object(elements.iter().map(|pair| Ok((json::quoted(&pair.key), of(&pair.value)?))))
        }
        Ast::Function { name, args, .. } => functions::call(name, args, subject, budget),
        Ast::Expref { .. } => Err("& can only stand before a function's argument".into()),
    }
}

fn found(value: Option<&[u8]>) -> Cow<'_, [u8]> {
    value.map_or(NULL, Cow::Borrowed)
}

fn index(list: &[u8], index: i32) -> Cow<'_, [u8]> {
    let from_end = || elements(list).count().checked_sub(index.unsigned_abs() as usize);
    found(usize::try_from(index).ok().or_else(from_end).and_then(|index| elements(list).nth(index)))
}

/// An array's elements, or any other value itself.
pub fn flattened(value: &[u8]) -> impl Iterator<Item = &[u8]> {
    elements(value).chain((!value.starts_with(b"[")).then_some(value))
}

pub fn boolean(holds: bool) -> Cow<'static, [u8]> {
    Cow::Borrowed(if holds { b"true" } else { b"false" })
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
pub fn slice(list: &[u8], start: Option<i32>, stop: Option<i32>, step: i32, budget: &Budget) -> Outcome<'static> {
    budget.walk(list.len())?;
    let length = elements(list).count();
    // Counted from the end where the step goes backwards.
    let place = |index: i32| {
        let (index, length) = (i64::from(index), length as i64);
        let index = if index < 0 { index + length } else { index };
        (if step < 0 { length - 1 - index } else { index }).clamp(0, length) as usize
    };
    let (start, stop, stride) = (start.map_or(0, place), stop.map_or(length, place), step.unsigned_abs() as usize);
    if step > 0 {
        return budget.array(elements(list).take(stop).skip(start).step_by(stride).map(Ok));
    }
    let taken = budget.collect(elements(list).take(length - start).skip(length - stop).map(Ok))?;
    budget.array(taken.into_iter().rev().step_by(stride).map(Ok))
}
