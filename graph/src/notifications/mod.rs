//! Which notifications are due: one rule for every kind, on a cluster and in a local run.
//!
//! A driver shows each status to [`note`], stores the result in `status.notifications`, and only then sends what
//! [`next_deliveries`] names. So an event is sent at least once, and under one id, wherever the driver is killed.

mod situation;
#[cfg(test)]
mod tests;

use std::collections::HashSet;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::{api::core::v1::EnvVar, apimachinery::pkg::apis::meta::v1::MicroTime};
use sluice_crds::v1alpha1::{Delivery, DeliveryState, Ending, NotedEvent, Notifications, Receiver};
use sluice_model::{
    messages::MESSAGE_VERSION,
    notification::{Event, HeaderSpec, Notification, NotifySpec, quote_for_chat},
};

pub use self::situation::{Notifying, Situation, State};
use crate::keys::digest;

/// On a cluster, a shorter stall tells nobody.
pub const STALL_PATIENCE: SignedDuration = SignedDuration::from_mins(5);
/// Events that stay in status once they have been sent.
const KEPT_EVENTS: usize = 5;

/// Adds the events that `situation` gives rise to. Returns when to ask again though nothing has changed.
///
/// `others` is the last ending among the other runs of the same CronWorkflow.
pub fn note(
    noted: &mut Notifications,
    situation: &Situation,
    receivers: &[Receiver],
    others: Option<&Ending>,
    patience: SignedDuration,
    now: Timestamp,
) -> Option<Timestamp> {
    let Situation { kind, namespace, name, uid, .. } = situation;
    let mut events = Vec::new();
    let quoted = quote_for_chat(&situation.message);
    match situation.state {
        State::Idle => {}
        State::Stalled(_) if noted.stalled => {}
        State::Stalled(since) if now < since + patience => return Some(since + patience),
        State::Stalled(since) => {
            noted.stalled = true;
            events.push((Event::Stalled, since, format!("is stalled: {quoted}")));
        }
        State::Working => {
            let was_stalled = std::mem::take(&mut noted.stalled);
            events.extend(was_stalled.then(|| (Event::Recovered, now, "is no longer stalled".into())));
        }
        State::Succeeded(time) | State::Failed(time) | State::Cancelled(time)
            if noted.last_ending.as_ref().is_some_and(|ending| ending.time.0 == time) => {}
        State::Failed(time) => {
            end(noted, time, true);
            events.push((Event::Failed, time, format!("failed: {quoted}")));
        }
        State::Cancelled(time) => end(noted, time, is_failing(noted, others)),
        State::Succeeded(time) => {
            if noted.stalled || is_failing(noted, others) {
                events.push((Event::Recovered, time, "has recovered, and succeeded".into()));
            }
            if let Some(warning) = &situation.warning {
                events.push((Event::Warning, time, format!("succeeded with warnings: {}", quote_for_chat(warning))));
            }
            events.push((Event::Succeeded, time, "succeeded".into()));
            end(noted, time, false);
        }
    }
    for (event, time, what) in events {
        let wanting = (0..).zip(receivers).filter(|(_, receiver)| receiver.wants(event));
        let pending = |(receiver, _)| Delivery { receiver, state: DeliveryState::Pending, message: None };
        let deliveries: Vec<_> = wanting.map(pending).collect();
        noted.events.extend((!deliveries.is_empty()).then(|| NotedEvent {
            id: format!("{event}-{}", digest(&[uid, &time.to_string()])),
            event,
            time: MicroTime(time),
            flow_id: situation.flow_id.clone(),
            text: format!("{kind} {namespace}/{name} {what}"),
            tasks: situation.tasks.clone(),
            deliveries,
        }));
    }
    None
}

fn end(noted: &mut Notifications, time: Timestamp, failing: bool) {
    (noted.last_ending, noted.stalled) = (Some(Ending { time: MicroTime(time), failing }), false);
}

fn is_failing(noted: &Notifications, others: Option<&Ending>) -> bool {
    latest(noted.last_ending.iter().chain(others)).is_some_and(|ending| ending.failing)
}

pub fn latest<'a>(endings: impl IntoIterator<Item = &'a Ending>) -> Option<&'a Ending> {
    endings.into_iter().max_by_key(|ending| ending.time.0)
}

/// Each receiver's oldest event that is still to be sent, so that it gets them in order.
pub fn next_deliveries(noted: &Notifications) -> Vec<(NotedEvent, u32)> {
    let mut served = HashSet::new();
    let all = noted.events.iter().flat_map(|event| event.deliveries.iter().map(move |delivery| (event, delivery)));
    all.filter(|(_, delivery)| delivery.state == DeliveryState::Pending && served.insert(delivery.receiver))
        .map(|(event, delivery)| (event.clone(), delivery.receiver))
        .collect()
}

/// Records where the sending of one event to one receiver stands.
pub fn record(noted: &mut Notifications, id: &str, news: Delivery) {
    for event in noted.events.iter_mut().filter(|event| event.id == id) {
        for delivery in event.deliveries.iter_mut().filter(|delivery| delivery.receiver == news.receiver) {
            delivery.clone_from(&news);
        }
    }
    drop_old(noted);
}

/// Keeps the status small.
pub fn drop_old(noted: &mut Notifications) {
    noted.events.iter_mut().filter(|event| !event.is_pending()).for_each(|event| event.tasks.clear());
    let mut done = noted.events.iter().filter(|event| !event.is_pending()).count();
    noted.events.retain(|event| {
        let is_old = !event.is_pending() && done > KEPT_EVENTS;
        done -= usize::from(is_old);
        !is_old
    });
}

/// What a runner needs in order to send `event` to `receiver`.
pub fn message(situation: &Situation, event: &NotedEvent, receiver: &Receiver) -> NotifySpec {
    let header = |header: &EnvVar| {
        let optional = header.value_from.as_ref().and_then(|source| {
            let secret = source.secret_key_ref.as_ref().and_then(|key| key.optional);
            secret.or(source.config_map_key_ref.as_ref().and_then(|key| key.optional))
        });
        HeaderSpec { name: header.name.clone(), optional: optional == Some(true) }
    };
    NotifySpec {
        version: MESSAGE_VERSION,
        url: receiver.url.clone(),
        url_secret_ref: receiver.url_secret_ref.clone(),
        headers: receiver.headers.iter().map(header).collect(),
        body: receiver.body.clone(),
        notification: Notification {
            id: event.id.clone(),
            event: event.event,
            kind: situation.kind.into(),
            namespace: situation.namespace.clone(),
            name: situation.name.clone(),
            flow_id: event.flow_id.clone(),
            time: event.time.0,
            tasks: event.tasks.clone(),
            text: event.text.clone(),
        },
    }
}
