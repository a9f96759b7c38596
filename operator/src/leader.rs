//! Elects, through a Lease, the one replica that runs the controllers.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::MicroTime,
};
use kube::{Api, Client, api::PostParams, core::ObjectMeta};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::{Home, error::describe};

/// A standby takes a lease that it has seen unchanged for this long, by its own clock.
const LEASE_SECONDS: i32 = 15;
/// A leader that has not renewed for this long stops, well before another may start.
const RENEW_DEADLINE: Duration = Duration::from_secs(10);
const INTERVAL: Duration = Duration::from_secs(2);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(4);

pub(crate) struct Candidate {
    api: Api<Lease>,
    home: Home,
    /// The lease's last known version, and since when we have known it.
    seen: Option<(Option<String>, Instant)>,
    renewed: Instant,
}

impl Candidate {
    pub fn new(client: Client, home: &Home) -> Self {
        Self { api: Api::namespaced(client, &home.namespace), home: home.clone(), seen: None, renewed: Instant::now() }
    }

    /// Returns when this replica leads.
    pub async fn win(&mut self) {
        while self.try_to_hold().await != Some(true) {
            sleep(INTERVAL).await;
        }
    }

    /// Renews the lease, and returns when it is lost.
    pub async fn hold(&mut self) {
        loop {
            sleep(INTERVAL).await;
            if matches!(timeout_at(self.renewed + RENEW_DEADLINE, self.try_to_hold()).await, Err(_) | Ok(Some(false)))
                || self.renewed.elapsed() >= RENEW_DEADLINE
            {
                return;
            }
        }
    }

    /// Lets a standby take over without waiting for the lease to run out.
    pub async fn resign(&self) {
        let release = async {
            let mut lease = self.api.get(&self.home.lease).await?;
            if lease.spec.get_or_insert_default().holder_identity.take().as_ref() == Some(&self.home.replica) {
                self.api.replace(&self.home.lease, &PostParams::default(), &lease).await?;
            }
            Ok::<_, kube::Error>(())
        };
        if !matches!(timeout(REQUEST_TIMEOUT, release).await, Ok(Ok(()))) {
            tracing::warn!("the lease was not released, and will run out");
        }
    }

    /// Whether the lease is ours now, if the API server said.
    async fn try_to_hold(&mut self) -> Option<bool> {
        let began = Instant::now();
        match timeout(REQUEST_TIMEOUT, self.claim()).await {
            Ok(Ok(held)) => {
                if held {
                    self.renewed = began;
                }
                return Some(held);
            }
            Ok(Err(kube::Error::Api(status))) if status.code == 409 => {}
            Ok(Err(error)) => tracing::warn!(error = describe(&error), "the lease cannot be read or written"),
            Err(_) => tracing::warn!("the API server did not answer about the lease"),
        }
        None
    }

    async fn claim(&mut self) -> kube::Result<bool> {
        let stored = self.api.get_opt(&self.home.lease).await?;
        let exists = stored.is_some();
        let Lease { metadata, spec } = stored.unwrap_or_else(|| Lease {
            metadata: ObjectMeta { name: Some(self.home.lease.clone()), ..ObjectMeta::default() },
            spec: None,
        });
        let old = spec.unwrap_or_default();
        self.seen.take_if(|(version, _)| *version != metadata.resource_version);
        let (_, since) = self.seen.get_or_insert_with(|| (metadata.resource_version.clone(), Instant::now()));
        let expired = since.elapsed().as_secs() >= old.lease_duration_seconds.unwrap_or(0).unsigned_abs().into();
        let ours = old.holder_identity.as_ref() == Some(&self.home.replica);
        if !ours && !expired && old.holder_identity.is_some_and(|holder| !holder.is_empty()) {
            return Ok(false);
        }

        let now = Some(MicroTime(Timestamp::now()));
        let spec = LeaseSpec {
            holder_identity: Some(self.home.replica.clone()),
            lease_duration_seconds: Some(LEASE_SECONDS),
            acquire_time: if ours { old.acquire_time } else { now.clone() },
            renew_time: now,
            lease_transitions: Some(old.lease_transitions.map_or(0, |count| count.saturating_add((!ours).into()))),
            ..LeaseSpec::default()
        };
        let lease = Lease { metadata, spec: Some(spec) };
        if exists {
            self.api.replace(&self.home.lease, &PostParams::default(), &lease).await?;
        } else {
            self.api.create(&PostParams::default(), &lease).await?;
        }
        Ok(true)
    }
}
