//! A pod's connection to a bucket. It crashes, freezes, loses requests and replies, and meets the store's own crashes.

use std::{
    ops::Range,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use bytes::Bytes;
use sluice_store::{Condition, Entry, Error, Found, Lock, Pieces, Report, Result, Role, Store, Upload, Version};
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use super::{
    bucket::{Bucket, Contents, entry, version},
    uploads::{Halfway, Kind},
};

/// Each call has two moments, counted from 0: before it takes effect, and after.
#[derive(Clone, Debug, Default)]
pub struct Faults {
    pub crash_at: Option<u64>,
    /// The client stands still for this long from that moment, and then goes on as a zombie.
    pub freeze_at: Option<(u64, Duration)>,
    /// The chance of a 409 or 503, of a lost reply, and of a request that lands after it has timed out.
    pub flakiness: f64,
    /// The chance that a completion on AWS meets a 409, which spoils its upload.
    pub conflicts: f64,
    /// The client crashes just before its first such call.
    pub crash_before: Option<&'static str>,
    /// The client stands still for a second just before its second read of an input.
    pub pause_mid_read: bool,
    /// The reply to a listing comes a second after the store has made it.
    pub late_listings: bool,
    /// The client is granted locks, as in a folder, and so sends no heartbeats.
    pub has_locks: bool,
    pub store_crash: Option<StoreCrash>,
    /// For the parties that the simulation does not test.
    pub ignores_outages: bool,
}

/// The store crashes in the first completion from this moment on. Any but AWS leaves that halfway.
#[derive(Clone, Copy, Debug)]
pub struct StoreCrash {
    pub from: u64,
    pub downtime: Duration,
    /// The pod dies with it.
    pub takes_pod: bool,
}

/// What is shared stands for the pod, which may have clients of several buckets.
#[derive(Clone, Debug)]
pub struct Client {
    bucket: Arc<Bucket>,
    faults: Faults,
    pub moments: Arc<AtomicU64>,
    pub crashed: Arc<AtomicBool>,
    pub store_crashed: Arc<AtomicBool>,
    frozen_until: Arc<Mutex<Option<Instant>>>,
    /// Set at a crash or a freeze, when another pod would be started.
    pub lost: CancellationToken,
}

impl Client {
    pub fn new(bucket: &Arc<Bucket>, faults: Faults) -> Arc<Self> {
        let (moments, crashed, store_crashed, frozen_until, lost) = Default::default();
        Arc::new(Self { bucket: Arc::clone(bucket), faults, moments, crashed, store_crashed, frozen_until, lost })
    }

    /// The same pod's client of another bucket.
    pub fn to(&self, bucket: &Arc<Bucket>) -> Arc<Self> {
        Arc::new(Self { bucket: Arc::clone(bucket), ..self.clone() })
    }

    fn crash(&self) {
        self.crashed.store(true, Relaxed);
        self.lost.cancel();
    }

    async fn moment(&self, call: &str) {
        let delay = self.bucket.lock().rng.u64(..20);
        sleep(Duration::from_millis(delay)).await;
        let moment = self.moments.fetch_add(1, Relaxed);
        if self.faults.crash_at == Some(moment) || self.faults.crash_before == Some(call) {
            self.crash();
        }
        if let Some((_, pause)) = self.faults.freeze_at.filter(|(at, _)| *at == moment) {
            *self.frozen_until.lock().unwrap() = Some(Instant::now() + pause);
            self.lost.cancel();
        }
        let frozen_until = *self.frozen_until.lock().unwrap();
        if let Some(until) = frozen_until {
            sleep_until(until).await;
        }
        if self.crashed.load(Relaxed) {
            std::future::pending::<()>().await;
        }
    }

    fn unavailable(&self, cause: &str) -> Error {
        Error::Unavailable(format!("{}: {cause}", self.url("")))
    }

    pub async fn call<T>(
        &self,
        name: &str,
        effect: impl FnOnce(&mut Contents) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.moment(name).await;
        let (roll, late, is_down) = {
            let bucket = &mut *self.bucket.lock();
            let is_down = bucket.is_down() && !self.faults.ignores_outages;
            (bucket.rng.f64() / self.faults.flakiness, Duration::from_millis(bucket.rng.u64(..3000)), is_down)
        };
        let result = match roll {
            _ if is_down => Err(self.unavailable("connection refused")),
            ..0.2 => Err(self.unavailable("409 ConditionalRequestConflict")),
            ..0.4 => Err(self.unavailable("503 SlowDown")),
            ..0.8 => effect(&mut self.bucket.lock()).and(Err(self.unavailable("the reply was lost"))),
            ..1.0 => {
                let bucket = Arc::clone(&self.bucket);
                tokio::spawn(async move {
                    sleep(late).await;
                    _ = effect(&mut bucket.lock());
                });
                Err(self.unavailable("timed out"))
            }
            _ => effect(&mut self.bucket.lock()),
        };
        if self.faults.late_listings && name == "list" {
            sleep(Duration::from_secs(1)).await;
        }
        self.moment("").await;
        result
    }

    fn complete(&self, bucket: &mut Contents, upload: &Upload, tags: &[String]) -> Result<()> {
        let (kind, is_due) = (self.bucket.kind, |crash: &StoreCrash| self.moments.load(Relaxed) >= crash.from);
        self.bucket.completed.notify_one();
        if let Some(crash) = self.faults.store_crash.filter(is_due)
            && !self.store_crashed.swap(true, Relaxed)
        {
            match bucket.rng.choice(Halfway::ALL).filter(|_| kind != Kind::Aws) {
                Some(halfway) => bucket.complete_halfway(kind, upload, tags, halfway),
                None if bucket.rng.bool() => _ = bucket.complete_upload(kind, upload, tags),
                None => {}
            }
            bucket.back_at = Some(Instant::now() + crash.downtime);
            if crash.takes_pod {
                self.crash();
            }
            return Err(self.unavailable("connection reset"));
        }
        if kind == Kind::Aws && self.faults.conflicts > 0.0 && bucket.rng.f64() < self.faults.conflicts {
            bucket.spoil(upload);
        }
        bucket.complete_upload(kind, upload, tags)
    }
}

#[async_trait::async_trait]
impl Store for Client {
    fn url(&self, key: &str) -> String {
        format!("s3://{}/{key}", self.bucket.name)
    }

    async fn list(&self, prefix: &str, after: Option<&str>, limit: usize) -> Result<Vec<Entry>> {
        let (prefix, after) = (prefix.to_owned(), after.map(str::to_owned));
        self.call("list", move |bucket| {
            let found = bucket.under(&prefix).filter(|(key, _)| Some(*key) > after.as_ref());
            Ok(found.take(limit).map(|(key, data)| entry(key, data)).collect())
        })
        .await
    }

    async fn stat(&self, key: &str) -> Result<Option<Entry>> {
        Ok(self.get(key).await?.map(|(data, _)| entry(key, &data)))
    }

    async fn get(&self, key: &str) -> Result<Option<(Bytes, Version)>> {
        let key = key.to_owned();
        self.call("get", move |bucket| Ok(bucket.objects.get(&key).map(|data| (data.clone(), version(data))))).await
    }

    async fn read(&self, key: &str, version: Option<&Version>, range: Range<u64>) -> Result<Bytes> {
        let (key, version, range) = (key.to_owned(), version.cloned(), range.start as usize..range.end as usize);
        if self.faults.pause_mid_read && range.start > 0 && !self.lost.is_cancelled() {
            self.lost.cancel();
            sleep(Duration::from_secs(1)).await;
        }
        self.call("read", move |bucket| match bucket.current(&key, version.as_ref())? {
            data if range.end <= data.len() => Ok(data.slice(range)),
            _ => Err(Error::Changed(key)),
        })
        .await
    }

    async fn put(&self, key: &str, data: Bytes, condition: Condition) -> Result<Version> {
        let key = key.to_owned();
        self.call("put", move |bucket| {
            let holds = match condition {
                Condition::Always => true,
                Condition::Absent => !bucket.objects.contains_key(&key),
                Condition::Is(wanted) => bucket.current(&key, Some(&wanted)).is_ok(),
            };
            if !holds {
                return Err(Error::Changed(key));
            }
            bucket.put(key, data.clone());
            Ok(version(&data))
        })
        .await
    }

    async fn delete(&self, key: &str, version: Option<&Version>) -> Result<()> {
        let (key, version) = (key.to_owned(), version.cloned());
        self.call("delete", move |bucket| match bucket.current(&key, version.as_ref()) {
            Err(error @ Error::Changed(_)) => Err(error),
            _ => {
                bucket.objects.remove(&key);
                Ok(())
            }
        })
        .await
    }

    async fn copy(&self, from: &Entry, to: &str) -> Result<()> {
        let (from, to) = (from.clone(), to.to_owned());
        self.call("copy", move |bucket| bucket.current(&from.key, Some(&from.version)).map(|data| bucket.put(to, data)))
            .await
    }

    async fn begin_upload(&self, key: &str, write_id: &str) -> Result<Upload> {
        let (key, write_id) = (key.to_owned(), write_id.to_owned());
        self.call("begin_upload", move |bucket| Ok(bucket.begin_upload(key, write_id))).await
    }

    async fn put_part(&self, upload: &Upload, number: u32, data: Pieces) -> Result<String> {
        let (Upload { key, id }, data) = (upload.clone(), data.join());
        self.call("put_part", move |bucket| {
            bucket.uploads.get_mut(&id).ok_or(Error::NotFound(key))?.insert(number, data.clone());
            Ok(version(&data).0)
        })
        .await
    }

    async fn complete_upload(&self, upload: &Upload, tags: &[String]) -> Result<()> {
        let (client, upload, tags) = (self.clone(), upload.clone(), tags.to_vec());
        self.call("complete_upload", move |bucket| client.complete(bucket, &upload, &tags)).await
    }

    async fn abort_upload(&self, upload: &Upload) -> Result<()> {
        let id = upload.id.clone();
        self.call("abort_upload", move |bucket| Ok(bucket.uploads.remove(&id))).await.map(drop)
    }

    async fn upload_exists(&self, upload: &Upload) -> Result<bool> {
        let (id, says_so_of_any) = (upload.id.clone(), self.bucket.kind == Kind::SeaweedFs);
        self.call("upload_exists", move |bucket| Ok(says_so_of_any || bucket.uploads.contains_key(&id))).await
    }

    async fn written_by(&self, key: &str, write_id: &str) -> Result<Found> {
        let (key, write_id) = (key.to_owned(), write_id.to_owned());
        self.call("written_by", move |bucket| {
            Ok(match bucket.objects.contains_key(&key) {
                false => Found::Absent,
                true if write_id.is_empty() || bucket.write_ids.get(&key) == Some(&write_id) => Found::Ours,
                true => Found::Other,
            })
        })
        .await
    }

    fn completes_atomically(&self) -> bool {
        self.bucket.kind == Kind::Aws
    }

    async fn lock(&self, _: &str) -> Result<Lock> {
        Ok(if self.faults.has_locks { Lock::Held(Box::new(())) } else { Lock::Unsupported })
    }

    async fn check(&self, _: &str, _: Role) -> Result<Report> {
        if self.bucket.lock().is_down() { Err(self.unavailable("connection refused")) } else { Ok(Report::default()) }
    }
}
