//! Parses CSV text row by row, and says where its quotes are not in order.

use csv_core::{ReadRecordResult, ReaderBuilder};

pub(super) struct Rows {
    parser: csv_core::Reader,
    delimiter: u8,
    cells: Vec<u8>,
    ends: Vec<usize>,
}

pub(super) struct Row<'a> {
    /// As it stands in the file, without its line end.
    pub raw: &'a [u8],
    /// The bytes and the lines that it takes, with its line end.
    pub length: usize,
    pub lines: u64,
    delimiter: u8,
    cells: &'a [u8],
    ends: &'a [usize],
}

impl Rows {
    pub fn new(delimiter: u8) -> Self {
        let parser = ReaderBuilder::new().delimiter(delimiter).build();
        Self { parser, delimiter, cells: vec![0; 1024], ends: vec![0; 64] }
    }

    /// The row that `text` starts with, unless the text ends first. A blank line is a row with no cells.
    pub fn first<'a>(&'a mut self, text: &'a [u8]) -> Option<Row<'a>> {
        // Files that were joined with `cat` have a byte-order mark at each seam.
        let start = if text.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 };
        let (mut at, mut written, mut count) = (start, 0, 0);
        if matches!(text.get(at)?, b'\r' | b'\n') {
            at += 1;
        } else {
            self.parser.reset();
            loop {
                // The parser takes no text for the end of the file.
                let rest = text.get(at..).filter(|rest| !rest.is_empty())?;
                let (result, read, bytes, ends) =
                    self.parser.read_record(rest, &mut self.cells[written..], &mut self.ends[count..]);
                (at, written, count) = (at + read, written + bytes, count + ends);
                match result {
                    ReadRecordResult::Record => break,
                    ReadRecordResult::OutputFull => self.cells.resize(self.cells.len() * 2, 0),
                    ReadRecordResult::OutputEndsFull => self.ends.resize(self.ends.len() * 2, 0),
                    ReadRecordResult::InputEmpty | ReadRecordResult::End => return None,
                }
            }
        }
        let raw = &text[start..at - 1];
        let length = at + usize::from(text[at - 1] == b'\r' && *text.get(at)? == b'\n');
        let (cells, ends) = (&self.cells[..written], &self.ends[..count]);
        Some(Row { raw, length, lines: line_ends(raw) + 1, delimiter: self.delimiter, cells, ends })
    }
}

impl<'a> Row<'a> {
    pub fn cells(&self) -> impl ExactSizeIterator<Item = &'a [u8]> + use<'a> {
        let (cells, mut start) = (self.cells, 0);
        self.ends.iter().map(move |end| &cells[std::mem::replace(&mut start, *end)..*end])
    }

    pub fn is_blank(&self) -> bool {
        self.cells.trim_ascii_start().is_empty()
    }

    /// Whether text follows the closing quote of a cell. The parser lets that pass, and drops the quotes.
    pub fn has_stray_quote(&self) -> bool {
        let mut quotes = memchr::memchr_iter(b'"', self.raw).peekable();
        let mut is_open = false;
        while let Some(at) = quotes.next() {
            if !is_open {
                is_open = at == 0 || self.raw[at - 1] == self.delimiter;
            } else if quotes.next_if_eq(&(at + 1)).is_none() {
                if self.raw[at + 1..].iter().find(|byte| **byte != b' ').is_some_and(|byte| *byte != self.delimiter) {
                    return true;
                }
                is_open = false;
            }
        }
        false
    }
}

pub(super) fn line_ends(text: &[u8]) -> u64 {
    memchr::memchr2_iter(b'\n', b'\r', text).filter(|at| !text[*at..].starts_with(b"\r\n")).count() as u64
}

/// The text after its first line.
pub(super) fn after_line(text: &[u8]) -> &[u8] {
    let rest = &text[memchr::memchr2(b'\n', b'\r', text).unwrap_or(text.len())..];
    rest.strip_prefix(b"\r\n").or(rest.get(1..)).unwrap_or_default()
}
