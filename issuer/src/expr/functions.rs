//! JMESPath's functions, on JSON text. None builds a tree of its arguments, which would take many times their memory.

use std::{borrow::Cow, cmp::Ordering};

use jmespath::ast::Ast;

use super::{
    Number,
    budget::Budget,
    eval::{NULL, Outcome, Subject, boolean, eval, slice},
    value::{equal, kind, order},
};
use crate::json::{self, elements, members, unescape};

/// Floats hold every whole number up to this.
const EXACT_FLOATS: f64 = (1_u64 << 53) as f64;

/// A key with its quotes, and its value.
type Field<'a> = (&'a [u8], &'a [u8]);

pub fn call(name: &str, nodes: &[Ast], subject: Subject<'_>, budget: &Budget) -> Outcome<'static> {
    let called = || match (name, nodes) {
        ("map", [Ast::Expref { ast, .. }, list]) => {
            let list = eval(list, subject, budget)?;
            budget.array(array(&list)?.map(|element| eval(ast, Subject::Value(element), budget)))
        }
        ("sort_by" | "min_by" | "max_by", [list, Ast::Expref { ast, .. }]) => {
            ordered(name, &eval(list, subject, budget)?, ast, budget)
        }
        ("sort" | "min" | "max", [list]) => {
            ordered(name, &eval(list, subject, budget)?, &Ast::Identity { offset: 0 }, budget)
        }
        ("map", _) => Err("takes an expression and an array, as in map(&price, offers)".into()),
        ("sort_by" | "min_by" | "max_by", _) => {
            Err(format!("takes an array and an expression, as in {name}(offers, &price)"))
        }
        _ => {
            let values = nodes.iter().map(|node| eval(node, subject, budget)).collect::<Result<Vec<_>, _>>()?;
            of_values(name, &values.iter().map(AsRef::as_ref).collect::<Vec<_>>(), budget)
        }
    };
    called().map_err(|cause| format!("{name}(): {cause}"))
}

fn of_values(name: &str, values: &[&[u8]], budget: &Budget) -> Outcome<'static> {
    let same = |value| budget.own(Cow::Borrowed(value));
    match (name, values) {
        ("abs", [value]) => Ok(float(number(value)?.to_f64().abs())),
        ("ceil", [value]) => Ok(float(number(value)?.to_f64().ceil())),
        ("floor", [value]) => Ok(float(number(value)?.to_f64().floor())),
        ("avg", [list]) => {
            let sum = array(list)?.map(|value| number(value).map(Number::to_f64)).sum::<Result<f64, _>>()?;
            Ok(float(sum / elements(list).count() as f64))
        }
        ("sum", [list]) => array(list)?.try_fold(Number::ZERO, |sum, value| Ok(sum + number(value)?)).map(written),
        ("contains", [text @ [b'"', ..], part @ [b'"', ..]]) => {
            Ok(boolean(memchr::memmem::find(&unescape(text), &unescape(part)).is_some()))
        }
        ("contains", [[b'"', ..], _]) => Ok(boolean(false)),
        ("contains", [list @ [b'[', ..], wanted]) => {
            budget.walk(elements(list).count().saturating_mul(wanted.len()))?;
            Ok(boolean(elements(list).any(|element| equal(element, wanted))))
        }
        ("starts_with", [text, start]) => Ok(boolean(string(text)?.starts_with(&string(start)?))),
        ("ends_with", [text, end]) => Ok(boolean(string(text)?.ends_with(&string(end)?))),
        ("join", [glue, list]) => {
            let (glue, mut text) = (string(glue)?, Vec::new());
            for (index, element) in array(list)?.enumerate() {
                budget.make(glue.len() + element.len())?;
                text.extend_from_slice(if index > 0 { &glue } else { &[] });
                text.extend_from_slice(&string(element)?);
            }
            quoted(&text, budget)
        }
        ("keys", [object]) => budget.array(fields(&[object], budget)?.iter().map(|(key, _)| Ok(key_text(key)))),
        ("values", [object]) => budget.array(fields(&[object], budget)?.iter().map(|(_, value)| Ok(value))),
        ("merge", [_, ..]) => {
            budget.object(fields(values, budget)?.iter().map(|(key, value)| Ok((key_text(key), value))))
        }
        ("length", [text @ [b'"', ..]]) => Ok(written(String::from_utf8_lossy(&unescape(text)).chars().count())),
        ("length", [list @ [b'[', ..]]) => Ok(written(elements(list).count())),
        ("length", [object @ [b'{', ..]]) => Ok(written(fields(&[object], budget)?.len())),
        ("length", [other]) => Err(needs("a string, an array or an object", other)),
        ("not_null", [_, ..]) => values.iter().find(|value| **value != b"null").map_or(Ok(NULL), |value| same(*value)),
        ("reverse", [text @ [b'"', ..]]) => {
            quoted(String::from_utf8_lossy(&unescape(text)).chars().rev().collect::<String>().as_bytes(), budget)
        }
        ("reverse", [list @ [b'[', ..]]) => slice(list, None, None, -1, budget),
        ("contains", [other, _]) | ("reverse", [other]) => Err(needs("a string or an array", other)),
        ("to_array", [list @ [b'[', ..]]) => same(list),
        ("to_array", [value]) => budget.array([Ok(value)].into_iter()),
        ("to_number", [text @ [b'"', ..]]) => Ok(parsed(unescape(text).trim_ascii()).map_or(NULL, written)),
        ("to_number", [value]) => Number::parse(value).map_or(Ok(NULL), |_| same(value)),
        ("to_string", [text @ [b'"', ..]]) => same(text),
        ("to_string", [value]) => {
            let mut text = Vec::new();
            json::push_identity(&mut text, value);
            quoted(&text, budget)
        }
        ("type", [value]) => quoted(kind(value).rsplit(' ').next().unwrap_or_default().as_bytes(), budget),
        _ => Err(format!("does not take {} arguments", values.len())),
    }
}

/// Sorts, or picks the least or the greatest, by keys that are all numbers or all strings.
fn ordered(name: &str, list: &[u8], by: &Ast, budget: &Budget) -> Outcome<'static> {
    let mut first_kind = None;
    let mut keyed = array(list)?.map(|element| {
        let key = eval(by, Subject::Value(element), budget)?;
        match kind(&key) {
            found @ ("a number" | "a string") if *first_kind.get_or_insert(found) == found => Ok((key, element)),
            _ => Err(needs(first_kind.unwrap_or("a number or a string"), &key)),
        }
    });
    if name.starts_with("sort") {
        budget.walk(list.len().saturating_mul(elements(list).count().max(1).ilog2() as usize))?;
        // Exact numbers and floats together have no total order, so numbers are sorted as floats.
        let float = |key: &[u8]| str::from_utf8(key).ok()?.parse::<f64>().ok();
        let compare = |a: &[u8], b: &[u8]| match a.first() {
            Some(b'"') => order(a, b).unwrap_or(Ordering::Equal),
            _ => float(a).partial_cmp(&float(b)).unwrap_or(Ordering::Equal),
        };
        if name == "sort" {
            let mut all = budget.collect(keyed.map(|pair| pair.map(|(_, element)| element)))?;
            all.sort_by(|a, b| compare(a, b));
            return budget.array(all.into_iter().map(Ok));
        }
        let mut all = budget.collect(keyed)?;
        all.sort_by(|(a, _), (b, _)| compare(a, b));
        return budget.array(all.into_iter().map(|(_, element)| Ok(element)));
    }
    let Some(mut best) = keyed.next().transpose()? else { return Ok(NULL) };
    let wanted = if name.starts_with("min") { Ordering::Less } else { Ordering::Greater };
    for pair in keyed {
        let pair = pair?;
        budget.walk(best.0.len())?;
        if order(&pair.0, &best.0) == Some(wanted) {
            best = pair;
        }
    }
    budget.own(Cow::Borrowed(best.1))
}

/// Of all these objects, sorted by key. The last of a repeated key wins.
fn fields<'a>(objects: &[&'a [u8]], budget: &Budget) -> Result<Vec<Field<'a>>, String> {
    if let Some(other) = objects.iter().find(|value| !value.starts_with(b"{")) {
        return Err(needs("an object", other));
    }
    let mut all = budget.collect(objects.iter().flat_map(|object| members(object)).map(Ok))?;
    all.reverse();
    all.sort_by(|(a, _), (b, _)| unescape(a).cmp(&unescape(b)));
    all.dedup_by(|(a, _), (b, _)| unescape(a) == unescape(b));
    Ok(all)
}

fn key_text(key: &[u8]) -> Vec<u8> {
    json::quoted(&String::from_utf8_lossy(&unescape(key)))
}

fn needs(wanted: &str, found: &[u8]) -> String {
    format!("needs {wanted}, and was given {}", kind(found))
}

fn array(value: &[u8]) -> Result<impl Iterator<Item = &[u8]>, String> {
    if value.starts_with(b"[") { Ok(elements(value)) } else { Err(needs("an array", value)) }
}

fn string(value: &[u8]) -> Result<Cow<'_, [u8]>, String> {
    if value.starts_with(b"\"") { Ok(unescape(value)) } else { Err(needs("a string", value)) }
}

fn number(value: &[u8]) -> Result<Number, String> {
    Number::parse(value).ok_or_else(|| needs("a number", value))
}

/// A finite number in text, with its digits.
fn parsed(text: &[u8]) -> Option<Number> {
    let float = str::from_utf8(text).ok()?.parse::<f64>().ok().filter(|float| float.is_finite())?;
    Some(Number::parse(text).unwrap_or(Number::Float(float)))
}

fn written(number: impl ToString) -> Cow<'static, [u8]> {
    Cow::Owned(number.to_string().into_bytes())
}

/// floor(2.5) is 2, not 2.0.
fn float(value: f64) -> Cow<'static, [u8]> {
    if value.fract() == 0.0 && value.abs() <= EXACT_FLOATS {
        written(value as i64)
    } else {
        written(Number::Float(value))
    }
}

fn quoted(text: &[u8], budget: &Budget) -> Outcome<'static> {
    let escapes = text.iter().filter(|byte| matches!(byte, ..b' ' | b'"' | b'\\')).count();
    budget.make(text.len() + escapes)?;
    let mut out = Vec::new();
    json::push_quoted(&mut out, String::from_utf8_lossy(text).as_bytes());
    Ok(Cow::Owned(out))
}
