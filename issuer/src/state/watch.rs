//! Tells from outside whether the owner of a head is alive.

use std::{collections::HashMap, sync::Arc};

use sluice_store::{Lock, Store};
use tokio::time::Instant;

use super::{Head, Paths};
use crate::{context::Context, error::Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Life {
    /// It holds its lock, or has written while it was watched.
    Running,
    /// Its last heartbeat is recent.
    Recent,
    Gone,
}

/// The serial that each head had when it was last seen to change, with that time.
#[derive(Default)]
pub(crate) struct Watch(HashMap<String, (u64, Instant, Life)>);

impl Watch {
    /// A head that stays the same for long enough is gone too, however far its owner's clock is ahead of ours.
    pub async fn life(&mut self, cx: &Context, store: &Arc<dyn Store>, paths: &Paths, head: &Head) -> Result<Life> {
        if head.owner.released {
            return Ok(Life::Gone);
        }
        let lock = paths.lock();
        match cx.retry(|| store.lock(&lock)).await? {
            Lock::Held(_) => return Ok(Life::Gone),
            Lock::Taken => return Ok(Life::Running),
            Lock::Unsupported => {}
        }
        let seen = self.0.entry(store.url(paths.folder())).or_insert((head.serial, Instant::now(), Life::Recent));
        if seen.0 != head.serial {
            *seen = (head.serial, Instant::now(), Life::Running);
        }
        Ok(if head.owner.is_gone(cx.now()) || seen.1.elapsed() >= head.owner.expiry() { Life::Gone } else { seen.2 })
    }
}
