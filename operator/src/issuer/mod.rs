//! The Issuer controller: one pod for each input slot, and their counts in status.

mod neighbours;
mod poll;
mod slot;
mod slot_records;
mod wanted;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use kube::{ResourceExt, runtime::events::EventType};
use sluice_crds::v1alpha1::{Issuer, IssuerActivity, IssuerStatus};
use sluice_model::SlotStatus;

pub(crate) use self::{neighbours::check_task_reader, slot_records::SlotRecords};
use self::{
    slot::{Observed, PodAction},
    slot_records::IssuerRecords,
    wanted::{Refusal, Wanted, WantedSlot},
};
use crate::{Context, Error, controller::Again, error::describe, pod};

pub(crate) async fn reconcile(issuer: Arc<Issuer>, cx: Arc<Context>) -> Result<Again, Error> {
    let plan = {
        let (issuer, cx) = (issuer.clone(), cx.clone());
        move || wanted::plan(&issuer, neighbours::arranged(&issuer, &cx), &cx.settings)
    };
    let wanted = cx.compute.run(&issuer.namespace().unwrap_or_default(), plan).await;
    let pods = cx.pods.of(&*issuer);
    let records = cx.slot_records.of(&issuer);
    let mut records = records.lock().await;
    records.poll(&pods, &cx.slot_records.poller).await;

    let (slots, activity) = match &wanted {
        Ok(wanted) => converge(&issuer, wanted, &pods, &mut records, &cx).await?,
        Err(refusal) => refuse(&issuer, refusal, &pods, &records, &cx).await?,
    };
    // Nothing that wakes this Issuer tells when a rival's pods end.
    let has_rival = wanted.as_ref().is_err_and(|refusal| refusal.stops_pods);
    let idle = !has_rival
        && pods.values().all(|pod| pod::has_ended(pod) && pod.metadata.deletion_timestamp.is_none())
        && (wanted.is_err() || issuer.spec.suspend || slots.iter().all(|slot| slot.drained));
    let changing = matches!(activity, IssuerActivity::Changing(_));
    let storage = cx.settings.shown_storage(&issuer.namespace().unwrap_or_default(), issuer.spec.storage.as_ref());
    let mut status = IssuerStatus { storage, ..IssuerStatus::of(&issuer, slots, activity, Timestamp::now()) };
    pods.values().filter_map(|pod| slot::final_report(pod)).for_each(|report| status.note_last_counts(&report));
    cx.write_status(&*issuer, &status).await?;
    Ok(match (idle, changing) {
        (true, _) => Again::OnChange,
        (false, true) => Again::After(Duration::from_secs(1)),
        (false, false) => Again::After(slot_records::POLL_INTERVAL),
    })
}

async fn converge(
    issuer: &Issuer,
    wanted: &Wanted,
    pods: &BTreeMap<String, Arc<Pod>>,
    records: &mut IssuerRecords,
    cx: &Context,
) -> Result<(Vec<SlotStatus>, IssuerActivity), Error> {
    let now = Timestamp::now();
    let before = issuer.status.clone().unwrap_or_default();
    let same_run = wanted.closing && Some(before.observed_generation) == issuer.metadata.generation;
    let mut before: BTreeMap<_, _> = before.slots.into_iter().map(|slot| (slot.slot.clone(), slot)).collect();
    let mut unwanted = pods.clone();
    let decide = |wanted: &WantedSlot| {
        let mut recorded = before.remove(&wanted.name).unwrap_or_default();
        (recorded.slot, recorded.drained) = (wanted.name.clone(), recorded.drained && same_run);
        let pod = unwanted.remove(&wanted.pod.name_any());
        let seen = Observed { recorded, pod: pod.as_deref(), suspended: issuer.spec.suspend, now };
        (slot::decide(wanted, seen, records.slot(&wanted.pod.name_any())), pod)
    };
    let decisions: Vec<_> = wanted.slots.iter().map(decide).collect();

    // Old and new slots may cover the same files, so nothing starts until every old pod is gone.
    let leaving = unwanted.len() + decisions.iter().filter(|(decision, _)| decision.next == PodAction::Retire).count();
    let mut change = (leaving > 0).then(|| format!("waiting for {leaving} of its pods to stop"));
    for pod in unwanted.values() {
        stop(pod, now, cx).await?;
    }
    let mut slots = Vec::new();
    for ((mut decision, pod), wanted) in decisions.into_iter().zip(&wanted.slots) {
        if let Some(failure) = &decision.new_failure {
            cx.event(issuer, EventType::Warning, "PodFailed", &decision.status.describe(failure)).await;
        }
        if let Some((reason, note)) = &decision.news {
            let severity = if *reason == "PodLost" { EventType::Warning } else { EventType::Normal };
            cx.event(issuer, severity, reason, &decision.status.describe(note)).await;
        }
        match (decision.next, pod) {
            (PodAction::Retire | PodAction::Remove, Some(pod)) => stop(&pod, now, cx).await?,
            (PodAction::Create, _) if leaving == 0 => {
                let refusal = create(wanted, cx).await?;
                records.slot(&wanted.pod.name_any()).note_refusal(refusal, &wanted.pod, &mut decision.status, now);
            }
            _ => {}
        }
        if !decision.settled && change.is_none() {
            change =
                Some(decision.status.describe(decision.status.waiting.as_deref().unwrap_or("its pod is starting")));
        }
        slots.push(decision.status);
    }
    Ok((slots, change.map_or(IssuerActivity::Steady, IssuerActivity::Changing)))
}

/// Pods of an earlier, valid spec go on, so that a slip in an edit does not stop a pipeline.
async fn refuse(
    issuer: &Issuer,
    refusal: &Refusal,
    pods: &BTreeMap<String, Arc<Pod>>,
    records: &IssuerRecords,
    cx: &Context,
) -> Result<(Vec<SlotStatus>, IssuerActivity), Error> {
    for pod in pods.values() {
        if refusal.stops_pods || issuer.spec.suspend || pod.metadata.deletion_timestamp.is_some() {
            stop(pod, Timestamp::now(), cx).await?;
        }
    }
    let mut slots = issuer.status.clone().unwrap_or_default().slots;
    for slot in &mut slots {
        if let Some(last_answer) = records.answers().find(|last_answer| last_answer.slot == slot.slot) {
            slot.clone_from(last_answer);
        }
        slot.drained = false;
    }
    Ok((slots, IssuerActivity::Refused(refusal.reason, refusal.fault.clone().under("spec").to_string())))
}

/// Gives the API server's words if it refuses the pod.
async fn create(wanted: &WantedSlot, cx: &Context) -> Result<Option<String>, Error> {
    match cx.pods.create(wanted.pod.clone()).await {
        Ok(_) => Ok(None),
        Err(kube::Error::Api(status)) if status.is_already_exists() => Ok(None),
        Err(error) if pod::is_refusal(&error) => Ok(Some(describe(&error))),
        Err(error) => Err(error.into()),
    }
}

/// If an abandoned pod still runs, the commit protocol fences it once its successor has claimed the slot.
async fn stop(pod: &Pod, now: Timestamp, cx: &Context) -> Result<(), Error> {
    match &pod.metadata.deletion_timestamp {
        None => cx.pods.delete(pod, None).await,
        Some(_) if pod.metadata.deletion_grace_period_seconds == Some(0) => Ok(()),
        Some(_) if pod::abandoned_at(pod).is_some_and(|time| time < now) => cx.pods.delete(pod, Some(0)).await,
        Some(_) => Ok(()),
    }
}
