//! From an input's bytes to its text: gzip or zstd, told by their first bytes, then a byte-order mark.

use std::{
    io::{self, BufRead, ErrorKind, Read},
    sync::mpsc::{self, TryRecvError},
};

use bytes::{Buf, Bytes};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::{Decompress, FlushDecompress, Status};

/// An input's text. A read fails with `WouldBlock` when it needs the next chunk, so no thread waits for the network.
pub(super) type Text = Box<dyn Read + Send>;

/// Later chunks go to the sender, which is dropped after the last.
pub(super) fn open(first: Bytes) -> io::Result<(Text, mpsc::Sender<Bytes>)> {
    let (sender, later) = mpsc::channel();
    let chunks = Chunks { current: first, later };
    let bytes: Text = match *chunks.current {
        [0x1f, 0x8b, ..] => Box::new(Gunzip { chunks, member: None, damage: None }),
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            Box::new(zstd::Decoder::with_buffer(chunks)?)
        }
        _ => Box::new(chunks),
    };
    let bytes = WholeStart { start: Vec::new(), is_whole: false, rest: bytes };
    Ok((Box::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)), sender))
}

/// Gives the first three bytes together. The search for a byte-order mark loses those that it has if it must wait.
struct WholeStart {
    start: Vec<u8>,
    is_whole: bool,
    rest: Text,
}

impl Read for WholeStart {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if !self.is_whole {
            self.rest.by_ref().take(3 - self.start.len() as u64).read_to_end(&mut self.start)?;
            self.is_whole = true;
        }
        if self.start.is_empty() {
            return self.rest.read(buffer);
        }
        let read = self.start.as_slice().read(buffer)?;
        self.start.drain(..read);
        Ok(read)
    }
}

struct Chunks {
    current: Bytes,
    later: mpsc::Receiver<Bytes>,
}

impl BufRead for Chunks {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.current.is_empty() {
            self.current = match self.later.try_recv() {
                Ok(chunk) => chunk,
                Err(TryRecvError::Empty) => return Err(ErrorKind::WouldBlock.into()),
                Err(TryRecvError::Disconnected) => Bytes::new(),
            };
        }
        Ok(&self.current)
    }

    fn consume(&mut self, bytes: usize) {
        self.current.advance(bytes);
    }
}

impl Read for Chunks {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.fill_buf()?.read(buffer)?;
        self.consume(read);
        Ok(read)
    }
}

/// Reads every member of a gzip file. flate2's own reader drops what it inflated in the call that met the damage,
/// and those lines are still to be issued.
struct Gunzip {
    chunks: Chunks,
    member: Option<Decompress>,
    damage: Option<io::Error>,
}

impl Read for Gunzip {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            if let Some(damage) = self.damage.take() {
                return Err(damage);
            }
            let input = self.chunks.fill_buf()?;
            match (&self.member, input.first()) {
                (None, None) => return Ok(0),
                // Archivers pad with zeros.
                (None, Some(0)) => {
                    self.chunks.consume(1);
                    continue;
                }
                _ => {}
            }
            let member = self.member.get_or_insert_with(|| Decompress::new_gzip(15));
            let before = (member.total_in(), member.total_out());
            let status = member.decompress(input, buffer, FlushDecompress::None);
            let (used, written) = ((member.total_in() - before.0) as usize, (member.total_out() - before.1) as usize);
            match status {
                Ok(Status::StreamEnd) => self.member = None,
                Ok(_) if used + written == 0 => self.damage = Some(io::Error::other("the gzip data is cut short")),
                Ok(_) => {}
                Err(error) => {
                    let doubt = "items that were issued from it may have been altered";
                    self.damage = Some(io::Error::other(format!("the gzip data is damaged ({error}); {doubt}")));
                }
            }
            self.chunks.consume(used);
            if written > 0 {
                return Ok(written);
            }
        }
    }
}
