//! Turns rows into the compressed columns of one row group.

use std::{mem, sync::Arc};

use bytes::Bytes;
use parquet::{
    column::writer::{ColumnCloseResult, ColumnWriter, ColumnWriterImpl, get_column_writer},
    data_type::{ByteArray, DataType},
    errors::Result,
    file::writer::{SerializedFileWriter, SerializedPageWriter, TrackedWrite},
};

use super::{Table, cells};

/// How many values are handed to the column's writer at once, unless one row has more.
const VALUES_AT_ONCE: usize = 1024;

pub(super) type RowGroup = Vec<(Bytes, ColumnCloseResult)>;

/// Each column takes its cell off the front of every row.
pub(super) fn encode(table: &Table, mut rows: Vec<Bytes>) -> Result<RowGroup> {
    let encode_column = |column| {
        let mut sink = TrackedWrite::new(Vec::new());
        let pages = Box::new(SerializedPageWriter::new(&mut sink));
        let mut writer = get_column_writer(Arc::clone(column), Arc::clone(&table.properties), pages);
        let rows = &mut rows;
        // A decimal that is stored in fewer bytes fits in the last of its own.
        match &mut writer {
            ColumnWriter::BoolColumnWriter(writer) => write(writer, rows, |cell| Some(*cell.first()? != 0)),
            ColumnWriter::Int32ColumnWriter(writer) => {
                write(writer, rows, |cell| Some(i32::from_be_bytes(*cell.last_chunk()?)))
            }
            ColumnWriter::Int64ColumnWriter(writer) => {
                write(writer, rows, |cell| Some(i64::from_be_bytes(*cell.last_chunk()?)))
            }
            ColumnWriter::DoubleColumnWriter(writer) => {
                write(writer, rows, |cell| Some(f64::from_be_bytes(*cell.last_chunk()?)))
            }
            ColumnWriter::ByteArrayColumnWriter(writer) => write(writer, rows, |cell| Some(cell.into())),
            ColumnWriter::FixedLenByteArrayColumnWriter(writer) => {
                write(writer, rows, |cell| Some(ByteArray::from(cell).into()))
            }
            ColumnWriter::Int96ColumnWriter(_) | ColumnWriter::FloatColumnWriter(_) => {
                unreachable!("no type is stored so")
            }
        }?;
        let closed = writer.close()?;
        Ok((sink.into_inner()?.into(), closed))
    };
    table.schema.columns().iter().map(encode_column).collect()
}

/// Gives the bytes that the file has gained.
pub(super) fn append(file: &mut SerializedFileWriter<Vec<u8>>, columns: RowGroup) -> Result<Vec<u8>> {
    file.inner_mut().reserve(columns.iter().map(|(pages, _)| pages.len()).sum::<usize>() + 4);
    let mut group = file.next_row_group()?;
    columns.into_iter().try_for_each(|(pages, closed)| group.append_column(&pages, closed))?;
    group.close()?;
    file.flush()?;
    Ok(mem::take(file.inner_mut()))
}

fn write<T: DataType>(
    writer: &mut ColumnWriterImpl<'_, T>,
    rows: &mut [Bytes],
    value: fn(Bytes) -> Option<T::T>,
) -> Result<()> {
    let lists = writer.get_descriptor().max_rep_level();
    let mut leaf = Leaf { lists, value, values: Vec::new(), definitions: Vec::new(), repetitions: Vec::new() };
    let mut rows = rows.iter_mut().peekable();
    while let Some(row) = rows.next() {
        leaf.add(cells::take(row)?, 0, 0)?;
        if leaf.definitions.len() >= VALUES_AT_ONCE || rows.peek().is_none() {
            writer.write_batch(&leaf.values, Some(&leaf.definitions), (lists > 0).then_some(&leaf.repetitions))?;
            leaf.values.clear();
            leaf.definitions.clear();
            leaf.repetitions.clear();
        }
    }
    Ok(())
}

/// A column's values, and the levels that say where each stands in its lists.
struct Leaf<V> {
    lists: i16,
    value: fn(Bytes) -> Option<V>,
    values: Vec<V>,
    definitions: Vec<i16>,
    repetitions: Vec<i16>,
}

impl<V> Leaf<V> {
    /// Adds a cell that stands inside `depth` lists. Each takes two definition levels: it is there, and has elements.
    fn add(&mut self, cell: Option<Bytes>, depth: i16, mut repetition: i16) -> Result<()> {
        let definition = depth * 2 + i16::from(cell.is_some());
        match cell {
            Some(content) if depth == self.lists => self.values.push((self.value)(content).ok_or_else(cells::damaged)?),
            Some(mut elements) if !elements.is_empty() => {
                while !elements.is_empty() {
                    self.add(cells::take(&mut elements)?, depth + 1, mem::replace(&mut repetition, depth + 1))?;
                }
                return Ok(());
            }
            _ => {}
        }
        self.definitions.push(definition);
        self.repetitions.push(repetition);
        Ok(())
    }
}
