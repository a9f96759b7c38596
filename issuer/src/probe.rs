//! Refuses a slot whose stores cannot carry the guarantee, before it writes to either.

use sluice_model::clean_folder;
use sluice_store::{Role, Store};

use crate::{Patience, context::Context, error::Result, state::Paths};

pub(crate) async fn probe_stores(cx: &Context) -> Result<()> {
    probe(cx, &*cx.store, Paths::new(&cx.slot).folder(), Role::State).await?;
    match cx.slot.spec.output.as_ref().filter(|output| output.storage.is_some()) {
        Some(output) => probe(cx, &*cx.output, &clean_folder(&output.folder), Role::Output).await,
        None => Ok(()),
    }
}

async fn probe(cx: &Context, store: &dyn Store, folder: &str, role: Role) -> Result<()> {
    let once = || store.probe(folder, role);
    Ok(if cx.control.patience == Patience::Brief { once().await } else { cx.retry(once).await }?)
}
