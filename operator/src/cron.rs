//! The CronWorkflow controller. A run is named after its tick, so no tick gets two.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::{
    Api, Resource, ResourceExt,
    api::{DeleteParams, PostParams, Preconditions},
    runtime::{controller::Action, events::EventType},
};
use sluice_crds::v1alpha1::{
    ConcurrencyPolicy, CronWorkflow, CronWorkflowStatus, Schedule, Standing, TICK_ANNOTATION, Workflow, WorkflowPhase,
};
use sluice_model::{Invalid, PastRun, RunTime};

use crate::{
    Context, Error,
    controller::requeue_at,
    error::{describe, unless_gone},
    notify,
    pod::{digest, label_value, shorten},
    watch::Stored,
    workflow::{compute, fault_in},
};

const CRON_LABEL: &str = "sluice.dev/cron-workflow";
/// Timers do not follow the wall clock when that is set, so a distant tick is approached in steps.
const LONGEST_SLEEP: SignedDuration = SignedDuration::from_mins(10);
const RETRY_REFUSED_RUN: SignedDuration = SignedDuration::from_secs(15);

pub(crate) async fn reconcile(cron: Arc<CronWorkflow>, cx: Arc<Context>) -> Result<Action, Error> {
    let shared = (cron.clone(), cx.clone());
    let schedule = compute(move || validate(&shared.0, &shared.1)).await?;
    let api = Api::<Stored<Workflow>>::namespaced(cx.client.clone(), &cron.namespace().unwrap_or_default());
    let runs = runs(&cron, &api, &cx).await?;
    let now = Timestamp::now();
    let mut status = observe(&cron, &runs, &schedule, now);
    status.last_success = last_success(&cron, &runs, &cx);
    let since = status.last_schedule_time.clone().or(cron.creation_timestamp()).map_or(now, |time| time.0);
    let due = schedule.tick_until(now).filter(|tick| *tick > since && !cron.spec.suspend);
    let next = status.next_schedule_time.as_ref().map(|next| next.0);
    let mut wake_at = next.unwrap_or(Timestamp::MAX).min(now + LONGEST_SLEEP);

    let deadline = cron.spec.starting_deadline_seconds.map_or(i64::MAX, i64::from);
    let scheduled = (Standing::Ready, "Scheduled", next.map_or("no tick is left".into(), |t| format!("next at {t}")));
    let (standing, reason, message) = match (due, status.active.first()) {
        _ if cron.spec.suspend => (Standing::Ready, "Suspended", "set suspend: false to go on".into()),
        (None, _) => scheduled,
        (Some(tick), _) if now.as_second() - tick.as_second() > deadline => {
            (Standing::Ready, "TickMissed", format!("the tick at {tick} is past startingDeadlineSeconds"))
        }
        (Some(tick), Some(active)) if cron.spec.concurrency_policy == ConcurrencyPolicy::Forbid => {
            (Standing::Ready, "RunActive", format!("the tick at {tick} waits for {active} to end"))
        }
        (Some(tick), _) => match start(&cron, tick, &runs, &mut status, &api, &cx).await {
            Err(Error::Api(error @ kube::Error::Api(_))) => {
                wake_at = wake_at.min(now + RETRY_REFUSED_RUN);
                (Standing::Stalled, "RunRefused", format!("the run at {tick} was refused: {}", describe(&error)))
            }
            started => started.map(|()| scheduled)?,
        },
    };
    status.conditions =
        standing.conditions(reason, &message, false, &status.conditions, status.observed_generation, now);
    // Status must hold a tick before its run is pruned, or nothing would show that the tick has had one.
    cx.write_status(&*cron, &status).await?;
    for run in surplus(&cron, &runs).into_iter().filter(|run| notify::is_told(run, &cron)) {
        delete(run, &api).await?;
    }
    Ok(requeue_at(wake_at))
}

/// A fault in the graph stalls the CronWorkflow now, and not a run at night.
fn validate(cron: &CronWorkflow, cx: &Context) -> Result<Schedule, Invalid> {
    let schedule = cron.spec.validate().map_err(|fault| fault.under("spec"))?;
    let namespace = cron.namespace().unwrap_or_default();
    let storage = cx.settings.storage(&namespace, cron.spec.workflow_spec.storage.as_ref());
    storage.map_err(|fault| fault.under("spec.workflowSpec"))?;
    match fault_in(&workflow(cron, Timestamp::UNIX_EPOCH, None), cx) {
        Some(fault) => Err(Invalid { field: fault.field.replacen("spec", "spec.workflowSpec", 1), ..fault }),
        None => Ok(schedule),
    }
}

fn run_name(cron: &CronWorkflow, tick: Timestamp) -> String {
    let name = cron.name_any();
    let stem = if name.len() <= 52 { name } else { format!("{}-{}", shorten(&name, 41), digest(&name)) };
    format!("{stem}-{}", tick.as_second() / 60)
}

fn workflow(cron: &CronWorkflow, tick: Timestamp, last_success: Option<&PastRun>) -> Workflow {
    let mut workflow = Workflow::new(&run_name(cron, tick), cron.spec.workflow_spec.clone());
    workflow.metadata.namespace = cron.namespace();
    workflow.owner_references_mut().extend(cron.controller_owner_ref(&()));
    workflow.labels_mut().insert(CRON_LABEL.into(), label_value(&cron.name_any()));
    workflow.annotations_mut().insert(TICK_ANNOTATION.into(), tick.to_string());
    workflow.annotations_mut().extend(cron.run_annotations(last_success));
    workflow
}

fn tick_of(run: &Workflow) -> Option<Time> {
    run.annotations().get(TICK_ANNOTATION)?.parse().ok().map(Time)
}

fn phase_of(run: &Workflow) -> WorkflowPhase {
    run.status.as_ref().map(|status| status.phase).unwrap_or_default()
}

/// The Workflows that this CronWorkflow made, oldest first. A copy that a user applied has another name, and is
/// left alone.
async fn runs(cron: &CronWorkflow, api: &Api<Stored<Workflow>>, cx: &Context) -> Result<Vec<Arc<Workflow>>, Error> {
    let namespace = cron.namespace().unwrap_or_default();
    let mut runs = cx.workflows.in_namespace(&namespace);
    // A run that was just made may not be cached yet, and `Forbid` must count it.
    for name in cron.status.iter().flat_map(|status| &status.active) {
        if !runs.iter().any(|run| run.metadata.name.as_ref() == Some(name)) {
            runs.extend(api.get_opt(name).await?.and_then(|stored| stored.decoded()));
        }
    }
    runs.retain(|run| {
        run.metadata.deletion_timestamp.is_none()
            && run.owner_references().iter().any(|owner| Some(&owner.uid) == cron.metadata.uid.as_ref())
            && tick_of(run).is_some_and(|tick| run_name(cron, tick.0) == run.name_any())
    });
    runs.sort_by_key(|run| tick_of(run));
    Ok(runs)
}

fn observe(cron: &CronWorkflow, runs: &[Arc<Workflow>], schedule: &Schedule, now: Timestamp) -> CronWorkflowStatus {
    let before = cron.status.clone().unwrap_or_default();
    let succeeded = runs.iter().rfind(|run| phase_of(run) == WorkflowPhase::Succeeded);
    CronWorkflowStatus {
        observed_generation: cron.metadata.generation.unwrap_or_default(),
        conditions: before.conditions,
        notifications: before.notifications,
        last_schedule_time: before.last_schedule_time.max(runs.last().and_then(|run| tick_of(run))),
        last_successful_time: before.last_successful_time.max(succeeded.and_then(|run| tick_of(run))),
        last_success: before.last_success,
        next_schedule_time: schedule.tick_after(now).filter(|_| !cron.spec.suspend).map(Time),
        active: runs.iter().filter(|run| !phase_of(run).is_finished()).map(|run| run.name_any()).collect(),
    }
}

/// The latest success among the `scheduled` runs, those that were submitted by hand, and those that have been deleted.
fn last_success(cron: &CronWorkflow, scheduled: &[Arc<Workflow>], cx: &Context) -> Option<PastRun> {
    let (before, all) = (cron.status.as_ref(), cx.workflows.in_namespace(&cron.namespace().unwrap_or_default()));
    let owned = all
        .iter()
        .filter(|run| run.owner_references().iter().any(|owner| Some(&owner.uid) == cron.metadata.uid.as_ref()));
    let succeeded = owned.chain(scheduled).filter(|run| phase_of(run) == WorkflowPhase::Succeeded);
    let successes = succeeded.filter_map(|run| {
        let status = run.status.as_ref()?;
        let time = status.run_time.or_else(|| run.origin().ok()?.time)?;
        Some(PastRun { time, flow_id: status.flow_id.clone(), id: status.run_id.clone() })
    });
    let known = before.and_then(|status| status.last_success.clone()).or_else(|| {
        let time = RunTime::new(before?.last_successful_time.as_ref()?.0, &jiff::tz::TimeZone::UTC);
        Some(PastRun { time, ..PastRun::default() })
    });
    known.into_iter().chain(successes).max_by(|a, b| (a.time, &a.id).cmp(&(b.time, &b.id)))
}

async fn start(
    cron: &CronWorkflow,
    tick: Timestamp,
    runs: &[Arc<Workflow>],
    status: &mut CronWorkflowStatus,
    api: &Api<Stored<Workflow>>,
    cx: &Context,
) -> Result<(), Error> {
    if cron.spec.concurrency_policy == ConcurrencyPolicy::Replace {
        for run in runs.iter().filter(|run| !phase_of(run).is_finished()) {
            delete(run, api).await?;
            cx.event(cron, EventType::Normal, "RunReplaced", &format!("deleted {}", run.name_any())).await;
        }
        status.active.clear();
    }
    let run = workflow(cron, tick, status.last_success.as_ref());
    let typed = Api::<Workflow>::namespaced(cx.client.clone(), &cron.namespace().unwrap_or_default());
    match typed.create(&PostParams::default(), &run).await {
        Ok(_) => cx.event(cron, EventType::Normal, "RunCreated", &format!("created {}", run.name_any())).await,
        Err(kube::Error::Api(refusal)) if refusal.is_already_exists() => {}
        Err(error) => return Err(error.into()),
    }
    status.active.push(run.name_any());
    status.last_schedule_time = Some(Time(tick));
    Ok(())
}

/// The finished runs that are past the history limits.
fn surplus<'a>(cron: &CronWorkflow, runs: &'a [Arc<Workflow>]) -> Vec<&'a Arc<Workflow>> {
    let finished = runs.iter().rev().filter(|run| phase_of(run).is_finished());
    let (succeeded, failed): (Vec<_>, Vec<_>) = finished.partition(|run| phase_of(run) == WorkflowPhase::Succeeded);
    let succeeded = succeeded.into_iter().skip(cron.spec.successful_jobs_history_limit.unwrap_or(3) as usize);
    succeeded.chain(failed.into_iter().skip(cron.spec.failed_jobs_history_limit.unwrap_or(1) as usize)).collect()
}

/// A finished run that has changed since it was cached may have been retried, so it stays.
async fn delete(run: &Workflow, api: &Api<Stored<Workflow>>) -> Result<(), Error> {
    let resource_version = run.resource_version().filter(|_| phase_of(run).is_finished());
    let preconditions = Some(Preconditions { uid: run.uid(), resource_version });
    unless_gone(api.delete(&run.name_any(), &DeleteParams { preconditions, ..DeleteParams::background() }).await)
}
