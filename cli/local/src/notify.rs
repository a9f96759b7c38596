//! Prints an object's notifications when its run has ended, and with `--notify` sends them.

use std::{env, time::Duration};

use futures::future::join_all;
use jiff::{SignedDuration, Timestamp};
use kube::Resource;
use sluice_crds::v1alpha1::{Delivery, DeliveryState, IssuerPhase, NotedEvent, Receiver};
use sluice_graph::notifications::{self, Notifying, Situation, State};

use crate::{LocalRun, environment, progress::ObjectState, saved::SavedObject};

const PATIENCE: Duration = Duration::from_secs(30);

/// `planned` is the object as the run began with it. A failure here changes no result.
pub async fn tell<K>(planned: &K, ended: &ObjectState, saved: &SavedObject, run: &LocalRun)
where
    K: Notifying + Resource,
{
    let receivers = planned.receivers();
    let Some(situation) = situation(planned, ended).filter(|_| !receivers.is_empty()) else { return };
    let say = |line: String| run.progress.say(&format!("{}: {line}", ended.title()));
    let mut noted = saved.notifications();
    let earlier = noted.events.len();
    // Nobody can mend a local run, so a stall is told of at once.
    notifications::note(&mut noted, &situation, receivers, None, SignedDuration::ZERO, Timestamp::now());
    for event in &mut noted.events[earlier..] {
        let unsent = if run.options.notify { "" } else { ", not sent without --notify" };
        say(format!("event \"{}\"{unsent}: {}", event.event, event.text));
        event.deliveries.retain(|_| run.options.notify);
    }
    notifications::drop_old(&mut noted);
    loop {
        if let Err(error) = saved.save_notifications(noted.clone()).await {
            say(format!("its notifications are not in its status: {error:#}"));
        }
        let due = notifications::next_deliveries(&noted);
        if due.is_empty() || !run.options.notify {
            return;
        }
        let sending = due.iter().map(|(event, index)| send(&situation, event, receivers.get(*index as usize)));
        let Some(results) = run.signals.kill.run_until_cancelled(join_all(sending)).await else { return };
        for ((event, receiver), result) in due.into_iter().zip(results) {
            let state = if result.is_ok() { DeliveryState::Sent } else { DeliveryState::Failed };
            if let Err(cause) = &result {
                say(format!("notify[{receiver}] did not get {}: {cause}", event.event));
            }
            notifications::record(&mut noted, &event.id, Delivery { receiver, state, message: result.err() });
        }
    }
}

/// A driver that gave up has no status that says so.
fn situation(planned: &impl Resource, ended: &ObjectState) -> Option<Situation> {
    let now = Timestamp::now();
    match ended {
        ObjectState::Workflow(workflow) => match &workflow.error {
            Some(error) => Some(Situation::new("Workflow", planned.meta(), State::Failed(now), error)),
            None => workflow.object.situation(),
        },
        ObjectState::Issuer(issuer) => {
            let is_stalled = issuer.error.is_some() || issuer.status.slots.iter().any(|slot| slot.stalled.is_some());
            let state = match ended.failure() {
                Some(_) if is_stalled => State::Stalled(now),
                None if issuer.status.phase == IssuerPhase::Suspended => State::Idle,
                None if issuer.status.slots.iter().all(|slot| slot.drained) => State::Succeeded(now),
                None => State::Working,
                Some(_) => State::Idle,
            };
            Some(Situation::new("Issuer", planned.meta(), state, &ended.failure().unwrap_or_default()))
        }
    }
}

async fn send(situation: &Situation, event: &NotedEvent, receiver: Option<&Receiver>) -> Result<(), String> {
    let receiver = receiver.ok_or("it was taken out of notify")?;
    let message = notifications::message(situation, event, receiver);
    let secret_url = receiver.url_secret_ref.as_ref().map(|secret| {
        let name = variable(&["NOTIFY_URL", &secret.name, &secret.key]);
        env::var(&name).map_err(|_| format!("a local run reads no Secret; put the URL in the variable {name}"))
    });
    let mut headers = receiver.headers.clone();
    for (header, spec) in headers.iter_mut().zip(&message.headers).filter(|(header, _)| header.value_from.is_some()) {
        let name = variable(&["NOTIFY_HEADER", &header.name]);
        match env::var(&name).or_else(|_| env::var(&header.name)) {
            Ok(value) => (header.value, header.value_from) = (Some(value.replace('$', "$$")), None),
            Err(_) if spec.optional => {}
            Err(_) => return Err(format!("a local run reads no Secret; put the header in the variable {name}")),
        }
    }
    let values = environment::resolve(&headers);
    let values: Vec<_> = headers.iter().map(|header| values.get(&header.name).cloned()).collect();
    sluice_runner::notify(&message, secret_url.transpose()?, &values, PATIENCE).await.map_err(|error| error.to_string())
}

/// The words as the name of a variable that a shell can set.
fn variable(words: &[&str]) -> String {
    words.join("_").to_ascii_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}
