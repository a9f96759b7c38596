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
mod correction;
mod expiry;
mod launch;
mod observe;
mod obstacles;
mod parts_memory;
mod pod_actions;
mod pools;
mod validate;

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use kube::{ResourceExt, runtime::events::EventType};
use sluice_crds::v1alpha1::{TaskPhase, Workflow, WorkflowStatus};

pub(crate) use self::{
    cache::Caches,
    correction::{SPEC_DIGEST_ANNOTATION, spec_digest},
    obstacles::CANNOT_START,
    pools::{Promises, note_change, wake_waiters},
    validate::fault_in,
};
use crate::{Context, Error, controller::Again};

/// Calls about one Workflow's pods that are made at once.
const CALLS_AT_ONCE: usize = 16;

/// Nothing that we watch tells when a quota is lifted, so a refused pod is offered again this often.
const OFFER_AGAIN: Duration = Duration::from_secs(5);

pub(crate) async fn reconcile(stored: Arc<Workflow>, cx: Arc<Context>) -> Result<Again, Error> {
    let (namespace, before) = (stored.namespace().unwrap_or_default(), stored.status.clone().unwrap_or_default());
    let (workflow, schedule_generation) = correction::in_force(stored, &cx);
    let cache = cx.workflow_caches.of(&workflow);
    let mut cache = cache.lock().await;
    let validated = cache.validated(&workflow, schedule_generation, &cx).await;
    let mut pods = cx.pods.of(&*workflow);
    let seen = observe::observe(&workflow, &before, &validated, &mut pods, &cx).await?;

    let mut plan = cache.step(validated.graph.clone(), workflow.clone(), seen.events, &cx).await;
    plan.status.follows_schedule |= schedule_generation.is_some();
    // A run that has ended keeps pointing at its logs when the default changes.
    if !plan.status.phase.is_finished() || plan.status.storage.is_none() {
        plan.status.storage = cx.settings.shown_storage(&namespace, workflow.spec.storage.as_ref());
    }
    let refused = launch::create_gated(&workflow, &before, &validated, &mut plan, &mut pods, &cx).await?;
    let stall_at = obstacles::show(&workflow, &before, &mut plan.status, &pods, Timestamp::now());
    plan.stop.extend(seen.outdated);
    let version = cx.write_status(&*workflow, &plan.status).await?;
    publish_events(&workflow, &before, &plan.status, seen.loss, &cx).await;
    let was_written = version != workflow.resource_version();
    pod_actions::apply(&workflow, &plan, &pods, was_written, &mut cache, &cx).await?;

    let mut expire_at = None;
    if plan.status.phase.is_finished() && pods.is_empty() {
        cx.workflow_caches.forget(&*workflow);
        if !was_written {
            expire_at = expiry::delete_if_due(&workflow, &cx).await?;
        }
    }
    let offer_at = Timestamp::now().checked_add(OFFER_AGAIN).ok().filter(|_| refused);
    let wake_at = [plan.wake_at, seen.look_again, offer_at, stall_at, expire_at].into_iter().flatten().min();
    Ok(wake_at.map_or(Again::OnChange, Again::at))
}

async fn publish_events(
    workflow: &Workflow,
    before: &WorkflowStatus,
    after: &WorkflowStatus,
    loss: Option<observe::Loss>,
    cx: &Context,
) {
    for task in after.tasks.iter().chain(&after.hooks).filter(|task| task.phase == TaskPhase::Failed) {
        if before.task(&task.name).is_none_or(|was| was.phase != TaskPhase::Failed) {
            let note = format!("task {:?} failed: {}", task.name, task.message.as_deref().unwrap_or_default());
            cx.event(workflow, EventType::Warning, "TaskFailed", &note).await;
        }
    }
    let was_wanted = before.stopped.is_none() && before.running().all(|(_, attempt)| !attempt.overdue);
    match loss.filter(|_| was_wanted && before.running().ne(after.running())) {
        Some(observe::Loss::Replaced(note)) => cx.event(workflow, EventType::Normal, "PodReplaced", &note).await,
        Some(observe::Loss::Disrupted(note)) => cx.event(workflow, EventType::Warning, "PodLost", &note).await,
        None => {}
    }
}
