//! Publishes batches by completing their uploads, and finds out what became of those that the store does not complete.

use std::{
    collections::HashSet,
    sync::atomic::{AtomicU32, Ordering::Relaxed},
    time::Duration,
};

use futures::{StreamExt, TryStreamExt, stream};
use sluice_store::{Error as StoreError, Found, Role, Upload};
use tokio::time::Instant;

use super::{doubt, uploads};
use crate::{
    Error,
    context::{Context, REQUESTS},
    error::Result,
    state::{Lease, Publishing, Staged, Standing},
};

/// A completion that has failed for this long, or for a quarter of the slot's patience, may not be meeting an outage.
const SUSPECT_AFTER: Duration = Duration::from_secs(60);

/// An upload is given up when it has then failed this often while the store completed a probe's.
const LONE_FAILURES: u32 = 8;

/// Publishes each lane's batches in order, and gives those that are left. `untried` has the uploads that this owner
/// began and has not yet tried to complete, so that nobody has.
pub(super) async fn complete_lanes(
    cx: &Context,
    lease: &Lease,
    publishing: &Publishing,
    untried: &mut HashSet<Upload>,
) -> Result<Vec<Vec<Staged>>> {
    let untried_before = &*untried;
    let lane = |batches: Vec<Staged>| async move {
        let (mut batches, mut left, mut tried) = (batches.into_iter(), Vec::new(), Vec::new());
        for batch in batches.by_ref() {
            let is_untried = untried_before.contains(&batch.upload);
            tried.push(batch.upload.clone());
            let Some(standing) = complete(cx, lease, &batch, publishing, is_untried).await? else {
                continue;
            };
            let is_resent = standing == Standing::Unsent || doubt::is_resent_unasked(cx, publishing, &batch);
            left.push(Staged { standing, ..batch });
            // The rest keep their order behind it. After a doubt they go on, so that one stall names every doubt.
            if is_resent {
                break;
            }
        }
        left.extend(batches);
        Ok::<_, Error>((left, tried))
    };
    let lanes: Vec<_> = stream::iter(publishing.lanes.clone()).map(lane).buffered(REQUESTS).try_collect().await?;
    let (left, tried): (Vec<_>, Vec<_>) = lanes.into_iter().unzip();
    tried.iter().flatten().for_each(|upload| _ = untried.remove(upload));
    Ok(left.into_iter().filter(|lane| !lane.is_empty()).collect())
}

/// None once the batch has appeared, now or earlier. Otherwise what is known of it.
async fn complete(
    cx: &Context,
    lease: &Lease,
    batch: &Staged,
    publishing: &Publishing,
    is_untried: bool,
) -> Result<Option<Standing>> {
    if batch.standing != Standing::Uploaded {
        return Ok(Some(batch.standing));
    }
    let store = cx.destination(batch.destination);
    let completion = Completion::new(cx, publishing, batch, is_untried);
    let is_gone = match cx.retry(|| completion.try_once()).await {
        Ok(()) => return Ok(None),
        Err(StoreError::NotFound(_)) => true,
        Err(StoreError::Changed(_) | StoreError::UploadBroken(_)) => false,
        Err(error) => return Err(error.into()),
    };
    Ok(match cx.retry(|| store.written_by(&batch.upload.key, &batch.write_id)).await? {
        Found::Ours => {
            // A store that crashed in the completion may have kept the upload beside the object.
            uploads::abort(cx, batch).await?;
            None
        }
        _ if is_gone && is_witnessed(cx, batch, &publishing.witnesses).await? => {
            // Or a successor has aborted it, to send it again. Then this fails, before the next batch gets ahead of it.
            lease.update(|_| {}).await?;
            None
        }
        // The only try that anyone has made was refused.
        _ if !is_gone && is_untried && completion.tries.load(Relaxed) == 1 => Some(Standing::Unsent),
        // Where completion is atomic, an upload that still exists was never completed.
        Found::Other if store.completes_atomically() && cx.retry(|| store.upload_exists(&batch.upload)).await? => {
            Some(Standing::Unsent)
        }
        _ => Some(Standing::Abandoned),
    })
}

/// Where completion is atomic, an upload that is gone was completed, unless a sweep took it. A sweep would have taken
/// its witness too.
async fn is_witnessed(cx: &Context, batch: &Staged, witnesses: &[Staged]) -> Result<bool> {
    let store = cx.destination(batch.destination);
    match witnesses.iter().find(|witness| witness.destination == batch.destination) {
        Some(witness) if store.completes_atomically() => Ok(cx.retry(|| store.upload_exists(&witness.upload)).await?),
        _ => Ok(false),
    }
}

/// The tries to complete one upload. They tell an outage, which is waited out, from an upload that a crash of the
/// store has left answering 500 for good.
struct Completion<'a> {
    cx: &'a Context,
    batch: &'a Staged,
    is_untried: bool,
    /// The user has chosen a stall over the risk of a second appearance.
    asks_in_doubt: bool,
    suspect_from: Instant,
    tries: AtomicU32,
    lone_failures: AtomicU32,
}

impl<'a> Completion<'a> {
    fn new(cx: &'a Context, publishing: &Publishing, batch: &'a Staged, is_untried: bool) -> Self {
        let suspect_from = Instant::now() + SUSPECT_AFTER.min(cx.control.patience.limit() / 4);
        Self {
            cx,
            batch,
            is_untried,
            asks_in_doubt: doubt::is_asked_about(cx, publishing, batch),
            suspect_from,
            tries: AtomicU32::new(0),
            lone_failures: AtomicU32::new(0),
        }
    }

    async fn try_once(&self) -> Result<(), StoreError> {
        let (store, Staged { upload, tags, .. }) = (self.cx.destination(self.batch.destination), self.batch);
        let is_repeat = self.tries.fetch_add(1, Relaxed) > 0 || !self.is_untried;
        if is_repeat && self.asks_in_doubt && store.may_complete_twice(&upload.key).await? {
            return Err(StoreError::UploadBroken(format!("{}: it may have been completed", store.url(&upload.key))));
        }
        let completed = store.complete_upload(upload, tags).await;
        if let Err(StoreError::Unavailable(cause)) = &completed
            && Instant::now() >= self.suspect_from
            && store.check(upload.key.rsplit_once('/').unwrap_or_default().0, Role::Output).await.is_ok()
            && self.lone_failures.fetch_add(1, Relaxed) + 1 >= LONE_FAILURES
        {
            tracing::warn!(issuer = self.cx.slot.name, "{cause}; other uploads are completed, so this one is given up");
            return Err(StoreError::UploadBroken(cause.clone()));
        }
        completed
    }
}
