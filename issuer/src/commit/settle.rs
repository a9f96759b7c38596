//! What follows a commit. Every step here may be repeated, by a restart or by a zombie, with no second effect.

use futures::{StreamExt, TryStreamExt, stream};
use sluice_store::Error as StoreError;

use super::{Committer, stage};
use crate::{
    Error,
    context::{Context, REQUESTS},
    error::Result,
    input::remove,
    seeds,
    state::{Decision, Head, Pending, Publishing, SeedsFile, Staged, UploadsFile, decode},
};

impl Committer {
    pub(super) async fn settle(&self) -> Result<()> {
        let cx = &*self.files.cx;
        let Some(Pending { publishing, removals, seeds }) = self.lease.head().await.pending else { return Ok(()) };
        if let Some(publishing) = publishing {
            let in_doubt = publish(cx, &publishing).await?;
            if !in_doubt.is_empty() && self.ask_user(&publishing, &in_doubt).await? {
                return self.take_back(publishing).await;
            }
            // Until this is stored the inputs stay, since the user may yet ask for the batches again.
            if !removals.is_empty() || seeds.is_some() {
                self.lease.update(|head| head.pending.iter_mut().for_each(|pending| pending.publishing = None)).await?;
            }
        }
        if let Some(name) = seeds {
            let key = self.files.paths.file(&name);
            let (data, _) =
                cx.retry(|| cx.store.get(&key)).await?.ok_or_else(|| StoreError::NotFound(cx.store.url(&key)))?;
            seeds::push(cx, &decode::<SeedsFile>(&data, &cx.store.url(&key))?.seeds).await?;
        }
        stream::iter(removals)
            .map(|removal| remove(cx, removal))
            .buffer_unordered(REQUESTS)
            .try_collect::<()>()
            .await?;
        self.lease.update(|head| head.pending = None).await
    }

    /// Whether the user wants batches that may be lost to be made again. Stalls until they have said.
    async fn ask_user(&self, publishing: &Publishing, in_doubt: &[String]) -> Result<bool> {
        // This write also fails for a zombie, whose uploads are gone because its successor has published them.
        let mark = |head: &mut Head| {
            head.pending
                .iter_mut()
                .flat_map(|pending| &mut pending.publishing)
                .for_each(|publishing| publishing.in_doubt = true);
        };
        self.lease.update(mark).await?;
        let (cx, key) = (&self.files.cx, self.files.paths.decision());
        if let Some((data, _)) = cx.retry(|| cx.store.get(&key)).await? {
            let decision: Decision = decode(&data, &cx.store.url(&key))?;
            if decision.commit == publishing.commit {
                return Ok(decision.again);
            }
        }
        let (first, others, name) = (&in_doubt[0], in_doubt.len() - 1, &cx.slot.name);
        Err(Error::Stalled(format!(
            "cannot tell whether {first} and {others} more were published: something, such as a lifecycle rule, removed \
             their uploads. The inputs are kept. If their reader never got them, run `sluice publish {name} --again`; \
             if it did, run `sluice publish {name} --skip`"
        )))
    }

    /// Undoes a commit, so that its inputs are read again. Those of its batches that are still there go first.
    async fn take_back(&self, publishing: Publishing) -> Result<()> {
        let cx = &self.files.cx;
        for staged in publishing.lanes.iter().flatten() {
            stage::abort(cx, std::slice::from_ref(staged)).await?;
            cx.retry(|| cx.target(staged.target).delete(&staged.upload.key, None)).await?;
        }
        let undo = |head: &mut Head| {
            let last_name_time = head.state.last_name_time;
            (head.state, head.pending) = (*publishing.before, None);
            head.state.last_name_time = last_name_time;
        };
        self.lease.update(undo).await
    }

    /// Deletes the files of earlier owners that the head does not refer to, and aborts the uploads that they list.
    /// No head can come to refer to them: those owners are fenced.
    pub(super) async fn sweep(&self) -> Result<()> {
        let (cx, folder) = (&self.files.cx, self.files.paths.file(""));
        let ours = format!("{:08}", self.files.epoch);
        let stored = cx.retry(|| cx.store.list(&folder, None, usize::MAX)).await?;
        let names = stored.into_iter().map(|entry| entry.key[folder.len()..].to_owned());
        let unused: Vec<_> = names.filter(|name| *name < ours && !self.live.contains(name)).collect();
        for key in unused.iter().filter(|name| name.ends_with(".uploads")).map(|name| self.files.paths.file(name)) {
            if let Some((data, _)) = cx.retry(|| cx.store.get(&key)).await? {
                stage::abort(cx, &decode::<UploadsFile>(&data, &cx.store.url(&key))?.uploads).await?;
            }
        }
        self.files.delete(unused).await
    }
}

/// Publishes each lane's batches in order. Gives those of which it cannot tell whether they ever appeared.
async fn publish(cx: &Context, publishing: &Publishing) -> Result<Vec<String>> {
    let lane = |batches: Vec<Staged>| async move {
        let mut in_doubt = Vec::new();
        for batch in &batches {
            let store = cx.target(batch.target);
            let completed = match cx.retry(|| store.complete_upload(&batch.upload, &batch.tags)).await {
                Err(StoreError::Changed(url)) if !cx.retry(|| store.upload_exists(&batch.upload)).await? => {
                    Err(StoreError::NotFound(url))
                }
                completed => completed,
            };
            match completed {
                Err(StoreError::NotFound(_)) if was_published(cx, batch, &publishing.witnesses).await? => {}
                Err(StoreError::NotFound(_)) => in_doubt.push(store.url(&batch.upload.key)),
                Err(StoreError::Changed(url)) => {
                    return Err(Error::Stalled(format!(
                        "another writer has taken the name {url}; move that file away, and give each writer's \
                         output.fileName the whole {{{{ time }}}}"
                    )));
                }
                result => result?,
            }
        }
        Ok(in_doubt)
    };
    stream::iter(publishing.lanes.clone()).map(lane).buffered(REQUESTS).try_concat().await
}

/// An upload that is gone was completed, unless a sweep took it. A sweep would have taken its witness too.
async fn was_published(cx: &Context, batch: &Staged, witnesses: &[Staged]) -> Result<bool> {
    let store = cx.target(batch.target);
    if cx.retry(|| store.stat(&batch.upload.key)).await?.is_some() {
        return Ok(true);
    }
    match witnesses.iter().find(|witness| witness.target == batch.target) {
        Some(witness) => Ok(cx.retry(|| store.upload_exists(&witness.upload)).await?),
        None => Ok(false),
    }
}
