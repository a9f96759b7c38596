//! Items as CSV rows that are safe to open in a spreadsheet.

use futures::{StreamExt, stream};
use sluice_model::issuer::{Format, TableStyle};

use super::{
    columns, encode_piece,
    encoder::{Chunks, Encoder},
};
use crate::{
    error::Result,
    json::{self, Edit, Item},
    spreadsheet::with_formula_guard,
};

pub(super) struct Csv {
    format: Format,
    columns: Vec<String>,
    style: TableStyle,
}

impl Csv {
    pub fn new(format: Format, columns: &[String], style: &TableStyle) -> Self {
        Self { format, columns: columns.to_vec(), style: style.clone() }
    }

    fn write_cells(&self, cells: impl Iterator<Item = String>, out: &mut Vec<u8>) {
        let mut builder = csv::WriterBuilder::new();
        builder.delimiter(self.style.csv.delimiter()).terminator(csv::Terminator::CRLF).buffer_capacity(256);
        let mut writer = builder.from_writer(out);
        writer.write_record(cells).and_then(|()| Ok(writer.flush()?)).expect("writing to memory cannot fail");
    }
}

impl Encoder for Csv {
    fn write_row(&self, item: Item<'_>, edits: &[Edit<'_>], out: &mut Vec<u8>) -> Result<(), String> {
        let cell = |column: &String| match columns::value(column, item, edits) {
            None | Some(b"null") => String::new(),
            Some(value @ [b'"', ..]) => with_formula_guard(json::identity(value)),
            Some(value) => json::identity(value),
        };
        self.write_cells(self.columns.iter().map(cell), out);
        Ok(())
    }

    fn file<'a>(&self, pieces: Chunks<'a>) -> Result<Chunks<'a>> {
        let mut header = Vec::from(if self.style.csv.bom { "\u{feff}" } else { "" });
        let names = self.columns.iter().map(|column| with_formula_guard(self.style.header(column).to_owned()));
        self.write_cells(names, &mut header);
        Ok(stream::iter([Ok(encode_piece(self.format, header)?.into())]).chain(pieces).boxed())
    }
}
