//! Decides what becomes of a batch whose upload cannot be completed: it is sent again, it is left out, or the slot
//! stalls until the user says which.

use std::mem;

use sluice_model::issuer::WhenInDoubt;
use sluice_store::Found;

use super::{publisher::Published, uploads};
use crate::{
    Error,
    context::Context,
    error::Result,
    state::{Decision, Destination, Lease, Publishing, SlotFiles, Staged, Standing, State, decode},
};

/// How many batches a message names. `sluice publish --list` has them all.
const MAX_NAMED: usize = 3;

fn when_in_doubt(cx: &Context) -> WhenInDoubt {
    cx.slot.spec.output.as_ref().map_or(WhenInDoubt::Stall, |output| output.when_in_doubt())
}

/// Whether a batch that is not there gets a new upload with no question. Sluice's own readers, of batches and of
/// rejects, leave a file alone while the head lists it, so there its absence proves that it never appeared.
pub(super) fn is_resent_unasked(cx: &Context, publishing: &Publishing, batch: &Staged) -> bool {
    let reader_waits = publishing.reader_waits && cx.slot.output_read_by_issuer;
    let is_resent =
        batch.destination == Destination::Rejects || reader_waits || when_in_doubt(cx) == WhenInDoubt::Resend;
    is_resent && !batch.copy.is_empty()
}

/// Whether a doubt about this batch is a stall.
pub(super) fn is_asked_about(cx: &Context, publishing: &Publishing, batch: &Staged) -> bool {
    when_in_doubt(cx) == WhenInDoubt::Stall && !is_resent_unasked(cx, publishing, batch)
}

/// Leaves in `publishing` only batches that are uploaded or unsent, or else stalls.
pub(super) async fn settle(files: &SlotFiles, lease: &Lease, publishing: &mut Publishing) -> Result<()> {
    let cx = &*files.cx;
    let has_failed = |batch: &Staged| batch.standing != Standing::Uploaded && !batch.upload.id.is_empty();
    if !publishing.batches().any(has_failed) {
        return Ok(());
    }
    // Stored before any upload is aborted, which a witness would take for a completion. It also stops a zombie, whose
    // uploads are gone because its successor has published them.
    lease.store_publishing(publishing).await?;
    let (decision, mut stall) = (read_decision(files, publishing).await?, Stall::default());
    for lane in mem::take(&mut publishing.lanes) {
        let mut kept = Vec::new();
        for mut batch in lane {
            if has_failed(&batch) {
                // Once it is aborted, no late request can complete it.
                uploads::abort(cx, &batch).await?;
                let answer = decision.as_ref().and_then(|decision| decision.sends_again(&batch.upload.key));
                // A manifest lists the batch, so it is left out only if its reader may have had it.
                let may_skip = |found| {
                    cx.slot.spec.manifest().is_none() || found == Found::Absent && batch.standing == Standing::Abandoned
                };
                match (find(cx, &batch).await?, answer) {
                    (Found::Ours, _) => continue,
                    (found, Some(false)) if may_skip(found) => continue,
                    (Found::Other, _) => stall.taken.push(batch.clone()),
                    (Found::Absent, Some(true)) => batch.standing = Standing::Unsent,
                    _ if batch.standing == Standing::Unsent || is_resent_unasked(cx, publishing, &batch) => {
                        batch.standing = Standing::Unsent;
                    }
                    _ if skips(cx, &batch) => continue,
                    _ => stall.in_doubt.push(batch.clone()),
                }
            }
            kept.push(batch);
        }
        publishing.lanes.push(kept);
    }
    stall.raise(cx, lease, publishing).await
}

/// As [`settle`], for the batches `left` of a commit that kept no copies. Making them again takes the commit back.
pub(super) async fn settle_without_copies(
    files: &SlotFiles,
    lease: &Lease,
    mut publishing: Publishing,
    left: Vec<Vec<Staged>>,
    before: Box<State>,
) -> Result<Published> {
    let cx = &*files.cx;
    lease.store_publishing(&publishing).await?;
    let (decision, mut stall) = (read_decision(files, &publishing).await?, Stall::default());
    let (mut skipped, mut waiting) = (Vec::new(), None);
    for batch in left.into_iter().flatten() {
        let answer = decision.as_ref().and_then(|decision| decision.sends_again(&batch.upload.key));
        match (find(cx, &batch).await?, answer) {
            (Found::Ours, _) | (_, Some(false)) => skipped.push(batch),
            (Found::Absent, Some(true)) => return take_back(cx, &publishing, before).await,
            // Its upload stays, and is completed once the name is free.
            (Found::Other, _) => stall.taken.push(batch),
            // The name was freed just now, or the lane stopped before it.
            _ if batch.standing != Standing::Abandoned => waiting = Some(batch),
            _ if skips(cx, &batch) => skipped.push(batch),
            _ => stall.in_doubt.push(batch),
        }
    }
    for lane in &mut publishing.lanes {
        lane.retain(|batch| skipped.iter().all(|other| other.upload != batch.upload));
    }
    stall.raise(cx, lease, &mut publishing).await?;
    lease.store_publishing(&publishing).await?;
    for batch in &skipped {
        uploads::abort(cx, batch).await?;
    }
    waiting.map_or(Ok(Published::All), |batch| {
        Err(Error::Interrupted(format!("{} is not published yet", url(cx, &batch))))
    })
}

/// The stall of a batch whose new uploads the store refuses one after another.
pub(super) async fn stall_over_refusals(
    files: &SlotFiles,
    lease: &Lease,
    publishing: &Publishing,
    batch: &Staged,
) -> Result<Error> {
    let cx = &*files.cx;
    let asked = vec![batch.upload.key.clone()];
    lease.store_publishing(&Publishing { in_doubt: true, asked, ..publishing.clone() }).await?;
    Ok(Error::Stalled(format!(
        "the store does not complete any upload of {}. The batch and its inputs are kept, and the next start tries \
         again. `sluice check-storage` says what the store lacks{}",
        url(cx, batch),
        or_skip(cx, "go on without the batch")
    )))
}

fn skips(cx: &Context, batch: &Staged) -> bool {
    let skips = when_in_doubt(cx) == WhenInDoubt::Skip;
    if skips {
        let url = url(cx, batch);
        tracing::warn!(
            issuer = cx.slot.name,
            "cannot tell whether {url} was published; whenInDoubt is skip, so it may be lost"
        );
    }
    skips
}

async fn find(cx: &Context, batch: &Staged) -> Result<Found> {
    let store = cx.destination(batch.destination);
    Ok(cx.retry(|| store.written_by(&batch.upload.key, &batch.write_id)).await?)
}

fn url(cx: &Context, batch: &Staged) -> String {
    cx.destination(batch.destination).url(&batch.upload.key)
}

fn or_skip(cx: &Context, effect: &str) -> String {
    let advice = || format!("; or run `sluice publish {} --skip` to {effect}", cx.slot.name);
    if cx.slot.spec.manifest().is_some() { String::new() } else { advice() }
}

async fn read_decision(files: &SlotFiles, publishing: &Publishing) -> Result<Option<Decision>> {
    let (cx, key) = (&files.cx, files.paths.decision());
    if !publishing.in_doubt {
        return Ok(None);
    }
    let Some((data, _)) = cx.retry(|| cx.store.get(&key)).await? else { return Ok(None) };
    Ok(Some(decode::<Decision>(&data, &cx.store.url(&key))?).filter(|decision| decision.commit == publishing.commit))
}

/// Undoes a commit, so that its inputs are read again. Those of its batches that are still there go first.
async fn take_back(cx: &Context, publishing: &Publishing, before: Box<State>) -> Result<Published> {
    // Without its witness, an aborted upload is never taken for a completed one.
    for batch in publishing.witnesses.iter().chain(publishing.batches()) {
        uploads::abort(cx, batch).await?;
    }
    for batch in publishing.batches() {
        if find(cx, batch).await? == Found::Ours {
            cx.retry(|| cx.destination(batch.destination).delete(&batch.upload.key, None)).await?;
        }
    }
    Ok(Published::TakenBack(before))
}

/// The batches that only the user can settle.
#[derive(Default)]
struct Stall {
    in_doubt: Vec<Staged>,
    /// Another writer's object has their name.
    taken: Vec<Staged>,
}

impl Stall {
    /// Notes the batches in the head, for `sluice publish`, and stalls if there are any.
    async fn raise(self, cx: &Context, lease: &Lease, publishing: &mut Publishing) -> Result<()> {
        // One question at a time, so that an answer about a doubt never drops a batch that only waits for its name.
        let asked = if self.in_doubt.is_empty() { &self.taken } else { &self.in_doubt };
        publishing.asked = asked.iter().map(|batch| batch.upload.key.clone()).collect();
        publishing.in_doubt = !asked.is_empty();
        if asked.is_empty() {
            return Ok(());
        }
        lease.store_publishing(publishing).await?;
        let mut names = asked.iter().take(MAX_NAMED).map(|batch| url(cx, batch)).collect::<Vec<_>>().join(", ");
        if asked.len() > MAX_NAMED {
            names += &format!(" and {} more", asked.len() - MAX_NAMED);
        }
        let (name, them) = (&cx.slot.name, if asked.len() == 1 { "it" } else { "them" });
        Err(Error::Stalled(if self.in_doubt.is_empty() {
            format!(
                "another writer has taken the name {names}; move that file away, and give each writer's \
                 output.fileName the whole {{{{ time }}}}{}",
                or_skip(cx, "go on without this writer's batch")
            )
        } else {
            format!(
                "cannot tell whether {names} appeared: the store has neither the upload nor the file, as after a crash \
                 of the store, a sweep of old uploads, or a reader that was quick. The inputs are kept. If the reader \
                 never got {them}, run `sluice publish {name} --again`; if it did, run `sluice publish {name} --skip`"
            )
        }))
    }
}
