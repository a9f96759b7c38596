//! Ownership of a slot's head. Safety rests on compare-and-swap alone; locks and heartbeats only keep writers from
//! pushing each other out.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use jiff::Timestamp;
use sluice_store::{Condition, Error as StoreError, Lock, Store, Version};
use tokio::{
    sync::Mutex,
    time::{Instant, sleep},
};

use tokio_util::task::AbortOnDropHandle;

use super::{Head, Owner, Paths, Phase, Publishing, Registration, decode, encode};
use crate::{
    Error,
    context::Context,
    error::Result,
    quiet::{Pace, SELDOM},
};

const HEARTBEAT: Duration = Duration::from_secs(10);
const EXPIRY: Duration = Duration::from_secs(30);

pub(crate) struct Lease {
    cx: Arc<Context>,
    key: String,
    current: Mutex<(Head, Version)>,
    lock: Mutex<Option<Box<dyn Send + Sync>>>,
}

impl Owner {
    /// How long it may send no heartbeat and still be alive.
    pub fn expiry(&self) -> Duration {
        if self.quiet { SELDOM + EXPIRY } else { EXPIRY }
    }

    pub fn is_gone(&self, now: Timestamp) -> bool {
        self.released || now.duration_since(self.heartbeat).as_secs() >= self.expiry().as_secs() as i64
    }
}

impl Context {
    pub(crate) async fn read_head(&self, paths: &Paths) -> Result<Option<(Head, Version)>> {
        self.read_head_in(&self.store, paths).await
    }

    pub(crate) async fn read_head_in(&self, store: &Arc<dyn Store>, paths: &Paths) -> Result<Option<(Head, Version)>> {
        let key = paths.head();
        let Some((data, version)) = self.retry(|| store.get(&key)).await? else { return Ok(None) };
        Ok(Some((decode(&data, &store.url(&key))?, version)))
    }
}

impl Lease {
    /// Waits until the slot is free, and takes it with a higher epoch.
    pub async fn claim(cx: &Arc<Context>) -> Result<Self> {
        let paths = Paths::new(&cx.slot);
        let (lock_key, key) = (paths.lock(), paths.head());
        let wait = async |pause| {
            let name = &cx.slot.state_name;
            cx.show_waiting(Some(format!(
                "another live run has the state {name:?}; stop it, or set another stateName"
            )));
            sleep(pause).await;
        };
        let lock = loop {
            match cx.retry(|| cx.store.lock(&lock_key)).await? {
                Lock::Held(lock) => break Some(lock),
                Lock::Unsupported => break None,
                Lock::Taken => wait(Duration::from_millis(100)).await,
            }
        };
        // A head that stays the same for long enough is free too, however far its owner's clock is ahead of ours.
        let mut unchanged = (0, Instant::now());
        loop {
            let (mut head, condition) = match cx.read_head(&paths).await? {
                Some((head, version)) => (head, Condition::Is(version)),
                None => (Head::default(), Condition::Absent),
            };
            if head.serial != unchanged.0 {
                unchanged = (head.serial, Instant::now());
            }
            let older_pod = head.owner.run == cx.slot.run && head.owner.started <= cx.started;
            if !(lock.is_some()
                || older_pod
                || head.owner.is_gone(cx.now())
                || unchanged.1.elapsed() >= head.owner.expiry())
            {
                wait(Duration::from_secs(1)).await;
                continue;
            }
            head.epoch += 1;
            let token = format!("{:032x}", fastrand::u128(..));
            let (run, registration) = (cx.slot.run.clone(), Some(Registration::of(&cx.slot)));
            head.owner = Owner { run, token, started: cx.started, registration, ..Owner::default() };
            if let Some(version) = swap(cx, &key, &mut head, condition).await? {
                cx.show_waiting(None);
                return Ok(Self {
                    cx: Arc::clone(cx),
                    key,
                    current: Mutex::new((head, version)),
                    lock: Mutex::new(lock),
                });
            }
        }
    }

    pub async fn head(&self) -> Head {
        self.current.lock().await.0.clone()
    }

    /// Changes the head. After an error the change may or may not have been made, and the run must end.
    pub async fn update(&self, change: impl FnOnce(&mut Head)) -> Result<()> {
        let mut current = self.current.lock().await;
        let mut head = current.0.clone();
        change(&mut head);
        let version = swap(&self.cx, &self.key, &mut head, Condition::Is(current.1.clone())).await?;
        *current = (head, version.ok_or_else(|| Error::Interrupted(self.taken_over()))?);
        Ok(())
    }

    fn taken_over(&self) -> String {
        format!("another pod took over the state {:?}", self.cx.slot.state_name)
    }

    /// Stores how far the publishing has come.
    pub async fn store_publishing(&self, publishing: &Publishing) -> Result<()> {
        self.update(|head| {
            if let Phase::Publish(stored, _) = &mut head.phase {
                stored.clone_from(publishing);
            }
        })
        .await
    }

    /// Does `work` while it sends heartbeats, and then gives the slot up. After an interruption that may not be
    /// possible, and the lease is left to expire.
    pub fn hold<T>(self: &Arc<Self>, work: impl Future<Output = Result<T>>) -> impl Future<Output = Result<T>> {
        // Work that holds other leases in its turn would otherwise be one future too large for the stack.
        self.hold_during(Box::pin(work))
    }

    async fn hold_during<T>(self: &Arc<Self>, work: impl Future<Output = Result<T>>) -> Result<T> {
        // A task of its own, so that nothing which the work waits for holds up a heartbeat.
        let keeper = Arc::clone(self);
        let mut heartbeat = AbortOnDropHandle::new(tokio::spawn(async move { keeper.keep().await }));
        let result = tokio::select! {
            biased;
            result = work => result,
            lost = &mut heartbeat => Err(lost.expect("the heartbeat does not panic")),
        };
        if !matches!(result, Err(Error::Interrupted(_))) {
            match self.release().await {
                // What stalled a pod that had lost its slot may be its successor's doing, such as an input that went.
                Err(Error::Interrupted(cause)) if result.is_err() && cause == self.taken_over() => {
                    return Err(Error::Interrupted(cause));
                }
                Err(error) => tracing::debug!(issuer = self.cx.slot.name, "the lease is left to expire: {error}"),
                Ok(()) => {}
            }
        }
        result
    }

    /// Releases another slot's head, as it was read, so that every later write of its owner fails. Gives false if the
    /// head has changed since.
    pub async fn revoke(
        cx: &Context,
        store: &Arc<dyn Store>,
        paths: &Paths,
        mut head: Head,
        version: Version,
    ) -> Result<bool> {
        (head.serial, head.owner.released) = (head.serial + 1, true);
        let (key, data) = (paths.head(), encode(&head));
        match cx.retry(|| store.put(&key, data.clone(), Condition::Is(version.clone()))).await {
            Err(StoreError::Changed(_) | StoreError::NotFound(_)) => Ok(false),
            written => Ok(written.map(|_| true)?),
        }
    }

    /// Sends heartbeats until that fails.
    async fn keep(&self) -> Error {
        if self.lock.lock().await.is_some() {
            return std::future::pending().await;
        }
        let (mut pace, mut blocks, mut was_quiet) = (Pace::new(), 0, false);
        loop {
            sleep(HEARTBEAT).await;
            let moved = self.cx.control.blocks.load(Ordering::Relaxed);
            // Others wait for a run that will end, so they must soon learn of its death.
            if std::mem::replace(&mut blocks, moved) != moved || self.cx.is_draining() || self.cx.slot.flow_id.is_some()
            {
                pace.note_input();
            }
            let quiet = pace.is_quiet();
            let has_changed = std::mem::replace(&mut was_quiet, quiet) != quiet;
            if (pace.is_due() || has_changed)
                && let Err(error) = self.update(|head| head.owner.quiet = quiet).await
            {
                return error;
            }
        }
    }

    pub async fn release(&self) -> Result<()> {
        self.update(|head| head.owner.released = true).await?;
        self.lock.lock().await.take();
        Ok(())
    }
}

/// Writes the head, and gives its new version unless someone else wrote first.
async fn swap(cx: &Context, key: &str, head: &mut Head, condition: Condition) -> Result<Option<Version>> {
    head.serial += 1;
    head.owner.heartbeat = cx.now();
    replace(cx, key, encode(head), condition).await
}

/// As [`swap`], for any object whose writers never have the same bytes.
pub(super) async fn replace(
    cx: &Context,
    key: &str,
    data: bytes::Bytes,
    condition: Condition,
) -> Result<Option<Version>> {
    match cx.retry(|| cx.store.put(key, data.clone(), condition.clone())).await {
        Ok(version) => Ok(Some(version)),
        // An earlier try of ours may have taken effect and lost its reply.
        Err(StoreError::Changed(_) | StoreError::NotFound(_)) => {
            let stored = cx.retry(|| cx.store.get(key)).await?;
            Ok(stored.filter(|(stored, _)| *stored == data).map(|(_, version)| version))
        }
        Err(error) => Err(error.into()),
    }
}
