//! Builds a slot's history at start: from its snapshots, and from batch files that it has not read before.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use futures::{StreamExt, TryStreamExt, stream};
use regex::Regex;
use sluice_model::{
    clean_folder,
    issuer::{AlsoLoad, Stamp},
};
use sluice_store::{Bookmark, Entry, Store};

use super::{History, load_snapshots};
use crate::{
    Error,
    block::{Block, InputInfo},
    commit::{Committer, Gathered},
    context::Context,
    cpu,
    error::Result,
    expr::Expr,
    file_names::{find_time, is_input},
    fingerprint::Fingerprint,
    output::fingerprint,
    read::{self, Fate, Input},
    state::{FileTicket, Ticket},
    window::{Day, Window},
};

const PAGE: usize = 1000;

pub(crate) async fn load_history(cx: &Arc<Context>, window: Window, committer: &mut Committer) -> Result<History> {
    let mut history = load_snapshots(cx, window, committer.state().ids.clone()).await?;
    let spec = &cx.slot.spec;
    let first_start =
        spec.dedupe.enabled && matches!(history.window, Window::Days(_)) && !committer.state().loaded_own_output;
    if let Some(output) = spec.output.as_ref().filter(|output| first_start && !output.format.has_columns()) {
        let id = if output.stamp.contains(&Stamp::Id) { "id" } else { &spec.item_id };
        let own = AlsoLoad { folder: output.folder.clone(), ..AlsoLoad::default() };
        history = load_folder(cx, &cx.output, &own, vec![id.to_owned()], history, committer).await?;
    }
    for (index, also) in spec.dedupe.also_load.iter().enumerate() {
        let store = match &also.storage {
            None => Arc::clone(&cx.store),
            Some(storage) if spec.output.iter().any(|output| output.storage.as_ref() == Some(storage)) => {
                Arc::clone(&cx.output)
            }
            Some(storage) => sluice_store::open(storage, &AlsoLoad::credentials_prefix(index)).await?,
        };
        let quoted = also.id_fields.iter().map(|name| serde_json::Value::from(name.as_str()).to_string());
        let paths = also.id_fields.iter().filter(|name| name.contains('.') && Expr::new(name).is_ok()).cloned();
        let ids = if also.id_fields.is_empty() { vec!["id".into()] } else { quoted.chain(paths).collect() };
        history = load_folder(cx, &store, also, ids, history, committer).await?;
    }
    if first_start || history.fresh_len() > 0 {
        committer
            .commit(Gathered { ids: history.take_fresh(), loaded_own_output: first_start, ..Gathered::default() })
            .await?;
    }
    Ok(history)
}

/// Records the ids in a folder's batches, each on the day in its file's name. A file's own fingerprint goes into the
/// history after its ids, so a later start skips it.
async fn load_folder(
    cx: &Arc<Context>,
    store: &Arc<dyn Store>,
    also: &AlsoLoad,
    id_texts: Vec<String>,
    mut history: History,
    committer: &mut Committer,
) -> Result<History> {
    let ids: Arc<[Expr]> = id_texts.iter().map(|id| Expr::new(id).map_err(Error::Stalled)).collect::<Result<_>>()?;
    let names =
        also.name_regex.as_deref().map(Regex::new).transpose().map_err(|error| Error::Stalled(error.to_string()))?;
    let folder = format!("{}/", clean_folder(&also.folder));
    let (prefix, mut next) = (format!("{folder}{}", also.prefix), Some(Bookmark::default()));
    let (mut files_read, loaded) = (0, Arc::new(AtomicUsize::new(0)));
    while let Some(from) = next {
        let page = cx.retry(|| store.list_page(&prefix, &from, PAGE)).await?;
        next = page.next;
        let mut files = Vec::new();
        for entry in page.entries {
            let name = entry.key.rsplit('/').next().unwrap_or_default();
            let wanted =
                is_input(&entry.key[folder.len()..]) && names.as_ref().is_none_or(|names| names.is_match(name));
            let (day, file) = (day_of(&entry).min(history.today), FileTicket::from(entry));
            if wanted
                && day >= history.window.oldest(cx.now())
                && !history.seen.contains(&[Fingerprint::of_loaded(&file, &id_texts)], Day(0))?[0]
            {
                files.push((day, file));
            }
        }
        files_read += files.len();
        let open = |(day, file): (Day, FileTicket)| {
            let (marker, info) =
                (Fingerprint::of_loaded(&file, &id_texts), InputInfo { key: file.key.clone(), ..InputInfo::default() });
            let ids = Arc::clone(&ids);
            let input = Arc::new(Input { reading: also.reading(), ..Input::new(Ticket::File(file.into()), info) });
            let blocks = read::scan(read::start(cx, store, vec![Arc::clone(&input)], None));
            let loaded = Arc::clone(&loaded);
            let found = cpu::map(blocks, Block::bytes, move |block| ids_in(&block, &ids))
                .inspect_ok(move |found| _ = loaded.fetch_add(found.len(), Relaxed));
            // A file that could not be read is tried again at the next start, when its settings may be right.
            let marker = async move {
                let Some(Fate::Damaged(line, cause)) = input.fate.get() else { return Ok(vec![marker]) };
                let (issuer, url) = (&cx.slot.name, store.url(&input.info.key));
                let warning = format!("{url} line {line}: {cause}; its items may be issued again");
                tracing::warn!(issuer, "{warning}");
                cx.control.warnings.send_modify(|warnings| warnings.push(warning));
                Ok(Vec::new())
            };
            std::future::ready(found.chain(stream::once(marker)).map_ok(move |found| (day, found)))
        };
        let mut found = stream::iter(files).map(open).buffered(4).flatten().boxed();
        while let Some((day, found)) = found.try_next().await? {
            let size = found.len() * 256;
            let record = move || history.record(&found, day, day).map(|_| history);
            history = cpu::spawn(size, record).await?;
            if history.fresh_len() >= cx.sizes.snapshot_ids {
                committer.commit(Gathered { ids: history.take_fresh(), ..Gathered::default() }).await?;
            }
        }
    }
    let (issuer, place) = (&cx.slot.name, store.url(&prefix));
    match (files_read, loaded.load(Relaxed)) {
        (0, _) => {}
        (_, 0) => tracing::warn!(
            issuer,
            "no file in {place} has an item with an id in {}, so its items may be issued again",
            id_texts.join(" or ")
        ),
        (_, loaded) => tracing::info!(issuer, "ids loaded from {place}: {loaded}"),
    }
    Ok(history)
}

fn day_of(entry: &Entry) -> Day {
    Day::of(find_time(&entry.key).map_or(entry.modified, |(_, time)| time))
}

fn ids_in(block: &Block, ids: &[Expr]) -> Vec<Fingerprint> {
    let mut text = Vec::new();
    let first_id = |(item, _)| ids.iter().find_map(|id| fingerprint(&id.eval(item).ok()?, &mut text).ok());
    block.items().filter_map(first_id).collect()
}
