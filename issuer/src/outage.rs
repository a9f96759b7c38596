//! Waits out the outages of a slot's stores and of Redis, and shows them in its status.

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use sluice_model::{Outage, RedisConnection, Service, Time};
use sluice_store::Error as StoreError;
use tokio::time::Instant;

use crate::{context::Context, redis::Connection};

const BRIEF: Duration = Duration::from_secs(60);

/// For a slot that has been told to stop.
const WHILE_STOPPING: Duration = Duration::from_secs(6);

const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(50))
    .with_max_delay(Duration::from_secs(3))
    .without_max_times();

/// For how long a slot waits for a service that does not answer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Patience {
    /// A minute, and not at all at its start, so that whoever typed a wrong address hears of it at once.
    #[default]
    Brief,
    UpTo(Duration),
    Endless,
}

impl Patience {
    pub fn limit(self) -> Duration {
        match self {
            Self::Brief => BRIEF,
            Self::UpTo(limit) => limit,
            Self::Endless => Duration::MAX,
        }
    }
}

/// An outage in a slot's status. It is taken out again when the call that met it is answered, given up or dropped.
struct Shown<'a>(&'a Context);

impl Drop for Shown<'_> {
    fn drop(&mut self) {
        self.0.control.status.send_modify(|status| (status.outage, status.waiting) = (None, None));
    }
}

impl Context {
    /// Runs a call that is safe to repeat, riding out a restart or a failover. Its keys must share a hash slot.
    pub(crate) async fn ask_redis<T, F>(
        &self,
        settings: &RedisConnection,
        call: impl Fn(Connection) -> F,
    ) -> Result<T, crate::Error>
    where
        F: Future<Output = redis::RedisResult<T>>,
    {
        Ok(self.retry_at(|_| Service::Redis, || self.redis.ask(settings, &call)).await?)
    }

    /// Tries a call to a store until it gets an answer. The call must be safe to repeat.
    pub async fn retry<T, F>(&self, call: impl FnMut() -> F) -> Result<T, StoreError>
    where
        F: Future<Output = Result<T, StoreError>>,
    {
        self.retry_at(|cause| self.store_named_in(cause), call).await
    }

    /// As [`Self::retry`]. `service` tells from an error's message what has failed.
    pub async fn retry_at<T, F>(
        &self,
        service: impl Fn(&str) -> Service,
        call: impl FnMut() -> F,
    ) -> Result<T, StoreError>
    where
        F: Future<Output = Result<T, StoreError>>,
    {
        let (start, mut shown) = (Instant::now(), None);
        let limit = || if self.control.stop.is_cancelled() { WHILE_STOPPING } else { self.control.patience.limit() };
        call.retry(BACKOFF)
            .when(|error| matches!(error, StoreError::Unavailable(_)) && start.elapsed() < limit())
            .notify(|error, _| {
                let cause = error.to_string();
                shown = shown.take().or_else(|| self.show_outage(service(&cause), cause));
            })
            .await
    }

    /// None where another call's outage is shown already.
    fn show_outage(&self, of: Service, cause: String) -> Option<Shown<'_>> {
        let is_first = self.control.status.send_if_modified(|status| {
            let is_first = status.outage.is_none();
            if is_first {
                (status.outage, status.waiting) = (Some(Outage { of, since: Time(self.now()) }), Some(cause.clone()));
            }
            is_first
        });
        is_first.then(|| {
            tracing::warn!(issuer = self.slot.name, "{cause}; trying again");
            Shown(self)
        })
    }

    /// A store's errors start with the URL that they are about, and one store may lie inside the other.
    fn store_named_in(&self, cause: &str) -> Service {
        let matched = |url: String| cause.starts_with(&url).then_some(url.len());
        if matched(self.output.url("")) > matched(self.store.url("")) {
            Service::OutputStorage
        } else {
            Service::Storage
        }
    }
}
