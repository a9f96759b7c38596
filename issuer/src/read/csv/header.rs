//! Finds a CSV file's delimiter and header in its first rows, and refuses a file whose first row is not its header.

use std::{borrow::Cow, collections::HashSet};

use sluice_model::issuer::CsvInput;

use super::rows::{Rows, after_line, line_ends};
use crate::json;

/// Of two that fit as well, the later one is taken.
const DELIMITERS: [u8; 4] = *b"|\t;,";

/// How many rows that are not blank are looked at.
const SAMPLE_ROWS: usize = 50;

pub(super) struct Header {
    pub delimiter: u8,
    /// Each column's name as JSON, with its colon. None for a column with no name, which must stay empty.
    pub keys: Vec<Option<Vec<u8>>>,
    names: Vec<String>,
    /// The header as it stands in the file, and the bytes and the lines up to its end.
    pub raw: Vec<u8>,
    pub length: usize,
    pub lines: u64,
    /// Where the header has a space after each delimiter, or at its end, those of the rows are no part of a value.
    spaced: bool,
    ends_in_space: bool,
}

/// A row of the sample.
struct Sampled {
    line: u64,
    lines: u64,
    end: usize,
    raw: Vec<u8>,
    cells: Vec<String>,
}

impl Sampled {
    /// The number of cells, less the empty ones at the end.
    fn width(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.trim().is_empty()).map_or(0, |last| last + 1)
    }
}

impl Header {
    /// Gives None if `text`, the start of a file, has no whole row that is not blank. An error has its line.
    pub fn find(text: &[u8], csv: &CsvInput, is_tsv: bool) -> Result<Option<Self>, (u64, String)> {
        let stated = match text {
            [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', mark, b'\r' | b'\n', ..] => Some(*mark),
            _ => None,
        };
        let skipped = u64::from(csv.skip_rows.unwrap_or(0)) + u64::from(stated.is_some());
        let rest = (0..skipped.min(text.len() as u64)).fold(text, |rest, _| after_line(rest));
        let start = text.len() - rest.len();
        check_encoding(text, start)?;
        if rest.trim_ascii().is_empty() && csv.skip_rows > Some(0) && !text.trim_ascii().is_empty() {
            return Err((1, "csv.skipRows leaves no header; lower it".into()));
        }

        let given = csv.delimiter().or(stated);
        let candidates = given.as_ref().map_or(&DELIMITERS[..], std::slice::from_ref);
        let samples = candidates.iter().map(|delimiter| (*delimiter, sample(text, start, *delimiter)));
        let usual = if is_tsv { b'\t' } else { b',' };
        let best = samples.max_by_key(|(delimiter, rows)| {
            // Commas are common inside values, as in `Tea;1,50`, and semicolons are not.
            let has_semicolons = *delimiter == b';' && !is_tsv && rows.first().is_some_and(|row| row.width() > 1);
            (fit(*delimiter, rows), has_semicolons, *delimiter == usual)
        });
        let Some((delimiter, [first, rows @ ..])) = best.as_ref().map(|(delimiter, rows)| (*delimiter, &rows[..]))
        else {
            return Ok(None);
        };

        let mut header = Self {
            delimiter,
            keys: Vec::new(),
            names: Vec::new(),
            raw: first.raw.clone(),
            length: first.end,
            lines: first.line + first.lines - 1,
            spaced: first.width() > 1 && first.cells[1..first.width()].iter().all(|cell| cell.starts_with(' ')),
            ends_in_space: first.raw.ends_with(b" "),
        };
        let name = |(index, cell): (usize, &String)| {
            String::from_utf8_lossy(&header.value(index, cell.as_bytes(), false)).trim().to_owned()
        };
        let names: Vec<_> = first.cells.iter().enumerate().map(name).collect();
        let above = |row: &Sampled| row.line - 1 - u64::from(stated.is_some());
        check_names(first, &names, rows, csv.skip_rows.is_none(), above).map_err(|cause| (first.line, cause))?;
        if given.is_some() && names.len() == 1 {
            check_delimiter(text, start, delimiter).map_err(|cause| (first.line, cause))?;
        }
        let key = |name: &String| (!name.is_empty()).then(|| [json::quoted(name), b":".to_vec()].concat());
        header.keys = names.iter().map(key).collect();
        header.names = names.into_iter().filter(|name| !name.is_empty()).collect();
        Ok(Some(header))
    }

    /// Whether a row names these columns in another order, or only some of them, or more.
    pub fn is_another<'a, C: Iterator<Item = &'a [u8]>>(&self, cells: impl Fn() -> C) -> bool {
        let is_name = |cell: &[u8]| self.names.iter().any(|name| name.as_bytes() == cell);
        if !cells().take(2).any(is_name) || cells().eq(self.names.iter().map(String::as_bytes)) {
            return false;
        }
        let named: std::collections::HashSet<_> = cells().filter(|cell| is_name(cell)).collect();
        named.len() > 1 && named.len() >= cells().count().min(self.names.len())
    }

    /// What a cell stands for.
    pub fn value<'a>(&self, index: usize, mut cell: &'a [u8], is_last: bool) -> Cow<'a, [u8]> {
        if self.ends_in_space && is_last {
            cell = cell.strip_suffix(b" ").unwrap_or(cell);
        }
        if let Some(rest) = cell.strip_prefix(b" ").filter(|_| self.spaced && index > 0) {
            cell = rest;
            // After a space the parser takes quotes for text.
            if let [b'"', inside @ .., b'"'] = cell {
                return Cow::Owned(String::from_utf8_lossy(inside).replace("\"\"", "\"").into_bytes());
            }
        }
        Cow::Borrowed(crate::spreadsheet::without_formula_guard(cell))
    }
}

fn check_encoding(text: &[u8], start: usize) -> Result<(), (u64, String)> {
    let invalid = std::str::from_utf8(&text[start..]).err().filter(|error| error.error_len().is_some());
    // UTF-16 with no byte-order mark has a zero beside each ASCII letter.
    match (memchr::memchr(0, &text[..text.len().min(4)]), invalid) {
        (Some(_), _) => Err((1, "it is not UTF-8; save it as CSV UTF-8, or set csv.encoding, such as utf-16le".into())),
        (_, Some(error)) => {
            Err((line_ends(&text[..start + error.valid_up_to()]) + 1, format!("it is {}", super::NOT_UTF8)))
        }
        _ => Ok(()),
    }
}

fn sample(text: &[u8], mut at: usize, delimiter: u8) -> Vec<Sampled> {
    let (mut parser, mut rows, mut line) = (Rows::new(delimiter), Vec::new(), line_ends(&text[..at]) + 1);
    while let Some(row) = parser.first(&text[at..]).filter(|_| rows.len() < SAMPLE_ROWS) {
        at += row.length;
        let cells: Vec<String> = row.cells().map(|cell| String::from_utf8_lossy(cell).into()).collect();
        // A row of bare delimiters is blank whichever is tried.
        if !row.is_blank() && !row.raw.iter().all(|byte| DELIMITERS.contains(byte)) {
            rows.push(Sampled { line, lines: row.lines, end: at, raw: row.raw.to_vec(), cells });
        }
        line += row.lines;
    }
    rows
}

/// How well a delimiter fits: whether the first row has it, how many rows it cuts alike, and into how many cells.
fn fit(delimiter: u8, rows: &[Sampled]) -> Option<(bool, usize, usize)> {
    let in_first = rows.first()?.cells.len() > 1;
    let alike = |cells: usize| (rows.iter().filter(|row| row.cells.len() == cells).count(), cells);
    let (count, cells) = rows.iter().map(|row| row.cells.len()).filter(|cells| *cells > 1).map(alike).max()?;
    // Under a title it is in the header and in nearly every row.
    let is_under_title = delimiter != b'|' && count * 2 > rows.len() && likely_header(&rows[1..]).is_some();
    (in_first || is_under_title).then_some((in_first, count, cells))
}

/// The first of the widest rows, if its cells look like names.
fn likely_header(rows: &[Sampled]) -> Option<&Sampled> {
    let filled = |row: &Sampled| row.cells.iter().filter(|cell| !cell.trim().is_empty()).count();
    let most = rows.iter().map(filled).max()?;
    let is_name = |cell: &String| !(is_url(cell) || cell.contains('@'));
    let is_comment = |row: &Sampled| row.raw.starts_with(b"# ");
    rows.iter().find(|row| filled(row) == most && !is_comment(row)).filter(|row| row.cells.iter().all(is_name))
}

/// `above` gives the value of `skipRows` that would make a row the header.
fn check_names(
    first: &Sampled,
    names: &[String],
    rows: &[Sampled],
    may_have_title: bool,
    above: impl Fn(&Sampled) -> u64,
) -> Result<(), String> {
    let is_unnamed = |index: usize| names.get(index).is_none_or(String::is_empty);
    let unnamed = |row: &Sampled| (0..row.cells.len()).find(|at| is_unnamed(*at) && !row.cells[*at].trim().is_empty());
    let named = names.iter().filter(|name| !name.is_empty()).count();
    let is_most = |holds: &dyn Fn(&Sampled) -> bool| rows.iter().filter(|row| holds(row)).count() * 2 > rows.len();
    let skip = likely_header(rows).map_or_else(String::new, |row| format!(" to {}", above(row)));
    let title = format!("if a title stands above the header, set csv.skipRows{skip}");
    if let Some((row, column)) = rows.iter().find_map(|row| Some((row, unnamed(row)? + 1))) {
        let is_second = row.line == rows[0].line && may_have_title && named == 1;
        if is_most(&|row| unnamed(row).is_some()) || (is_second && is_most(&|row| row.cells.len() > named)) {
            let cause = format!("this line has no name for column {column}, in which line {} has a value", row.line);
            return Err(format!("{cause}; {title}; otherwise name the column, or set csv.delimiter"));
        }
    }
    if may_have_title && named == 1 && is_title_of_one_column(first, rows) {
        return Err(format!("this line may be a title; {title}; otherwise set it to 0"));
    }
    if let Some(url) = names.iter().find(|name| may_have_title && is_url(name)) {
        let cause = format!("this line holds {url:?}, so it seems to be no header");
        return Err(format!("{cause}; add a first line that names the columns, or set csv.skipRows to 0 if it is one"));
    }
    let mut seen = HashSet::new();
    match names.iter().find(|name| !name.is_empty() && !seen.insert(*name)) {
        Some(name) => Err(format!("two columns are named {name:?}; rename one, or {title}")),
        None => Ok(()),
    }
}

/// Above a single column, only the words and a blank line show a title.
fn is_title_of_one_column(first: &Sampled, rows: &[Sampled]) -> bool {
    let title = first.cells.concat();
    let is_name = |row: &Sampled| row.cells.concat().chars().all(|c| c.is_alphabetic() || matches!(c, '_' | '-' | ' '));
    let stands_above_header = matches!(rows, [second, third, ..] if is_name(second) && (
        (second.line > first.line + first.lines && third.line == second.line + 1) || is_url(&third.cells.concat())
    ));
    title.starts_with("# ") || title.starts_with("```") || (title.trim().contains(' ') && stands_above_header)
}

fn is_url(text: &str) -> bool {
    text.starts_with("http://") || text.starts_with("https://")
}

/// Refuses a delimiter that was set for other files, and would make one column of all.
fn check_delimiter(text: &[u8], start: usize, delimiter: u8) -> Result<(), String> {
    let fits = |other: &u8| fit(*other, &sample(text, start, *other)).is_some_and(|fit| fit.0 && fit.1 > 1);
    match DELIMITERS.into_iter().rev().find(fits) {
        Some(other) => Err(format!(
            "its cells are separated by {:?}, not by {:?}; correct csv.delimiter, or leave it out",
            char::from(other),
            char::from(delimiter)
        )),
        None => Ok(()),
    }
}
