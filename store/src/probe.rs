//! Finds out whether a store enforces conditional writes. Some accept the headers and ignore them.

use async_trait::async_trait;
use bytes::Bytes;

use crate::{Condition, Error, Result, Store, Version};

/// A store that may check a condition itself before it writes, which would hide what the server does.
#[async_trait]
pub(crate) trait Probed: Store {
    async fn put_unchecked(&self, key: &str, data: Bytes, condition: Condition) -> Result<Version> {
        self.put(key, data, condition).await
    }
}

pub(crate) async fn probe(store: &impl Probed, folder: &str, way_out: &str) -> Result<()> {
    let key = format!("{}/.probe-{:016x}", folder.trim_end_matches('/'), fastrand::u64(..));
    let key = key.trim_start_matches('/');
    let enforced = match enforces_conditions(store, key).await {
        // The SDK sent a write again after a lost reply, and met the first one.
        Err(Error::Changed(url)) => return Err(Error::Unavailable(format!("{url}: a reply was lost"))),
        other => other?,
    };
    store.delete(key, None).await?;
    if enforced {
        return Ok(());
    }
    Err(Error::Refused(format!(
        "{} ignores conditional writes, without which items could be lost or doubled; {way_out}",
        store.url("")
    )))
}

async fn enforces_conditions(store: &impl Probed, key: &str) -> Result<bool> {
    let put = |text: &'static str, condition| store.put_unchecked(key, text.into(), condition);
    let first = put("1", Condition::Absent).await?;
    if !is_changed(put("2", Condition::Absent).await)? {
        return Ok(false);
    }
    put("3", Condition::Is(first.clone())).await?;
    is_changed(put("4", Condition::Is(first)).await)
}

fn is_changed(written: Result<Version>) -> Result<bool> {
    match written {
        Err(Error::Changed(_)) => Ok(true),
        other => other.map(|_| false),
    }
}
