//! How a slot that has had no input for a while saves requests.
//!
//! It looks for input as often as ever. All else it does seldom: its heartbeat, the look for replayed rejects, and the
//! look for jobs that have died. It keeps its lease, since that also keeps other readers off its folder.

use std::time::Duration;

use tokio::time::Instant;

const QUIET_AFTER: Duration = Duration::from_secs(150);
pub(crate) const SELDOM: Duration = Duration::from_mins(4);

/// Paces one thing that a quiet slot does seldom.
pub(crate) struct Pace {
    last_input: Instant,
    last_done: Instant,
}

impl Pace {
    pub fn new() -> Self {
        Self { last_input: Instant::now(), last_done: Instant::now() }
    }

    pub fn note_input(&mut self) {
        self.last_input = Instant::now();
    }

    pub fn is_quiet(&self) -> bool {
        self.last_input.elapsed() >= QUIET_AFTER
    }

    /// Whether to do the thing now, which then counts as done.
    pub fn is_due(&mut self) -> bool {
        let is_due = !self.is_quiet() || self.last_done.elapsed() >= SELDOM;
        if is_due {
            self.last_done = Instant::now();
        }
        is_due
    }
}
