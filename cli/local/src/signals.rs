//! Ctrl-C and its kin. The first asks everything to stop, and a second does not wait.

use anyhow::Context;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

#[derive(Clone, Default)]
pub struct Signals {
    pub stop: CancellationToken,
    pub kill: CancellationToken,
}

impl Signals {
    pub fn listen() -> anyhow::Result<Self> {
        let listen = |kind| signal(kind).context("cannot listen for signals");
        let (mut interrupt, mut terminate) = (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
        let signals = Self::default();
        let stages = [signals.stop.clone(), signals.kill.clone()];
        tokio::spawn(async move {
            for stage in stages {
                tokio::select! { _ = interrupt.recv() => {} _ = terminate.recv() => {} }
                stage.cancel();
            }
        });
        Ok(signals)
    }
}
