//! Bytes that are stored as one, and lie in several places in memory.

use std::io::{self, BufWriter, Write};

use bytes::Bytes;

/// A folder writes them one after another, which spares a copy of them all.
#[derive(Clone, Debug, Default)]
pub struct Pieces {
    pieces: Vec<Bytes>,
    len: usize,
}

impl Pieces {
    pub fn push(&mut self, piece: Bytes) {
        self.len += piece.len();
        self.pieces.push(piece);
    }

    /// In bytes.
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn iter(&self) -> impl Iterator<Item = &Bytes> {
        self.pieces.iter()
    }

    pub fn join(self) -> Bytes {
        <[Bytes; 1]>::try_from(self.pieces).map_or_else(|pieces| pieces.concat().into(), |[only]| only)
    }

    pub(crate) fn write_to(&self, file: impl Write) -> io::Result<()> {
        let mut file = BufWriter::new(file);
        self.iter().try_for_each(|piece| file.write_all(piece))?;
        file.flush()
    }
}

impl<T: Into<Bytes>> From<T> for Pieces {
    fn from(data: T) -> Self {
        let data = data.into();
        Self { len: data.len(), pieces: vec![data] }
    }
}
