//! From an input's chunks to its content: gzip and zstd are told by their first bytes.

use std::{
    io::{self, BufRead, ErrorKind, Read},
    sync::mpsc::{self, TryRecvError},
};

use bytes::{Buf, Bytes};
use flate2::{Decompress, FlushDecompress, Status};

use super::whole::Whole;

/// The longest window that zstd writes, with `--long=31`. Memory is taken only as the content fills it.
const ZSTD_WINDOW_LOG: u32 = 31;

/// A read fails with `WouldBlock` when it needs the next chunk, so no thread waits for the network.
pub(super) type Content = Box<dyn Read + Send>;

/// Later chunks go to the sender, which is dropped after the last.
pub(super) fn open(first: Bytes, may_have_more: bool) -> io::Result<(Content, Option<mpsc::Sender<Bytes>>)> {
    let (sender, later) = may_have_more.then(mpsc::channel).unzip();
    let chunks = Chunks { current: first, later };
    let content: Content = match *chunks.current {
        [0x1f, 0x8b, ..] => Box::new(Gunzip { chunks, whole: Whole::default(), member: None, damage: None }),
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            let mut decoder = zstd::Decoder::with_buffer(chunks)?;
            decoder.window_log_max(ZSTD_WINDOW_LOG)?;
            Box::new(decoder)
        }
        _ => Box::new(chunks),
    };
    Ok((content, sender))
}

/// Appends up to `bytes` of the content. Gives false at its end. What came before an error is appended too.
pub(super) fn fill(buffer: &mut Vec<u8>, content: &mut dyn Read, bytes: usize) -> io::Result<bool> {
    let mut filled = buffer.len();
    buffer.resize(filled + bytes, 0);
    let mut result = Ok(true);
    while filled < buffer.len() && matches!(result, Ok(true)) {
        result = content.read(&mut buffer[filled..]).inspect(|read| filled += read).map(|read| read > 0);
    }
    buffer.truncate(filled);
    result
}

/// Whether no more will come of the content that gave this result of [`fill`].
pub(super) fn is_last(result: &io::Result<bool>) -> bool {
    result.as_ref().map_or_else(|error| error.kind() != ErrorKind::WouldBlock, |more| !more)
}

struct Chunks {
    current: Bytes,
    later: Option<mpsc::Receiver<Bytes>>,
}

impl BufRead for Chunks {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if let Some(later) = self.later.as_ref().filter(|_| self.current.is_empty()) {
            self.current = match later.try_recv() {
                Ok(chunk) => chunk,
                Err(TryRecvError::Empty) => return Err(ErrorKind::WouldBlock.into()),
                Err(TryRecvError::Disconnected) => Bytes::new(),
            };
        }
        Ok(&self.current)
    }

    fn consume(&mut self, bytes: usize) {
        self.current.advance(bytes);
        if self.current.is_empty() {
            // What is left of a chunk keeps all its memory.
            self.current = Bytes::new();
        }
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
    whole: Whole,
    /// A member that could not be inflated in one go.
    member: Option<Decompress>,
    damage: Option<io::Error>,
}

impl Read for Gunzip {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while !buffer.is_empty() {
            if let Some(damage) = self.damage.take() {
                return Err(damage);
            }
            if let read @ 1.. = self.whole.read(buffer)? {
                return Ok(read);
            }
            let input = self.chunks.fill_buf()?;
            match (&self.member, input.first()) {
                (None, None) => return Ok(0),
                // Archivers pad with zeros.
                (None, Some(0)) => {
                    self.chunks.consume(1);
                    continue;
                }
                (None, Some(_)) if let Some(used) = self.whole.inflate(input) => {
                    self.chunks.consume(used);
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
        Ok(0)
    }
}
