//! Reads inputs ahead of the pipeline, each group in a task of its own, and turns them into scanned blocks in order.
//!
//! An input's chunks go through `inflate`, and then through the `decoder` of its format, which gives `records`.

mod csv;
mod decoder;
mod groups;
mod inflate;
mod json;
mod parquet;
mod records;
mod room;
#[cfg(test)]
mod tests;
mod whole;

use std::{
    collections::VecDeque,
    future::ready,
    io::ErrorKind,
    path::Path,
    sync::{Arc, OnceLock},
};

use bytes::Bytes;
use futures::{
    Stream, StreamExt, TryStreamExt,
    future::Either,
    stream::{self, BoxStream},
};
use sluice_model::issuer::Reading;
use sluice_store::{Error as StoreError, Jobs, Store};
use tokio::sync::mpsc;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use self::{
    decoder::{Decoder, Opening},
    groups::{Fetched, scan_some},
    records::{Collector, Records},
};
pub(crate) use self::{
    groups::{GROUP_REQUESTS, groups},
    room::Room,
};
use crate::{
    Error,
    block::{Block, Blocks, InputInfo, Mark},
    context::{Context, Sizes},
    cpu,
    error::Result,
    state::{FileTicket, Ticket},
};

/// How many blocks of one input wait for the pipeline.
const BLOCKS_AHEAD: usize = 2;

/// About how many times its size a compressed file holds.
const INFLATED: usize = 4;

pub(crate) struct Input {
    pub ticket: Ticket,
    pub info: Arc<InputInfo>,
    pub reading: Reading,
    /// Records that an earlier run committed.
    pub committed: u64,
    /// Set before the input's last block is passed on.
    pub fate: OnceLock<Fate>,
}

impl Input {
    pub fn new(ticket: Ticket, info: InputInfo) -> Self {
        Self { ticket, info: Arc::new(info), reading: Reading::default(), committed: 0, fate: OnceLock::new() }
    }

    fn file(&self) -> Option<&Arc<FileTicket>> {
        if let Ticket::File(file) = &self.ticket { Some(file) } else { None }
    }

    /// Only a file's is known. Any other input counts as huge.
    pub fn size(&self) -> u64 {
        self.file().map_or(u64::MAX, |file| file.size)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Fate {
    Read,
    /// Some of it could not be read, so it is kept whole. Gives the line and the cause.
    Damaged(u64, String),
    /// It was deleted or overwritten.
    Vanished,
}

/// A block as a reader gives it.
pub(crate) enum Decoded {
    Unscanned(Arc<InputInfo>, Records, Mark),
    /// A tiny file is scanned at once, while it is in the core's cache.
    Scanned(Block),
}

impl Decoded {
    fn unscanned_bytes(&self) -> usize {
        if let Self::Unscanned(_, records, _) = self { records.text.len() } else { 0 }
    }

    fn scan(self) -> Block {
        match self {
            Self::Unscanned(info, records, mark) => records.scan(info, mark),
            Self::Scanned(block) => block,
        }
    }
}

/// Starts fetching one of the [`groups`] at once. A job, or a file that is read on its own, waits for `turn`, from a [`Room`],
/// to be decoded. Dropping the stream stops that.
pub(crate) fn start(
    cx: &Arc<Context>,
    store: &Arc<dyn Store>,
    group: Vec<Arc<Input>>,
    turn: Option<CancellationToken>,
) -> BoxStream<'static, Result<Decoded>> {
    spawn(Some(Arc::clone(cx)), store, group, turn)
}

/// The same for a file that is read outside any slot.
pub(crate) fn start_file(store: &Arc<dyn Store>, input: Arc<Input>) -> BoxStream<'static, Result<Decoded>> {
    spawn(None, store, vec![input], None)
}

fn spawn(
    cx: Option<Arc<Context>>,
    store: &Arc<dyn Store>,
    group: Vec<Arc<Input>>,
    turn: Option<CancellationToken>,
) -> BoxStream<'static, Result<Decoded>> {
    let sizes = cx.as_ref().map_or(Sizes::new(0), |cx| cx.sizes);
    let (sender, receiver) = mpsc::channel(BLOCKS_AHEAD);
    let scratch = cx.as_ref().map_or_else(sluice_store::scratch::folder, |cx| cx.scratch.clone()).into();
    let reader = Reader { cx, sizes, scratch, store: Arc::clone(store), sender, turn };
    let task = AbortOnDropHandle::new(tokio::spawn(reader.run(group)));
    let next = |(mut receiver, task): (mpsc::Receiver<Vec<Decoded>>, Option<AbortOnDropHandle<Result<()>>>)| async move {
        match receiver.recv().await {
            Some(blocks) => Some((Ok(blocks), (receiver, task))),
            None => task?.await.expect("a reader does not panic").err().map(|error| (Err(error), (receiver, None))),
        }
    };
    stream::unfold((receiver, Some(task)), next).map_ok(|blocks| stream::iter(blocks).map(Ok)).try_flatten().boxed()
}

pub(crate) fn scan(decoded: impl Stream<Item = Result<Decoded>> + Send + 'static) -> Blocks {
    cpu::map(decoded, Decoded::unscanned_bytes, Decoded::scan)
}

type Chunks = BoxStream<'static, Result<Bytes, StoreError>>;

struct Reader {
    cx: Option<Arc<Context>>,
    sizes: Sizes,
    scratch: Arc<Path>,
    store: Arc<dyn Store>,
    sender: mpsc::Sender<Vec<Decoded>>,
    turn: Option<CancellationToken>,
}

impl Reader {
    async fn run(self, group: Vec<Arc<Input>>) -> Result<()> {
        if let [input] = &group[..] {
            return self.read(input, self.chunks(input)).await;
        }
        let mut fetched = self.fetch_group(&group).await;
        while !fetched.is_empty() {
            let (block, scratch) = (self.sizes.block, Arc::clone(&self.scratch));
            let scanned;
            let bytes = fetched.iter().map(|(input, _)| input.size() as usize).sum::<usize>() * INFLATED;
            (scanned, fetched) = cpu::spawn(bytes, move || (scan_some(&mut fetched, block, &scratch), fetched)).await;
            self.send_all(scanned.blocks.into_iter().map(Decoded::Scanned).collect(), 1).await?;
            if let Some((input, chunks)) = scanned.left {
                self.read(&input, stream::iter(chunks).boxed()).await?;
            }
        }
        Ok(())
    }

    async fn fetch_group(&self, group: &[Arc<Input>]) -> VecDeque<Fetched> {
        let files = group.iter().filter_map(|input| input.file());
        let read =
            self.store.read_many(files.map(|file| (file.key.clone(), file.version.clone(), file.size)).collect());
        let fetch = |(input, data): (&Arc<Input>, Option<Bytes>)| match data {
            Some(data) => Either::Left(ready(vec![Ok(data)])),
            None => Either::Right(self.chunks(input).collect()),
        };
        let requests: Vec<_> = group.iter().zip(read.await).map(fetch).collect();
        let chunks: Vec<_> = stream::iter(requests).buffered(GROUP_REQUESTS).collect().await;
        group.iter().cloned().zip(chunks).collect()
    }

    async fn read(&self, input: &Input, chunks: Chunks) -> Result<()> {
        let mut collector = Collector::new(input.committed);
        let mut fate = Fate::Read;
        match (&input.ticket, self.cx.clone()) {
            (Ticket::File(_), _) => collector = self.decode(input, collector, chunks, &mut fate).await?,
            (Ticket::Job { key, from, to, .. }, Some(cx)) => {
                let jobs = Jobs::new(Arc::clone(&cx.store), &cx.slot.namespace);
                let batches = stream::iter(*from..*to).map(|batch| {
                    let (cx, key) = (Arc::clone(&cx), jobs.batch_key(key, batch));
                    eagerly(async move {
                        let found = cx.retry(|| cx.store.get(&key)).await?;
                        found.map(|(data, _)| data).ok_or(StoreError::NotFound(key))
                    })
                });
                let mut batches = batches.buffered(3).boxed();
                while let Some(batch) = batches.next().await {
                    collector = self.decode(input, collector, stream::iter([batch]).boxed(), &mut fate).await?;
                }
            }
            (Ticket::Chunk(key), Some(cx)) => {
                let entries = crate::chunks::read_chunk(&cx, key).await?;
                return self.end(input, one_record_each(&entries), Fate::Read).await;
            }
            (_, None) => unreachable!("only files are read outside a slot"),
        }
        self.end(input, collector.take(), fate).await
    }

    /// Only a file has any.
    fn chunks(&self, input: &Input) -> Chunks {
        let Some(file) = input.file() else { return stream::empty().boxed() };
        let (cx, file, step) = (self.cx.clone(), Arc::clone(file), self.sizes.chunk);
        let (store, is_one_chunk) = (Arc::clone(&self.store), file.size <= step);
        let starts = stream::iter((0..file.size).step_by(step as usize));
        let fetch = move |start: u64| {
            let (cx, store, file) = (cx.clone(), Arc::clone(&store), Arc::clone(&file));
            let range = start..file.size.min(start + step);
            async move {
                let read = || store.read(&file.key, Some(&file.version), range.clone());
                match cx {
                    Some(cx) => cx.retry(read).await,
                    None => read().await,
                }
            }
        };
        match is_one_chunk {
            true => starts.then(fetch).boxed(),
            false => starts.map(move |start| eagerly(fetch(start))).buffered(3).boxed(),
        }
    }

    /// Passes on the records of one object, all but the last few.
    async fn decode(
        &self,
        input: &Input,
        mut collector: Collector,
        mut chunks: Chunks,
        fate: &mut Fate,
    ) -> Result<Collector> {
        let Some(first) = next_chunk(&mut chunks, fate).await? else { return Ok(collector) };
        if let Some(turn) = &self.turn {
            turn.cancelled().await;
        }
        let block = self.sizes.block;
        let mut step = (first.len() * INFLATED).clamp(1, block);
        // A decoder that knows where its content ends need not come back to ask.
        let (content, mut sender) = inflate::open(first, chunks.size_hint().1 != Some(0))?;
        let mut decoder = Opening::new(content, &input.info.key, input.reading.clone(), Arc::clone(&self.scratch));
        loop {
            let more;
            let read = move || (decoder.read(step, &mut collector), collector, decoder);
            (more, collector, decoder) = cpu::spawn(step, read).await;
            if collector.ready_bytes() >= block / 2 {
                self.pass_on(input, &mut collector, fate).await?;
            }
            match more.map_err(std::io::Error::downcast::<Error>) {
                Ok(true) => step = (step * 2).min(block),
                Ok(false) => break,
                Err(Ok(ours)) => return Err(ours),
                Err(Err(error)) if error.kind() == ErrorKind::WouldBlock => {
                    match next_chunk(&mut chunks, fate).await? {
                        Some(chunk) => sender = sender.filter(|sender| sender.send(chunk).is_ok()),
                        None if *fate == Fate::Vanished => break,
                        None => sender = None,
                    }
                }
                Err(Err(damage)) => {
                    *fate = Fate::Damaged(collector.line, damage.to_string());
                    break;
                }
            }
        }
        collector.drop_unfinished();
        Ok(collector)
    }

    async fn pass_on(&self, input: &Input, collector: &mut Collector, fate: &mut Fate) -> Result<()> {
        let mut records = collector.take();
        note_damage(&mut records, fate);
        // A restart that skipped the damaged record would not know to keep the file whole.
        let resumable = *fate == Fate::Read;
        match (records.ranges.is_empty() && records.rejects.is_empty(), resumable) {
            (true, _) => Ok(()),
            (false, true) => self.send(input, records, Mark::After(collector.count)).await,
            (false, false) => self.send(input, records, Mark::Within).await,
        }
    }

    async fn end(&self, input: &Input, mut records: Records, mut fate: Fate) -> Result<()> {
        note_damage(&mut records, &mut fate);
        input.fate.get_or_init(|| fate);
        self.send(input, records, Mark::End).await
    }

    async fn send(&self, input: &Input, records: Records, mark: Mark) -> Result<()> {
        // A block of very long items waits for as much room as it takes.
        let room = (records.text.len() / self.sizes.block).clamp(1, BLOCKS_AHEAD);
        self.send_all(vec![Decoded::Unscanned(Arc::clone(&input.info), records, mark)], room).await
    }

    async fn send_all(&self, blocks: Vec<Decoded>, room: usize) -> Result<()> {
        let closed = || Error::Interrupted("the pipeline has ended".into());
        drop(self.sender.reserve_many(room).await.map_err(|_| closed())?);
        self.sender.send(blocks).await.map_err(|_| closed())
    }
}

/// None at the end, and once the object has vanished.
async fn next_chunk(chunks: &mut Chunks, fate: &mut Fate) -> Result<Option<Bytes>> {
    match chunks.try_next().await {
        Err(StoreError::NotFound(_) | StoreError::Changed(_)) => {
            *fate = Fate::Vanished;
            Ok(None)
        }
        other => Ok(other?),
    }
}

fn note_damage(records: &mut Records, fate: &mut Fate) {
    if let (Some((line, cause)), Fate::Read) = (records.damage.take(), &fate) {
        *fate = Fate::Damaged(line, cause);
    }
}

fn one_record_each(entries: &[Vec<u8>]) -> Records {
    let mut records = Records::default();
    for (line, entry) in (1..).zip(entries) {
        let start = records.text.len();
        records.text.extend_from_slice(entry.trim_ascii());
        records.ranges.push((line, start..records.text.len()));
    }
    records
}

/// Runs a request in a task of its own, so that it goes on while its stream is not polled.
pub(crate) fn eagerly<T: Send + 'static>(request: impl Future<Output = T> + Send + 'static) -> impl Future<Output = T> {
    let task = AbortOnDropHandle::new(tokio::spawn(request));
    async { task.await.expect("a request does not panic") }
}
