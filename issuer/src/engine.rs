//! Runs one slot: claims it, feeds the pipeline, and decides when to flush and when to commit.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use futures::{StreamExt, future::OptionFuture, stream::BoxStream};
use sluice_model::issuer::SeedsFrom;
use sluice_store::{JobRecord, Jobs};
use tokio::time::{Instant, MissedTickBehavior};

use crate::{
    Ending, Error,
    block::Mark,
    commit::{Commits, Committer},
    context::Context,
    cpu,
    dedupe::load_history,
    error::Result,
    folder_claim::claim_folder,
    input::{self, Feed, is_target},
    layout::{check_all_is_read, check_layout, confirm_layout},
    leftovers::finish_earlier_run,
    measure::Measure,
    output::{Routed, route},
    read::Input,
    routing::check_routing,
    seeds,
    sequencer::Sequencer,
    state::{Lease, Ticket},
    steps::{Steps, pipelet::store_descriptions},
    window::Window,
};

/// While input keeps coming, it is committed at least this often.
const COMMIT_INTERVAL: Duration = Duration::from_secs(5);

/// How often the flush rules are applied.
const TICK: Duration = Duration::from_millis(250);

/// While other input waits, a source's own may be among it, so it takes at least this long to count as stopped.
const QUIET_IN_BACKLOG: Duration = Duration::from_secs(60);

pub(crate) async fn run(cx: Arc<Context>) -> Result<Ending> {
    let stopped = Ending::default();
    let Some(claimed) = cx.control.stop.run_until_cancelled(claim(&cx)).await else { return Ok(stopped) };
    // A slot that cannot start still has what it committed before.
    if matches!(claimed, Err(Error::Stalled(_)))
        && let Ok(stored) = crate::stored_status(&*cx.store, &cx.slot).await
    {
        cx.control.status.send_replace(stored);
    }
    let (lease, steps) = claimed?;
    let serve = async {
        match cx.control.stop.run_until_cancelled(Engine::start(&cx, &lease, steps)).await {
            Some(engine) => engine?.run().await,
            None => Ok(stopped),
        }
    };
    lease.hold(Box::pin(serve)).await
}

async fn claim(cx: &Arc<Context>) -> Result<(Arc<Lease>, Steps)> {
    let steps = Steps::start(&cx.slot, &cx.scratch).await?;
    check_layout(cx).await?;
    store_descriptions(&*cx.store, &cx.slot, steps.descriptions()).await;
    Ok((Arc::new(Lease::claim(cx).await?), steps))
}

struct Engine {
    cx: Arc<Context>,
    feed: Feed,
    blocks: BoxStream<'static, Result<Routed>>,
    /// Away on a CPU thread while it takes a block.
    sequencer: Option<Box<Sequencer>>,
    commits: Commits,
    current: Option<Arc<Input>>,
    /// Of this run's inputs.
    ended: u64,
    settled: u64,
    sources_checked: Instant,
    /// As they were at that check.
    running_jobs: Vec<JobRecord>,
}

impl Engine {
    async fn start(cx: &Arc<Context>, lease: &Arc<Lease>, steps: Steps) -> Result<Self> {
        let window = Window::of(&cx.slot)?;
        let routing = confirm_layout(cx).await?;
        finish_earlier_run(cx, lease).await?;
        let mut committer = Committer::recover(cx, lease, &window).await?;
        if cx.slot.spec.publishes_at_end() {
            committer.hold_back();
        }
        cx.control.counts_at_start.get_or_init(|| committer.state().counts_at_start());
        let read_by_others = claim_folder(cx, lease).await?;
        if !cx.is_draining() {
            match check_all_is_read(cx).await {
                Err(Error::Stalled(unread)) => tracing::warn!(issuer = cx.slot.name, "{unread}"),
                checked => checked?,
            }
        }
        // The first inputs are fetched while the history loads.
        let (feed, blocks) = input::start(cx, committer.state(), read_by_others).await?;
        let blocks = input::restore_replayed(&cx.slot, check_routing(cx, routing, blocks)?);
        let moved = Arc::clone(&cx.control.blocks);
        let blocks = blocks.inspect(move |_| _ = moved.fetch_add(1, Ordering::Relaxed)).boxed();
        let history = load_history(cx, window.clone(), &mut committer).await?;
        let measure = committer.state().held.as_ref().map(|held| Measure::resume(cx, &window, held));
        let measure = OptionFuture::from(measure).await.transpose()?;
        let items = steps.apply(seeds::select(cx, SeedsFrom::Record, blocks)?);
        let routed = route(&cx.slot.spec, seeds::select(cx, SeedsFrom::Item, items)?)?;
        Ok(Self {
            cx: Arc::clone(cx),
            feed,
            blocks: history.old_ids().look_ahead(routed),
            sequencer: Some(Box::new(Sequencer::new(cx, committer.state(), history, measure))),
            commits: Commits::new(committer),
            current: None,
            ended: 0,
            settled: 0,
            sources_checked: Instant::now(),
            running_jobs: Vec::new(),
        })
    }

    fn sequencer(&mut self) -> &mut Sequencer {
        self.sequencer.as_mut().expect("the sequencer is back between blocks")
    }

    async fn run(mut self) -> Result<Ending> {
        let before = self.commits.state().expect("no commit has begun").counts_at_start();
        let pumped = self.pump().await;
        self.blocks = futures::stream::empty().boxed();
        let ending = match pumped {
            Ok(drained) => self.end(drained).await.map(|()| drained),
            Err(error) => Err(error),
        };
        // A commit under way holds only what was sound when it was cut, so it is finished whatever came after.
        let finished = self.finish_commits().await;
        let drained = ending?;
        finished?;
        if drained {
            check_all_is_read(&self.cx).await?;
        }
        Ok(Ending { drained, counts: self.cx.control.status.borrow().counts.since(before) })
    }

    /// Starts the run's last commit.
    async fn end(&mut self, drained: bool) -> Result<()> {
        self.wait_for_committer().await?;
        if drained {
            self.sequencer().accepted_nothing().map_or(Ok(()), Err)?;
            let held = self.commits.state().and_then(|state| state.held.as_ref());
            let has_batches = held.is_some_and(|held| !held.batches.is_empty());
            self.sequencer().end(has_batches);
            if let Some(warning) = self.sequencer().column_warning() {
                tracing::warn!(issuer = self.cx.slot.name, "{warning}");
                self.cx.control.warnings.send_modify(|warnings| warnings.push(warning));
            }
        }
        if self.may_commit() && (self.has_news() || !self.feed.passed_over.is_empty()) {
            self.start_commit();
        }
        Ok(())
    }

    /// Moves blocks until the input is drained, which gives true, or until the run is stopped.
    async fn pump(&mut self) -> Result<bool> {
        let mut tick = tokio::time::interval(TICK);
        tick.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (stop, mut progress) = (self.cx.control.stop.clone(), self.feed.progress.clone());
        loop {
            let is_timed = self.sequencer().has_open_batches() || self.has_news();
            tokio::select! {
                biased;
                () = stop.cancelled() => return Ok(false),
                settled = self.commits.advance() => self.settle(settled?),
                _ = tick.tick(), if is_timed => self.apply_flush_rules().await?,
                block = self.blocks.next() => match block {
                    Some(block) => self.accept(block?).await?,
                    None => return Ok(true),
                },
                Ok(()) = progress.changed() => self.show_backlog(),
            }
            if self.may_commit() {
                if self.sequencer().is_full() {
                    self.wait_for_committer().await?;
                    self.start_commit();
                } else if self.commits.can_start() && self.is_commit_due() {
                    self.start_commit();
                }
            }
        }
    }

    async fn accept(&mut self, block: Routed) -> Result<()> {
        self.cx.control.blocks.fetch_add(1, Ordering::Relaxed);
        let input = self.current.take().or_else(|| self.feed.inputs.try_recv().ok());
        let input = input.expect("an input is announced before its blocks");
        match block.mark {
            Mark::End => self.ended += 1,
            _ => self.current = Some(Arc::clone(&input)),
        }
        let mut sequencer = self.sequencer.take().expect("the sequencer is back between blocks");
        let size = block.text.len() + (block.ledger.rejects.len() + block.ledger.seeds.len()) * 256;
        let (result, sequencer) = cpu::spawn(size, move || (sequencer.accept(block, &input), sequencer)).await;
        self.sequencer = Some(sequencer);
        result
    }

    fn is_caught_up(&self) -> bool {
        let progress = self.feed.progress.borrow();
        progress.idle && progress.fed == self.ended
    }

    /// A run that will end holds back while all its items have failed, so that its inputs stay if it ends that way.
    fn may_commit(&mut self) -> bool {
        let draining = self.cx.is_draining();
        self.sequencer().can_commit && !(draining && self.sequencer().accepted_nothing().is_some())
    }

    fn has_news(&mut self) -> bool {
        self.sequencer().dirty_since.is_some() || self.sequencer().has_closed_batches()
    }

    fn is_commit_due(&mut self) -> bool {
        let now = self.cx.now();
        let is_old = match self.sequencer().dirty_since {
            Some(since) => now.duration_since(since).unsigned_abs() >= COMMIT_INTERVAL,
            None => true,
        };
        (self.commits.is_idle() && self.has_news() && (is_old || self.is_caught_up()))
            || self.sequencer().has_much_to_store()
            || self.sequencer().has_much_to_remove()
            || self.feed.passed_over.len() >= self.cx.sizes.commit_count
    }

    fn start_commit(&mut self) {
        let mut work = self.sequencer().cut();
        work.passed_over.extend(std::iter::from_fn(|| self.feed.passed_over.try_recv().ok()));
        self.commits.start(work);
    }

    async fn wait_for_committer(&mut self) -> Result<()> {
        while !self.commits.can_start() {
            let settled = self.commits.advance().await?;
            self.settle(settled);
        }
        Ok(())
    }

    async fn finish_commits(&mut self) -> Result<()> {
        while !self.commits.is_idle() {
            let settled = self.commits.advance().await?;
            self.settle(settled);
        }
        Ok(())
    }

    fn settle(&mut self, tickets: Vec<Ticket>) {
        self.settled += tickets.len() as u64;
        // The inputs of a run that holds its work back are still listed.
        if !self.cx.slot.spec.publishes_at_end() {
            tickets.into_iter().for_each(|ticket| _ = self.feed.settled.send(ticket));
        }
        self.show_backlog();
    }

    fn show_backlog(&self) {
        let progress = *self.feed.progress.borrow();
        let backlog = progress.unfound + progress.waiting + progress.fed - self.settled;
        self.cx.control.status.send_if_modified(|status| std::mem::replace(&mut status.backlog, backlog) != backlog);
    }

    async fn apply_flush_rules(&mut self) -> Result<()> {
        let cx = Arc::clone(&self.cx);
        let Some(output) = &cx.slot.spec.output else { return Ok(()) };
        if let Some(age) = output.max_wait {
            self.sequencer().flush_older_than(age.0);
        }
        let quiet = output.flush_when_source_stopped.0;
        let quiet = if self.is_caught_up() { quiet } else { quiet.max(QUIET_IN_BACKLOG) };
        if self.sequencer().has_open_batches()
            && self.sources_checked.elapsed() >= (quiet / 4).min(Duration::from_secs(15))
        {
            let jobs = Jobs::new(Arc::clone(&cx.store), &cx.slot.namespace);
            let earlier = &self.running_jobs;
            self.running_jobs = cx.retry(|| jobs.running_since(earlier)).await?;
            let running = sources_of(&cx, &self.running_jobs);
            self.sequencer().flush_stopped_sources(running, quiet);
            self.sources_checked = Instant::now();
        }
        Ok(())
    }
}

/// The sources that running jobs will give items to.
fn sources_of(cx: &Context, running: &[JobRecord]) -> Vec<String> {
    let mut sources = Vec::new();
    for job in running {
        if cx.slot.spec.input.jobs().is_some_and(|spec| is_target(spec, job)) {
            sources.push(input::default_source(cx));
        }
        sources.extend([job.canonical_name.clone(), job.spider.clone()]);
    }
    sources
}
