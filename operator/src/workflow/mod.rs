//! The Workflow controller: tells the scheduler what the pods did, and makes the pods that it plans.
//!
//! An attempt runs once, however old our caches are and wherever we are killed, because of this order:
//!
//! 1. Its pod is created behind a scheduling gate, so creating one too many runs nothing.
//! 2. The attempt is recorded as running, in a write that fails unless our copy of the Workflow is current.
//! 3. One patch lifts the gate and adds a finalizer, and only after the API server has confirmed that record.
//! 4. The outcome is recorded, and only then does the finalizer go.
//!
//! So while status says that an attempt runs, the pod that ran it still has its name, and no second one can be made.

mod cache;
mod launch;
mod observe;
mod pod_actions;
mod validate;

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use kube::{
    ResourceExt,
    runtime::{controller::Action, events::EventType},
};
use sluice_crds::v1alpha1::{TaskPhase, Workflow, WorkflowStatus};
use sluice_graph::{Change, Event};

pub(crate) use self::{cache::Caches, validate::fault_in};
use crate::{Context, Error, controller::requeue_at};

/// Calls about one Workflow's pods that are made at once.
const CALLS_AT_ONCE: usize = 16;

/// Nothing that we watch tells when a quota is lifted, so a refused pod is offered again this often.
const OFFER_AGAIN: Duration = Duration::from_secs(5);

pub(crate) async fn reconcile(workflow: Arc<Workflow>, cx: Arc<Context>) -> Result<Action, Error> {
    let cache = cx.workflow_caches.of(&workflow);
    let mut cache = cache.lock().await;
    let graph = cache.graph(&workflow, &cx).await;
    let before = workflow.status.clone().unwrap_or_default();
    let mut pods = cx.pods.of(&*workflow);
    let seen = observe::observe(&workflow, &before, &mut pods, &cx).await?;

    let (status, events) = (before.clone(), seen.events.clone());
    let mut plan = compute(move || graph.step(&status, &events, Timestamp::now())).await;
    // A run that has ended keeps pointing at its logs when the default changes.
    if !plan.status.phase.is_finished() || plan.status.storage.is_none() {
        let namespace = workflow.namespace().unwrap_or_default();
        plan.status.storage = cx.settings.shown_storage(&namespace, workflow.spec.storage.as_ref());
    }
    let refused = launch::create_gated(&workflow, &before, &mut plan, &mut pods, &cx).await?;
    let version = cx.write_status(&*workflow, &plan.status).await?;
    publish_events(&workflow, &before, &plan.status, &seen.events, &cx).await;
    pod_actions::apply(&workflow, &plan, &pods, version != workflow.resource_version(), &mut cache, &cx).await?;

    if plan.status.phase.is_finished() && pods.is_empty() {
        cx.workflow_caches.forget(&*workflow);
    }
    let offer_at = Timestamp::now().checked_add(OFFER_AGAIN).ok().filter(|_| refused);
    Ok([plan.wake_at, seen.look_again, offer_at]
        .into_iter()
        .flatten()
        .min()
        .map_or_else(Action::await_change, requeue_at))
}

/// Templates may take a second to render, which must not hold up the watches or the lease.
pub(crate) async fn compute<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        Err(Err(_shutting_down)) => std::future::pending().await,
    }
}

async fn publish_events(
    workflow: &Workflow,
    before: &WorkflowStatus,
    after: &WorkflowStatus,
    events: &[Event],
    cx: &Context,
) {
    for task in after.tasks.iter().chain(&after.hooks).filter(|task| task.phase == TaskPhase::Failed) {
        if before.task(&task.name).is_none_or(|was| was.phase != TaskPhase::Failed) {
            let note = format!("task {:?} failed: {}", task.name, task.message.as_deref().unwrap_or_default());
            cx.event(workflow, EventType::Warning, "TaskFailed", &note).await;
        }
    }
    let was_wanted = before.stopped.is_none() && before.running().all(|(_, attempt)| !attempt.overdue);
    let lost = events.iter().find_map(|event| match &event.change {
        Change::Lost(reason) => Some(format!("pod {} was lost: {reason}", event.key)),
        _ => None,
    });
    if let Some(note) = lost.filter(|_| was_wanted && before.running().ne(after.running())) {
        cx.event(workflow, EventType::Warning, "PodLost", &note).await;
    }
}
