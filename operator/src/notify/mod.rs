//! Notifications of every kind. The operator calls no user's address: a pod sends each one.
//!
//! [`step`] sees each stored status before its controller may replace it, so no event is missed. An event is in status
//! before its pod is made, and the pod goes only once its result is there too.

mod pod;

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::Pod;
use kube::{ResourceExt, runtime::events::EventType};
use serde_json::json;
use sluice_crds::v1alpha1::{CronWorkflow, Delivery, DeliveryState, Ending, NotedEvent, Notifications, Workflow};
use sluice_graph::notifications::{self, Notifying, STALL_PATIENCE, Situation, State, latest};

use crate::{
    Context, Error,
    controller::Kind,
    error::describe,
    stored::{Stored, Undecodable},
};

/// How long a notification waits for a pod that can run.
const GIVE_UP_AFTER: SignedDuration = SignedDuration::from_hours(24);
const LOOK_AGAIN: SignedDuration = SignedDuration::from_secs(10);

/// Says whether it wrote the status, after which this copy of the object is out of date.
pub(crate) async fn step<K: Kind>(stored: &Stored<K>, cx: &Context) -> Result<bool, Error> {
    let object = match stored {
        Stored::Decoded(object) => Some(object.clone()),
        Stored::Undecodable(undecodable) => readable_part(undecodable),
    };
    let object = object.filter(|object| !object.receivers().is_empty() || object.notifications().is_some());
    let Some((situation, object)) = object.and_then(|object| Some((object.situation()?, object))) else {
        return Ok(false);
    };
    let (now, pods) = (Timestamp::now(), cx.pods.sending_for(&*object));
    let mut noted = object.notifications().cloned().unwrap_or_default();
    let mut wake_at = note(&*object, &situation, &mut noted, cx, now);
    let mut failures = Vec::new();
    if object.notifications() == Some(&noted) {
        let mut spent = pods.clone();
        for (event, receiver) in notifications::next_deliveries(&noted) {
            let pod = spent.remove(&pod::name(&situation, &event, receiver));
            let news = send(&*object, &situation, &event, receiver, pod.as_deref(), cx, now).await;
            if news.state == DeliveryState::Failed {
                let cause = news.message.as_deref().unwrap_or_default();
                failures.push(format!("notify[{receiver}] did not get {}: {cause}", event.event));
            }
            notifications::record(&mut noted, &event.id, news);
            wake_at = Some(wake_at.map_or(now + LOOK_AGAIN, |time| time.min(now + LOOK_AGAIN)));
        }
        for pod in spent.values().filter(|pod| pod.metadata.deletion_timestamp.is_none()) {
            if cx.pods.delete(pod, None).await.is_err() {
                wake_at = Some(now + LOOK_AGAIN);
            }
        }
    }
    if let Some(time) = wake_at {
        K::objects(cx).wake_at(&situation.namespace, &situation.name, time);
    }
    if object.notifications() == Some(&noted) {
        return Ok(false);
    }
    cx.write_notifications(&*object, &noted).await?;
    for failure in failures {
        cx.event(&*object, EventType::Warning, "NotificationFailed", &failure).await;
    }
    Ok(true)
}

/// Adds the events that are due, given what the other objects of its schedule have noted.
fn note<K: Kind>(
    object: &K,
    situation: &Situation,
    noted: &mut Notifications,
    cx: &Context,
    now: Timestamp,
) -> Option<Timestamp> {
    let owner = object.owner_references().iter().find(|owner| owner.kind == "CronWorkflow");
    let is_schedule = situation.kind == "CronWorkflow";
    let schedule = if is_schedule { Some(&situation.uid) } else { owner.map(|owner| &owner.uid) };
    let mut runs = schedule.map_or_else(Vec::new, |_| cx.workflows.in_namespace(&situation.namespace));
    runs.retain(|run| run.owner_references().iter().any(|owner| Some(&owner.uid) == schedule));
    let cron = owner.and_then(|owner| cx.cron_workflows.stored(&situation.namespace, &owner.name)?.decoded());
    let endings = runs.iter().filter_map(|run| last_ending(&**run)).chain(cron.as_deref().and_then(last_ending));
    let others = latest(endings);
    if is_schedule {
        // It outlives the runs, which are deleted past the history limits.
        noted.last_ending = latest(noted.last_ending.iter().chain(others)).cloned();
        let tells_itself = |run: &Arc<Workflow>| {
            !run.receivers().is_empty() && run.situation().is_some_and(|run| matches!(run.state, State::Stalled(_)))
        };
        if situation.reason == "RunStalled" && runs.iter().any(tells_itself) {
            return None;
        }
    }
    // A run that had ended before it was given `notify` is no news.
    let has_ended = matches!(situation.state, State::Succeeded(_) | State::Failed(_));
    let is_old = has_ended && situation.is_behind && object.notifications().is_none();
    let receivers = if is_old { &[] } else { object.receivers() };
    notifications::note(noted, situation, receivers, others, STALL_PATIENCE, now)
}

fn last_ending(object: &impl Notifying) -> Option<&Ending> {
    object.notifications()?.last_ending.as_ref()
}

/// Whether a finished run can be deleted with no notification lost, of its own or of the next run's recovery.
pub(crate) fn is_told(run: &Workflow, cron: Option<&CronWorkflow>) -> bool {
    let finished = run.status.as_ref().and_then(|status| status.finished.as_ref()).map(|time| time.0);
    let has_noted = |ending: Option<&Ending>| ending.map(|ending| ending.time.0) >= finished;
    let is_sending = run.notifications().is_some_and(|noted| noted.events.iter().any(NotedEvent::is_pending));
    let is_remembered = cron.is_none_or(|cron| cron.receivers().is_empty() || has_noted(last_ending(cron)));
    run.receivers().is_empty() || (has_noted(last_ending(run)) && !is_sending && is_remembered)
}

/// Takes one delivery a step further, and says where it stands.
async fn send<K: Kind>(
    object: &K,
    situation: &Situation,
    event: &NotedEvent,
    receiver: u32,
    pod: Option<&Pod>,
    cx: &Context,
    now: Timestamp,
) -> Delivery {
    let stands = |state, message| Delivery { receiver, state, message };
    let Some(settings) = object.receivers().get(receiver as usize) else {
        return stands(DeliveryState::Failed, Some("it was taken out of notify".into()));
    };
    let obstacle = match pod {
        None => {
            let message = notifications::message(situation, event, settings);
            let name = pod::name(situation, event, receiver);
            pod::create(name, object, &message, settings, cx).await.err().map(|error| describe(&error))
        }
        Some(pod) => match pod::report(pod) {
            Some(report) if report.failure.is_none() => return stands(DeliveryState::Sent, None),
            Some(report) => return stands(DeliveryState::Failed, report.failure),
            None => pod::replace_if_lost(pod, cx, now).await,
        },
    };
    let is_hopeless = obstacle.is_some() && event.time.0 + GIVE_UP_AFTER < now;
    let state = if is_hopeless { DeliveryState::Failed } else { DeliveryState::Pending };
    stands(state, obstacle.map(|obstacle| format!("its pod does not run: {obstacle:.500}")))
}

/// An object whose spec cannot be decoded is stalled, and its `notify` may still say whom to tell.
fn readable_part<K: Kind>(object: &Undecodable) -> Option<Arc<K>> {
    let (Undecodable { metadata, notify, .. }, status) = (object, object.status());
    let spec = match &*K::kind(&()) {
        "Workflow" => json!({"tasks": [], "notify": notify}),
        "CronWorkflow" => json!({"schedule": "", "workflowSpec": {"tasks": [], "notify": notify}}),
        _ => json!({"input": {}, "notify": notify}),
    };
    let (version, kind) = (K::api_version(&()), K::kind(&()));
    let object = json!({"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec, "status": status});
    serde_json::from_value(object).ok().map(Arc::new)
}
