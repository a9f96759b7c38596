//! What JMESPath asks of a value, answered from its valid JSON text.

use std::{cmp::Ordering, collections::BTreeMap};

use super::Number;
use crate::json::{elements, members, unescape};

/// The value's type, as a message names it.
pub fn kind(value: &[u8]) -> &'static str {
    match value.first() {
        Some(b'"') => "a string",
        Some(b'[') => "an array",
        Some(b'{') => "an object",
        Some(b't' | b'f') => "a boolean",
        Some(b'n') | None => "null",
        Some(_) => "a number",
    }
}

/// All but null, false, and an empty string, array or object. Zero is true.
pub fn is_true(value: &[u8]) -> bool {
    match value {
        b"null" | b"false" | b"\"\"" => false,
        [b'[' | b'{', inside @ .., _] => !inside.trim_ascii_start().is_empty(),
        _ => true,
    }
}

/// The order of two numbers, or of two strings by code point. The specification leaves strings unordered, but Python's
/// JMESPath orders them, and people compare dates that way.
pub fn order(a: &[u8], b: &[u8]) -> Option<Ordering> {
    match (a.first(), b.first()) {
        (Some(b'"'), Some(b'"')) => Some(unescape(a).cmp(&unescape(b))),
        _ => Some(Number::parse(a)?.compare(Number::parse(b)?)),
    }
}

pub fn equal(a: &[u8], b: &[u8]) -> bool {
    match (a.first(), b.first()) {
        _ if a == b => true,
        (Some(b'['), Some(b'[')) => {
            elements(a).count() == elements(b).count() && elements(a).zip(elements(b)).all(|(a, b)| equal(a, b))
        }
        (Some(b'{'), Some(b'{')) => {
            let [a, b] = [a, b].map(|o| members(o).map(|(k, v)| (unescape(k), v)).collect::<BTreeMap<_, _>>());
            a.keys().eq(b.keys()) && a.values().zip(b.values()).all(|(a, b)| equal(a, b))
        }
        _ => order(a, b) == Some(Ordering::Equal),
    }
}

pub fn push_array(out: &mut Vec<u8>, values: impl IntoIterator<Item = impl AsRef<[u8]>>) {
    out.push(b'[');
    for (index, value) in values.into_iter().enumerate() {
        out.extend((index > 0).then_some(b','));
        out.extend_from_slice(value.as_ref());
    }
    out.push(b']');
}

/// The keys have their quotes.
pub fn push_object(out: &mut Vec<u8>, fields: impl IntoIterator<Item = (impl AsRef<[u8]>, impl AsRef<[u8]>)>) {
    out.push(b'{');
    for (index, (key, value)) in fields.into_iter().enumerate() {
        out.extend((index > 0).then_some(b','));
        out.extend_from_slice(key.as_ref());
        out.push(b':');
        out.extend_from_slice(value.as_ref());
    }
    out.push(b'}');
}
