//! How a value stays data in rendered text that is then parsed.
//!
//! Each character of a value that the parser would act on is swapped for a private-use one, and swapped back after
//! parsing. Unlike quoting, this holds wherever the value lands: bare, inside quotes, or in a macro's output.

use std::collections::BTreeSet;

const PRIVATE_USE: std::ops::Range<u32> = 0xF_0000..0x10_FF00;
const BLOCK: u32 = 256;

/// A block of private-use characters: one for each of the first 255 code points, and a last that stands for nothing.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Marks(u32);

impl Marks {
    /// A block that none of `texts` uses, unless they use every one.
    pub(crate) fn unused_in(texts: &[&str]) -> Option<Self> {
        let characters = texts.iter().filter(|text| !text.is_ascii()).flat_map(|text| text.chars());
        let used: BTreeSet<_> = characters.map(|c| u32::from(c) / BLOCK).collect();
        PRIVATE_USE.step_by(BLOCK as usize).find(|start| !used.contains(&(start / BLOCK))).map(Self)
    }

    fn mark(self, offset: u32) -> char {
        char::from_u32(self.0 + offset).unwrap_or(char::REPLACEMENT_CHARACTER)
    }

    /// Takes up room for the parser, and is gone afterwards.
    pub(crate) fn nothing(self) -> char {
        self.mark(BLOCK - 1)
    }

    pub(crate) fn hide(self, text: &str, special: fn(char) -> bool) -> String {
        text.chars().map(|c| if u32::from(c) < BLOCK - 1 && special(c) { self.mark(c.into()) } else { c }).collect()
    }

    pub(crate) fn reveal(self, text: &str) -> String {
        if text.is_ascii() { text.to_owned() } else { text.chars().filter_map(|c| self.original(c)).collect() }
    }

    /// Takes the white space off both ends, hidden or not. A value that is all white space stays, as an empty one.
    pub(crate) fn trim(self, text: &str) -> String {
        let trimmed = text.trim();
        let rest = trimmed.trim_start_matches(self.nothing());
        let kept = rest.trim_matches(|c| self.original(c).is_some_and(char::is_whitespace));
        let marked = rest.len() < trimmed.len() || (kept.is_empty() && !trimmed.is_empty());
        marked.then(|| self.nothing()).into_iter().chain(kept.chars()).collect()
    }

    fn original(self, c: char) -> Option<char> {
        match u32::from(c).checked_sub(self.0).map(u8::try_from) {
            Some(Ok(u8::MAX)) => None,
            Some(Ok(offset)) => Some(char::from(offset)),
            _ => Some(c),
        }
    }
}
