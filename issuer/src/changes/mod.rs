//! `changes`: what is new, changed and gone since the earlier runs.
//!
//! | Step | What happens |
//! |---|---|
//! | `intake` | While a slot reads, its commits store its items in `run_files`, sorted by fingerprint, and fill no batch |
//! | `at_end::comparison` | When every slot is drained, the closing part knows whether the run is `complete`. It goes through each slot's `catalogue` range by range, and commits the batches and the next catalogue as held work |
//! | `join` | One range, on a CPU thread: `fields` tells whether an item has changed |
//! | `findings` | `maxGone` and the warnings, before the run is decided |

mod catalogue;
mod fields;
mod findings;
mod intake;
mod join;
mod run_files;
mod values;

pub(crate) use self::{
    catalogue::{Fetched, Unpacked, ranges},
    fields::Compared,
    findings::{judge, why_incomplete},
    intake::{Intake, Taken},
    join::{Found, Join, Range},
    run_files::RunFiles,
};
use crate::{
    error::Result,
    json::{self, Item, Member},
    state::{Paths, RecordsFile, SlotFiles},
};

/// An item that was scanned before it was stored.
fn scanned<'a>(text: &'a [u8], members: &'a mut Vec<Member>) -> Item<'a> {
    members.clear();
    _ = json::scan(text, members);
    Item { text, members }
}

pub(crate) async fn fetch(files: &SlotFiles, file: &RecordsFile) -> Result<Fetched> {
    let (cx, key) = (&files.cx, files.paths.file(&file.file));
    let url = cx.store.url(&key);
    match cx.retry(|| cx.store.get(&key)).await? {
        Some((data, _)) => Ok(Fetched { url, data, bytes: file.bytes }),
        None => {
            // A file goes when another pod takes the slot and drops it, and otherwise only by someone's hand.
            let head = cx.read_head(&Paths::new(&cx.slot)).await?;
            let is_ours = head.is_some_and(|(head, _)| head.epoch == files.epoch);
            Err(if is_ours { catalogue::damaged(&url) } else { sluice_store::Error::NotFound(url).into() })
        }
    }
}
