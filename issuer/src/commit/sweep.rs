//! Clears away what earlier owners left.

use std::collections::HashSet;

use super::uploads;
use crate::{
    error::Result,
    state::{SlotFiles, UploadsFile, decode},
};

/// Deletes the files of earlier owners that are not `live`, and aborts the uploads that they list. No head can come to
/// refer to them: those owners are fenced.
pub(super) async fn sweep(files: &SlotFiles, live: &HashSet<String>) -> Result<()> {
    let (cx, folder) = (&files.cx, files.paths.file(""));
    let ours = format!("{:08}", files.epoch);
    let stored = cx.retry(|| cx.store.list(&folder, None, usize::MAX)).await?;
    let names = stored.into_iter().map(|entry| entry.key[folder.len()..].to_owned());
    let unused: Vec<_> = names.filter(|name| *name < ours && !live.contains(name)).collect();
    for key in unused.iter().filter(|name| name.ends_with(".uploads")).map(|name| files.paths.file(name)) {
        if let Some((data, _)) = cx.retry(|| cx.store.get(&key)).await? {
            for batch in decode::<UploadsFile>(&data, &cx.store.url(&key))?.uploads {
                uploads::abort(cx, &batch).await?;
            }
        }
    }
    files.delete(unused).await
}
