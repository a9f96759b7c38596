//! The remembered items. They are split by fingerprint into partitions, each small enough to be read whole.

use std::{collections::HashMap, hash::BuildHasherDefault, io, ops::RangeInclusive};

use bytes::Bytes;

use crate::{
    Error,
    error::Result,
    fingerprint::{Fingerprint, Unhashed},
    id_record::{Kind, Record, packer, unpack},
    state::{Partition, RecordsFile},
};

/// A base is written again once its updates come to this share of it.
const BASE_TO_UPDATES: usize = 4;

pub(super) type ById<T> = HashMap<Fingerprint, T, BuildHasherDefault<Unhashed>>;

/// Each partition with its keys. An empty catalogue has one, with no files.
pub(crate) fn ranges(catalogue: &[Partition]) -> Vec<(Partition, RangeInclusive<u64>)> {
    let partitions = if catalogue.is_empty() { &[Partition::default()] } else { catalogue };
    let ends = partitions.iter().skip(1).map(|next| next.from.saturating_sub(1)).chain([u64::MAX]);
    partitions.iter().zip(ends).map(|(partition, end)| (partition.clone(), partition.from..=end)).collect()
}

pub(super) fn damaged(url: &str) -> Error {
    Error::Stalled(format!("{url} is damaged or missing; restore it, or choose another stateName"))
}

/// A file as it was fetched.
pub(crate) struct Fetched {
    pub url: String,
    pub data: Bytes,
    pub bytes: u64,
}

/// A partition's records, before they are looked up.
pub(crate) struct Unpacked {
    base: Vec<u8>,
    updates: Vec<u8>,
}

impl Unpacked {
    pub fn new(base: Option<Fetched>, updates: Option<Fetched>) -> Result<Self> {
        let text = |file: Option<Fetched>| {
            file.map_or(Ok(Vec::new()), |file| unpack(&file.data, file.bytes).ok_or_else(|| damaged(&file.url)))
        };
        Ok(Self { base: text(base)?, updates: text(updates)? })
    }

    /// Those with these keys. `splits` says that they are not all that the partition may have.
    pub fn table(&self, keys: &RangeInclusive<u64>, splits: bool) -> Table<'_> {
        let mut table = Table { splits, base_bytes: self.base.len(), ..Table::default() };
        let rows = |text| Record::all(text).filter(|record| keys.contains(&record.key()));
        table.rows.extend(rows(&self.base).map(|record| Row { record, in_base: true, updated: false }));
        table.places.extend(table.rows.iter().enumerate().map(|(place, row)| (row.record.fingerprint, place)));
        rows(&self.updates).for_each(|record| _ = table.put(record));
        table.is_edited = false;
        table
    }
}

struct Row<'a> {
    record: Record<'a>,
    in_base: bool,
    updated: bool,
}

/// A partition in memory. Each id keeps its place in it.
#[derive(Default)]
pub(crate) struct Table<'a> {
    rows: Vec<Row<'a>>,
    places: ById<usize>,
    base_bytes: usize,
    splits: bool,
    is_edited: bool,
}

/// What is to be stored of a [`Table`].
pub(crate) enum Rewrite {
    Nothing,
    Updates(Packed),
    Base(Packed),
}

/// Compressed records and their size, or None for no records.
pub(crate) type Packed = Option<(Bytes, u64)>;

impl<'a> Table<'a> {
    pub fn places(&self) -> usize {
        self.rows.len()
    }

    pub fn at(&self, place: usize) -> Option<Record<'a>> {
        Some(self.rows[place].record).filter(|record| record.kind == Kind::Item)
    }

    pub fn find(&self, fingerprint: Fingerprint) -> Option<(usize, Record<'a>)> {
        let place = *self.places.get(&fingerprint)?;
        Some((place, self.at(place)?))
    }

    pub fn records(&self) -> impl Iterator<Item = Record<'a>> {
        (0..self.places()).filter_map(|place| self.at(place))
    }

    /// Gives the id's place.
    pub fn put(&mut self, record: Record<'a>) -> usize {
        self.is_edited = true;
        let place = *self.places.entry(record.fingerprint).or_insert(self.rows.len());
        match self.rows.get_mut(place) {
            Some(row) => (row.record, row.updated) = (record, true),
            None => self.rows.push(Row { record, in_base: false, updated: true }),
        }
        place
    }

    pub fn forget(&mut self, fingerprint: Fingerprint) {
        self.put(Record::mark(fingerprint, Kind::Forgotten));
    }

    pub fn rewrite(&self) -> io::Result<Rewrite> {
        if !self.is_edited && !self.splits {
            return Ok(Rewrite::Nothing);
        }
        let updates = self.rows.iter().filter(|row| row.updated && (row.in_base || row.record.kind == Kind::Item));
        let updates: Vec<_> = updates.map(|row| row.record).collect();
        let live: usize = self.records().map(|record| record.bytes()).sum();
        let stored = self.base_bytes + updates.iter().map(Record::bytes).sum::<usize>();
        let is_mostly_base = (stored - self.base_bytes).max(stored - live) * BASE_TO_UPDATES < self.base_bytes;
        if is_mostly_base && !self.splits {
            return pack(&updates).map(Rewrite::Updates);
        }
        pack(&self.records().collect::<Vec<_>>()).map(Rewrite::Base)
    }
}

fn pack(records: &[Record<'_>]) -> io::Result<Packed> {
    let mut text = Vec::with_capacity(records.iter().map(Record::bytes).sum());
    records.iter().for_each(|record| record.write(&mut text));
    (!text.is_empty()).then(|| Ok((packer(1)?.compress(&text)?.into(), text.len() as u64))).transpose()
}

impl Rewrite {
    /// The partition that takes the place of `old`, and the file that must be stored for it under `name`.
    pub fn apply(self, old: Partition, name: impl FnOnce() -> String) -> (Partition, Option<(String, Bytes)>) {
        let (packed, is_base) = match self {
            Self::Nothing => return (old, None),
            Self::Updates(packed) => (packed, false),
            Self::Base(packed) => (packed, true),
        };
        let (file, data) = packed.map(|(data, bytes)| (RecordsFile { file: name(), bytes }, data)).unzip();
        let stored = file.as_ref().map(|file| file.file.clone()).zip(data);
        let (base, updates) = if is_base { (file, None) } else { (old.base, file) };
        (Partition { from: old.from, base, updates }, stored)
    }
}
