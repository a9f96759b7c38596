//! Turns Parquet rows into records. The file's index is at its end, so it is copied to the scratch folder first, and
//! then read with a page of each column in memory.

mod column;
mod leaf;
mod tree;

use std::{
    fs,
    io::{self, Write},
    panic::{self, AssertUnwindSafe},
    path::PathBuf,
};

use bytes::Bytes;
use parquet::{
    basic::Compression,
    errors::ParquetError,
    file::reader::{FileReader, SerializedFileReader},
};

use self::{column::Column, tree::Node};
use super::{
    decoder::{Decoder, File},
    inflate::{Content, fill},
    records::Collector,
};

/// The rows that are decoded at once take about this much, by their row group's average, and are at most this many.
const BATCH_BYTES: i64 = 512 << 10;
const BATCH_ROWS: i64 = 256;

pub(super) struct Parquet {
    content: Content,
    scratch: PathBuf,
    copy: Option<fs::File>,
    rows: Option<Rows>,
}

struct Rows {
    file: SerializedFileReader<fs::File>,
    root: Node,
    next_group: usize,
    columns: Vec<Column>,
    left_in_group: i64,
}

enum Fault {
    Damaged(String),
    /// The file may be sound, and is not read. This is the whole message.
    Refused(String),
}

impl From<ParquetError> for Fault {
    fn from(error: ParquetError) -> Self {
        Self::Damaged(error.to_string().trim_start_matches("Parquet error: ").into())
    }
}

impl Parquet {
    pub fn new(content: Content, file: &File) -> Self {
        Self { content, scratch: file.scratch.to_path_buf(), copy: None, rows: None }
    }

    /// Gives the copy once it is whole.
    fn copy_more(&mut self, bytes: usize) -> io::Result<Option<fs::File>> {
        let ends_run = |error| io::Error::other(crate::Error::from(error));
        let mut copy = self.copy.take().map_or_else(|| tempfile::tempfile_in(&self.scratch), Ok).map_err(ends_run)?;
        let mut buffer = Vec::new();
        let more = fill(&mut buffer, &mut self.content, bytes);
        copy.write_all(&buffer).map_err(ends_run)?;
        self.copy = Some(copy);
        Ok(if more? { None } else { self.copy.take() })
    }
}

impl Decoder for Parquet {
    fn read(&mut self, bytes: usize, records: &mut Collector) -> io::Result<bool> {
        if let Some(rows) = &mut self.rows {
            return guarded(|| rows.read(bytes, records));
        }
        self.rows = self.copy_more(bytes)?.map(|copy| guarded(|| Rows::open(copy))).transpose()?;
        Ok(true)
    }
}

/// The parquet crate panics at some kinds of damage.
fn guarded<T>(work: impl FnOnce() -> Result<T, Fault>) -> io::Result<T> {
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    result.unwrap_or_else(|_| Err(Fault::Damaged("it cannot be decoded".into()))).map_err(|fault| match fault {
        Fault::Damaged(cause) => io::Error::other(format!("the Parquet file is damaged or cut short ({cause})")),
        Fault::Refused(message) => io::Error::other(message),
    })
}

impl Rows {
    fn open(copy: fs::File) -> Result<Self, Fault> {
        let file = SerializedFileReader::new(copy)?;
        let root = Node::root(file.metadata().file_metadata().schema())?;
        let mut chunks = file.metadata().row_groups().iter().flat_map(|group| group.columns());
        if chunks.any(|chunk| matches!(chunk.compression(), Compression::BROTLI(_) | Compression::LZO)) {
            let message = "it is compressed with Brotli or LZO, which is not read; use zstd, snappy, gzip or lz4";
            return Err(Fault::Refused(message.into()));
        }
        Ok(Self { file, root, next_group: 0, columns: Vec::new(), left_in_group: 0 })
    }

    fn read(&mut self, bytes: usize, records: &mut Collector) -> Result<bool, Fault> {
        let enough = records.ready_bytes() + bytes;
        while records.ready_bytes() < enough {
            if self.left_in_group > 0 {
                self.add_row(records)?;
            } else if !self.open_next_group()? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn open_next_group(&mut self) -> Result<bool, Fault> {
        for column in &mut self.columns {
            if column.fill()? {
                return Err(Fault::Damaged("a column has more rows than its row group".into()));
            }
        }
        if self.next_group == self.file.num_row_groups() {
            return Ok(false);
        }
        let group = self.file.get_row_group(self.next_group)?;
        let (rows, bytes) = (group.metadata().num_rows(), group.metadata().total_byte_size());
        let batch = (BATCH_BYTES / (bytes / rows.max(1)).max(1)).clamp(1, BATCH_ROWS) as usize;
        let open = |index| Ok(Column::new(group.get_column_reader(index)?, batch));
        self.columns = (0..group.num_columns()).map(open).collect::<Result<_, Fault>>()?;
        (self.next_group, self.left_in_group) = (self.next_group + 1, rows);
        Ok(true)
    }

    fn add_row(&mut self, records: &mut Collector) -> Result<(), Fault> {
        for column in &mut self.columns {
            column.fill()?;
        }
        let mut row =
            tree::Row { columns: &mut self.columns, out: &mut records.text, start: records.start, fault: None };
        self.root.write(&mut row)?;
        match row.fault {
            None => records.push_unfinished(),
            Some(reason) => {
                let text = Bytes::copy_from_slice(&records.text[records.start..]);
                records.drop_unfinished();
                records.reject_and_keep_file(reason, text);
            }
        }
        (self.left_in_group, records.line) = (self.left_in_group - 1, records.line + 1);
        Ok(())
    }
}
