//! Begins, fills and aborts the multipart uploads of batches.

use futures::{StreamExt, TryStreamExt, stream};
use sluice_store::{Pieces, Upload};

use super::parts::PARTS_AT_ONCE;
use crate::{
    Error,
    context::{Context, REQUESTS},
    error::Result,
    state::{Publishing, SlotFiles, Staged, Standing, UploadsFile, encode},
};

/// Gives each batch a new, empty upload.
pub(super) async fn begin(cx: &Context, batches: Vec<Staged>) -> Result<Vec<Staged>> {
    let begin = |batch: Staged| async move {
        let store = cx.destination(batch.destination);
        let upload = cx.retry(|| store.begin_upload(&batch.upload.key, &batch.write_id)).await?;
        Ok::<_, Error>(Staged { upload, tags: Vec::new(), standing: Standing::Uploaded, ..batch })
    };
    stream::iter(batches).map(begin).buffered(REQUESTS).try_collect().await
}

/// Lists uploads before they hold any data, so that a crash never leaves data which nothing will clear away. Gives the
/// list's name.
pub(super) async fn list(files: &SlotFiles, uploads: Vec<Staged>) -> Result<String> {
    let name = files.new_name("uploads");
    files.put(&name, encode(&UploadsFile { uploads })).await?;
    Ok(name)
}

pub(super) async fn put_part(cx: &Context, batch: &mut Staged, part: Pieces) -> Result<()> {
    let (store, number) = (cx.destination(batch.destination), batch.tags.len() as u32 + 1);
    let tag = cx.retry(|| store.put_part(&batch.upload, number, part.clone())).await?;
    batch.tags.push(tag);
    Ok(())
}

/// Uploads each unsent batch from its copy, and gives the new uploads.
pub(super) async fn send_copies(files: &SlotFiles, publishing: &mut Publishing) -> Result<Vec<Upload>> {
    let cx = &*files.cx;
    let unsent: Vec<_> = publishing.lanes.iter_mut().flatten().filter(|b| b.standing == Standing::Unsent).collect();
    if unsent.is_empty() {
        return Ok(Vec::new());
    }
    let begun = begin(cx, unsent.iter().map(|batch| Staged::clone(batch)).collect()).await?;
    publishing.commit = list(files, begun.clone()).await?;
    let send = |mut batch: Staged| async move {
        for name in batch.copy.clone() {
            put_part(cx, &mut batch, files.get(&name).await?.into()).await?;
        }
        Ok::<_, Error>(batch)
    };
    let sent: Vec<_> = stream::iter(begun).map(send).buffered(PARTS_AT_ONCE * 2).try_collect().await?;
    let uploads = sent.iter().map(|batch| batch.upload.clone()).collect();
    unsent.into_iter().zip(sent).for_each(|(place, batch)| *place = batch);
    Ok(uploads)
}

pub(super) async fn abort(cx: &Context, batch: &Staged) -> Result<()> {
    Ok(cx.retry(|| cx.destination(batch.destination).abort_upload(&batch.upload)).await?)
}
