//! A bucket in memory, and clients of it that crash, freeze and lose requests and replies.

use std::{
    collections::BTreeMap,
    io::Read,
    ops::Range,
    sync::{
        Arc, Mutex, MutexGuard,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use bytes::Bytes;
use fastrand::Rng;
use serde_json::Value;
use sluice_store::{Condition, Entry, Error, Found, Lock, Report, Result, Role, Store, Upload, Version};
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use crate::fingerprint::Fingerprint;

#[derive(Debug)]
pub struct Bucket(Mutex<Contents>);

#[derive(Debug)]
pub struct Contents {
    pub objects: BTreeMap<String, Bytes>,
    pub uploads: BTreeMap<String, BTreeMap<u32, Bytes>>,
    /// The key of every upload that was completed.
    pub published: Vec<String>,
    /// By upload, and by the key of each object that an upload made.
    write_ids: BTreeMap<String, String>,
    rng: Rng,
}

/// As on S3, equal content has an equal version.
fn version(data: &[u8]) -> Version {
    Version(format!("{:x}", Fingerprint::of(data).number()))
}

fn entry(key: &str, data: &Bytes) -> Entry {
    Entry { key: key.into(), size: data.len() as u64, version: version(data), modified: Default::default() }
}

impl Contents {
    fn current(&self, key: &str, wanted: Option<&Version>) -> Result<Bytes> {
        let data = self.objects.get(key).ok_or_else(|| Error::NotFound(key.into()))?;
        if wanted.is_some_and(|wanted| *wanted != version(data)) {
            Err(Error::Changed(key.into()))
        } else {
            Ok(data.clone())
        }
    }
}

impl Bucket {
    pub fn new(seed: u64) -> Arc<Self> {
        let (objects, uploads, published, write_ids) = Default::default();
        Arc::new(Self(Mutex::new(Contents { objects, uploads, published, write_ids, rng: Rng::with_seed(seed) })))
    }

    pub fn lock(&self) -> MutexGuard<'_, Contents> {
        self.0.lock().unwrap()
    }

    pub fn put(&self, key: &str, data: impl Into<Bytes>) {
        self.lock().write_ids.remove(key);
        self.lock().objects.insert(key.into(), data.into());
    }

    pub fn content(&self, key: &str) -> Bytes {
        self.lock().objects[key].clone()
    }

    pub fn keys(&self, prefix: &str) -> Vec<String> {
        self.lock().objects.keys().filter(|key| key.starts_with(prefix)).cloned().collect()
    }

    /// Removes the files under a prefix, and gives the items of each.
    pub fn take(&self, prefix: &str) -> Vec<(String, Vec<Value>)> {
        let take = |key: String| {
            let mut text = self.lock().objects.remove(&key).unwrap().to_vec();
            if key.ends_with(".gz") {
                flate2::read::MultiGzDecoder::new(&*std::mem::take(&mut text)).read_to_end(&mut text).unwrap();
            } else if key.ends_with(".zst") {
                text = zstd::decode_all(&*text).unwrap();
            }
            let items = match key.ends_with(".json") {
                true => serde_json::from_slice(&text).unwrap(),
                false => serde_json::Deserializer::from_slice(&text).into_iter().map(|item| item.unwrap()).collect(),
            };
            (key, items)
        };
        self.keys(prefix).into_iter().map(take).collect()
    }
}

/// Each call has two moments, counted from 0: before it takes effect, and after.
#[derive(Clone, Debug, Default)]
pub struct Faults {
    pub crash_at: Option<u64>,
    /// The client stands still for this long from that moment, and then goes on as a zombie.
    pub freeze_at: Option<(u64, Duration)>,
    /// The chance of a 409 or 503, of a lost reply, and of a request that lands after it has timed out.
    pub flakiness: f64,
    /// The client crashes just before its first such call.
    pub crash_before: Option<&'static str>,
    /// The client stands still for a second just before its second read of an input.
    pub pause_mid_read: bool,
    /// The client is granted locks, as in a folder, and so sends no heartbeats.
    pub has_locks: bool,
}

#[derive(Debug)]
pub struct Client {
    bucket: Arc<Bucket>,
    faults: Faults,
    pub moments: AtomicU64,
    pub crashed: AtomicBool,
    frozen_until: Mutex<Option<Instant>>,
    /// Set at a crash or a freeze, when another pod would be started.
    pub lost: CancellationToken,
}

impl Client {
    pub fn new(bucket: &Arc<Bucket>, faults: Faults) -> Arc<Self> {
        let (moments, crashed, frozen_until, lost) = Default::default();
        Arc::new(Self { bucket: Arc::clone(bucket), faults, moments, crashed, frozen_until, lost })
    }

    async fn moment(&self, call: &str) {
        let delay = self.bucket.lock().rng.u64(..20);
        sleep(Duration::from_millis(delay)).await;
        let moment = self.moments.fetch_add(1, Relaxed);
        if self.faults.crash_at == Some(moment) || self.faults.crash_before == Some(call) {
            self.crashed.store(true, Relaxed);
            self.lost.cancel();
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

    async fn call<T>(&self, name: &str, effect: impl FnOnce(&mut Contents) -> Result<T> + Send + 'static) -> Result<T> {
        self.moment(name).await;
        let (roll, late) = {
            let rng = &mut self.bucket.lock().rng;
            (rng.f64() / self.faults.flakiness, Duration::from_millis(rng.u64(..3000)))
        };
        let result = match roll {
            ..0.2 => Err(Error::Unavailable("409 ConditionalRequestConflict".into())),
            ..0.4 => Err(Error::Unavailable("503 SlowDown".into())),
            ..0.8 => effect(&mut self.bucket.lock()).and(Err(Error::Unavailable("the reply was lost".into()))),
            ..1.0 => {
                let bucket = Arc::clone(&self.bucket);
                tokio::spawn(async move {
                    sleep(late).await;
                    _ = effect(&mut bucket.lock());
                });
                Err(Error::Unavailable("timed out".into()))
            }
            _ => effect(&mut self.bucket.lock()),
        };
        self.moment("").await;
        result
    }
}

#[async_trait::async_trait]
impl Store for Client {
    fn url(&self, key: &str) -> String {
        format!("s3://bucket/{key}")
    }

    async fn list(&self, prefix: &str, after: Option<&str>, limit: usize) -> Result<Vec<Entry>> {
        let (prefix, after) = (prefix.to_owned(), after.map(str::to_owned));
        self.call("list", move |bucket| {
            let found =
                bucket.objects.iter().filter(|(key, _)| key.starts_with(&prefix) && Some(*key) > after.as_ref());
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
        self.call("read", move |bucket| Ok(bucket.current(&key, version.as_ref())?.slice(range))).await
    }

    async fn put(&self, key: &str, data: Bytes, condition: Condition) -> Result<Version> {
        let key = key.to_owned();
        self.call("put", move |bucket| {
            match condition {
                Condition::Absent if bucket.objects.contains_key(&key) => return Err(Error::Changed(key)),
                Condition::Is(wanted) => _ = bucket.current(&key, Some(&wanted))?,
                Condition::Always | Condition::Absent => {}
            }
            bucket.objects.insert(key, data.clone());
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
        self.call("copy", move |bucket| {
            bucket.current(&from.key, Some(&from.version)).map(|data| _ = bucket.objects.insert(to, data))
        })
        .await
    }

    async fn begin_upload(&self, key: &str, write_id: &str) -> Result<Upload> {
        let (key, write_id) = (key.to_owned(), write_id.to_owned());
        self.call("begin_upload", move |bucket| {
            let id = bucket.rng.u128(..).to_string();
            bucket.uploads.insert(id.clone(), BTreeMap::new());
            bucket.write_ids.insert(id.clone(), write_id);
            Ok(Upload { key, id })
        })
        .await
    }

    async fn put_part(&self, upload: &Upload, number: u32, data: Bytes) -> Result<String> {
        let Upload { key, id } = upload.clone();
        self.call("put_part", move |bucket| {
            bucket.uploads.get_mut(&id).ok_or(Error::NotFound(key))?.insert(number, data.clone());
            Ok(version(&data).0)
        })
        .await
    }

    async fn complete_upload(&self, upload: &Upload, tags: &[String]) -> Result<()> {
        let (Upload { key, id }, tags) = (upload.clone(), tags.to_vec());
        self.call("complete_upload", move |bucket| {
            if bucket.uploads.contains_key(&id) && bucket.objects.contains_key(&key) {
                return Err(Error::Changed(key));
            }
            let parts = bucket.uploads.remove(&id).ok_or_else(|| Error::NotFound(key.clone()))?;
            assert_eq!(parts.values().map(|part| version(part).0).collect::<Vec<_>>(), tags);
            bucket.objects.insert(key.clone(), parts.into_values().flatten().collect());
            bucket.write_ids.insert(key.clone(), bucket.write_ids[&id].clone());
            bucket.published.push(key);
            Ok(())
        })
        .await
    }

    async fn abort_upload(&self, upload: &Upload) -> Result<()> {
        let id = upload.id.clone();
        self.call("abort_upload", move |bucket| Ok(bucket.uploads.remove(&id))).await.map(drop)
    }

    async fn upload_exists(&self, upload: &Upload) -> Result<bool> {
        let id = upload.id.clone();
        self.call("upload_exists", move |bucket| Ok(bucket.uploads.contains_key(&id))).await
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
        true
    }

    async fn lock(&self, _: &str) -> Result<Lock> {
        Ok(if self.faults.has_locks { Lock::Held(Box::new(())) } else { Lock::Unsupported })
    }

    async fn check(&self, _: &str, _: Role) -> Result<Report> {
        Ok(Report::default())
    }
}
