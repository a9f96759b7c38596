//! Waits out an outage of the store in which a run saves its objects.

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use sluice_store::{Error, Result};
use tokio::time::Instant;

use crate::LocalRun;

const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(200))
    .with_max_delay(Duration::from_secs(3))
    .without_max_times();

impl LocalRun {
    /// Tries a call until the store answers or Ctrl-C is pressed. Without `--watch`, also only until `limit` is up.
    pub async fn through_outages<T, F>(&self, limit: Duration, call: impl FnMut() -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let (start, mut told) = (Instant::now(), false);
        let waits = || (self.options.watch || start.elapsed() < limit) && !self.signals.stop.is_cancelled();
        call.retry(BACKOFF)
            .when(|error| matches!(error, Error::Unavailable(_)) && waits())
            .notify(|cause, _| {
                if !std::mem::replace(&mut told, true) {
                    self.progress.say(&format!("waiting for the store: {cause}"));
                }
            })
            .await
    }
}
