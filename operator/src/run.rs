//! The operator's life: serve metrics, win the election, run the controllers, and hand over.

use std::{io, sync::Arc};

use futures::{FutureExt, future::join_all};
use kube::{Client, Resource, ResourceExt};
use sluice_crds::v1alpha1::{CronWorkflow, Issuer, Workflow, WorkflowPhase};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::{Context, Settings, controller, cron, issuer, leader::Candidate, metrics, pod, stored::Stored, workflow};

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
    let watches = join_all([
        pod::follow(&cx).boxed(),
        cx.workflows
            .follow(&cx, |old, new| {
                old.filter(|_| new.is_none()).into_iter().for_each(|gone| cx.workflow_caches.forget(gone));
                wake_schedule(&cx, old, new);
                workflow::note_change(&cx, old, new);
                new.and_then(Stored::decoded).into_iter().for_each(|run| cx.metrics.note_failure(&run));
            })
            .boxed(),
        cx.cron_workflows.follow(&cx, |old, new| wake_runs(&cx, old, new)).boxed(),
        cx.issuers.follow(&cx, |old, new| wake_readers(&cx, old, new)).boxed(),
    ]);
    cx.metrics.leader.set(1);
    let controllers = join_all([
        controller::run(cx.clone(), stop.clone(), workflow::reconcile).boxed(),
        controller::run(cx.clone(), stop.clone(), cron::reconcile).boxed(),
        controller::run(cx.clone(), stop.clone(), issuer::reconcile).boxed(),
        stop.run_until_cancelled(pod::release_orphans(&cx)).map(drop).boxed(),
    ]);
    tokio::select! {
        _ = watches => {}
        _ = controllers => tracing::info!("the controllers have stopped"),
    }
}

fn wake_schedule(cx: &Context, old: Option<&Stored<Workflow>>, new: Option<&Stored<Workflow>>) {
    let news = |run: &Stored<Workflow>| {
        let run = run.decoded()?;
        let status = run.status.as_ref()?;
        let cause = status.is_held_up().then(|| status.message.clone());
        Some((status.phase, status.finished.clone(), status.notifications.clone(), cause))
    };
    let Some(run) = new.or(old).filter(|_| old.map(news) != new.map(news)) else { return };
    for owner in run.owner_references().iter().filter(|owner| owner.kind == "CronWorkflow") {
        cx.cron_workflows.wake(&run.namespace().unwrap_or_default(), &owner.name);
    }
}

/// A run whose job cannot start may take a correction from its CronWorkflow.
fn wake_runs(cx: &Context, old: Option<&Stored<CronWorkflow>>, new: Option<&Stored<CronWorkflow>>) {
    let is_edited = |new: &&Stored<CronWorkflow>| old.is_none_or(|old| old.meta().generation != new.meta().generation);
    let Some(cron) = new.filter(is_edited) else { return };
    let namespace = cron.namespace().unwrap_or_default();
    for run in cx.workflows.in_namespace(&namespace) {
        if run.owner_references().iter().any(|owner| Some(&owner.uid) == cron.meta().uid.as_ref()) {
            cx.workflows.wake(&namespace, &run.name_any());
        }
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
