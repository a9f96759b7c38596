//! Holds the pieces of batches until they are committed: in memory up to a budget, and on disk beyond it.

use std::{
    fs::File,
    io,
    os::unix::fs::FileExt,
    path::PathBuf,
    sync::{
        Arc, Mutex, Weak,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use bytes::Bytes;

use crate::cpu;

/// A spill file is freed when the last of its pieces is, so none grows past this.
const SPILL_FILE_BYTES: u64 = 256 << 20;

pub(crate) struct Spool {
    budget: u64,
    resident: AtomicU64,
    scratch: PathBuf,
    /// The current spill file and its length.
    spill: Mutex<(Weak<File>, u64)>,
}

pub(crate) enum Piece {
    Memory(Bytes),
    Disk { file: Arc<File>, start: u64, length: u64 },
}

/// Bytes that count against the budget for as long as anything refers to them.
struct Resident {
    data: Vec<u8>,
    spool: Arc<Spool>,
}

impl AsRef<[u8]> for Resident {
    fn as_ref(&self) -> &[u8] {
        &self.data
    }
}

impl Drop for Resident {
    fn drop(&mut self) {
        self.spool.resident.fetch_sub(self.data.len() as u64, Relaxed);
    }
}

impl Spool {
    pub fn new(budget: u64, scratch: PathBuf) -> Arc<Self> {
        Arc::new(Self { budget, resident: AtomicU64::new(0), scratch, spill: Mutex::default() })
    }

    pub fn hold(self: &Arc<Self>, data: Vec<u8>) -> io::Result<Piece> {
        let length = data.len() as u64;
        let fits = self.resident.fetch_add(length, Relaxed) + length <= self.budget;
        let resident = Resident { data, spool: Arc::clone(self) };
        if fits {
            return Ok(Piece::Memory(Bytes::from_owner(resident)));
        }
        let (file, start) = self.reserve(length)?;
        file.write_all_at(&resident.data, start)?;
        Ok(Piece::Disk { file, start, length })
    }

    fn reserve(&self, length: u64) -> io::Result<(Arc<File>, u64)> {
        let mut spill = self.spill.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        let (file, start) = match spill.0.upgrade().filter(|_| spill.1 < SPILL_FILE_BYTES) {
            Some(file) => (file, spill.1),
            None => (Arc::new(tempfile::tempfile_in(&self.scratch)?), 0),
        };
        *spill = (Arc::downgrade(&file), start + length);
        Ok((file, start))
    }
}

impl Piece {
    pub fn len(&self) -> u64 {
        match self {
            Self::Memory(data) => data.len() as u64,
            Self::Disk { length, .. } => *length,
        }
    }

    pub async fn into_bytes(self) -> io::Result<Bytes> {
        match self {
            Self::Memory(data) => Ok(data),
            Self::Disk { file, start, length } => {
                let mut data = vec![0; length as usize];
                cpu::spawn(data.len(), move || file.read_exact_at(&mut data, start).map(|()| data.into())).await
            }
        }
    }
}
