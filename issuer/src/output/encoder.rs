//! The seam between items and a batch's bytes. A format is one [`Encoder`] and a line in [`encoder`].

use bytes::Bytes;
use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
use sluice_model::issuer::{Format, Output, TableStyle};

use super::{
    csv::Csv,
    json::{Array, Lines},
    parquet::Parquet,
};
use crate::{
    error::Result,
    json::{Edit, Item},
    state::Lane,
};

pub(crate) type Chunks<'a> = BoxStream<'a, Result<Bytes>>;

pub(crate) trait Encoder: Send + Sync {
    /// Appends an item, with these edits, as a row. An error says why it does not fit, and leaves `out` as it was.
    ///
    /// Open batches are stored as rows, so a format's rows never change their meaning.
    fn write_row(&self, item: Item<'_>, edits: &[Edit<'_>], out: &mut Vec<u8>) -> Result<(), String>;

    /// Makes the file of a closed batch. `pieces` are its rows, after `encode_piece`, and no row is in two of them.
    /// The same rows give the same bytes.
    fn file<'a>(&self, pieces: Chunks<'a>) -> Result<Chunks<'a>>;
}

fn encoder(format: Format, columns: Option<&[String]>, style: &TableStyle) -> Result<Box<dyn Encoder>> {
    let columns = columns.unwrap_or_default();
    Ok(match format {
        Format::Lines | Format::LinesGzip | Format::LinesZstd => Box::new(Lines),
        Format::Json => Box::new(Array),
        Format::Csv | Format::CsvGzip => Box::new(Csv::new(format, columns, style)),
        Format::Parquet => Box::new(Parquet::new(columns, style)?),
    })
}

pub(crate) fn encoder_of(output: &Output) -> Result<Box<dyn Encoder>> {
    encoder(output.format, output.columns.as_deref(), &output.style())
}

/// A closed batch's file, in the format that it was opened in.
pub(crate) fn batch_file<'a>(lane: &Lane, pieces: Chunks<'a>) -> Chunks<'a> {
    let file = encoder(lane.format, lane.columns.as_deref(), &lane.style).and_then(|encoder| encoder.file(pieces));
    file.unwrap_or_else(|error| stream::iter([Err(error)]).boxed())
}
