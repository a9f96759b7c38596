//! Items as CSV rows that are safe to open in a spreadsheet.

use crate::json::{self, Edit, Item};

pub(super) fn header(columns: &[String]) -> Vec<u8> {
    let mut out = Vec::new();
    write_cells(columns.iter().map(|column| as_text(column.clone())), &mut out);
    out
}

pub(super) fn write_row(columns: &[String], item: Item<'_>, edits: &[Edit<'_>], out: &mut Vec<u8>) {
    let top = |name: &str| edits.iter().find(|edit| edit.0 == name).map_or_else(|| item.get(name), |edit| edit.1);
    let nested = |column: &str| {
        let mut names = column.split('.');
        let first = top(names.next()?)?;
        names.try_fold(first, json::field)
    };
    let cell = |column: &String| match top(column).or_else(|| nested(column)) {
        None | Some(b"null") => String::new(),
        Some(value @ [b'"', ..]) => as_text(json::identity(value)),
        Some(value) => json::identity(value),
    };
    write_cells(columns.iter().map(cell), out);
}

fn write_cells(cells: impl Iterator<Item = String>, out: &mut Vec<u8>) {
    let mut builder = csv::WriterBuilder::new();
    let mut writer = builder.terminator(csv::Terminator::CRLF).buffer_capacity(256).from_writer(out);
    writer.write_record(cells).and_then(|()| Ok(writer.flush()?)).expect("writing to memory cannot fail");
}

/// Puts an apostrophe before what a spreadsheet would run as a formula. A negative number is none.
fn as_text(cell: String) -> String {
    let is_plain = |digits: &str| digits.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    let is_number = cell.strip_prefix('-').is_some_and(is_plain) && cell.parse::<f64>().is_ok();
    let starts_formula = cell.starts_with(['\t', '\r']) || cell.trim_start().starts_with(['=', '+', '-', '@']);
    if starts_formula && !is_number { format!("'{cell}") } else { cell }
}
