//! What calls have made and cannot pass on yet, because they may still fail or an earlier call is not done.

use std::{fs::File, io, os::unix::fs::FileExt, path::PathBuf};

const MEMORY_BYTES: usize = 16 << 20;

/// Whole items, each ended by a line break.
pub enum Chunk {
    Memory(Vec<u8>),
    Disk { offset: u64, length: usize },
}

/// Keeps chunks in memory up to a limit, and on disk beyond it. Each chunk is given back once.
pub struct Held {
    scratch: PathBuf,
    in_memory: usize,
    on_disk: usize,
    file: Option<File>,
    end: u64,
}

impl Held {
    pub fn new(scratch: PathBuf) -> Self {
        Self { scratch, in_memory: 0, on_disk: 0, file: None, end: 0 }
    }

    pub fn is_spilling(&self) -> bool {
        self.on_disk > 0
    }

    pub fn put(&mut self, lines: Vec<u8>) -> io::Result<Chunk> {
        let length = lines.len();
        if self.in_memory + length <= MEMORY_BYTES {
            self.in_memory += length;
            return Ok(Chunk::Memory(lines));
        }
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile_in(&self.scratch)?),
        };
        let offset = self.end;
        file.write_all_at(&lines, offset)?;
        self.end += length as u64;
        self.on_disk += length;
        Ok(Chunk::Disk { offset, length })
    }

    pub fn take(&mut self, chunk: Chunk) -> io::Result<Vec<u8>> {
        match chunk {
            Chunk::Memory(lines) => {
                self.in_memory -= lines.len();
                Ok(lines)
            }
            Chunk::Disk { offset, length } => {
                let mut lines = vec![0; length];
                self.file.iter().try_for_each(|file| file.read_exact_at(&mut lines, offset))?;
                self.discard(chunk);
                Ok(lines)
            }
        }
    }

    pub fn discard(&mut self, chunk: Chunk) {
        match chunk {
            Chunk::Memory(lines) => self.in_memory -= lines.len(),
            Chunk::Disk { length, .. } => self.on_disk -= length,
        }
        if self.on_disk == 0 {
            (self.file, self.end) = (None, 0);
        }
    }
}
