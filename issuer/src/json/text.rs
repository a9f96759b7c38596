//! Between JSON strings and the text that they stand for.

use std::borrow::Cow;

use super::{elements, members};

/// The characters of a valid JSON string, given with its quotes. It is UTF-8, but for a lone surrogate, which takes
/// the three bytes that UTF-8 would give it.
pub fn unescape(string: &[u8]) -> Cow<'_, [u8]> {
    let mut rest = string.get(1..string.len().saturating_sub(1)).unwrap_or_default();
    if memchr::memchr(b'\\', rest).is_none() {
        return Cow::Borrowed(rest);
    }
    let mut out = Vec::with_capacity(rest.len());
    while let Some(at) = memchr::memchr(b'\\', rest) {
        out.extend_from_slice(&rest[..at]);
        rest = &rest[at..];
        let Some(mut code) = code_unit(rest) else {
            out.extend(rest.get(1).map(|letter| match letter {
                b'b' => 8,
                b'f' => 12,
                b'n' => b'\n',
                b'r' => b'\r',
                b't' => b'\t',
                other => *other,
            }));
            rest = rest.get(2..).unwrap_or_default();
            continue;
        };
        rest = &rest[6..];
        if let (0xD800..0xDC00, Some(low @ 0xDC00..0xE000)) = (code, code_unit(rest)) {
            code = 0x10000 + ((code - 0xD800) << 10) + (low - 0xDC00);
            rest = &rest[6..];
        }
        match char::from_u32(code) {
            Some(character) => out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes()),
            None => out.extend([0xED, 0x80 | (code >> 6 & 0x3F) as u8, 0x80 | (code & 0x3F) as u8]),
        }
    }
    out.extend_from_slice(rest);
    Cow::Owned(out)
}

/// The value of the `\uXXXX` that `text` starts with.
fn code_unit(text: &[u8]) -> Option<u32> {
    let digits = text.strip_prefix(b"\\u")?.get(..4)?;
    digits.iter().try_fold(0, |code, digit| Some(code << 4 | char::from(*digit).to_digit(16)?))
}

/// Appends `text` as a JSON string, escaping only what must be.
pub fn push_quoted(out: &mut Vec<u8>, mut text: &[u8]) {
    out.push(b'"');
    loop {
        let (plain, rest) = text.split_at(plain_length(text));
        out.extend_from_slice(plain);
        let Some((&byte, rest)) = rest.split_first() else { break };
        match byte {
            b'"' | b'\\' => out.extend([b'\\', byte]),
            8 => out.extend(b"\\b"),
            12 => out.extend(b"\\f"),
            b'\n' => out.extend(b"\\n"),
            b'\r' => out.extend(b"\\r"),
            b'\t' => out.extend(b"\\t"),
            _ => out.extend(format!("\\u{byte:04x}").bytes()),
        }
        text = rest;
    }
    out.push(b'"');
}

/// How much of the text needs no escape. A chunk is tested without branches, which lets it be tested at once.
fn plain_length(text: &[u8]) -> usize {
    let is_plain = |byte: &u8| (*byte >= 0x20) & (*byte != b'"') & (*byte != b'\\');
    let chunks = text.as_chunks::<16>().0.iter();
    let length = chunks.take_while(|chunk| chunk.iter().fold(true, |all, byte| all & is_plain(byte))).count() * 16;
    length + text[length..].iter().take_while(|byte| is_plain(byte)).count()
}

pub fn quoted(text: &str) -> Vec<u8> {
    let mut out = Vec::with_capacity(text.len() + 2);
    push_quoted(&mut out, text.as_bytes());
    out
}

/// Appends the text that a value is known by: a string's characters however escaped, a number's digits, and the
/// compact JSON of an array or an object. Stored fingerprints depend on it, so it never changes.
pub fn push_identity(out: &mut Vec<u8>, value: &[u8]) {
    match value.first() {
        Some(b'"') => out.extend_from_slice(&unescape(value)),
        _ => push_compact(out, value),
    }
}

/// [`push_identity`] as a string, for names and keys.
pub fn identity(value: &[u8]) -> String {
    let mut text = Vec::new();
    push_identity(&mut text, value);
    String::from_utf8_lossy(&text).into_owned()
}

/// Appends a value with no spaces, and with only the escapes that it needs.
pub fn push_compact(out: &mut Vec<u8>, value: &[u8]) {
    match value.first() {
        Some(b'"') => push_quoted(out, &unescape(value)),
        Some(b'[') => {
            out.push(b'[');
            for (index, element) in elements(value).enumerate() {
                out.extend((index > 0).then_some(b','));
                push_compact(out, element);
            }
            out.push(b']');
        }
        Some(b'{') => {
            out.push(b'{');
            for (index, (key, value)) in members(value).enumerate() {
                out.extend((index > 0).then_some(b','));
                push_compact(out, key);
                out.push(b':');
                push_compact(out, value);
            }
            out.push(b'}');
        }
        _ => out.extend_from_slice(value),
    }
}
