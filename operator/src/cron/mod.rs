//! The CronWorkflow controller. A run is named after its tick, so no tick gets two.

mod missed_ticks;

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::{
    Api, Resource, ResourceExt,
    api::{DeleteParams, PostParams, Preconditions},
    runtime::events::EventType,
};
use sluice_crds::v1alpha1::{
    ConcurrencyPolicy, CronWorkflow, CronWorkflowStatus, Schedule, Standing, TICK_ANNOTATION, Workflow, WorkflowPhase,
};
use sluice_model::{Invalid, PastRun, RunTime};

use crate::{
    Context, Error,
    controller::Again,
    error::{describe, unless_gone},
    notify,
    pod::{digest, label_value, shorten},
    stored::Unparsed,
    workflow::{CANNOT_START, SPEC_DIGEST_ANNOTATION, fault_in, spec_digest},
};

const CRON_LABEL: &str = "sluice.dev/cron-workflow";
/// Timers do not follow the wall clock when that is set, so a distant tick is approached in steps.
const LONGEST_SLEEP: SignedDuration = SignedDuration::from_mins(10);
const RETRY_REFUSED_RUN: SignedDuration = SignedDuration::from_secs(15);

pub(crate) async fn reconcile(cron: Arc<CronWorkflow>, cx: Arc<Context>) -> Result<Again, Error> {
    let shared = (cron.clone(), cx.clone());
    let namespace = cron.namespace().unwrap_or_default();
    let schedule = cx.compute.validate(&namespace, move || validate(&shared.0, &shared.1)).await?;
    let api = Api::<Unparsed<Workflow>>::namespaced(cx.client.clone(), &namespace);
    let runs = runs(&cron, &api, &cx).await?;
    let now = Timestamp::now();
    let mut status = observe(&cron, &runs, &schedule, now);
    status.storage = cx.settings.shown_storage(&namespace, cron.spec.workflow_spec.storage.as_ref());
    let owned = owned(&cron, &runs, &cx);
    status.last_success = last_success(&cron, &owned);
    owned.iter().filter_map(|run| run.status.as_ref()).for_each(|run| status.recent.add(run));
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
    status.waiting_tick = due.filter(|_| matches!(reason, "RunActive" | "RunRefused")).map(Time);
    let before = cron.status.clone().unwrap_or_default();
    let newly_missed = missed_ticks::count(&before, &mut status, &schedule, now);
    let held_up = held_up(&runs, &status).filter(|_| standing == Standing::Ready && !cron.spec.suspend);
    let (standing, reason, cause) = held_up.unwrap_or((standing, reason, message));
    let message = match &status.last_missed_time {
        Some(Time(tick)) if status.last_missed_time > status.last_schedule_time && reason != "TickMissed" => {
            format!("missed the tick at {tick} ({} in all); {cause}", status.missed_ticks)
        }
        _ => cause.clone(),
    };
    status.conditions =
        standing.conditions(reason, &message, false, &status.conditions, status.observed_generation, now);
    // Status must hold a tick before its run is pruned, or nothing would show that the tick has had one.
    cx.write_status(&*cron, &status).await?;
    if let Some(tick) = newly_missed {
        let note = format!(
            "{} of its ticks got no run, the last at {tick}; {cause}",
            status.missed_ticks - before.missed_ticks
        );
        cx.event(&*cron, EventType::Warning, "TicksMissed", &note).await;
    }
    for run in surplus(&cron, &runs).into_iter().filter(|run| notify::is_told(run, Some(&cron))) {
        delete(run, &api).await?;
    }
    Ok(Again::at(wake_at))
}

/// What a schedule shows of the first of its active runs that cannot go on.
fn held_up(runs: &[Arc<Workflow>], status: &CronWorkflowStatus) -> Option<(Standing, &'static str, String)> {
    let active = runs.iter().filter(|run| status.active.contains(&run.name_any()));
    let held_up = active.filter_map(|run| Some((run.name_any(), run.status.as_ref().filter(|run| run.is_held_up())?)));
    let (name, run) = held_up.min_by_key(|(_, run)| run.phase != WorkflowPhase::Stalled)?;
    Some(match run.phase {
        WorkflowPhase::Stalled => (Standing::Stalled, "RunStalled", format!("{name} is stalled: {}", run.message)),
        _ => (Standing::Ready, CANNOT_START, format!("in {name}, {}", run.message)),
    })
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
    workflow.annotations_mut().insert(SPEC_DIGEST_ANNOTATION.into(), spec_digest(&cron.spec.workflow_spec));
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
async fn runs(cron: &CronWorkflow, api: &Api<Unparsed<Workflow>>, cx: &Context) -> Result<Vec<Arc<Workflow>>, Error> {
    let namespace = cron.namespace().unwrap_or_default();
    let mut runs = cx.workflows.in_namespace(&namespace);
    // A run that was just made may not be cached yet, and `Forbid` must count it.
    for name in cron.status.iter().flat_map(|status| &status.active) {
        if !runs.iter().any(|run| run.metadata.name.as_ref() == Some(name)) {
            runs.extend(api.get_opt(name).await?.and_then(|stored| stored.parse().ok().map(Arc::new)));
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
        last_schedule_time: before.last_schedule_time.clone().max(runs.last().and_then(|run| tick_of(run))),
        last_successful_time: before.last_successful_time.clone().max(succeeded.and_then(|run| tick_of(run))),
        next_schedule_time: schedule.tick_after(now).filter(|_| !cron.spec.suspend).map(Time),
        active: runs.iter().filter(|run| !phase_of(run).is_finished()).map(|run| run.name_any()).collect(),
        ..before
    }
}

/// The `scheduled` runs and those that were submitted by hand, in the order in which they ended.
fn owned(cron: &CronWorkflow, scheduled: &[Arc<Workflow>], cx: &Context) -> Vec<Arc<Workflow>> {
    let mut owned = cx.workflows.in_namespace(&cron.namespace().unwrap_or_default());
    owned.retain(|run| run.owner_references().iter().any(|owner| Some(&owner.uid) == cron.metadata.uid.as_ref()));
    owned.extend_from_slice(scheduled);
    owned.sort_by_key(|run| run.status.as_ref().and_then(|status| status.finished.clone()));
    owned
}

/// The latest success among its runs, those that have been deleted included.
fn last_success(cron: &CronWorkflow, owned: &[Arc<Workflow>]) -> Option<PastRun> {
    let before = cron.status.as_ref();
    let succeeded = owned.iter().filter(|run| phase_of(run) == WorkflowPhase::Succeeded);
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
    api: &Api<Unparsed<Workflow>>,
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
async fn delete(run: &Workflow, api: &Api<Unparsed<Workflow>>) -> Result<(), Error> {
    let resource_version = run.resource_version().filter(|_| phase_of(run).is_finished());
    let preconditions = Some(Preconditions { uid: run.uid(), resource_version });
    unless_gone(api.delete(&run.name_any(), &DeleteParams { preconditions, ..DeleteParams::background() }).await)
}
