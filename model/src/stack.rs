//! Room for parsers that recurse, since an overflow of the stack would end the process.

use std::thread;

/// More than the longest chain in the largest template or expression can fill. Only what is used takes memory.
const STACK_BYTES: usize = 512 << 20;

pub(crate) fn on_large_stack<T: Send>(work: impl FnOnce() -> T + Send) -> Result<T, String> {
    thread::scope(|scope| {
        let worker = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
        worker.map_err(|error| error.to_string())?.join().map_err(|_| "its engine failed".to_owned())
    })
}
