//! Steps through one leaf column: its values, and the levels that say where each stands in its row.

use parquet::{
    column::reader::{ColumnReader, ColumnReaderImpl},
    data_type::{ByteArray, DataType, FixedLenByteArray, Int96},
    errors::ParquetError,
};

use super::Fault;

/// A value as Parquet stores it.
#[derive(Clone, Copy)]
pub(super) enum Stored<'a> {
    Bool(bool),
    Int32(i32),
    Int64(i64),
    Int96(&'a Int96),
    Float(f32),
    Double(f64),
    Bytes(&'a [u8]),
}

/// A reader of one physical type, with its current batch of values.
trait Values: Send {
    /// Replaces the batch, and gives the number of its levels.
    fn read(
        &mut self,
        rows: usize,
        definitions: &mut Vec<i16>,
        repetitions: &mut Vec<i16>,
    ) -> Result<usize, ParquetError>;

    fn get(&self, index: usize) -> Option<Stored<'_>>;
}

struct Typed<T: DataType> {
    reader: ColumnReaderImpl<T>,
    values: Vec<T::T>,
    stored: fn(&T::T) -> Stored<'_>,
}

impl<T: DataType> Values for Typed<T> {
    fn read(
        &mut self,
        rows: usize,
        definitions: &mut Vec<i16>,
        repetitions: &mut Vec<i16>,
    ) -> Result<usize, ParquetError> {
        self.values.clear();
        Ok(self.reader.read_records(rows, Some(definitions), Some(repetitions), &mut self.values)?.2)
    }

    fn get(&self, index: usize) -> Option<Stored<'_>> {
        self.values.get(index).map(self.stored)
    }
}

pub(super) struct Column {
    values: Box<dyn Values>,
    batch_rows: usize,
    /// Empty where the column's levels are all 0.
    definitions: Vec<i16>,
    repetitions: Vec<i16>,
    levels: usize,
    next_level: usize,
    next_value: usize,
}

impl Column {
    pub fn new(reader: ColumnReader, batch_rows: usize) -> Self {
        fn typed<T: DataType>(reader: ColumnReaderImpl<T>, stored: fn(&T::T) -> Stored<'_>) -> Box<dyn Values> {
            Box::new(Typed { reader, values: Vec::new(), stored })
        }
        let values = match reader {
            ColumnReader::BoolColumnReader(reader) => typed(reader, |value| Stored::Bool(*value)),
            ColumnReader::Int32ColumnReader(reader) => typed(reader, |value| Stored::Int32(*value)),
            ColumnReader::Int64ColumnReader(reader) => typed(reader, |value| Stored::Int64(*value)),
            ColumnReader::Int96ColumnReader(reader) => typed(reader, |value| Stored::Int96(value)),
            ColumnReader::FloatColumnReader(reader) => typed(reader, |value| Stored::Float(*value)),
            ColumnReader::DoubleColumnReader(reader) => typed(reader, |value| Stored::Double(*value)),
            ColumnReader::ByteArrayColumnReader(reader) => {
                typed(reader, |value: &ByteArray| Stored::Bytes(value.data()))
            }
            ColumnReader::FixedLenByteArrayColumnReader(reader) => {
                typed(reader, |value: &FixedLenByteArray| Stored::Bytes(value.data()))
            }
        };
        let (definitions, repetitions) = (Vec::new(), Vec::new());
        Self { values, batch_rows, definitions, repetitions, levels: 0, next_level: 0, next_value: 0 }
    }

    /// Between rows: reads the next batch if this one is used up. Gives false at the column's end.
    pub fn fill(&mut self) -> Result<bool, Fault> {
        if self.next_level >= self.levels {
            self.definitions.clear();
            self.repetitions.clear();
            self.levels = self.values.read(self.batch_rows, &mut self.definitions, &mut self.repetitions)?;
            (self.next_level, self.next_value) = (0, 0);
        }
        Ok(self.levels > 0)
    }

    /// How many of the optional and repeated fields above the next value are there.
    pub fn definition(&self) -> Result<i16, Fault> {
        if self.next_level >= self.levels {
            return Err(too_short());
        }
        Ok(self.definitions.get(self.next_level).copied().unwrap_or(0))
    }

    /// The depth of the list that the next value goes on with. It is 0 where a new row starts.
    pub fn repetition(&self) -> i16 {
        self.repetitions.get(self.next_level).copied().unwrap_or(0)
    }

    /// Passes a place that has no value.
    pub fn skip(&mut self) {
        self.next_level += 1;
    }

    pub fn take(&mut self) -> Result<Stored<'_>, Fault> {
        (self.next_level, self.next_value) = (self.next_level + 1, self.next_value + 1);
        self.values.get(self.next_value - 1).ok_or_else(too_short)
    }
}

fn too_short() -> Fault {
    Fault::Damaged("a column has fewer values than its rows".into())
}
