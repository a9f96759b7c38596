//! The ways in which closed batches reach their readers.

use async_trait::async_trait;

use super::{as_ready::AsReady, at_end::AtEnd, names::Named};
use crate::{
    context::Context,
    error::Result,
    state::{Lease, Publishing, Removal, SlotFiles, State},
};

/// The two steps of the protocol that depend on how batches are published.
#[async_trait]
pub(super) trait Publisher: Send + Sync {
    /// Before the commit: stores the batches so that none appears. What it changes in `state` is part of the commit.
    async fn stage(
        &self,
        files: &SlotFiles,
        batches: Vec<Named>,
        removals: Vec<Removal>,
        state: &mut State,
    ) -> Result<Staging>;

    /// After the commit: makes each batch appear once. A later owner may repeat it, and so may one that has lost the
    /// head. `is_own` tells whether this owner staged the batches.
    async fn publish(&self, files: &SlotFiles, lease: &Lease, batches: Publishing, is_own: bool) -> Result<Published>;
}

/// What is to be done once the commit has been made.
pub(super) struct Staging {
    pub publishing: Option<Publishing>,
    pub removals: Vec<Removal>,
}

pub(super) enum Published {
    /// Each batch has appeared, or the user has chosen to go without it.
    All,
    /// The batches are to be made again from their inputs, by going back to this state.
    TakenBack(Box<State>),
}

pub(super) fn publisher(cx: &Context) -> Box<dyn Publisher> {
    if cx.slot.spec.publishes_at_end() { Box::new(AtEnd) } else { Box::new(AsReady) }
}
