//! Validates one item and notes where its top-level members are, in a single pass.

use super::walk::string_end;

/// How deep an item's arrays and objects may nest.
pub const MAX_DEPTH: usize = 512;

/// A top-level member of an item, as offsets from the item's first byte. The key includes its quotes.
#[derive(Clone, Copy, Debug)]
pub struct Member {
    pub(super) key: (u32, u32),
    pub(super) value: (u32, u32),
    pub(super) key_has_escapes: bool,
}

/// Why some text is not an item.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("not a JSON object")]
    NotAnObject,
    #[error("not UTF-8 at byte {0}; save the file as UTF-8")]
    Encoding(usize),
    #[error("not JSON: expected {expected} at byte {at}")]
    Syntax { expected: &'static str, at: usize },
    #[error("nested deeper than the limit of {MAX_DEPTH} levels")]
    TooDeep,
    #[error("longer than the limit of 32 MiB")]
    TooLong,
}

/// Checks that `text`, which has no space around it and is under 4 GiB, is one JSON object, and appends its members.
/// Gives true if it needs [`tidy`] before it can be written as a line.
pub fn scan(text: &[u8], members: &mut Vec<Member>) -> Result<bool, Fault> {
    if text.first() != Some(&b'{') {
        return Err(Fault::NotAnObject);
    }
    let mut scanner = Scanner { text, untidy: false, escaped: false, high_bits: 0 };
    let end = scanner.object(0, 1, Some(members))?;
    if end != text.len() {
        return Err(expected("the end of the item", end));
    }
    if scanner.high_bits & HIGH != 0 {
        std::str::from_utf8(text).map_err(|error| Fault::Encoding(error.valid_up_to() + 1))?;
    }
    Ok(scanner.untidy)
}

/// Whether `text` is one JSON value, such as an item may hold.
pub fn is_value(text: &[u8]) -> bool {
    let text = text.trim_ascii();
    let mut scanner = Scanner { text, untidy: false, escaped: false, high_bits: 0 };
    scanner.value(0, 1) == Ok(text.len()) && std::str::from_utf8(text).is_ok()
}

/// Appends a scanned item with Python's `NaN` and `Infinity` as `null`, and without line breaks and their indents.
pub fn tidy(text: &[u8], out: &mut Vec<u8>) {
    let mut at = 0;
    while let Some(&byte) = text.get(at) {
        if byte == b'"' {
            let end = string_end(text, at);
            out.extend_from_slice(&text[at..end]);
            at = end;
        } else if let Some(word) = NON_FINITE.iter().find(|word| text[at..].starts_with(word)) {
            out.extend_from_slice(b"null");
            at += word.len();
        } else if matches!(byte, b'\n' | b'\r') {
            at = text.len() - text[at..].trim_ascii_start().len();
        } else {
            out.push(byte);
            at += 1;
        }
    }
}

const NON_FINITE: [&[u8]; 3] = [b"NaN", b"Infinity", b"-Infinity"];
const ONES: u64 = u64::MAX / 255;
const HIGH: u64 = ONES * 0x80;

#[cold]
fn expected(expected: &'static str, at: usize) -> Fault {
    Fault::Syntax { expected, at: at + 1 }
}

/// Each method takes the offset at which its token starts, and gives the one just past it.
struct Scanner<'a> {
    text: &'a [u8],
    untidy: bool,
    escaped: bool,
    /// The OR of the strings' bytes: an item that is all ASCII needs no UTF-8 check.
    high_bits: u64,
}

impl Scanner<'_> {
    #[inline(always)]
    fn byte(&self, at: usize) -> u8 {
        self.text.get(at).copied().unwrap_or(0)
    }

    #[inline(always)]
    fn space(&mut self, mut at: usize) -> usize {
        loop {
            match self.byte(at) {
                b'!'.. => return at,
                b' ' | b'\t' => {}
                b'\n' | b'\r' => self.untidy = true,
                _ => return at,
            }
            at += 1;
        }
    }

    #[inline(always)]
    fn value(&mut self, at: usize, depth: usize) -> Result<usize, Fault> {
        match self.byte(at) {
            b'"' => self.string(at),
            b'{' => self.object(at, depth + 1, None),
            b'[' => self.array(at, depth + 1),
            b'0'..=b'9' => self.number(at),
            b'-' if self.byte(at + 1) != b'I' => self.number(at + 1),
            _ => self.word(at),
        }
    }

    fn object(&mut self, at: usize, depth: usize, mut members: Option<&mut Vec<Member>>) -> Result<usize, Fault> {
        if depth > MAX_DEPTH {
            return Err(Fault::TooDeep);
        }
        let mut at = self.space(at + 1);
        if self.byte(at) == b'}' {
            return Ok(at + 1);
        }
        loop {
            if self.byte(at) != b'"' {
                return Err(expected("a key in double quotes", at));
            }
            self.escaped = false;
            let key_end = self.string(at)?;
            let key_has_escapes = self.escaped;
            let colon = self.space(key_end);
            if self.byte(colon) != b':' {
                return Err(expected("a colon", colon));
            }
            let start = self.space(colon + 1);
            let end = self.value(start, depth)?;
            if let Some(members) = &mut members {
                let (key, value) = ((at as u32, key_end as u32), (start as u32, end as u32));
                members.push(Member { key, value, key_has_escapes });
            }
            at = self.space(end);
            match self.byte(at) {
                b',' => at = self.space(at + 1),
                b'}' => return Ok(at + 1),
                _ => return Err(expected("a comma or }", at)),
            }
        }
    }

    fn array(&mut self, at: usize, depth: usize) -> Result<usize, Fault> {
        if depth > MAX_DEPTH {
            return Err(Fault::TooDeep);
        }
        let mut at = self.space(at + 1);
        if self.byte(at) == b']' {
            return Ok(at + 1);
        }
        loop {
            let end = self.value(at, depth)?;
            at = self.space(end);
            match self.byte(at) {
                b',' => at = self.space(at + 1),
                b']' => return Ok(at + 1),
                _ => return Err(expected("a comma or ]", at)),
            }
        }
    }

    #[inline(always)]
    fn string(&mut self, at: usize) -> Result<usize, Fault> {
        let mut at = at + 1;
        loop {
            // Eight bytes at a time: the lowest flagged byte is the first quote, backslash or control character.
            while let Some(chunk) = self.text.get(at..).and_then(<[u8]>::first_chunk) {
                let word = u64::from_le_bytes(*chunk);
                self.high_bits |= word;
                let below = |word: u64, limit: u64| word.wrapping_sub(ONES * limit) & !word;
                let flags = (below(word ^ (ONES * 0x02), 0x21) | below(word ^ (ONES * 0x5c), 1)) & HIGH;
                if flags != 0 {
                    at += flags.trailing_zeros() as usize / 8;
                    break;
                }
                at += 8;
            }
            match self.byte(at) {
                b'"' => return Ok(at + 1),
                b'\\' => at = self.escape(at)?,
                0..0x20 => return Err(expected("a closing quote", at)),
                byte => {
                    self.high_bits |= u64::from(byte);
                    at += 1;
                }
            }
        }
    }

    #[inline(always)]
    fn escape(&mut self, at: usize) -> Result<usize, Fault> {
        self.escaped = true;
        match self.text.get(at + 1..) {
            Some([b'u', a, b, c, d, ..]) if [a, b, c, d].iter().fold(true, |all, x| all & x.is_ascii_hexdigit()) => {
                Ok(at + 6)
            }
            Some([b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..]) => Ok(at + 2),
            _ => Err(expected("an escape such as \\n or \\u00e9", at)),
        }
    }

    fn number(&self, at: usize) -> Result<usize, Fault> {
        let mut at = if self.byte(at) == b'0' { at + 1 } else { self.digits(at)? };
        if self.byte(at) == b'.' {
            at = self.digits(at + 1)?;
        }
        if matches!(self.byte(at), b'e' | b'E') {
            at = self.digits(at + 1 + usize::from(matches!(self.byte(at + 1), b'+' | b'-')))?;
        }
        Ok(at)
    }

    #[inline(always)]
    fn digits(&self, start: usize) -> Result<usize, Fault> {
        let mut at = start;
        while self.byte(at).is_ascii_digit() {
            at += 1;
        }
        if at == start { Err(expected("a digit", at)) } else { Ok(at) }
    }

    fn word(&mut self, at: usize) -> Result<usize, Fault> {
        let rest = self.text.get(at..).unwrap_or_default();
        if rest.starts_with(b"true") || rest.starts_with(b"null") {
            return Ok(at + 4);
        }
        if rest.starts_with(b"false") {
            return Ok(at + 5);
        }
        self.untidy = true;
        let word = NON_FINITE.iter().find(|word| rest.starts_with(word));
        word.map(|word| at + word.len()).ok_or_else(|| expected("a value", at))
    }
}
