//! What is remembered of an id.

use std::hash::{Hash, Hasher};

use md5::{Digest, Md5};

use crate::block::Seed;

/// The MD5 of an id's text, which also picks its slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Fingerprint(pub [u8; 16]);

impl Fingerprint {
    pub fn of(identity: &[u8]) -> Self {
        Self(Md5::digest(identity).into())
    }

    /// What is not an id starts with a byte that no UTF-8 has, so it can share the ids' history.
    pub fn tagged(tag: u8, first: &str, second: &str) -> Self {
        Self::of(&[&[tag], first.as_bytes(), &[0xff], second.as_bytes()].concat())
    }

    pub fn of_seed(seed: &Seed) -> Self {
        Self::tagged(0xfe, &seed.key, &seed.text)
    }

    pub fn of_job(key: &str) -> Self {
        Self::tagged(0xfc, key, "")
    }

    pub fn number(self) -> u128 {
        u128::from_be_bytes(self.0)
    }

    pub fn slot(self, slots: u32) -> u32 {
        (self.number() % u128::from(slots)) as u32
    }

    /// Bits that neither routing nor sorting makes alike.
    pub fn middle(self) -> u64 {
        (self.number() >> 32) as u64
    }
}

impl Ord for Fingerprint {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.number().cmp(&other.number())
    }
}

impl PartialOrd for Fingerprint {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Fingerprint {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.middle());
    }
}

/// A fingerprint is a hash already.
#[derive(Default)]
pub(super) struct Unhashed(u64);

impl Hasher for Unhashed {
    fn finish(&self) -> u64 {
        self.0
    }

    fn write(&mut self, bytes: &[u8]) {
        self.0 = bytes.iter().fold(self.0, |hash, byte| hash << 8 | u64::from(*byte));
    }

    fn write_u64(&mut self, hash: u64) {
        self.0 = hash;
    }
}
