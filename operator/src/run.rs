//! The operator's life: serve metrics, win the election, run the controllers, and hand over.

use std::{io, sync::Arc};

use futures::{FutureExt, future::join_all};
use kube::{Client, Resource, ResourceExt};
use sluice_crds::v1alpha1::{Issuer, Workflow, WorkflowPhase};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::{Context, Settings, controller, cron, issuer, leader::Candidate, metrics, pod, watch::Stored, workflow};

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
    let listed: [CancellationToken; 4] = Default::default();
    let watches = join_all([
        pod::follow(&cx, listed[0].clone()).boxed(),
        cx.workflows
            .follow(&cx, listed[1].clone(), |old, new| {
                old.filter(|_| new.is_none()).into_iter().for_each(|gone| cx.workflow_caches.forget(gone));
                wake_schedule(&cx, old, new);
            })
            .boxed(),
        cx.cron_workflows.follow(&cx, listed[2].clone(), |_, _| {}).boxed(),
        cx.issuers.follow(&cx, listed[3].clone(), |old, new| wake_readers(&cx, old, new)).boxed(),
    ]);
    let controllers = async {
        // A controller that began with part of a cache would take what is missing for deleted.
        if stop.run_until_cancelled(join_all(listed.iter().map(CancellationToken::cancelled))).await.is_some() {
            tracing::info!("the controllers are running");
            cx.metrics.leader.set(1);
            join_all([
                controller::run(cx.clone(), stop.clone(), workflow::reconcile).boxed(),
                controller::run(cx.clone(), stop.clone(), cron::reconcile).boxed(),
                controller::run(cx.clone(), stop.clone(), issuer::reconcile).boxed(),
                stop.run_until_cancelled(pod::release_orphans(&cx)).map(drop).boxed(),
            ])
            .await;
        }
    };
    tokio::select! {
        _ = watches => {}
        () = controllers => tracing::info!("the controllers have stopped"),
    }
}

fn wake_schedule(cx: &Context, old: Option<&Stored<Workflow>>, new: Option<&Stored<Workflow>>) {
    let news =
        |run: &Stored<Workflow>| run.decoded()?.status.as_ref().map(|now| (now.phase, now.notifications.clone()));
    let Some(run) = new.or(old).filter(|_| old.map(news) != new.map(news)) else { return };
    for owner in run.owner_references().iter().filter(|owner| owner.kind == "CronWorkflow") {
        cx.cron_workflows.wake(&run.namespace().unwrap_or_default(), &owner.name);
    }
}

/// Any object in its namespace may read an Issuer's output, or compete for its input.
fn wake_readers(cx: &Context, old: Option<&Stored<Issuer>>, new: Option<&Stored<Issuer>>) {
    let essence = |stored: &Stored<Issuer>| {
        let status = stored
            .decoded()
            .and_then(|issuer| Some((issuer.status.as_ref()?.phase, issuer.status.as_ref()?.observed_generation)));
        (stored.uid(), stored.meta().generation, status)
    };
    if let Some(uid) = old.and_then(Stored::uid).filter(|uid| new.and_then(Stored::uid).as_ref() != Some(uid)) {
        cx.slot_records.forget(&uid);
    }
    if let Some(namespace) = new.or(old).and_then(Stored::namespace).filter(|_| old.map(essence) != new.map(essence)) {
        cx.issuers.wake_all(&namespace);
        cx.cron_workflows.wake_all(&namespace);
        for workflow in cx.workflows.in_namespace(&namespace) {
            if workflow.status.as_ref().is_some_and(|status| status.phase == WorkflowPhase::Stalled) {
                cx.workflows.wake(&namespace, &workflow.name_any());
            }
        }
    }
}
