//! What an issuer's pipelets last said of themselves. It is kept so that it can be shown where their code is not.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sluice_model::messages::SlotSpec;
use sluice_store::{Condition, Store, records_folder};

use super::Description;
use crate::{
    error::Result,
    state::{decode, encode},
};

#[derive(Serialize, Deserialize)]
struct Stored {
    /// By [`sluice_model::issuer::Pipelet::name`].
    pipelets: BTreeMap<String, Description>,
}

fn key(slot: &SlotSpec) -> String {
    format!("{}/pipelets/{}/arguments.json", records_folder(&slot.namespace), slot.state_name)
}

/// The first slot stores them for all. Nothing that runs depends on it.
pub(crate) async fn store_descriptions(store: &dyn Store, slot: &SlotSpec, pipelets: BTreeMap<String, Description>) {
    if !pipelets.is_empty()
        && slot.slot.as_ref() == slot.slots.first()
        && let Err(error) = store.put(&key(slot), encode(&Stored { pipelets }), Condition::Always).await
    {
        tracing::debug!(issuer = slot.name, "its pipelets' arguments were not stored: {error}");
    }
}

pub async fn stored_descriptions(store: &dyn Store, slot: &SlotSpec) -> Result<BTreeMap<String, Description>> {
    let Some((data, _)) = store.get(&key(slot)).await? else { return Ok(BTreeMap::new()) };
    Ok(decode::<Stored>(&data, &store.url(&key(slot)))?.pipelets)
}
