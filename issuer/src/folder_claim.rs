//! Keeps a folder to one reader that removes its inputs, or to any number that keep them, among all who use the storage.
//!
//! A second reader waits, or stalls if it is a task behind an Issuer that never ends. `sluice_model::neighbours` refuses
//! earlier the conflicts that specs show.
//!
//! A slot writes a claim, and then looks at the claims that overlap it. Of two that start at once, at least one sees the
//! other. A claim holds for as long as its writer owns the head that it names, so it needs no heartbeat of its own, and a
//! reader that seems dead is fenced through that head before its folder is taken.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures::future::try_join_all;
use serde::{Deserialize, Serialize};
use sluice_store::{Condition, Error as StoreError, Store};
use tokio::time::sleep;

use crate::{
    Error,
    context::Context,
    error::Result,
    fingerprint::Fingerprint,
    state::{FileTicket, Head, Lease, Life, Paths, Watch, decode, encode},
};

/// No namespace has this name.
const CLAIMS: &str = "_sluice/_readers/";

/// How much of its prefix a claim's name holds, which spares reading the claims that cannot overlap.
const MAX_HINT_CHARS: usize = 160;

const PAGE: usize = 50_000;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// This is a stored format. Its keys are relative to its writer's `storage.url`.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Claim {
    /// What the keys of the slot's inputs start with.
    prefix: String,
    removes: bool,
    /// An Issuer that reads until it is stopped.
    is_endless: bool,
    /// The reader, for messages.
    reader: String,
    state: Paths,
    /// The token of the head's owner that made the claim.
    token: String,
}

/// What earlier readers of the folder had committed when they stopped, and have yet to remove.
#[derive(Default)]
pub(crate) struct ReadByOthers {
    /// With a note on who will remove each.
    consumed: HashMap<FileTicket, String>,
    /// With the number of records that are committed.
    begun: HashMap<FileTicket, u64>,
}

impl ReadByOthers {
    /// How many of a file's records to skip. None, with a warning, if the whole file is another reader's.
    pub fn committed_records(&mut self, cx: &Context, file: &FileTicket) -> Option<u64> {
        let Some(note) = self.consumed.get_mut(file) else { return Some(self.begun.get(file).copied().unwrap_or(0)) };
        if !note.is_empty() {
            tracing::warn!(issuer = cx.slot.name, "{} is left alone: {}", file.key, std::mem::take(note));
        }
        None
    }
}

/// Waits until no other live reader stands in the way. The slot must have finished its own last commit.
pub(crate) async fn claim_folder(cx: &Context, lease: &Lease) -> Result<ReadByOthers> {
    let Some(files) = cx.slot.spec.input.files() else { return Ok(ReadByOthers::default()) };
    let (head, slot) = (lease.head().await, &cx.slot);
    let ours = Claim {
        prefix: slot.input_prefix(),
        removes: !files.keep,
        is_endless: !cx.is_draining(),
        reader: slot.owner().to_string(),
        state: Paths::new(slot),
        token: head.owner.token.clone(),
    };
    let own_name = format!("{CLAIMS}{:032x}-", Fingerprint::of(ours.state.folder().as_bytes()).number());
    let mut claimant = Claimant { cx, ours, head, own_name, watch: Watch::default(), inner_bases: Vec::new() };
    let (mut pause, mut is_announced) = (FIRST_PAUSE, false);
    loop {
        // Never a name twice, so that a delete which lands late cannot take a claim that counts.
        let (epoch, hint) = (claimant.head.epoch, hint(&claimant.ours.prefix));
        let key = format!("{}{epoch:08}-{:08x}@{hint}.json", claimant.own_name, fastrand::u32(..));
        let data = encode(&claimant.ours);
        cx.retry(|| cx.store.put(&key, data.clone(), Condition::Always)).await?;
        let mut found = claimant.look(Some(&key)).await?;
        if let Found::Free(read_by_others) = found {
            cx.show_waiting(None);
            return Ok(read_by_others);
        }
        cx.retry(|| cx.store.delete(&key, None)).await?;
        while let Found::Held(holder, life) = found {
            let cause =
                format!("{} already reads {}, and one of the two removes its inputs", holder.reader, holder.prefix);
            let way_out = "set keep: true on both, or read another folder";
            if slot.flow_id.is_some() && holder.is_endless && life == Life::Running {
                return Err(Error::Stalled(format!("input.files: {cause}; stop that Issuer, {way_out}")));
            }
            let reason = format!("{cause}; this one waits until it ends. To run both at once, {way_out}");
            if !std::mem::replace(&mut is_announced, true) {
                tracing::warn!(issuer = slot.name, "{reason}");
            }
            cx.show_waiting(Some(reason));
            // Two that saw each other both step back, and chance lets one go first.
            sleep(pause.mul_f64(0.5 + fastrand::f64())).await;
            pause = LONGEST_PAUSE.min(pause.mul_f64(1.5));
            found = claimant.look(None).await?;
        }
    }
}

/// A prefix as part of a file's name. Prefixes that overlap give hints that overlap.
fn hint(prefix: &str) -> String {
    prefix.chars().take(MAX_HINT_CHARS).map(|c| if c.is_ascii_alphanumeric() || c == '_' { c } else { '-' }).collect()
}

fn overlap(one: &str, other: &str) -> bool {
    one.starts_with(other) || other.starts_with(one)
}

fn hint_in(key: &str) -> &str {
    key.rsplit_once('@').and_then(|(_, rest)| rest.strip_suffix(".json")).unwrap_or("?")
}

enum Found {
    Free(ReadByOthers),
    Held(Box<Claim>, Life),
}

/// A folder that another reader may have as its `storage.url`: any that holds our folder, and some inside it.
struct Root<'a> {
    store: &'a Arc<dyn Store>,
    /// The folder's key in `store`, and that of our own `storage.url`. Each is empty or ends in `/`.
    base: &'a str,
    own_base: &'a str,
}

struct Claimant<'a> {
    cx: &'a Context,
    ours: Claim,
    head: Head,
    /// What the keys of this slot's claims start with.
    own_name: String,
    watch: Watch,
    /// The keys of other readers' `storage.url`s that lie inside our folder.
    inner_bases: Vec<String>,
}

impl Claimant<'_> {
    /// `made` is the claim that this slot has just written.
    async fn look(&mut self, made: Option<&str>) -> Result<Found> {
        let (cx, prefix) = (self.cx, self.ours.prefix.clone());
        if made.is_some() {
            self.inner_bases = find_inner_bases(cx, &prefix).await?;
        }
        let (whole, inner_bases) = (cx.store.whole(), self.inner_bases.clone());
        let bases = folders(&prefix).chain(inner_bases.iter().map(String::as_str));
        let mut roots: Vec<_> = bases.map(|base| Root { store: &cx.store, base, own_base: "" }).collect();
        if let Some((store, own_base)) = &whole {
            roots.extend(folders(own_base).filter(|base| base != own_base).map(|base| Root { store, base, own_base }));
        }
        let listings = try_join_all(roots.iter().map(|root| root.list(cx))).await?;
        let mut read_by_others = ReadByOthers::default();
        for (root, keys) in roots.iter().zip(&listings) {
            let wanted = hint(format!("{}{prefix}", root.own_base).get(root.base.len()..).unwrap_or_default());
            let is_ours = |key: &str| root.own_base.is_empty() && key.starts_with(&self.own_name);
            let keys: Vec<_> = keys.iter().filter(|key| !is_ours(key) && overlap(hint_in(key), &wanted)).collect();
            for key in keys {
                if let Some(held) = self.examine(root, key, &mut read_by_others).await? {
                    return Ok(held);
                }
            }
        }
        for key in listings[0].iter().filter(|key| made.is_some_and(|made| self.is_outdated(key, made))) {
            cx.retry(|| cx.store.delete(key, None)).await?;
        }
        Ok(Found::Free(read_by_others))
    }

    /// An earlier claim of this slot stays while it leads other readers to a file that the slot has begun.
    fn is_outdated(&self, key: &str, made: &str) -> bool {
        let is_earlier = key.strip_prefix(&self.own_name).and_then(|rest| rest.split('-').next()?.parse().ok());
        let is_needed = || self.head.begun_files().any(|(file, _)| hint(&file.key).starts_with(hint_in(key)));
        key != made
            && is_earlier.is_some_and(|epoch: u64| epoch <= self.head.epoch)
            && (hint_in(key) == hint_in(made) || !is_needed())
    }

    /// Gives the claim if it stands in the way, and otherwise notes what its reader left.
    async fn examine(&mut self, root: &Root<'_>, key: &str, left: &mut ReadByOthers) -> Result<Option<Found>> {
        let (cx, store) = (self.cx, root.store);
        let Some((data, _)) = cx.retry(|| store.get(key)).await? else { return Ok(None) };
        let claim: Claim = decode(&data, &store.url(key))?;
        let (theirs, ours) =
            (format!("{}{}", root.base, claim.prefix), format!("{}{}", root.own_base, self.ours.prefix));
        if !overlap(&theirs, &ours) || !(claim.removes || self.ours.removes) {
            return Ok(None);
        }
        let paths = claim.state.under(root.base);
        let head = loop {
            let Some((head, version)) = cx.read_head_in(store, &paths).await? else { break Head::default() };
            if head.owner.token != claim.token || head.owner.released {
                break head;
            }
            match self.watch.life(cx, store, &paths, &head).await? {
                Life::Gone if Lease::revoke(cx, store, &paths, head.clone(), version).await? => break head,
                Life::Gone => {}
                life => return Ok(Some(Found::Held(Box::new(claim), life))),
            }
        };

        let is_theirs = |file: &FileTicket| claim.removes && file.key.starts_with(&claim.prefix);
        let consumed: Vec<_> = head.consumed_files().filter(|file| is_theirs(file)).collect();
        let begun: Vec<_> = head.begun_files().filter(|(file, _)| is_theirs(file)).collect();
        if consumed.is_empty() && begun.is_empty() {
            match cx.retry(|| store.delete(key, None)).await {
                Err(StoreError::Refused(_)) => {}
                deleted => deleted?,
            }
        } else if self.ours.removes {
            let note = format!(
                "{} has read it, and will remove it when it next runs. If it never will, delete {} to have it read here",
                claim.reader,
                store.url(paths.folder())
            );
            left.consumed.extend(consumed.into_iter().filter_map(|file| Some((root.as_ours(file)?, note.clone()))));
            for (file, records) in begun.into_iter().filter_map(|(file, records)| Some((root.as_ours(file)?, records)))
            {
                let most = left.begun.entry(file).or_default();
                *most = records.max(*most);
            }
        }
        Ok(None)
    }
}

/// The folders under `prefix` that have claims of their own. In a bucket it takes one listing of the input.
async fn find_inner_bases(cx: &Context, prefix: &str) -> Result<Vec<String>> {
    let base_of = |key: &str| {
        let base = key.split_once(CLAIMS)?.0;
        (base.len() > prefix.len() && base.ends_with('/')).then(|| base.to_owned())
    };
    if let Some(folders) = cx.retry(|| cx.store.folders(prefix)).await? {
        return Ok(folders.iter().filter(|folder| folder.ends_with(CLAIMS)).filter_map(|key| base_of(key)).collect());
    }
    let (mut bases, mut after) = (Vec::new(), None::<String>);
    loop {
        let mut page = cx.retry(|| cx.store.list(prefix, after.as_deref(), PAGE)).await?;
        bases.extend(page.iter().filter_map(|entry| base_of(&entry.key)));
        bases.dedup();
        if page.len() < PAGE {
            return Ok(bases);
        }
        after = page.pop().map(|entry| entry.key);
    }
}

/// The empty key, and each start of `path` that ends in `/`.
fn folders(path: &str) -> impl Iterator<Item = &str> {
    std::iter::once("").chain(path.match_indices('/').map(|(slash, _)| &path[..=slash]))
}

impl Root<'_> {
    /// The keys of the claims. A slot need have no access outside its own `storage.url`.
    async fn list(&self, cx: &Context) -> Result<Vec<String>> {
        let folder = format!("{}{CLAIMS}", self.base);
        match cx.retry(|| self.store.list(&folder, None, usize::MAX)).await {
            Err(StoreError::Refused(_)) if !(self.base.is_empty() && self.own_base.is_empty()) => Ok(Vec::new()),
            listed => Ok(listed?.into_iter().map(|entry| entry.key).collect()),
        }
    }

    /// A file that a reader under this root names, as this slot would name it.
    fn as_ours(&self, file: &FileTicket) -> Option<FileTicket> {
        let key = format!("{}{}", self.base, file.key).strip_prefix(self.own_base)?.to_owned();
        Some(FileTicket { key, ..file.clone() })
    }
}
