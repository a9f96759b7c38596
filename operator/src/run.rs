//! The operator's life: serve metrics, win the election, run the controllers, and hand over.

use std::{io, sync::Arc};

use futures::{FutureExt, future::join_all};
use kube::{Client, ResourceExt};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::{Context, Settings, leader::Candidate, metrics, pod};

/// Runs the operator until `stop`. It fails if it cannot listen, or loses the lease.
pub async fn run(client: Client, settings: Settings, stop: CancellationToken) -> io::Result<()> {
    let cx = Context::new(client, settings);
    if let Some(address) = cx.settings.listen {
        let listener = TcpListener::bind(address)
            .await
            .map_err(|error| io::Error::other(format!("cannot listen on {address}: {error}")))?;
        tracing::info!(address = %listener.local_addr()?, "serving metrics");
        tokio::spawn(axum::serve(listener, metrics::router(cx.clone())).into_future());
    }
    let Some(home) = &cx.settings.home else {
        lead(cx, stop).await;
        return Ok(());
    };

    let mut candidate = Candidate::new(cx.client.clone(), home);
    tracing::info!(lease = home.lease, replica = home.replica, "standing for election");
    if stop.run_until_cancelled(candidate.win()).await.is_some() {
        tokio::select! {
            () = lead(cx.clone(), stop) => {}
            () = candidate.hold() => return Err(io::Error::other("the lease is lost, so another replica may lead")),
        }
    }
    candidate.resign().await;
    Ok(())
}

async fn lead(cx: Arc<Context>, stop: CancellationToken) {
    cx.metrics.leader.set(1);
    let listed: [CancellationToken; 4] = Default::default();
    let watches = join_all([
        pod::follow(&cx, listed[0].clone()).boxed(),
        cx.workflows
            .follow(&cx, listed[1].clone(), |old, new| {
                for workflow in new.or(old).iter() {
                    for owner in workflow.owner_references().iter().filter(|owner| owner.kind == "CronWorkflow") {
                        cx.cron_workflows.wake(&workflow.namespace().unwrap_or_default(), &owner.name);
                    }
                }
            })
            .boxed(),
        cx.cron_workflows.follow(&cx, listed[2].clone(), |_, _| {}).boxed(),
        cx.issuers.follow(&cx, listed[3].clone(), |_, _| {}).boxed(),
    ]);
    let controllers = async {
        // A controller that began with part of a cache would take what is missing for deleted.
        if stop.run_until_cancelled(join_all(listed.iter().map(CancellationToken::cancelled))).await.is_some() {
            tracing::info!("the controllers are running");
            // Each controller is `controller::run(cx.clone(), stop.clone(), KIND::reconcile).boxed()`.
            join_all([stop.run_until_cancelled(pod::release_orphans(&cx)).map(drop).boxed()]).await;
        }
    };
    tokio::select! {
        _ = watches => {}
        () = controllers => tracing::info!("the controllers have stopped"),
    }
}
