//! Holds the text of a gzip member that is inflated in one go.

use std::{
    io::{self, Cursor, Read},
    mem,
    sync::{Arc, Mutex, PoisonError, Weak},
};

use sluice_gzip::inflate_member;

/// Each input that is read ahead may hold this much of its text.
const MAX_BYTES: usize = 16 << 20;

/// Buffers of the full size that inputs have finished with. Reusing one spares the kernel a fault for each
/// of its pages. They are freed when no large input is being read.
type Spares = Mutex<Vec<Vec<u8>>>;

static SPARES: Mutex<Weak<Spares>> = Mutex::new(Weak::new());

#[derive(Default)]
pub(super) struct Whole {
    text: Cursor<Vec<u8>>,
    spares: Option<Arc<Spares>>,
}

impl Whole {
    /// Takes the member that `input` starts with, if it is all there and not too long, and gives its length.
    pub fn inflate(&mut self, input: &[u8]) -> Option<usize> {
        let most = (input.len() * 16).min(MAX_BYTES);
        if most == MAX_BYTES && self.spares.is_none() {
            let mut shared = SPARES.lock().unwrap_or_else(PoisonError::into_inner);
            let spares = self.spares.insert(shared.upgrade().unwrap_or_default());
            *shared = Arc::downgrade(spares);
            *self.text.get_mut() = spares.lock().unwrap_or_else(PoisonError::into_inner).pop().unwrap_or_default();
        }
        self.text.set_position(0);
        inflate_member(input, most, self.text.get_mut())
    }
}

impl Read for Whole {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.text.read(buffer)
    }
}

impl Drop for Whole {
    fn drop(&mut self) {
        if let Some(spares) = &self.spares {
            spares.lock().unwrap_or_else(PoisonError::into_inner).push(mem::take(self.text.get_mut()));
        }
    }
}
