//! Sorts records in a fixed amount of memory, with sorted runs on disk for the rest.

use std::{
    cmp::Reverse,
    collections::BinaryHeap,
    fs::File,
    io::{self, BufReader, BufWriter, Read, Seek, Write},
    ops::Range,
    os::unix::fs::FileExt,
    path::PathBuf,
    sync::Arc,
    vec,
};

/// Compared as bytes. No two records have the same.
pub type Key = [u8; 24];

type Entry = (Key, Range<usize>);

pub struct Sorter {
    memory: usize,
    scratch: PathBuf,
    text: Vec<u8>,
    entries: Vec<Entry>,
    file: Option<File>,
    runs: Vec<Range<u64>>,
}

impl Sorter {
    pub fn new(memory: usize, scratch: PathBuf) -> Self {
        Self { memory, scratch, text: Vec::new(), entries: Vec::new(), file: None, runs: Vec::new() }
    }

    /// An empty one with the same limits.
    pub fn another(&self) -> Self {
        Self::new(self.memory, self.scratch.clone())
    }

    /// About how much has been added.
    pub fn bytes(&self) -> usize {
        self.text.len() + self.runs.len() * self.memory
    }

    /// Adds the record that is these parts joined.
    pub fn push(&mut self, key: Key, parts: &[&[u8]]) -> io::Result<()> {
        let start = self.text.len();
        parts.iter().for_each(|part| self.text.extend_from_slice(part));
        self.entries.push((key, start..self.text.len()));
        if self.text.len() + size_of_val(self.entries.as_slice()) > self.memory { self.spill() } else { Ok(()) }
    }

    fn spill(&mut self) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile_in(&self.scratch)?),
        };
        let mut out = BufWriter::with_capacity(256 << 10, file);
        let start = out.stream_position()?;
        self.entries.sort_unstable_by_key(|entry| entry.0);
        for (key, range) in self.entries.drain(..) {
            out.write_all(&key)?;
            out.write_all(&(range.len() as u64).to_le_bytes())?;
            out.write_all(&self.text[range])?;
        }
        self.text.clear();
        out.flush()?;
        self.runs.push(start..out.stream_position()?);
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<Sorted> {
        if self.file.is_some() && !self.entries.is_empty() {
            self.spill()?;
        }
        let Some(file) = self.file.map(Arc::new) else {
            self.entries.sort_unstable_by_key(|entry| entry.0);
            return Ok(Sorted::Memory { text: self.text, entries: self.entries.into_iter() });
        };
        let buffer = (self.memory / self.runs.len()).clamp(4 << 10, 256 << 10);
        let open = |left| BufReader::with_capacity(buffer, Run { file: Arc::clone(&file), left });
        let mut runs: Vec<_> = self.runs.into_iter().map(open).collect();
        let heads = runs.iter_mut().enumerate().map(|(index, run)| Ok(Reverse((read_array(run)?, index))));
        Ok(Sorted::Disk { heads: heads.collect::<io::Result<_>>()?, runs, record: Vec::new() })
    }
}

pub enum Sorted {
    Memory { text: Vec<u8>, entries: vec::IntoIter<Entry> },
    Disk { runs: Vec<BufReader<Run>>, heads: BinaryHeap<Reverse<(Key, usize)>>, record: Vec<u8> },
}

impl Sorted {
    pub fn next_record(&mut self) -> io::Result<Option<(Key, &[u8])>> {
        match self {
            Self::Memory { text, entries } => Ok(entries.next().map(|(key, range)| (key, &text[range]))),
            Self::Disk { runs, heads, record } => {
                let Some(Reverse((key, index))) = heads.pop() else { return Ok(None) };
                let run = &mut runs[index];
                record.resize(u64::from_le_bytes(read_array(run)?) as usize, 0);
                run.read_exact(record)?;
                if !run.buffer().is_empty() || !run.get_ref().left.is_empty() {
                    heads.push(Reverse((read_array(run)?, index)));
                }
                Ok(Some((key, record)))
            }
        }
    }
}

/// All runs share one file, so that their number is not bounded by the limit on open files.
pub struct Run {
    file: Arc<File>,
    left: Range<u64>,
}

impl Read for Run {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = (self.left.end - self.left.start).min(buffer.len() as u64) as usize;
        let read = self.file.read_at(&mut buffer[..wanted], self.left.start)?;
        self.left.start += read as u64;
        Ok(read)
    }
}

fn read_array<const N: usize>(from: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    from.read_exact(&mut bytes).map(|()| bytes)
}
