//! The issuer in the real binary, on real storage.

mod fixture;
mod kills;
mod limits;
mod outages;
mod redis;
mod storage;
mod store_kills;
mod stores;

use std::io::{Read, Write};

use flate2::{Compression, read::MultiGzDecoder, write::GzEncoder};
use serde_json::Value;

use crate::harness::{Sandbox, manifest};

fn gzip(text: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text).unwrap();
    encoder.finish().unwrap()
}

fn items_of(gzip: &[u8]) -> Vec<Value> {
    let mut text = String::new();
    MultiGzDecoder::new(gzip).read_to_string(&mut text).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

impl Sandbox {
    /// Holds `issuer.yaml`, an Issuer named `shop`.
    fn with_issuer(spec: &str) -> Self {
        let sandbox = Self::new();
        sandbox.write("issuer.yaml", manifest("Issuer", "shop", spec));
        sandbox
    }

    /// The items of the gzip files in a folder of the default storage, in name order.
    fn stored_items(&self, folder: &str) -> Vec<Value> {
        let files = self.files_in(&format!("sluice-data/{folder}"));
        files.iter().filter(|file| file.is_file()).flat_map(|file| items_of(&std::fs::read(file).unwrap())).collect()
    }
}

/// An input in which some ids repeat, here and from other inputs.
fn input(number: usize, items: usize) -> Vec<u8> {
    let line = |n: usize| format!("{{\"id\":\"{}\",\"n\":{n},\"pad\":\"{:0200}\"}}\n", n * 3 / 4, n * 7919);
    gzip((number * items..(number + 1) * items).map(line).collect::<String>().as_bytes())
}

/// The `n` of the first item with each id, in such inputs.
fn first_of_each(items: usize) -> Vec<u64> {
    (0..items as u64).filter(|n| n % 4 != 1).collect()
}

fn sorted_numbers(items: impl IntoIterator<Item = Value>) -> Vec<u64> {
    let mut numbers: Vec<_> = items.into_iter().map(|item| item["n"].as_u64().unwrap()).collect();
    numbers.sort_unstable();
    numbers
}
