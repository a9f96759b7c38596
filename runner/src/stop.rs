//! When a runner is to stop: on a signal, or because the driver that started it has gone.

use std::time::Duration;

use nix::unistd::{Pid, getppid};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::Error;

const PARENT_POLL: Duration = Duration::from_millis(200);

#[derive(Clone, Default)]
pub(crate) struct Stop {
    pub asked: CancellationToken,
    /// Nobody waits for a report any more. `asked` is cancelled too.
    pub orphaned: CancellationToken,
}

impl Stop {
    /// From here on SIGTERM, SIGINT and SIGHUP no longer end the process, however often they come.
    pub fn listen() -> Result<Self, Error> {
        let stop = Self::default();
        for kind in [SignalKind::terminate(), SignalKind::interrupt(), SignalKind::hangup()] {
            let mut signals = signal(kind).map_err(Error::during("cannot listen for signals"))?;
            let asked = stop.asked.clone();
            tokio::spawn(async move { signals.recv().await.map(|()| asked.cancel()) });
        }
        // A container's first process has no parent.
        if getppid().as_raw() != 0 {
            tokio::spawn(stop.clone().watch(getppid()));
        }
        Ok(stop)
    }

    /// Polls, since Linux's parent-death signal also comes when the thread that started us ends.
    async fn watch(self, parent: Pid) {
        while getppid() == parent {
            tokio::time::sleep(PARENT_POLL).await;
        }
        self.orphaned.cancel();
        self.asked.cancel();
    }
}
