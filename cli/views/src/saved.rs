//! Where a local run saves its objects, and how it shows that it is still there.

use std::time::Duration;

use jiff::Timestamp;
use md5::{Digest, Md5};
use sluice_store::{Entry, Store, records_folder};

/// How often a run rewrites the empty object at [`heartbeat_key`]. It removes that when it ends.
pub const HEARTBEAT: Duration = Duration::from_secs(10);
const MISSED_HEARTBEATS: f64 = 6.0;

/// `plural` is that of the kind, as in `workflows`.
pub fn folder(plural: &str, namespace: &str) -> String {
    format!("{}/objects/{plural}/", records_folder(namespace))
}

pub fn key(plural: &str, namespace: &str, name: &str) -> String {
    // A Kubernetes name may be longer than a file's.
    let name = if name.len() > 200 { format!("{name:.160}-{}", digest(name)) } else { name.to_owned() };
    format!("{}{name}.json", folder(plural, namespace))
}

pub fn is_object(entry: &Entry) -> bool {
    entry.key.ends_with(".json")
}

pub fn heartbeat_key(key: &str) -> String {
    format!("{key}.alive")
}

pub fn digest(text: &str) -> String {
    format!("{:032x}", u128::from_be_bytes(Md5::digest(text).into()))
}

/// When the run that saved `entry` was last heard of, if it has gone: at once in a folder, where it holds a lock, and
/// in a bucket once its heartbeat has stopped.
pub(crate) async fn left_at(store: &dyn Store, entry: &Entry) -> anyhow::Result<Option<Timestamp>> {
    let beat = store.stat(&heartbeat_key(&entry.key)).await?.map(|beat| beat.modified);
    let is_recent =
        |beat| Timestamp::now().duration_since(beat).as_secs_f64() < MISSED_HEARTBEATS * HEARTBEAT.as_secs_f64();
    if store.is_locked(&entry.key).await?.unwrap_or_else(|| beat.is_some_and(is_recent)) {
        return Ok(None);
    }
    // A run that has ended well meanwhile has saved a later status.
    let is_latest = store.stat(&entry.key).await?.is_some_and(|now| now.version == entry.version);
    Ok(beat.max(Some(entry.modified)).filter(|_| is_latest))
}
