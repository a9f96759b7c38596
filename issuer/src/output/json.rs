//! Items as JSON, copied byte for byte.

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};

use super::encoder::{Chunks, Encoder};
use crate::{
    error::Result,
    json::{Edit, Item},
};

pub(super) struct Lines;

impl Encoder for Lines {
    fn write_row(&self, item: Item<'_>, edits: &[Edit<'_>], out: &mut Vec<u8>) -> Result<(), String> {
        item.write_edited(edits, out);
        out.push(b'\n');
        Ok(())
    }

    fn file<'a>(&self, pieces: Chunks<'a>) -> Result<Chunks<'a>> {
        Ok(pieces)
    }
}

/// Each row starts with a comma, which the file leaves off the first.
pub(super) struct Array;

impl Encoder for Array {
    fn write_row(&self, item: Item<'_>, edits: &[Edit<'_>], out: &mut Vec<u8>) -> Result<(), String> {
        out.extend_from_slice(b",\n");
        item.write_edited(edits, out);
        Ok(())
    }

    fn file<'a>(&self, pieces: Chunks<'a>) -> Result<Chunks<'a>> {
        let (mut comma, text) = (1, |text| stream::iter([Ok(Bytes::from_static(text))]));
        let rows = pieces.map_ok(move |data| data.slice(std::mem::take(&mut comma)..));
        Ok(text(b"[".as_slice()).chain(rows).chain(text(b"\n]\n")).boxed())
    }
}
