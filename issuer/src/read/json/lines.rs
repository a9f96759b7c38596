//! Tells a line of JSON Lines, whole or cut short, from the first line of an object on many lines. Where the two cannot
//! be told apart the choice is the one that never takes a nested object for an item.

const MAX_LINES_AHEAD: usize = 1000;

/// Follows strings and brackets through text that may not be JSON.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Brackets {
    pub depth: usize,
    in_string: bool,
    escaped: bool,
}

impl Brackets {
    #[inline]
    pub fn pass(&mut self, byte: u8) {
        match byte {
            // No string holds a line break, so a missing quote spoils one record and not the rest.
            b'\n' => (self.in_string, self.escaped) = (false, false),
            _ if self.escaped => self.escaped = false,
            b'\\' if self.in_string => self.escaped = true,
            b'"' => self.in_string = !self.in_string,
            _ if self.in_string => {}
            b'{' | b'[' => self.depth += 1,
            b'}' | b']' => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
    }

    pub fn is_outside(self) -> bool {
        self.depth == 0 && !self.in_string
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Line {
    /// A record of its own, good or bad, or a blank line.
    Record,
    StartsObject,
    /// An object inside a value whose start was not JSON.
    Nested,
}

/// The last line that was not blank.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Before {
    /// There was none, or it ended an object on many lines.
    Nothing,
    /// It had braces at both ends.
    Item,
    /// It was no item, and a value could follow it.
    Opening,
    Other,
}

impl Before {
    /// Judges the next line by the text `after` it, and moves on to it. None means that more text is needed.
    #[inline]
    pub fn judge(&mut self, line: &[u8], after: &[u8], cannot_wait: bool) -> Option<Line> {
        if *self == Self::Item && matches!(line, [b'{', .., b'}']) {
            return Some(Line::Record);
        }
        let trimmed = trim_start(line).trim_ascii_end();
        let ahead = Ahead { text: after, cannot_wait };
        let judged = match trimmed.first() {
            None => return Some(Line::Record),
            Some(b'{') if *self == Self::Opening && is_nested(line, ahead)? => Line::Nested,
            Some(b'{') if self.starts_object(trimmed, ahead)? => Line::StartsObject,
            Some(_) => Line::Record,
        };
        *self = match (judged, trimmed) {
            (Line::StartsObject, _) => Self::Nothing,
            (Line::Record, [b'{', .., b'}']) => Self::Item,
            _ if wants_value(trimmed) => Self::Opening,
            _ => Self::Other,
        };
        Some(judged)
    }

    fn starts_object(self, line: &[u8], ahead: Ahead<'_>) -> Option<bool> {
        // This spares the first line of each file of JSON Lines the count of its brackets.
        if !wants_value(line) && ahead.line().is_some_and(|(second, _)| trim_start(second).starts_with(b"{")) {
            return Some(false);
        }
        let mut brackets = Brackets::default();
        line.iter().for_each(|byte| brackets.pass(*byte));
        if brackets.depth == 0 || brackets.in_string {
            return Some(false);
        }
        let (second, ahead) = ahead.line()?;
        Some(match trim_start(second).first() {
            None => false,
            Some(b'{') if !wants_value(line) => false,
            Some(b'{') if is_indented(second) || wants_value(second) => true,
            Some(b'{') if self == Self::Item && trim_start(ahead.line()?.0).is_empty() => false,
            Some(b'{') => goes_on_as_one_value(ahead)?,
            Some(b'"' | b'[' | b']' | b'}' | b',' | b':') => true,
            Some(_) => self != Self::Item || is_indented(second),
        })
    }
}

/// For the text after an object on a line of its own. More such lines, with no commas, are JSON Lines unless a bracket
/// closes them.
fn goes_on_as_one_value(mut ahead: Ahead<'_>) -> Option<bool> {
    for objects in 0..MAX_LINES_AHEAD {
        let line;
        (line, ahead) = ahead.line()?;
        match trim_start(line).first() {
            Some(b'{') => {}
            Some(b',' | b']' | b'}' | b'"') => return Some(true),
            other => return Some(other.is_none() && objects == 0),
        }
    }
    Some(false)
}

fn is_nested(line: &[u8], ahead: Ahead<'_>) -> Option<bool> {
    Some(is_indented(line) || matches!(trim_start(ahead.line()?.0), [b',' | b']' | b'}', ..]))
}

fn is_indented(line: &[u8]) -> bool {
    matches!(line, [b' ' | b'\t', ..])
}

fn wants_value(line: &[u8]) -> bool {
    matches!(line.trim_ascii_end(), [.., b'[' | b',' | b':'])
}

/// Files that were joined with `cat` have a byte-order mark at each seam.
pub(super) fn trim_start(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text).trim_ascii_start()
}

/// The text after a line, as far as it has been read.
#[derive(Clone, Copy)]
struct Ahead<'a> {
    text: &'a [u8],
    cannot_wait: bool,
}

impl<'a> Ahead<'a> {
    /// The next line that is not blank, or an empty one at the end. None means that more text is needed.
    fn line(mut self) -> Option<(&'a [u8], Self)> {
        while let Some(end) = memchr::memchr2(b'\n', b'\r', self.text) {
            let line = &self.text[..end];
            self.text = &self.text[end + 1..];
            if !trim_start(line).is_empty() {
                return Some((line, self));
            }
        }
        self.cannot_wait.then_some((self.text, Self { text: b"", ..self }))
    }
}
