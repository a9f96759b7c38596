//! Spreads a pipelet's calls over its workers, and decides what follows when one fails.

use std::{
    collections::BTreeSet,
    future::poll_fn,
    iter,
    path::Path,
    task::Poll,
    time::{Duration, Instant},
};

use futures::{StreamExt, future};
use sluice_model::{
    Storage,
    issuer::{OnError, Pipelet},
};
use tokio::sync::mpsc;

use super::{
    Description,
    calls::{Calls, Place, Work},
    process::Event,
    program::Program,
    protocol::Reply,
    task,
    worker::Worker,
};
use crate::{
    Error,
    block::{Block, Blocks},
};

pub struct Pool {
    workers: Vec<Worker>,
    /// The calls that are yet to be sent: one set for all workers, or one for each where inputs go whole to a worker.
    waiting: Vec<BTreeSet<Place>>,
    /// The set that takes the present input's calls.
    present: usize,
    calls: Calls,
    description: Description,
    program: Program,
    /// The start of a clock that stands still while the pool reads no replies, since no call is to blame for that time.
    epoch: Instant,
}

impl Pool {
    pub async fn start(
        index: usize,
        field: String,
        spec: &Pipelet,
        env: Vec<(String, String)>,
        storage: &Storage,
        scratch: &Path,
    ) -> Result<Self, Error> {
        let mut program = Program::new(field, spec, env, scratch)?;
        let (first, description) = program.prepare(storage).await?;
        let others = future::try_join_all((1..spec.workers).map(|_| program.launch()));
        let (first, others) = future::try_join(program.init(first), others).await?;
        let worker = |process| Worker::new(process, spec.threads as usize, description.queues);
        Ok(Self {
            workers: iter::once(first).chain(others).map(worker).collect(),
            waiting: vec![BTreeSet::new(); if description.inputs { spec.workers as usize } else { 1 }],
            present: 0,
            calls: Calls::new(index, program.folder.path().to_owned()),
            description,
            program,
            epoch: Instant::now(),
        })
    }

    /// The pipelet's name, and what may be shown of its description.
    pub fn described(&self) -> (String, Description) {
        (self.program.spec.name(), self.description.clone().without_passwords())
    }

    pub fn apply(mut self: Box<Self>, blocks: Blocks) -> Blocks {
        let (sender, receiver) = mpsc::channel(1);
        task::spawn(async move { self.run(blocks, sender).await }, receiver)
    }

    async fn run(&mut self, blocks: Blocks, output: mpsc::Sender<Block>) -> Result<(), Error> {
        let mut blocks = blocks.fuse();
        loop {
            self.dispatch().await?;
            if let Some(block) = self.calls.next_block()? {
                let blocked = Instant::now();
                if output.send(block).await.is_err() {
                    return Ok(());
                }
                self.epoch += blocked.elapsed();
                continue;
            }
            if blocks.is_done() && self.calls.is_empty() {
                return Ok(());
            }
            let is_short = self.waiting.iter().any(|waiting| waiting.len() < self.workers[0].capacity());
            let wants_more = is_short && self.calls.has_room() && !blocks.is_done();
            let oldest = self.workers.iter().filter_map(|worker| Some(worker.running().next()?.started)).min();
            let deadline = self.epoch + oldest.unwrap_or_default() + self.program.spec.timeout.0;
            tokio::select! {
                biased;
                block = blocks.next(), if wants_more => block.transpose()?.into_iter().for_each(|b| self.admit(b)),
                events = next_events(&mut self.workers) => {
                    events.into_iter().try_for_each(|(worker, event)| self.handle(worker, event))?;
                    self.expire()?;
                }
                () = tokio::time::sleep_until(deadline.into()), if oldest.is_some() => self.expire()?,
            }
        }
    }

    fn admit(&mut self, block: Block) {
        if !self.calls.within_input {
            let load = |index: &usize| self.waiting[*index].len() + self.workers[*index].load();
            self.present = (0..self.waiting.len()).min_by_key(load).unwrap_or(0);
        }
        let batch = if self.description.batches { self.program.spec.batch_size as usize } else { 1 };
        self.waiting[self.present].extend(self.calls.admit(block, batch, self.description.inputs));
    }

    fn waiting_for(&mut self, worker: usize) -> &mut BTreeSet<Place> {
        &mut self.waiting[if self.description.inputs { worker } else { 0 }]
    }

    async fn dispatch(&mut self) -> Result<(), Error> {
        for set in 0..self.waiting.len() {
            while let Some(&place) = self.waiting[set].first().filter(|place| self.calls.may_start(**place)) {
                let call = self.calls.at(place);
                let candidates = if self.description.inputs { set..set + 1 } else { 0..self.workers.len() };
                let free = self.workers[candidates].iter_mut().filter(|worker| worker.can_take(call.alone));
                let Some(worker) = free.min_by_key(|worker| worker.load()) else { break };
                if worker.takes_no_batches && call.items().len() > 1 {
                    self.waiting[set].extend(self.calls.split(place));
                    continue;
                }
                if worker.process.is_none() {
                    let blocked = Instant::now();
                    worker.revive(&self.program).await?;
                    self.epoch += blocked.elapsed();
                }
                worker.send(place, call, self.epoch.elapsed());
                self.waiting[set].pop_first();
            }
        }
        self.workers.iter_mut().for_each(Worker::flush);
        Ok(())
    }

    fn handle(&mut self, worker: usize, event: Event) -> Result<(), Error> {
        let now = self.epoch.elapsed();
        match event {
            Event::Replies(replies) => replies.into_iter().try_for_each(|reply| self.take_reply(worker, reply, now)),
            Event::Ended(how) => self.lose(worker, &how, now),
        }
    }

    fn take_reply(&mut self, index: usize, reply: Reply, now: Duration) -> Result<(), Error> {
        let worker = &mut self.workers[index];
        let Some(place) = worker.answered(reply.call, !reply.more, now) else { return Ok(()) };
        match reply.items {
            Ok(lines) => self.calls.add_results(place, lines)?,
            Err(why) => return self.fail(index, place, &why),
        }
        if !reply.more {
            let call = self.calls.at(place);
            call.outcome = Some(Ok(()));
            if call.work == Work::EndInput {
                worker.end_input();
            } else if self.description.inputs {
                worker.record(call, &self.program)?;
            }
        }
        Ok(())
    }

    fn expire(&mut self) -> Result<(), Error> {
        let (now, timeout) = (self.epoch.elapsed(), self.program.spec.timeout.0);
        for index in 0..self.workers.len() {
            if self.workers[index].running().next().is_some_and(|oldest| oldest.started + timeout <= now) {
                // A call that holds Python's lock delays its neighbours, so the oldest need not be the one at fault.
                self.lose(index, &self.program.timed_out(), now - timeout / 2)?;
            }
        }
        Ok(())
    }

    /// A process has ended or must be killed. A call is blamed only if it was the only one running. Otherwise those
    /// that had started by `suspect_until` are each tried alone.
    fn lose(&mut self, worker: usize, why: &str, suspect_until: Duration) -> Result<(), Error> {
        let running: Vec<_> = self.workers[worker].running().map(|sent| (sent.place, sent.started)).collect();
        tracing::warn!("{}", self.program.reason("lost a process", why.split(';').next().unwrap_or_default()));
        self.restart(worker);
        if let [(place, _)] = running[..] {
            self.waiting_for(worker).remove(&place);
            return self.fail(worker, place, why);
        }
        running.into_iter().for_each(|(place, started)| self.calls.at(place).alone |= started <= suspect_until);
        Ok(())
    }

    fn restart(&mut self, worker: usize) {
        for place in self.workers[worker].abandon() {
            self.calls.forget_results(place);
            self.waiting_for(worker).insert(place);
        }
    }

    fn fail(&mut self, worker: usize, place: Place, why: &str) -> Result<(), Error> {
        self.calls.forget_results(place);
        let given = self.calls.at(place).items().len();
        if self.description.inputs && given != 1 {
            // It may have gathered half a batch, or given out half its state. Trying again would count that twice.
            self.restart(worker);
            self.workers[worker].takes_no_batches |= given > 1;
        }
        if given > 1 {
            let singles = self.calls.split(place);
            self.waiting_for(worker).extend(singles);
            return Ok(());
        }
        let (call, program) = (self.calls.at(place), &self.program);
        let input = &call.block.input.key;
        match &call.work {
            _ if call.failures < program.spec.retries => {
                call.failures += 1;
                self.waiting_for(worker).insert(place);
            }
            // No item could be set aside in their stead, and what the pipelet had gathered would be lost.
            Work::StartInput => return Err(program.stalled(&format!("failed in start_input for {input}"), why)),
            Work::EndInput => return Err(program.stalled(&format!("failed in end_input for {input}"), why)),
            Work::Consume(items) if program.spec.on_error == OnError::Stall => {
                let line = call.block.item(items.start).1.line;
                return Err(program.stalled(&format!("failed on line {line} of {input}, and onError is stall"), why));
            }
            Work::Consume(_) => call.outcome = Some(Err(program.reason("failed", why))),
        }
        Ok(())
    }
}

impl Drop for Pool {
    /// All are asked to end before any is waited for.
    fn drop(&mut self) {
        self.workers.iter_mut().for_each(Worker::close);
    }
}

/// One event of each worker that has one, so that none is starved.
async fn next_events(workers: &mut [Worker]) -> Vec<(usize, Event)> {
    poll_fn(|context| {
        let ready = workers.iter_mut().enumerate().filter_map(|(index, worker)| {
            let Poll::Ready(event) = worker.process.as_mut()?.poll_event(context) else { return None };
            Some((index, event))
        });
        let events: Vec<_> = ready.collect();
        if events.is_empty() { Poll::Pending } else { Poll::Ready(events) }
    })
    .await
}
