//! Cuts JSON text into records where it lies: lines, objects on many lines, or the elements of an array.

mod lines;

use std::{io, mem};

use bytes::Bytes;

use self::lines::{Before, Brackets, Line};
use super::{
    decoder::{Decoder, File, text},
    inflate::{Content, fill, is_last},
    records::Collector,
};
use crate::{block::MAX_ITEM_BYTES, json::Fault};

/// A record that is too long is skipped, so that the next ones are issued, but no further than this.
const MAX_SKIPPED_BYTES: usize = 256 << 20;

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    /// Before the first record, or after an array: Scrapy's `-o` appends a second array to the first.
    Start,
    Lines,
    /// Among an array's elements.
    Array(Brackets),
    /// In an object on many lines.
    Object(Brackets),
}

pub(super) struct Json {
    content: Content,
    named_json: bool,
    mode: Mode,
    before: Before,
    /// How much of the unfinished record has been looked at, and how many lines that ends.
    looked: usize,
    lines: u64,
    after_return: bool,
    /// How much of the unfinished record has been dropped for its length, and how it began.
    dropped: Option<(usize, Bytes)>,
}

impl Decoder for Json {
    fn read(&mut self, bytes: usize, records: &mut Collector) -> io::Result<bool> {
        let result = fill(&mut records.text, &mut self.content, bytes);
        let cannot_wait = is_last(&result) || records.text.len() - records.start > MAX_ITEM_BYTES;
        while self.advance(records, cannot_wait) {}
        self.limit_length(records)?;
        if matches!(result, Ok(false)) {
            self.end(records)?;
        }
        result
    }
}

impl Json {
    pub fn new(content: Content, file: &File) -> Self {
        Self {
            content: text(content, None),
            named_json: file.name.ends_with(".json") || file.name.contains(".json."),
            mode: Mode::Start,
            before: Before::Nothing,
            looked: 0,
            lines: 0,
            after_return: false,
            dropped: None,
        }
    }

    /// Looks at the new text in the current mode. Gives true if the mode changed.
    fn advance(&mut self, records: &mut Collector, cannot_wait: bool) -> bool {
        match self.mode {
            Mode::Start => self.choose_mode(records, cannot_wait),
            Mode::Lines => self.split_lines(records, cannot_wait),
            Mode::Array(brackets) => self.split_array(records, brackets),
            Mode::Object(brackets) => self.find_object_end(records, brackets),
        }
    }

    fn choose_mode(&mut self, records: &mut Collector, cannot_wait: bool) -> bool {
        skip_space(records);
        let is_array = match &records.text[records.start..] {
            [] => return false,
            [0xef, 0xbb, 0xbf, ..] => {
                records.start += 3;
                return true;
            }
            [0xef] | [0xef, 0xbb] if !cannot_wait => return false,
            [b'[', rest @ ..] => match rest.trim_ascii_start().first() {
                None if !cannot_wait && rest.len() < 4096 => return false,
                next => self.named_json || matches!(next, None | Some(b'{' | b']')),
            },
            _ => false,
        };
        self.mode = if is_array { Mode::Array(Brackets::default()) } else { Mode::Lines };
        records.start += usize::from(is_array);
        true
    }

    fn split_lines(&mut self, records: &mut Collector, cannot_wait: bool) -> bool {
        while let Some(found) = memchr::memchr2(b'\n', b'\r', &records.text[records.start + self.looked..]) {
            self.looked += found;
            let (line, after) = records.text[records.start..].split_at(self.looked);
            let is_return = after[0] == b'\r';
            let ends_crlf = !is_return && self.after_return && line.is_empty() && self.dropped.is_none();
            let judged =
                if self.dropped.is_some() { Some(Line::Record) } else { self.before.judge(line, after, cannot_wait) };
            let Some(judged) = judged else { return false };
            if judged == Line::StartsObject {
                (self.mode, self.looked, self.after_return) = (Mode::Object(Brackets::default()), 0, false);
                return true;
            }
            (self.lines, self.after_return) = (u64::from(!ends_crlf), is_return);
            self.finish_line(records, judged);
        }
        self.looked = records.text.len() - records.start;
        false
    }

    fn finish_line(&mut self, records: &mut Collector, judged: Line) {
        if judged == Line::Nested {
            let text = Bytes::copy_from_slice(records.text[records.start..][..self.looked].trim_ascii());
            records.reject("not an item, but part of a larger value that is not JSON".into(), text);
            records.start += mem::take(&mut self.looked);
        }
        self.finish_record(records, 1);
    }

    fn split_array(&mut self, records: &mut Collector, mut brackets: Brackets) -> bool {
        loop {
            if self.looked == 0 && self.dropped.is_none() {
                skip_space(records);
            }
            let Some(&byte) = records.text.get(records.start + self.looked) else { break };
            if matches!(byte, b',' | b']') && brackets.is_outside() {
                self.finish_record(records, 1);
                if byte == b']' {
                    self.mode = Mode::Start;
                    return true;
                }
            } else {
                brackets.pass(byte);
                self.lines += u64::from(byte == b'\n');
                self.looked += 1;
            }
        }
        self.mode = Mode::Array(brackets);
        false
    }

    fn find_object_end(&mut self, records: &mut Collector, mut brackets: Brackets) -> bool {
        while let Some(&byte) = records.text.get(records.start + self.looked) {
            brackets.pass(byte);
            self.lines += u64::from(byte == b'\n');
            self.looked += 1;
            if byte == b'}' && brackets.is_outside() {
                self.finish_record(records, 0);
                self.mode = Mode::Lines;
                return true;
            }
        }
        self.mode = Mode::Object(brackets);
        false
    }

    /// The unfinished record is what has been looked at. A separator of this many bytes follows it.
    fn finish_record(&mut self, records: &mut Collector, separator: usize) {
        let end = records.start + mem::take(&mut self.looked);
        let from_start = lines::trim_start(&records.text[records.start..end]);
        let first = end - from_start.len();
        let range = first..first + from_start.trim_ascii_end().len();
        match self.dropped.take() {
            Some((_, text)) => records.reject_and_keep_file(Fault::TooLong.to_string(), text),
            None if range.is_empty() => {}
            None => records.push(range),
        }
        records.start = (end + separator).min(records.text.len());
        records.line += mem::take(&mut self.lines);
    }

    fn limit_length(&mut self, records: &mut Collector) -> io::Result<()> {
        let unfinished = &records.text[records.start..];
        if self.dropped.is_none() && unfinished.len() <= MAX_ITEM_BYTES {
            return Ok(());
        }
        let (length, _) = self.dropped.get_or_insert_with(|| (0, Bytes::copy_from_slice(&unfinished[..200])));
        *length += unfinished.len();
        records.drop_unfinished();
        self.looked = 0;
        if *length > MAX_SKIPPED_BYTES {
            return Err(io::Error::other(format!("a record is {}", Fault::TooLong)));
        }
        Ok(())
    }

    fn end(&mut self, records: &mut Collector) -> io::Result<()> {
        match self.mode {
            Mode::Start => Ok(()),
            Mode::Lines => {
                let judged = self.before.judge(&records.text[records.start..], b"", true);
                self.finish_line(records, judged.filter(|_| self.dropped.is_none()).unwrap_or(Line::Record));
                Ok(())
            }
            Mode::Array(brackets) => {
                if brackets.depth == 0 {
                    self.finish_record(records, 0);
                }
                Err(io::Error::other("the JSON array is not closed"))
            }
            Mode::Object(_) => Err(io::Error::other("the JSON object that starts on this line is not closed")),
        }
    }
}

fn skip_space(records: &mut Collector) {
    while let Some(&byte) = records.text.get(records.start).filter(|byte| byte.is_ascii_whitespace()) {
        records.line += u64::from(byte == b'\n');
        records.start += 1;
    }
}
