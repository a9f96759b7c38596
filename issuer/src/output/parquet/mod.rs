//! Items as Parquet. Each is converted to a row of `cells` before its id is remembered, and a closed batch's rows are
//! turned into columns on the CPU threads, a row group at a time.

mod cells;
mod convert;
mod guess;
mod row_group;
mod schema;

use std::{mem, sync::Arc};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
pub use guess::TypeGuess;
use parquet::{
    basic::{Compression, ZstdLevel},
    errors::ParquetError,
    file::{properties::WriterProperties, writer::SerializedFileWriter},
    schema::types::SchemaDescriptor,
};
use sluice_model::issuer::{ColumnType, TableStyle};

use super::{
    columns,
    encoder::{Chunks, Encoder},
};
use crate::{
    Error, cpu,
    error::Result,
    json::{Edit, Item},
};

/// A row group ends once its rows have this many bytes.
const ROW_GROUP_BYTES: usize = 16 << 20;

/// How many row groups of one batch are encoded at once. Several batches are under way together.
const ROW_GROUPS_AT_ONCE: usize = 2;

pub(super) struct Parquet(Arc<Table>);

struct Table {
    columns: Vec<(String, ColumnType)>,
    schema: SchemaDescriptor,
    properties: Arc<WriterProperties>,
}

impl Parquet {
    pub fn new(columns: &[String], style: &TableStyle) -> Result<Self> {
        let typed = |column: &String| style.type_of(column).map(|kind| (column.clone(), kind));
        let columns: Vec<_> = columns.iter().map(typed).collect::<Result<_, _>>()?;
        let schema = schema::of(columns.iter().map(|(column, kind)| (style.header(column), kind))).map_err(failed)?;
        let properties = WriterProperties::builder().set_compression(Compression::ZSTD(ZstdLevel::default())).build();
        Ok(Self(Arc::new(Table { columns, schema, properties: Arc::new(properties) })))
    }
}

impl Encoder for Parquet {
    fn write_row(&self, item: Item<'_>, edits: &[Edit<'_>], out: &mut Vec<u8>) -> Result<(), String> {
        cells::push(out, |out| {
            self.0.columns.iter().try_for_each(|(column, kind)| {
                let value = columns::value(column, item, edits).unwrap_or(b"null");
                convert::push(kind, value, out).map_err(|misfit| format!("column {column:?} is {kind}, and {misfit}"))
            })
        })
    }

    fn file<'a>(&self, pieces: Chunks<'a>) -> Result<Chunks<'a>> {
        let table = Arc::clone(&self.0);
        let writer =
            SerializedFileWriter::new(Vec::new(), table.schema.root_schema_ptr(), Arc::clone(&table.properties));
        let encode = move |rows: Vec<Bytes>| {
            let table = Arc::clone(&table);
            cpu::spawn(rows.iter().map(Bytes::len).sum(), move || row_group::encode(&table, rows).map_err(failed))
        };
        let groups = row_groups(pieces).map_ok(encode).try_buffered(ROW_GROUPS_AT_ONCE).boxed();
        let next = |(mut groups, writer): (stream::BoxStream<'a, _>, Option<SerializedFileWriter<Vec<u8>>>)| async move {
            let Some(mut writer) = writer else { return Ok(None) };
            let (bytes, writer) = match groups.try_next().await? {
                Some(group) => (row_group::append(&mut writer, group), Some(writer)),
                None => (writer.into_inner(), None),
            };
            Ok::<_, Error>(Some((Bytes::from(bytes.map_err(failed)?), (groups, writer))))
        };
        Ok(stream::try_unfold((groups, Some(writer.map_err(failed)?)), next).boxed())
    }
}

/// Where a row group ends depends on the rows alone, and not on how they were cut into pieces.
fn row_groups(pieces: Chunks<'_>) -> impl stream::Stream<Item = Result<Vec<Bytes>>> {
    stream::try_unfold((pieces.fuse(), Bytes::new()), |(mut pieces, mut piece)| async move {
        let (mut rows, mut bytes) = (Vec::new(), 0);
        while bytes < ROW_GROUP_BYTES {
            if piece.is_empty() {
                let Some(next) = pieces.try_next().await? else { break };
                piece = next;
                continue;
            }
            let row = cells::take(&mut piece).map_err(failed)?.unwrap_or_default();
            bytes += row.len() + mem::size_of::<Bytes>();
            rows.push(row);
        }
        Ok((!rows.is_empty()).then_some((rows, (pieces, piece))))
    })
}

fn failed(error: ParquetError) -> Error {
    Error::Stalled(format!("cannot write a batch as Parquet: {error}"))
}
