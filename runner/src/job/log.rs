//! The job's output: copied to the runner's, and held until it is stored.

use std::{
    io::{self, Read, Write},
    mem,
    process::Command,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    thread,
};

use sluice_issuer::traceback;
use tokio::sync::oneshot;

/// Output beyond this, while storage is down or slower than the job, is counted and left out of the stored log.
const MAX_HELD_BYTES: usize = 16 << 20;
/// How much of the end is kept for a failure's message.
const TAIL_BYTES: usize = 16 << 10;
const MAX_LAST_WORDS_BYTES: usize = 400;
/// A traceback with more than this after it is not why the job ended.
const MAX_EXCEPTION_LINES: usize = 20;

#[derive(Clone, Default)]
pub(super) struct Log(Arc<Mutex<Held>>);

#[derive(Default)]
struct Held {
    text: Vec<u8>,
    left_out: usize,
    tail: Vec<u8>,
    total_bytes: usize,
}

impl Log {
    /// Takes both of the command's streams through one pipe, which keeps their order. The result ends with the pipe.
    pub fn capture(&self, command: &mut Command) -> io::Result<oneshot::Receiver<()>> {
        let (mut reader, writer) = io::pipe()?;
        command.stdout(writer.try_clone()?).stderr(writer);
        let (log, (sender, copied)) = (self.clone(), oneshot::channel());
        thread::Builder::new().spawn(move || {
            let mut buffer = vec![0; 1 << 16];
            while let Ok(length @ 1..) = reader.read(&mut buffer) {
                log.add(&buffer[..length]);
                // The job goes on when nobody reads the runner's output.
                let _ = io::stdout().write_all(&buffer[..length]).and_then(|()| io::stdout().flush());
            }
            sender.send(())
        })?;
        Ok(copied)
    }

    /// Adds a line of the runner's own to the stored log.
    pub fn note(&self, line: &str) {
        self.held().text.extend(format!("sluice: {line}\n").bytes());
    }

    fn add(&self, output: &[u8]) {
        let mut held = self.held();
        held.total_bytes += output.len();
        if held.text.len() < MAX_HELD_BYTES {
            held.text.extend_from_slice(output);
        } else {
            held.left_out += output.len();
        }
        held.tail.extend_from_slice(&output[output.len().saturating_sub(TAIL_BYTES)..]);
        let excess = held.tail.len().saturating_sub(TAIL_BYTES);
        held.tail.drain(..excess);
    }

    pub fn held_bytes(&self) -> usize {
        self.held().text.len()
    }

    /// All that the job has printed.
    pub fn total_bytes(&self) -> usize {
        self.held().total_bytes
    }

    pub fn take(&self) -> Vec<u8> {
        let left_out = mem::take(&mut self.held().left_out);
        if left_out > 0 {
            self.note(&format!("{left_out} bytes of output came faster than they could be stored"));
        }
        mem::take(&mut self.held().text)
    }

    /// The last line, after the first line of the exception if the job ended on a Python traceback.
    pub fn last_words(&self) -> Option<String> {
        let tail = String::from_utf8_lossy(&self.held().tail).into_owned();
        let exception = traceback::exception_in(&tail).filter(|rest| rest.lines().count() <= MAX_EXCEPTION_LINES);
        let mut lines: Vec<_> = exception.and_then(|rest| rest.lines().next()).into_iter().collect();
        lines.push(tail.trim().lines().last()?);
        lines.dedup();
        let room = MAX_LAST_WORDS_BYTES / lines.len();
        Some(lines.iter().map(|line| &line[..line.floor_char_boundary(room)]).collect::<Vec<_>>().join(" … "))
    }

    fn held(&self) -> MutexGuard<'_, Held> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
