//! One of a pipelet's processes, the calls that it has been sent, and what a successor must be told again.

use std::{
    collections::VecDeque,
    io::{self, BufRead, BufReader, BufWriter, Seek, Write},
    mem,
    time::Duration,
};

use tempfile::SpooledTempFile;

use super::{
    calls::{Call, Place},
    process::{Event, Process},
    program::Program,
    protocol,
};
use crate::Error;

/// A process that queues is sent as many calls ahead as it answers in about this time. So a quick one never waits for
/// its next call, and a slow one does not sit on calls that another worker could take.
const PERIOD: Duration = Duration::from_millis(50);
const MAX_AHEAD: usize = 4096;

pub struct Sent {
    number: u64,
    pub place: Place,
    /// On the pool's clock.
    pub started: Duration,
}

pub struct Worker {
    /// None after a failure, until there is a call for it.
    pub process: Option<Process>,
    /// Set once a batch of its present input has failed.
    pub takes_no_batches: bool,
    /// The first `threads` of them are running.
    sent: VecDeque<Sent>,
    threads: usize,
    queues: bool,
    is_alone: bool,
    unsent: Vec<u8>,
    next_number: u64,
    /// The number of answers in the present period and the one before, and when the present one ends.
    pace: (usize, usize, Duration),
    /// The calls that have succeeded since `start_input`, that one included.
    journal: Option<BufWriter<SpooledTempFile>>,
}

impl Worker {
    pub fn new(process: Process, threads: usize, queues: bool) -> Self {
        Self {
            process: Some(process),
            takes_no_batches: false,
            sent: VecDeque::new(),
            threads,
            queues,
            is_alone: false,
            unsent: Vec::new(),
            // The first two went to `describe` and `init`.
            next_number: 2,
            pace: (0, 0, Duration::ZERO),
            journal: None,
        }
    }

    pub fn load(&self) -> usize {
        self.sent.len()
    }

    pub fn capacity(&self) -> usize {
        let ahead = self.pace.0.max(self.pace.1).min(MAX_AHEAD).max(self.threads);
        self.threads + if self.queues { ahead } else { 0 }
    }

    pub fn can_take(&self, alone: bool) -> bool {
        self.sent.is_empty() || (!alone && !self.is_alone && self.sent.len() < self.capacity())
    }

    pub fn running(&self) -> impl ExactSizeIterator<Item = &Sent> {
        self.sent.iter().take(self.threads)
    }

    /// The call goes out at the next [`Self::flush`].
    pub fn send(&mut self, place: Place, call: &Call, now: Duration) {
        protocol::push_request(&mut self.unsent, self.next_number, |out| call.push_body(out));
        self.sent.push_back(Sent { number: self.next_number, place, started: now });
        self.next_number += 1;
        self.is_alone = call.alone;
    }

    pub fn flush(&mut self) {
        let Some(process) = &self.process else { return };
        process.set_backlog(self.sent.len() > self.threads + 64);
        if !self.unsent.is_empty() {
            process.send(mem::take(&mut self.unsent));
        }
    }

    /// The place of the call with this number, which is no longer awaited if it `is_over`.
    pub fn answered(&mut self, number: u64, is_over: bool, now: Duration) -> Option<Place> {
        let index = self.sent.binary_search_by_key(&number, |sent| sent.number).ok()?;
        if !is_over {
            return Some(self.sent[index].place);
        }
        if let Some(next) = self.sent.get_mut(self.threads).filter(|_| index < self.threads) {
            next.started = now;
        }
        if now >= self.pace.2 {
            self.pace = (0, self.pace.0, now + PERIOD);
        }
        self.pace.0 += 1;
        self.sent.remove(index).map(|sent| sent.place)
    }

    /// Kills the process, and gives the places of the calls that it had.
    pub fn abandon(&mut self) -> Vec<Place> {
        self.process = None;
        self.unsent.clear();
        self.sent.drain(..).map(|sent| sent.place).collect()
    }

    pub fn record(&mut self, call: &Call, program: &Program) -> io::Result<()> {
        let open = || BufWriter::new(tempfile::spooled_tempfile_in(1 << 20, program.folder.path()));
        let mut line = Vec::new();
        call.push_body(&mut line);
        line.push(b'\n');
        self.journal.get_or_insert_with(open).write_all(&line)
    }

    pub fn end_input(&mut self) {
        (self.journal, self.takes_no_batches) = (None, false);
    }

    /// Starts a new process. What the old one had gathered of its input is rebuilt by making the same calls again.
    pub async fn revive(&mut self, program: &Program) -> Result<(), Error> {
        let mut failures = 0;
        loop {
            let mut process = program.launch().await?;
            match self.replay(&mut process, program).await? {
                Ok(()) => {
                    self.process = Some(process);
                    return Ok(());
                }
                Err(_) if failures < program.spec.retries => failures += 1,
                Err(why) => return Err(program.stalled("was restarted, and failed when given its input again", &why)),
            }
        }
    }

    async fn replay(&mut self, process: &mut Process, program: &Program) -> io::Result<Result<(), String>> {
        let Some(journal) = &mut self.journal else { return Ok(Ok(())) };
        journal.rewind()?;
        let mut bodies = BufReader::new(journal.get_mut()).split(b'\n');
        // `start_input` comes first, and alone.
        let (mut awaited, mut limit) = (0_usize, 1);
        loop {
            for body in bodies.by_ref().take(limit - awaited) {
                let (body, mut line) = (body?, Vec::new());
                protocol::push_request(&mut line, self.next_number, |out| out.extend(body));
                process.send(line);
                self.next_number += 1;
                awaited += 1;
            }
            if awaited == 0 {
                return Ok(Ok(()));
            }
            let replies = match tokio::time::timeout(program.spec.timeout.0, process.next_event()).await {
                Ok(Event::Replies(replies)) => replies,
                Ok(Event::Ended(how)) => return Ok(Err(how)),
                Err(_) => return Ok(Err(program.timed_out())),
            };
            for reply in replies.into_iter().filter(|reply| !reply.more) {
                if let Err(why) = reply.items {
                    return Ok(Err(why));
                }
                (awaited, limit) = (awaited.saturating_sub(1), self.threads);
            }
        }
    }

    /// Lets an idle process end by itself. One in the middle of a call is killed when the worker is dropped.
    pub fn close(&mut self) {
        if self.sent.is_empty() {
            self.process.iter_mut().for_each(Process::close);
        }
    }
}
