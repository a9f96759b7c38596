//! The slots that an issuer's state was made for. This is a stored format.

use serde::{Deserialize, Serialize};
use sluice_model::{Slot, neighbours::Routing};
use sluice_store::Version;

use super::{Paths, decode};
use crate::{context::Context, error::Result};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Layout {
    pub slots: Vec<Slot>,
    /// The rule that the slots' histories hold for, once it is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub routing: Option<Routing>,
    /// While the slots are being changed: the other states that may have been given some of the history. None is the
    /// state of an issuer with no slots. No slot reads until the change is over.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changing: Vec<Option<Slot>>,
}

impl Layout {
    /// An issuer with no slots has one state all the same.
    pub fn states(&self) -> Vec<Option<Slot>> {
        self.slots.iter().cloned().map(Some).chain(self.slots.is_empty().then_some(None)).collect()
    }
}

pub(crate) async fn read_layout(cx: &Context, paths: &Paths) -> Result<Option<(Layout, Version)>> {
    let key = paths.layout();
    let Some((data, version)) = cx.retry(|| cx.store.get(&key)).await? else { return Ok(None) };
    Ok(Some((decode(&data, &cx.store.url(&key))?, version)))
}
