//! Finds inputs and feeds them to readers, as far ahead of the pipeline as memory allows.

mod files;
mod jobs;
mod redis;
mod removal;
mod replaced;
mod replay;
mod turns;
mod writer;

use std::{pin::pin, sync::Arc, time::Duration};

use files::FileSource;
pub(crate) use files::input_folder;
use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
pub(crate) use jobs::is_target;
pub(crate) use removal::{Consumed, note_consumed, remove_all};
pub(crate) use replay::{Replayed, for_any_parameters, is_owners_replay, replay_path, restore_replayed};
use sluice_model::issuer::InputKind;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore, mpsc, watch},
    time::{Instant, sleep, sleep_until},
};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    block::Blocks,
    context::Context,
    cpu,
    error::Result,
    folder_claim::ReadByOthers,
    quiet::Pace,
    read::{self, Decoded, GROUP_REQUESTS, Input, Room},
    state::{FileTicket, Partial, PassedOver, Removal, State, Ticket, read_remembered},
};

/// What is read ahead, in shares: each request for a tiny file takes one, and a large input a third or a quarter of them all.
const READ_AHEAD: u32 = 128;
const SHARE_BYTES: u64 = 64 << 10;

/// While the pipeline is behind, the input is counted this often, and for no more than this part of the time.
const COUNT_EVERY: Duration = Duration::from_secs(5);
const COUNTING_SHARE: u32 = 20;

#[async_trait::async_trait]
trait Source: Send {
    /// The input that an earlier run began, if it is one of this source's.
    async fn resume(&mut self, ticket: &Ticket) -> Result<Option<Input>>;

    /// The next inputs. None means that the source had none at some moment during the call.
    async fn poll(&mut self, most: usize, taken: &mut Taken) -> Result<Vec<Input>>;

    /// False if a poll would find no input, where that is cheaper to learn than by a poll.
    async fn may_have_input(&mut self) -> Result<bool> {
        Ok(true)
    }

    /// Inputs that were found and not yet given out.
    fn backlog(&self) -> u64;

    /// How many inputs have arrived that no poll has found yet. It is only for status, and changes what is read in no way.
    async fn count_unfound(&mut self, _taken: &Taken) -> sluice_store::Result<u64> {
        Ok(0)
    }

    /// Whether a draining issuer must wait although there is no input.
    fn expects_more(&self) -> bool {
        false
    }
}

/// The inputs that a listing still shows, although they are on their way.
struct Taken {
    tickets: foldhash::HashSet<Ticket>,
    settled: mpsc::UnboundedReceiver<Ticket>,
}

impl Taken {
    fn insert(&mut self, ticket: Ticket) -> bool {
        self.tickets.insert(ticket)
    }

    fn has_file(&self, file: &Arc<FileTicket>) -> bool {
        self.tickets.contains(&Ticket::File(Arc::clone(file)))
    }

    /// Call this before a listing and never during one, which may show an input that has just been removed.
    fn forget_settled(&mut self) {
        while let Ok(ticket) = self.settled.try_recv() {
            self.tickets.remove(&ticket);
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Progress {
    /// Inputs that this run has begun to read.
    pub fed: u64,
    /// Inputs that it has found and not begun.
    pub waiting: u64,
    /// Inputs that have arrived since it last looked, as they were last counted.
    pub unfound: u64,
    /// The last look found nothing.
    pub idle: bool,
}

/// The engine's end of the feeder.
pub(crate) struct Feed {
    /// The inputs, in the order of their blocks.
    pub inputs: mpsc::UnboundedReceiver<Arc<Input>>,
    /// Takes each input once it has been committed and removed.
    pub settled: mpsc::UnboundedSender<Ticket>,
    pub passed_over: mpsc::UnboundedReceiver<PassedOver>,
    pub progress: watch::Receiver<Progress>,
    _feeder: AbortOnDropHandle<()>,
}

/// The source of items that have none.
pub(crate) fn default_source(cx: &Context) -> String {
    cx.slot.spec.input.source.clone().unwrap_or_else(|| cx.slot.name.clone())
}

/// Starts the feeder. The blocks end when the run is draining and its input is drained.
pub(crate) async fn start(cx: &Arc<Context>, state: &State, read_by_others: ReadByOthers) -> Result<(Feed, Blocks)> {
    let (pass_over, passed_over) = mpsc::unbounded_channel();
    let source: Box<dyn Source> = match &cx.slot.spec.input.kind {
        InputKind::Files(files) => {
            let kept = if files.keep { Some(read_remembered(cx, &state.inputs).await?) } else { None };
            Box::new(FileSource::new(cx, files, kept, read_by_others))
        }
        InputKind::Jobs(jobs) => {
            let rechecking = state.jobs.done_to() < state.jobs.recheck_to;
            let consumed = read_remembered(cx, if rechecking { &state.inputs } else { &[] }).await?;
            Box::new(jobs::JobSource::new(cx, jobs, &state.jobs, consumed, pass_over))
        }
        InputKind::Redis(redis) => Box::new(redis::RedisSource::new(cx, redis)),
    };
    let (settle, settled) = mpsc::unbounded_channel();
    let (announce, inputs) = mpsc::unbounded_channel();
    let (readers, mut started) = mpsc::unbounded_channel();
    let (report, progress) = watch::channel(Progress::default());
    let mut feeder = Feeder {
        cx: Arc::clone(cx),
        sources: [source, Box::new(FileSource::replayed(cx))],
        taken: Taken { tickets: held_files(state).collect(), settled },
        shares: Arc::new(Semaphore::new(READ_AHEAD as usize)),
        room: Room::new(cpu::threads().clamp(2, 4), cx.sizes.decoded_ahead),
        announce,
        readers,
        report,
        next_count: Instant::now() + COUNT_EVERY,
    };
    let begun = state.begun().cloned().collect();
    let task = tokio::spawn(async move {
        if let Err(error) = feeder.run(begun).await {
            _ = feeder.readers.send(stream::iter([Err(error)]).boxed());
        }
    });
    let blocks = read::scan(stream::poll_fn(move |context| started.poll_recv(context)).flatten());
    Ok((Feed { inputs, settled: settle, passed_over, progress, _feeder: AbortOnDropHandle::new(task) }, blocks))
}

/// A run that holds its work back has read these, and leaves them in place until it is published.
fn held_files(state: &State) -> impl Iterator<Item = Ticket> {
    state.held.iter().flat_map(|held| &held.removals).filter_map(|removal| match removal {
        Removal::File { file, .. } => Some(Ticket::File(file.clone())),
        Removal::Chunk(_) => None,
    })
}

struct Feeder {
    cx: Arc<Context>,
    /// The issuer's input, and its replayed rejects.
    sources: [Box<dyn Source>; 2],
    taken: Taken,
    shares: Arc<Semaphore>,
    room: Room,
    announce: mpsc::UnboundedSender<Arc<Input>>,
    readers: mpsc::UnboundedSender<BoxStream<'static, Result<Decoded>>>,
    report: watch::Sender<Progress>,
    next_count: Instant,
}

impl Feeder {
    async fn run(&mut self, begun: Vec<Partial>) -> Result<()> {
        for partial in begun {
            self.resume(partial).await?;
        }
        let cx = Arc::clone(&self.cx);
        let (spec, backoff) = (&cx.slot.spec.input, &cx.slot.spec.input.idle_backoff);
        let most = spec.max_inputs_per_loop.unwrap_or(1000) as usize;
        let (mut pause, mut pace) = (backoff.min.0, Pace::new());
        loop {
            let draining = cx.is_draining();
            let all_read = self.shares.available_permits() == READ_AHEAD as usize;
            let (is_thorough, mut found) = (pace.is_due() || draining, Vec::new());
            if is_thorough || self.sources[0].may_have_input().await? {
                found = self.poll_input(most).await?;
            }
            if found.is_empty() && is_thorough {
                found = self.sources[1].poll(most, &mut self.taken).await?;
            }
            if !found.is_empty() {
                self.feed(found).await;
                pace.note_input();
                pause = backoff.min.0;
            } else if !draining || self.sources[0].expects_more() {
                self.report.send_if_modified(|progress| !std::mem::replace(&mut progress.idle, true));
                tokio::select! {
                    () = sleep(pause) => pause = pause.mul_f64(backoff.factor).min(backoff.max.0.max(backoff.min.0)),
                    () = cx.control.drain.cancelled(), if !draining => pause = backoff.min.0,
                }
            } else if all_read {
                return Ok(());
            } else {
                // An input may be overwritten while it is read, so look once more after that.
                drop(self.shares.acquire_many(READ_AHEAD).await);
            }
        }
    }

    async fn resume(&mut self, partial: Partial) -> Result<()> {
        for index in 0..self.sources.len() {
            if let Some(input) = self.sources[index].resume(&partial.input).await? {
                self.taken.insert(partial.input.clone());
                self.feed(vec![Input { committed: partial.records.max(input.committed), ..input }]).await;
            }
        }
        Ok(())
    }

    /// What it finds no longer counts as unfound, which the next change of the progress shows.
    async fn poll_input(&mut self, most: usize) -> Result<Vec<Input>> {
        let known = self.sources[0].backlog();
        let found = self.sources[0].poll(most, &mut self.taken).await?;
        let newly_found = (self.sources[0].backlog() + found.len() as u64).saturating_sub(known);
        self.report.send_if_modified(|progress| {
            progress.unfound = if found.is_empty() { 0 } else { progress.unfound.saturating_sub(newly_found) };
            false
        });
        Ok(found)
    }

    /// No poll is made while the pipeline is full, so this counts what arrives meanwhile.
    async fn wait_for_shares(&mut self, shares: u32) -> Option<OwnedSemaphorePermit> {
        let mut acquired = pin!(Arc::clone(&self.shares).acquire_many_owned(shares));
        loop {
            tokio::select! {
                biased;
                permit = &mut acquired => return permit.ok(),
                () = sleep_until(self.next_count) => {}
            }
            let began = Instant::now();
            if let Ok(unfound) = self.sources[0].count_unfound(&self.taken).await {
                self.report.send_if_modified(|progress| std::mem::replace(&mut progress.unfound, unfound) != unfound);
            }
            self.next_count = Instant::now() + COUNT_EVERY.max(began.elapsed() * COUNTING_SHARE);
        }
    }

    async fn feed(&mut self, inputs: Vec<Input>) {
        let waiting = inputs.len() as u64 + self.sources.iter().map(|source| source.backlog()).sum::<u64>();
        self.report.send_modify(|progress| (progress.waiting, progress.idle) = (waiting, false));
        let large_at_once = (cpu::threads() as u32 + 1).clamp(3, 4);
        for group in read::groups(inputs, self.cx.sizes) {
            let bytes = group.iter().map(|input| input.size()).sum::<u64>();
            let shares = bytes.div_ceil(SHARE_BYTES).max(group.len().min(GROUP_REQUESTS) as u64);
            let shares = self.wait_for_shares(shares.min(u64::from(READ_AHEAD / large_at_once)) as u32).await;
            let count = group.len() as u64;
            self.report.send_modify(|progress| {
                (progress.fed, progress.waiting) = (progress.fed + count, progress.waiting - count)
            });
            group.iter().for_each(|input| _ = self.announce.send(Arc::clone(input)));
            let (turn, place) = self.room.add(bytes);
            let blocks = read::start(&self.cx, &self.cx.store, group, turn);
            _ = self.readers.send(blocks.inspect(move |_| _ = (&shares, &place)).boxed());
        }
    }
}
