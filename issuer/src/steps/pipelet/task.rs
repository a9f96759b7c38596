//! Runs a pool in a task of its own, so that it works while nobody polls its blocks.

use std::{
    future::poll_fn,
    pin::Pin,
    sync::{Arc, Mutex, PoisonError},
    task::{Context, Poll},
};

use futures::{
    FutureExt, Stream, StreamExt,
    future::{self, BoxFuture},
    stream,
};
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use crate::{
    Error,
    block::{Block, Blocks},
};

type Work = Arc<Mutex<Option<BoxFuture<'static, Result<(), Error>>>>>;

/// An aborted task is dropped some time later, and the program may have exited by then. This drops its work at once,
/// so that the pipelet's processes have ended in good order when the stream is gone.
struct Output {
    blocks: mpsc::Receiver<Block>,
    work: Work,
}

impl Stream for Output {
    type Item = Block;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Block>> {
        self.blocks.poll_recv(context)
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        self.work.lock().unwrap_or_else(PoisonError::into_inner).take();
    }
}

/// The blocks that `work` sends, then its error if it has one.
pub fn spawn(work: impl Future<Output = Result<(), Error>> + Send + 'static, blocks: mpsc::Receiver<Block>) -> Blocks {
    let work = Arc::new(Mutex::new(Some(work.boxed())));
    let output = Output { blocks, work: Arc::clone(&work) };
    let task = AbortOnDropHandle::new(tokio::spawn(poll_fn(move |context| {
        let mut held = work.lock().unwrap_or_else(PoisonError::into_inner);
        // Taken out while it is polled, so that it is dropped, and its channel closed, even if it panics.
        let Some(mut work) = held.take() else { return Poll::Ready(Ok(())) };
        let polled = work.poll_unpin(context);
        *held = polled.is_pending().then_some(work);
        polled
    })));
    let ending = stream::once(task).filter_map(|ended| {
        let broke = |error| Err(Error::Interrupted(format!("a pipelet's pool ended early: {error}")));
        future::ready(ended.unwrap_or_else(broke).err().map(Err))
    });
    output.map(Ok).chain(ending).boxed()
}
