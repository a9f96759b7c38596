//! Waiting for a condition, with a deadline that a loaded machine can meet.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

/// How long a test waits for anything, unless it says otherwise.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// Returns once `holds` does. `what` completes "gave up waiting for".
#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}

/// The first value that `look` finds.
#[track_caller]
pub fn wait_for<T>(what: &str, look: impl FnMut() -> Option<T>) -> T {
    wait_within(PATIENCE, what, look)
}

/// [`wait_for`] with a deadline of its own.
#[track_caller]
pub fn wait_within<T>(limit: Duration, what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(start.elapsed() < limit, "gave up waiting for {what} after {limit:?}");
        // Quick things are noticed quickly, and slow ones are not slowed down by the looking.
        sleep((start.elapsed() / 5).clamp(Duration::from_millis(10), Duration::from_secs(1)));
    }
}
