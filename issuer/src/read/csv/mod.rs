//! Turns CSV rows into records: the header names the fields, every value is text, and an empty cell is null.

mod header;
mod rows;

use std::io;

use bytes::Bytes;
use sluice_model::issuer::CsvInput;

use self::{
    header::Header,
    rows::{Row, Rows},
};
use super::{
    decoder::{Decoder, File, text},
    inflate::{Content, fill, is_last},
    records::Collector,
};
use crate::{block::MAX_ITEM_BYTES, json};

/// How much of a file is looked at before any row is given, so that a small one is read or refused whole.
const SAMPLE_BYTES: usize = 1 << 20;

const NOT_UTF8: &str = "not UTF-8; save the file as CSV UTF-8, or set csv.encoding, such as windows-1252";
const OPEN_QUOTE: &str = "a quote in this row is not closed; close it, and double each quote inside a cell";

pub(super) struct Csv {
    content: Content,
    settings: CsvInput,
    is_tsv: bool,
    /// What has been read, and how much of that is done with.
    text: Vec<u8>,
    done: usize,
    /// How the content ended, once it has.
    ending: Option<io::Result<bool>>,
    table: Option<(Header, Rows)>,
}

impl Csv {
    pub fn new(content: Content, file: &File) -> Self {
        let settings = file.reading.csv.clone().unwrap_or_default();
        let (content, is_tsv) = (text(content, settings.encoding()), file.name.ends_with(".tsv"));
        Self { content, settings, is_tsv, text: Vec::new(), done: 0, ending: None, table: None }
    }

    fn read_more(&mut self, bytes: usize) -> io::Result<bool> {
        self.text.drain(..std::mem::take(&mut self.done));
        if self.text.len() > MAX_ITEM_BYTES {
            return Err(io::Error::other(format!("this row is {}, or {OPEN_QUOTE}", json::Fault::TooLong)));
        }
        let result = fill(&mut self.text, &mut self.content, bytes);
        if !is_last(&result) {
            return result;
        }
        // The last row may lack its line end. After damage it may lack more.
        self.text.extend(result.is_ok().then_some(b'\n'));
        self.ending = Some(result);
        Ok(true)
    }

    /// Adds rows until they make about `bytes`, which gives true, or until no whole row is left.
    fn add_rows(&mut self, bytes: usize, records: &mut Collector) -> io::Result<bool> {
        if self.table.is_none() && (self.text.len() >= SAMPLE_BYTES || self.ending.is_some()) {
            self.read_header(records)?;
        }
        let Some((header, rows)) = &mut self.table else { return Ok(false) };
        let enough = records.ready_bytes() + bytes;
        records.text.reserve((bytes + bytes / 8).min((self.text.len() - self.done) * 2));
        while let Some(row) = rows.first(&self.text[self.done..]) {
            // Scrapy's `-o` appends a second header, and so does `cat`.
            if !row.is_blank() && row.raw != header.raw {
                if header.is_another(|| row.cells()) {
                    return Err(io::Error::other(
                        "this row is another header, with other columns; split the file here",
                    ));
                }
                add_row(header, &row, records)?;
            }
            (self.done, records.line) = (self.done + row.length, records.line + row.lines);
            if records.ready_bytes() >= enough {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn read_header(&mut self, records: &mut Collector) -> io::Result<()> {
        let sample = &self.text[..self.text.len().min(SAMPLE_BYTES)];
        match Header::find(sample, &self.settings, self.is_tsv) {
            Ok(Some(header)) => {
                (self.done, records.line) = (header.length, header.lines + 1);
                let rows = Rows::new(header.delimiter);
                self.table = Some((header, rows));
                Ok(())
            }
            Ok(None) if sample.len() < SAMPLE_BYTES => Ok(()),
            Ok(None) => Err(io::Error::other(format!("it has no header within the limit of 1 MiB, or {OPEN_QUOTE}"))),
            Err((line, cause)) => {
                records.line = line;
                Err(io::Error::other(cause))
            }
        }
    }
}

impl Decoder for Csv {
    fn read(&mut self, bytes: usize, records: &mut Collector) -> io::Result<bool> {
        if self.add_rows(bytes, records)? {
            return Ok(true);
        }
        match self.ending.take() {
            None => self.read_more(bytes),
            Some(Ok(_)) if self.text[self.done..].contains(&b'"') => Err(io::Error::other(OPEN_QUOTE)),
            Some(ending) => ending,
        }
    }
}

fn add_row(header: &Header, row: &Row<'_>, records: &mut Collector) -> io::Result<()> {
    let raw = || Bytes::copy_from_slice(row.raw);
    if !row.raw.is_ascii() && std::str::from_utf8(row.raw).is_err() {
        records.reject_and_keep_file(NOT_UTF8.into(), raw());
        return Ok(());
    }
    match (row.has_stray_quote(), row.lines) {
        (false, _) => {}
        (true, 1) => {
            records.reject("text follows the closing quote of a cell; double each quote inside a cell".into(), raw());
            return Ok(());
        }
        // It has run into the rows after it, so where the next one starts is not known.
        (true, _) => return Err(io::Error::other(OPEN_QUOTE)),
    }
    let (mut cells, out) = (row.cells(), &mut records.text);
    let (count, mut mark) = (cells.len(), b'{');
    for index in 0..count.max(header.keys.len()) {
        let value = header.value(index, cells.next().unwrap_or_default(), index + 1 == count);
        match header.keys.get(index) {
            Some(Some(key)) => {
                out.push(std::mem::replace(&mut mark, b','));
                out.extend_from_slice(key);
                if value.is_empty() { out.extend_from_slice(b"null") } else { json::push_quoted(out, &value) }
            }
            _ if value.trim_ascii().is_empty() => {}
            _ => {
                records.drop_unfinished();
                let cause = format!("the row has too many cells: the header has no name for column {}", index + 1);
                records.reject(format!("{cause}; put a value that holds the delimiter in quotes"), raw());
                return Ok(());
            }
        }
    }
    out.push(b'}');
    records.push_unfinished();
    Ok(())
}
