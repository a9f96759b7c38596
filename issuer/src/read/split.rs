//! Cuts an input's text into records: lines, or the elements of a JSON array.

use std::{
    io::{self, Read},
    mem,
    ops::Range,
};

use bytes::Bytes;

use crate::{
    block::{MAX_ITEM_BYTES, Reject},
    json::Fault,
};

/// A record that is too long is skipped, so that the next ones are issued, but no further than this.
const MAX_SKIPPED_BYTES: usize = 256 << 20;

/// Records that have not been scanned yet.
#[derive(Default)]
pub(super) struct Records {
    pub text: Vec<u8>,
    /// Each with the line on which it starts.
    pub ranges: Vec<(u64, Range<usize>)>,
    pub too_long: Vec<Reject>,
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    /// Before the first record, or after an array: Scrapy's `-o` appends a second array to the first.
    Start,
    Lines,
    Array {
        depth: usize,
        in_string: bool,
        escaped: bool,
    },
    /// An object that is spread over lines, some of which would pass for items.
    Document,
}

pub(super) struct Splitter {
    records: Records,
    mode: Mode,
    named_json: bool,
    /// Where the unfinished record starts, and how far the text has been looked at.
    start: usize,
    at: usize,
    start_line: u64,
    line: u64,
    after_return: bool,
    /// How much of the unfinished record has been dropped for its length, and how it began.
    dropped: Option<(usize, Bytes)>,
    /// Records so far, those that an earlier run committed included.
    pub count: u64,
    committed: u64,
}

impl Splitter {
    pub fn new(name: &str, committed: u64) -> Self {
        let name = name.to_lowercase();
        Self {
            records: Records::default(),
            mode: Mode::Start,
            named_json: name.ends_with(".json") || name.contains(".json."),
            start: 0,
            at: 0,
            start_line: 1,
            line: 1,
            after_return: false,
            dropped: None,
            count: 0,
            committed,
        }
    }

    /// The size of the finished records.
    pub fn ready_bytes(&self) -> usize {
        self.start
    }

    /// Reads up to `bytes` more of the text. Gives false at its end.
    pub fn read(&mut self, text: &mut dyn Read, bytes: usize) -> io::Result<bool> {
        let buffer = &mut self.records.text;
        let mut filled = buffer.len();
        buffer.resize(filled + bytes, 0);
        let mut result = Ok(true);
        while filled < buffer.len() && matches!(result, Ok(true)) {
            result = text.read(&mut buffer[filled..]).inspect(|read| filled += read).map(|read| read > 0);
        }
        buffer.truncate(filled);
        let ended = matches!(result, Ok(false));
        while self.advance(ended) {}
        if self.mode == Mode::Document {
            return Err(io::Error::other("it holds an object on several lines; write JSON Lines or a JSON array"));
        }
        self.limit_length()?;
        if ended {
            self.end()?;
        }
        result
    }

    /// Hands over the finished records.
    pub fn take(&mut self) -> Records {
        let rest = self.records.text.split_off(self.start);
        (self.at, self.start) = (self.at - self.start, 0);
        mem::replace(&mut self.records, Records { text: rest, ..Records::default() })
    }

    /// Forgets the unfinished record, after damage.
    pub fn abandon(&mut self) {
        self.records.text.truncate(self.start);
        (self.at, self.mode, self.dropped) = (self.start, Mode::Start, None);
    }

    /// The line on which the unfinished record starts.
    pub fn start_line(&self) -> u64 {
        self.start_line
    }

    /// Looks at the new text in the current mode. Gives true if the mode changed.
    fn advance(&mut self, ended: bool) -> bool {
        match self.mode {
            Mode::Start => self.choose_mode(ended),
            Mode::Lines => self.split_lines(),
            Mode::Document => false,
            Mode::Array { depth, in_string, escaped } => self.split_array(depth, in_string, escaped),
        }
    }

    fn choose_mode(&mut self, ended: bool) -> bool {
        while let Some(&byte) = self.records.text.get(self.at).filter(|byte| byte.is_ascii_whitespace()) {
            self.line += u64::from(byte == b'\n');
            self.at += 1;
        }
        (self.start, self.start_line) = (self.at, self.line);
        let is_array = match &self.records.text[self.at..] {
            [] => return false,
            [0xef, 0xbb, 0xbf, ..] => {
                self.at += 3;
                return true;
            }
            [0xef] | [0xef, 0xbb] if !ended => return false,
            rest @ [b'{', ..] if self.named_json && self.count == 0 => match memchr::memchr(b'\n', rest) {
                None if !ended && rest.len() < 4096 => return false,
                Some(end) if matches!(rest[..end].trim_ascii_end(), [.., b'{' | b'[']) => {
                    self.mode = Mode::Document;
                    return false;
                }
                _ => false,
            },
            [b'[', rest @ ..] => match rest.trim_ascii_start().first() {
                None if !ended && rest.len() < 4096 => return false,
                next => self.named_json || matches!(next, None | Some(b'{' | b']')),
            },
            _ => false,
        };
        self.mode = if is_array { Mode::Array { depth: 0, in_string: false, escaped: false } } else { Mode::Lines };
        self.at += usize::from(is_array);
        self.start = self.at;
        true
    }

    fn split_lines(&mut self) -> bool {
        while let Some(found) = memchr::memchr2(b'\n', b'\r', &self.records.text[self.at..]) {
            let end = self.at + found;
            let is_return = self.records.text[end] == b'\r';
            let ends_crlf = !is_return && self.after_return && end == self.start && self.dropped.is_none();
            self.line += u64::from(!ends_crlf);
            self.after_return = is_return;
            self.finish_record(end);
        }
        self.at = self.records.text.len();
        false
    }

    fn split_array(&mut self, mut depth: usize, mut in_string: bool, mut escaped: bool) -> bool {
        while let Some(&byte) = self.records.text.get(self.at) {
            match byte {
                b'\n' => {
                    self.line += 1;
                    // No string holds a line break, so a missing quote spoils one element and not the rest.
                    (in_string, escaped) = (false, false);
                }
                _ if escaped => escaped = false,
                b'\\' if in_string => escaped = true,
                b'"' => in_string = !in_string,
                _ if in_string => {}
                b',' | b']' if depth == 0 => {
                    self.finish_record(self.at);
                    if byte == b']' {
                        self.mode = Mode::Start;
                        return true;
                    }
                    continue;
                }
                b'{' | b'[' => depth += 1,
                b'}' | b']' => depth = depth.saturating_sub(1),
                _ => {}
            }
            if self.at == self.start && self.dropped.is_none() && byte.is_ascii_whitespace() {
                (self.start, self.start_line) = (self.at + 1, self.line);
            }
            self.at += 1;
        }
        self.mode = Mode::Array { depth, in_string, escaped };
        false
    }

    /// The unfinished record ends at `end`, where its separator is.
    fn finish_record(&mut self, end: usize) {
        let whole = &self.records.text[self.start..end];
        // Files that were joined with `cat` have a byte-order mark at each seam.
        let from_start = whole.strip_prefix("\u{feff}".as_bytes()).unwrap_or(whole).trim_ascii_start();
        let first = end - from_start.len();
        let range = first..first + from_start.trim_ascii_end().len();
        let dropped = self.dropped.take();
        if dropped.is_some() || !range.is_empty() {
            self.count += 1;
            match dropped {
                _ if self.count <= self.committed => {}
                None => self.records.ranges.push((self.start_line, range)),
                Some((_, text)) => {
                    let reason = Fault::TooLong.to_string();
                    self.records.too_long.push(Reject { line: self.start_line, stage: None, reason, text });
                }
            }
        }
        self.start = (end + 1).min(self.records.text.len());
        (self.at, self.start_line) = (self.start, self.line);
    }

    fn limit_length(&mut self) -> io::Result<()> {
        let unfinished = &self.records.text[self.start..];
        if self.dropped.is_none() && unfinished.len() <= MAX_ITEM_BYTES {
            return Ok(());
        }
        let (length, _) = self.dropped.get_or_insert_with(|| (0, Bytes::copy_from_slice(&unfinished[..200])));
        *length += unfinished.len();
        self.records.text.truncate(self.start);
        self.at = self.start;
        if *length > MAX_SKIPPED_BYTES {
            return Err(io::Error::other(format!("a record is {}", Fault::TooLong)));
        }
        Ok(())
    }

    fn end(&mut self) -> io::Result<()> {
        let mode = mem::replace(&mut self.mode, Mode::Start);
        if matches!(mode, Mode::Lines | Mode::Array { depth: 0, .. }) {
            self.finish_record(self.records.text.len());
        }
        match mode {
            Mode::Array { .. } => Err(io::Error::other("the JSON array is not closed")),
            _ => Ok(()),
        }
    }
}
