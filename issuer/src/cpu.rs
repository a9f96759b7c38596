//! The threads that inflate, scan and deflate: as many as the process has cores, or as its CPU limit allows.

use std::{
    collections::VecDeque,
    future::{Future, Ready, ready},
    num::NonZero,
    panic::{self, AssertUnwindSafe},
    pin::Pin,
    sync::{Arc, LazyLock, Mutex, mpsc},
    task::{Context, Poll},
    thread,
};

use futures::{FutureExt, Stream, StreamExt, TryStreamExt, future::Either, stream::BoxStream};
use tokio::sync::oneshot;

use crate::Error;

/// Work on fewer bytes than this takes less time than handing it to another thread.
const SMALL_BYTES: usize = 64 << 10;

type Job = Box<dyn FnOnce() + Send>;

static THREADS: LazyLock<usize> = LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get));

static QUEUE: LazyLock<mpsc::Sender<Job>> = LazyLock::new(|| {
    let (sender, receiver) = mpsc::channel::<Job>();
    let receiver = Arc::new(Mutex::new(receiver));
    for _ in 0..threads() {
        let receiver = Arc::clone(&receiver);
        let next = move || receiver.lock().ok()?.recv().ok();
        let worker = thread::Builder::new().name("sluice-cpu".into()).stack_size(16 << 20);
        worker.spawn(move || std::iter::from_fn(next).for_each(|job| job())).expect("a CPU thread starts");
    }
    sender
});

pub fn threads() -> usize {
    *THREADS
}

/// The result of work that has been started. The work goes on whether or not this is awaited.
pub struct Task<T>(Either<Ready<T>, oneshot::Receiver<thread::Result<T>>>);

impl<T> Future for Task<T> {
    type Output = T;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<T> {
        let receiver = match &mut self.0 {
            Either::Left(done) => return done.poll_unpin(context),
            Either::Right(receiver) => receiver,
        };
        let result = std::task::ready!(receiver.poll_unpin(context)).expect("a CPU thread runs every job");
        Poll::Ready(result.unwrap_or_else(|panic| panic::resume_unwind(panic)))
    }
}

/// Starts work on about `bytes` of data. Work is started in the order given, and must not wait for other work.
pub fn spawn<T: Send + 'static>(bytes: usize, work: impl FnOnce() -> T + Send + 'static) -> Task<T> {
    if bytes < SMALL_BYTES {
        return Task(Either::Left(ready(work())));
    }
    let (sender, receiver) = oneshot::channel();
    let job = move || drop(sender.send(panic::catch_unwind(AssertUnwindSafe(work))));
    QUEUE.send(Box::new(job)).expect("the CPU threads never end");
    Task(Either::Right(receiver))
}

/// Applies `work` to several elements at once, and keeps their order. `bytes` is an element's size.
pub fn map<A: Send + 'static, B: Send + 'static>(
    stream: impl Stream<Item = Result<A, Error>> + Send + 'static,
    bytes: fn(&A) -> usize,
    work: impl Fn(A) -> B + Send + Sync + 'static,
) -> BoxStream<'static, Result<B, Error>> {
    let work = Arc::new(work);
    let start = move |element: A| {
        let work = Arc::clone(&work);
        spawn(bytes(&element), move || Ok(work(element)))
    };
    in_order(stream.map_ok(start).boxed(), threads() + 1)
}

/// The results of work that goes on whether or not it is awaited, of which `most` pieces are under way at once. It takes
/// less time than `try_buffered`, which has to poll them all.
pub(crate) fn in_order<T, F: Future<Output = Result<T, Error>> + Unpin + Send + 'static>(
    started: BoxStream<'static, Result<F, Error>>,
    most: usize,
) -> BoxStream<'static, Result<T, Error>> {
    let (mut started, mut under_way) = (started.fuse(), VecDeque::new());
    let poll = move |context: &mut Context<'_>| {
        while under_way.len() < most
            && let Poll::Ready(Some(work)) = started.poll_next_unpin(context)?
        {
            under_way.push_back(work);
        }
        let Some(first) = under_way.front_mut() else {
            return if started.is_done() { Poll::Ready(None) } else { Poll::Pending };
        };
        let result = std::task::ready!(first.poll_unpin(context));
        under_way.pop_front();
        Poll::Ready(Some(result))
    };
    futures::stream::poll_fn(poll).boxed()
}

#[cfg(test)]
mod tests {
    use futures::stream;

    use super::*;

    #[tokio::test]
    async fn results_keep_their_order_and_only_a_few_pieces_of_work_are_under_way() {
        let (senders, receivers): (Vec<_>, Vec<_>) = (0..3).map(|_| oneshot::channel()).unzip();
        let (start, started) = mpsc::channel();
        let work = stream::iter(receivers).map(move |receiver| {
            start.send(()).unwrap();
            Ok(receiver.map(|number| Ok(number.unwrap())))
        });
        let mut results = in_order(work.boxed(), 2);
        assert!(results.next().now_or_never().is_none());
        assert_eq!(started.try_iter().count(), 2);
        senders.into_iter().enumerate().rev().for_each(|(number, sender)| sender.send(number).unwrap());
        assert_eq!(results.try_collect::<Vec<_>>().await.unwrap(), [0, 1, 2]);
    }
}
