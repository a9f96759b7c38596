//! What one expression may do with one item. Both limits grow with the item, so a large one is no fault.

use std::{borrow::Cow, cell::Cell};

use super::eval::Outcome;

/// Each is a number of bytes, and a number of times the item's size on top of that.
const WALKED: (usize, usize) = (256 << 20, 64);
const MADE: (usize, usize) = (32 << 20, 8);
/// What a node of the expression costs, besides the bytes of its value.
const NODE_BYTES: usize = 8;

pub struct Budget {
    to_walk: Cell<usize>,
    to_make: Cell<usize>,
}

impl Budget {
    pub fn new(item_bytes: usize) -> Self {
        let allowed = |(bytes, times)| Cell::new(bytes + times * item_bytes);
        Self { to_walk: allowed(WALKED), to_make: allowed(MADE) }
    }

    pub fn walk(&self, bytes: usize) -> Result<(), String> {
        take(&self.to_walk, bytes.saturating_add(NODE_BYTES), "reads more than the limit of 256 MiB and 64")
    }

    /// Comes before the memory is taken.
    pub fn make(&self, bytes: usize) -> Result<(), String> {
        take(&self.to_make, bytes, "makes more than the limit of 32 MiB and 8")
    }

    pub fn own(&self, value: Cow<'_, [u8]>) -> Outcome<'static> {
        if let Cow::Borrowed(bytes) = value {
            self.make(bytes.len())?;
        }
        Ok(Cow::Owned(value.into_owned()))
    }

    pub fn collect<T>(&self, values: impl Iterator<Item = Result<T, String>>) -> Result<Vec<T>, String> {
        values.map(|value| self.make(size_of::<T>()).and(value)).collect()
    }

    pub fn array(&self, values: impl Iterator<Item = Result<impl AsRef<[u8]>, String>>) -> Outcome<'static> {
        let mut out = vec![b'['];
        for value in values {
            self.push(&mut out, value?.as_ref())?;
        }
        out.push(b']');
        Ok(Cow::Owned(out))
    }

    /// The keys have their quotes.
    pub fn object(
        &self,
        fields: impl Iterator<Item = Result<(Vec<u8>, impl AsRef<[u8]>), String>>,
    ) -> Outcome<'static> {
        let mut out = vec![b'{'];
        for field in fields {
            let (key, value) = field?;
            self.push(&mut out, &key)?;
            self.make(value.as_ref().len())?;
            out.push(b':');
            out.extend_from_slice(value.as_ref());
        }
        out.push(b'}');
        Ok(Cow::Owned(out))
    }

    fn push(&self, out: &mut Vec<u8>, value: &[u8]) -> Result<(), String> {
        self.make(value.len() + 1)?;
        out.extend((out.len() > 1).then_some(b','));
        out.extend_from_slice(value);
        Ok(())
    }
}

fn take(left: &Cell<usize>, bytes: usize, limit: &str) -> Result<(), String> {
    let past = || format!("the expression {limit} times the item's size; do this in a pipelet");
    left.get().checked_sub(bytes).map(|rest| left.set(rest)).ok_or_else(past)
}
