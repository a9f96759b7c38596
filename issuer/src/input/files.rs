//! Finds input files, in name order.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use futures::{FutureExt, future::BoxFuture};
use sluice_model::{clean_folder, issuer::FilesInput};
use sluice_store::{Bookmark, Page};

use super::{
    Source, Taken,
    replay::{hold_back_unfinished, is_own_replay},
    turns::Turns,
    writer::{series_of, unacknowledged},
};
use crate::{
    block::InputInfo,
    context::{Context, LONG_PAGE},
    error::Result,
    file_names::{find_time, is_input},
    fingerprint::Fingerprint,
    folder_claim::ReadByOthers,
    read::{Input, eagerly},
    state::{FileTicket, Life, Paths, Ticket, Watch},
};

/// How many names are looked at for the backlog.
const MOST_COUNTED: usize = 100_000;

/// A writer acknowledges a batch moments after it appears, so a reader that finds one looks again after these pauses.
const SOON: [Duration; 3] = [Duration::from_millis(20), Duration::from_millis(80), Duration::from_millis(300)];

/// The end of the names of rejects that the first release replayed, and that need no exploding.
const EXPLODED_SUFFIX: &str = ".items.jl";

pub(super) struct FileSource {
    cx: Arc<Context>,
    /// With its last slash.
    folder: String,
    prefix: String,
    /// It is listed while the page before is read. A pass runs to the end before it starts again, so no name is starved.
    next_page: Option<BoxFuture<'static, sluice_store::Result<Page>>>,
    /// Each with the number of its records that another reader has committed.
    queue: Turns<(Arc<FileTicket>, u64)>,
    /// With `keep`: the files that are consumed or on their way.
    kept: Option<HashSet<Fingerprint>>,
    are_replays: bool,
    read_by_others: ReadByOthers,
    /// A batch that the last pass left because its writer has not acknowledged it, with how that writer is.
    unacknowledged: Option<(String, Life)>,
    /// The series of the batches that this pass has left. Their later ones are left too, or those that are acknowledged
    /// between two pages would get ahead.
    held_series: HashSet<String>,
    writers: Watch,
}

pub(crate) fn input_folder(files: &FilesInput) -> String {
    format!("{}/", clean_folder(files.folder.as_deref().unwrap_or_default()))
}

impl FileSource {
    pub fn new(
        cx: &Arc<Context>,
        spec: &FilesInput,
        kept: Option<HashSet<Fingerprint>>,
        read_by_others: ReadByOthers,
    ) -> Self {
        Self { kept, read_by_others, ..Self::under(cx, input_folder(spec), cx.slot.input_prefix()) }
    }

    /// The rejects that the user has asked to be read again.
    pub fn replayed(cx: &Arc<Context>) -> Self {
        let folder = Paths::new(&cx.slot).replay();
        Self { are_replays: true, ..Self::under(cx, folder.clone(), folder) }
    }

    fn under(cx: &Arc<Context>, folder: String, prefix: String) -> Self {
        let (next_page, kept, are_replays, read_by_others, unacknowledged, held_series, writers) = Default::default();
        let (cx, queue) = (Arc::clone(cx), Turns::new());
        Self {
            cx,
            folder,
            prefix,
            next_page,
            queue,
            kept,
            are_replays,
            read_by_others,
            unacknowledged,
            held_series,
            writers,
        }
    }

    fn is_ours(&self, file: &FileTicket) -> bool {
        let path = file.key.strip_prefix(&self.folder).filter(|_| file.key.starts_with(&self.prefix));
        path.is_some_and(|path| is_input(path) && (!self.are_replays || is_own_replay(&self.cx.slot, path)))
    }

    fn input(&self, file: Arc<FileTicket>, committed: u64) -> Input {
        let exploded = file.key.ends_with(EXPLODED_SUFFIX) && self.are_replays;
        let source = super::default_source(&self.cx);
        let spec = self.cx.slot.spec.input.files().filter(|_| !self.are_replays);
        let reading = spec.map(FilesInput::reading).unwrap_or_default();
        let info = InputInfo {
            key: file.key.clone(),
            source,
            exploded,
            is_replayed: self.are_replays,
            ..InputInfo::default()
        };
        Input { reading, committed, ..Input::new(Ticket::File(file), info) }
    }

    fn list(
        &self,
        from: Option<Bookmark>,
        taken: &mut Taken,
    ) -> impl Future<Output = sluice_store::Result<Page>> + use<> {
        taken.forget_settled();
        let (cx, prefix) = (Arc::clone(&self.cx), self.prefix.clone());
        // Only within a page do sources take turns, and each page costs a look at a writer's heads.
        let needs_long_page = cx.slot.spec.input.max_inputs_per_loop.is_some() || cx.slot.writer.is_some();
        let most = match from {
            _ if needs_long_page => LONG_PAGE,
            None => cx.sizes.first_page,
            Some(_) => cx.sizes.page,
        };
        let from = from.unwrap_or_default();
        async move { cx.retry(|| cx.store.list_page(&prefix, &from, most)).await }
    }

    async fn list_page(&mut self, taken: &mut Taken) -> Result<()> {
        let cx = Arc::clone(&self.cx);
        let Page { entries, next } = match self.next_page.take() {
            Some(page) => page.await?,
            None => self.list(None, taken).await?,
        };
        let mut files: Vec<_> = entries.into_iter().map(|entry| Arc::new(entry.into())).collect();
        files.retain(|file| self.is_ours(file) && !taken.has_file(file));
        // Replays are not listed ahead: a look at the input may come between two of their pages, and forget what is settled.
        let next_page = next.map(|from| self.list(Some(from), taken));
        self.next_page = next_page.map(|page| if self.are_replays { page.boxed() } else { eagerly(page).boxed() });
        if self.are_replays {
            hold_back_unfinished(&cx, &mut files).await?;
        }
        let keys: Vec<_> = files.iter().map(|file| file.key.as_str()).collect();
        let held =
            match cx.slot.writer.as_ref().filter(|_| self.kept.is_none() && !self.are_replays && !keys.is_empty()) {
                Some(writer) => unacknowledged(&cx, writer, &keys, &mut self.writers).await?,
                None => HashMap::new(),
            };
        let series = |key| cx.slot.writer.as_ref().and_then(|writer| series_of(writer, key));
        for file in &files {
            if let Some(life) = held.get(&file.key) {
                self.held_series.extend(series(&file.key));
                self.unacknowledged.take_if(|(_, earlier)| *earlier == Life::Gone);
                self.unacknowledged.get_or_insert((file.key.clone(), *life));
            } else if (self.held_series.is_empty()
                || series(&file.key).is_none_or(|it| !self.held_series.contains(&it)))
                && let Some(committed) = self.take(file)
            {
                taken.insert(Ticket::File(file.clone()));
                // A batch's name has its source before its time.
                let path = &file.key[self.folder.len()..];
                let turn =
                    cx.slot.spec.input.max_inputs_per_loop.and_then(|_| find_time(path)).map_or(0, |(start, _)| start);
                let turn = path[..turn].to_owned();
                self.queue.push(turn, (file.clone(), committed));
            }
        }
        Ok(())
    }

    /// Gives how many of a file's records to skip, unless it has been read to its end.
    fn take(&mut self, file: &FileTicket) -> Option<u64> {
        let is_new = self.kept.as_mut().is_none_or(|kept| kept.insert(Fingerprint::of_file(file)));
        self.read_by_others.committed_records(&self.cx, file).filter(|_| is_new)
    }

    /// Lists until something is queued, or a whole pass has found nothing.
    async fn look(&mut self, taken: &mut Taken) -> Result<()> {
        let mut from_the_start = false;
        while self.queue.len() == 0 && !(from_the_start && self.next_page.is_none()) {
            if self.next_page.is_none() {
                (from_the_start, self.unacknowledged) = (true, None);
                self.held_series.clear();
            }
            self.list_page(taken).await?;
        }
        Ok(())
    }
}

#[async_trait::async_trait]
impl Source for FileSource {
    async fn resume(&mut self, ticket: &Ticket) -> Result<Option<Input>> {
        Ok(match ticket {
            Ticket::File(file) if self.is_ours(file) => {
                self.take(file).map(|committed| self.input(file.clone(), committed))
            }
            _ => None,
        })
    }

    async fn poll(&mut self, most: usize, taken: &mut Taken) -> Result<Vec<Input>> {
        let left_before = self.unacknowledged.clone();
        self.look(taken).await?;
        for pause in SOON {
            if self.queue.len() == 0 && self.expects_more() && self.unacknowledged != left_before {
                tokio::time::sleep(pause).await;
                self.look(taken).await?;
            }
        }
        if let Some((key, Life::Gone)) = self.unacknowledged.as_ref().filter(|_| self.unacknowledged != left_before) {
            let way_out = "run that issuer again, which finishes its commit";
            tracing::warn!(issuer = self.cx.slot.name, "{key} is left until its writer acknowledges it; {way_out}");
        }
        Ok(self.queue.take(most).into_iter().map(|(file, committed)| self.input(file, committed)).collect())
    }

    async fn count_unfound(&mut self, taken: &Taken) -> sluice_store::Result<u64> {
        let files =
            self.cx.store.list(&self.prefix, None, MOST_COUNTED).await?.into_iter().map(|entry| Arc::new(entry.into()));
        let is_kept =
            |file: &FileTicket| self.kept.as_ref().is_some_and(|kept| kept.contains(&Fingerprint::of_file(file)));
        let unread = files.filter(|file| self.is_ours(file) && !is_kept(file));
        Ok(unread.filter(|file| !taken.has_file(file)).count() as u64)
    }

    fn backlog(&self) -> u64 {
        self.queue.len() as u64
    }

    fn expects_more(&self) -> bool {
        self.unacknowledged.as_ref().is_some_and(|(_, life)| *life != Life::Gone)
    }
}
