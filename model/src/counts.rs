//! What became of the items that an issuer read.

use std::ops::AddAssign;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// They add up: read + created = issued + duplicates + filtered + merged + rejected.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Counts {
    /// Records read from inputs, bad lines included.
    pub read: u64,
    /// Items beyond the first that an explode or a pipelet made of one.
    pub created: u64,
    /// Items that were put in a batch.
    pub issued: u64,
    /// Items whose id had been issued.
    pub duplicates: u64,
    /// Items that a filter, a pipelet or `changes.emit` dropped, and records that exploded to none.
    pub filtered: u64,
    /// Items that were merged into another.
    pub merged: u64,
    /// Lines and items that were set aside.
    pub rejected: u64,
    /// Inputs consumed.
    pub inputs: u64,
    /// Inputs that could not be read to their end, and were set aside whole.
    pub rejected_inputs: u64,
    /// Inputs that were deleted or overwritten between being listed and being read.
    pub vanished_inputs: u64,
    /// Batches written.
    pub batches: u64,
    /// Seeds sent to a frontier.
    pub seeds: u64,
    /// With `changes`: items whose id was not remembered.
    pub new: u64,
    /// With `changes`: items that differ from the remembered one.
    pub changed: u64,
    /// With `changes`: remembered items that were declared gone. They count as `created` too.
    pub gone: u64,
    /// With `changes`: items that equal the remembered one.
    pub unchanged: u64,
}

impl Counts {
    fn combine(self, other: Self, join: fn(u64, u64) -> u64) -> Self {
        Self {
            read: join(self.read, other.read),
            created: join(self.created, other.created),
            issued: join(self.issued, other.issued),
            duplicates: join(self.duplicates, other.duplicates),
            filtered: join(self.filtered, other.filtered),
            merged: join(self.merged, other.merged),
            rejected: join(self.rejected, other.rejected),
            inputs: join(self.inputs, other.inputs),
            rejected_inputs: join(self.rejected_inputs, other.rejected_inputs),
            vanished_inputs: join(self.vanished_inputs, other.vanished_inputs),
            batches: join(self.batches, other.batches),
            seeds: join(self.seeds, other.seeds),
            new: join(self.new, other.new),
            changed: join(self.changed, other.changed),
            gone: join(self.gone, other.gone),
            unchanged: join(self.unchanged, other.unchanged),
        }
    }

    /// What was counted after `earlier`.
    pub fn since(self, earlier: Self) -> Self {
        self.combine(earlier, u64::saturating_sub)
    }

    /// The items that were neither rejected nor merged into another. With `changes`, this counts them before they are
    /// issued or dropped.
    pub fn passed(&self) -> u64 {
        (self.read + self.created).saturating_sub(self.rejected + self.merged)
    }

    pub fn add_up(&self) -> bool {
        self.read + self.created == self.issued + self.duplicates + self.filtered + self.merged + self.rejected
    }
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        *self = self.combine(other, u64::saturating_add);
    }
}
