//! Writes and deletes the files that a head refers to.

use std::sync::{
    Arc, Mutex, PoisonError,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use sluice_store::{Error as StoreError, Pieces};

use super::Paths;
use crate::{
    Error,
    context::{Context, REQUESTS},
    error::Result,
};

/// A slot's immutable files. Each is named by its writer's epoch, so no two writers choose the same name.
pub(crate) struct SlotFiles {
    pub cx: Arc<Context>,
    pub paths: Paths,
    pub epoch: u64,
    count: AtomicU64,
    /// The names given out since [`Self::take_new_names`].
    new_names: Mutex<Vec<String>>,
}

impl SlotFiles {
    pub fn new(cx: &Arc<Context>, epoch: u64) -> Self {
        Self {
            cx: Arc::clone(cx),
            paths: Paths::new(&cx.slot),
            epoch,
            count: AtomicU64::new(0),
            new_names: Mutex::default(),
        }
    }

    pub fn new_name(&self, kind: &str) -> String {
        let name = format!("{:08}-{:08}.{kind}", self.epoch, self.count.fetch_add(1, Relaxed));
        self.new_names.lock().unwrap_or_else(PoisonError::into_inner).push(name.clone());
        name
    }

    pub fn take_new_names(&self) -> Vec<String> {
        std::mem::take(&mut self.new_names.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub fn url(&self, name: &str) -> String {
        self.cx.store.url(&self.paths.file(name))
    }

    pub async fn get(&self, name: &str) -> Result<Bytes> {
        let key = self.paths.file(name);
        let stored = self.cx.retry(|| self.cx.store.get(&key)).await?;
        Ok(stored.ok_or_else(|| StoreError::NotFound(self.url(name)))?.0)
    }

    pub async fn put(&self, name: &str, data: impl Into<Pieces>) -> Result<()> {
        let (key, data) = (self.paths.file(name), self.cx.store.ready_to_write(data.into()));
        self.cx.retry(|| self.cx.store.put_pieces(&key, data.clone())).await?;
        Ok(())
    }

    pub async fn delete(&self, names: Vec<String>) -> Result<()> {
        let delete = |name: String| async move {
            let key = self.paths.file(&name);
            Ok::<_, Error>(self.cx.retry(|| self.cx.store.delete(&key, None)).await?)
        };
        stream::iter(names).map(delete).buffer_unordered(REQUESTS).try_collect().await
    }
}
