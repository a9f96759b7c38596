//! Moves about in JSON that is known to be valid. Every value is a slice of it, with no space around.

use std::iter;

use super::unescape;

/// The offset just past the string that starts at `start`.
pub(super) fn string_end(text: &[u8], start: usize) -> usize {
    let mut at = start + 1;
    while let Some(found) = text.get(at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
        at += found;
        if text[at] == b'"' {
            return at + 1;
        }
        at += 2;
    }
    text.len()
}

/// Splits off the first key or value in `rest`, unless the array or object ends first.
fn next_value<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let start = rest.iter().position(|byte| !matches!(byte, b',' | b':') && !byte.is_ascii_whitespace())?;
    let text = &rest[start..];
    let (mut at, mut depth) = (0, 0_usize);
    while let Some(&byte) = text.get(at) {
        match byte {
            b'"' => at = string_end(text, at) - 1,
            b'{' | b'[' => depth += 1,
            b'}' | b']' | b',' | b':' | ..=b' ' if depth == 0 => break,
            b'}' | b']' => depth -= 1,
            _ => {}
        }
        at += 1;
    }
    *rest = &text[at..];
    (at > 0).then(|| &text[..at])
}

/// The elements of an array. Any other value has none.
pub fn elements(value: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut rest = value.strip_prefix(b"[").unwrap_or_default();
    iter::from_fn(move || next_value(&mut rest))
}

/// The keys, with their quotes, and the values of an object. Any other value has none.
pub fn members(value: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    let mut rest = value.strip_prefix(b"{").unwrap_or_default();
    iter::from_fn(move || Some((next_value(&mut rest)?, next_value(&mut rest)?)))
}

/// An object's value for `name`. The last of a repeated key wins, as in Python.
pub fn field<'a>(value: &'a [u8], name: &str) -> Option<&'a [u8]> {
    members(value).filter(|(key, _)| *unescape(key) == *name.as_bytes()).last().map(|(_, value)| value)
}
