//! One id in a run's files or in the catalogue. This is a stored format.
//!
//! A record is its fingerprint (16 bytes), its kind (1), `missed` (2) and `since` (8), and then the id, the source, the
//! input and the item, each after its length (4). Numbers are little-endian.

use std::io;

use crate::fingerprint::Fingerprint;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Item = 0,
    /// In a run: an item with this id was rejected.
    Rejected = 1,
    /// In a partition's updates: the id is no longer in its base.
    Forgotten = 2,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Record<'a> {
    pub fingerprint: Fingerprint,
    pub kind: Kind,
    /// In the catalogue: the complete runs without the id, since it was last seen.
    pub missed: u16,
    /// In the catalogue: the time of the run in which it was last new or changed, in Unix seconds.
    pub since: i64,
    /// These four are JSON. The item is without the stamps that the first three give.
    pub id: &'a [u8],
    pub source: &'a [u8],
    pub input: &'a [u8],
    pub item: &'a [u8],
}

const HEADER_BYTES: usize = 16 + 1 + 2 + 8 + 4 * 4;

impl<'a> Record<'a> {
    /// One that has no item.
    pub fn mark(fingerprint: Fingerprint, kind: Kind) -> Self {
        Self { fingerprint, kind, missed: 0, since: 0, id: b"", source: b"", input: b"", item: b"" }
    }

    pub fn bytes(&self) -> usize {
        HEADER_BYTES + self.id.len() + self.source.len() + self.input.len() + self.item.len()
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.fingerprint.0);
        out.push(self.kind as u8);
        out.extend_from_slice(&self.missed.to_le_bytes());
        out.extend_from_slice(&self.since.to_le_bytes());
        for text in [self.id, self.source, self.input, self.item] {
            out.extend_from_slice(&(text.len() as u32).to_le_bytes());
            out.extend_from_slice(text);
        }
    }

    fn read(rest: &mut &'a [u8]) -> Option<Self> {
        fn take<const N: usize>(rest: &mut &[u8]) -> Option<[u8; N]> {
            rest.split_off(..N)?.try_into().ok()
        }
        let fingerprint = Fingerprint(take(rest)?);
        let kind = *[Kind::Item, Kind::Rejected, Kind::Forgotten].get(usize::from(take::<1>(rest)?[0]))?;
        let (missed, since) = (u16::from_le_bytes(take(rest)?), i64::from_le_bytes(take(rest)?));
        let mut text = || {
            let length = u32::from_le_bytes(take(rest)?) as usize;
            rest.split_off(..length)
        };
        Some(Self { fingerprint, kind, missed, since, id: text()?, source: text()?, input: text()?, item: text()? })
    }

    /// The records in text that [`unpack`] gave, or that was never stored.
    pub fn all(mut text: &'a [u8]) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || Self::read(&mut text))
    }

    /// What places it in a partition.
    pub fn key(&self) -> u64 {
        key(self.fingerprint)
    }
}

pub(crate) fn key(fingerprint: Fingerprint) -> u64 {
    (fingerprint.number() >> 64) as u64
}

/// Makes zstd frames that have their size and a checksum, so that damage is noticed.
pub(crate) fn packer(level: i32) -> io::Result<zstd::bulk::Compressor<'static>> {
    let mut packer = zstd::bulk::Compressor::new(level)?;
    packer.include_checksum(true)?;
    Ok(packer)
}

/// None unless `frame` is whole, and holds this many bytes.
pub(crate) fn unpack(frame: &[u8], bytes: u64) -> Option<Vec<u8>> {
    let stated = zstd::zstd_safe::get_frame_content_size(frame).ok()??;
    (stated == bytes).then(|| zstd::bulk::decompress(frame, bytes as usize).ok())?
}
