//! Finds input files that were written for other slots than an issuer has, and that none of its slots would read.

use sluice_model::Slot;

use crate::{
    Error,
    context::Context,
    error::Result,
    file_names::{find_time, is_input},
    input::input_folder,
    routing::READ_WITHOUT_SLOTS,
};

pub(super) fn is_read_by(slots: &[Slot], path: &str) -> bool {
    slots.is_empty() || path.split_once('_').is_some_and(|(name, _)| slots.iter().any(|slot| slot.as_str() == name))
}

/// The key of a file that no slot reads, and for whose path in the folder `matters` holds.
pub(super) async fn find_unread(cx: &Context, matters: impl Fn(&str) -> bool) -> Result<Option<String>> {
    let Some(folder) = cx.slot.spec.input.files().map(input_folder).filter(|_| !cx.slot.slots.is_empty()) else {
        return Ok(None);
    };
    let files = cx.retry(|| cx.store.list(&folder, None, usize::MAX)).await?;
    Ok(files.into_iter().map(|file| file.key).find(|key| {
        let path = &key[folder.len()..];
        is_input(path) && !is_read_by(&cx.slot.slots, path) && matters(path)
    }))
}

/// Fails if the issuer that `input.files.issuer` names has left batches for a slot that it no longer has, or for none.
/// The first slot looks for all of them.
pub(crate) async fn check_all_is_read(cx: &Context) -> Result<()> {
    let reads_all =
        cx.slot.spec.input.files().is_some_and(|files| files.issuer.is_some() && files.slot.is_none() && !files.keep);
    if !reads_all || cx.slot.slot.as_ref() != cx.slot.slots.first() {
        return Ok(());
    }
    // A name with a word before its source is for another writer's fixed slot.
    let is_batch = |path: &str| {
        let is_numbered = path.split_once('_').is_some_and(|(slot, _)| slot.parse::<u16>().is_ok());
        is_numbered || find_time(path).is_some_and(|(start, _)| path[..start].matches('_').count() <= 1)
    };
    match find_unread(cx, is_batch).await? {
        Some(key) => Err(Error::Stalled(format!(
            "input.files: {key} was written for other slots, and no slot reads it; {READ_WITHOUT_SLOTS}"
        ))),
        None => Ok(()),
    }
}
