//! What every controller has: a cache of its objects, a queue, and one way to deal with each class of error.

use std::{
    collections::HashMap,
    fmt::Debug,
    panic::AssertUnwindSafe,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use futures::{FutureExt, StreamExt, channel::mpsc, future::OptionFuture};
use jiff::Timestamp;
use k8s_openapi::NamespaceResourceScope;
use kube::{
    Resource, ResourceExt,
    core::{ObjectMeta, object::HasStatus},
    runtime::{
        reflector::{ObjectRef, Store, store::Writer},
        watcher,
    },
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::json;
use sluice_graph::notifications::Notifying;
use tokio::{
    task::JoinSet,
    time::{Instant, sleep_until},
};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use crate::{
    Context, Error,
    fair_share::LargeObjects,
    notify,
    queue::{Cause, Queue},
    stored::{self, Key, Stored},
    watch::{self, Change},
};

/// Objects of one kind and one namespace that are reconciled at once.
const CONCURRENCY: usize = 16;

/// Workflow, CronWorkflow or Issuer.
pub(crate) trait Kind:
    Resource<DynamicType = (), Scope = NamespaceResourceScope>
    + HasStatus<Status: Serialize + Sync>
    + Notifying
    + Clone
    + Debug
    + DeserializeOwned
    + Send
    + Sync
    + 'static
{
    fn objects(cx: &Context) -> &Objects<Self>;
}

/// The cached objects of one kind, and their queue.
pub(crate) struct Objects<K: Kind> {
    store: Store<Stored<K>>,
    writer: Mutex<Writer<Stored<K>>>,
    wake: mpsc::UnboundedSender<(Key, Cause)>,
    woken: tokio::sync::Mutex<mpsc::UnboundedReceiver<(Key, Cause)>>,
    progress: Mutex<HashMap<Key, Progress>>,
}

/// How the last reconciliations of an object went. Losing it only resets a backoff or repeats a reconciliation.
#[derive(Default)]
struct Progress {
    failures: u32,
    /// Resource versions that our own writes have replaced.
    replaced: Vec<String>,
    /// The last time that [`Objects::wake_at`] set a timer for.
    alarm: Option<Timestamp>,
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// When an object is reconciled again, unless it is woken sooner.
pub(crate) enum Again {
    OnChange,
    After(Duration),
}

impl Again {
    /// At once if that time has passed.
    pub fn at(time: Timestamp) -> Self {
        Self::After(Timestamp::now().duration_until(time).try_into().unwrap_or_default())
    }
}

impl<K: Kind> Default for Objects<K> {
    fn default() -> Self {
        let mut writer = Writer::default();
        // The store is filled from several watches, so `Served` says when it is complete.
        writer.apply_watcher_event(&watcher::Event::InitDone);
        let (wake, woken) = mpsc::unbounded();
        Self { store: writer.as_reader(), writer: writer.into(), wake, woken: woken.into(), progress: Mutex::default() }
    }
}

impl<K: Kind> Objects<K> {
    pub fn stored(&self, namespace: &str, name: &str) -> Option<Arc<Stored<K>>> {
        self.store.get(&ObjectRef::new(name).within(namespace))
    }

    pub fn all(&self) -> Vec<Arc<Stored<K>>> {
        self.store.state()
    }

    /// The objects in `namespace` that could be decoded.
    pub fn in_namespace(&self, namespace: &str) -> Vec<Arc<K>> {
        let stored = self.store.state_filter(|object| object.meta().namespace.as_deref() == Some(namespace));
        stored.iter().filter_map(|object| object.decoded()).collect()
    }

    /// Has an object reconciled, if it exists.
    pub fn wake(&self, namespace: &str, name: &str) {
        // The receiver lives as long as the sender does.
        _ = self.wake.unbounded_send(((namespace.to_owned(), name.to_owned()), Cause::Change));
    }

    /// Has an object reconciled no later than `time`, whatever its reconciler asks for. It may be woken sooner.
    pub fn wake_at(&self, namespace: &str, name: &str, time: Timestamp) {
        let (now, mut progress) = (Timestamp::now(), lock(&self.progress));
        let alarm = &mut progress.entry((namespace.to_owned(), name.to_owned())).or_default().alarm;
        if alarm.is_some_and(|alarm| now < alarm && alarm <= time) {
            return;
        }
        *alarm = Some(time);
        let (wake, object) = (self.wake.clone(), (namespace.to_owned(), name.to_owned()));
        tokio::spawn(async move {
            while let Ok(wait) = Timestamp::now().duration_until(time).try_into() {
                tokio::time::sleep(wait).await;
            }
            _ = wake.unbounded_send((object, Cause::Alarm));
        });
    }

    /// An empty name stands for every namespace.
    pub fn wake_all(&self, namespace: &str) {
        let is_in = |object: &Stored<K>| namespace.is_empty() || object.meta().namespace.as_deref() == Some(namespace);
        for (namespace, name) in self.store.state_filter(is_in).iter().map(|object| stored::key(&**object)) {
            self.wake(&namespace, &name);
        }
    }

    /// Notes that the copy with this metadata is out of date, so that it is not reconciled again.
    pub fn replaced(&self, old: &ObjectMeta) {
        let key = (old.namespace.clone().unwrap_or_default(), old.name.clone().unwrap_or_default());
        lock(&self.progress).entry(key).or_default().replaced.extend(old.resource_version.clone());
    }

    /// Keeps the cache current. `changed` is given the old and the new copy of each object that goes, or that changes
    /// in a namespace that is served.
    pub async fn follow(&self, cx: &Arc<Context>, changed: impl Fn(Option<&Stored<K>>, Option<&Stored<K>>)) {
        let (mut changes, mut large) = (watch::changes::<K>(cx, Default::default()), LargeObjects::default());
        while let Some(change) = changes.next().await {
            match change {
                Change::Applied(new) => {
                    let new = large.admit(new);
                    let (namespace, name) = stored::key(&new);
                    let old = self.stored(&namespace, &name);
                    lock(&self.writer).apply_watcher_event(&watcher::Event::Apply(new.clone()));
                    if cx.served.contains(&namespace) {
                        self.wake(&namespace, &name);
                        changed(old.as_deref(), Some(&new));
                    }
                }
                Change::Gone(key) => {
                    let Some(old) = self.stored(&key.0, &key.1) else { continue };
                    lock(&self.writer).apply_watcher_event(&watcher::Event::Delete(Stored::clone(&old)));
                    lock(&self.progress).remove(&key);
                    large.remove(&key.0, &key.1);
                    // This ends its timer, and forgets how a reconciliation that is under way ends.
                    self.wake(&key.0, &key.1);
                    changed(Some(&old), None);
                }
                Change::Listed(namespace) => cx.note_listed(&namespace, &K::kind(&())),
            }
            // A burst of large objects must not keep the lease from being renewed.
            tokio::task::yield_now().await;
        }
    }

    fn is_replaced(&self, object: &Stored<K>) -> bool {
        let mut progress = lock(&self.progress);
        let Some(Progress { replaced, .. }) = progress.get_mut(&stored::key(object)) else { return false };
        if !object.meta().resource_version.as_ref().is_some_and(|version| replaced.contains(version)) {
            replaced.clear();
        }
        !replaced.is_empty()
    }

    /// Counts a failure or ends a row of them, and gives the row's length.
    fn count_failure(&self, key: &Key, failed: bool) -> u32 {
        let mut progress = lock(&self.progress);
        let progress = if failed { Some(progress.entry(key.clone()).or_default()) } else { progress.get_mut(key) };
        progress.map_or(0, |progress| {
            progress.failures = if failed { progress.failures + 1 } else { 0 };
            progress.failures
        })
    }
}

/// Reconciles the objects of one kind until `stop`, then lets the reconciliations that have begun end. `reconcile`
/// sees only objects that were decoded, are not being deleted and are in a namespace that is allowed.
pub(crate) async fn run<K: Kind, F>(cx: Arc<Context>, stop: CancellationToken, reconcile: fn(Arc<K>, Arc<Context>) -> F)
where
    F: Future<Output = Result<Again, Error>> + Send + 'static,
{
    let objects = K::objects(&cx);
    let mut woken = objects.woken.lock().await;
    // An object that is woken several times at once is reconciled once.
    let mut woken = woken.by_ref().ready_chunks(1024);
    let (mut queue, mut running) = (Queue::new(CONCURRENCY), JoinSet::new());
    loop {
        tokio::select! {
            () = stop.cancelled() => {}
            Some(keys) = woken.next() => keys.into_iter().for_each(|(key, cause)| queue.wake(key, cause)),
            Some(()) = OptionFuture::from(queue.first_timer().map(sleep_until)) => queue.pass_time(Instant::now()),
            Some(ended) = running.join_next() => {
                let (key, due) = ended.expect("a reconciler's panic is caught");
                queue.end(key, due);
            }
        }
        if stop.is_cancelled() {
            break;
        }
        for key in queue.begin() {
            let object = ObjectRef::<K>::new(&key.1).within(&key.0);
            let span = tracing::info_span!("reconciling object", object.r#ref = %object);
            running.spawn(attempt_or_retry(key, cx.clone(), reconcile).instrument(span));
        }
    }
    running.join_all().await;
}

/// Gives the object back, with when it is due again.
async fn attempt_or_retry<K: Kind, F: Future<Output = Result<Again, Error>>>(
    key: Key,
    cx: Arc<Context>,
    reconcile: fn(Arc<K>, Arc<Context>) -> F,
) -> (Key, Option<Instant>) {
    let delay = match attempt(&key, &cx, reconcile).await {
        Ok(Again::OnChange) => None,
        Ok(Again::After(delay)) => Some(delay),
        Err(error) => {
            let failures = K::objects(&cx).count_failure(&key, true);
            let delay = Duration::from_millis(100 << failures.min(9));
            match error {
                Error::Outdated => tracing::debug!("{error}"),
                _ => tracing::warn!(%error, retry_in_ms = delay.as_millis(), "reconciling failed"),
            }
            Some(delay)
        }
    };
    (key, delay.and_then(|delay| Instant::now().checked_add(delay)))
}

async fn attempt<K: Kind, F: Future<Output = Result<Again, Error>>>(
    key @ (namespace, name): &Key,
    cx: &Arc<Context>,
    reconcile: fn(Arc<K>, Arc<Context>) -> F,
) -> Result<Again, Error> {
    let objects = K::objects(cx);
    let Some(object) = objects.stored(namespace, name) else {
        lock(&objects.progress).remove(key);
        return Ok(Again::OnChange);
    };
    if !cx.served.contains(namespace) || object.meta().deletion_timestamp.is_some() || objects.is_replaced(&object) {
        return Ok(Again::OnChange);
    }
    let began = Instant::now();
    let home = cx.settings.home.as_ref().filter(|home| !home.allow_objects);
    let is_at_home = home.is_some_and(|home| object.namespace().as_ref() == Some(&home.namespace));
    let serve = async {
        if notify::step(&object, cx).await? {
            return Ok(Again::OnChange);
        }
        match &*object {
            Stored::Undecodable(undecodable) => Err(undecodable.fault.clone().into()),
            Stored::Decoded(decoded) => reconcile(decoded.clone(), cx.clone()).await,
        }
    };
    let mut result = if is_at_home {
        Err(Error::Stalled {
            reason: "OwnNamespace",
            message: "metadata.namespace: the operator runs here, so a pod could borrow its account; use another \
                      namespace, or set the chart value allowOwnNamespace"
                .into(),
        })
    } else {
        let served = AssertUnwindSafe(Box::pin(serve)).catch_unwind().await;
        served.unwrap_or_else(|panic| Err(Error::from_panic(&*panic)))
    };
    if let Err(Error::Stalled { reason, message }) = &result {
        let status = match &*object {
            Stored::Decoded(decoded) => json!(decoded.status()),
            Stored::Undecodable(undecodable) => undecodable.status(),
        };
        result = cx.stall::<K>(object.meta(), &status, reason, message).await.map(|()| Again::OnChange);
    }
    cx.metrics.reconciled(&K::kind(&()), &result, began.elapsed());
    if result.is_ok() {
        objects.count_failure(key, false);
    }
    result
}
