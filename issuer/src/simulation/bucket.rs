//! A bucket in memory: its objects, and what the simulation knows of its past.

use std::{
    collections::{BTreeMap, HashMap},
    io::Read,
    ops::Bound::{Included, Unbounded},
    sync::{Arc, Mutex, MutexGuard},
};

use bytes::Bytes;
use fastrand::Rng;
use serde_json::Value;
use sluice_store::{Entry, Error, Result, Version};
use tokio::{sync::Notify, time::Instant};

use super::uploads::{Begun, Kind};
use crate::fingerprint::Fingerprint;

#[derive(Debug)]
pub struct Bucket {
    pub name: &'static str,
    pub kind: Kind,
    /// Told of each completion that may have made an object.
    pub completed: Notify,
    contents: Mutex<Contents>,
}

#[derive(Debug)]
pub struct Contents {
    pub objects: BTreeMap<String, Bytes>,
    /// The parts of each upload that exists.
    pub uploads: BTreeMap<String, BTreeMap<u32, Bytes>>,
    /// Every upload that was ever begun.
    pub begun: HashMap<String, Begun>,
    /// The key of every upload that was completed.
    pub published: Vec<String>,
    /// The bytes of each batch that was to be completed, and whose upload the store lost or spoiled.
    pub harmed: BTreeMap<String, Bytes>,
    /// By the key of each object that an upload made.
    pub write_ids: HashMap<String, String>,
    /// The end of the latest outage.
    pub back_at: Option<Instant>,
    pub rng: Rng,
}

/// As on S3, equal content has an equal version.
pub fn version(data: &[u8]) -> Version {
    Version(format!("{:x}", Fingerprint::of(data).number()))
}

pub fn entry(key: &str, data: &Bytes) -> Entry {
    Entry { key: key.into(), size: data.len() as u64, version: version(data), modified: Default::default() }
}

/// The items in a batch.
pub fn items_in(key: &str, data: &[u8]) -> Vec<Value> {
    let mut text = Vec::new();
    if key.ends_with(".gz") {
        flate2::read::MultiGzDecoder::new(data).read_to_end(&mut text).unwrap();
    } else {
        text = if key.ends_with(".zst") { zstd::decode_all(data).unwrap() } else { data.to_vec() };
    }
    match key.ends_with(".json") {
        true => serde_json::from_slice(&text).unwrap(),
        false => serde_json::Deserializer::from_slice(&text).into_iter().map(|item| item.unwrap()).collect(),
    }
}

impl Contents {
    pub fn current(&self, key: &str, wanted: Option<&Version>) -> Result<Bytes> {
        let data = self.objects.get(key).ok_or_else(|| Error::NotFound(key.into()))?;
        if wanted.is_some_and(|wanted| *wanted != version(data)) {
            Err(Error::Changed(key.into()))
        } else {
            Ok(data.clone())
        }
    }

    pub fn under<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = (&'a String, &'a Bytes)> {
        self.objects.range::<str, _>((Included(prefix), Unbounded)).take_while(move |(key, _)| key.starts_with(prefix))
    }

    pub fn is_down(&self) -> bool {
        self.back_at.is_some_and(|back| Instant::now() < back)
    }

    pub fn put(&mut self, key: String, data: Bytes) {
        self.write_ids.remove(&key);
        self.objects.insert(key, data);
    }
}

impl Bucket {
    pub fn new(name: &'static str, kind: Kind, seed: u64) -> Arc<Self> {
        let (objects, uploads, begun, published, harmed, write_ids, back_at) = Default::default();
        let rng = Rng::with_seed(seed);
        let contents = Mutex::new(Contents { objects, uploads, begun, published, harmed, write_ids, back_at, rng });
        Arc::new(Self { name, kind, completed: Notify::new(), contents })
    }

    pub fn lock(&self) -> MutexGuard<'_, Contents> {
        self.contents.lock().unwrap()
    }

    pub fn put(&self, key: &str, data: impl Into<Bytes>) {
        self.lock().put(key.into(), data.into());
    }

    pub fn content(&self, key: &str) -> Bytes {
        self.lock().objects[key].clone()
    }

    pub fn keys(&self, prefix: &str) -> Vec<String> {
        self.lock().under(prefix).map(|(key, _)| key.clone()).collect()
    }

    /// Removes the files under a prefix, and gives the bytes of each.
    pub fn take_files(&self, prefix: &str) -> Vec<(String, Bytes)> {
        self.keys(prefix).iter().filter_map(|key| self.lock().objects.remove_entry(key)).collect()
    }

    /// Removes the files under a prefix, and gives the items of each.
    pub fn take(&self, prefix: &str) -> Vec<(String, Vec<Value>)> {
        self.take_files(prefix).into_iter().map(|(key, data)| (key.clone(), items_in(&key, &data))).collect()
    }
}
